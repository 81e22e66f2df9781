"""Marked TIFF files, with the calibration in a form that ImageJ and OME readers take up."""

import io
from typing import Any, NamedTuple

import numpy as np
import tifffile

from gpucurve.formats.calibration import Calibration
from gpucurve.formats.geometry import METRES, UNKNOWN
from gpucurve.formats.marks import MARK_START, MARK_TAG
from gpucurve.formats.volumes.volume import OutputVolume

# GDAL's.
NODATA_TAG = 42113
_MOST_CLASSIC_BYTES = 2**32 - 2**25
_IMAGEJ_TYPES = (np.uint8, np.uint16, np.float32)
_OME_UNITS = {"um": "\N{MICRO SIGN}m", "angstrom": "Å", "inch": "in"}


class TiffHeader(NamedTuple):
    is_ome: bool = False
    calibration: Calibration | None = None
    nodata: float | None = None


def encode_tiff(header: TiffHeader, output: OutputVolume) -> bytes:
    """A page for each slice. ImageJ's form where it fits, and otherwise OME's or a plain one."""
    values, calibration = output.values, header.calibration
    is_big = values.nbytes > _MOST_CLASSIC_BYTES
    metadata: dict[str, Any] = {"axes": "ZYXS"[: values.ndim]}
    options: dict[str, Any] = {"photometric": "rgb" if values.ndim == 4 else "minisblack"}
    if output.palette is not None:
        colormap = output.palette[:256].T.astype(np.uint16) * 257
        options = {"photometric": "palette", "colormap": colormap}

    suits_imagej = values.dtype in _IMAGEJ_TYPES and not is_big and not header.is_ome
    suits_ome = values.dtype not in (np.int64, np.uint64, np.float16)
    as_ome = suits_ome and not suits_imagej and (header.is_ome or calibration is not None)
    if calibration and suits_imagej:
        options["resolution"] = (1 / calibration.width, 1 / calibration.height)
        metadata |= _imagej_fields(calibration, len(values))
    elif calibration and as_ome:
        metadata |= _ome_fields(calibration)

    if len(values) == 1:
        # An image or a slice must load as (height, width).
        values, metadata["axes"] = values[0], metadata["axes"][1:]
    file = io.BytesIO()
    with tifffile.TiffWriter(file, bigtiff=is_big, imagej=suits_imagej, ome=as_ome) as writer:
        tags = [(MARK_TAG, "s", 0, MARK_START + output.mark(), True)]
        if header.nodata is not None:
            tags.append((NODATA_TAG, "s", 0, f"{header.nodata:.17g}".encode(), True))
        writer.write(
            values,
            compression="zlib",
            compressionargs={"level": 1},
            maxworkers=1,
            metadata=metadata,
            extratags=tags,
            **options,
        )
    return file.getvalue()


def _imagej_fields(calibration: Calibration, depth: int) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if calibration.unit != UNKNOWN and calibration.unit.isascii():
        fields["unit"] = calibration.unit
    # Without a spacing, that of a stack would count as 1.
    if calibration.depth is not None or depth > 1:
        fields["spacing"] = calibration.depth or 0
    return fields


def _ome_fields(calibration: Calibration) -> dict[str, Any]:
    unit = "pixel"
    if calibration.unit in METRES:
        unit = _OME_UNITS.get(calibration.unit, calibration.unit)
    fields: dict[str, Any] = {}
    for axis, size in zip("ZYX", calibration[:3], strict=True):
        if size is not None:
            fields |= {f"PhysicalSize{axis}": size, f"PhysicalSize{axis}Unit": unit}
    return fields
