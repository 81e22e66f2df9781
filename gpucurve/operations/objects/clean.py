"""Drop unwanted objects, and fill small holes."""

from dataclasses import dataclass
from numbers import Real
from typing import Generic, Literal, NamedTuple, TypeVar

import numpy as np

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.backend import Backend
from gpucurve.core.bits import Bits
from gpucurve.core.components import Components
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.errors import OptionError
from gpucurve.core.label_planes import Planes, holes_of
from gpucurve.core.runs import sum_by
from gpucurve.operations.arguments import (
    AnyConn,
    Images,
    as_batch,
    checked_conn,
    checked_max_hole,
    require_count,
)
from gpucurve.operations.fill.enclosing import small_holes
from gpucurve.operations.fill.label_filling import paint_labels

Pixels = TypeVar("Pixels", Bits, Array)


@dataclass(frozen=True)
class Cleaning:
    """The options of `clean`. Raises OptionError for a wrong one."""

    max_hole: int | Literal["all"] = 0
    clear_border: bool = False
    min_size: int = 0
    keep_largest: int | None = None

    def __post_init__(self) -> None:
        if checked_max_hole(self.max_hole) is None and self.max_hole != "all":
            raise OptionError("{max_hole} must be a whole number or 'all', not None")
        require_count("min_size", self.min_size, 0)
        if self.keep_largest is not None:
            require_count("keep_largest", self.keep_largest, 1)

    @property
    def drops_objects(self) -> bool:
        return bool(self.clear_border) or self.min_size > 1 or self.keep_largest is not None

    @property
    def hole_limit(self) -> int | None:
        return None if self.max_hole == "all" else self.max_hole


class Cleaned(NamedTuple, Generic[Pixels]):
    """The masks or label maps, and two int64 counts for each image."""

    pixels: Pixels
    holes_filled: Array
    objects_removed: Array


def clean(
    images: Images,
    conn: AnyConn | None = None,
    max_hole: int | Literal["all"] = 0,
    clear_border: bool = False,
    min_size: int = 0,
    keep_largest: int | None = None,
    *,
    ndim: int = 2,
) -> Array:
    """Drop objects, and then fill holes. Returns bools in the shape of `images`.

    The steps run in this order: `clear_border`, `min_size`, `keep_largest`, `max_hole`.

    Parameters
    ----------
    images
        Shape (..., height, width). Non-zero is foreground.
    conn
        The objects' connectivity: 4 or 8 (the default), and in volumes 6 or 26 (the default).
        Holes have the other one.
    max_hole
        Fill the holes of at most this many pixels, or "all".
    clear_border
        Drop the objects that touch the border.
    min_size
        Drop the objects of fewer pixels.
    keep_largest
        Keep only this many objects in each image. The earlier wins a tie.
    ndim
        3 makes the last three axes a volume.

    >>> clean([[1, 0, 1, 1]], min_size=2).astype(int).tolist()
    [[0, 0, 1, 1]]
    """
    number = checked_conn(conn, ndim)
    how = Cleaning(max_hole, clear_border, min_size, keep_largest)
    with as_batch(images, item_axes=ndim, either_way=keep_largest is None) as batch:
        cleaned = clean_bits(batch.backend, batch.packed(), number, how, batch.depth, count=False)
        return batch.like_input(batch.backend.unpack(cleaned.pixels))


