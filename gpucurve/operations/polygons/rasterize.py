"""Polygons to pixels by the ray method: a pixel is inside if its centre has an odd parity."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.compiling import quickest
from gpucurve.operations.arguments import require_count
from gpucurve.operations.polygons.rings import Rings


def rasterize(polygons: Iterable[Any], shape: Sequence[int], values: Any = None) -> Array:
    """Paint shapes into a NumPy label map. A later one covers an earlier one.

    Parameters
    ----------
    polygons
        Each is a ring of (x, y), a list of a rim and its holes, a list of such lists, or a
        geometry of GeoJSON or shapely. The image's top left corner is (0, 0), and its first pixel's
        centre is (0.5, 0.5). What lies outside the image is cut off.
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


def _as_polygons(nested: Any) -> list[Any]:
    nested = getattr(nested, "__geo_interface__", nested)
    if isinstance(nested, dict):
        return polygons_of(nested)
    inner, depth = nested, 0
    while hasattr(inner, "__len__") and len(inner) and depth < 4:
        inner, depth = inner[0], depth + 1
    for _ in range(4 - max(depth, 2)):
        nested = [nested]
    return list(nested) if depth else []


def polygons_of(geometry: dict[str, Any]) -> list[Any]:
    """Those of a GeoJSON geometry, as `Rings.of` takes them."""
    kind = geometry["type"]
    if kind == "GeometryCollection":
        return [polygon for each in geometry["geometries"] for polygon in polygons_of(each)]
    if kind.removeprefix("Multi") not in ("Polygon", "LineString", "Point"):
        raise ValueError(f"{kind!r} is no type of geometry")
    coordinates = geometry["coordinates"]
    parts = list(filter(len, coordinates if kind.startswith("Multi") else [coordinates]))
    if kind.endswith("Point"):
        return [[[point, point]] for point in parts]
    if kind.endswith("LineString"):
        return [[ends] for line in parts for ends in pairwise(line)]
    if any(0 < len(ring) < 3 for polygon in parts for ring in polygon):
        raise ValueError("a ring has three points or more")
    return [list(filter(len, polygon)) for polygon in parts]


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
    def inside(cls, rings: Rings, height: int, width: int, y_is_up: bool = False) -> Cover:
        """The pixels that GDAL burns. `y_is_up` is for rings from a map with north at the top."""
        found = (
            _between_crossings(rings, height),
            _along_level_edges(rings, y_is_up),
            _along_lines(rings, height, width),
        )
        ring, rows, left, right = map(np.concatenate, zip(*found, strict=True))
        # The stretches of one shape may overlap, and are united. Each shape has its own range.
        room, shown = height * width + 1, (rows >= 0) & (rows < height)
        origins = rings.owners[ring[shown]] * room + rows[shown].astype(np.int64) * width
        columns = np.floor(np.clip([left[shown], right[shown]], 0, width) + 0.5).astype(np.int64)
        starts, ends = np.sort(origins + columns, kind="stable")
        apart = np.ones(len(starts) + 1, bool)
        apart[1:-1] = starts[1:] > ends[:-1]
        owners, starts = np.divmod(starts[apart[:-1]], room)
        return cls(height, width, owners, starts, ends[apart[1:]] - owners * room)

    @classmethod
    def of_bounds(cls, bounds: list[Array], height: int, width: int, by_columns: bool) -> Cover:
        """From the positions at which each shape's stretches start and end by turns."""
        owners = np.arange(len(bounds)).repeat([len(each) // 2 for each in bounds])
        joined = np.concatenate([np.empty(0, np.int64), *bounds])
        return cls(height, width, owners, joined[::2], joined[1::2], by_columns)

    def paint(self, values: Array) -> Array:
        """With one of `values` for each shape."""
        image = np.zeros((self.height, self.width), values.dtype)
        paint = quickest(_paint, len(self.starts))
        paint(image.T if self.by_columns else image, self.starts, self.ends, values[self.owners])
        return image

    def overlap(self) -> int:
        """How many pixels several shapes cover."""
        starts, ends = np.sort(self.starts), np.sort(self.ends)
        # If a stretch starts before the previous end, two cover the pixels between. Those up to
        # the end before that are counted already.
        counted = np.concatenate([[0], ends])[:-2]
        return int(np.maximum(ends[:-1] - np.maximum(starts[1:], counted), 0).sum())


def _between_crossings(rings: Rings, height: int) -> tuple[Array, ...]:
    """Each stretch's ring, row, and left and right x. The next two functions give the same."""
    (x, y), ring_of = rings.vertices.T, rings.ring_of_vertices()
    # The first row whose centres are not above each vertex.
    next_row = np.clip(np.ceil(y - 0.5), 0, height).astype(np.int64)
    edges = np.flatnonzero((next_row[1:] != next_row[:-1]) & (ring_of[1:] == ring_of[:-1]))
    # Always downwards, so that an edge which two rings share is rounded alike in both.
    rises = y[edges] > y[edges + 1]
    top, bottom = edges + rises, edges + ~rises
    edge, rows = _ranges(next_row[top], next_row[bottom])
    top, bottom = top[edge], bottom[edge]
    crossings = (rows + 0.5 - y[top]) * (x[bottom] - x[top]) / (y[bottom] - y[top]) + x[top]
    # A polygon crosses each row an even number of times, so sorted crossings pair up.
    polygons = np.cumsum(~rings.is_hole)[ring_of[top]]
    left, right = np.lexsort((crossings, polygons * height + rows)).reshape(-1, 2).T
    return ring_of[top[left]], rows[left], crossings[left], crossings[right]


def _along_level_edges(rings: Rings, y_is_up: bool) -> tuple[Array, ...]:
    """A level edge through centres gets them if its ring lies towards greater y on the map."""
    (x, y), ring_of = rings.vertices.T, rings.ring_of_vertices()
    edges = np.flatnonzero((y[1:] == y[:-1]) & (y[1:] % 1 == 0.5) & (ring_of[1:] == ring_of[:-1]))
    ring_below = (x[edges + 1] - x[edges]) * rings.areas()[ring_of[edges]]
    edges = edges[ring_below < 0 if y_is_up else ring_below > 0]
    return ring_of[edges], y[edges] - 0.5, *np.sort([x[edges], x[edges + 1]], axis=0)


def _along_lines(rings: Rings, height: int, width: int) -> tuple[Array, ...]:
    """Bresenham's lines, from the pixel of each one's end to that of its start."""
    lines = np.flatnonzero(np.diff(rings.starts) == 3)
    last, first = np.floor(rings.vertices[rings.starts[lines] + [[0], [1]]])
    ways = last - first
    steps = abs(ways).max(axis=1)
    # A line may come from far away. No step before `nearest` is on the image.
    nearest = np.maximum(-first, first - (width, height)).max(axis=1).clip(0, steps)
    farthest = np.minimum(abs(first).max(axis=1) + max(height, width), steps)
    line, step = _ranges(nearest.astype(np.int64), farthest.astype(np.int64) + 1)
    moved = np.ceil(abs(ways[line]) * step[:, None] / np.maximum(steps[line, None], 1) - 0.5)
    x, y = (first[line] + np.sign(ways[line]) * moved).T
    return lines[line], y, x, x + 1


def _ranges(starts: Array, stops: Array) -> tuple[Array, Array]:
    """The numbers of many ranges, after the index of each number's range."""
    which = np.arange(len(starts)).repeat(stops - starts)
    return which, np.arange(len(which)) + (stops - np.cumsum(stops - starts))[which]


def _paint(lines: Array, starts: Array, ends: Array, values: Array) -> None:
    length = lines.shape[1]
    for index in range(len(starts)):
        start, end = starts[index], ends[index]
        for line in range(start // length, (end - 1) // length + 1):
            lines[line, max(start - line * length, 0) : end - line * length] = values[index]
