"""Betti numbers, porosity, volume, surface and connectivity density of a volume."""

import math
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.operations.arguments import Images, Spacing, as_batch, checked_conn, checked_spacing
from gpucurve.operations.volumes.volume_counters import MaskCounter
from gpucurve.operations.volumes.volume_totals import VolumeMeasures

# A stored array is read in whole chunks, if a layer of them is no larger than this.
MOST_READ_BYTES = 2**29


def measure_volume(
    volume: Images, conn: Literal[6, 26] = 26, spacing: Spacing = None
) -> VolumeMeasures:
    """Measure a volume, a slab at a time. Non-zero is foreground.

    Parameters
    ----------
    volume
        Shape (..., depth, height, width). Anything with a `shape` that can be sliced will do, such
        as a Zarr, HDF5, Dask or memory-mapped array, and is never held whole.
    conn
        The foreground's connectivity. The background has the other.
    spacing
        A voxel's size: one number, or (depth, height, width). It gives the unit of `volume`,
        `surface` and `connectivity_density`.

    Returns
    -------
    Fields of shape (...).

    euler, voxels, objects, tunnels, cavities
        Counts, as int64. The Euler number is objects minus tunnels plus cavities.
    fraction, isolated, spanning
        The share of all voxels in the foreground, in objects that touch no face, and in objects
        that join two opposite faces. For pores: the total, closed and percolating porosity.
    volume, surface
        The foreground's. The surface is Crofton's over 13 directions, with the cuts at the faces.
    connectivity_density
        As in BoneJ: 1 less the edge-corrected Euler number, over the whole scan's volume.

    >>> ring = measure_volume([[[1, 1, 1], [1, 0, 1], [1, 1, 1]]], spacing=0.5)
    >>> int(ring.objects), int(ring.tunnels), int(ring.cavities), float(ring.volume)
    (1, 1, 0, 1.0)
    """
    number, sizes = checked_conn(conn, 3), checked_spacing(spacing, 3)
    is_stored = _is_stored(volume)
    # Of a stored array, one voxel shows the type.
    sample = np.asarray(volume[(slice(1),) * len(volume.shape)]) if is_stored else volume
    with as_batch(sample, item_axes=3, either_way=True) as batch:
        source = volume if is_stored else batch.array
        leading, (_, height, width) = tuple(source.shape[:-3]), source.shape[-3:]
        if batch.transposed and sizes:
            sizes = sizes[::-1]
        rows = []
        for index in np.ndindex(leading):
            counter = MaskCounter(batch.backend, number)
            for slab in _slabs(source, index, counter.thickness(height, width)):
                counter.add(batch.backend.pack(np.asarray(slab) if is_stored else slab))
            rows.append(counter.measures(sizes))
        if is_stored:
            batch = batch._replace(leading=leading)
        columns = (batch.backend.upload(np.array(column)) for column in zip(*rows, strict=True))
        return VolumeMeasures(*map(batch.shaped, columns))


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
