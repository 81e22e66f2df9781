"""The size of a pixel, as ImageJ, OME and plain TIFF files state it."""

from typing import Any, NamedTuple

from gpucurve.core.errors import ImageError, library_errors
from gpucurve.formats.geometry import UNKNOWN, Geometry, converted, sizes_or_none, unit_named

# The codes of TIFF's ResolutionUnit.
RESOLUTION_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}
# What programs write when they know nothing.
_DEFAULT_DOTS_PER_INCH = (72, 96)


class Calibration(NamedTuple):
    """A pixel's sizes, all in `unit`."""

    # Many files state only the other two.
    depth: float | None
    height: float
    width: float
    unit: str

    def of_volume(self) -> Geometry:
        if self.depth is None:
            return Geometry(lacks_depth=True)
        return Geometry((self.depth, self.height, self.width), self.unit)


def spacing_of(path: str) -> Geometry:
    """The (height, width) of one pixel of the image at `path`, with its unit.

    Raises an `ImageError` if the file states none. The resolution of a PNG, JPEG or BMP file is a
    size for printing, so it does not count.
    """
    calibration = calibration_at(path)
    if calibration is None:
        raise ImageError(
            "its header gives no pixel size", "pass the size as --spacing Y,X", "--spacing"
        )
    return Geometry((calibration.height, calibration.width), calibration.unit)


def calibration_at(path: str) -> Calibration | None:
    with open(path, "rb") as stream:
        if stream.read(2) not in (b"II", b"MM"):
            return None
    import tifffile

    with library_errors(), tifffile.TiffFile(path) as file:
        return calibration_of(file)


def calibration_of(file: Any) -> Calibration | None:
    """Of an open `tifffile.TiffFile`."""
    if file.is_ome and (calibration := _of_ome(file.ome_metadata)):
        return calibration
    page = file.pages.first
    fractions = [page.tags.valueof(name, (1, 1)) for name in ("YResolution", "XResolution")]
    if not all(pixels and length for pixels, length in fractions):
        return None
    height, width = (length / pixels for pixels, length in fractions)
    unit = RESOLUTION_UNITS.get(page.resolutionunit, UNKNOWN)
    imagej = file.imagej_metadata or {}
    if "unit" in imagej or "spacing" in imagej:
        return _of_imagej(imagej, height, width)
    if height == width == 1:
        return None
    # With no unit, TIFF's resolution is only the pixel's aspect ratio.
    if unit == UNKNOWN and not imagej:
        return None
    dots_per_inch = round(1 / converted(width, unit, "inch"), 1)
    if height == width and dots_per_inch in _DEFAULT_DOTS_PER_INCH:
        return None
    return Calibration(None, height, width, unit)


def _of_imagej(fields: dict[str, Any], height: float, width: float) -> Calibration | None:
    unit = unit_named(fields.get("unit"))
    # In a stack, ImageJ leaves out a spacing of 1.
    depth = fields.get("spacing", 1 if fields.get("images", 1) > 1 else 0)
    if unit == UNKNOWN and height == width == 1 and depth in (0, 1):
        return None
    depth = converted(depth, unit_named(fields.get("zunit")), unit)
    height = converted(height, unit_named(fields.get("yunit")), unit)
    return Calibration(abs(depth) if sizes_or_none([depth]) else None, height, width, unit)


def _of_ome(xml: str) -> Calibration | None:
    pixels = ome_pixels(xml)
    units = [unit_named(pixels.get(f"PhysicalSize{axis}Unit", "um")) for axis in "ZYX"]
    depth, height, width = (
        converted(float(pixels.get(f"PhysicalSize{axis}", 0)), unit, units[-1])
        for axis, unit in zip("ZYX", units, strict=True)
    )
    if sizes_or_none([height, width]) is None:
        return None
    return Calibration(depth if sizes_or_none([depth]) else None, height, width, units[-1])


def ome_pixels(xml: str) -> Any:
    """The element that describes the first image."""
    from xml.etree import ElementTree

    pixels = ElementTree.fromstring(xml).find(".//{*}Pixels")
    return ElementTree.Element("Pixels") if pixels is None else pixels
