"""An output in its input's format, so that the two overlay in a viewer."""

import io
import os

import numpy as np

from gpucurve.formats.calibration import TiffHeader
from gpucurve.formats.names import stem_of
from gpucurve.formats.picture import Form
from gpucurve.formats.volume import Layout, OutputVolume
from gpucurve.formats.writing import encode_samples


def encode_volume(like: Layout, output: OutputVolume) -> list[tuple[str, bytes]]:
    """The files of one output, each with what follows the input's stem in its name.

    That is `like.suffix`, or for a folder of slices a separator and each slice's name. NRRD stands
    in for a format that is not written or cannot hold the values, since it holds any geometry.
    """
    if like.format == "slices":
        return [
            _encode_slice(like, name, output._replace(values=output.values[index, None]))
            for index, name in enumerate(like.header[0])
        ]
    if like.format == "TIFF":
        return [(like.suffix, encode_as_tiff(like.header, output))]
    if like.format in ("npy", "npz"):
        from gpucurve.formats.volumes.numpy_files import encode_numpy

        return [(like.suffix, encode_numpy(like, output))]
    if like.format == "MRC":
        from gpucurve.formats.volumes.mrc import encode_mrc, in_mrc_type

        if (values := in_mrc_type(output.values)) is not None:
            return [(like.suffix, encode_mrc(like, output._replace(values=values)))]
    if output.values.dtype == np.float16:
        output = output._replace(values=output.values.astype(np.float32))
    if like.format == "NIfTI":
        from gpucurve.formats.volumes.nifti import encode_nifti

        return [(like.suffix, encode_nifti(like, output))]
    if like.format == "MetaImage":
        from gpucurve.formats.volumes.itk import encode_metaimage

        return [(like.suffix, encode_metaimage(like, output))]
    from gpucurve.formats.volumes.nrrd import encode_nrrd

    is_named = like.format == "NRRD" or like.suffix.endswith(".nrrd")
    return [(like.suffix if is_named else like.suffix + ".nrrd", encode_nrrd(like, output))]


def encode_as_tiff(header: TiffHeader | None, output: OutputVolume) -> bytes:
    from gpucurve.formats.volumes.tiff_writing import encode_tiff

    return encode_tiff(header or TiffHeader(), output)


def _encode_slice(like: Layout, name: str, output: OutputVolume) -> tuple[str, bytes]:
    """The type alone decides on the format, so that all slices of a folder share one."""
    ending, plane = name.lower().rpartition(".")[2], output.values[0]
    if ending == "png" and plane.dtype in (np.uint8, np.uint16):
        palette = b"" if output.palette is None else output.palette.tobytes()
        form = Form(plane.dtype.name, None, palette=palette)
        return os.sep + name, encode_samples(np.atleast_3d(plane), form, output.facts)
    if ending == "bmp" and plane.dtype == np.uint8:
        return os.sep + name, _encode_bmp(output)
    if ending not in ("tif", "tiff"):
        name = stem_of(name) + ".tif"
    return os.sep + name, encode_as_tiff(like.header[1], output)


def _encode_bmp(output: OutputVolume) -> bytes:
    from PIL import Image

    image, file = Image.fromarray(output.values[0]), io.BytesIO()
    if output.palette is not None:
        image.putpalette(output.palette[:256].tobytes())
    image.save(file, "BMP")
    return file.getvalue()