def clean_labels(
    labels: Images,
    conn: AnyConn | None = None,
    max_hole: int | Literal["all"] = 0,
    clear_border: bool = False,
    min_size: int = 0,
    keep_largest: int | None = None,
    *,
    ignore: float | None = None,
    ndim: int = 2,
) -> Array:
    """`clean` each non-zero value as if it were alone. Returns maps of the same shape and type.

    A hole's size includes other labels in it. They stay, and its zeros go to the innermost label
    round them.

    Parameters
    ----------
    labels
        Shape (..., height, width). Each non-zero value is a label.
    conn, max_hole, clear_border, min_size, keep_largest, ndim
        As for `clean`. Sizes are in pixels, and `keep_largest` counts within each label.
    ignore
        The value of void pixels. They count as background, and keep their value.

    >>> clean_labels([[5, 5, 0, 5, 2]], keep_largest=1).tolist()
    [[5, 5, 0, 0, 2]]
    """
    number = checked_conn(conn, ndim)
    how = Cleaning(max_hole, clear_border, min_size, keep_largest)
    if ignore is not None and not isinstance(ignore, Real):
        raise OptionError("{ignore} must be one number, not {it!r}", it=ignore)
    with as_batch(labels, item_axes=ndim) as batch:
        given = maps = batch.label_maps()
        if ignore is not None:
            void = given == ignore
            maps = given.copy()
            maps[void] = 0
        cleaned = clean_label_maps(batch.backend, maps, number, how, batch.depth).pixels
        if ignore is not None:
            cleaned = namespace(cleaned).where(void, given, cleaned)
        return batch.like_input(cleaned)


def clean_bits(
    backend: Backend,
    masks: Bits,
    conn: int,
    how: Cleaning,
    depth: int | None = None,
    *,
    count: bool = True,
) -> Cleaned[Bits]:
    """`clean` of (slices, height, width). With `conn` 6 or 26, each `depth` slices are a volume.

    Without `count` both counts are left at zero, and a GPU is not waited for.
    """
    connectivity = Connectivity.of(conn)
    images = len(masks) if connectivity.ndim == 2 else len(masks) // (depth or len(masks))
    filled, removed = namespace(masks.words).zeros((2, images), np.int64)
    if how.drops_objects:
        parts = Components.of(backend, masks, connectivity, depth, wait=count)
        kept = _kept(parts, how)
        masks = parts.paint(kept)
        if count:
            removed = parts.count(~kept)
    if how.max_hole == "all" and connectivity.ndim == 2:
        if count:
            filled = backend.count_holes(masks, connectivity)
        masks = backend.fill(masks, connectivity)
    elif how.max_hole:
        parts = Components.of(backend, ~masks, connectivity.background, depth, wait=count)
        holes = small_holes(parts, how.hole_limit)
        masks = masks | parts.paint(holes)
        if count:
            filled = parts.count(holes)
    return Cleaned(masks, filled, removed)


def clean_label_maps(
    backend: Backend, labels: Array, conn: int, how: Cleaning, depth: int | None = None
) -> Cleaned[Array]:
    """`clean_labels` of (slices, height, width), with `conn` and `depth` as in `clean_bits`.

    A hole counts as filled if its label gained a pixel in it.
    """
    connectivity = Connectivity.of(conn)
    planes = Planes.of(backend, labels, connectivity.ndim, depth)
    removed = namespace(labels).zeros(planes.grid.images, np.int64)
    if how.drops_objects:
        parts = Components.of_runs(backend, planes.runs, connectivity)
        kept = _kept(parts, how)
        planes = planes._replace(runs=parts.runs_of(kept))
        removed = sum_by(planes.image[parts.images()[~kept]], planes.grid.images)
    if how.max_hole:
        holes = holes_of(backend, planes.runs, connectivity)
    else:
        holes = planes.runs[namespace(labels).arange(0)]
    return Cleaned(*paint_labels(backend, planes, holes, connectivity, how.hole_limit), removed)


def _kept(parts: Components, how: Cleaning) -> Array:
    if how.min_size <= 1 and how.keep_largest is None:
        return ~parts.touches_border()
    sizes = parts.sizes()
    kept: Array = sizes >= min(how.min_size, 2**62)
    if how.clear_border:
        kept &= ~parts.touches_border()
    if how.keep_largest is None:
        return kept
    return parts.largest(namespace(sizes).where(kept, sizes, 0), how.keep_largest)
