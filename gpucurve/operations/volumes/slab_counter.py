"""Measure a volume from its consecutive slabs, in memory that does not grow with its depth.

Each slab is counted with the slice before it. The Euler number and the crossings of two slabs that
overlap are then their sums, less those of the shared slice.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Generic, TypeVar

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.backend import Backend
from gpucurve.core.bits import Bits
from gpucurve.core.connectivity import Connectivity
from gpucurve.operations.volumes.frontier import Frontier
from gpucurve.operations.volumes.volume_totals import Totals

Slab = TypeVar("Slab", Bits, Array)


class SlabCounter(ABC, Generic[Slab]):
    # Voxels counted at once on the CPU. Noise then takes a few hundred megabytes.
    _cpu_voxels: int

    def __init__(self, backend: Backend, conn: int) -> None:
        self._backend, self._conn = backend, Connectivity.of(conn)
        self._flat_conn = Connectivity(2, self._conn.corners)
        self._totals, self._objects, self._background = Totals(), Frontier(), Frontier()
        self._last: Slab | None = None
        self._scan = 0

    def thickness(self, height: int, width: int) -> int:
        """The slices that are best given at once. More are taken in parts."""
        # A GPU is waited for a few dozen times for each slab, whatever its size.
        voxels = self._cpu_voxels if self._backend.name == "cpu" else 8 * self._cpu_voxels
        return max(voxels // (height * width), 1)

    def add(self, slab: Slab) -> None:
        """`slab` has shape (slices, height, width), and is on the backend's device."""
        slices, height, width = slab.shape
        self._scan += slices * height * width
        for part in self._parts(slab):
            if self._last is None:
                self._count_end(self._totals, part[:1])
            else:
                part = self._joined(self._last, part)
            self._count(part)
            self._count_sides(part, 1)
            if self._last is not None:
                self._count_shared(self._last)
                self._count_sides(self._last, -1)
            self._last = self._joined(part[-1:])

    def _parts(self, slab: Slab) -> Iterator[Slab]:
        step = self.thickness(*slab.shape[1:])
        return (slab[front : front + step] for front in range(0, len(slab), step))

    def _finished(self) -> Totals:
        if self._last is None or self._objects.open is None or self._background.open is None:
            raise ValueError("a volume needs at least one slice")
        totals = self._totals.copy()
        totals.add_objects(self._objects.open)
        self._count_end(totals, self._last)
        return totals

    def _count_sides(self, slab: Slab, weight: int) -> None:
        """The four faces and the four edges that run through the depth."""
        rows, columns = self._rims(slab)
        self._totals.add("faces", self._euler_numbers(rows.swapaxes(0, 1)), weight)
        self._totals.add("faces", self._euler_numbers(columns.swapaxes(0, 1)), weight)
        edges = ends_of(rows).reshape(-1, 4).T[:, None]
        self._totals.add("edges", self._euler_numbers(edges), weight)

    def _count_end(self, totals: Totals, end: Slab) -> None:
        """The first or the last slice, with its edges and corners."""
        rows, columns = self._rims(end)
        totals.add("faces", self._euler_numbers(end))
        totals.add("edges", self._euler_numbers(rows.swapaxes(0, 1)))
        totals.add("edges", self._euler_numbers(columns.swapaxes(0, 1)))
        totals.add("corners", self._euler_numbers(ends_of(rows).reshape(4, 1, 1)))

    @abstractmethod
    def _joined(self, *slabs: Slab) -> Slab:
        """A copy of them all as one."""

    @abstractmethod
    def _rims(self, slab: Slab) -> tuple[Array, Array]:
        """The outer rows as (slices, 2, width) pixels, and columns as (slices, 2, height)."""

    @abstractmethod
    def _euler_numbers(self, images: Slab | Array) -> dict[float, int]:
        """For each label, summed over the images."""

    @abstractmethod
    def _count(self, slab: Slab) -> None:
        """Add its outlines, and the objects and cavities that end in it."""

    @abstractmethod
    def _count_shared(self, last: Slab) -> None:
        """Take off the outlines of the slice that two slabs have both counted."""


def ends_of(array: Array) -> Array:
    """The first and the last entry along the last axis."""
    ends: Array = namespace(array).stack([array[..., 0], array[..., -1]], axis=-1)
    return ends
