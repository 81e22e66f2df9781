"""The inside of closed curves."""

from collections.abc import Iterable
from typing import Literal

from gpucurve.core.arrays import Array
from gpucurve.core.bits import Bits
from gpucurve.core.errors import OptionError
from gpucurve.operations.arguments import (
    AnyConn,
    Batch,
    Images,
    as_batch,
    checked_max_hole,
    require_choice,
)
from gpucurve.operations.fill.enclosing import Enclosure, enclose
from gpucurve.operations.fill.jordan import explain_faults
from gpucurve.operations.fill.label_filling import fill_labels

REGIONS = ("filled", "inside", "outside")


def segment(
    images: Images,
    method: str = "fill",
    conn: Literal["auto"] | AnyConn = "auto",
    region: str = "filled",
    *,
    steps: int | None = None,
    max_hole: int | Literal["all"] | None = None,
    close_gaps: int = 0,
    walls: str | Iterable[str] = (),
    even_odd: bool = False,
    ndim: int = 2,
) -> Array:
    """Find what the curves of each image enclose. Returns bools in the shape of `images`.

    Parameters
    ----------
    images
        Shape (..., height, width). Non-zero is curve.
    method
        "fill" (union-find) and "coloring" (the recurrence) give the same result on any image.
        "ray" is even-odd, and raises ValueError unless every image is made of digital Jordan
        curves. "coloring-net" and "ray-net" run the same as ReLU networks.
    conn
        The curve's connectivity. "auto" takes 4 for an image made only of digital Jordan curves,
        and 8 for any other. Volumes take 6 or 26, and "auto" is 26.
    region
        "filled" is the curve with its inside, "inside" leaves the curve out, and "outside" is the
        rest.
    steps
        Stop the recurrence after exactly this many steps.
    max_hole
        Fill only holes of at most this many pixels. "all" and None set no limit.
    close_gaps
        Bridge gaps of up to twice this many pixels, from where a stroke ends.
    walls
        Edges of the image that count as curve, such as "top,left".
    even_odd
        Fill only the regions that take an odd number of crossings, at the fewest, to reach from
        outside. Strokes may have any width, and those that touch are one.
    ndim
        3 makes the last three axes a volume. That needs "fill", and no `close_gaps` or `walls`.

    >>> segment([[0, 1, 0], [1, 0, 1], [0, 1, 0]], region="inside").astype(int).tolist()
    [[0, 0, 0], [0, 1, 0], [0, 0, 0]]
    """
    limit = checked_max_hole(max_hole)
    how = Enclosure(method, conn, steps, limit, close_gaps, parse_walls(walls), even_odd, ndim)
    how.require_outside()
    require_choice("region", region, REGIONS)
    either_way = method == "fill" and not (how.walls or even_odd or close_gaps)
    with as_batch(images, item_axes=ndim, either_way=either_way) as batch:
        backend, curves = batch.backend, batch.packed()
        if method == "ray-net":
            _refuse_faults(batch, curves, backend.first_fault(curves))
        enclosed = enclose(backend, curves, how, batch.depth)
        # Queued first, as reading the faults waits for the device.
        masks = backend.unpack(select_region(curves, enclosed.filled, region))
        if enclosed.faults is not None:
            _refuse_faults(batch, curves, enclosed.faults)
        return batch.like_input(masks)


def segment_labels(
    labels: Images,
    conn: Literal["auto"] | AnyConn = "auto",
    *,
    max_hole: int | Literal["all"] | None = None,
    close_gaps: int = 0,
    walls: str | Iterable[str] = (),
    ndim: int = 2,
) -> Array:
    """Give each zero pixel the innermost label that encloses it: the one whose hole is smallest.

    The result has the shape and type of `labels`. Labelled pixels never change.

    Parameters
    ----------
    labels
        Shape (..., height, width). Each non-zero value is a label.
    conn, max_hole, close_gaps, walls, ndim
        As for `segment`, with sizes in pixels. They apply to each label as if it were alone.

    >>> segment_labels([[1, 1, 1, 2], [1, 0, 1, 2], [1, 1, 1, 0]]).tolist()
    [[1, 1, 1, 2], [1, 1, 1, 2], [1, 1, 1, 0]]
    """
    limit = checked_max_hole(max_hole)
    how = Enclosure("fill", conn, None, limit, close_gaps, parse_walls(walls), ndim=ndim)
    how.require_outside()
    with as_batch(labels, item_axes=ndim, either_way=not (how.walls or close_gaps)) as batch:
        return batch.like_input(fill_labels(batch.backend, batch.label_maps(), how, batch.depth)[0])


def _refuse_faults(batch: Batch, curves: Bits, faults: Array) -> None:
    for index, cause in explain_faults(batch.backend, curves, faults).items():
        raise ValueError(f"{batch.describe(index)}: {cause}; use method='fill'")


def select_region(curves: Bits, filled: Bits, region: str) -> Bits:
    """One of `REGIONS`, from curves and their filled masks."""
    if region == "inside":
        return filled ^ curves
    return ~filled if region == "outside" else filled


def parse_walls(walls: str | Iterable[str]) -> tuple[str, ...]:
    """The sides in sorted order.

    >>> parse_walls("top,left")
    ('left', 'top')
    """
    sides = walls.replace(",", " ").split() if isinstance(walls, str) else walls
    if not isinstance(sides, Iterable):
        raise OptionError("{walls} must name sides, such as 'top,left', not {it!r}", it=walls)
    return tuple(sorted(set(sides)))
