"""The inside of closed curves."""

from collections.abc import Iterable
from typing import Literal

from gpucurve.arrays import Array
from gpucurve.bits import Bits
from gpucurve.operations.arguments import Images, as_batch, require_choice
from gpucurve.operations.enclosing import Enclosure, enclose
from gpucurve.operations.jordan import explain_faults
from gpucurve.operations.label_filling import fill_labels

REGIONS = ("filled", "inside", "outside")


def segment(
    images: Images,
    method: str = "fill",
    conn: Literal["auto", 4, 8] = "auto",
    region: str = "filled",
    *,
    steps: int | None = None,
    max_hole: int | None = None,
    close_gaps: int = 0,
    walls: str | Iterable[str] = (),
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
        and 8 for any other.
    region
        "filled" is the curve with its inside, "inside" leaves the curve out, and "outside" is the
        rest.
    steps
        Stop the recurrence after exactly this many steps.
    max_hole
        Fill only holes of at most this many pixels.
    close_gaps
        Bridge gaps of up to twice this many pixels.
    walls
        Edges of the image that count as curve, such as "top,left".

    >>> segment([[0, 1, 0], [1, 0, 1], [0, 1, 0]], region="inside").astype(int).tolist()
    [[0, 0, 0], [0, 1, 0], [0, 0, 0]]
    """
    how = Enclosure(method, conn, steps, max_hole, close_gaps, parse_walls(walls))
    require_choice("region", region, REGIONS)
    with as_batch(images) as batch:
        backend, curves = batch.backend, batch.packed()
        filled, _, faults = enclose(backend, curves, how)
        # Queued first, as reading the faults waits for the device.
        masks = backend.unpack(select_region(curves, filled, region))
        if faults is not None:
            for index, cause in explain_faults(backend, curves, faults).items():
                raise ValueError(f"{batch.describe(index)}: {cause}; use method='fill'")
        return batch.shaped(masks)


def segment_labels(
    labels: Images,
    conn: Literal["auto", 4, 8] = "auto",
    *,
    max_hole: int | None = None,
    close_gaps: int = 0,
    walls: str | Iterable[str] = (),
) -> Array:
    """Give each zero pixel of one label map the innermost label that encloses it.

    Labelled pixels never change. The options are those of `segment`.

    >>> segment_labels([[1, 1, 1, 2], [1, 0, 1, 2], [1, 1, 1, 0]]).tolist()
    [[1, 1, 1, 2], [1, 1, 1, 2], [1, 1, 1, 0]]
    """
    how = Enclosure("fill", conn, None, max_hole, close_gaps, parse_walls(walls))
    with as_batch(labels, ndim=2) as batch:
        return fill_labels(batch.backend, batch.pixels[0], how)[0]


def select_region(curves: Bits, filled: Bits, region: str) -> Bits:
    if region == "inside":
        return filled ^ curves
    return ~filled if region == "outside" else filled


def parse_walls(walls: str | Iterable[str]) -> tuple[str, ...]:
    sides = walls.replace(",", " ").split() if isinstance(walls, str) else walls
    if not isinstance(sides, Iterable):
        raise ValueError(f"walls must name sides, such as 'top,left', not {walls!r}")
    return tuple(sorted(set(sides)))
