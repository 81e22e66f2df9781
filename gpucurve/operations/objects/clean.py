"""Drop unwanted objects, and fill small holes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from gpucurve.core.arrays import Array, as_unsigned, namespace
from gpucurve.core.backend import Backend
from gpucurve.core.bits import Bits
from gpucurve.core.components import Components
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.errors import OptionError
from gpucurve.core.label_gaps import joined_gaps
from gpucurve.core.label_planes import Planes, fill_holes
from gpucurve.core.label_runs import plain_labels
from gpucurve.core.runs import Grid, sum_by
from gpucurve.core.table import Table
from gpucurve.operations.arguments import (
    AnyConn,
    Images,
    Values,
    as_batch,
    checked_conn,
    checked_max_hole,
    has_value,
    require_count,
)

COUNTS = ("holes_filled", "objects_removed")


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
    label: Values = None,
    ignore: Values = None,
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
    label
        One label to clean, or several. The others stay as they are.
    ignore
        The value, or values, of void pixels, which stay. Background that touches one is no hole.
        Where void reaches the border, so does an object beside it.

    >>> clean_labels([[5, 5, 0, 5, 2]], keep_largest=1).tolist()
    [[5, 5, 0, 0, 2]]
    """
    number = checked_conn(conn, ndim)
    how = Cleaning(max_hole, clear_border, min_size, keep_largest)
    picked = None if label is None else np.ravel(label)
    if picked is not None and picked.dtype.kind not in "biuf":
        raise OptionError("{label} must be a number, or several, not {it!r}", it=label)
    with as_batch(labels, item_axes=ndim) as batch:
        backend, given = batch.backend, batch.label_maps()
        maps, void = given, None
        if ignore is not None:
            is_void = has_value(given, "ignore", ignore)
            maps, void = given.copy(), backend.pack(is_void)
            maps[is_void] = 0
        cleaned = clean_label_maps(backend, maps, number, how, batch.depth, void, picked).pixels
        if ignore is not None:
            namespace(cleaned).copyto(cleaned, given, where=is_void)
        return batch.like_input(cleaned)


def clean_bits(
    backend: Backend,
    masks: Bits,
    conn: int,
    how: Cleaning,
    depth: int | None = None,
    void: Bits | None = None,
    *,
    count: bool = True,
) -> Table:
    """`clean` of (slices, height, width): the `pixels`, and `COUNTS` for each image.

    With `conn` 6 or 26, each `depth` slices are a volume, or by default all. Void must be
    background. Without `count` both counts are left at zero, and a GPU is not waited for.
    """
    connectivity = Connectivity.of(conn)
    images = Grid.of(masks.shape, connectivity.ndim, depth).images
    filled, removed = namespace(masks.words).zeros((2, images), np.int64)
    if how.drops_objects:
        parts = Components.of(backend, masks, connectivity, depth, wait=count)
        kept = _kept(parts, how, void)
        masks = parts.paint(kept)
        if count:
            removed = parts.count(~kept)
    if how.max_hole == "all" and connectivity.ndim == 2 and void is None:
        if count:
            filled = backend.count_holes(masks, connectivity)
        masks = backend.fill(masks, connectivity)
    elif how.max_hole:
        parts = Components.of(backend, ~masks, connectivity.background, depth, wait=count)
        holes = ~parts.touches_border() & _may_be_filled(parts, parts.sizes(), how, void)
        masks = masks | parts.paint(holes)
        if count:
            filled = parts.count(holes)
    return _cleaned(masks, filled, removed)


