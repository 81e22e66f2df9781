"""The twin of kernels/labels.cu, which defines each step. Importing this loads Numba."""

import numpy as np

from gpucurve.backends.cpu.components import Layout, coordinates, row_and_column
from gpucurve.backends.cpu.forest import ONE, ZERO, U, trailing_zeros
from gpucurve.core.arrays import Array, as_unsigned, stable_order
from gpucurve.core.bits import pack
from gpucurve.core.compiling import inline, jit
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.runs import Grid, Runs, require_numberable


def list_labels(labels: Array, grid: Grid) -> tuple[Runs, Array]:
    pixels = as_unsigned(labels)
    # In the memory order of the labels, so that only bits are ever transposed.
    changes = np.empty_like(pixels, bool)
    if pixels.flags.c_contiguous:
        np.not_equal(pixels.ravel()[1:], pixels.ravel()[:-1], out=changes.ravel()[1:])
    else:
        np.not_equal(pixels[..., 1:], pixels[..., :-1], out=changes[..., 1:])
    words = pack(changes).words
    words[..., 0] |= ONE
    room = int(np.bitwise_count(words).sum()) + 1
    bounds, values = np.empty((room, 2), np.int64), np.empty(room, pixels.dtype)
    count = require_numberable(_list(pixels, words, grid.images, grid.layout, bounds, values))
    return Runs(grid, bounds[:count]), values[:count].view(labels.dtype)


@jit(allocates=False)
def _list(
    pixels: Array, changes: Array, images: int, layout: Layout, bounds: Array, values: Array
) -> int:
    depth, height, width, volume, layer, row = layout
    used = ZERO
    for index in range(images * depth):
        corner = (index // depth << volume) + (index % depth << layer)
        for y in range(height):
            origin, line, step = corner + (y << row), pixels[index, y], ZERO
            for at in range(changes.shape[2]):
                word = changes[index, y, at]
                while word:
                    x = 64 * at + trailing_zeros(word)
                    word &= word - ONE
                    # A run of zeros is written too, and then written over, which takes no branch.
                    bounds[used, 1] = origin + x
                    used += step
                    bounds[used, 0], values[used] = origin + x, line[U(x)]
                    step = ONE if line[U(x)] else ZERO
            bounds[used, 1] = origin + width
            used += step
    return int(used)


def find_gaps(runs: Runs, conn: Connectivity) -> Array:
    grid, kinds = runs.grid, np.zeros(len(runs), np.uint8)
    corners = conn.corners_of_each(np, grid.images)
    for side, step in enumerate(grid.steps(conn.rows)):
        for way in (-1, 1):
            _find_gaps(runs.bounds, grid.layout, corners, way * step, way if side else 0, kinds)
    return kinds


@jit(allocates=False)
def _find_gaps(
    bounds: Array, layout: Layout, corners: Array, step: int, slices: int, kinds: Array
) -> None:
    """Look at one neighbouring row, which lies `step` positions and that many slices on."""
    first = last = ZERO
    for run in range(len(bounds) - 1):
        start, end = bounds[run, 1], bounds[run + 1, 0]
        if start >> layout[5] != end >> layout[5]:
            continue
        z, _, x = coordinates(start, layout)
        origin, slack = start - x + step, 1 if corners[U(start >> layout[3])] else 0
        first = _ending_after(bounds, first, origin)
        last = _ending_after(bounds, max(first, last), end + slack + step - 1)
        is_covered = bounds[first, 0] <= start - slack + step
        is_covered &= end + slack + step <= bounds[last, 1] <= origin + layout[2]
        leaks = not is_covered and 0 <= z + slices < layout[0]
        kinds[run] = max(kinds[run], 2 if leaks else 1)


@inline
def _ending_after(bounds: Array, run: np.uint64, position: int) -> np.uint64:
    """Or the last run, if none does."""
    while bounds[run, 1] <= position and run + ONE < U(len(bounds)):
        run += ONE
    return run


def claim(runs: Runs, owners: Array, ranks: Array, values: Array, pixels: Array) -> Array:
    claims, won = np.flatnonzero(values.take(owners)), np.zeros(len(values), bool)
    claims = claims[stable_order(ranks.take(owners[claims]))]
    flat = as_unsigned(pixels).reshape(-1)
    _claim(runs.bounds, owners, runs.grid.layout, claims, as_unsigned(values), flat, won)
    return won


@jit(allocates=False)
def _claim(
    bounds: Array,
    owners: Array,
    layout: Layout,
    claims: Array,
    values: Array,
    pixels: Array,
    won: Array,
) -> None:
    for run in claims:
        row, x = row_and_column(bounds[run, 0], layout)
        first, value, gains = row * layout[2] + x, values[owners[run]], False
        for offset in range(bounds[run, 1] - bounds[run, 0]):
            held = pixels[U(first + offset)]
            gains |= held == 0
            pixels[U(first + offset)] = held if held else value
        won[owners[run]] |= gains
