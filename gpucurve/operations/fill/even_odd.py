"""Outlines within outlines, which alternate between filled and empty."""

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.backend import Backend
from gpucurve.core.bits import Bits
from gpucurve.core.components import Components
from gpucurve.core.connectivity import Connectivity


def odd_regions(backend: Backend, strokes: Bits, conn: Connectivity, depth: int | None) -> Bits:
    """What takes an odd number of crossings, at the fewest, to reach from outside.

    Strokes and regions nest as a tree. The pixel left of each one's first lies in its parent.
    """
    shapes = Components.of(backend, strokes, conn, depth)
    regions = Components.of(backend, ~strokes, conn.background, depth)
    xp, odd = namespace(strokes.words), ~regions.touches_border()
    holes = xp.flatnonzero(odd)
    if len(holes):
        round_hole = _part_at(shapes, regions.first_pixels()[holes] - 1)
        # A stroke that reaches the border is crossed straight from outside, the last node.
        outside = len(regions)
        parent = xp.full(outside + 1, outside)
        beyond = _part_at(regions, shapes.first_pixels()[round_hole] - 1)
        parent[holes] = xp.where(shapes.touches_border()[round_hole], outside, beyond)
        odd = xp.concatenate([odd, xp.zeros(1, bool)])
        # Each round doubles the crossings that a node has counted.
        while (parent != outside).any():
            odd, parent = odd ^ odd[parent], parent[parent]
    return regions.paint(odd)


def _part_at(parts: Components, positions: Array) -> Array:
    runs = namespace(positions).searchsorted(parts.runs.starts.copy(), positions, "right") - 1
    owners: Array = parts.joined.owners[runs]
    return owners
