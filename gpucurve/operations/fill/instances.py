"""From outlines to numbered cells."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.backend import KEY_STEP, Backend
from gpucurve.core.bits import Bits
from gpucurve.core.components import Components
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.runs import Grid, Runs
from gpucurve.operations.arguments import (
    AnyConn,
    Images,
    as_batch,
    checked_max_hole,
    require_choice,
)
from gpucurve.operations.fill.enclosing import Enclosed, Enclosure, enclose
from gpucurve.operations.fill.segment import parse_walls
from gpucurve.operations.fill.thinning import THINNING_ROUNDS
from gpucurve.operations.morphology import grow, grow_square

# The number of all background that is no cell. It is the greatest, so it loses every tie.
NO_CELL = 2**31 - 1
# A key that no step has reached.
UNREACHED = 2**29 * KEY_STEP
# What juts from a wall by at most this many of its half widths is a corner of it.
CORNER_REACH = 3


class Instances(NamedTuple):
    """int32 `numbers` of shape (slices, height, width), and each image's count of `objects`."""

    numbers: Array
    objects: Array
    # As `enclose` gives it, with only the numbered regions filled.
    enclosed: Enclosed


def instances(
    curves: Images,
    conn: Literal["auto"] | AnyConn = "auto",
    region: str = "filled",
    *,
    max_hole: int | Literal["all"] | None = None,
    close_gaps: int = 0,
    walls: str | Iterable[str] = (),
    even_odd: bool = False,
    ndim: int = 2,
) -> Array:
    """Give each enclosed region its own number. Returns int32 in the shape of `curves`.

    Regions count from 1 in each image, in the order of their first pixels. Each gets its own wall:
    a wall between two is split down its middle, where the lower number wins a tie, and an outer
    wall is given whole. Strokes that lead away from every region stay 0.

    Parameters
    ----------
    curves
        Shape (..., height, width). Non-zero is curve.
    region
        "filled" shares out the strokes, and "inside" leaves them 0.
    close_gaps
        Bridge gaps of up to twice this many pixels, in the walls between regions too.
    walls
        As for `segment`, but all four may be given, so that regions cut by the edge count.
    conn, max_hole, even_odd, ndim
        As for `segment`.

    >>> instances([[1, 1, 1, 1, 1], [1, 0, 1, 0, 1], [1, 1, 1, 1, 1]])[1].tolist()
    [1, 1, 1, 2, 2]
    """
    limit = checked_max_hole(max_hole)
    how = Enclosure("fill", conn, None, limit, close_gaps, parse_walls(walls), even_odd, ndim)
    with as_batch(curves, item_axes=ndim) as batch:
        found = number_regions(batch.backend, batch.packed(), how, region, batch.depth)
        return batch.like_input(found.numbers)


def number_regions(
    backend: Backend,
    curves: Bits,
    how: Enclosure,
    region: str = "filled",
    depth: int | None = None,
    void: Bits | None = None,
) -> Instances:
    """`instances` of (slices, height, width). With `how.ndim` 3, `depth` slices are a volume."""
    require_choice("region", region, ("filled", "inside"))
    # The limit is on each region, which is known only once they are split.
    enclosed = enclose(backend, curves, replace(how, max_hole=None), depth)
    inside, bridges = enclosed.filled ^ curves, enclosed.bridges
    if void is not None:
        inside = inside & ~void
    cells = inside
    if bridges is not None:
        cells = _between_bridges(backend, curves, inside, enclosed, how.close_gaps)
        bridges = inside & ~cells
    regions = Components.of(backend, cells, enclosed.conn.background, depth)
    if how.max_hole is not None:
        regions = regions.only(regions.at_most(how.max_hole))
    numbers = regions.paint_values(regions.numbers())

    walls = curves if bridges is None else curves | bridges
    if region == "filled" or bridges is not None:
        grid = regions.runs.grid
        pixels = _strokes_beside(backend, walls, inside, grid).flat_pixels()
        _share_walls(backend, numbers.reshape(grid), pixels, len(regions))
        if region == "inside":
            numbers *= backend.unpack(~curves)
    if how.max_hole is not None:
        enclosed = enclosed._replace(filled=curves | backend.pack(numbers))
    return Instances(numbers, regions.counts(), enclosed)


