"""Label maps as row runs, in array operations that NumPy and CuPy share.

The cost follows the number of runs, however many labels there are and however they are spread.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from gpucurve.arrays import Array, namespace


@dataclass(frozen=True)
class Runs:
    """The maximal stretches of one non-zero value in the rows of a batch, in reading order.

    A run covers the columns from `starts` up to `ends`. `rows` counts through all images.
    """

    shape: tuple[int, ...]
    rows: Array
    starts: Array
    ends: Array
    values: Array

    @classmethod
    def of(cls, labels: Array) -> Runs:
        """`labels` has shape (images, height, width)."""
        xp, width = namespace(labels), labels.shape[-1]
        # A true bool may be any byte but 0, and CuPy would compare the bytes.
        flat = (labels.view("uint8") != 0 if labels.dtype == bool else labels).reshape(-1)
        changes = xp.empty(flat.size + 1, bool)
        xp.not_equal(flat[1:], flat[:-1], out=changes[1:-1])
        changes[::width] = True
        bounds = xp.flatnonzero(changes)
        values = flat[bounds[:-1]]
        kept = xp.flatnonzero(values != 0)
        first = bounds[kept]
        rows = first // width
        origins = rows * width
        return cls(labels.shape, rows, first - origins, bounds[kept + 1] - origins, values[kept])

    def __getitem__(self, chosen: slice | Array) -> Runs:
        parts = (self.rows, self.starts, self.ends, self.values)
        return Runs(self.shape, *(part[chosen] for part in parts))

    @property
    def lengths(self) -> Array:
        lengths: Array = self.ends - self.starts
        return lengths

    @property
    def images(self) -> Array:
        return self.rows // self.shape[1]

    @cached_property
    def contacts(self) -> tuple[Array, Array]:
        """The upper and lower run of each pair of one value that meets at an edge or a corner."""
        xp, (_, height, width) = namespace(self.rows), self.shape
        # Spare columns and rows keep neighbouring rows and images from meeting end to start.
        pitch = width + 1
        origins = (self.rows + self.rows // height) * pitch
        starts, ends = origins + self.starts, origins + self.ends
        first = xp.searchsorted(ends, starts + pitch, "left")
        counts = xp.searchsorted(starts, ends + pitch, "right") - first
        upper, lower = expand_ranges(first, counts)
        same = xp.flatnonzero(self.values[upper] == self.values[lower])
        return upper[same], lower[same]

    def joins(self, diagonal: Array | bool) -> tuple[Array, Array]:
        """The contacts that connect. Corners count where `diagonal`, which may differ by run."""
        upper, lower = self.contacts
        if diagonal is True:
            return upper, lower
        joined = (self.starts[upper] < self.ends[lower]) & (self.starts[lower] < self.ends[upper])
        if diagonal is not False:
            joined |= diagonal[upper]
        return upper[joined], lower[joined]

    def roots(self, diagonal: Array | bool) -> Array:
        """The first run of each run's component."""
        xp = namespace(self.rows)
        upper, lower = self.joins(diagonal)
        root: Array = xp.arange(len(self.rows), dtype=_index_type(self.rows))
        upper, lower = upper.astype(root.dtype), lower.astype(root.dtype)
        while len(upper):
            # Hang each root under its smallest neighbour, then jump until the trees are flat.
            xp.minimum.at(root, xp.maximum(upper, lower), xp.minimum(upper, lower))
            while not xp.array_equal(jumped := root.take(root), root):
                root = jumped
            upper, lower = root.take(upper), root.take(lower)
            apart = upper != lower
            upper, lower = upper[apart], lower[apart]
        return root

    def painted(self, values: Array) -> Array:
        """The batch with each run set to its entry of `values`."""
        canvas: Array = namespace(values).zeros(self.shape, values.dtype)
        run, pixel = expand_ranges(self.rows * self.shape[-1] + self.starts, self.lengths)
        canvas.reshape(-1)[pixel] = values[run]
        return canvas


def expand_ranges(firsts: Array, counts: Array) -> tuple[Array, Array]:
    """Every member of the ranges from `firsts`, each with the index of its range."""
    xp = namespace(firsts)
    if not len(counts):
        return firsts, firsts
    owners = xp.repeat(xp.arange(len(counts)), counts)
    members = (firsts + counts - xp.cumsum(counts)).take(owners)
    members += xp.arange(len(owners))
    return owners, members


def sum_by(groups: Array, count: int, amounts: Array | None = None) -> Array:
    """The int64 total of `amounts`, or the number of members, in each of `count` groups."""
    xp = namespace(groups)
    sums: Array = xp.bincount(groups, amounts, count) if len(groups) else xp.zeros(count)
    return sums.astype("int64")


def _index_type(items: Array) -> str:
    """CuPy's `minimum.at` has no signed 64-bit form."""
    return "int32" if len(items) < 2**31 else "uint64"
