"""The columns of `objects`. Each is one method, and is computed only if it is asked for."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from gpucurve.core import table
from gpucurve.core.arrays import Array, namespace
from gpucurve.core.bits import Bits
from gpucurve.core.components import Components
from gpucurve.core.errors import OptionError
from gpucurve.core.runs import sum_by
from gpucurve.operations.crofton import Axes, boundary_size, voxel_volume

# A column has the name `column`, so the decorator needs another here.
measured = table.column


@dataclass
class ObjectColumns(table.Columns):
    """What objects have in images and in volumes alike."""

    # Where they lie. The holes of labels may overlap there, and are `apart` in their planes.
    parts: Components
    apart: Components
    spacing: tuple[float, ...] | None = None
    void: Bits | None = None
    axes: Axes = None

    # The columns that every table has. The rest are asked for by name.
    USUAL: ClassVar[tuple[str, ...]]

    @classmethod
    def further(cls, names: str | Iterable[str]) -> tuple[str, ...]:
        """The columns that a user's `names` add, which may be "all", or joined by commas."""
        offered = tuple(name for name in cls.names() if name not in cls.USUAL)
        asked = names.split(",") if isinstance(names, str) else list(names)
        for name in asked:
            if name not in ("all", *cls.names()):
                template = "{columns} takes all, or any of {offered}, not {name!r}"
                raise OptionError(template, offered=", ".join(offered), name=name)
        return tuple(name for name in offered if name in asked or "all" in asked)

    @property
    def xp(self) -> Any:
        return namespace(self.parts.runs.bounds)

    @property
    def scale(self) -> tuple[float, ...]:
        return self.spacing or (1.0,) * self.parts.conn.ndim

    def on_host(self, function: Callable[[Array], Array], array: Array) -> Array:
        """For a function whose last digit a GPU rounds in its own way."""
        backend = self.parts.backend
        return backend.upload(function(backend.download(array)))

    @cached_property
    def runs_on_host(self) -> tuple[Array, ...]:
        """Each run's owner, slice of the batch, row, first column and end."""
        download, grid = self.parts.backend.download, self.parts.runs.grid
        starts, ends = download(self.parts.runs.bounds).T
        z, y, x = grid.coordinates(starts)
        slices = grid.image_of(starts) * grid.depth + z
        return download(self.parts.joined.owners), slices, y, x, x + ends - starts

    @cached_property
    def pixels(self) -> Array:
        return self.parts.sizes()

    @cached_property
    def outline(self) -> tuple[Array, Array]:
        """The Euler number, and the perimeter or surface."""
        euler, crossings = self.apart.outlines()
        return euler.copy(), boundary_size(crossings, self.scale, self.axes)

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """The centroid's slice, row and column, and the means of y², xy and x² about it."""
        sums, count = self.parts.moments().T.copy(), self.pixels
        centroid = sums[:3] / count
        for axis, origin in enumerate(self.parts.runs.grid.coordinates(self.parts.first_pixels())):
            centroid[axis] += origin
        # These products are whole numbers, so a symmetric shape's moments are exactly equal.
        spreads = sums[3:] * count
        spreads[:2] -= sums[1] * sums[1:3]
        spreads[2] -= sums[2] * sums[2]
        spreads /= self.xp.square(count.astype(np.float64))
        tall, wide = self.scale[-2:]
        spreads *= self.xp.asarray([[tall * tall], [tall * wide], [wide * wide]])
        return centroid, spreads

    @cached_property
    def box(self) -> tuple[Array, Array]:
        low, high = self.parts.boxes()
        return low.T.copy(), high.T.copy()

    row = measured(lambda self: self.moments[0][1])
    column = measured(lambda self: self.moments[0][2])
    top = measured(lambda self: self.box[0][-2])
    left = measured(lambda self: self.box[0][-1])
    bottom = measured(lambda self: self.box[1][-2])
    right = measured(lambda self: self.box[1][-1])

    @measured
    def touches_border(self) -> Array:
        return self.parts.touches_border(self.void)

    def count_neighbours(self) -> Array:
        """Of two runs that share an edge, one starts beside the other, or where it ends."""
        xp, runs = self.xp, self.apart.runs
        starts, owners = runs.starts.copy(), self.apart.joined.owners.astype(np.int64)
        rows = runs.grid.steps(self.parts.conn.ndim - 1)
        beside = xp.asarray([-1, *rows, *(-step for step in rows)])[:, None] + starts
        found = xp.searchsorted(starts, beside, side="right") - 1
        others = owners[found]
        touch = (starts[found] <= beside) & (beside < runs.ends[found]) & (others != owners)
        pairs = xp.unique((xp.minimum(owners, others) << 32 | xp.maximum(owners, others))[touch])
        # Each pair's two halves are the two objects.
        return sum_by(pairs.view(np.int32), len(self.apart))


