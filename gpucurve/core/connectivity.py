"""Which pixels are neighbours."""

from __future__ import annotations

from typing import Any, NamedTuple

from gpucurve.core.arrays import Array, namespace

# For each number of axes: the neighbours across sides alone, and with the corners too.
NEIGHBOURS = {2: (4, 8), 3: (6, 26)}
# The rows before a pixel's own that it can touch, as (slices back, rows back). The first serves
# an image, and the first two a volume without corners.
EARLIER_ROWS = ((0, 1), (1, 0), (1, 1), (1, -1))


class Connectivity(NamedTuple):
    """The neighbours of one side of a mask. The other side has the opposite, `background`.

    `corners` says whether pixels that meet only at a corner or an edge are joined. For images it
    may be an array, with a bool for each.

    >>> Connectivity.of(8).background.number, Connectivity.of(6).background.number
    (4, 26)
    """

    ndim: int
    corners: bool | Array

    @classmethod
    def of(cls, conn: int) -> Connectivity:
        """From the number of neighbours: 4 or 8 for images, and 6 or 26 for volumes."""
        ndim = 2 if conn in NEIGHBOURS[2] else 3
        return cls(ndim, bool(conn == NEIGHBOURS[ndim][1]))

    @property
    def background(self) -> Connectivity:
        if isinstance(self.corners, bool):
            return Connectivity(self.ndim, not self.corners)
        return Connectivity(self.ndim, ~self.corners)

    @property
    def number(self) -> int | Array:
        """4, 8, 6 or 26, or an array of them."""
        sides, everything = NEIGHBOURS[self.ndim]
        if isinstance(self.corners, bool):
            return everything if self.corners else sides
        numbers: Array = namespace(self.corners).where(self.corners, everything, sides)
        return numbers

    @property
    def rows(self) -> int:
        """How many of `EARLIER_ROWS` hold neighbours."""
        if self.ndim == 2:
            return 1
        return 4 if self.corners else 2

    def corners_of_each(self, xp: Any, images: int) -> Array:
        """`corners` as an array of `xp`, with a bool for each image."""
        if isinstance(self.corners, bool):
            each: Array = xp.full(images, self.corners)
            return each
        return self.corners

    def of_images(self, images: Array) -> Connectivity:
        """For the batch that is made of the images with these indices."""
        if isinstance(self.corners, bool):
            return self
        return Connectivity(self.ndim, self.corners[images])
