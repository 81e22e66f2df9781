"""Mazes: the outline of a random spanning tree that fills the image."""

import numpy as np
from numpy.typing import NDArray

from gpucurve.curves.outline import GAP, MARGIN, Masks

Indices = NDArray[np.intp]

# Mean distance between nodes. Corridors of one pixel would give 4, and of three pixels 8.
PITCH = 5
MAX_WIDENING = 2


def maze_insides(rng: np.random.Generator, count: int, size: int) -> Masks:
    """Trees whose corridors, inside and outside, are 1 to 3 pixels wide."""
    side = (size - 1) // PITCH
    # The plan has a cell for each node at even coordinates, and for each link between them.
    plans = np.zeros((count, 2 * side - 1, 2 * side - 1), bool)
    plans[:, ::2, ::2] = True
    nodes = np.arange(count * side * side).reshape(count, side, side)
    across, down = _spanning_forest(
        rng,
        np.concatenate([nodes[:, :, :-1].ravel(), nodes[:, :-1].ravel()]),
        np.concatenate([nodes[:, :, 1:].ravel(), nodes[:, 1:].ravel()]),
    ).reshape(2, -1)
    plans[:, ::2, 1::2] = across.reshape(count, side, side - 1)
    plans[:, 1::2, ::2] = down.reshape(count, side - 1, side)

    insides = np.zeros((count, size, size), bool)
    heights, widths = (_band_widths(rng, count, side, size - 2 * MARGIN) for _ in range(2))
    for inside, plan, height, width in zip(insides, plans, heights, widths, strict=True):
        inside[MARGIN:-MARGIN, MARGIN:-MARGIN] = plan.repeat(width, axis=1).repeat(height, axis=0)
    return insides


def _band_widths(rng: np.random.Generator, count: int, side: int, total: int) -> Indices:
    """Pixels for each row or column of a plan, adding up to `total`."""
    narrowest = np.resize([1, GAP], 2 * side - 1)
    slots = np.arange(narrowest.size * MAX_WIDENING) < total - narrowest.sum()
    widened = rng.permuted(np.tile(slots, (count, 1)), axis=1)
    widths: Indices = narrowest + widened.reshape(count, -1, MAX_WIDENING).sum(axis=2)
    return widths


def _spanning_forest(rng: np.random.Generator, starts: Indices, ends: Indices) -> Masks:
    """Which links lie in the minimum spanning forest under random costs (Borůvka's rounds)."""
    chosen = np.zeros(starts.size, bool)
    # The low half of a cost is the link's number: it breaks ties and names the winner.
    costs = rng.integers(1 << 30, size=starts.size) << 32 | np.arange(starts.size)
    trees = int(ends.max()) + 1
    while costs.size:
        cheapest = np.full(trees, np.iinfo(np.int64).max)
        np.minimum.at(cheapest, starts, costs)
        np.minimum.at(cheapest, ends, costs)
        by_start, by_end = cheapest[starts] == costs, cheapest[ends] == costs
        chosen[costs[by_start | by_end] & 0xFFFFFFFF] = True

        parents = np.arange(trees)
        parents[starts[by_start]] = ends[by_start]
        by_end &= ~by_start  # Where two trees chose each other, one stays a root.
        parents[ends[by_end]] = starts[by_end]
        merged, trees = _number_roots(parents)
        starts, ends = merged[starts], merged[ends]
        between_trees = np.flatnonzero(starts != ends)
        starts, ends, costs = starts[between_trees], ends[between_trees], costs[between_trees]
    return chosen


def _number_roots(parents: Indices) -> tuple[Indices, int]:
    """For each node the rank of its root among all roots, and how many roots there are."""
    ranks = np.cumsum(parents == np.arange(parents.size))
    while not np.array_equal(grandparents := parents[parents], parents):
        parents = grandparents
    return ranks[parents] - 1, int(ranks[-1])
