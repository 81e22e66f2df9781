"""Betti numbers, porosity, volume, surface and connectivity density of a volume."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.backend import Backend
from gpucurve.core.bits import Bits
from gpucurve.core.errors import OptionError
from gpucurve.core.table import Table
from gpucurve.operations.arguments import (
    Batch,
    Images,
    Spacing,
    Values,
    as_batch,
    checked_conn,
    checked_spacing,
    has_value,
    require_choice,
)
from gpucurve.operations.volumes.counter import VolumeCounter
from gpucurve.operations.volumes.otsu import otsu_of

# A stored array is read in whole chunks, if a layer of them is no larger than this.
MOST_READ_BYTES = 2**29
# Each call goes through one volume, and gives each slab with its void.
Passes: TypeAlias = Callable[[], Iterator[tuple[Batch, Bits | None]]]


def measure_volume(
    volume: Images,
    conn: Literal[6, 26] = 26,
    spacing: Spacing = None,
    *,
    threshold: float | Literal["otsu"] | None = None,
    foreground: Literal["light", "dark"] = "light",
    label: Values = None,
    ignore: Values = None,
    within: Images | None = None,
) -> Table:
    """Measure a volume, a slab at a time.

    Parameters
    ----------
    volume
        Shape (..., depth, height, width). Anything with a `shape` that can be sliced will do, such
        as a Zarr, HDF5, Dask or memory-mapped array, and is never held whole.
    conn
        The foreground's connectivity. The background has the other.
    spacing
        A voxel's size: one number, or (depth, height, width). It gives the unit of `volume`, and
        of the columns after it.
    threshold, label
        The foreground is what lies above `threshold`, or has a value of `label`. With neither it
        is all that is not zero, and floats with fractions raise ValueError. "otsu" finds each
        volume's own level, without its void, in a pass of its own.
    foreground
        With "dark", it is what lies at or below `threshold`, such as pores.
    ignore
        The value, or values, of void, as NaN always is. It lies outside the specimen.
    within
        A mask of one volume's shape, or of one slice's. All outside it is void.

    Returns
    -------
    Columns of shape (...).

    euler, voxels, objects, tunnels, cavities
        Counts, as int64. The Euler number is objects minus tunnels plus cavities.
    fraction, isolated, spanning
        The share of the specimen in the foreground, in objects that do not touch the outside, and
        in those that join opposite ends. For pores: the total, closed and percolating porosity.
    volume, surface
        The foreground's. The surface is Crofton's over 13 directions, with the cuts at the rim.
    connectivity_density
        As in BoneJ: 1 less the edge-corrected Euler number, over the specimen's volume.
    interface, specific_surface
        The surface between foreground and background alone, and that over the specimen's volume.

    >>> ring = measure_volume([[[1, 1, 1], [1, 0, 1], [1, 1, 1]]], spacing=0.5)
    >>> int(ring.objects), int(ring.tunnels), int(ring.cavities), float(ring.volume)
    (1, 1, 0, 1.0)
    """
    if threshold is not None and label is not None:
        raise OptionError("{threshold} and {label} each choose the foreground; pass one of them")
    if not isinstance(threshold, Real | None) and threshold != "otsu":
        raise OptionError("{threshold} must be a number or 'otsu', not {value!r}", value=threshold)
    require_choice("foreground", foreground, ("light", "dark"))
    if foreground == "dark" and threshold is None:
        raise OptionError("{foreground} dark needs a {threshold}; a mask's zeros are {label} 0")

    def count(counter: VolumeCounter, slabs: Passes) -> None:
        level = otsu_of(lambda: _values_inside(slabs)) if threshold == "otsu" else threshold
        for slab, void in slabs():
            if level is not None:
                is_on = slab.array <= level if foreground == "dark" else slab.array > level
                counter.add(slab.backend.pack(is_on), void)
            elif label is not None:
                counter.add(slab.backend.pack(has_value(slab.array, "label", label)), void)
            else:
                counter.add(slab.packed("volume"), void)

    leading, columns = _measure(volume, conn, spacing, ignore, within, count)
    del columns["image"], columns["label"]
    return Table(columns).map(lambda column: column.reshape(leading)[()])


def measure_volume_labels(
    labels: Images,
    conn: Literal[6, 26] = 26,
    spacing: Spacing = None,
    *,
    ignore: Values = None,
    within: Images | None = None,
) -> Table:
    """`measure_volume` each non-zero value as if it were alone, in ascending order.

    Parameters
    ----------
    labels
        Shape (..., depth, height, width). It is read a slab at a time, and never held whole.
    conn, spacing, ignore, within
        As for `measure_volume`.

    Returns
    -------
    `label` and the columns of `measure_volume`, with an entry for each label. A batch's table
    starts with `image`, which indexes the flattened leading axes.

    >>> measure_volume_labels([[[1, 1, 7, 9]], [[1, 0, 7, 9]]], ignore=9).fraction.round(2).tolist()
    [0.5, 0.33]
    """

    def count(counter: VolumeCounter, slabs: Passes) -> None:
        for slab, void in slabs():
            counter.add(slab.label_maps(), void)

    leading, columns = _measure(labels, conn, spacing, ignore, within, count)
    if not leading:
        del columns["image"]
    return Table(columns)


def _measure(
    volume: Images,
    conn: int,
    spacing: Spacing,
    ignore: Values,
    within: Images | None,
    count: Callable[[VolumeCounter, Passes], None],
) -> tuple[tuple[int, ...], dict[str, Array]]:
    """The batch's shape, and the rows of all its volumes, led by `image` and `label`."""
    conn, sizes = checked_conn(conn, 3), checked_spacing(spacing, 3)
    is_stored = _is_stored(volume)
    # Of a stored array, one voxel shows the type.
    sample = np.asarray(volume[(slice(1),) * len(volume.shape)]) if is_stored else volume
    with as_batch(sample, item_axes=3, either_way=within is None) as batch:
        backend = batch.backend
        source: Any = volume if is_stored else batch.array
        leading = tuple(source.shape[:-3]) if is_stored else batch.leading
        if batch.transposed and sizes:
            sizes = sizes[::-1]
        outside = None if within is None else _outside(backend, within, source.shape[-3:])

        def slabs(index: tuple[int, ...], thickness: int) -> Iterator[tuple[Batch, Bits | None]]:
            for part in _parts(source, thickness):
                values = source[(*index, part)]
                values = np.asarray(values) if is_stored else values
                void = None if outside is None else Bits(outside.words[part].copy(), outside.width)
                yield _without_void(backend, values, ignore, void)

        tables = []
        for index in np.ndindex(source.shape[:-3]):
            counter = VolumeCounter(backend, conn)
            count(counter, partial(slabs, index, counter.thickness(*source.shape[-2:])))
            tables.append(counter.table(sizes))
        image = np.repeat(np.arange(len(tables)), [len(table.label) for table in tables])
        rows = tables[0]._make(map(np.concatenate, zip(*tables, strict=True)))
        # An empty batch has had a blank volume in its place.
        kept = slice(0 if 0 in leading else None)
        columns = {"image": image} | rows._asdict()
        return leading, {name: backend.upload(each[kept]) for name, each in columns.items()}


