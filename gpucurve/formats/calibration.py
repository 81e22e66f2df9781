"""The size and place of a TIFF's pixels, as GeoTIFF, ImageJ, OME and plain files state them."""

import math
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.formats.geometry import UNKNOWN, Geometry, converted, sizes_or_none, unit_named

# The codes of TIFF's ResolutionUnit.
RESOLUTION_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}
# What programs write when they know nothing.
_DEFAULT_DOTS_PER_INCH = (72, 96)
_IMAGEJ_FIELDS = ("unit", "yunit", "zunit", "spacing", "xorigin", "yorigin", "zorigin")
_STAGE_FIELDS = ("PositionX", "PositionXUnit", "PositionY", "PositionYUnit")
_SCALE, _TIE_POINTS, _MATRIX, _GEO_KEYS, _POLYNOMIALS = 33550, 33922, 34264, 34735, 50844
_GEO_TAGS = (_SCALE, _TIE_POINTS, _MATRIX, _GEO_KEYS, _GEO_KEYS + 1, _GEO_KEYS + 2, _POLYNOMIALS)
# Some of GeoTIFF's keys, and some of their values.
_MODEL, _RASTER, _GEOGRAPHIC_SYSTEM, _PROJECTION, _LINEAR_UNIT = 1024, 1025, 2048, 3072, 3076
_GEOGRAPHIC, _PIXEL_IS_POINT, _USER_DEFINED, _UTM_ZONES = 2, 2, 32767, range(32601, 32762)
# Those that define a system. The others are citations, or say the same in different ways.
_DEFINING_KEYS = {_MODEL, 2048, 2050, 2051, *range(2056, 2060), 3072, *range(3074, 3097)}
_GEO_DOUBLES, _CONVERSION = 34736, 3074
# Earlier codes of the web's Mercator, and WGS 84 with heights.
_SAME_CODES = {3785: 3857, 900913: 3857, 102100: 3857, 4979: 4326}
_LINEAR_UNITS = {9001: "m", 9002: "ft", 9003: "ftUS"}


class MapSystem(NamedTuple):
    """A coordinate system, by its EPSG code or by GeoTIFF's keys."""

    epsg: int | None
    keys: tuple[tuple[int, float], ...] = ()

    def __str__(self) -> str:
        return f"EPSG:{self.epsg}" if self.epsg else "a system with no EPSG code"

    def differs_from(self, other: "MapSystem") -> bool:
        """Only what both state is compared, as writers differ in how much they spell out."""
        if self.epsg and other.epsg:
            return len({_SAME_CODES.get(each, each) for each in (self.epsg, other.epsg)}) > 1
        ours, theirs = self._spelt_out(), other._spelt_out()
        shared = ours.keys() & theirs.keys()
        return not all(math.isclose(ours[key], theirs[key], rel_tol=1e-7) for key in shared)

    def may_differ_from(self, other: "MapSystem") -> bool:
        """Also where only one has a code, as nothing here says what a code stands for."""
        ours, theirs = (each._spelt_out().keys() - {_MODEL, _LINEAR_UNIT} for each in (self, other))
        is_one_coded = bool(self.epsg) != bool(other.epsg) and all(
            (self.epsg or ours, other.epsg or theirs)
        )
        return self.differs_from(other) or (is_one_coded and _CONVERSION not in ours & theirs)

    def _spelt_out(self) -> dict[int, float]:
        if self.epsg and self.epsg in _UTM_ZONES:
            return {
                _CONVERSION: 16000 + self.epsg - 32600,
                _GEOGRAPHIC_SYSTEM: 4326,
                **dict(self.keys),
            }
        return dict(self.keys)


