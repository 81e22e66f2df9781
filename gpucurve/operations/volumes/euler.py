"""The Euler number of a volume, from the 2-D Euler numbers χ of its slices S, two at a time.

 6-connected:  Σ χ4(S[z]) − Σ χ4(S[z] AND S[z+1])
26-connected:  Σ χ8(S[z] OR S[z+1]) − Σ χ8(S[z]), with an empty slice beyond each end
"""

from typing import Literal

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.backend import Backend
from gpucurve.core.bits import Bits
from gpucurve.core.components import Components
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.runs import sum_by
from gpucurve.operations.arguments import Images, as_batch, require_choice


def volume_euler_number(volume: Images, conn: Literal[6, 26] = 26) -> Array:
    """Objects minus tunnels plus cavities in one volume, as int64.

    Parameters
    ----------
    volume
        Shape (depth, height, width). Non-zero is foreground.
    conn
        The foreground's connectivity.

    >>> int(volume_euler_number([[[1, 0]], [[0, 1]]], conn=6))
    2
    """
    require_choice("conn", conn, (6, 26))
    with as_batch(volume, ndim=3, item_axes=3, either_way=True) as batch:
        return euler_of_volume(batch.backend, batch.packed(), conn)


def volume_label_euler_numbers(volume: Images, conn: Literal[6, 26] = 26) -> dict[float, int]:
    """`volume_euler_number` for each non-zero value, as if it were alone.

    Parameters
    ----------
    volume
        Labels of shape (depth, height, width).
    conn
        Each label's connectivity.

    >>> volume_label_euler_numbers([[[1, 0, 1]], [[2, 2, 2]]])
    {1: 2, 2: 1}
    """
    require_choice("conn", conn, (6, 26))
    with as_batch(volume, ndim=3, item_axes=3, either_way=True) as batch:
        return euler_by_label(batch.backend, batch.label_maps(), Connectivity.of(conn))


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
        beyond = self._total(self._last, 8) if self._conn == 26 else 0
        euler: Array = self._sum + beyond  # type: ignore[assignment]
        return euler

    def _total(self, slices: Bits, conn: int) -> Array:
        total: Array = self._backend.euler_number(slices, conn).sum()
        return total


def euler_of_volume(backend: Backend, volume: Bits, conn: int) -> Array:
    counter = VolumeCounter(backend, conn)
    counter.add(volume)
    return counter.euler


def euler_by_label(backend: Backend, labels: Array, conn: Connectivity) -> dict[float, int]:
    """Of (slices, height, width) as one volume, or with a 2-D `conn` summed over the slices."""
    parts = Components.of(backend, labels, conn)
    return by_label(parts.labels(), parts.outlines()[0])


def by_label(labels: Array, amounts: Array | None = None) -> dict[float, int]:
    """The sum of the amounts, or the number of entries, that each label has."""
    if not len(labels):
        return {}
    distinct, groups = namespace(labels).unique(labels, return_inverse=True)
    sums = sum_by(groups, len(distinct), amounts)
    return dict(zip(distinct.tolist(), sums.tolist(), strict=True))
