"""Otsu's threshold, from a histogram, so that a volume need not be held."""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

import numpy as np

from gpucurve.core.arrays import Array

# As scikit-image has them for floats. Whole numbers each get their own, if there are not too many.
BINS, MOST_WHOLE_LEVELS = 256, 2**22


def otsu_of(parts: Callable[[], Iterable[Array]]) -> float:
    """`parts` gives the values that are not void. Floats and wide integers take two passes."""
    counts, least, greatest, are_whole = np.zeros(2**16, np.int64), np.inf, -np.inf, True
    for values in parts():
        are_whole &= values.dtype.kind in "iu"
        if are_whole and values.itemsize <= 2:
            first = np.iinfo(values.dtype).min
            counts += _counts_from(first, len(counts), values)
        elif (finite := values[np.isfinite(values)]).size:
            least, greatest = min(least, finite.min().item()), max(greatest, finite.max().item())
    if counts.any():
        return float(otsu_level(counts, first + np.arange(len(counts))))
    if not least < greatest:
        # One value, or none: nothing lies above it.
        return float(greatest) if np.isfinite(greatest) else 0
    if are_whole and greatest - least < MOST_WHOLE_LEVELS:
        levels = np.arange(least, greatest + 1)
        counts = reduce(np.add, (_counts_from(int(least), len(levels), each) for each in parts()))
        return float(otsu_level(counts, levels))
    counts = np.sum([np.histogram(each, BINS, (least, greatest))[0] for each in parts()], 0)
    edges = np.linspace(least, greatest, BINS + 1)
    return float(f"{otsu_level(counts, (edges[:-1] + edges[1:]) / 2):.7g}")


def _counts_from(first: int, levels: int, values: Array) -> Array:
    return np.bincount(values.ravel().astype(np.int64) - first, minlength=levels)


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
