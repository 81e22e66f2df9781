"""Each label as if it were alone: its runs in an image of its own, called a plane.

Planes are never painted, so the cost follows the number of runs, however many labels there are
and however they are spread or nested.
"""

import math
from typing import NamedTuple

import numpy as np

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.backend import Backend
from gpucurve.core.components import Components
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.label_gaps import gaps_of
from gpucurve.core.label_runs import label_runs
from gpucurve.core.runs import Grid, Runs

# `grown` merges what it has whenever this many more runs have gathered.
RUNS_BETWEEN_MERGES = 2**20


class Planes(NamedTuple):
    """One plane for each label of each map, ordered by label and then by map."""

    runs: Runs
    # For each plane.
    image: Array
    label: Array
    # The grid of the maps.
    grid: Grid

    @classmethod
    def of(cls, backend: Backend, labels: Array, ndim: int, depth: int | None) -> "Planes":
        """From label maps of shape (slices, height, width)."""
        xp, grid = namespace(labels), Grid.of(labels.shape, ndim, depth)
        runs, values = label_runs(backend, labels, grid)
        order = xp.argsort(values, kind="stable")
        runs, values = runs[order], values[order]
        images, is_first = runs.images, xp.ones(len(runs), bool)
        is_first[1:] = (values[1:] != values[:-1]) | (images[1:] != images[:-1])
        firsts = xp.flatnonzero(is_first)
        moves = (xp.cumsum(is_first) - 1 - images) << grid.shifts[0]
        # A blank plane stands in where there is no label.
        own = grid._replace(images=max(len(firsts), 1))
        moved = Runs.between(own, runs.starts + moves, runs.ends + moves)
        return cls(moved, images[firsts], values[firsts], grid)

    def in_maps(self, runs: Runs) -> Array:
        """The bounds that runs of these planes have in the maps, where they may overlap."""
        planes = runs.images
        bounds: Array = (
            runs.bounds + ((self.image[planes] - planes) << self.grid.shifts[0])[:, None]
        )
        return bounds


def holes_of(backend: Backend, runs: Runs, conn: Connectivity) -> Runs:
    """The runs of all holes or cavities."""
    xp, grid, background = namespace(runs.bounds), runs.grid, conn.background
    gaps, leaks = gaps_of(runs, background)
    if not len(gaps):
        return gaps
    if conn.ndim == 3:
        z = grid.coordinates(gaps.starts)[0]
        leaks |= (z == 0) | (z == grid.depth - 1)
    parts = Components.of_runs(backend, gaps, background)
    is_hole = xp.ones(len(parts), bool)
    is_hole[parts.joined.owners[leaks]] = False
    return parts.runs_of(is_hole)


def union(grid: Grid, *bounds: Array) -> Runs:
    """The pixels of any of these arrays of bounds, which may overlap and have any order."""
    xp = namespace(bounds[0])
    starts, ends = (xp.sort(xp.concatenate([each[:, at] for each in bounds])) for at in (0, 1))
    apart = xp.ones(len(starts) + 1, bool)
    apart[1:-1] = starts[1:] > ends[:-1]
    return Runs.between(grid, starts[apart[:-1]], ends[apart[1:]])


def without(whole: Runs, part: Runs) -> Runs:
    """`part` must lie within `whole`."""
    xp = namespace(whole.bounds)
    bounds = xp.sort(xp.concatenate([whole.bounds, part.bounds]).reshape(-1)).reshape(-1, 2)
    return Runs(whole.grid, bounds[bounds[:, 0] < bounds[:, 1]])


def grown(runs: Runs, radius: int) -> Runs:
    """Images dilated by the disc x² + y² ≤ radius²."""
    xp, grid = namespace(runs.bounds), runs.grid
    radius = min(int(radius), grid.height + grid.width)
    _, y, x = grid.coordinates(runs.starts)
    rows, end = runs.starts - x, x + runs.ends - runs.starts
    pieces, gathered, most = [], 0, min(radius, grid.height - 1)
    for down in range(-most, most + 1):
        reach = math.isqrt(radius**2 - down**2)
        columns = xp.stack([xp.maximum(x - reach, 0), xp.minimum(end + reach, grid.width)], axis=1)
        moved = columns + (rows + (down << grid.shifts[2]))[:, None]
        pieces.append(moved[(y + down >= 0) & (y + down < grid.height)])
        gathered += len(runs)
        if gathered > RUNS_BETWEEN_MERGES:
            pieces, gathered = [union(grid, *pieces).bounds], 0
    return union(grid, *pieces)


def moved(runs: Runs, grid: Grid, down: int, right: int) -> Runs:
    """Runs of images, shifted into a grid of another size that still holds them."""
    _, y, x = runs.grid.coordinates(runs.starts)
    starts = grid.position(runs.images, 0, y + down, x + right)
    return Runs.between(grid, starts, starts + runs.ends - runs.starts)


def paint_first(
    backend: Backend, grid: Grid, bounds: Array, ranks: Array, values: Array
) -> tuple[Array, Array]:
    """Paint overlapping runs: each pixel takes `values[rank]`, for the least rank that covers it.

    Returns the pixels, and the ranks that show, with repeats.
    """
    xp, unclaimed = namespace(bounds), len(values)
    # Between two cuts, every pixel has the same claims.
    cuts = _distinct(xp.sort(bounds.reshape(-1)))
    # Searching in order is several times as fast.
    order = xp.argsort(bounds[:, 0])
    first, stop = (xp.searchsorted(cuts, bounds[:, at][order]) for at in (0, 1))
    ranks = ranks[order].astype(np.int32, copy=False)
    del order
    spans = stop - first
    # A claim is two blocks of a power of two pieces. Each round hands every block's best claim
    # down to its halves, so deep nesting costs no more than shallow.
    best = xp.full(len(cuts), unclaimed, np.int32)
    for power in reversed(range(int(spans.max()).bit_length() if len(spans) else 0)):
        size = 1 << power
        best[size:] = xp.minimum(best[size:], best[:-size])
        fitting = xp.flatnonzero(spans >> power == 1)
        xp.minimum.at(best, first[fitting], ranks[fitting])
        xp.minimum.at(best, stop[fitting] - size, ranks[fitting])
    del first, stop, spans, ranks
    shown = xp.flatnonzero(best[:-1] != unclaimed)
    pieces = Runs.between(grid, cuts[shown], cuts[shown + 1])
    return backend.paint_values(pieces, best[shown], values), best[shown]


def _distinct(ascending: Array) -> Array:
    is_new = namespace(ascending).ones(len(ascending), bool)
    is_new[1:] = ascending[1:] != ascending[:-1]
    values: Array = ascending[is_new]
    return values


def group_labels(images: Array, labels: Array) -> tuple[Array, Array, Array]:
    """Sort things into groups of one image and one label, in ascending order of both.

    Returns each thing's group, and each group's image and label.
    """
    xp = namespace(images)
    values, ranks = xp.unique(labels, return_inverse=True)
    count = max(len(values), 1)
    keys, groups = xp.unique(images * count + ranks, return_inverse=True)
    return groups, keys // count, values[keys % count]