class ImageObjectColumns(ObjectColumns):
    USUAL = (
        *("area", "holes", "perimeter", "row", "column", "top", "left", "bottom", "right"),
        *("major_axis", "minor_axis", "touches_border"),
    )

    @cached_property
    def variances(self) -> tuple[Array, Array]:
        """Along the major axis, and the minor."""
        down, mixed, across = self.moments[1]
        middle, half = (down + across) / 2, (down - across) / 2
        apart = self.xp.sqrt(half * half + mixed * mixed)
        return middle + apart, self.xp.maximum(middle - apart, 0)

    @cached_property
    def hull(self) -> Array:
        from gpucurve.operations.objects.host_measures import measure_hulls

        return measure_hulls(self.parts, self.runs_on_host, self.scale)

    area = measured(lambda self: self.pixels * math.prod(self.spacing or ()))
    holes = measured(lambda self: 1 - self.outline[0])
    perimeter = measured(lambda self: self.outline[1])
    major_axis = measured(lambda self: 4 * self.xp.sqrt(self.variances[0]))
    minor_axis = measured(lambda self: 4 * self.xp.sqrt(self.variances[1]))
    diameter = measured(lambda self: self.xp.sqrt(4 / math.pi * self.area))
    feret_max = measured(lambda self: self.hull[0])
    feret_min = measured(lambda self: self.hull[1])
    solidity = measured(lambda self: self.pixels / self.hull[2])
    circularity = measured(lambda self: 4 * math.pi * self.area / self.xp.square(self.perimeter))

    @measured
    def eccentricity(self) -> Any:
        major, minor = self.variances
        # A single pixel has no axes, and counts as round.
        return self.xp.sqrt((major - minor) / self.xp.where(major > 0, major, 1))

    orientation = measured(lambda self: self.on_host(_angles, self.moments[1]))
    neighbours = measured(ObjectColumns.count_neighbours)


def _angles(spreads: Array) -> Array:
    """In radians, from the downward axis to the major axis, anticlockwise on the screen."""
    down, mixed, across = spreads
    angles = np.arctan2(2 * mixed, down - across) / 2
    # A shape with no major axis has scikit-image's value.
    return np.where((down == across) & (mixed == 0), -math.pi / 4, angles)


class VolumeObjectColumns(ObjectColumns):
    USUAL = (
        *("voxels", "volume", "euler", "surface", "slice", "row", "column"),
        *("front", "top", "left", "back", "bottom", "right", "touches_border"),
    )

    voxels = measured(lambda self: self.pixels)
    volume = measured(lambda self: self.pixels * voxel_volume(self.scale, self.axes))
    euler = measured(lambda self: self.outline[0])
    surface = measured(lambda self: self.outline[1])
    slice = measured(lambda self: self.moments[0][0])
    front = measured(lambda self: self.box[0][0])
    back = measured(lambda self: self.box[1][0])
    diameter = measured(lambda self: self.on_host(np.cbrt, 6 / math.pi * self.volume))
    sphericity = measured(lambda self: math.pi * self.xp.square(self.diameter) / self.surface)
    neighbours = measured(ObjectColumns.count_neighbours)


COLUMNS_BY_NDIM: dict[int, type[ObjectColumns]] = {2: ImageObjectColumns, 3: VolumeObjectColumns}