def _outside(backend: Backend, within: Images, shape: tuple[int, ...]) -> Bits:
    """Of each slice. Those of a single image share its memory."""
    with as_batch(within) as mask:
        if mask.array.shape not in (shape, shape[1:]):
            template = "{within} must have shape {image} or {shape}, not {other}"
            raise OptionError(template, image=shape[1:], shape=shape, other=mask.array.shape)
        outside = ~mask.packed("within")
        words = backend.upload(mask.backend.download(outside.words))
    return Bits(namespace(words).broadcast_to(words, (shape[0], *words.shape[1:])), outside.width)


def _without_void(
    backend: Backend, values: Array, ignore: Values, outside: Bits | None
) -> tuple[Batch, Bits | None]:
    """The values with zeros for void, which may be NaN or no label, and where that is."""
    void = outside
    if ignore is not None:
        ignored = backend.pack(has_value(values, "ignore", ignore))
        void = ignored if void is None else void | ignored
    if values.dtype.kind == "f" and (is_nan := values != values).any():
        void = backend.pack(is_nan) if void is None else void | backend.pack(is_nan)
    if void is not None:
        values = namespace(values).where(backend.unpack(void), values.dtype.type(0), values)
    return Batch(backend, values, (), values.shape), void


def _values_inside(slabs: Passes) -> Iterator[Array]:
    for slab, void in slabs():
        values = slab.array if void is None else slab.array[slab.backend.unpack(~void)]
        yield slab.backend.download(values.astype(np.uint8) if values.dtype == bool else values)


def _is_stored(volume: Any) -> bool:
    """Whether it reads or computes its values only when it is sliced."""
    if hasattr(volume, "__dlpack_device__") or hasattr(volume, "__cuda_array_interface__"):
        return False
    shape = getattr(volume, "shape", ())
    return len(shape) >= 3 and 0 not in shape


def _parts(source: Any, thickness: int) -> list[slice]:
    depth, height, width = source.shape[-3:]
    # Dask calls it the one, and Zarr and h5py the other.
    if chunk := getattr(source, "chunksize", None) or getattr(source, "chunks", None):
        layer = chunk[-3] if isinstance(chunk[-3], int) else chunk[-3][0]
        if layer * height * width * source.dtype.itemsize <= MOST_READ_BYTES:
            thickness = math.ceil(thickness / layer) * layer
    return [slice(front, front + thickness) for front in range(0, depth, thickness)]
