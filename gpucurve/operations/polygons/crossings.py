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
    is_simple |= np.diff(rings.starts) == 3  # Lines and points.
    if is_simple.all():
        return points[:0], ring_of[:0]
    is_edge = (ring_of[1:] == ring_of[:-1]) & (points[1:] != points[:-1]).any(axis=1)
    edges = np.flatnonzero(is_edge & ~is_simple[ring_of[1:]])
    starts, ends, ring_of = points[edges], points[edges + 1], ring_of[edges]
    earlier = np.arange(len(edges)) - 1
    is_first = np.diff(ring_of, prepend=-1) != 0
    earlier[is_first] = np.flatnonzero(np.roll(is_first, -1))

    lines = shapely.linestrings(np.stack([starts, ends], axis=1))
    one, other = pairs = shapely.STRtree(lines).query(lines)
    pairs = pairs[:, (one + 1 < other) & (ring_of[one] == ring_of[other])]
    # How far each edge's start and end lie to one side of its partner.
    partners, along = starts[pairs[::-1]], (ends - starts)[pairs[::-1]]
    offsets = np.stack([starts[pairs], ends[pairs]]) - partners
    start_side, end_side = offsets[..., 0] * along[..., 1] - offsets[..., 1] * along[..., 0]
    # A meeting at an edge's end is seen at the start of the next.
    meets = ((start_side * end_side <= 0) & (end_side != 0)).all(axis=0)
    meets |= (partners[0] == partners[1]).all(axis=1)
    pairs, start_side, end_side = pairs[:, meets], start_side[:, meets], end_side[0, meets]

    # Two passes through a point cross if their ways in and out alternate round it.
    ways_out = (ends - starts)[pairs]
    ways = np.where(start_side[..., None] == 0, (starts - ends)[earlier[pairs]], -ways_out)
    ways = np.stack([ways, ways_out])
    angles = np.arctan2(ways[..., 1], ways[..., 0])
    turns = angles[:, 0, None] - angles[None, :, 1]
    is_apart = (abs(np.sin(turns / 2)) > SAME_DIRECTION).all(axis=(0, 1))
    crosses = (turns.prod(axis=(0, 1)) < 0) & is_apart
    shares = start_side[0] / np.where(start_side[0], start_side[0] - end_side, 1)
    at = starts[pairs[0]] + shares[:, None] * ways_out[0]
    return at[crosses], rings.owners[ring_of[pairs[0, crosses]]]
