"""The thresholds that a sweep takes unless it is given some."""

import math
from typing import Any

import numpy as np

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.denormals import as_float64, extremes, is_flushed, is_lost

DEFAULT_LEVELS = 256
# They start at a multiple of this many steps, so that similar scans get the same levels.
ROUND_STEPS = 16


def default_thresholds(dtype: np.dtype[Any], ends: tuple[float, float] | None) -> Array:
    """Every value of an 8-bit type. Otherwise 256 multiples of a power of two that cover `ends`.

    >>> default_thresholds(np.dtype("u2"), (1300, 15000))[[0, 1, -1]].tolist()
    [1024, 1088, 17344]
    """
    if dtype.kind == "b":
        return np.arange(2)
    if dtype.itemsize == 1:
        return np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1)
    low, high = ends or (0, 1)
    # Each is divided first, as their difference may overflow.
    least_step = high / DEFAULT_LEVELS - low / DEFAULT_LEVELS or 1
    step = 2.0 ** math.ceil(math.log2(max(least_step, 1) if dtype.kind in "iu" else least_step))
    while (first := low / step // ROUND_STEPS * ROUND_STEPS) + DEFAULT_LEVELS < high / step:
        step *= 2
    with np.errstate(over="ignore"):
        levels: Array = (first + np.arange(DEFAULT_LEVELS)) * step
    return levels.astype(np.int64) if step >= 1 and abs(levels).max() < 2**63 else levels


def range_of(images: Array) -> tuple[float, float] | None:
    """The least and the greatest finite value that two neighbours both reach, if any are finite.

    So single hot or dead pixels do not count, unless there is nothing else.
    """
    if is_flushed(images) and is_lost(images).any():
        images = as_float64(images)
    xp, lows, highs = namespace(images), list[float](), list[float]()
    for one, other in (
        (images[..., 1:], images[..., :-1]),
        (images[..., 1:, :], images[..., :-1, :]),
    ):
        lows += _finite_ends(xp.maximum(one, other))[:1]
        highs += _finite_ends(xp.minimum(one, other))[1:]
    if lows and highs and min(lows) < max(highs):
        return min(lows), max(highs)
    return _finite_ends(images) or None


def _finite_ends(values: Array) -> tuple[float, float] | tuple[()]:
    if not values.size:
        return ()
    low, high = extremes(values)
    if math.isfinite(low) and math.isfinite(high):
        return low, high
    return _finite_ends(values[namespace(values).isfinite(values)])
