"""Betti numbers, porosity, volume, surface and connectivity density of a volume."""

import math
from collections.abc import Callable, Iterator
from numbers import Real
from typing import Any, Literal

import numpy as np

from gpucurve.core.arrays import Array, namespace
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
)
from gpucurve.operations.volumes.counter import VolumeCounter
from gpucurve.operations.volumes.slab import Slab

# A stored array is read in whole chunks, if a layer of them is no larger than this.
MOST_READ_BYTES = 2**29


def measure_volume(
    volume: Images,
    conn: Literal[6, 26] = 26,
    spacing: Spacing = None,
    *,
    threshold: float | None = None,
    label: Values = None,
    ignore: Values = None,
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
        is all that is not zero, and floats with fractions raise ValueError.
    ignore
        The value, or values, of void. It lies outside the specimen, as all beyond the faces does.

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
    if threshold is not None and not isinstance(threshold, Real):
        raise OptionError("{threshold} must be a number, not {value!r}", value=threshold)

    def mask_of(slab: Batch) -> Slab:
        if threshold is not None:
            return slab.backend.pack(slab.array > threshold)
        if label is not None:
            return slab.backend.pack(has_value(slab.array, "label", label))
        return slab.packed("volume")

    leading, columns = _measure(volume, conn, spacing, ignore, mask_of)
    del columns["image"], columns["label"]
    return Table(columns).map(lambda column: column.reshape(leading)[()])


def measure_volume_labels(
    labels: Images, conn: Literal[6, 26] = 26, spacing: Spacing = None, *, ignore: Values = None
) -> Table:
    """`measure_volume` each non-zero value as if it were alone, in ascending order.

    Parameters
    ----------
    labels
        Shape (..., depth, height, width). It is read a slab at a time, and never held whole.
    conn, spacing, ignore
        As for `measure_volume`.

    Returns
    -------
    `label` and the columns of `measure_volume`, with an entry for each label. A batch's table
    starts with `image`, which indexes the flattened leading axes.

    >>> measure_volume_labels([[[1, 1, 7, 9]], [[1, 0, 7, 9]]], ignore=9).fraction.round(2).tolist()
    [0.5, 0.33]
    """
    leading, columns = _measure(labels, conn, spacing, ignore, Batch.label_maps)
    if not leading:
        del columns["image"]
    return Table(columns)


def _measure(
    volume: Images, conn: int, spacing: Spacing, ignore: Values, read: Callable[[Batch], Slab]
) -> tuple[tuple[int, ...], dict[str, Array]]:
    """The batch's shape, and the rows of all its volumes, led by `image` and `label`."""
    conn, sizes = checked_conn(conn, 3), checked_spacing(spacing, 3)
    is_stored = _is_stored(volume)
    # Of a stored array, one voxel shows the type.
    sample = np.asarray(volume[(slice(1),) * len(volume.shape)]) if is_stored else volume
    with as_batch(sample, item_axes=3, either_way=True) as batch:
        backend, source = batch.backend, volume if is_stored else batch.array
        leading = tuple(source.shape[:-3]) if is_stored else batch.leading
        if batch.transposed and sizes:
            sizes = sizes[::-1]
        tables = []
        for index in np.ndindex(source.shape[:-3]):
            counter = VolumeCounter(backend, conn)
            for values in _slabs(source, index, counter.thickness(*source.shape[-2:])):
                values, void = np.asarray(values) if is_stored else values, None
                if ignore is not None:
                    is_void = has_value(values, "ignore", ignore)
                    values = namespace(values).where(is_void, values.dtype.type(0), values)
                    void = backend.pack(is_void)
                counter.add(read(Batch(backend, values, (), values.shape)), void)
            tables.append(counter.table(sizes))
        image = np.repeat(np.arange(len(tables)), [len(table.label) for table in tables])
        rows = tables[0]._make(map(np.concatenate, zip(*tables, strict=True)))
        # An empty batch has had a blank volume in its place.
        kept = slice(0 if 0 in leading else None)
        columns = {"image": image} | rows._asdict()
        return leading, {name: backend.upload(each[kept]) for name, each in columns.items()}


def _is_stored(volume: Any) -> bool:
    """Whether it reads or computes its values only when it is sliced."""
    if hasattr(volume, "__dlpack_device__") or hasattr(volume, "__cuda_array_interface__"):
        return False
    shape = getattr(volume, "shape", ())
    return len(shape) >= 3 and 0 not in shape


def _slabs(source: Any, index: tuple[int, ...], thickness: int) -> Iterator[Array]:
    depth, height, width = source.shape[-3:]
    # Dask calls it the one, and Zarr and h5py the other.
    if chunk := getattr(source, "chunksize", None) or getattr(source, "chunks", None):
        layer = chunk[-3] if isinstance(chunk[-3], int) else chunk[-3][0]
        if layer * height * width * source.dtype.itemsize <= MOST_READ_BYTES:
            thickness = math.ceil(thickness / layer) * layer
    for front in range(0, depth, thickness):
        yield source[(*index, slice(front, front + thickness))]
