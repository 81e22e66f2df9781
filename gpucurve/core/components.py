"""Connected components: the primitive under labelling, cleaning, tables and Betti numbers.

An operation finds them, reduces each to a few numbers, chooses some, and paints those:

    parts = Components.of(backend, masks, Connectivity.of(8))
    parts.paint(parts.sizes() >= 50)
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from gpucurve.core.arrays import Array, as_unsigned, namespace
from gpucurve.core.backend import Backend, Joined
from gpucurve.core.bits import Bits
from gpucurve.core.connectivity import EARLIER_ROWS, Connectivity
from gpucurve.core.label_runs import label_runs
from gpucurve.core.runs import Grid, Runs

# The (slice, row, column) steps of `Components.outlines`. An image has the first four.
DIRECTIONS = ((0, 0, 1), *((z, y, x) for z, y in EARLIER_ROWS for x in (-1, 0, 1)))
NO_PIXEL = -1


@dataclass(frozen=True, slots=True)
class Components:
    """The components of a batch, image after image, each image's in the order of first pixels.

    Every reduction has one entry for each component. Axes are (row, column), or for volumes
    (slice, row, column).
    """

    backend: Backend
    conn: Connectivity
    runs: Runs
    joined: Joined
    # Of a label map: each run's label.
    run_labels: Array | None = None

    @classmethod
    def of(
        cls,
        backend: Backend,
        source: Bits | Array,
        conn: Connectivity,
        depth: int | None = None,
        *,
        wait: bool = True,
    ) -> Components:
        """The components of masks, or of the equal non-zero values of label maps.

        For the background, pass `~masks` and `conn.background`.

        Parameters
        ----------
        source
            Shape (slices, height, width), on the backend's device.
        depth
            With a 3-D `conn`, the slices in each volume. By default all are one volume.
        wait
            If false, a GPU is not waited for to learn how many components masks have. There are
            then spare entries at the end, of size 0, and only counts, sizes, `touches_border`,
            `largest`, `numbers` and the painting of whole batches may be used.
        """
        grid = Grid.of(source.shape, conn.ndim, depth)
        if isinstance(source, Bits):
            return cls.of_runs(backend, backend.list_runs(source, grid, wait), conn)
        runs, labels = label_runs(backend, source, grid)
        return cls.of_runs(backend, runs, conn, labels)

    @classmethod
    def of_runs(
        cls, backend: Backend, runs: Runs, conn: Connectivity, labels: Array | None = None
    ) -> Components:
        """With `labels`, one for each run, only runs of the same label join."""
        keys = None if labels is None else as_unsigned(labels).astype(np.int64)
        return cls(backend, conn, runs, backend.join_runs(runs, conn, keys), labels)

    def __len__(self) -> int:
        return len(self.joined.heads)

    def counts(self) -> Array:
        """The number of components in each image."""
        counts: Array = self.joined.firsts[1:] - self.joined.firsts[:-1]
        return counts

    def count(self, chosen: Array) -> Array:
        """How many of the components with a true entry each image has."""
        before = self._chosen_before(chosen)[self.joined.firsts].astype(np.int64)
        counts: Array = before[1:] - before[:-1]
        return counts

    def numbers(self, chosen: Array | None = None) -> Array:
        """Each component's int32 number, from 1 in each image. Those not `chosen` get 0."""
        if chosen is None:
            return self.joined.ranks
        xp, before = namespace(chosen), self._chosen_before(chosen)
        first_of_image = xp.arange(1, len(self) + 1, dtype=np.int32) - self.joined.ranks
        numbers: Array = xp.where(chosen, before[1:] - before.take(first_of_image), np.int32(0))
        return numbers

    def first_pixels(self) -> Array:
        """As positions in `runs.grid`."""
        positions: Array = self.runs.starts[self.joined.heads]
        return positions

    def images(self) -> Array:
        """The index of each component's image or volume."""
        return self.runs.grid.image_of(self.first_pixels())

    def labels(self) -> Array:
        """The value that each component of a label map has."""
        assert self.run_labels is not None
        return self.run_labels.take(self.joined.heads)

    def labels_of(self, chosen: Array) -> Array:
        """`labels`, with 0 for those that are not chosen."""
        labels = self.labels()
        kept: Array = (as_unsigned(labels) * chosen).view(labels.dtype)
        return kept

    def sizes(self) -> Array:
        """In pixels."""
        return self._tally("sizes", 1, np.int64)[:, 0]

    def at_least(self, size: int) -> Array:
        """Whether each has this many pixels, or more."""
        large: Array = self.sizes() >= min(size, 2**62)
        return large

    def at_most(self, size: int) -> Array:
        small: Array = self.sizes() <= min(size, 2**62)
        return small

    def faces(self) -> Array:
        """Bool (components, axes, 2): whether each reaches an axis's first, and last, index."""
        flags = self._face_flags()
        bits = namespace(flags).arange(6, dtype=flags.dtype).reshape(3, 2)[-self.conn.ndim :]
        touched: Array = ((flags[:, None, None] >> bits) & 1).astype(bool)
        return touched

    def touches_border(self, void: Bits | None = None) -> Array:
        """Void that reaches the border lies round the specimen, so its neighbours touch it too.

        Other void, such as the unsure rim round each object of Pascal VOC, is no border.
        """
        # Every pixel of an image lies in its first and last slice, which are the lowest two flags.
        touches: Array = self._face_flags() > (0b11 if self.conn.ndim == 2 else 0)
        if void is not None:
            depth = self.runs.grid.depth
            patches = Components.of(self.backend, void, self.conn, depth, wait=False)
            around = patches.paint(patches.touches_border())
            touches |= self.overlaps(around.grown(depth, bool(self.conn.corners)))
        return touches

    def overlaps(self, masks: Bits) -> Array:
        """Whether each has a pixel that is set in `masks`."""
        found: Array = self._tally("last_pixels", 1, np.int64, masks.words)[:, 0] > 0
        return found

    def boxes(self) -> tuple[Array, Array]:
        """Each (components, axes): the least coordinates, and those after the greatest."""
        reach = self._tally("boxes", 6, np.int64).reshape(-1, 2, 3)[..., -self.conn.ndim :]
        sides = namespace(reach).asarray(self.runs.grid[-self.conn.ndim :])
        return sides - reach[:, 0], reach[:, 1]

    def moments(self) -> Array:
        """Float (components, 6): the sums of z, y, x, y², xy and x², from the first pixel."""
        return self._tally("moments", 6, np.float64, self.first_pixels())

    def outlines(self) -> tuple[Array, Array]:
        """Each component as if alone: its Euler number, and how often lines cross its boundary.

        The crossings have a column for each of `DIRECTIONS`: 4 for images, and 13 for volumes.
        """
        rows = 1 if self.conn.ndim == 2 else len(EARLIER_ROWS)
        corners = self.conn.corners_of_each(namespace(self.runs.bounds), self.runs.grid.images)
        sums = self._tally("outlines", 2 + 3 * rows, np.int64, corners, rows)
        return sums[:, 0], sums[:, 1:]

    def last_pixels(self, masks: Bits) -> Array:
        """Each component's last pixel that is set in `masks`, or `NO_PIXEL` if it has none.

        A pixel is its index in the flattened batch.
        """
        return self._tally("last_pixels", 1, np.int64, masks.words)[:, 0] - 1

    def largest(self, sizes: Array, count: int) -> Array:
        """Bools: the `count` greatest non-zero `sizes` of each image. The earlier wins a tie."""
        return self.backend.largest(sizes, self.joined.firsts, min(int(count), len(self)))

    def runs_of(self, chosen: Array) -> Runs:
        """The runs of the components with a true entry."""
        return self.runs[namespace(chosen).flatnonzero(chosen.take(self.joined.owners))]

    def only(self, chosen: Array) -> Components:
        """The components with a true entry, numbered anew."""
        xp, (owners, heads, _, firsts) = namespace(chosen), self.joined
        kept, before = xp.flatnonzero(chosen.take(owners)), self._chosen_before(chosen)
        parts = xp.flatnonzero(chosen)
        joined = Joined(
            before.take(owners.take(kept)),
            xp.searchsorted(kept, heads.take(parts).astype(np.int64)).astype(np.int32),
            self.numbers(chosen).take(parts),
            before.take(firsts).astype(np.int64),
        )
        labels = None if self.run_labels is None else self.run_labels[kept]
        return Components(self.backend, self.conn, self.runs[kept], joined, labels)

    def grouped(self, groups: Array, count: int) -> Components:
        """With components of equal `groups` as one, for sizes, faces, boxes and outlines."""
        xp = namespace(groups)
        heads = xp.zeros(count, np.int32)
        heads[groups] = self.joined.heads
        owners = groups.astype(np.int32).take(self.joined.owners)
        return replace(self, joined=self.joined._replace(owners=owners, heads=heads))

    def paint(self, chosen: Array) -> Bits:
        """The masks of the components with a true entry."""
        return self.backend.paint_bits(self.runs, self.joined.owners, chosen)

    def paint_values(self, values: Array) -> Array:
        """Pixels (slices, height, width) with each component's entry of `values`, and 0 between."""
        return self.backend.paint_values(self.runs, self.joined.owners, values)

    def _face_flags(self) -> Array:
        return self._tally("faces", 1, np.int32)[:, 0]

    def _tally(self, name: str, fields: int, dtype: type, *extra: Array | int) -> Array:
        totals: Array = namespace(self.runs.bounds).zeros((len(self), fields), dtype)
        self.backend.tally(name, self.runs, self.joined.owners, totals, *extra)
        return totals

    def _chosen_before(self, chosen: Array) -> Array:
        xp = namespace(chosen)
        before: Array = xp.zeros(len(self) + 1, np.int32)
        xp.cumsum(chosen, dtype=np.int32, out=before[1:])
        return before