class TiffHeader(NamedTuple):
    """What an output keeps of a TIFF."""

    # "GeoTIFF", "OME" or "ImageJ", or "" for a plain file.
    kind: str = ""
    # Its spacing has a depth only if the file states one.
    stated: Geometry = Geometry()
    # The tags for the width, the height and the unit, which are all that ITK reads.
    resolution: tuple[Any, ...] = ()
    imagej_fields: tuple[tuple[str, Any], ...] = ()
    # Each one's code, type, count and value.
    geo_tags: tuple[tuple[int, int, int, Any], ...] = ()
    # How a viewer turns the stored pixels, where 1 is not at all.
    orientation: int = 1
    # Where OME's first plane lies on the microscope's stage.
    stage: tuple[tuple[str, str], ...] = ()

    @property
    def needs_tiff(self) -> bool:
        """Whether a PNG would lose more than a number of dots an inch."""
        return bool(self.geo_tags or (self.kind and self.stated.spacing))

    def geometry(self, ndim: int) -> Geometry:
        spacing = self.stated.spacing
        if spacing is None or len(spacing) < ndim:
            return Geometry(lacks_depth=spacing is not None)
        return self.stated._replace(spacing=spacing[-ndim:])

    def georeference(self) -> tuple[Array | None, int | None]:
        """A matrix from (x, y, 1) of pixels' corners to the map, and the map's EPSG code."""
        tags = {code: value for code, _, _, value in self.geo_tags}
        if _MATRIX not in tags and not (_SCALE in tags and _TIE_POINTS in tags):
            return None, None
        to_map, keys = _geo_matrix(tags), _geo_keys(tags)
        if keys.get(_RASTER) == _PIXEL_IS_POINT:
            to_map[:, 2] -= to_map[:, :2].sum(axis=1) / 2
        return to_map, self.system().epsg

    def tie_points(self) -> tuple[float, ...]:
        """Six numbers for each: a place in the image, and its place on the map."""
        return next((tuple(tag[3]) for tag in self.geo_tags if tag[0] == _TIE_POINTS), ())

    def system(self) -> MapSystem:
        keys = _geo_keys({code: value for code, _, _, value in self.geo_tags})
        epsg = keys.get(_GEOGRAPHIC_SYSTEM if keys.get(_MODEL) == _GEOGRAPHIC else _PROJECTION)
        defining = tuple((key, keys[key]) for key in keys.keys() & _DEFINING_KEYS)
        return MapSystem(int(epsg) if epsg else None, defining)


def header_of(file: Any) -> TiffHeader:
    """Of an open `tifffile.TiffFile`."""
    tags, imagej = file.pages.first.tags, file.imagej_metadata or {}
    resolution = tuple(map(tags.valueof, ("XResolution", "YResolution")))
    is_stated = all(isinstance(each, tuple) and len(each) == 2 and all(each) for each in resolution)
    resolution = (*resolution, int(file.pages.first.resolutionunit)) if is_stated else ()
    found = filter(None, map(tags.get, _GEO_TAGS))
    geo_tags = tuple((tag.code, int(tag.dtype), tag.count, tag.value) for tag in found)
    kind = "GeoTIFF" if geo_tags else "OME" if file.is_ome else "ImageJ" if imagej else ""
    stated, orientation, stage = Geometry(), 1, dict[str, str]()
    # The pixels are sound, whatever nonsense describes their size.
    with suppress(ValueError, TypeError, LookupError, SyntaxError, ZeroDivisionError):
        orientation = int(tags.valueof("Orientation", 1))
        if geo_tags:
            stated = _of_geotiff({code: value for code, _, _, value in geo_tags})
        elif file.is_ome:
            pixels = ome_pixels(file.ome_metadata)
            stated, plane = _of_ome(pixels), pixels.find("{*}Plane")
            stage = {} if plane is None else plane.attrib
        if not geo_tags and not stated.spacing:
            stated = _of_resolution(resolution, imagej)
    fields = tuple((name, imagej[name]) for name in _IMAGEJ_FIELDS if name in imagej)
    place = tuple((name, stage[name]) for name in _STAGE_FIELDS if name in stage)
    return TiffHeader(kind, stated, resolution, fields, geo_tags, orientation, place)


