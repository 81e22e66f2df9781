"""Many polygons in a few flat arrays."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.util import find_spec
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from gpucurve.core.arrays import Array


def require_libraries(purpose: str, *names: str) -> None:
    """Raise ImportError if one of the `polygons` extra is missing. Nothing is imported."""
    if missing := " and ".join(name for name in names if find_spec(name) is None):
        advice = 'in gpucurve\'s folder, run pip install ".[polygons]"'
        raise ImportError(f"{purpose} needs {missing}: {advice}")


class Rings(NamedTuple):
    """In the order of their owners, with each rim before its holes.

    A ring of only two vertices stands for a line between them, or for a point if they are equal.
    """

    # (x, y), from the top left corner of the image. A ring ends with its first vertex.
    vertices: Array
    # For each ring, and one past the last: the index of its first vertex.
    starts: Array
    # For each ring: the index of its shape or object.
    owners: Array
    is_hole: Array

    @classmethod
    def of(cls, shapes: Sequence[Sequence[Any]], farthest: float = 1e15) -> Rings:
        """From each shape's polygons, each a rim and its holes. Rings need not be closed."""
        pieces, starts, owners, is_hole = [np.empty((0, 2))], [0], [], []
        for owner, polygons in enumerate(shapes):
            for polygon in polygons:
                for index, points in enumerate(polygon):
                    ring = np.asarray(points, float)
                    if ring.ndim != 2 or ring.shape[1] < 2:
                        raise ValueError("its points must be (x, y)")
                    pieces += [ring[:, :2], ring[:1, :2]]
                    starts.append(starts[-1] + len(ring) + 1)
                    owners.append(owner)
                    is_hole.append(index > 0)
        vertices = np.concatenate(pieces)
        # The comparison is also false for NaN.
        if not abs(vertices).max(initial=0) < farthest:
            raise ValueError(f"its points must be (x, y), within {farthest:.0e} of the origin")
        return cls(vertices, np.array(starts), np.array(owners, int), np.array(is_hole, bool))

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
        return np.arange(len(self.owners)).repeat(self.starts[1:] - self.starts[:-1])

    def keeping(self, kept: Array) -> Rings:
        """With only the vertices that have a true entry."""
        starts = np.concatenate([[0], np.cumsum(kept)])[self.starts]
        return self._replace(vertices=self.vertices[kept], starts=starts)

    def areas(self) -> Array:
        """Of each ring, by the shoelace formula. One that leads anticlockwise has less than 0."""
        x, y = self.vertices.T.astype(float)
        # A ring's last vertex begins no edge.
        terms = x * np.roll(y, -1) - np.roll(x, -1) * y
        terms[self.starts[1:] - 1] = 0
        return np.bincount(self.ring_of_vertices(), terms) / 2
