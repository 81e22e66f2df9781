"""An output in its input's format, so that the two overlay in a viewer, and the mark it carries."""

import io
import json
import os
from typing import Any

import numpy as np
from isal import isal_zlib

from gpucurve.core.arrays import Array
from gpucurve.core.errors import ImageError
from gpucurve.formats.calibration import Calibration
from gpucurve.formats.marks import Existing
from gpucurve.formats.names import stem_of
from gpucurve.formats.volumes.opening import open_volume
from gpucurve.formats.volumes.volume import Layout, OutputVolume
from gpucurve.formats.writing import encode_labels

_CHECKED_BYTES = 2**22


def encode_volume(
    like: Layout,
    values: Array,
    palette: Array | None,
    facts: dict[str, Any],
    *,
    as_colours: bool = False,
    keeps_labels: bool = False,
) -> list[tuple[str, bytes]]:
    """The files of one output, each with what follows the output's stem in its name.

    That is `like.suffix`, with ".tif" added if the format cannot hold the values, or for a folder
    of slices a separator and each slice's name.

    Parameters
    ----------
    like
        The input's `Volume.layout`.
    values
        (depth, height, width) numbers. Booleans are written as 0 and 1.
    palette
        The (256, 3) colours of 8-bit values, for the formats that have palettes.
    facts
        What the mark says. NumPy's .npy and BMP slices have no room for one.
    as_colours
        The values are colours, as 0xRRGGBB.
    keeps_labels
        The values mean what the input's did, so their type and its table of labels are kept.
        Otherwise whole numbers get the smallest type that holds them.
    """
    if values.shape != like.shape:
        raise ValueError(f"expected shape {like.shape}, not {values.shape}")
    if values.dtype.kind in "iu" and values.itemsize > 1 and not keeps_labels and values.min() >= 0:
        values = values.astype(np.min_scalar_type(values.max()), order="C", copy=False)
    values = _storable(values)
    output = OutputVolume(
        values, palette if values.dtype == np.uint8 else None, facts, keeps_labels
    )
    if like.format == "slices":
        return [
            _encode_slice(like, name, output._replace(values=values[index, None]), as_colours)
            for index, name in enumerate(like.header.names)
        ]
    if as_colours:
        output = _as_rgb(output)
    data = _encode_file(like, output)
    if data is not None:
        return [(like.suffix, data)]
    spacing, unit = like.geometry.spacing, like.geometry.unit
    calibration = Calibration(spacing[0], spacing[1], spacing[2], unit) if spacing else None
    return [(like.suffix + ".tif", _encode_tiff(calibration, output))]


def encode_image_tiff(samples: Array, facts: dict[str, Any], nodata: float | None = None) -> bytes:
    """One image of (height, width, 1 or 3) samples as a marked TIFF, where `nodata` is void."""
    from gpucurve.formats.volumes.tiff_writing import TiffHeader, encode_tiff

    values = samples[None] if samples.shape[-1] == 3 else samples[None, ..., 0]
    return encode_tiff(TiffHeader(nodata=nodata), OutputVolume(_storable(values), None, facts))


def read_mark(path: str, kind: str | None = None) -> Existing:
    """What stands at the path of a volume file or a TIFF. One that is edited or cut is not ours.

    With `kind`, a mark of another kind is not ours either.
    """
    try:
        with open_volume(path) as volume:
            facts, pixels = json.loads(volume.mark), 0
            if kind is not None and facts["kind"] != kind:
                return Existing(False, {})
            for slab in volume.slabs(max(_CHECKED_BYTES // volume.decoded_bytes, 1)):
                pixels = isal_zlib.crc32(np.ascontiguousarray(slab.samples).data, pixels)
        if facts["pixels"] == pixels:
            return Existing(True, facts)
    except (ImageError, OSError, ValueError, LookupError, TypeError):
        pass
    return Existing(False, {})


def _storable(values: Array) -> Array:
    """Numbers in C order and in the byte order of this machine."""
    if values.dtype == bool:
        values = values.view(np.uint8)
    return np.ascontiguousarray(values, values.dtype.newbyteorder("="))


def _as_rgb(output: OutputVolume) -> OutputVolume:
    channels = output.values.astype(">u4")[..., None].view(np.uint8)
    return output._replace(values=np.ascontiguousarray(channels[..., 1:]), palette=None)


def _encode_file(like: Layout, output: OutputVolume) -> bytes | None:
    """None if the format cannot hold the values."""
    if like.format == "TIFF":
        from gpucurve.formats.volumes.tiff_writing import TiffHeader, encode_tiff

        return encode_tiff(like.header or TiffHeader(), output)
    if like.format == "NIfTI":
        from gpucurve.formats.volumes.nifti import encode_nifti

        return encode_nifti(like, _without_half_floats(output))
    if output.values.ndim == 4:
        return None
    if like.format == "NRRD":
        from gpucurve.formats.volumes.nrrd import encode_nrrd

        return encode_nrrd(like, _without_half_floats(output))
    if like.format == "MRC":
        from gpucurve.formats.volumes.mrc import encode_mrc, in_mrc_type

        values = in_mrc_type(output.values)
        return None if values is None else encode_mrc(like, output._replace(values=values))
    from gpucurve.formats.volumes.numpy_files import encode_npy, encode_npz

    return encode_npy(like, output) if like.format == "npy" else encode_npz(like, output)


def _without_half_floats(output: OutputVolume) -> OutputVolume:
    if output.values.dtype == np.float16:
        return output._replace(values=output.values.astype(np.float32))
    return output


def _encode_tiff(calibration: Calibration | None, output: OutputVolume) -> bytes:
    from gpucurve.formats.volumes.tiff_writing import TiffHeader, encode_tiff

    return encode_tiff(TiffHeader(False, calibration), output)


def _encode_slice(
    like: Layout, name: str, output: OutputVolume, as_colours: bool
) -> tuple[str, bytes]:
    """The type alone decides on the format, so that all slices of a folder share one."""
    ending, plane = name.lower().rpartition(".")[2], output.values[0]
    if ending == "png" and (as_colours or plane.dtype in (np.uint8, np.uint16)):
        return os.sep + name, encode_labels(plane, output.palette, as_colours, output.facts)
    if as_colours:
        output = _as_rgb(output)
    if ending == "bmp" and output.values.dtype == np.uint8:
        return os.sep + name, _encode_bmp(output)
    if ending not in ("tif", "tiff"):
        name = stem_of(name) + ".tif"
    return os.sep + name, _encode_tiff(like.header.calibration, output)


def _encode_bmp(output: OutputVolume) -> bytes:
    from PIL import Image

    image, file = Image.fromarray(output.values[0]), io.BytesIO()
    if output.palette is not None:
        image.putpalette(output.palette[:256].tobytes())
    image.save(file, "BMP")
    return file.getvalue()
