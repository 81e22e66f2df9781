"""Pairs cut into squares or cubes, each of which is then a pair of its own."""

import numpy as np

from gpucurve.core.arrays import Array, ceil_div, namespace
from gpucurve.core.backend import Backend
from gpucurve.core.bits import Bits
from gpucurve.core.runs import Grid, Runs, sum_by
from gpucurve.operations.scores.betti import betti_columns
from gpucurve.operations.scores.pairs import PackedPairs, Pairs, group_runs, items_of, regrouped

# Smaller squares would take far more memory as images of their own than as runs.
LEAST_PACKED_TILE = 8


def sums_over_tiles(pairs: Pairs, size: int, with_matching: bool) -> dict[str, Array]:
    """`betti_columns` for each pair, over its tiles of `size` pixels a side, or partial."""
    grid = pairs.grid
    size = min(size, max(grid[1:]))
    _, rows, columns = (ceil_div(side, size) for side in grid[1:])
    if isinstance(pairs, PackedPairs) and pairs.conn.ndim == 2 and size >= LEAST_PACKED_TILE:
        tiles, pair = _of_pixels(pairs, size, rows, columns)
    else:
        tiles, pair = _of_runs(pairs, size, rows, columns)
    return {
        name: sum_by(pair, grid.images, counts[: len(pair)])
        for name, counts in betti_columns(tiles, with_matching).items()
    }


def count_tiles(backend: Backend, grid: Grid, size: int, void: Bits | None) -> Array:
    """For each item: its tiles that are not wholly void, or 1 if none is."""
    size = min(size, max(grid[1:]))
    layers, rows, columns = (ceil_div(side, size) for side in grid[1:])
    if void is None:
        return backend.upload(np.full(grid.images, layers * rows * columns))
    runs = _cut_every(size, backend.list_runs(~void, grid, True))
    item = group_runs(runs.images, grid.images, _tile_of(runs, size, rows, columns))[1]
    counts: Array = sum_by(item, grid.images).clip(1, None)
    return counts


def _of_pixels(pairs: PackedPairs, size: int, rows: int, columns: int) -> tuple[Pairs, Array]:
    """The tiles, and the pair that each is from. Zeros complete the partial ones."""
    backend, grid, xp = pairs.backend, pairs.grid, namespace(pairs.masks.words)
    height, width = min(size, grid.height), min(size, grid.width)
    padding = (0, 0), (0, -grid.height % height), (0, -grid.width % width)
    padded = xp.pad(backend.unpack(pairs.masks), padding)
    pixels = padded.reshape(-1, height, columns, width).swapaxes(1, 2).reshape(-1, height, width)
    small = Grid(len(pixels) // 2, 1, height, width)
    tiles = PackedPairs(backend, pairs.conn, small, backend.pack(pixels))
    return tiles, xp.arange(small.images) // (rows * columns)


def _of_runs(pairs: Pairs, size: int, rows: int, columns: int) -> tuple[Pairs, Array]:
    """Each tile stays where it lies, in a blank image. One with no runs is left out."""
    runs = _cut_every(size, pairs.runs)
    places = _tile_of(runs, size, rows, columns)
    tiles, pair, _ = group_runs(items_of(runs), pairs.grid.images, places)
    return Pairs(pairs.backend, pairs.conn, regrouped(runs, tiles, len(pair))), pair


def _tile_of(runs: Runs, size: int, rows: int, columns: int) -> Array:
    z, y, x = (place // size for place in runs.grid.coordinates(runs.starts))
    tiles: Array = (z * rows + y) * columns + x
    return tiles


def _cut_every(size: int, runs: Runs) -> Runs:
    """So that none crosses a column that is a multiple of `size`."""
    xp, grid = namespace(runs.bounds), runs.grid
    x = runs.starts & ((1 << grid.shifts[2]) - 1)
    next_tile = runs.starts - x + (x // size + 1) * size
    long = xp.flatnonzero(next_tile < runs.ends)
    next_tile = next_tile.take(long)
    counts = (runs.ends.take(long) - 1 - next_tile) // size + 1
    upto, index = xp.cumsum(counts), xp.arange(int(counts.sum()))
    run = xp.searchsorted(upto, index, side="right")
    cuts = next_tile.take(run) + (index - (upto - counts).take(run)) * size
    # Each cut ends one piece and starts the next.
    bounds = xp.concatenate([runs.bounds.reshape(-1), xp.repeat(cuts, 2)])
    return Runs(grid, xp.sort(bounds, kind="stable").reshape(-1, 2))
