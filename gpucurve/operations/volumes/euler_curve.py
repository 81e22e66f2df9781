"""The area and Euler number of grey images and volumes at every threshold, in one pass."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.backend import Backend
from gpucurve.core.components import DIRECTIONS
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.errors import OptionError
from gpucurve.core.table import Table
from gpucurve.operations.arguments import (
    AnyConn,
    Images,
    Spacing,
    as_batch,
    checked_conn,
    checked_spacing,
    require_choice,
)
from gpucurve.operations.crofton import boundary_size
from gpucurve.operations.volumes.thresholds import default_thresholds, range_of

# The further column of images, and of volumes.
BOUNDARY = {2: "perimeter", 3: "surface"}

Thresholds: TypeAlias = Sequence[float] | Array


def euler_curve(
    images: Images,
    thresholds: Thresholds | None = None,
    conn: AnyConn | None = None,
    *,
    ndim: Literal[2, 3] = 2,
    columns: str | Sequence[str] = (),
    spacing: Spacing = None,
) -> Table:
    """The area and the Euler number of `images > threshold`, for each threshold.

    Parameters
    ----------
    images
        Real numbers of shape (..., height, width), or with `ndim=3` (..., depth, height, width).
        NaN is above no threshold.
    thresholds
        In any order. By default every value of an 8-bit type, and otherwise 256 round levels
        that cover the finite values of the whole batch, but for single hot or dead pixels.
    conn
        The foreground's connectivity: 4 or 8 (the default), or for volumes 6 or 26 (the default).
    columns
        "perimeter", or for volumes "surface", as `measure` and `measure_volume` give them.
    spacing
        A pixel's size, or one for each axis. It gives the unit of `columns` alone.

    Returns
    -------
    `thresholds`, and int64 `area` (in pixels) and `euler` of shape (..., thresholds). Then
    the `columns`, in that shape.

    >>> curve = euler_curve([[5, 5, 5], [5, 1, 9], [5, 5, 5]], [0, 3, 7])
    >>> curve.area.tolist(), curve.euler.tolist()
    ([9, 8, 1], [1, 0, 1])
    """
    number, sizes = checked_conn(conn, ndim), checked_spacing(spacing, ndim) or (1.0,) * ndim
    for name in [columns] if isinstance(columns, str) else columns:
        require_choice("columns", name, [BOUNDARY[ndim]])
    with as_batch(images, item_axes=ndim, either_way=True) as batch:
        if batch.array.dtype.kind == "c":
            raise ValueError(f"expected real numbers, not {batch.array.dtype}")
        if thresholds is None:
            is_byte = batch.array.itemsize == 1
            ends = None if is_byte else range_of(batch.array)
            thresholds = default_thresholds(batch.array.dtype, ends)
        elif hasattr(thresholds, "__cuda_array_interface__"):
            thresholds = batch.backend.download(batch.backend.upload(thresholds))  # type: ignore[arg-type]
        elif isinstance(thresholds, list | tuple):
            # A GPU's numbers, such as `images.max()`, are arrays that NumPy may not read.
            thresholds = [each.tolist() if hasattr(each, "tolist") else each for each in thresholds]
        counts = count_curves(
            batch.backend, batch.pixels, thresholds, number, batch.depth, crossings=bool(columns)
        )
        levels = batch.backend.upload(_checked(thresholds, batch.array.dtype))
        curves = curve_columns(counts, sizes[::-1] if batch.transposed else sizes)
        return Table({"thresholds": levels} | curves.map(batch.shaped)._asdict())


def curve_columns(counts: Array, spacing: tuple[float, ...]) -> Table:
    """From what `count_curves` gives."""
    columns = {"area": counts[..., 0].copy(), "euler": counts[..., 1].copy()}
    if counts.shape[-1] > 2:
        columns[BOUNDARY[len(spacing)]] = boundary_size(counts[..., 2:], spacing)
    return Table(columns)


def count_curves(
    backend: Backend,
    values: Array,
    thresholds: Thresholds,
    conn: int,
    depth: int | None = None,
    *,
    crossings: bool = False,
) -> Array:
    """(images, thresholds, counts) of (slices, height, width).

    The counts are the area, the Euler number and, if asked for, the crossings in each direction.
    With a 3-D `conn`, each `depth` slices are a volume, and by default all.
    """
    xp, connectivity = namespace(values), Connectivity.of(conn)
    depth = 1 if connectivity.ndim == 2 else depth or len(values)
    levels, count, lowest_above = _as_levels(backend, values, _checked(thresholds, values.dtype))
    levels = levels.reshape(-1, depth, *values.shape[1:])
    sums = backend.sum_levels(levels, count, connectivity)
    steps = np.array(DIRECTIONS[: 4 if connectivity.ndim == 2 else 13])
    if crossings:
        sums = xp.concatenate([sums, _count_pairs(backend, levels, count, steps)], axis=2)
    totals = xp.zeros((len(sums), count + 1, sums.shape[2]), np.int64)
    totals[:, :count] = xp.cumsum(sums[:, ::-1], axis=1)[:, ::-1]
    # With its lowest level on, an image is one solid block.
    totals[:, 0, 1] = 1
    if crossings:
        totals[:, 0, 2:] = backend.upload((levels.shape[1:] - abs(steps)).prod(axis=1))
        # A line enters and leaves the foreground once for each pixel that follows no other.
        totals[..., 2:] = 2 * (totals[..., :1] - totals[..., 2:])
    counts: Array = totals.take(backend.upload(lowest_above), axis=1)
    return counts


def _count_pairs(backend: Backend, levels: Array, count: int, steps: Array) -> Array:
    """With a zero after each row and slice, a direction is one step through the flat pixels."""
    images, depth, height, width = levels.shape
    flat_steps = steps @ [(height + 1) * (width + 1), width + 1, 1]
    margin, size = flat_steps.max(), depth * (height + 1) * (width + 1)
    flat = namespace(levels).zeros((images, margin + size + margin), levels.dtype)
    flat[:, margin:-margin].reshape(images, depth, height + 1, -1)[..., :-1, :-1] = levels
    return backend.count_pairs(flat, count, flat_steps)


def count_curve_of_slabs(
    backend: Backend, slabs: Iterable[Array], thresholds: Thresholds, conn: int, crossings: bool
) -> Array:
    """`count_curves` of one volume, from its consecutive slabs. It keeps only the last slice."""
    count = partial(count_curves, backend, thresholds=thresholds, conn=conn, crossings=crossings)
    counts: Any = 0
    last = None
    for slab in slabs:
        if last is not None:
            # The slabs overlap by a slice, which would count twice.
            slab = namespace(slab).concatenate([last, slab])
            counts -= count(last)
        counts += count(slab)
        last = slab[-1:].copy()
    return counts  # type: ignore[no-any-return]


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
