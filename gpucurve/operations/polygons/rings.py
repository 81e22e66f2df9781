"""Many polygons in a few flat arrays."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.util import find_spec
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from gpucurve.core.arrays import Array

# A rim and then its holes, each of shape (vertices, 2).
Polygon: TypeAlias = Sequence[Array]


def require_libraries(purpose: str, *names: str) -> None:
    """Raise ImportError if one of the `polygons` extra is missing. Nothing is imported."""
    if missing := " and ".join(name for name in names if find_spec(name) is None):
        advice = 'in gpucurve\'s folder, run pip install ".[polygons]"'
        raise ImportError(f"{purpose} needs {missing}: {advice}")


class Rings(NamedTuple):
    """In the order of their owners, with each rim before its holes."""

    # (x, y), from the top left corner of the image. A ring ends with its first vertex.
    vertices: Array
    # For each ring, and one past the last: the index of its first vertex.
    starts: Array
    # For each ring: the index of its shape or object.
    owners: Array
    is_hole: Array

    @classmethod
    def of(cls, shapes: Sequence[Sequence[Polygon]]) -> Rings:
        """From each shape's polygons, whose rings need not be closed."""
        rings = [ring for shape in shapes for polygon in shape for ring in polygon]
        places = [
            (owner, index)
            for owner, shape in enumerate(shapes)
            for polygon in shape
            for index in range(len(polygon))
        ]
        owners, indices = np.array(places, np.int64).reshape(-1, 2).T
        pieces = [piece for ring in rings for piece in (ring, ring[:1])]
        starts = np.cumsum([0, *(len(ring) + 1 for ring in rings)])
        return cls(np.concatenate([np.empty((0, 2)), *pieces]), starts, owners, indices > 0)

    def polygons(self, count: int) -> list[list[list[Array]]]:
        """Those of each of `count` owners, nested as the coordinates of a GeoJSON MultiPolygon."""
        shapes: list[list[list[Array]]] = [[] for _ in range(count)]
        rings = [self.vertices[start:stop] for start, stop in pairwise(self.starts.tolist())]
        for ring, owner, is_hole in zip(rings, self.owners.data, self.is_hole.data, strict=True):
            if is_hole:
                shapes[owner][-1].append(ring)
            else:
                shapes[owner].append([ring])
        return shapes

    def ring_of_vertices(self) -> Array:
        return np.repeat(np.arange(len(self.owners)), np.diff(self.starts))

    def keeping(self, kept: Array) -> Rings:
        """With only the vertices that have a true entry."""
        starts = np.concatenate([[0], np.cumsum(kept)])[self.starts]
        return self._replace(vertices=self.vertices[kept], starts=starts)

    def areas(self) -> Array:
        """Of each ring, by the shoelace formula."""
        x, y = self.vertices.T.astype(float)
        sums = np.concatenate([[0], np.cumsum(x[:-1] * y[1:] - x[1:] * y[:-1])])
        areas: Array = abs(sums[self.starts[1:] - 1] - sums[self.starts[:-1]]) / 2
        return areas
