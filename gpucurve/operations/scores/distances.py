"""The distances between the two boundaries of each pair, on the host.

Boundaries are found from runs, so their cost does not depend on how far a label is scattered.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.label_planes import without
from gpucurve.core.runs import Runs
from gpucurve.operations.scores.pairs import run_before, within_pairs


def boundary_distances(
    runs: Runs, spacing: tuple[float, ...], void: Runs | None, items: Array
) -> Iterator[list[Array] | None]:
    """For each pair, and each side of it: how far its boundary's pixels lie from the other's.

    A pair with just one empty side gets None. `items` has each pair's image in `void`.
    """
    from scipy.spatial import KDTree  # type: ignore[import-untyped]

    grid, pairs, scale = runs.grid, runs.grid.images // 2, np.array(spacing)
    steps = [1 << shift for shift in grid.shifts[1:]][3 - len(spacing) :]
    pixels = _pixels_of(without(runs, _eroded(runs, steps)))
    firsts = np.searchsorted(pixels, np.arange(grid.images + 1) << grid.shifts[0])
    places = [slice(*ends) for ends in pairwise(firsts.tolist())]
    # In a good prediction, most of the boundary lies on the other and needs no search.
    shared = _occur_twice(within_pairs(grid, pixels))
    counted = np.ones(len(pixels), bool)
    if void is not None:
        # Void cuts both masks alike, and that is no agreement between them.
        counted[shared] = _beside_background(pixels[shared], runs, void, items, [*steps, 1])

    for both in zip(places[:pairs], places[pairs:], strict=True):
        points = [np.column_stack(grid.coordinates(pixels[own])[-len(scale) :]) for own in both]
        if bool(len(points[0])) != bool(len(points[1])):
            yield None
            continue
        found = []
        for own, ours, theirs in zip(both, points, reversed(points), strict=True):
            distances, apart = np.zeros(len(ours)), np.flatnonzero(~shared[own])
            if len(apart):
                tree = KDTree(theirs * scale, 32, balanced_tree=False, compact_nodes=False)
                sought = ours.take(apart, axis=0)
                # From whole steps, so that a distance does not depend on where it is.
                ways = theirs.take(tree.query(sought * scale)[1], axis=0) - sought
                distances[apart] = np.sqrt(sum(((ways * scale) ** 2).T))
            found.append(distances[counted[own]])
        # Two empty masks agree, and so do two whose boundaries void hides.
        yield [each for each in found if len(each)] or [np.zeros(1)]


def _pixels_of(runs: Runs) -> Array:
    lengths = runs.ends - runs.starts
    pixels: Array = np.repeat(runs.ends - np.cumsum(lengths), lengths) + np.arange(lengths.sum())
    return pixels


def _eroded(runs: Runs, steps: list[int]) -> Runs:
    """By a cross: what is left of each row, without its ends, in all the rows a step away."""
    inner = runs.bounds[runs.ends - runs.starts > 2] + (1, -1)
    copies = [inner, *(runs.bounds + way * step for step in steps for way in (-1, 1))]
    starts, ends = (np.sort(np.concatenate([each[:, at] for each in copies])) for at in (0, 1))
    # All copies cover a pixel where as many more runs have started as have ended.
    starts = starts[len(copies) - 1 :]
    ends = ends[: len(starts)]
    kept = np.flatnonzero(starts < ends)
    return Runs.between(runs.grid, starts[kept], ends[kept])


def _occur_twice(values: Array) -> Array:
    order = np.argsort(values, kind="stable")
    firsts = np.flatnonzero(np.diff(values[order]) == 0)
    twice = np.zeros(len(values), bool)
    twice[order[firsts]] = twice[order[firsts + 1]] = True
    return twice


def _beside_background(
    pixels: Array, runs: Runs, void: Runs, items: Array, steps: list[int]
) -> Array:
    """Whether each has a neighbour that is neither in its mask nor void."""
    images = runs.grid.image_of(pixels)
    in_item = pixels + ((np.tile(items, 2)[images] - images) << runs.grid.shifts[0])
    found = np.zeros(len(pixels), bool)
    for step in (*steps, *(-step for step in steps)):
        found |= ~covers(runs, pixels + step) & ~covers(void, in_item + step)
    return found


def covers(runs: Runs, positions: Array) -> Array:
    """Whether each position lies in a run."""
    if not len(runs):
        return np.zeros(len(positions), bool)
    run = run_before(runs, positions)
    covered: Array = (run >= 0) & (positions < runs.ends[run])
    return covered
