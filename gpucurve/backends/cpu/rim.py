"""A shortcut of fill.py for dense noise, whose outside is a thin rim. This loads Numba."""

import numpy as np

from gpucurve.backends.cpu.forest import ONE, TOP, ZERO, U
from gpucurve.core.arrays import Array
from gpucurve.core.compiling import inline, jit, shared

MOST_PENDING = 4096


@jit(allocates=True)
def flood_rims(
    curves: Array, last_mask: np.uint64, corners: Array, filled: Array, to_do: Array
) -> None:
    """Fill the images that are `to_do`, and clear that where it has succeeded."""
    # Each entry is a row, a word in it, and the pixels that the outside touches there.
    pending = np.empty((MOST_PENDING, 3), np.int64)
    for image in range(len(curves)):
        if to_do[image]:
            own = ZERO if corners[image] else ONE
            to_do[image] = not _flood(curves[image], last_mask, own, filled[image], pending)


@inline
def _flood(
    curve: Array, last_mask: np.uint64, corners: np.uint64, filled: Array, pending: Array
) -> bool:
    """Flood in from the border a word at a time, or give up if that goes far."""
    height, stride = curve.shape
    last_pixel, extend = last_mask ^ (last_mask >> ONE), ZERO - corners
    visits = curve.size + 64 * (height + stride)
    for y in range(height):
        for x in range(stride):
            filled[y, x] = last_mask if x == stride - 1 else ~ZERO

    for border_y in range(height):
        is_edge = border_y == 0 or border_y == height - 1
        for border_x in range(0, stride, 1 if is_edge else max(stride - 1, 1)):
            seeds = (ONE if border_x == 0 else ZERO) | (
                last_pixel if border_x == stride - 1 else ZERO
            )
            count = _push(
                pending, 0, curve, filled, border_y, border_x, ~ZERO if is_edge else seeds
            )
            while count:
                count, visits = count - 1, visits - 1
                if visits < 0 or count > MOST_PENDING - 9:
                    return False
                y, x = pending[count, 0], pending[count, 1]
                dry = filled[y, x] & ~curve[y, x]
                wet = _runs_through(dry, U(pending[count, 2]) & dry)
                filled[y, x] ^= wet
                beside = wet | ((wet << ONE | wet >> ONE) & extend)
                for row in range(max(y - 1, 0), min(y + 2, height)):
                    count = _push(pending, count, curve, filled, row, x, beside)
                    if row == y or corners:
                        if x > 0 and wet & ONE:
                            count = _push(pending, count, curve, filled, row, x - 1, ONE << TOP)
                        if x + 1 < stride and wet >> TOP:
                            count = _push(pending, count, curve, filled, row, x + 1, ONE)
    return True


@shared
def _push(
    pending: Array, count: int, curve: Array, filled: Array, y: int, x: int, seeds: np.uint64
) -> int:
    seeds &= filled[y, x] & ~curve[y, x]
    pending[count, 0], pending[count, 1], pending[count, 2] = y, x, np.int64(seeds)
    return count + 1 if seeds else count


@inline
def _runs_through(pixels: np.uint64, seeds: np.uint64) -> np.uint64:
    """Adding spreads the seeds up through their runs, and doubling shifts spread them down."""
    reached = seeds | (pixels & ~(pixels + seeds))
    for distance in (1, 2, 4, 8, 16, 32):
        reached |= reached >> U(distance) & pixels
        pixels &= pixels >> U(distance)
    return reached
