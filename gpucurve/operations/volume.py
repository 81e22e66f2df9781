"""The Euler number of a volume, from the 2-D Euler numbers χ of its slices S, two at a time.

 6-connected:  Σ χ4(S[z]) − Σ χ4(S[z] AND S[z+1])
26-connected:  Σ χ8(S[z] OR S[z+1]) − Σ χ8(S[z]), with an empty slice beyond each end
"""

from collections import Counter
from typing import Literal

from gpucurve.arrays import Array, namespace
from gpucurve.backends.protocol import Backend
from gpucurve.bits import Bits
from gpucurve.old_runs import Runs, sum_by
from gpucurve.operations.arguments import Images, as_batch, require_choice
from gpucurve.operations.measure import euler_by_group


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
        counter = LabelVolumeCounter(conn)
        for labels in batch.pixels:
            counter.add(labels)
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
    """The same sums for each label, a slice at a time."""

    def __init__(self, conn: int) -> None:
        self._conn = conn
        self._last: tuple[Array, Runs] | None = None
        self._sums: Counter[float] = Counter()
        self.voxels: Counter[float] = Counter()

    def add(self, labels: Array) -> None:
        xp, runs = namespace(labels), Runs.of(labels[None])
        last_labels, last_runs = self._last or (xp.zeros_like(labels), runs[:0])
        if self._conn == 6:
            shared = Runs.of((labels * (labels == last_labels))[None])
            self._sums.update(_euler_by_label(runs, 4))
            self._sums.subtract(_euler_by_label(shared, 4))
        else:
            self._sums.update(_euler_by_label(_union(last_runs, runs), 8))
            self._sums.subtract(_euler_by_label(runs, 8))
        values, group = xp.unique(runs.values, return_inverse=True)
        self.voxels.update(_by_label(values, sum_by(group, len(values), runs.lengths)))
        self._last = labels, runs

    @property
    def euler(self) -> dict[float, int]:
        sums = self._sums.copy()
        if self._last and self._conn == 26:
            sums.update(_euler_by_label(self._last[1], 8))
        return {label: sums[label] for label in sorted(self.voxels)}


def _euler_by_label(runs: Runs, conn: int) -> dict[float, int]:
    values, group = namespace(runs.values).unique(runs.values, return_inverse=True)
    return _by_label(values, euler_by_group(runs, group, len(values), conn))


def _by_label(labels: Array, counts: Array) -> dict[float, int]:
    return dict(zip(labels.tolist(), counts.tolist(), strict=True))


def _union(first: Runs, second: Runs) -> Runs:
    """Two slices ORed label by label. Labels may then overlap, so each gets its own image."""
    xp, (_, height, width) = namespace(first.rows), first.shape
    values = xp.concatenate([first.values, second.values])
    labels, image = xp.unique(values, return_inverse=True)
    pitch = width + 1
    origins = (image * height + xp.concatenate([first.rows, second.rows])) * pitch
    starts = xp.sort(origins + xp.concatenate([first.starts, second.starts]))
    ends = xp.sort(origins + xp.concatenate([first.ends, second.ends]))
    apart = xp.ones(len(starts) + 1, bool)
    apart[1:-1] = starts[1:] > ends[:-1]
    starts, ends = starts[apart[:-1]], ends[apart[1:]]
    rows = starts // pitch
    shape = (len(labels), height, width)
    return Runs(shape, rows, starts % pitch, ends % pitch, labels[rows // height])
