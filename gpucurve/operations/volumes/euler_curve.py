"""The area and Euler number of grey images and volumes at every threshold, in one pass."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.backend import Backend
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.denormals import extremes
from gpucurve.core.errors import OptionError
from gpucurve.operations.arguments import AnyConn, Images, as_batch, checked_conn

DEFAULT_LEVELS = 256

Thresholds: TypeAlias = Sequence[float] | Array


class EulerCurve(NamedTuple):
    thresholds: Array
    area: Array
    euler: Array


def euler_curve(
    images: Images,
    thresholds: Thresholds | None = None,
    conn: AnyConn | None = None,
    *,
    ndim: Literal[2, 3] = 2,
) -> EulerCurve:
    """The area and the Euler number of `images > threshold`, for each threshold.

    Parameters
    ----------
    images
        Real numbers of shape (..., height, width), or with `ndim=3` (..., depth, height, width).
        NaN is above no threshold.
    thresholds
        In any order. By default every value of an 8-bit type, and otherwise 256 levels from the
        least to the greatest finite value of the whole batch.
    conn
        The foreground's connectivity: 4 or 8 (the default), or for volumes 6 or 26 (the default).

    Returns
    -------
    `thresholds`, and int64 `area` (in pixels) and `euler` of shape (..., thresholds).

    >>> curve = euler_curve([[5, 5, 5], [5, 1, 9], [5, 5, 5]], [0, 3, 7])
    >>> curve.area.tolist(), curve.euler.tolist()
    ([9, 8, 1], [1, 0, 1])
    """
    number = checked_conn(conn, ndim)
    with as_batch(images, item_axes=ndim, either_way=True) as batch:
        if batch.array.dtype.kind == "c":
            raise ValueError(f"expected real numbers, not {batch.array.dtype}")
        if thresholds is None:
            is_byte = batch.array.itemsize == 1
            ends = None if is_byte else finite_range(batch.array)
            thresholds = default_thresholds(batch.array.dtype, ends)
        elif hasattr(thresholds, "__cuda_array_interface__"):
            thresholds = batch.backend.download(batch.backend.upload(thresholds))  # type: ignore[arg-type]
        elif isinstance(thresholds, list | tuple):
            # A GPU's numbers, such as `images.max()`, are arrays that NumPy may not read.
            thresholds = [each.tolist() if hasattr(each, "tolist") else each for each in thresholds]
        area, euler = count_curves(batch.backend, batch.pixels, thresholds, number, batch.depth)
        levels = batch.backend.upload(_checked(thresholds, batch.array.dtype))
        return EulerCurve(levels, batch.shaped(area), batch.shaped(euler))


def default_thresholds(dtype: np.dtype[Any], ends: tuple[float, float] | None) -> Array:
    """Every value of an 8-bit type. Otherwise 256 levels between `ends`, or from 0 to 1."""
    if dtype.kind == "b":
        return np.arange(2)
    if dtype.itemsize == 1:
        return np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1)
    low, high = ends or (0, 1)
    # The halves of two finite numbers have a finite difference.
    return np.linspace(low / 2, high / 2, DEFAULT_LEVELS) * 2


def finite_range(values: Array) -> tuple[float, float] | None:
    """The least and the greatest finite value, or None if there is none."""
    low, high = extremes(values)
    if math.isfinite(low) and math.isfinite(high):
        return low, high
    finite = values[namespace(values).isfinite(values)]
    return finite_range(finite) if finite.size else None


def count_curves(
    backend: Backend, values: Array, thresholds: Thresholds, conn: int, depth: int | None = None
) -> tuple[Array, Array]:
    """The area and the Euler number, each (images, thresholds), of (slices, height, width).

    With a 3-D `conn`, each `depth` slices are a volume, and by default all.
    """
    xp, connectivity = namespace(values), Connectivity.of(conn)
    depth = 1 if connectivity.ndim == 2 else depth or len(values)
    levels, count, lowest_above = _as_levels(backend, values, _checked(thresholds, values.dtype))
    sums = backend.sum_levels(levels.reshape(-1, depth, *values.shape[1:]), count, connectivity)
    totals = xp.zeros((len(sums), count + 1, 2), np.int64)
    totals[:, :count] = xp.cumsum(sums[:, ::-1], axis=1)[:, ::-1]
    # With its lowest level on, an image is one solid block.
    totals[:, 0, 1] = 1
    chosen = backend.upload(lowest_above)
    return totals[..., 0].take(chosen, axis=1), totals[..., 1].take(chosen, axis=1)


class CurveCounter:
    """The curve of one volume, from its consecutive slabs. It keeps only the last slice.

    `area` and `euler` have an entry for each threshold, and hold for the slabs so far.
    """

    def __init__(self, backend: Backend, thresholds: Thresholds, conn: int) -> None:
        self._backend, self._thresholds, self._conn = backend, thresholds, conn
        self._last: Array | None = None
        self.area: Array = backend.upload(np.zeros(len(thresholds), np.int64))
        self.euler: Array = self.area.copy()

    def add(self, slab: Array) -> None:
        """`slab` is (slices, height, width), on the backend's device."""
        if self._last is not None:
            # The slabs overlap by a slice, which would count twice.
            slab = namespace(slab).concatenate([self._last, slab])
            flat = 8 if self._conn == 26 else 4
            area, euler = count_curves(self._backend, self._last, self._thresholds, flat)
            self.area -= area[0]
            self.euler -= euler[0]
        area, euler = count_curves(self._backend, slab, self._thresholds, self._conn)
        self.area += area[0]
        self.euler += euler[0]
        self._last = slab[-1:].copy()


