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
# In a word. Real membranes have under two.
NOISY_RUNS = 4
# Below these shares of the pixels, a random background is all small pockets: with edge
# neighbours, and with corners too.
PERCOLATION = (0.55, 0.37)


def fill(curves: Bits, conn: Connectivity) -> Bits:
    filled, is_noise = np.empty_like(curves.words), np.ones(len(curves), bool)
    job = curves.words, last_word_mask(curves.width), conn.corners_of_each(np, len(curves)), filled
    if _fill(*job, is_noise, True)[1]:
        from gpucurve.backends.cpu.rim import flood_rims

        flood_rims(*job, is_noise)
        _fill(*job, is_noise, False)
    return Bits(filled, curves.width)


def count_holes(curves: Bits, conn: Connectivity) -> Array:
    words, corners = curves.words, conn.corners_of_each(np, len(curves))
    every = np.ones(len(curves), bool)
    return _fill(words, last_word_mask(curves.width), corners, words[:0], every, False)[0]


@jit(allocates=True)
def _fill(
    curves: Array,
    last_mask: np.uint64,
    curve_corners: Array,
    filled: Array,
    to_do: Array,
    leaves_noise: bool,
) -> tuple[Array, int]:
    """Count the holes of the images that are `to_do`, and paint them unless `filled` is empty.

    Also returns how many are still to do.
    """
    holes, left = np.zeros(len(curves), np.int64), 0
    for image in range(len(curves)):
        if not to_do[image]:
            continue
        curve = curves[image]
        # Those of the background.
        corners = ZERO if curve_corners[image] else ONE
        most_nodes = _most_nodes(curve)
        if (
            leaves_noise
            and most_nodes > NOISY_RUNS * curve.size
            and _is_dense(curve, last_mask, corners)
        ):
            left += 1
            continue
        to_do[image], parent = False, np.empty(most_nodes, np.uint32)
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
    return holes, left


@inline
def _is_dense(curve: Array, last_mask: np.uint64, corners: np.uint64) -> bool:
    words, area = curve.reshape(-1), ZERO
    for index in range(len(words)):
        area += popcount(words[index])
    pixels = len(curve) * (64 * (curve.shape[1] - 1) + popcount(last_mask))
    return bool(1 - area / pixels < PERCOLATION[corners])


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
