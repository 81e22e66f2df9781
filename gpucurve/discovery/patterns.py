"""Histograms of 2×2 and 2×2×2 patterns, with the padding that leads to each formula."""

from itertools import product

import numpy as np
from numpy.typing import NDArray

BEFORE, AFTER, BOTH = (1, 0), (0, 1), (1, 1)

# Zeros added to the slices, rows and columns. Padding only the sides opposite a corner puts each
# pixel in that corner of exactly one window, and leaves a single formula that fits.
PADDINGS = {
    "gray": (BOTH, BOTH, BOTH),
    "top-left": (AFTER, AFTER, AFTER),
    "top-right": (AFTER, AFTER, BEFORE),
    "bottom-left": (AFTER, BEFORE, AFTER),
    "bottom-right": (AFTER, BEFORE, BEFORE),
}


def count_patterns(samples: NDArray[np.bool_], formula: str = "gray") -> NDArray[np.intp]:
    """Count the 2×2 patterns of each image, or the 2×2×2 patterns of each volume.

    Parameters
    ----------
    samples
        Bools of shape (N, H, W), or (N, D, H, W) for volumes.
    formula
        A key of `PADDINGS`, which says on which sides a layer of zeros is added. "gray" pads all.

    Returns
    -------
    Counts (N, 16), or (N, 256) for volumes. A pattern's index is its pixels in reading order, slice
    by slice, as a binary number.

    Examples
    --------
    >>> np.flatnonzero(count_patterns(np.ones((1, 1, 1), bool))).tolist()
    [1, 2, 4, 8]
    """
    axes = samples.ndim - 1
    padded = np.pad(samples, [(0, 0), *PADDINGS[formula][-axes:]])
    # The sample's number leads the code, so that one bincount keeps the samples apart.
    codes = np.arange(len(samples)).reshape(-1, *[1] * axes)
    for corner in product([slice(None, -1), slice(1, None)], repeat=axes):
        codes = codes << 1 | padded[:, *corner]
    patterns = 2**2**axes
    return np.bincount(codes.ravel(), minlength=len(samples) * patterns).reshape(-1, patterns)


def pattern_names(axes: int) -> tuple[str, ...]:
    pixels = 2**axes
    return tuple(f"{index:0{pixels}b}" for index in range(2**pixels))