def _checked(thresholds: Thresholds, dtype: np.dtype[Any]) -> Array:
    """As in NumPy's comparisons, plain Python numbers take the type of floating-point images."""
    array = np.atleast_1d(np.asarray(thresholds))
    if array.ndim > 1 or not array.size or array.dtype.kind not in "iuf" or np.isnan(array).any():
        raise OptionError("{thresholds} must be a list of numbers, with at least one and no NaN")
    if dtype.kind == "f" and not isinstance(thresholds, np.ndarray):
        with np.errstate(over="ignore"):
            return array.astype(dtype.newbyteorder("="))
    return array


def _as_levels(backend: Backend, values: Array, thresholds: Array) -> tuple[Array, int, Array]:
    """Each pixel's level, how many levels there are, and the lowest above each threshold."""
    xp = namespace(values)
    if values.dtype == bool:
        values = (values.view(np.uint8) != 0).view(np.uint8)
    elif values.dtype.kind not in "iu" and values.itemsize < 4:
        values = values.astype(np.float32)
    values = xp.ascontiguousarray(values, values.dtype.newbyteorder("="))
    if values.dtype == np.uint8:
        return values, 256, np.searchsorted(np.arange(256), thresholds, side="right")
    cuts, below_all = _cuts(thresholds, values.dtype)
    distinct, ranks = np.unique(cuts, return_inverse=True)
    return backend.levels_of(values, distinct), len(distinct) + 1, np.where(below_all, 0, ranks + 1)


def _cuts(thresholds: Array, dtype: np.dtype[Any]) -> tuple[Array, Array]:
    """The greatest value of the type that is not above each threshold, and where there is none."""
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            cuts = thresholds.astype(dtype)
            cuts = np.where(cuts > thresholds, np.nextafter(cuts, dtype.type(-np.inf)), cuts)
        return cuts, np.zeros(len(cuts), bool)
    # Python compares whole numbers of 64 bits with floats exactly.
    least, most, exact = np.iinfo(dtype).min, np.iinfo(dtype).max, thresholds.tolist()
    cuts = np.array([math.floor(min(max(each, least), most)) for each in exact], dtype)
    return cuts, np.array([each < least for each in exact])
