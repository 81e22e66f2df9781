"""The twin of kernels/components.cu, which explains runs, their reach and their nodes.

Importing this loads Numba. Numba turns a mix of signed and unsigned into floats, so every word
and node here is a uint64.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from gpucurve.arrays import Array
from gpucurve.backends.cpu.rim import ONE, PERCOLATION, TOP, ZERO, U, flood_rim
from gpucurve.compiling import inline, jit

OUTSIDE = ZERO
NO_LIMIT = -1


@intrinsic  # type: ignore[untyped-decorator]
def _popcount(context: Any, word: Any) -> Any:
    return types.uint64(types.uint64), lambda _, builder, __, args: builder.ctpop(args[0])


@jit(allocates=True)
def fill(
    curves: Array, last_mask: np.uint64, diagonal: Array, max_hole: int, filled: Array
) -> Array:
    """Paint each image's holes into `filled`, or if that is empty, count them."""
    holes = np.zeros(len(curves), np.int64)
    for image in range(len(curves)):
        curve = curves[image]
        corners = ONE if diagonal[image] else ZERO
        most_nodes, area = _survey(curve)
        if filled.size and max_hole == NO_LIMIT and most_nodes > curve.size:
            background = 1 - area / (
                len(curve) * (64 * (curve.shape[1] - 1) + _popcount(last_mask))
            )
            if background < PERCOLATION[corners] and flood_rim(
                curve, last_mask, corners, filled[image]
            ):
                continue
        parent = np.empty(most_nodes, np.uint32)
        nodes = _join_runs(curve, last_mask, corners, parent)
        # A parent is smaller than its child, so one ascending pass points every node at its root.
        roots = 0
        for node in range(ONE, nodes):
            up = parent[node]
            roots += up == node
            parent[node] = parent[up]
        holes[image] = roots
        if filled.size:
            if max_hole != NO_LIMIT:
                _drop_large_holes(curve, last_mask, parent[:nodes], max_hole)
            _paint(curve, last_mask, parent, filled[image])
    return holes


@inline
def _survey(curve: Array) -> tuple[np.int64, np.int64]:
    """Enough nodes, as a row has at most one more run of background than of curve; the area."""
    nodes, area = U(len(curve) + 1), ZERO
    words = curve.reshape(-1)
    for index in range(len(words)):
        nodes += _popcount(words[index] & ~(words[index] << ONE))
        area += _popcount(words[index])
    if nodes >> U(32):
        raise MemoryError("runs are numbered in 32 bits")
    return np.int64(nodes), np.int64(area)


@inline
def _background(curve: Array, y: int, x: int, last_mask: np.uint64) -> np.uint64:
    # Unsigned indices spare the test for negative ones.
    word: np.uint64 = ~curve[U(y), U(x)]
    return word & last_mask if x == curve.shape[1] - 1 else word


@inline
def _lowest_bit(word: np.uint64) -> np.uint64:
    return word & (ZERO - word)


@inline
def _find(parent: Array, node: np.uint64) -> np.uint64:
    # Nearly every path is shorter than this, and fixed steps mispredict no branch.
    node = U(parent[parent[node]])
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = U(parent[node])
    return node


@inline
def _unite(parent: Array, a: np.uint64, b: np.uint64) -> None:
    root_a, root_b = _find(parent, a), _find(parent, b)
    root = min(root_a, root_b)
    parent[max(root_a, root_b)] = root
    parent[a] = root
    parent[b] = root


@inline
def _join_runs(curve: Array, last_mask: np.uint64, diagonal: np.uint64, parent: Array) -> np.uint64:
    height, stride = curve.shape
    extend, last_pixel = ZERO - diagonal, last_mask ^ (last_mask >> ONE)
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
                inherited = U(parent[node_above + _popcount(starts_above & upto)])
                node += ONE
                # A mask in place of a branch: on noise this is a coin toss.
                touches = ZERO - U(reach_above & upto & rest != ZERO)
                parent[node] = node ^ ((node ^ inherited) & touches)
                rest &= rest - ONE

            rest = starts_above & (here | (left & extend)) & ~starts
            while rest:
                upto = rest ^ (rest - ONE)
                lower = before_word + _popcount(starts & upto)
                _unite(parent, lower, node_above + _popcount(starts_above & upto))
                rest &= rest - ONE
            node_above += _popcount(starts_above)

        if y == 0 or y == height - 1:
            for run in range(before_row + ONE, node + ONE):
                _unite(parent, U(run), OUTSIDE)
        # A run at the left border hangs under the one above, if there is one.
        if ~curve[y, 0] & ONE and parent[before_row + ONE] != OUTSIDE:
            _unite(parent, before_row + ONE, OUTSIDE)
        if ~curve[y, stride - 1] & last_pixel and parent[node] != OUTSIDE:
            _unite(parent, node, OUTSIDE)
    return node + ONE


@inline
def _drop_large_holes(curve: Array, last_mask: np.uint64, root: Array, max_hole: int) -> None:
    sizes = np.zeros(len(root), np.uint64)
    node = OUTSIDE
    for y in range(curve.shape[0]):
        carry = ZERO
        for x in range(curve.shape[1]):
            here = _background(curve, y, x, last_mask)
            heads = here & ~(here << ONE)
            node -= here & carry
            carry = here >> TOP
            while heads:
                node += ONE
                sizes[root[node]] += _popcount(here & ~(here + _lowest_bit(heads)))
                heads &= heads - ONE
    for run in range(len(root)):
        if sizes[root[run]] > U(max_hole):
            root[run] = OUTSIDE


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
                enclosed = ZERO - U(root[node] != OUTSIDE)
                chosen |= _lowest_bit(starts) & enclosed
                starts &= starts - ONE
            filled[U(y), U(x)] = curve[U(y), U(x)] | (here & ~(here + chosen))