def _between_bridges(
    backend: Backend, curves: Bits, inside: Bits, enclosed: Enclosed, radius: int
) -> Bits:
    """The inside without the bridges and their pockets. A cell that was closed is never lost."""
    assert enclosed.bridges is not None
    regions = Components.of(backend, inside & ~enclosed.bridges, enclosed.conn.background)
    cells = regions.paint(~_are_pockets(regions, curves, enclosed.bridges, radius))
    drawn = Components.of(backend, ~curves, enclosed.conn.background)
    are_lost = ~drawn.overlaps(cells | ~enclosed.filled)
    return cells | (drawn.paint(are_lost) & inside)


def _are_pockets(regions: Components, curves: Bits, bridges: Bits, radius: int) -> Array:
    """Whether each is only a part of a gap, between two bridges that cross it."""
    walls = curves | bridges

    def fit(reach: int) -> Array:
        is_narrow = ~regions.overlaps(~grow(walls, reach))
        fits: Array = is_narrow & ~regions.overlaps(~grow_square(bridges, min(2 * reach, 63)))
        return fits

    may_be = regions.overlaps(grow_square(bridges, 1))
    pockets: Array = may_be & fit(radius)
    # An eraser leaves hollow ends, and so a pocket that is as wide as their stroke.
    for half_width in range(radius, THINNING_ROUNDS):
        middles = ~grow(~curves, half_width)
        may_be &= ~pockets & regions.overlaps(grow_square(middles, 2 * half_width))
        if not may_be.any():
            break
        pockets |= may_be & fit(half_width + 2)
    return pockets


def _strokes_beside(backend: Backend, walls: Bits, inside: Bits, grid: Grid) -> Runs:
    """The whole strokes that touch an inside. The rest may be most of a drawing."""
    conn = Connectivity.of(8 if grid.depth == 1 else 26)
    strokes = Components.of(backend, walls, conn, grid.depth)
    return strokes.runs_of(strokes.overlaps(inside.grown(grid.depth, corners=True)))


def _share_walls(backend: Backend, numbers: Array, pixels: Array, most: int) -> None:
    """Grow `numbers` of up to `most` into the walls' `pixels`, across edges and corners.

    They are int32 (images, depth, height, width), and change in place.
    """
    xp, flat, cells = namespace(numbers), numbers.reshape(-1), most + 1
    if not most or not len(pixels):
        return
    if cells + len(pixels) > NO_CELL:
        raise MemoryError("there are too many pixels of wall to number")
    # A key is the steps taken, and then who took them. Each cell has one, and each pixel of a wall.
    keys = xp.arange(cells + len(pixels))
    found = keys[cells:]
    flat[pixels] = found

    # Each pixel goes to the nearest background. That leaves out the outer half of an outer wall.
    keys[:1], found[:] = NO_CELL, UNREACHED
    backend.spread(numbers, pixels, keys)
    owners = found.astype(np.int32)
    outer = xp.flatnonzero(owners == NO_CELL)
    if not len(outer):
        flat[pixels] = owners
        return
    steps = (found // KEY_STEP).astype(np.int32)
    steps[outer] = owners[outer] = 0

    # A pixel that took n steps to reach is n from the wall's far side. Now keys count steps beyond.
    deepest = int(steps.max())
    beyond_any = (CORNER_REACH * deepest + 1) * KEY_STEP
    xp.multiply(steps, np.int64(-KEY_STEP), out=found)
    found += xp.arange(len(pixels), dtype=np.int32)
    keys[:cells], found[outer] = beyond_any, beyond_any + outer
    backend.spread(numbers, pixels[outer], keys)
    reached = found[outer]
    beyond, source = reached // KEY_STEP, reached.astype(np.int32)
    owners[outer] = owners[source]

    # What goes far beyond is another stroke, and is given up all the way back to the wall.
    keys[:] = UNREACHED
    is_far = beyond > CORNER_REACH * steps[source]
    found[outer[is_far]] = 0
    backend.spread(numbers, pixels[outer[(beyond > 0) & ~is_far]], keys)
    owners *= found == UNREACHED
    flat[pixels] = owners
