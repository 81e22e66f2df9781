"""Masks as the filtered rows of a grey PNG, ready to deflate. Importing this loads Numba."""

import numpy as np

from gpucurve.backends.png.grainy import UP
from gpucurve.backends.png.vectors import mirror_bytes, put_word
from gpucurve.core.arrays import Array
from gpucurve.core.compiling import inline, jit

U = np.uint64
TOP_BITS = U(0x8080808080808080)
# For each byte of a mask, its eight pixels as bytes of 0 or 1.
_PIXELS = np.unpackbits(np.arange(256, dtype=np.uint8), bitorder="little").view(U)


@jit(allocates=False)
def filter_up(words: Array, row_bytes: int, depth: int, filtered: Array) -> None:
    """A mask's row mostly equals the one above, so the difference packs smaller and faster.

    Whole words are written, and the next row covers the excess, so `filtered` needs `SLACK`.
    """
    at = 0
    for image in range(len(words)):
        for y in range(words.shape[1]):
            row, above = words[image, y], words[image, max(y - 1, 0)]
            seen = ~U(0) if y else U(0)
            filtered[at] = UP
            if depth == 1:
                for word in range(len(row)):
                    lower, upper = mirror_bytes(row[U(word)]), mirror_bytes(above[U(word)] & seen)
                    put_word(filtered, at + 1 + 8 * word, _subtract_bytes(lower, upper))
            else:
                for word in range(len(row)):
                    _put_bytes(filtered, at + 1 + 64 * word, row[U(word)], above[U(word)] & seen)
            at += 1 + row_bytes


@inline
def _subtract_bytes(first: np.uint64, second: np.uint64) -> np.uint64:
    return ((first | TOP_BITS) - (second & ~TOP_BITS)) ^ (first ^ ~second) & TOP_BITS


@inline
def _put_bytes(filtered: Array, at: int, lower: np.uint64, upper: np.uint64) -> None:
    if lower == upper:
        for byte in range(0, 64, 8):
            put_word(filtered, at + byte, 0)
        return
    # White below black differs by 255, and black below white by 1.
    risen, fallen = lower & ~upper, upper & ~lower
    for byte in range(0, 64, 8):
        up, down = _PIXELS[risen >> U(byte) & U(255)], _PIXELS[fallen >> U(byte) & U(255)]
        put_word(filtered, at + byte, up * U(255) | down)
