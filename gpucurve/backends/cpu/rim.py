"""A shortcut for dense images, such as noise or packed cells, where the outside is a thin rim.

Importing this loads Numba.
"""

import numpy as np

from gpucurve.backends.cpu.forest import ONE, TOP, ZERO, U, popcount
from gpucurve.core.arrays import Array
from gpucurve.core.compiling import inline

# Below these shares of the pixels, a random background is all small pockets: with edge
# neighbours, and with corners too.
PERCOLATION = (0.55, 0.37)
MOST_PENDING = 4096


@inline
def is_dense(
    curve: Array, last_mask: np.uint64, corners: np.uint64, runs: np.int64, area: np.int64
) -> bool:
    """Whether there is over a run a word, and too little background to reach far."""
    if runs <= curve.size:
        return False
    pixels = len(curve) * (64 * (curve.shape[1] - 1) + popcount(last_mask))
    return bool(1 - area / pixels < PERCOLATION[corners])


@inline
def flood_rim(curve: Array, last_mask: np.uint64, corners: np.uint64, filled: Array) -> bool:
    """Flood in from the border a word at a time, or give up if that goes far."""
    height, stride = curve.shape
    last_pixel, extend = last_mask ^ (last_mask >> ONE), ZERO - corners
    # Each entry is a row, a word in it, and the pixels that the outside touches there.
    pending = np.empty((MOST_PENDING, 3), np.int64)
    visits = curve.size + 64 * (height + stride)
    filled.reshape(-1)[:] = ~ZERO
    filled[:, -1] = last_mask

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


@inline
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
