"""NumPy and CuPy arrays alike."""

import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

# CuPy mirrors NumPy's interface and ships no types, so its arrays are checked as NumPy's.
Array: TypeAlias = NDArray[Any]


def namespace(array: Array) -> Any:
    """The module that made the array: `numpy` or `cupy`."""
    return np if isinstance(array, np.ndarray) else sys.modules["cupy"]


def as_unsigned(array: Array) -> Array:
    """The same bits as whole numbers, so that one compiled loop serves all types of a size."""
    return array.view(f"u{array.itemsize}")


def stable_order(keys: Array) -> Array:
    """The indices that sort whole numbers, and leave equal ones in their order."""
    # NumPy sorts 16 bits by radix, which is several times as fast.
    if isinstance(keys, np.ndarray) and keys.itemsize > 2 and len(keys):
        keys = keys.astype(np.uint16) if keys.min() >= 0 and keys.max() < 2**16 else keys
    order: Array = namespace(keys).argsort(keys, kind="stable")
    return order


def ceil_div(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)