def clean_label_maps(
    backend: Backend,
    labels: Array,
    conn: int,
    how: Cleaning,
    depth: int | None = None,
    void: Bits | None = None,
    picked: Sequence[float] | Array | None = None,
) -> Table:
    """`clean_bits` for each label, or only the `picked`. Void must be 0.

    A hole counts as filled if its label gained a pixel in it.
    """
    xp, connectivity = namespace(labels), Connectivity.of(conn)
    images = Grid.of(labels.shape, connectivity.ndim, depth).images
    filled, removed = xp.zeros((2, images), np.int64)
    if how.drops_objects:
        parts = Components.of(backend, labels, connectivity, depth)
        kept = _kept(parts, how, void)
        if picked is not None:
            kept |= ~xp.isin(parts.labels(), xp.asarray(picked))
        pixels, removed = parts.paint_values(parts.labels_of(kept)), parts.count(~kept)
    else:
        pixels = plain_labels(labels).copy(order="C")
    if how.max_hole:
        planes = Planes.of(backend, pixels, connectivity.ndim, depth)
        gaps, is_hole = joined_gaps(backend, planes.runs, connectivity)
        gaps, sizes = planes.placed(gaps), gaps.sizes()
        chosen = is_hole & _may_be_filled(gaps, sizes, how, void)
        if picked is not None:
            chosen &= xp.isin(gaps.labels(), xp.asarray(picked))
        filled = sum_by(gaps.images(), images, fill_holes(pixels, gaps, chosen, sizes))
    return _cleaned(pixels, filled, removed)


def clean_merged_labels(
    backend: Backend,
    labels: Array,
    conn: int,
    how: Cleaning,
    depth: int | None = None,
    void: Bits | None = None,
) -> Table:
    """`clean_bits` of all labels as one mask. What stays keeps its label. Void must be 0.

    A filled hole takes the label on the left of its first pixel.
    """
    connectivity, dropping = Connectivity.of(conn), replace(how, max_hole=0)
    masks, filled, removed = clean_bits(backend, backend.pack(labels), conn, dropping, depth, void)
    pixels = labels * backend.unpack(masks)
    if how.max_hole:
        parts = Components.of(backend, ~masks, connectivity.background, depth)
        holes = ~parts.touches_border() & _may_be_filled(parts, parts.sizes(), how, void)
        grid = parts.runs.grid
        z, y, x = grid.coordinates(parts.first_pixels())
        pixels += parts.paint_values(pixels[parts.images() * grid.depth + z, y, x - 1] * holes)
        filled = parts.count(holes)
    return _cleaned(pixels, filled, removed)


def _cleaned(pixels: Bits | Array, *counts: Array) -> Table:
    return Table({"pixels": pixels} | dict(zip(COUNTS, counts, strict=True)))


def _may_be_filled(holes: Components, sizes: Array, how: Cleaning, void: Bits | None) -> Array:
    small: Array = sizes <= (2**62 if how.max_hole == "all" else min(how.max_hole, 2**62))
    return small if void is None else small & ~holes.overlaps(void)


def _kept(parts: Components, how: Cleaning, void: Bits | None) -> Array:
    if how.min_size <= 1 and how.keep_largest is None:
        return ~parts.touches_border(void)
    sizes = parts.sizes()
    kept: Array = sizes >= min(how.min_size, 2**62)
    if how.clear_border:
        kept &= ~parts.touches_border(void)
    if how.keep_largest is None:
        return kept
    if parts.run_labels is None:
        return parts.largest(sizes * kept, how.keep_largest)
    return kept & _largest_of_each_label(parts, sizes * kept, min(how.keep_largest, len(parts)))


def _largest_of_each_label(parts: Components, sizes: Array, count: int) -> Array:
    xp = namespace(sizes)
    keys = xp.stack([-sizes, as_unsigned(parts.labels()).astype(np.int64), parts.images()])
    order = xp.lexsort(keys)
    _, labels, images = keys.take(order, axis=1)
    # In this order, a part is beaten if the one `count` places before it has its label and image.
    largest: Array = xp.ones(len(parts), bool)
    earlier = slice(len(parts) - count)
    largest[order[count:]] = (labels[count:] != labels[earlier]) | (
        images[count:] != images[earlier]
    )
    return largest
