"""The distances between the two boundaries of each pair, on the host.

Boundaries are found from runs, so their cost does not depend on how far a label is scattered.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.label_planes import without
from gpucurve.core.runs import Runs, all_between
from gpucurve.operations.scores.pairs import run_before, within_pairs

# Most of a prediction's boundary lies within this many pixels of the truth's, where looking is
# quicker than a search. That does not hold for a few points, or for scattered ones.
CLOSE, FEWEST_LOOKED_ROUND, BOX_PIXELS_A_POINT = 3, 300, 300


def boundary_distances(
    runs: Runs, spacing: tuple[float, ...], void: Runs | None, items: Array
) -> Iterator[list[Array] | None]:
    """For each pair, and each side of it: how far its boundary's pixels lie from the other's.

    A pair with just one empty side gets None. `items` has each pair's image in `void`.
    """
    grid, pairs = runs.grid, runs.grid.images // 2
    steps = [1 << shift for shift in grid.shifts[1:]][3 - len(spacing) :]
    pixels = all_between(*without(runs, _eroded(runs, steps)).bounds.T)
    firsts = np.searchsorted(pixels, np.arange(grid.images + 1) << grid.shifts[0])
    places = [slice(*ends) for ends in pairwise(firsts.tolist())]
    # In a good prediction, most of the boundary lies on the other and needs no search.
    shared = _occur_twice(within_pairs(grid, pixels))
    counted = np.ones(len(pixels), bool)
    if void is not None:
        # Void cuts both masks alike, and that is no agreement between them.
        counted[shared] = _beside_background(pixels[shared], runs, void, items, [*steps, 1])

    for both in zip(places[:pairs], places[pairs:], strict=True):
        points = [np.stack(grid.coordinates(pixels[own])[-len(spacing) :]) for own in both]
        if bool(points[0].size) != bool(points[1].size):
            yield None
            continue
        found = []
        for own, ours, theirs in zip(both, points, reversed(points), strict=True):
            distances, apart = np.zeros(ours.shape[1]), np.flatnonzero(~shared[own])
            if len(apart):
                distances[apart] = _to_nearest(ours.take(apart, axis=1), theirs, spacing)
            found.append(distances[counted[own]])
        # Two empty masks agree, and so do two whose boundaries void hides.
        yield [each for each in found if len(each)] or [np.zeros(1)]


def _to_nearest(sought: Array, others: Array, spacing: tuple[float, ...]) -> Array:
    """How far each of the points (axes, count) lies from the nearest of the others."""
    from scipy.spatial import KDTree  # type: ignore[import-untyped]

    distances, far = _to_those_close_by(sought, others, spacing)
    if len(far):
        sought = sought.take(far, axis=1)
        tree = KDTree(others.T * spacing, 32, balanced_tree=False, compact_nodes=False)
        nearest = others.take(tree.query(sought.T * spacing)[1], axis=1)
        distances[far] = _lengths(nearest - sought, spacing)
    return distances


def _to_those_close_by(
    sought: Array, others: Array, spacing: tuple[float, ...]
) -> tuple[Array, Array]:
    """Look round each point in a painted box. Also returns the points that found nothing."""
    distances, left = np.empty(sought.shape[1]), np.arange(sought.shape[1])
    if len(left) < FEWEST_LOOKED_ROUND:
        return distances, left
    corner = np.minimum(sought.min(axis=1), others.min(axis=1)) - CLOSE
    sides = np.maximum(sought.max(axis=1), others.max(axis=1)) + CLOSE + 1 - corner
    if sides.prod() > BOX_PIXELS_A_POINT * len(left):
        return distances, left
    pitches = np.cumprod([1, *sides[:0:-1]])[::-1]
    box = np.zeros(sides.prod(), bool)
    box[pitches @ others - pitches @ corner] = True
    places = pitches @ sought - pitches @ corner
    for length, ways in _rings(spacing):
        is_met = box.take((pitches @ ways)[:, None] + places).any(axis=0)
        distances[left], rest = length, np.flatnonzero(~is_met)
        left, places = left.take(rest), places.take(rest)
    return distances, left


@lru_cache(maxsize=64)
def _rings(spacing: tuple[float, ...]) -> list[tuple[float, Array]]:
    """All steps up to `CLOSE` times the shortest, by rising length."""
    ways = np.indices([2 * CLOSE + 1] * len(spacing)).reshape(len(spacing), -1) - CLOSE
    lengths = _lengths(ways, spacing)
    close = np.unique(lengths[(lengths > 0) & (lengths <= CLOSE * min(spacing))])
    return [(length, ways[:, lengths == length]) for length in close]


def _lengths(ways: Array, spacing: tuple[float, ...]) -> Array:
    """From whole steps, so that a distance does not depend on where it is."""
    lengths: Array = np.sqrt(
        sum((way * size) ** 2 for way, size in zip(ways, spacing, strict=True))
    )
    return lengths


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
