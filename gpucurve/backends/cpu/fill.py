"""The twin of kernels/fill.cu, which explains runs, their reach and their nodes.

Importing this loads Numba.
"""

import numpy as np

from gpucurve.backends.cpu.forest import ONE, TOP, ZERO, U, popcount, unite
from gpucurve.core.arrays import Array
from gpucurve.core.bits import Bits, last_word_mask
from gpucurve.core.compiling import inline, jit
from gpucurve.core.connectivity import Connectivity

OUTSIDE = ZERO


def fill(curves: Bits, conn: Connectivity) -> Bits:
    filled = np.empty_like(curves.words)
    _fill(curves.words, last_word_mask(curves.width), conn.corners_of_each(np, len(filled)), filled)
    return Bits(filled, curves.width)


def count_holes(curves: Bits, conn: Connectivity) -> Array:
    corners = conn.corners_of_each(np, len(curves))
    return _fill(curves.words, last_word_mask(curves.width), corners, curves.words[:0])


@jit(allocates=True)
def _fill(curves: Array, last_mask: np.uint64, curve_corners: Array, filled: Array) -> Array:
    """Paint each image's holes into `filled`, or if that is empty, count them."""
    holes = np.zeros(len(curves), np.int64)
    for image in range(len(curves)):
        curve = curves[image]
        # Those of the background.
        corners = ZERO if curve_corners[image] else ONE
        parent = np.empty(_most_nodes(curve), np.uint32)
        nodes = _join_runs(curve, last_mask, corners, parent)
        # A parent is smaller than its child, so one ascending pass points every node at its root.
        roots = 0
        for node in range(ONE, nodes):
            up = parent[node]
            roots += 1 if up == node else 0
            parent[node] = parent[up]
        holes[image] = roots
        if filled.size:
            _paint(curve, last_mask, parent, filled[image])
    return holes


@inline
def _most_nodes(curve: Array) -> np.int64:
    """A row has at most one more run of background than of curve."""
    nodes = U(len(curve) + 1)
    words = curve.reshape(-1)
    for index in range(len(words)):
        nodes += popcount(words[index] & ~(words[index] << ONE))
    if nodes >> U(32):
        raise MemoryError("runs are numbered in 32 bits")
    return np.int64(nodes)


@inline
def _background(curve: Array, y: int, x: int, last_mask: np.uint64) -> np.uint64:
    # Unsigned indices spare the test for negative ones.
    word: np.uint64 = ~curve[U(y), U(x)]
    return word & last_mask if x == curve.shape[1] - 1 else word


@inline
def _lowest_bit(word: np.uint64) -> np.uint64:
    return word & (ZERO - word)


@inline
def _join_runs(curve: Array, last_mask: np.uint64, corners: np.uint64, parent: Array) -> np.uint64:
    height, stride = curve.shape
    extend, last_pixel = ZERO - corners, last_mask ^ (last_mask >> ONE)
    parent[OUTSIDE] = OUTSIDE
    # The latest run of this row and of the row above.
    node = node_above = OUTSIDE

    for y in range(height):
        before_row = node
        carry = carry_above = ZERO
        for x in range(stride):
            # Most words of most masks are blank, in the middle of a run.
            if carry & carry_above and not curve[U(y), U(x)] | curve[U(y - 1), U(x)]:
                continue
            here = _background(curve, y, x, last_mask)
            above = _background(curve, y - 1, x, last_mask) if y else ZERO
            left, left_above = here << ONE | carry, above << ONE | carry_above
            carry, carry_above = here >> TOP, above >> TOP
            starts, starts_above = here & ~left, above & ~left_above
            if not starts | starts_above:
                continue

            before_word, reach_above, rest = node, above | (left_above & extend), starts
            while rest:
                upto = rest ^ (rest - ONE)
                inherited = U(parent[node_above + popcount(starts_above & upto)])
                node += ONE
                # A mask in place of a branch: on noise this is a coin toss.
                touches = ~ZERO if reach_above & upto & rest else ZERO
                parent[node] = node ^ ((node ^ inherited) & touches)
                rest &= rest - ONE

            rest = starts_above & (here | (left & extend)) & ~starts
            while rest:
                upto = rest ^ (rest - ONE)
                lower = before_word + popcount(starts & upto)
                unite(parent, lower, node_above + popcount(starts_above & upto))
                rest &= rest - ONE
            node_above += popcount(starts_above)

        if y == 0 or y == height - 1:
            for run in range(before_row + ONE, node + ONE):
                unite(parent, U(run), OUTSIDE)
        # A run at the left border hangs under the one above, if there is one.
        if ~curve[y, 0] & ONE and parent[before_row + ONE] != OUTSIDE:
            unite(parent, before_row + ONE, OUTSIDE)
        if ~curve[y, stride - 1] & last_pixel and parent[node] != OUTSIDE:
            unite(parent, node, OUTSIDE)
    return node + ONE


@inline
def _paint(curve: Array, last_mask: np.uint64, root: Array, filled: Array) -> None:
    node = OUTSIDE
    for y in range(curve.shape[0]):
        carry = enclosed = ZERO
        for x in range(curve.shape[1]):
            if carry and not curve[U(y), U(x)]:
                filled[U(y), U(x)] = enclosed & _background(curve, y, x, last_mask)
                continue
            here = _background(curve, y, x, last_mask)
            starts, chosen = here & ~(here << ONE | carry), here & carry & enclosed
            carry = here >> TOP
            while starts:
                node += ONE
                enclosed = ZERO if root[node] == OUTSIDE else ~ZERO
                chosen |= _lowest_bit(starts) & enclosed
                starts &= starts - ONE
            filled[U(y), U(x)] = curve[U(y), U(x)] | (here & ~(here + chosen))
