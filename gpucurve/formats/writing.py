"""Masks and label maps as PNG."""

from typing import Any

import numpy as np
from isal import isal_zlib

from gpucurve.core.arrays import Array, ceil_div
from gpucurve.core.bits import Bits, reversed_bits, unpack
from gpucurve.formats import png_format
from gpucurve.formats.marks import make_mark
from gpucurve.formats.picture import Form
from gpucurve.formats.png_format import GREY, GREY_ALPHA, PALETTE, RGB, RGBA, Header

UP_FILTER = 2
_COLOUR_TYPES = {1: GREY, 2: GREY_ALPHA, 3: RGB, 4: RGBA}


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
    return isal_zlib.compress(filtered, level=1)
