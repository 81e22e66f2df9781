"""The components of a volume that arrives in slabs, each led by the last slice of the one before.

Only the components that reach that slice are kept. The others are finished, and handed back.
"""

from typing import NamedTuple

import numpy as np

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.components import Components
from gpucurve.core.runs import Runs, sum_by


class Parts(NamedTuple):
    """An entry for each component."""

    labels: Array
    # In voxels.
    sizes: Array
    # Bool (components, 3, 2): whether it reaches an axis's first, and last, index.
    faces: Array

    def of(self, chosen: Array) -> "Parts":
        return Parts(*(field[chosen] for field in self))


class Frontier:
    def __init__(self) -> None:
        # The components that reach the last slice so far.
        self.open: Parts | None = None
        # Which of those each run of that slice belongs to.
        self._owners: Array | None = None

    def add(self, slab: Components, parts: Parts) -> Parts:
        """Take a slab's components, with what they are within it. Returns the finished ones."""
        xp, runs, owners = namespace(parts.sizes), slab.runs, slab.joined.owners
        merged_as = xp.arange(len(slab))
        if self.open is not None:
            parts, merged_as = self._merged(slab, parts)
        is_open = parts.faces[:, 0, 1]
        self.open = parts.of(xp.flatnonzero(is_open))
        last_owners = owners[_runs_in_slice(runs, runs.grid.depth - 1)]
        self._owners = (xp.cumsum(is_open) - 1)[merged_as[last_owners]]
        return parts.of(xp.flatnonzero(~is_open))

    def _merged(self, slab: Components, parts: Parts) -> tuple[Parts, Array]:
        """The slab's components joined with the open ones, and what each of them has become."""
        assert self.open is not None
        assert self._owners is not None
        xp, count = namespace(parts.sizes), len(parts.sizes)
        # The shared slice has the same runs in both slabs, in the same order.
        shared = _runs_in_slice(slab.runs, 0)
        owners, bounds = slab.joined.owners[shared], slab.runs.bounds[shared]
        sizes = parts.sizes - sum_by(owners, count, bounds[:, 1] - bounds[:, 0])
        faces = xp.concatenate([parts.faces, self.open.faces])
        faces[:count, 0, 0] = faces[count:, 0, 1] = False

        # Each open component joins one of the slab's, so every root is one of the slab's.
        roots = slab.backend.join_pairs(len(faces), owners, self._owners + count)
        is_root = roots == xp.arange(len(roots))
        merged_as, kept = (xp.cumsum(is_root) - 1)[roots], xp.flatnonzero(is_root)
        sizes = sum_by(merged_as, len(kept), xp.concatenate([sizes, self.open.sizes]))
        merged_faces = xp.zeros((len(kept), 3, 2), bool)
        member, axis, end = xp.nonzero(faces)
        merged_faces[merged_as[member], axis, end] = True
        return Parts(parts.labels[kept], sizes, merged_faces), merged_as[:count]


def _runs_in_slice(runs: Runs, z: int) -> Array | slice:
    xp, grid = namespace(runs.bounds), runs.grid
    if grid.images > 1:
        chosen: Array = xp.flatnonzero(grid.coordinates(runs.starts)[0] == z)
        return chosen
    # A run's two bounds lie within its slice, and all ascend, so one search serves.
    ends = xp.asarray(np.array([grid.position(0, z, 0, 0), grid.position(0, z + 1, 0, 0)]))
    first, beyond = xp.searchsorted(runs.bounds.reshape(-1), ends).tolist()
    return slice(first // 2, beyond // 2)
