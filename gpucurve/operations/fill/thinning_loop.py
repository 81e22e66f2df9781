"""The steps of thinning.py in one pass over the words. Importing this loads Numba."""

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.compiling import inline, jit
from gpucurve.operations.fill.thinning import look, ring_of

_look, _ring_of = inline(look), inline(ring_of)


@inline
def _three(words: Array, first: int) -> tuple[np.uint64, ...]:
    return words[np.uint64(first)], words[np.uint64(first + 1)], words[np.uint64(first + 2)]


@jit(allocates=False)
def halve(
    words: Array,
    alike: Array | None,
    stride: int,
    is_second: bool,
    kept: Array,
    buried: Array,
    tips: Array,
) -> None:
    for corner in range(len(words) - 2 * stride - 2):
        at = np.uint64(corner + stride + 1)
        above, below = _three(words, corner), _three(words, corner + 2 * stride)
        e, ne, n, nw, w, sw, s, se = _ring_of(above, _three(words, corner + stride), below)
        if alike is not None:
            e, ne, n, nw = e & alike[0, at], ne & alike[1, at], n & alike[2, at], nw & alike[3, at]
            w, sw, s, se = w & alike[4, at], sw & alike[5, at], s & alike[6, at], se & alike[7, at]
        kept[at], buried[at], tips[at] = _look(words[at], (e, ne, n, nw, w, sw, s, se), is_second)
