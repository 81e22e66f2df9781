"""Marked TIFF files that keep their input's georeference, or its calibration."""

import io
import re
from typing import Any

import numpy as np
import tifffile

from gpucurve.formats.calibration import TiffHeader
from gpucurve.formats.geometry import METRES, Geometry
from gpucurve.formats.marks import MARK_START, MARK_TAG
from gpucurve.formats.tiff import NODATA_TAG
from gpucurve.formats.volume import OutputVolume

MOST_UNTILED_PIXELS = 2**24
TILE = (512, 512)
_MOST_CLASSIC_BYTES = 2**32 - 2**25
_ORIENTATION_TAG, _TURNS = 274, range(2, 9)
_IMAGEJ_TYPES = (np.uint8, np.uint16, np.int16, np.float32)
_OME_UNITS = {"um": "\N{MICRO SIGN}m", "angstrom": "Å", "inch": "in"}


def encode_tiff(header: TiffHeader, output: OutputVolume) -> bytes:
    """A page for each slice. What ImageJ's form cannot hold takes OME's."""
    values, is_colour = output.values, output.values.ndim == 4
    is_big = values.nbytes > _MOST_CLASSIC_BYTES
    options: dict[str, Any] = {"photometric": "rgb" if is_colour else "minisblack"}
    if output.palette is not None:
        colormap = output.palette[:256].T.astype(np.uint16) * 257
        options = {"photometric": "palette", "colormap": colormap}
    if output.alpha is not None:
        values = np.concatenate([values.reshape(*values.shape[:3], -1), output.alpha[..., None]], 3)
        options |= {"extrasamples": ["unassalpha"], "planarconfig": "contig"}
    if header.resolution:
        options |= {"resolution": header.resolution[:2], "resolutionunit": header.resolution[2]}

    suits_imagej = values.dtype in (_IMAGEJ_TYPES if values.ndim == 3 else [np.uint8])
    suits_imagej &= output.alpha is None and not is_big
    as_imagej = header.kind in ("", "ImageJ") and suits_imagej
    suits_ome = values.dtype not in (np.int64, np.uint64, np.float16)
    as_ome = header.kind in ("OME", "ImageJ") and suits_ome and not as_imagej
    # An image or a slice must load as (height, width).
    first_axis = 0 if len(values) > 1 else 1
    metadata: dict[str, Any] = {"axes": "ZYXS"[first_axis : values.ndim]}
    if as_imagej:
        metadata |= {name: _escaped(value) for name, value in header.imagej_fields}
    elif as_ome:
        metadata |= _ome_fields(header.stated)
        if header.stage:
            metadata["Plane"] = {name: [text] * len(values) for name, text in header.stage}
    # ImageJ cannot open tiles.
    if values.shape[1] * values.shape[2] > MOST_UNTILED_PIXELS and not as_imagej:
        options["tile"] = TILE

    tags: list[tuple[int, int, int, Any]] = [(MARK_TAG, 2, 0, MARK_START + output.mark())]
    if header.orientation in _TURNS:
        tags.append((_ORIENTATION_TAG, 3, 1, header.orientation))
    nodata = output.nodata
    # GDAL takes NaN for void only if that is declared.
    if nodata is None and header.geo_tags and values.dtype.kind == "f" and np.isnan(values.min()):
        nodata = np.nan
    if nodata is not None:
        tags.append((NODATA_TAG, 2, 0, f"{nodata:.17g}".encode()))
    for code, kind, count, value in header.geo_tags:
        tags.append((code, kind, count, value.encode() if isinstance(value, str) else value))
    file = io.BytesIO()
    with tifffile.TiffWriter(file, bigtiff=is_big, imagej=as_imagej, ome=as_ome) as writer:
        writer.write(
            values.reshape(values.shape[first_axis:]),
            compression="zlib",
            compressionargs={"level": 1},
            maxworkers=1,
            metadata=metadata,
            extratags=[(*tag, True) for tag in tags],
            **options,
        )
    return file.getvalue()


def _escaped(value: object) -> str:
    """As ImageJ writes what is not ASCII."""
    return re.sub(r"[^ -~]", lambda found: f"\\u{ord(found[0]):04X}", str(value))


def _ome_fields(stated: Geometry) -> dict[str, Any]:
    unit = _OME_UNITS.get(stated.unit, stated.unit) if stated.unit in METRES else "pixel"
    fields: dict[str, Any] = {}
    for axis, size in zip("XYZ", reversed(stated.spacing or ()), strict=False):
        fields |= {f"PhysicalSize{axis}": size, f"PhysicalSize{axis}Unit": unit}
    return fields
