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


def ceil_div(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)
