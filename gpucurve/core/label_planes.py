"""Each label as if it were alone: its runs in an image of its own, called a plane.

Planes are never painted, so the cost follows the number of runs, however many labels there are
and however they are spread or nested.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpucurve.core.arrays import Array, namespace, stable_order
from gpucurve.core.backend import Backend
from gpucurve.core.components import Components
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.label_gaps import joined_gaps
from gpucurve.core.label_runs import label_runs
from gpucurve.core.runs import Grid, Runs


class Planes(NamedTuple):
    """One plane for each label of each map, ordered by label and then by map."""

    runs: Runs
    # For each plane.
    image: Array
    label: Array
    # The grid of the maps.
    grid: Grid

    @classmethod
    def of(cls, backend: Backend, labels: Array, ndim: int, depth: int | None) -> "Planes":
        """From label maps of shape (slices, height, width)."""
        xp, grid = namespace(labels), Grid.of(labels.shape, ndim, depth)
        runs, values = label_runs(backend, labels, grid)
        order = stable_order(values)
        runs, values = runs[order], values.take(order)
        images = runs.images
        is_first = _starts_group(images, values)
        firsts = xp.flatnonzero(is_first)
        if len(firsts) << grid.shifts[0] >= 2**62:
            raise MemoryError("there are too many labels to number")
        moves = (xp.cumsum(is_first) - 1 - images) << grid.shifts[0]
        # A blank plane stands in where there is no label.
        own = Runs(grid._replace(images=max(len(firsts), 1)), _shifted(runs.bounds, moves))
        return cls(own, images.take(firsts), values.take(firsts), grid)

    def in_maps(self, runs: Runs) -> Array:
        """The bounds that runs of these planes have in the maps, where they may overlap."""
        planes = runs.images
        return _shifted(runs.bounds, (self.image.take(planes) - planes) << self.grid.shifts[0])

    def placed(self, parts: Components) -> Components:
        """Components of these planes, where they lie in the maps and with their labels.

        They may overlap and are out of order, so only their sizes and places can be measured.
        """
        runs = Runs(self.grid, self.in_maps(parts.runs))
        return replace(parts, runs=runs, run_labels=self.label.take(parts.runs.images))


def _shifted(bounds: Array, moves: Array) -> Array:
    # NumPy would add a column to both, two numbers at a time.
    shifted: Array = namespace(bounds).empty_like(bounds)
    for end in (0, 1):
        namespace(bounds).add(bounds[:, end], moves, out=shifted[:, end])
    return shifted


def holes_of(backend: Backend, runs: Runs, conn: Connectivity) -> Runs:
    """The runs of all holes or cavities."""
    parts, is_hole = joined_gaps(backend, runs, conn)
    return parts.runs_of(is_hole)


def fill_holes(pixels: Array, holes: Components, chosen: Array, sizes: Array) -> Array:
    """Give the zeros of label maps to the chosen of these `Planes.placed` holes, in place.

    The smallest hole wins a pixel, and then the least label. Returns whether each won any.
    """
    xp = namespace(pixels)
    ranks = xp.empty(len(holes), np.int64)
    ranks[stable_order(sizes)] = xp.arange(len(holes))
    values = holes.labels_of(chosen)
    return holes.backend.claim(holes.runs, holes.joined.owners, ranks, values, pixels)


def union(grid: Grid, *bounds: Array) -> Runs:
    """The pixels of any of these arrays of bounds, which may overlap and have any order."""
    xp = namespace(bounds[0])
    starts, ends = (xp.sort(xp.concatenate([each[:, at] for each in bounds])) for at in (0, 1))
    apart = xp.ones(len(starts) + 1, bool)
    apart[1:-1] = starts[1:] > ends[:-1]
    return Runs.between(grid, starts[apart[:-1]], ends[apart[1:]])


def without(whole: Runs, part: Runs) -> Runs:
    """`part` must lie within `whole`."""
    xp = namespace(whole.bounds)
    bounds = xp.sort(xp.concatenate([whole.bounds, part.bounds]).reshape(-1)).reshape(-1, 2)
    return Runs(whole.grid, bounds[bounds[:, 0] < bounds[:, 1]])


def moved(runs: Runs, grid: Grid, down: int, right: int) -> Runs:
    """Runs of images, shifted into a grid of another size that still holds them."""
    _, y, x = runs.grid.coordinates(runs.starts)
    starts = grid.position(runs.images, 0, y + down, x + right)
    return Runs.between(grid, starts, starts + runs.ends - runs.starts)


def group_labels(images: Array, labels: Array) -> tuple[Array, Array, Array]:
    """Sort things into groups of one image and one label, in ascending order of both.

    Returns each thing's group, and each group's image and label.
    """
    xp, order = namespace(images), stable_order(labels)
    order = order.take(stable_order(images.take(order)))
    images, labels = images.take(order), labels.take(order)
    is_first, groups = _starts_group(images, labels), xp.empty(len(order), np.int64)
    groups[order] = xp.cumsum(is_first) - 1
    firsts = xp.flatnonzero(is_first)
    return groups, images.take(firsts), labels.take(firsts)


def _starts_group(images: Array, labels: Array) -> Array:
    xp = namespace(images)
    is_first: Array = xp.ones(len(images), bool)
    xp.logical_or(labels[1:] != labels[:-1], images[1:] != images[:-1], out=is_first[1:])
    return is_first
