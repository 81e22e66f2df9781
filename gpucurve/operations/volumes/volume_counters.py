"""The `volume` columns of a mask, and of each label, from consecutive slabs."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.backend import Backend
from gpucurve.core.bits import Bits
from gpucurve.core.components import DIRECTIONS, Components
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.denormals import is_nonzero
from gpucurve.core.label_gaps import gaps_of
from gpucurve.core.label_planes import Planes
from gpucurve.operations.volumes.euler import euler_by_label, euler_of_volume
from gpucurve.operations.volumes.frontier import Parts
from gpucurve.operations.volumes.slab_counter import SlabCounter, ends_of
from gpucurve.operations.volumes.volume_totals import VolumeMeasures

# The label of a mask's foreground.
ON = 1
# A run's outline costs about as much as that of four words.
WORDS_PER_RUN = 4
# The most runs, of both sides, that the CPU counts at once. Each may take 60 bytes.
MOST_RUNS = 2**22


class MaskCounter(SlabCounter[Bits]):
    _cpu_voxels = 2**24

    def measures(self, spacing: tuple[float, ...] | None = None) -> VolumeMeasures:
        """Of the slabs so far, as NumPy scalars. `spacing` is a voxel's (depth, height, width)."""
        measures = self._finished().measures([ON], self._scan, spacing or (1.0, 1.0, 1.0))
        return VolumeMeasures(*(field[0] for field in measures))

    def _parts(self, slab: Bits) -> Iterator[Bits]:
        for part in super()._parts(slab):
            if len(part) > 1 and self._backend.name == "cpu" and self._has_many_runs(part):
                yield from self._parts(part[: len(part) // 2])
                yield from self._parts(part[len(part) // 2 :])
            else:
                yield part

    def _has_many_runs(self, slab: Bits) -> bool:
        words = slab.words
        if 64 * np.count_nonzero(words) <= MOST_RUNS:
            return False
        changes = replace(slab, words=words ^ (words >> 1))
        return bool(self._backend.area(changes).sum() > MOST_RUNS)

    def _joined(self, *slabs: Bits) -> Bits:
        words = [slab.words for slab in slabs]
        return Bits(namespace(words[0]).concatenate(words), slabs[0].width)

    def _rims(self, slab: Bits) -> tuple[Array, Array]:
        xp, words = namespace(slab.words), slab.words
        rows = Bits(xp.stack([words[:, 0], words[:, -1]], axis=1), slab.width)
        last_bit = np.uint64(1 << (slab.width - 1) % 64)
        columns = xp.stack([words[..., 0] & np.uint64(1), words[..., -1] & last_bit], axis=1)
        return self._backend.unpack(rows), is_nonzero(columns)

    def _euler_numbers(self, images: Bits | Array) -> dict[float, int]:
        if not isinstance(images, Bits):
            images = namespace(images).ascontiguousarray(images)
        return {ON: int(self._backend.euler_number(images, int(self._flat_conn.number)).sum())}

    def _count(self, slab: Bits) -> None:
        xp = namespace(slab.words)
        objects = Components.of(self._backend, slab, self._conn)
        self._totals.add_outlines([ON], self._outlines(slab, objects), 1)
        parts = Parts(xp.full(len(objects), ON), objects.sizes(), objects.faces())
        self._totals.add_objects(self._objects.add(objects, parts))

        rest = Components.of(self._backend, ~slab, self._conn.background)
        # The sizes of cavities are not asked for.
        parts = Parts(xp.full(len(rest), ON), xp.zeros(len(rest), np.int64), rest.faces())
        self._totals.add_background(self._background.add(rest, parts))

    def _count_shared(self, last: Bits) -> None:
        self._totals.add_outlines([ON], _outlines_of_words(self._backend, last, self._conn), -1)

    def _outlines(self, slab: Bits, objects: Components) -> Array:
        if len(objects.runs) * WORDS_PER_RUN > slab.words.size:
            return _outlines_of_words(self._backend, slab, self._conn)
        return _outlines_of_runs(objects)


class LabelCounter(SlabCounter[Array]):
    """Each non-zero value as if it were alone."""

    _cpu_voxels = 2**22

    def measures(self, spacing: tuple[float, ...] | None = None) -> tuple[Array, VolumeMeasures]:
        """The labels so far in ascending order, and NumPy arrays with an entry for each."""
        totals = self._finished()
        assert self._last is not None
        labels = totals.labels()
        measures = totals.measures(labels, self._scan, spacing or (1.0, 1.0, 1.0))
        return np.array(labels, self._last.dtype), measures

    def _joined(self, *slabs: Array) -> Array:
        joined: Array = namespace(slabs[0]).concatenate(slabs)
        return joined

    def _rims(self, slab: Array) -> tuple[Array, Array]:
        return ends_of(slab.swapaxes(1, 2)).swapaxes(1, 2), ends_of(slab).swapaxes(1, 2)

    def _euler_numbers(self, images: Array) -> dict[float, int]:
        return euler_by_label(self._backend, images, self._flat_conn)

    def _count(self, slab: Array) -> None:
        xp = namespace(slab)
        objects, labels = self._objects_of(slab, 1)
        parts = Parts(labels[objects.images()], objects.sizes(), objects.faces())
        self._totals.add_objects(self._objects.add(objects, parts))

        runs, leaks = gaps_of(objects.runs, self._conn.background)
        gaps = Components.of_runs(self._backend, runs, self._conn.background)
        parts = Parts(labels[gaps.images()], xp.zeros(len(gaps), np.int64), gaps.faces())
        # A gap that leaks reaches the end of some row.
        parts.faces[gaps.joined.owners[leaks], 2, 0] = True
        self._totals.add_background(self._background.add(gaps, parts))

    def _count_shared(self, last: Array) -> None:
        self._objects_of(last, -1)

    def _objects_of(self, slab: Array, weight: int) -> tuple[Components, Array]:
        """With each label in a volume of its own, and those labels. This adds their outlines."""
        runs, _, labels, _ = Planes.of(self._backend, slab, 3, None)
        objects = Components.of_runs(self._backend, runs, self._conn)
        outlines = _outlines_of_runs(objects)[: len(labels)]
        self._totals.add_outlines(labels.tolist(), outlines, weight)
        return objects, labels


def _outlines_of_runs(objects: Components) -> Array:
    """For each volume: its Euler number, and its crossings in each direction."""
    euler, crossings = objects.grouped(objects.images(), objects.runs.grid.images).outlines()
    outlines: Array = namespace(euler).concatenate([euler[:, None], crossings], axis=1)
    return outlines


def _outlines_of_words(backend: Backend, slab: Bits, conn: Connectivity) -> Array:
    """The same for one mask. Lines cross twice for each voxel that has no neighbour that way."""
    xp, words = namespace(slab.words), slab.words
    # With each voxel moved to its right, or to its left.
    moved = {0: words, 1: words << 1, -1: words >> 1}
    moved[1][..., 1:] |= words[..., :-1] >> 63
    moved[-1][..., :-1] |= words[..., 1:] << 63
    later = {0: slice(None), 1: slice(1, None), -1: slice(-1)}
    voxels, outlines = backend.area(slab).sum(), [euler_of_volume(backend, slab, int(conn.number))]
    for z, y, x in DIRECTIONS:
        pairs = words[later[z], later[y]] & moved[x][later[-z], later[-y]]
        joined = backend.area(replace(slab, words=pairs)).sum() if pairs.size else 0
        outlines.append(2 * (voxels - joined))
    stacked: Array = xp.stack(outlines)[None]
    return stacked
