"""A table with a row for each object, or for each hole."""

import math

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.backend import Backend
from gpucurve.core.bits import Bits
from gpucurve.core.components import Components
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.label_planes import Planes, holes_of
from gpucurve.operations.arguments import (
    AnyConn,
    Images,
    Spacing,
    as_batch,
    checked_conn,
    checked_spacing,
    require_count,
)
from gpucurve.operations.crofton import boundary_size
from gpucurve.operations.objects.object_tables import (
    LabelObjects,
    Objects,
    ObjectTable,
    VolumeLabelObjects,
    VolumeObjects,
)


def objects(
    images: Images,
    conn: AnyConn | None = None,
    *,
    holes: bool = False,
    min_size: int = 0,
    spacing: Spacing = None,
    ndim: int = 2,
) -> ObjectTable:
    """List the objects of all images, each image's in the order of `label`.

    Parameters
    ----------
    images
        Shape (..., height, width). Non-zero is foreground.
    conn
        The objects' connectivity: 4 or 8 (the default), and in volumes 6 or 26 (the default).
    holes
        List the holes instead, which have the other connectivity.
    min_size
        Leave out those of fewer pixels.
    spacing
        A pixel's size, or one size for each axis. Areas, volumes and lengths are then in its unit.
        Positions and `voxels` stay in pixels.
    ndim
        3 makes the last three axes a volume.

    Returns
    -------
    Named fields, with one entry for each object. `image` indexes the flattened leading axes, and
    `object` counts from 1 in each image. `row` and `column` are the centroid. `top` and `left`
    begin the box, and `bottom` and `right` lie just past it. `perimeter` is Crofton's, and `holes`
    the object's own, both as if it were alone. `major_axis` and `minor_axis` are those of the
    ellipse with the same second moments. There are also `area` and `touches_border`.

    Volumes have `voxels`, `volume`, `euler` and `surface` in place of area, holes and perimeter.
    They have no axes, and gain `slice`, `front` and `back`.

    >>> table = objects([[1, 0, 1], [0, 0, 1]])
    >>> table.area.tolist(), table.row.tolist()
    ([1, 2], [0.0, 0.5])
    """
    number, sizes = checked_conn(conn, ndim), checked_spacing(spacing, ndim)
    require_count("min_size", min_size, 0)
    with as_batch(images, item_axes=ndim) as batch:
        masks = batch.packed()
        return list_objects(batch.backend, masks, number, holes, min_size, sizes, batch.depth)


def objects_labels(
    labels: Images,
    conn: AnyConn | None = None,
    *,
    holes: bool = False,
    min_size: int = 0,
    spacing: Spacing = None,
    ndim: int = 2,
) -> ObjectTable:
    """`objects` for label maps: each connected part of one non-zero value is an object.

    Parameters
    ----------
    labels
        Shape (..., height, width). Each non-zero value is a label.
    conn, holes, min_size, spacing, ndim
        As for `objects`. A label's holes are those that it would have alone.

    Returns
    -------
    The fields of `objects`, in the same units, and `label`.

    >>> table = objects_labels([[7, 7, 3, 7]])
    >>> table.label.tolist(), table.area.tolist()
    ([7, 3, 7], [2, 1, 1])
    """
    number, sizes = checked_conn(conn, ndim), checked_spacing(spacing, ndim)
    require_count("min_size", min_size, 0)
    with as_batch(labels, item_axes=ndim) as batch:
        maps = batch.label_maps()
        return list_objects(batch.backend, maps, number, holes, min_size, sizes, batch.depth)


def list_objects(
    backend: Backend,
    source: Bits | Array,
    conn: int,
    holes: bool = False,
    min_size: int = 0,
    spacing: tuple[float, ...] | None = None,
    depth: int | None = None,
) -> ObjectTable:
    """`objects` of masks, or `objects_labels` of an array, of shape (slices, height, width).

    With `conn` 6 or 26, each `depth` slices are a volume, or by default all.
    """
    connectivity = Connectivity.of(conn)
    if holes and not isinstance(source, Bits):
        return _holes_of_labels(backend, source, connectivity, min_size, spacing, depth)
    if holes and isinstance(source, Bits):
        parts = Components.of(backend, ~source, connectivity.background, depth)
        parts = parts.only(~parts.touches_border())
    else:
        parts = Components.of(backend, source, connectivity, depth)
    if min_size > 1:
        parts = parts.only(parts.at_least(min_size))

    columns = [parts.images(), parts.numbers().astype("int64")]
    if isinstance(source, Bits):
        table = Objects if connectivity.ndim == 2 else VolumeObjects
        return table(*columns, *_measured(parts, spacing))
    label_table = LabelObjects if connectivity.ndim == 2 else VolumeLabelObjects
    return label_table(*columns, parts.labels(), *_measured(parts, spacing))  # type: ignore[call-arg]


def _holes_of_labels(
    backend: Backend,
    labels: Array,
    conn: Connectivity,
    min_size: int,
    spacing: tuple[float, ...] | None,
    depth: int | None,
) -> ObjectTable:
    xp, planes = namespace(labels), Planes.of(backend, labels, conn.ndim, depth)
    parts = Components.of_runs(backend, holes_of(backend, planes.runs, conn), conn.background)
    parts = parts.only(parts.at_least(min_size))
    # They come plane by plane, and are listed by their first pixels in the maps.
    order = xp.argsort(planes.in_maps(parts.runs[parts.joined.heads])[:, 0], kind="stable")
    plane = parts.images()[order]
    image = planes.image[plane]
    number = xp.arange(1, len(image) + 1) - xp.searchsorted(image, image)
    measured = (column[order] for column in _measured(parts, spacing))
    table = LabelObjects if conn.ndim == 2 else VolumeLabelObjects
    return table(image, number, planes.label[plane], *measured)


def _measured(parts: Components, spacing: tuple[float, ...] | None) -> list[Array]:
    """The columns after `object` and `label`."""
    ndim, sizes = parts.conn.ndim, parts.sizes()
    scale = spacing or (1.0,) * ndim
    euler, crossings = parts.outlines()
    boundary, euler = boundary_size(crossings, scale), euler.copy()
    del crossings

    means = parts.moments().T.copy()
    means /= sizes
    origins = parts.runs.grid.coordinates(parts.first_pixels())
    centroid = [origins[axis] + means[axis] for axis in range(3 - ndim, 3)]
    axes = _ellipse_axes(means, scale) if ndim == 2 else []
    del means, origins

    low, high = (corner.T.copy() for corner in parts.boxes())
    place = [*centroid, *low, *high, *axes, parts.touches_border()]
    if ndim == 3:
        return [sizes, sizes * math.prod(scale), euler, boundary, *place]
    return [sizes * math.prod(spacing) if spacing else sizes, 1 - euler, boundary, *place]


def _ellipse_axes(means: Array, scale: tuple[float, ...]) -> list[Array]:
    """Four standard deviations along each principal direction."""
    xp, (_, y, x, yy, xy, xx), (tall, wide) = namespace(means), means, scale
    down, across = (yy - y * y) * tall**2, (xx - x * x) * wide**2
    mixed = (xy - x * y) * (tall * wide)
    middle, half = (down + across) / 2, (down - across) / 2
    apart = xp.sqrt(half * half + mixed * mixed)
    return [4 * xp.sqrt(middle + apart), 4 * xp.sqrt(xp.maximum(middle - apart, 0))]
