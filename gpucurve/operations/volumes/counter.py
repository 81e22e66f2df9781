"""Measure a volume from its consecutive slabs. Only a slab is held, whatever the depth.

Each slab is counted with the slice before it. The Euler number and the crossings of two slabs that
overlap are then their sums, less those of the shared slice.
"""

import math
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.backend import Backend
from gpucurve.core.bits import WORD, Bits, unpack
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.table import Table
from gpucurve.operations.crofton import Axes
from gpucurve.operations.volumes import rim
from gpucurve.operations.volumes.frontier import Extents, Frontier
from gpucurve.operations.volumes.slab import Slab, Surveyed, survey
from gpucurve.operations.volumes.totals import Totals, VolumeColumns

# The voxels of a mask that the CPU counts at once. Noise then takes a few hundred megabytes.
CPU_VOXELS = 2**24
# The most runs, of both sides, that the CPU counts at once. Each may take 100 bytes.
MOST_RUNS = 2**21
# A specimen ends where its sections fall below this share of the largest, so that an object can
# span one that is round or rough without meeting its very tip.
LEAST_SECTION = 0.1


class VolumeCounter:
    """The columns of `volume`, for each label as if it were alone."""

    def __init__(self, backend: Backend, conn: int) -> None:
        self._backend, self._conn = backend, Connectivity.of(conn)
        self._totals = Totals()
        self._objects = Frontier(of_background=False)
        self._background = Frontier(of_background=True)
        self._shape = (0, 0, 0)
        # The last slice with its void, on the device, and the label that Bits there stand for.
        self._last: Slab | None = None
        self._last_void: Bits | None = None
        self._label: float = 1
        # The last slice on the host.
        self._end: Slab | None = None
        # The void in each section, along each axis.
        self._void: list[Counter[int]] = [Counter(), Counter(), Counter()]
        # Objects that touch the outside. Whether they span is known once the specimen's ends are.
        self._outer: list[Extents] = []

    def thickness(self, height: int, width: int) -> int:
        """The slices that are best given at once. More are taken in parts."""
        # A GPU is waited for several times for each slab, whatever its size.
        voxels = CPU_VOXELS if self._backend.name == "cpu" else 8 * CPU_VOXELS
        return max(voxels // (height * width), 1)

    def add(self, slab: Slab, void: Bits | None = None, label: float = 1) -> None:
        """Count the next slices, which are on the backend's device.

        `slab` is a mask, which counts as `label`, or an array of labels. One volume may have both.
        """
        step = self._slices_at_once(slab)
        if step < len(slab):
            for part in (slice(front, front + step) for front in range(0, len(slab), step)):
                self.add(slab[part], None if void is None else void[part], label)
            return
        new = len(slab)
        slab, void = self._after_last(slab, void, label)
        self._shape = (self._shape[0] + new, slab.shape[1], slab.shape[2])
        found, shared = survey(self._backend, slab, void, self._conn, label), len(slab) - new
        self._count(found, shared)
        self._count_rim(found.slab, found.void, shared)
        self._last = _joined(slab[-1:])
        self._last_void = None if void is None else _joined(void[-1:])

    def table(self, spacing: tuple[float, ...] | None = None, axes: Axes = None) -> Table:
        """NumPy columns with a row for each label, even of a blank mask. This ends the count.

        `spacing` is a voxel's (depth, height, width), and `axes` their directions if skewed.
        """
        if self._objects.open is None or self._end is None:
            raise ValueError("a volume needs at least one slice")
        self._count_objects(self._objects.open)
        totals, (first, last) = self._totals, self._specimen_ends()
        for each in self._outer:
            spans = ((each.low <= first) & (each.high > last)).any(axis=1)
            totals.add("spanning", each.labels[spans], each.voxels[spans])
        back = list(rim.layers_of(self._end, end=1))
        totals.add("rim", *rim.at_faces(back, self._conn, self._label))

        if isinstance(self._end, Bits):
            labels = np.array([self._label])
        else:
            labels = np.array(sorted(totals.sums["voxels"]), self._end.dtype)
        specimen = math.prod(self._shape) - self._void[0].total()
        spacing = spacing or (1.0, 1.0, 1.0)
        columns = VolumeColumns(totals, labels, specimen, spacing, axes)
        return columns.table(columns.names())

    def _slices_at_once(self, slab: Slab) -> int:
        most = self.thickness(*slab.shape[1:])
        if not isinstance(slab, Bits) or not isinstance(self._last, Bits | None):
            # Labels take four times the memory.
            return max(most // 4, 1)
        if len(slab) > most or self._backend.name != "cpu":
            return most
        if 64 * np.count_nonzero(slab.words) > MOST_RUNS:
            changes = replace(slab, words=slab.words ^ (slab.words >> 1))
            if self._backend.area(changes).sum() > MOST_RUNS:
                return (len(slab) + 1) // 2
        return most

    def _after_last(self, slab: Slab, void: Bits | None, label: float) -> tuple[Slab, Bits | None]:
        """The slab and its void, led by the slice before them. What lies in void is cleared."""
        backend, last, last_void = self._backend, self._last, self._last_void
        if void is not None:
            slab = _without(backend, slab, void)
        if last is None:
            self._label = label
            return slab, void
        if void is not None:
            void = _joined(_blank(void, 1) if last_void is None else last_void, void)
        elif last_void is not None:
            void = _joined(last_void, _blank(last_void, len(slab)))
        if isinstance(last, Bits):
            was_blank = not np.any(self._totals.sums["outlines"][self._label])
            if isinstance(slab, Bits) and (label == self._label or was_blank):
                self._label = label
                return _joined(last, slab), void
            # What was a mask is from here on a label map.
            last = self._as_labels(last, self._label)
        if isinstance(slab, Bits):
            slab = self._as_labels(slab, label)
        return _joined(last, slab), void

    def _as_labels(self, mask: Bits, label: float) -> Array:
        whole = int(label)
        labels: Array = self._backend.unpack(mask) * np.min_scalar_type(whole).type(whole)
        return labels

    def _count(self, found: Surveyed, shared: int) -> None:
        """`shared` is 1 if the slab's first slice has been counted before, and otherwise 0."""
        totals, front = self._totals, self._shape[0] - len(found.slab)
        totals.add("outlines", found.labels, found.outlines)
        if shared:
            totals.add("outlines", found.labels, -found.outlines_of_first_slice())
        for _, extents in (found.objects, found.background):
            extents.low[:, 0] += front
            extents.high[:, 0] += front
        self._count_objects(self._objects.add(*found.objects))
        background = self._background.add(*found.background)
        are_pockets = background.are_inside(self._shape)
        totals.add("pockets", background.labels[are_pockets])
        totals.add("cavities", background.labels[are_pockets & ~background.meets_void])

    def _count_rim(self, slab: Slab, void: Bits | None, shared: int) -> None:
        totals, conn, label = self._totals, self._conn, self._label
        first = rim.layers_of(slab[:1], weight=-1) if shared else rim.layers_of(slab[:1], end=-1)
        totals.add("rim", *rim.at_faces([*rim.layers_of(slab), *first], conn, label))
        self._end = _joined(slab[-1:])
        if void is not None:
            for labels, rows in rim.at_void(slab, void, conn, label, shared):
                totals.add("rim", labels, rows)
            is_void = unpack(void[shared:])
            rows, columns = is_void.sum(2, np.int32), is_void.sum((0, 1), np.int32)
            self._void[0].update(dict(enumerate(rows.sum(1).tolist(), self._shape[0] - len(rows))))
            self._void[1].update(dict(enumerate(rows.sum(0).tolist())))
            self._void[2].update(dict(enumerate(columns.tolist())))

    def _count_objects(self, objects: Extents) -> None:
        totals = self._totals
        are_isolated = objects.are_inside(self._shape) & ~objects.meets_void
        totals.add("objects", objects.labels)
        totals.add("voxels", objects.labels, objects.voxels)
        totals.add("isolated", objects.labels[are_isolated], objects.voxels[are_isolated])
        self._outer.append(objects.of(np.flatnonzero(~are_isolated)))

    def _specimen_ends(self) -> Array:
        """Its first index along each axis, and its last."""
        ends = []
        for side, void in zip(self._shape, self._void, strict=True):
            sections = np.full(side, math.prod(self._shape) // side)
            sections[list(void)] -= np.array(list(void.values()), np.int64)
            ends.append(np.flatnonzero(sections >= LEAST_SECTION * sections.max())[[0, -1]])
        return np.transpose(ends)


def _joined(*slabs: Any) -> Any:
    """A copy of them all as one. All are Bits, or none is."""
    if isinstance(slabs[0], Bits):
        return Bits(_joined(*(slab.words for slab in slabs)), slabs[0].width)
    return namespace(slabs[0]).concatenate(slabs)


def _without(backend: Backend, slab: Slab, void: Bits) -> Slab:
    if isinstance(slab, Bits):
        return slab & ~void
    labels: Array = namespace(slab).where(backend.unpack(void), slab.dtype.type(0), slab)
    return labels


def _blank(like: Bits, slices: int) -> Bits:
    return Bits(namespace(like.words).zeros((slices, *like.words.shape[1:]), WORD), like.width)
