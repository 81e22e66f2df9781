"""Trace objects along the edges of their pixels. Importing this loads Numba.

A run's left end is an edge that leads up, and its right end one that leads down. A *link* leads
along a line between two rows, from the head of one edge to the tail of the next.
"""

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.compiling import jit
from gpucurve.operations.polygons.rings import Rings


def trace(rows: Array, left: Array, right: Array, parts: Array) -> tuple[Rings, Array]:
    """The rings of runs that are sorted by their connected `parts`, and then in reading order.

    Two pixels of one part that meet at a corner are joined there. So a part that is 4-connected
    has no ring that touches itself. The rings' `owners` are the indices of their first runs.

    Also returns *anchors*: for each hole, the vertex that begins the nearest edge to the left of
    its top, which is on an earlier ring.
    """
    count, is_new_part = len(rows), np.diff(parts, prepend=-1) != 0
    # Number the lines between rows so that no two parts share one, and then their corners.
    above = np.cumsum(np.where(is_new_part, 2, np.diff(rows, prepend=0)))
    line = 2 * int(right.max(initial=0)) + 2
    # At one corner a left end sorts before a right end, as if the two runs overlapped.
    left_top, right_top = above * line + 2 * left, above * line + 2 * right + 1
    # Links on a line do not overlap, so the nth head from the left leads to the nth tail.
    heads = np.argsort(np.concatenate([left_top, right_top + line]), kind="stable")
    tails = np.argsort(np.concatenate([left_top + line, right_top]), kind="stable")

    x, head_y = np.concatenate([left, right]), np.concatenate([rows, rows + 1])
    link_after = np.empty_like(heads)
    link_after[heads] = np.arange(2 * count)
    vertices, reached = np.empty((5 * count, 2), np.int32), np.full(2 * count, -1)
    firsts, starts = np.empty(count, np.int64), np.zeros(count + 1, np.int64)
    rings = _walk(heads, tails, link_after, x, head_y, vertices, reached, firsts, starts)

    # A ring's first link runs along its top, and ends at the right end of a run.
    firsts, starts = firsts[:rings], starts[: rings + 1]
    runs = tails[firsts] - count
    is_hole = x[heads[firsts]] > right[runs]
    return Rings(vertices[: starts[-1]], starts, runs, is_hole), reached[runs[is_hole]]


@jit(allocates=False)
def _walk(
    heads: Array,
    tails: Array,
    link_after: Array,
    x: Array,
    head_y: Array,
    vertices: Array,
    reached: Array,
    firsts: Array,
    starts: Array,
) -> int:
    """Follow each cycle of links. `reached` gets the last vertex before each edge."""
    count = rings = 0
    for first in range(len(heads)):
        if reached[tails[first]] >= 0:
            continue
        link = first
        while reached[tails[link]] < 0:
            before, after = heads[link], tails[link]
            if x[before] != x[after]:
                vertices[count, 0], vertices[count + 1, 0] = x[before], x[after]
                vertices[count, 1] = vertices[count + 1, 1] = head_y[before]
                count += 2
            reached[after] = count - 1
            link = link_after[after]
        vertices[count, 0], vertices[count, 1] = x[heads[first]], head_y[heads[first]]
        count += 1
        firsts[rings], starts[rings + 1] = first, count
        rings += 1
    return rings