def _geo_matrix(tags: dict[int, Any]) -> Array:
    if _MATRIX in tags:
        return np.reshape(tags[_MATRIX], (4, 4))[:2, [0, 1, 3]]
    width, height = tags[_SCALE][:2]
    column, row, _, x, y = tags.get(_TIE_POINTS, [0] * 5)[:5]
    return np.array([[width, 0, x - column * width], [0, -height, y + row * height]])


def _geo_keys(tags: dict[int, Any]) -> dict[int, Any]:
    """Those that hold a number. One that is undefined or user-defined says nothing."""
    entries, doubles = tags.get(_GEO_KEYS, ()), np.ravel(tags.get(_GEO_DOUBLES, ())).tolist()
    keys = {}
    for key, tag, value in zip(entries[4::4], entries[5::4], entries[7::4], strict=False):
        if tag == _GEO_DOUBLES and value < len(doubles):
            keys[key] = doubles[value]
        elif not tag and value not in (0, _USER_DEFINED):
            keys[key] = value
    return keys


def _of_geotiff(tags: dict[int, Any]) -> Geometry:
    (across, down, origin), keys = _geo_matrix(tags).T.tolist(), _geo_keys(tags)
    width = math.hypot(*across)
    # The height is taken square to the rows, so that a sheared pixel has its true area.
    height = across[0] / width * down[1] - across[1] / width * down[0]
    unit = "m" if keys.get(_PROJECTION) in _UTM_ZONES else UNKNOWN
    unit = _LINEAR_UNITS.get(keys.get(_LINEAR_UNIT, 0), unit)
    if keys.get(_MODEL) == _GEOGRAPHIC:
        unit = "degree"
    return Geometry(sizes_or_none([height, width]), unit, origin=tuple(origin))


def _of_resolution(resolution: tuple[Any, ...], imagej: dict[str, Any]) -> Geometry:
    *fractions, code = resolution or ((1, 1), (1, 1), 1)
    width, height = (length / pixels for pixels, length in fractions)
    unit = RESOLUTION_UNITS.get(code, UNKNOWN)
    if "unit" in imagej or "spacing" in imagej:
        return _of_imagej(imagej, height, width, unit)
    # With no unit, TIFF's resolution is only the pixel's aspect ratio.
    if height == width == 1 or (unit == UNKNOWN and not imagej):
        return Geometry()
    dots_per_inch = round(1 / converted(width, unit, "inch"), 1)
    if height == width and dots_per_inch in _DEFAULT_DOTS_PER_INCH:
        return Geometry()
    return Geometry((height, width), unit)


def _of_imagej(fields: dict[str, Any], height: float, width: float, tags_unit: str) -> Geometry:
    unit = unit_named(fields.get("unit"))
    # ImageJ takes the tags in its own unit, but for this one case.
    if (tags_unit, unit) == ("cm", "um"):
        height, width = height * 1e4, width * 1e4
    # In a stack, ImageJ leaves out a spacing of 1.
    depth = fields.get("spacing", 1 if fields.get("images", 1) > 1 else 0)
    if unit == UNKNOWN and height == width == 1 and depth in (0, 1):
        return Geometry()
    depth = converted(depth, unit_named(fields.get("zunit")), unit)
    height = converted(height, unit_named(fields.get("yunit")), unit)
    return Geometry(sizes_or_none([depth, height, width]) or (height, width), unit)


def _of_ome(pixels: Any) -> Geometry:
    units = [unit_named(pixels.get(f"PhysicalSize{axis}Unit", "um")) for axis in "ZYX"]
    sizes = [
        converted(float(pixels.get(f"PhysicalSize{axis}", 0)), unit, units[-1])
        for axis, unit in zip("ZYX", units, strict=True)
    ]
    return Geometry(sizes_or_none(sizes) or sizes_or_none(sizes[1:]), units[-1])


def ome_pixels(xml: str) -> Any:
    """The element that describes the first image."""
    from xml.etree import ElementTree

    pixels = ElementTree.fromstring(xml).find(".//{*}Pixels")
    return ElementTree.Element("Pixels") if pixels is None else pixels
