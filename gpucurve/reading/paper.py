"""Tests for a drawing in dark ink on white paper."""

import numpy as np

from gpucurve.arrays import Array
from gpucurve.backends.cpu import CpuBackend
from gpucurve.backends.cpu.bit_quads import area
from gpucurve.bits import Bits
from gpucurve.compiling import numba_is_loaded
from gpucurve.operations.enclosing import Enclosure, enclose

WHITE_BORDER, WHITE_OVERALL = 0.95, 0.9


def is_paper(white: Bits) -> bool:
    """Whether white has the border or nearly everything. Most masks are told at a glance."""
    rows, width = white.words[0], white.width
    height, pixels = len(rows), len(rows) * width
    # Python's own popcount is quicker than a NumPy call on a small image.
    most_white = _bit_count(rows) if rows.size <= 256 else 64 * np.count_nonzero(rows)
    if most_white >= WHITE_OVERALL * pixels and area(white)[0] >= WHITE_OVERALL * pixels:
        return True
    border = pixels - max(height - 2, 0) * max(width - 2, 0)
    ends = rows[:: max(height - 1, 1)]
    if len(ends) * width - _bit_count(ends) > (1 - WHITE_BORDER) * border + 1:
        return False
    return bool(area(white.on_border())[0] >= WHITE_BORDER * border)


def encloses_more_than_it_covers(ink: Bits, repairs: Enclosure) -> bool:
    filled = enclose(CpuBackend(brief=not numba_is_loaded()), ink, repairs).filled
    return bool(area(filled)[0] > 2 * area(ink)[0])


def _bit_count(words: Array) -> int:
    return int.from_bytes(words.tobytes()).bit_count()
