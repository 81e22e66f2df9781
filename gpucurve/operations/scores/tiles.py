"""Pairs cut into squares or cubes, each of which is then a pair of its own."""

from gpucurve.core.arrays import Array, ceil_div, namespace
from gpucurve.core.runs import Grid, Runs, sum_by
from gpucurve.core.table import Table
from gpucurve.operations.scores.betti import BettiColumns
from gpucurve.operations.scores.pairs import Pairs, RunPairs, regrouped


def means_over_tiles(pairs: Pairs, size: int, names: list[str]) -> Table:
    """Those `BettiColumns` for each pair, over its tiles of `size` pixels a side, or partial."""
    grid, xp = pairs.grid, namespace(pairs.runs.bounds)
    size = min(size, max(grid[1:]))
    runs = _cut_every(size, pairs.runs)
    tiles, tiles_each = runs.images % grid.images, 1
    for place, side in zip(grid.coordinates(runs.starts), grid[1:], strict=True):
        tiles = tiles * ceil_div(side, size) + place // size
        tiles_each *= ceil_div(side, size)

    small = Grid(runs.grid.images, *(min(side, size) for side in grid[1:]))
    starts = small.position(runs.images, *(place % size for place in grid.coordinates(runs.starts)))
    # A tile that is blank on both sides adds nothing.
    used, own = xp.unique(tiles, return_inverse=True)
    runs = regrouped(Runs.between(small, starts, starts + runs.ends - runs.starts), own, len(used))
    table = BettiColumns(RunPairs(pairs.backend, pairs.conn, runs)).table(names)
    pair = used // tiles_each
    return table.map(lambda counts: sum_by(pair, grid.images, counts[: len(pair)]) / tiles_each)


def _cut_every(size: int, runs: Runs) -> Runs:
    """So that none crosses a column that is a multiple of `size`."""
    xp, column = namespace(runs.bounds), runs.grid.coordinates(runs.starts)[2]
    tile_starts = runs.starts - column % size
    pieces = (runs.ends - 1 - tile_starts) // size + 1
    upto = xp.cumsum(pieces)
    index: Array = xp.arange(int(pieces.sum()))
    run = xp.searchsorted(upto, index, side="right")
    left = tile_starts[run] + (index - (upto - pieces)[run]) * size
    starts, ends = xp.maximum(runs.starts[run], left), xp.minimum(runs.ends[run], left + size)
    return Runs.between(runs.grid, starts, ends)
