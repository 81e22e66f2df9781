"""Masks and label maps as PNG."""

import os
from typing import Any

import numpy as np
from isal import isal_zlib

from gpucurve.arrays import Array, ceil_div
from gpucurve.bits import Bits, reversed_bits, unpack
from gpucurve.errors import ImageError
from gpucurve.files.atomic import new_run_id, write_whole
from gpucurve.files.marks import make_mark
from gpucurve.formats import png_format
from gpucurve.formats.png_format import GREY, PALETTE, RGB, Header
from gpucurve.operations.arguments import Images, as_batch, require_choice

UP_FILTER = 2


def write_mask(path: str | os.PathLike[str], mask: Images, *, bits: int = 1) -> None:
    """Write one mask as a 1-bit PNG, or as 0/255 grey with `bits=8`, whole or not at all."""
    require_choice("bits", bits, (1, 8))
    if not os.fspath(path).lower().endswith(".png"):
        raise ValueError(f"masks are written as PNG, so the name must end in .png, not {path}")
    with as_batch(mask, ndim=2) as batch:
        packed = batch.packed()
        on_host = Bits(batch.backend.download(packed.words), packed.width)
    write_whole(os.fspath(path), encode_mask(on_host, bits, {"kind": "array"}), new_run_id())


def encode_mask(mask: Bits, depth: int, facts: dict[str, Any]) -> bytes:
    """`mask` holds one image. `facts` go into its mark."""
    if depth == 1:
        rows = reversed_bits(mask.words[0].view(np.uint8)[:, : ceil_div(mask.width, 8)])
    else:
        rows = unpack(mask)[0].view(np.uint8)
        np.negative(rows, out=rows)
    return _encode(Header(mask.width, mask.height, depth, GREY), rows, facts)


def encode_labels(
    labels: Array, palette: Array | None, as_colours: bool, facts: dict[str, Any]
) -> bytes:
    height, width = labels.shape
    if as_colours:
        rows = labels.astype(">u4").view(np.uint8).reshape(height, width, 4)[..., 1:]
        return _encode(Header(width, height, 8, RGB), rows.reshape(height, -1), facts)
    if labels.min() < 0 or labels.max() > 65535:
        raise ImageError("a PNG holds only labels from 0 to 65535; use gpucurve.segment_labels")
    if labels.itemsize > 1:
        return _encode(Header(width, height, 16, GREY), labels.astype(">u2").view(np.uint8), facts)
    if palette is None:
        return _encode(Header(width, height, 8, GREY), labels.view(np.uint8), facts)
    return _encode(Header(width, height, 8, PALETTE), labels, facts, palette[:256].tobytes())


def _encode(header: Header, rows: Array, facts: dict[str, Any], palette: bytes = b"") -> bytes:
    # A mask's row mostly equals the one above, so the difference packs smaller and faster.
    filtered = np.empty((len(rows), 1 + rows.shape[1]), np.uint8)
    filtered[:, 0], filtered[0, 1:] = UP_FILTER, rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    compressed = isal_zlib.compress(filtered, level=1)
    return png_format.assemble(header, compressed, make_mark(compressed, facts), palette)
