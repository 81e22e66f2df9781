"""From outlines to numbered cells."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal, NamedTuple

from gpucurve.core.arrays import Array
from gpucurve.core.backend import Backend
from gpucurve.core.bits import Bits
from gpucurve.operations.arguments import (
    AnyConn,
    Images,
    as_batch,
    checked_max_hole,
    require_choice,
)
from gpucurve.operations.fill.enclosing import Enclosed, Enclosure, enclose
from gpucurve.operations.fill.regions import find_regions, spread
from gpucurve.operations.fill.segment import parse_walls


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

    Regions count from 1 in each image, in the order of their first pixels. They then grow through
    the strokes, a step to a neighbour under `conn` at a time. The lower number wins a tie, and
    strokes that none reaches stay 0.

    Parameters
    ----------
    curves
        Shape (..., height, width). Non-zero is curve.
    region
        "filled" shares out the strokes, and "inside" leaves them 0.
    close_gaps
        Bridge gaps of up to twice this many pixels, in the walls between regions too. A region
        with a neck as narrow as that is cut there.
    conn, max_hole, walls, even_odd, ndim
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
    backend: Backend, curves: Bits, how: Enclosure, region: str = "filled", depth: int | None = None
) -> Instances:
    """`instances` of (slices, height, width). With `how.ndim` 3, `depth` slices are a volume."""
    require_choice("region", region, ("filled", "inside"))
    # The limit is on each region, which is known only once they are split.
    enclosed = enclose(backend, curves, replace(how, max_hole=None), depth)
    if enclosed.bridges is not None:
        curves = curves | enclosed.bridges
    inside = enclosed.filled ^ curves
    cores = None if enclosed.cores is None else enclosed.cores & inside
    regions = find_regions(backend, inside, cores, enclosed.conn.background, depth)
    if how.max_hole is not None:
        regions = regions.only(regions.at_most(how.max_hole))
    numbers = regions.paint_values(regions.numbers())
    enclosed = enclosed._replace(filled=curves | regions.paint(regions.numbers() > 0))
    if region == "filled":
        numbers = spread(numbers, backend.unpack(curves), enclosed.conn, depth)
    return Instances(numbers, regions.counts(), enclosed)
