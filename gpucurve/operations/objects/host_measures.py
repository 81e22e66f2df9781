"""Hulls and intensities, which are measured on the host from the runs of any device.

A hull is built one corner after another, and sums of floats need a fixed order to be the same on
every device. Importing this loads Numba.
"""

import math

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.compiling import jit
from gpucurve.core.components import Components
from gpucurve.core.runs import sum_by


def measure_hulls(parts: Components, runs: tuple[Array, ...], scale: tuple[float, ...]) -> Array:
    """Three rows: the greatest and least width of each convex hull, and its area in pixels.

    `runs` is `ObjectColumns.runs_on_host`.
    """
    owners, _, y, x, end = runs
    top, bottom = np.full(len(parts), parts.runs.grid.height), np.zeros(len(parts), np.int64)
    np.minimum.at(top, owners, y)
    np.maximum.at(bottom, owners, y + 1)
    # Only the outermost corners of each line between two rows can be on a hull. Each object gets
    # a stretch of `left` and `right` for its lines.
    firsts = np.concatenate([[0], np.cumsum(bottom - top + 1)])
    left, right = np.full(firsts[-1], parts.runs.grid.width), np.zeros(firsts[-1], np.int64)
    above = (firsts[:-1] - top)[owners] + y
    for line in (above, above + 1):
        np.minimum.at(left, line, x)
        np.maximum.at(right, line, end)
    found, room = np.zeros((3, len(parts))), 2 * parts.runs.grid.height + 3
    _hulls(firsts, left, right, scale[0], scale[1], np.empty((room, 2), np.int64), found)
    return parts.backend.upload(found)


@jit(allocates=False)
def _hulls(
    firsts: Array, left: Array, right: Array, tall: float, wide: float, hull: Array, found: Array
) -> None:
    for part in range(len(firsts) - 1):
        first, lines, size = firsts[part], firsts[part + 1] - firsts[part], 0
        # Walk down the left side and up the right, dropping each corner that does not bulge.
        for step in range(2 * lines):
            y = step if step < lines else 2 * lines - 1 - step
            x = left[first + y] if step < lines else right[first + y]
            while size > 1:
                down, across = y - hull[size - 1, 0], x - hull[size - 1, 1]
                if across * (y - hull[size - 2, 0]) > down * (x - hull[size - 2, 1]):
                    break
                size -= 1
            hull[size, 0], hull[size, 1] = y, x
            size += 1
        hull[size, 0], hull[size, 1] = 0, left[first]

        # The least width is from some edge to the corner farthest from it.
        longest, narrowest, twice_area = 0.0, math.inf, 0
        for edge in range(size):
            y, x = hull[edge, 0], hull[edge, 1]
            down, across, reach = hull[edge + 1, 0] - y, hull[edge + 1, 1] - x, 0
            for corner in range(size):
                dy, dx = hull[corner, 0] - y, hull[corner, 1] - x
                reach = max(reach, down * dx - across * dy)
                longest = max(longest, (dy * tall) ** 2 + (dx * wide) ** 2)
            length = math.sqrt((down * tall) ** 2 + (across * wide) ** 2)
            narrowest = min(narrowest, reach * tall * wide / length)
            twice_area += y * across - x * down
        found[0, part], found[1, part] = math.sqrt(longest), narrowest
        found[2, part] = twice_area / 2


def measure_intensities(parts: Components, runs: tuple[Array, ...], raw: Array) -> list[Array]:
    """For (slices, height, width, channels) on the host: the mean, std, min, max and sum.

    Each has shape (channels, components).
    """
    if raw.dtype.kind not in "iu" and raw.itemsize < 4:
        # Numba has no 16-bit floats, and a true bool may be any byte but 0.
        raw = raw.astype(np.uint8 if raw.dtype == bool else np.float32)
    raw = raw.astype(raw.dtype.newbyteorder("="), copy=False)
    owners, slices, rows, starts, ends = runs
    sizes = sum_by(owners, len(parts), ends - starts)
    sums, squares, least, most = np.zeros((4, raw.shape[-1], len(parts)))
    least[:], most[:] = math.inf, -math.inf
    for at in range(raw.shape[-1]):
        results = sums[at], squares[at], least[at], most[at]
        _intensities(owners, slices, rows, starts, ends, raw[..., at], sizes, *results)
    # Whole numbers stay whole, unless they have 64 bits, whose sums might overflow.
    kind = np.int64 if raw.dtype.kind in "iu" and raw.itemsize < 8 else np.float64
    found = [sums / sizes, np.sqrt(squares / sizes), *(a.astype(kind) for a in (least, most, sums))]
    return list(map(parts.backend.upload, found))


@jit(allocates=False)
def _intensities(
    owners: Array,
    slices: Array,
    rows: Array,
    starts: Array,
    ends: Array,
    raw: Array,
    sizes: Array,
    sums: Array,
    squares: Array,
    least: Array,
    most: Array,
) -> None:
    for run, part in enumerate(owners):
        total, low, high = 0.0, least[part], most[part]
        for value in raw[slices[run], rows[run], starts[run] : ends[run]]:
            # Unlike `min` and `max`, these keep a NaN.
            total, low, high = total + value, np.minimum(low, value), np.maximum(high, value)
        sums[part], least[part], most[part] = sums[part] + total, low, high
    # A second pass, since the mean of squares less the squared mean would lose a small spread.
    for run, part in enumerate(owners):
        total, mean = 0.0, sums[part] / sizes[part]
        for value in raw[slices[run], rows[run], starts[run] : ends[run]]:
            total += (value - mean) ** 2
        squares[part] += total
