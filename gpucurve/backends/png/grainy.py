"""Undo the row filters of grainy images, such as probabilities. Importing this loads Numba.

A byte depends on those to its left and above, so a row cannot be done in vectors, but a diagonal
can. A band of rows is slanted and transposed, which makes each diagonal a row of `LANES` bytes.
"""

import numpy as np

from gpucurve.backends.png.vectors import TILE, transpose_tile
from gpucurve.core.arrays import Array, ceil_div
from gpucurve.core.compiling import inline, jit, shared

U = np.uint64
# Numba widens every result to 64 bits. Narrowing each again keeps four times as many in a vector.
Short = np.int16
SUB, UP, AVERAGE, PAETH = 1, 2, 3, 4
# The rows of a band. Its first is the last of the band before, which is done.
LANES = 64


def unfilter_grainy(rows: Array, step: int) -> bool:
    """In place. Each row starts with its filter. False if one of those is unknown."""
    # With zeros before each row for its first pixel's neighbours, and room for the slant.
    length = ceil_div(TILE + LANES + rows.shape[1], TILE) * TILE
    work = np.zeros((2, length, LANES), np.uint8)
    return _unfilter(rows, step, work.reshape(-1), work[1], np.zeros(LANES, np.uint8))


@jit(allocates=False)
def _unfilter(rows: Array, step: int, work: Array, diagonals: Array, kinds: Array) -> bool:
    """`work` holds the slanted rows of a band, and then its `diagonals`."""
    length = len(diagonals)
    for top in range(0, len(rows), LANES - 1):
        lanes = min(LANES, len(rows) - top + 1)
        for lane in range(0 if top else 1, lanes):
            _copy(rows[top + lane - 1, 1:], work[lane * (length + 1) + TILE :], rows.shape[1] - 1)
            kinds[lane] = rows[top + lane - 1, 0] if lane else 0
            if kinds[lane] > PAETH:
                return False
        for at in range(0, length, TILE):
            for lane in range(0, LANES, TILE):
                transpose_tile(
                    work, lane * length + at, length, (length + at) * LANES + lane, LANES
                )
        _undo_diagonals(diagonals, step, kinds)
        for at in range(0, length, TILE):
            for lane in range(0, LANES, TILE):
                transpose_tile(
                    work, (length + at) * LANES + lane, LANES, lane * length + at, length
                )
        for lane in range(1, lanes):
            _copy(work[lane * (length + 1) + TILE :], rows[top + lane - 1, 1:], rows.shape[1] - 1)
    return True


@shared
def _copy(source: Array, target: Array, length: int) -> None:
    for at in range(U(length)):
        target[at] = source[at]


@shared
def _undo_diagonals(diagonals: Array, step: int, kinds: Array) -> None:
    flat, lanes = diagonals.reshape(-1), diagonals.shape[1]
    for at in range(TILE * lanes, len(flat), lanes):
        # The row above is one lane down, and one diagonal back.
        own, lefts, ups = flat[at:], flat[at - step * lanes :], flat[at - lanes - 1 :]
        corners = flat[at - (step + 1) * lanes - 1 :]
        for lane in range(U(lanes)):
            kind, left, up = Short(kinds[lane]), Short(lefts[lane]), Short(ups[lane])
            predicted = paeth(left, up, Short(corners[lane]))
            predicted = _if_below(kind, PAETH, Short(left + up) >> 1, predicted)
            predicted = _if_below(kind, AVERAGE, up, predicted)
            predicted = _if_below(kind, UP, left, predicted)
            own[lane] += _if_below(kind, SUB, 0, predicted)


@inline
def paeth(left: Short, up: Short, corner: Short) -> Short:
    """Whichever is nearest to left + up − corner, chosen by masks: noise defeats branches."""
    lower, higher = min(left, up), max(left, up)
    pivot = Short(3 * corner - lower - higher)
    nearer = _if_below(pivot, higher, corner, lower)
    return _if_below(lower, pivot, nearer, higher)


@inline
def _if_below(first: Short, second: Short | int, value: Short | int, otherwise: Short) -> Short:
    mask = Short(Short(first - second) >> 15)
    return Short(otherwise ^ Short(Short(otherwise ^ value) & mask))
