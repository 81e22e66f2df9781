"""Polygons to pixels by the ray method: a pixel is inside if its centre has an odd parity."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.compiling import quickest
from gpucurve.operations.arguments import require_count
from gpucurve.operations.polygons.rings import Polygon, Rings


def rasterize(polygons: Iterable[Any], shape: Sequence[int], values: Any = None) -> Array:
    """Paint shapes into a NumPy label map. A later one covers an earlier one.

    Parameters
    ----------
    polygons
        Each is a ring of (x, y), a list of a rim and its holes, a list of such lists, or a polygon
        of shapely's. The image's top left corner is (0, 0), and its first pixel's centre is
        (0.5, 0.5). What lies outside the image is cut off.
    shape
        The height and the width.
    values
        One for each polygon, or one for all. By default they are int32, and count from 1.

    >>> rasterize([[(0, 0), (3.2, 0), (0, 3.2)]], (2, 4)).tolist()
    [[1, 1, 1, 0], [1, 1, 0, 0]]
    """
    height, width = shape
    require_count("shape", min(height, width), 1)
    shapes = [_as_polygons(each) for each in polygons]
    if values is None:
        values = np.arange(1, len(shapes) + 1, dtype=np.int32)
    return Cover.inside(Rings.of(shapes), height, width).paint(np.broadcast_to(values, len(shapes)))


def _as_polygons(nested: Any) -> list[Polygon]:
    if hasattr(nested, "__geo_interface__"):
        nested = nested.__geo_interface__["coordinates"]
    inner, depth = nested, 0
    while hasattr(inner, "__len__") and len(inner) and depth < 4:
        inner, depth = inner[0], depth + 1
    for _ in range(4 - max(depth, 2)):
        nested = [nested]
    return [[as_ring(ring) for ring in polygon] for polygon in nested] if depth else []


def as_ring(points: Any, farthest: int = 2**52) -> Array:
    """Float (vertices, 2). A third coordinate is dropped."""
    ring = np.asarray(points, float)
    # The comparison is also false for NaN.
    if ring.ndim != 2 or ring.shape[1] < 2 or not abs(ring[:, :2]).max() < farthest:
        raise ValueError(f"its points must be (x, y), within {farthest:.0e} of the origin")
    return ring[:, :2]


class Cover(NamedTuple):
    """The pixels of shapes that may overlap, as stretches of the flattened image."""

    height: int
    width: int
    # For each stretch, in the order of the shapes that own them. One shape's do not overlap.
    owners: Array
    starts: Array
    ends: Array
    # Whether the image is flattened column by column, and not row by row.
    by_columns: bool = False

    @classmethod
    def inside(cls, rings: Rings, height: int, width: int) -> Cover:
        """A centre that lies on an edge goes to the side on its left, or below it."""
        (x, y), ring_of = rings.vertices.T.astype(float), rings.ring_of_vertices()
        # The first row whose centres are not above each vertex.
        next_row = np.clip(np.ceil(y - 0.5), 0, height).astype(np.int64)
        edges = np.flatnonzero((next_row[1:] != next_row[:-1]) & (ring_of[1:] == ring_of[:-1]))
        # Always downwards, so that an edge which two rings share is rounded alike in both.
        rises = y[edges] > y[edges + 1]
        top, bottom = edges + rises, edges + ~rises
        counts = next_row[bottom] - next_row[top]
        rows = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - next_row[bottom], counts)
        top, bottom = np.repeat(top, counts), np.repeat(bottom, counts)
        crossings = (rows + 0.5 - y[top]) * (x[bottom] - x[top]) / (y[bottom] - y[top]) + x[top]
        columns = np.clip(np.floor(crossings + 0.5), 0, width).astype(np.int64)

        # A polygon crosses each row an even number of times, so sorted crossings pair up.
        room, polygons = height * width + 1, (np.cumsum(~rings.is_hole) - 1)[ring_of[top]]
        polygons, bounds = np.divmod(np.sort(polygons * room + rows * width + columns), room)
        # The polygons of one shape may overlap, and are united.
        shifts = rings.owners[~rings.is_hole][polygons[::2]] * room
        starts, ends = (np.sort(shifts + bounds[at::2], kind="stable") for at in (0, 1))
        apart = np.ones(len(starts) + 1, bool)
        apart[1:-1] = starts[1:] > ends[:-1]
        owners, starts = np.divmod(starts[apart[:-1]], room)
        return cls(height, width, owners, starts, ends[apart[1:]] - owners * room)

    def paint(self, values: Array) -> Array:
        """With one of `values` for each shape."""
        image = np.zeros((self.height, self.width), values.dtype)
        paint = quickest(_paint, len(self.starts))
        paint(image.T if self.by_columns else image, self.starts, self.ends, values[self.owners])
        return image

    def overlap(self) -> int:
        """How many pixels several shapes cover."""
        starts, ends = np.sort(self.starts), np.sort(self.ends)
        # Two are open from each start to the end before its own. These stretches ascend too.
        counted = np.concatenate([[0], ends])[:-2]
        return int(np.maximum(ends[:-1] - np.maximum(starts[1:], counted), 0).sum())


def _paint(lines: Array, starts: Array, ends: Array, values: Array) -> None:
    length = lines.shape[1]
    for index in range(len(starts)):
        start, end = starts[index], ends[index]
        for line in range(start // length, (end - 1) // length + 1):
            lines[line, max(start - line * length, 0) : end - line * length] = values[index]
