"""Give each object its own number."""

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.backend import Backend
from gpucurve.core.bits import Bits
from gpucurve.core.components import Components
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.table import Table
from gpucurve.operations.arguments import (
    AnyConn,
    Batch,
    Images,
    as_batch,
    checked_conn,
    require_count,
)


def label(
    images: Images, conn: AnyConn | None = None, *, min_size: int = 0, ndim: int = 2
) -> Table:
    """Number each image's objects from 1, in the order of their first pixels, as SciPy does.

    Parameters
    ----------
    images
        Shape (..., height, width). Non-zero is foreground.
    conn
        The objects' connectivity: 4 or 8 (the default), and in volumes 6 or 26 (the default).
    min_size
        Objects of fewer pixels become 0, and take no number.
    ndim
        3 makes the last three axes a volume.

    Returns
    -------
    int32 `labels` in the shape of `images`, and each image's int64 `count` of objects.

    >>> labels, count = label([[1, 0, 1], [0, 0, 1]])
    >>> labels.tolist(), int(count)
    ([[1, 0, 2], [0, 0, 2]], 2)
    """
    number = checked_conn(conn, ndim)
    require_count("min_size", min_size, 0)
    with as_batch(images, item_axes=ndim) as batch:
        return _numbered(batch, batch.packed(), number, min_size)


def label_labels(
    labels: Images, conn: AnyConn | None = None, *, min_size: int = 0, ndim: int = 2
) -> Table:
    """`label` for label maps: each connected part of one non-zero value is an object.

    Parameters
    ----------
    labels
        Shape (..., height, width). Each non-zero value is a label.
    conn, min_size, ndim
        As for `label`, which also has the same result. `min_size` is in pixels.

    >>> label_labels([[7, 7, 3, 7]]).labels.tolist()
    [[1, 1, 2, 3]]
    """
    number = checked_conn(conn, ndim)
    require_count("min_size", min_size, 0)
    with as_batch(labels, item_axes=ndim) as batch:
        return _numbered(batch, batch.label_maps(), number, min_size)


def _numbered(batch: Batch, source: Bits | Array, conn: int, min_size: int) -> Table:
    numbers, counts = number_objects(batch.backend, source, conn, min_size, batch.depth)
    return Table({"labels": batch.like_input(numbers), "count": batch.shaped(counts)})


def number_objects(
    backend: Backend,
    source: Bits | Array,
    conn: int,
    min_size: int = 0,
    depth: int | None = None,
    narrow: bool = False,
) -> Table:
    """`label` of masks, or `label_labels` of an array, of shape (slices, height, width).

    With `conn` 6 or 26, each `depth` slices are a volume, or by default all. With `narrow`, the
    numbers get the smallest type that holds them, and a GPU is waited for.
    """
    parts = Components.of(backend, source, Connectivity.of(conn), depth, wait=False)
    if min_size <= 1:
        numbers, counts = parts.numbers(), parts.counts()
    else:
        kept = parts.at_least(min_size)
        numbers, counts = parts.numbers(kept), parts.count(kept)
    if narrow:
        numbers = numbers.astype(np.min_scalar_type(int(counts.max())))
    return Table({"labels": parts.paint_values(numbers), "count": counts})
