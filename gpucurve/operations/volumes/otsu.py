"""Otsu's threshold, from a histogram, so that a volume need not be held."""

from typing import Any

import numpy as np

from gpucurve.core.arrays import Array


def otsu_level(counts: Array, levels: Array) -> Any:
    """The level that best parts the pixels above it from the rest, as in scikit-image.

    `counts` has the number of pixels at each of the ascending `levels`. If fewer than two levels
    occur, no pixel is above the result.

    >>> otsu_level(np.array([5, 9, 1, 0, 7, 6]), np.arange(6))
    2
    """
    occurring = np.flatnonzero(counts)
    if len(occurring) < 2:
        return levels.item(np.argmax(counts))
    # Single precision, like scikit-image's, so that near ties fall the same way.
    counts, levels = counts[occurring].astype(np.float32), levels[occurring]
    sums = counts * levels.astype(np.float64)
    below, above = np.cumsum(counts)[:-1], np.cumsum(counts[::-1])[-2::-1]
    apart = np.cumsum(sums)[:-1] / below - np.cumsum(sums[::-1])[-2::-1] / above
    return levels.item(np.argmax(below * above * apart**2))
