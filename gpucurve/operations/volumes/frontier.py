"""The components of a volume that arrives in slabs, each led by the last slice of the one before.

Only the components that reach that slice are kept. The others are finished, and handed back.
All of this is on the host.
"""

from typing import NamedTuple

import numpy as np

from gpucurve.backends.choice import host_backend
from gpucurve.core.arrays import Array
from gpucurve.core.components import Components
from gpucurve.core.runs import Runs


class Extents(NamedTuple):
    """An entry for each component."""

    labels: Array
    voxels: Array
    # (components, 3): the least coordinates in the volume, and those after the greatest.
    low: Array
    high: Array
    # Whether it leads to a face, where its box does not show that.
    leaks: Array
    meets_void: Array

    def of(self, chosen: Array) -> "Extents":
        return Extents(*(field.take(chosen, axis=0) for field in self))

    def absorb(self, places: Array, others: "Extents") -> None:
        """Make each of the others a part of the component at its place."""
        np.add.at(self.voxels, places, others.voxels)
        np.logical_or.at(self.leaks, places, others.leaks)
        np.logical_or.at(self.meets_void, places, others.meets_void)
        for axis in range(3):
            np.minimum.at(self.low[:, axis], places, others.low[:, axis])
            np.maximum.at(self.high[:, axis], places, others.high[:, axis])

    def are_inside(self, shape: tuple[int, ...]) -> Array:
        """Whether each touches no face of the volume."""
        inside: Array = ~self.leaks
        for axis, side in enumerate(shape):
            inside &= (self.low[:, axis] > 0) & (self.high[:, axis] < side)
        return inside


class Frontier:
    def __init__(self, of_background: bool) -> None:
        self._of_background = of_background
        # The components that reach the last slice so far, and the owner of each run of that slice.
        self.open: Extents | None = None
        self._owners = np.zeros(0, int)

    def add(self, slab: Components, extents: Extents) -> Extents:
        """Take a slab's components, with their extents within it. Returns the finished ones."""
        count, owners = len(slab), slab.joined.owners
        roots = np.arange(count)
        if self.open is not None:
            # The shared slice has the same runs in both slabs, in the same order.
            shared = self._runs_to_follow(slab.runs, 0)
            bounds = slab.runs.bounds[shared]
            np.subtract.at(extents.voxels, owners[shared], bounds[:, 1] - bounds[:, 0])
            # Each open component joins one of the slab's, so every root is one of the slab's.
            nodes = count + len(self.open.labels)
            roots = host_backend.join_pairs(nodes, owners[shared], self._owners + count)
            extents.absorb(roots[count:], self.open)
        is_finished = roots[:count] == np.arange(count)
        merged = np.flatnonzero(~is_finished)
        extents.absorb(roots[merged], extents.of(merged))

        last = roots[owners[self._runs_to_follow(slab.runs, slab.runs.grid.depth - 1)]]
        still_open, self._owners = np.unique(last, return_inverse=True)
        self.open, is_finished[still_open] = extents.of(still_open), False
        return extents.of(np.flatnonzero(is_finished))

    def _runs_to_follow(self, runs: Runs, z: int) -> Array:
        chosen = runs_in_slice(runs, z)
        if self._of_background:
            # Background at a row's end is no cavity. A mask lists such runs, and labels do not.
            x = runs.grid.coordinates(runs.bounds[chosen])[2]
            chosen = chosen[(x[:, 0] > 0) & (x[:, 1] < runs.grid.width)]
        return chosen


def runs_in_slice(runs: Runs, z: int) -> Array:
    """The indices of the runs in slice z of every volume."""
    grid = runs.grid
    corners = grid.position(np.arange(grid.images), np.array([[z], [z + 1]]), 0, 0)
    # A run's two bounds lie within its slice, and all ascend, so one search serves.
    first, beyond = np.searchsorted(runs.bounds.reshape(-1), corners) // 2
    counts = beyond - first
    chosen: Array = np.arange(counts.sum()) + np.repeat(beyond - np.cumsum(counts), counts)
    return chosen
