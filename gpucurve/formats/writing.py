"""An output in its input's format, so that the two overlay in a viewer."""

import io
import os
from typing import Any

import numpy as np

from gpucurve.backends.png.codec import compress_rows
from gpucurve.core.arrays import Array, ceil_div
from gpucurve.core.bits import Bits, reversed_bits, unpack
from gpucurve.formats import png_format
from gpucurve.formats.calibration import TiffHeader
from gpucurve.formats.marks import MARK_START, make_mark
from gpucurve.formats.names import stem_of
from gpucurve.formats.picture import Form
from gpucurve.formats.png_format import GREY, GREY_ALPHA, PALETTE, RGB, RGBA, Header
from gpucurve.formats.volume import Layout, OutputVolume

MOST_IN_PNG = 65535
UP_FILTER = 2
_COLOUR_TYPES = {1: GREY, 2: GREY_ALPHA, 3: RGB, 4: RGBA}


def encode_item(
    layout: Layout, samples: Array, form: Form, facts: dict[str, Any], keeps_labels: bool = False
) -> list[tuple[str, bytes]]:
    """The files of one output, each with what follows the input's stem in its name.

    That is an ending, or for a folder of slices a separator and each slice's name.

    Parameters
    ----------
    layout
        The input's.
    samples
        (depth, height, width) values or palette indices, or (depth, height, width, channels).
        Where the form is of colours, values are 0xRRGGBB. A volume cannot have alpha.
    form
        How to store them. An image is a PNG, unless that would lose values or a calibration.
    facts
        What the output's mark says.
    keeps_labels
        The values mean what the input's did, so a volume keeps their type and its names for them.
        Otherwise its whole numbers get the smallest type that holds them.
    """
    if layout.stored:
        layout = layout.stored
        samples = samples.reshape(*layout.shape, *samples.shape[3:])
    if samples.ndim == 3 and form.is_colour:
        samples = samples.astype(">u4")[..., None].view(np.uint8)[..., 1:]
    elif samples.ndim == 3:
        samples = samples[..., None]
    if layout.is_plain_image and form.nodata is None:
        if form.dtype not in ("uint8", "uint16") and _fits_png(samples):
            form = form._replace(dtype="uint16")
        if form.dtype in ("uint8", "uint16"):
            return [(".png", encode_samples(samples[0], form, facts))]

    values, dtype = samples[..., :3] if form.is_colour else samples[..., 0], np.dtype(form.dtype)
    if not keeps_labels and layout.ndim == 3 and values.dtype.kind in "biu" and values.min() >= 0:
        dtype = np.min_scalar_type(int(values.max()))
    palette = form.entries()[:, :3] if form.palette and dtype == np.uint8 else None
    values = np.ascontiguousarray(values, dtype)
    output = OutputVolume(values, palette, facts, keeps_labels, form.nodata)
    if layout.ndim == 2:
        alpha = samples[..., -1].astype(dtype) if form.has_alpha else None
        return [(".tif", _encode_tiff(layout, output._replace(alpha=alpha)))]
    if layout.slices:
        return [
            _encode_slice(layout, name, output._replace(values=values[index, None]))
            for index, name in enumerate(layout.slices)
        ]
    encode = _encode_tiff if layout.format == "TIFF" else layout.encode
    if encode and (data := encode(layout, output)):
        return [(layout.suffix, data)]
    # NRRD holds any values and any geometry.
    from gpucurve.formats.volumes.nrrd import encode_nrrd, fields_of

    data = encode_nrrd(fields_of(layout), layout, output)
    return [(layout.suffix.removesuffix(".nrrd") + ".nrrd", data)]


def _fits_png(samples: Array) -> bool:
    is_whole = samples.dtype.kind != "f" or np.array_equal(samples, np.rint(samples))
    return bool(is_whole and samples.min() >= 0 and samples.max() <= MOST_IN_PNG)


def _encode_tiff(like: Layout, output: OutputVolume) -> bytes:
    from gpucurve.formats.volumes.tiff_writing import encode_tiff

    return encode_tiff(like.header or TiffHeader(), output)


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
    return os.sep + name, _encode_tiff(like, output)


def _encode_bmp(output: OutputVolume) -> bytes:
    from PIL import Image

    image, file = Image.fromarray(output.values[0]), io.BytesIO()
    if output.palette is not None:
        image.putpalette(output.palette[:256].tobytes())
    image.save(file, "BMP")
    return file.getvalue() + MARK_START + output.mark()


def encode_mask(mask: Bits, depth: int, facts: dict[str, Any]) -> bytes:
    """`mask` holds one image. `facts` go into its mark."""
    if depth == 1:
        rows = reversed_bits(mask.words[0].view(np.uint8)[:, : ceil_div(mask.width, 8)])
    else:
        rows = unpack(mask)[0].view(np.uint8)
        np.negative(rows, out=rows)
    return marked_png(Header(mask.width, mask.height, depth, GREY), _deflate(rows), facts)


def encode_indices(indices: Array, palette: Array, facts: dict[str, Any]) -> bytes:
    """(height, width) bytes, with the colour of each."""
    return encode_samples(indices[..., None], Form("uint8", 255, palette=palette.tobytes()), facts)


def encode_samples(samples: Array, form: Form, facts: dict[str, Any]) -> bytes:
    """(height, width, channels) samples, which must fit the form's 8 or 16 bits."""
    height, width, channels = samples.shape
    depth = 16 if form.dtype == "uint16" else 8
    stored = np.ascontiguousarray(samples, ">u2" if depth == 16 else np.uint8)
    header = Header(width, height, depth, PALETTE if form.palette else _COLOUR_TYPES[channels])
    compressed = _deflate(stored.reshape(height, -1).view(np.uint8))
    return marked_png(header, compressed, facts, form.palette[:768], form.opacity)


def marked_png(
    header: Header,
    compressed: bytes,
    facts: dict[str, Any],
    palette: bytes = b"",
    opacity: bytes = b"",
) -> bytes:
    mark = make_mark(compressed, facts)
    return png_format.assemble(header, compressed, mark, palette, opacity)


def _deflate(rows: Array) -> bytes:
    # A mask's row mostly equals the one above, so the difference packs smaller and faster.
    filtered = np.empty((len(rows), 1 + rows.shape[1]), np.uint8)
    filtered[:, 0], filtered[0, 1:] = UP_FILTER, rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    return compress_rows(filtered)
