"""A table with a row for each object, or for each hole."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain

from gpucurve.backends.choice import on_its_device
from gpucurve.core.arrays import Array, namespace
from gpucurve.core.backend import Backend
from gpucurve.core.bits import Bits
from gpucurve.core.components import Components
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.errors import OptionError
from gpucurve.core.label_gaps import joined_gaps
from gpucurve.core.label_planes import Planes
from gpucurve.core.table import Table
from gpucurve.operations.arguments import (
    AnyConn,
    Batch,
    Images,
    Spacing,
    as_batch,
    checked_conn,
    checked_spacing,
    require_count,
)
from gpucurve.operations.crofton import Axes
from gpucurve.operations.objects.columns import COLUMNS_BY_NDIM

STATISTICS = ("mean", "std", "min", "max", "sum")


@dataclass(frozen=True)
class Listing:
    """The options of `objects`."""

    conn: int
    holes: bool
    min_size: int
    # Those after `image`, `object` and `label`, and before the intensities.
    columns: tuple[str, ...]

    @classmethod
    def of(cls, conn: int, holes: bool, min_size: int, further: str | Iterable[str]) -> "Listing":
        """Raises OptionError for a wrong option."""
        require_count("min_size", min_size, 0)
        offered = COLUMNS_BY_NDIM[Connectivity.of(conn).ndim]
        return cls(conn, holes, min_size, offered.USUAL + offered.further(further))


def objects(
    images: Images,
    conn: AnyConn | None = None,
    *,
    holes: bool = False,
    min_size: int = 0,
    spacing: Spacing = None,
    ndim: int = 2,
    columns: str | Iterable[str] = (),
    intensity: Images | None = None,
) -> Table:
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
    columns
        "all", or any of "diameter", "feret_max", "feret_min", "solidity", "circularity",
        "eccentricity", "orientation" and "neighbours". Volumes have "diameter", "sphericity" and
        "neighbours". docs/objects.md defines them.
    intensity
        Raw values in the shape of `images`, or with channels on one more axis at the end. They give
        `intensity_mean`, `_std`, `_min`, `_max` and `_sum`, and several channels add `_0`, `_1`...
        They are measured on the host, so they need not be on the device of `images`.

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
    >>> table = objects([[1, 1, 0]], columns=["feret_min"], intensity=[[10, 20, 99]])
    >>> table.feret_min.tolist(), table.intensity_mean.tolist()
    ([1.0], [15.0])
    """
    how = Listing.of(checked_conn(conn, ndim), holes, min_size, columns)
    with as_batch(images, item_axes=ndim) as batch:
        return _listed(batch, batch.packed(), how, spacing, intensity)


def objects_labels(
    labels: Images,
    conn: AnyConn | None = None,
    *,
    holes: bool = False,
    min_size: int = 0,
    spacing: Spacing = None,
    ndim: int = 2,
    columns: str | Iterable[str] = (),
    intensity: Images | None = None,
) -> Table:
    """`objects` for label maps: each connected part of one non-zero value is an object.

    Parameters
    ----------
    labels
        Shape (..., height, width). Each non-zero value is a label.
    conn, holes, min_size, spacing, ndim, columns, intensity
        As for `objects`. A label's holes are those that it would have alone.

    Returns
    -------
    The fields of `objects`, in the same units, and `label`.

    >>> table = objects_labels([[7, 7, 3, 7]])
    >>> table.label.tolist(), table.area.tolist()
    ([7, 3, 7], [2, 1, 1])
    """
    how = Listing.of(checked_conn(conn, ndim), holes, min_size, columns)
    with as_batch(labels, item_axes=ndim) as batch:
        return _listed(batch, batch.label_maps(), how, spacing, intensity)


