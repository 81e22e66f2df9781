"""The Euler number of a volume, from the 2-D Euler numbers χ of its slices S, two at a time.

 6-connected:  Σ χ4(S[z]) − Σ χ4(S[z] AND S[z+1])
26-connected:  Σ χ8(S[z] OR S[z+1]) − Σ χ8(S[z]), with an empty slice beyond each end
"""

from collections import Counter
from typing import Literal

from gpucurve.arrays import Array, namespace
from gpucurve.backends.protocol import Backend
from gpucurve.bits import Bits
from gpucurve.components import Components
from gpucurve.connectivity import Connectivity
from gpucurve.operations.arguments import Images, as_batch, require_choice
from gpucurve.runs import sum_by


def volume_euler_number(volume: Images, conn: Literal[6, 26] = 26) -> Array:
    """Objects minus tunnels plus cavities in one volume of shape (depth, height, width).

    >>> int(volume_euler_number([[[1, 0]], [[0, 1]]], conn=6))
    2
    """
    require_choice("conn", conn, (6, 26))
    with as_batch(volume, ndim=3) as batch:
        counter = VolumeCounter(batch.backend, conn)
        counter.add(batch.packed())
        return counter.euler


def volume_label_euler_numbers(volume: Images, conn: Literal[6, 26] = 26) -> dict[float, int]:
    """`volume_euler_number` for each non-zero value, as if it were alone.

    >>> volume_label_euler_numbers([[[1, 0, 1]], [[2, 2, 2]]])
    {1: 2, 2: 1}
    """
    require_choice("conn", conn, (6, 26))
    with as_batch(volume, ndim=3) as batch:
        counter = LabelVolumeCounter(batch.backend, conn)
        counter.add(batch.label_maps())
        return counter.euler


class VolumeCounter:
    """Takes consecutive slabs of slices, and keeps only the last slice."""

    def __init__(self, backend: Backend, conn: int) -> None:
        self._backend, self._conn = backend, conn
        self._last: Bits | None = None
        self._sum: Array | int = 0
        self.voxels: Array | int = 0

    def add(self, slab: Bits) -> None:
        xp = namespace(slab.words)
        last = xp.zeros_like(slab.words[:1]) if self._last is None else self._last.words
        before = Bits(xp.concatenate([last, slab.words[:-1]]), slab.width)
        if self._conn == 6:
            self._sum += self._total(slab, 4) - self._total(before & slab, 4)
        else:
            self._sum += self._total(before | slab, 8) - self._total(slab, 8)
        self.voxels += self._backend.area(slab).sum()
        self._last = slab[-1:]

    @property
    def euler(self) -> Array:
        assert self._last is not None
        euler: Array = self._sum + self._total(self._last, 8) * (self._conn == 26)
        return euler

    def _total(self, slices: Bits, conn: int) -> Array:
        total: Array = self._backend.euler_number(slices, conn).sum()
        return total


class LabelVolumeCounter:
    """The same for each label. Slabs that share a slice add up, less that slice."""

    def __init__(self, backend: Backend, conn: int) -> None:
        self._backend, self._conn = backend, Connectivity.of(conn)
        self._last: Array | None = None
        self._sums: Counter[float] = Counter()
        self.voxels: Counter[float] = Counter()

    def add(self, slab: Array) -> None:
        if self._last is not None:
            slab = namespace(slab).concatenate([self._last, slab])
            self._count(self._last, -1)
        self._count(slab, 1)
        self._last = slab[-1:].copy()

    @property
    def euler(self) -> dict[float, int]:
        return {label: self._sums[label] for label in sorted(self.voxels)}

    def _count(self, slab: Array, sign: int) -> None:
        parts = Components.of(self._backend, slab, self._conn)
        labels, groups = namespace(slab).unique(parts.labels(), return_inverse=True)
        for totals, amounts in ((self._sums, parts.outlines()[0]), (self.voxels, parts.sizes())):
            sums = sign * sum_by(groups, len(labels), amounts)
            totals.update(dict(zip(labels.tolist(), sums.tolist(), strict=True)))
