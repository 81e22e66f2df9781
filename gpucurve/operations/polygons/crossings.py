"""Where an outline crosses itself, which leaves its inside in doubt."""

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.operations.polygons.rings import Rings

# In radians. Directions that differ by less are one.
SAME_DIRECTION = 1e-9


def self_crossings(rings: Rings) -> tuple[Array, Array]:
    """The (x, y) of each, and its ring's owner. To touch, or to double back, is not to cross."""
    import shapely

    points, ring_of = rings.vertices, rings.ring_of_vertices()
    is_simple = shapely.is_simple(shapely.linestrings(points, indices=ring_of))
    if is_simple.all():
        return points[:0], ring_of[:0]
    is_edge = (ring_of[1:] == ring_of[:-1]) & (points[1:] != points[:-1]).any(axis=1)
    edges = np.flatnonzero(is_edge & ~is_simple[ring_of[1:]])
    starts, ends, ring_of = points[edges], points[edges + 1], ring_of[edges]
    earlier = np.arange(len(edges)) - 1
    is_first = np.diff(ring_of, prepend=-1) != 0
    earlier[is_first] = np.flatnonzero(np.roll(is_first, -1))

    lines = shapely.linestrings(np.stack([starts, ends], axis=1))
    one, other = shapely.STRtree(lines).query(lines, "intersects")
    pairs = np.stack([one, other])[:, (one + 1 < other) & (ring_of[one] == ring_of[other])]
    meetings = shapely.intersection(*lines[pairs])
    is_point = shapely.get_num_coordinates(meetings) == 1
    pairs, at = pairs[:, is_point], shapely.get_coordinates(meetings[is_point])

    # Two passes through a point cross if their ways in and out alternate round it.
    is_corner = (starts[pairs] == at).all(axis=-1, keepdims=True)
    ways = np.stack([np.where(is_corner, starts[earlier[pairs]], starts[pairs]), ends[pairs]]) - at
    angles = np.arctan2(ways[..., 1], ways[..., 0])
    turns = angles[:, 0, None] - angles[None, :, 1]
    is_apart = (abs(np.sin(turns / 2)) > SAME_DIRECTION).all(axis=(0, 1))
    # A meeting at an edge's end is seen again at the start of the next.
    crosses = (turns.prod(axis=(0, 1)) < 0) & is_apart & ways[1].any(axis=-1).all(axis=0)
    return at[crosses], rings.owners[ring_of[pairs[0, crosses]]]