def _listed(
    batch: Batch, source: Bits | Array, how: Listing, spacing: Spacing, intensity: Images | None
) -> Table:
    sizes, shape = checked_spacing(spacing, len(batch.size)), batch.leading + batch.size
    if intensity is None:
        return list_objects(batch.backend, source, how, sizes, batch.depth)
    with on_its_device(intensity) as (its_backend, given):
        raw = its_backend.download(given)
    if shape not in (raw.shape, raw.shape[:-1]) or raw.shape[-1] == 0:
        template = "{intensity} must have shape {shape}, or channels after that, not {other}"
        raise OptionError(template, shape=shape, other=raw.shape)
    if raw.dtype.kind not in "biuf" and raw.dtype.name != "bfloat16":
        raise OptionError("{intensity} must hold real numbers, not {kind}", kind=raw.dtype)
    raw = raw.reshape(-1, *shape[-2:], 1 if raw.shape == shape else raw.shape[-1])
    return list_objects(batch.backend, source, how, sizes, batch.depth, raw=raw)


def list_objects(
    backend: Backend,
    source: Bits | Array,
    how: Listing,
    spacing: tuple[float, ...] | None = None,
    depth: int | None = None,
    void: Bits | None = None,
    raw: Array | None = None,
    axes: Axes = None,
) -> Table:
    """`objects` of masks, or `objects_labels` of an array, of shape (slices, height, width).

    In 3-D each `depth` slices are a volume, or by default all. Void must be background. `raw` is
    on the host, with the shape of `source` and then an axis of channels.
    """
    conn = Connectivity.of(how.conn)
    if how.holes and not isinstance(source, Bits):
        parts, apart = _holes_of_labels(backend, source, conn, how.min_size, depth, void)
    else:
        parts = apart = _parts(backend, source, conn, how, depth, void)
    found = COLUMNS_BY_NDIM[conn.ndim](parts, apart, spacing, void, axes)
    columns = {"image": parts.images(), "object": parts.numbers().astype("int64")}
    if not isinstance(source, Bits):
        columns["label"] = parts.labels()
    columns |= found.table(how.columns)._asdict()
    if raw is not None:
        from gpucurve.operations.objects.host_measures import measure_intensities

        values = chain.from_iterable(measure_intensities(parts, found.runs_on_host, raw))
        columns |= zip(intensity_columns(raw.shape[-1]), values, strict=True)
    return Table(columns)


def intensity_columns(channels: int) -> list[str]:
    endings = [""] if channels == 1 else [f"_{channel}" for channel in range(channels)]
    return [f"intensity_{name}{ending}" for name in STATISTICS for ending in endings]


def _parts(
    backend: Backend,
    source: Bits | Array,
    conn: Connectivity,
    how: Listing,
    depth: int | None,
    void: Bits | None,
) -> Components:
    if how.holes:
        parts = Components.of(backend, ~source, conn.background, depth)
        is_hole = ~parts.touches_border()
        if void is not None:
            is_hole &= ~parts.overlaps(void)
        return parts.only(is_hole & parts.at_least(how.min_size))
    parts = Components.of(backend, source, conn, depth)
    return parts.only(parts.at_least(how.min_size)) if how.min_size > 1 else parts


def _holes_of_labels(
    backend: Backend,
    labels: Array,
    conn: Connectivity,
    min_size: int,
    depth: int | None,
    void: Bits | None,
) -> tuple[Components, Components]:
    """As they lie in the maps, and in their planes. Both are in the maps' order of first pixels."""
    xp, planes = namespace(labels), Planes.of(backend, labels, conn.ndim, depth)
    gaps, is_hole = joined_gaps(backend, planes.runs, conn)
    if void is not None:
        is_hole &= ~planes.placed(gaps).overlaps(void)
    holes = gaps.only(is_hole & gaps.at_least(min_size))
    placed = planes.placed(holes)
    places = xp.argsort(xp.argsort(placed.first_pixels(), kind="stable"))
    holes = holes.grouped(places, len(places))
    placed = replace(placed, joined=holes.joined)
    images = placed.images()
    ranks = xp.arange(1, len(images) + 1) - xp.searchsorted(images, images)
    return replace(placed, joined=holes.joined._replace(ranks=ranks)), holes
