"""The twin of kernels/forest.cuh: union-find, and bit counts. Importing this loads Numba.

Numba turns a mix of signed and unsigned into floats, so every word and node is a uint64. An
unsigned index also spares the test for a negative one.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from gpucurve.core.arrays import Array
from gpucurve.core.compiling import inline

U = np.uint64
ZERO, ONE, TOP = U(0), U(1), U(63)


@intrinsic  # type: ignore[untyped-decorator]
def popcount(context: Any, word: Any) -> Any:
    return types.uint64(types.uint64), lambda _, builder, __, args: builder.ctpop(args[0])


@inline
def trailing_zeros(word: np.uint64) -> np.int64:
    # The compiler knows this for one instruction.
    return np.int64(popcount(~word & (word - ONE)))


@inline
def find(parent: Array, node: np.uint64) -> np.uint64:
    # Nearly every path is shorter than this, and fixed steps mispredict no branch.
    node = U(parent[parent[node]])
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = U(parent[node])
    return node


@inline
def unite(parent: Array, a: np.uint64, b: np.uint64) -> None:
    """The smaller root stays one, so a parent is never larger than its child."""
    root_a, root_b = find(parent, a), find(parent, b)
    root = min(root_a, root_b)
    parent[max(root_a, root_b)] = root
    parent[a] = root
    parent[b] = root
