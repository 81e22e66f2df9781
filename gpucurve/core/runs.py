"""Shapes as the runs of their rows. The cost follows the outline, not the area."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.connectivity import EARLIER_ROWS

# Runs and components are numbered in 32 bits.
MOST_RUNS = 2**31 - 1


def require_numberable(runs: int) -> int:
    if runs > MOST_RUNS:
        raise MemoryError("there are too many runs to number")
    return runs


class Grid(NamedTuple):
    """Gives each pixel of a batch a *position*: the bits of its image, slice, row and column.

    Positions ascend in reading order. Every axis has room to spare, so a step off an edge lands on
    no pixel. An image is a volume of depth 1.
    """

    images: int
    depth: int
    height: int
    width: int

    @classmethod
    def of(cls, shape: tuple[int, ...], ndim: int, depth: int | None = None) -> Grid:
        """For (slices, height, width). With ndim 3, each `depth` slices are a volume, or all."""
        slices, height, width = shape
        if ndim == 2:
            return cls(slices, 1, height, width)
        depth = depth or slices
        return cls(slices // depth, depth, height, width)

    @property
    def shifts(self) -> tuple[int, int, int]:
        """The lowest bit of the image, the slice and the row."""
        row = self.width.bit_length()
        layer = row + self.height.bit_length()
        return layer + self.depth.bit_length(), layer, row

    @property
    def layout(self) -> tuple[int, ...]:
        """For compiled loops: the depth, height and width, and the three shifts."""
        return self[1:] + self.shifts

    @property
    def shape(self) -> tuple[int, int, int]:
        """Of the pixels: (slices of all images, height, width)."""
        return self.images * self.depth, self.height, self.width

    def steps(self, rows: int) -> list[int]:
        """How far back the first `rows` of `EARLIER_ROWS` lie."""
        _, layer, row = self.shifts
        return [(back << layer) + (up << row) for back, up in EARLIER_ROWS[:rows]]

    def position(self, image: Array | int, z: Array | int, y: Array | int, x: Array | int) -> Array:
        volume, layer, row = self.shifts
        position: Array = (image << volume) + (z << layer) + (y << row) + x  # type: ignore[assignment]
        return position

    def image_of(self, positions: Array) -> Array:
        return positions >> self.shifts[0]

    def coordinates(self, positions: Array) -> tuple[Array, Array, Array]:
        """The slice, row and column."""
        volume, layer, row = self.shifts
        z = (positions & ((1 << volume) - 1)) >> layer
        y = (positions & ((1 << layer) - 1)) >> row
        return z, y, positions & ((1 << row) - 1)

    def flat_index(self, positions: Array) -> Array:
        index = self.image_of(positions)
        for side, coordinate in zip(self[1:], self.coordinates(positions), strict=True):
            index *= side
            index += coordinate
        return index


@dataclass(frozen=True, slots=True)
class Runs:
    """Stretches of rows that do not overlap, in reading order.

    `bounds` is int64 (runs, 2): the position of each run's first pixel, and that after its last.
    Where a GPU has not been waited for, only the first `used[0]` of them mean anything.
    """

    grid: Grid
    bounds: Array
    used: Array | None = None

    @classmethod
    def between(cls, grid: Grid, starts: Array, ends: Array) -> Runs:
        bounds = namespace(starts).empty((require_numberable(len(starts)), 2), "int64")
        bounds[:, 0], bounds[:, 1] = starts, ends
        return cls(grid, bounds)

    def __len__(self) -> int:
        return len(self.bounds)

    def __getitem__(self, chosen: Array) -> Runs:
        """The runs with these indices."""
        return Runs(self.grid, self.bounds.take(chosen, axis=0))

    @property
    def starts(self) -> Array:
        return self.bounds[:, 0]

    @property
    def ends(self) -> Array:
        return self.bounds[:, 1]

    @property
    def images(self) -> Array:
        return self.grid.image_of(self.starts)

    def flat_pixels(self) -> Array:
        """The index of each of their pixels in the flattened batch."""
        firsts = self.grid.flat_index(self.starts)
        return all_between(firsts, firsts + (self.ends - self.starts))


def all_between(starts: Array, ends: Array) -> Array:
    """The whole numbers of each range in turn. None may be empty.

    >>> all_between(np.array([7, 2]), np.array([9, 5])).tolist()
    [7, 8, 2, 3, 4]
    """
    xp, lengths = namespace(starts), ends - starts
    steps = xp.ones(int(lengths.sum()), np.int64)
    steps[:1], steps[xp.cumsum(lengths[:-1])] = starts[:1], starts[1:] - ends[:-1] + 1
    numbers: Array = xp.cumsum(steps, out=steps)
    return numbers


def sum_by(groups: Array, count: int, amounts: Array | None = None) -> Array:
    """The int64 total of `amounts`, or the number of members, in each of `count` groups."""
    xp = namespace(groups)
    if xp is np:
        return np.bincount(groups, amounts, count).astype(np.int64)
    # CuPy's `bincount` waits twice, and before 14.2 it can overflow. Unsigned sums wrap alike.
    sums: Array = xp.zeros(count, np.uint64)
    if len(groups):
        xp.add.at(sums, groups, 1 if amounts is None else amounts.astype(np.int64).view(np.uint64))
    return sums.view(np.int64)
