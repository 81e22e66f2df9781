"""What curves enclose, by each method, and with the repairs that real outlines need."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from gpucurve.arrays import Array, namespace
from gpucurve.backends.protocol import Backend
from gpucurve.bits import Bits
from gpucurve.components import Components
from gpucurve.connectivity import Connectivity
from gpucurve.operations.arguments import require_choice, require_count

METHODS = ("fill", "coloring", "ray", "ray-net", "coloring-net")
RAY_METHODS = ("ray", "ray-net")
RECURRENT_METHODS = ("coloring", "coloring-net")
SIDES = ("top", "bottom", "left", "right")


@dataclass(frozen=True)
class Enclosure:
    """How to decide what is inside. Raises ValueError for what the method cannot honour."""

    method: str = "fill"
    conn: Literal["auto", 4, 8] = "auto"
    steps: int | None = None
    max_hole: int | None = None
    close_gaps: int = 0
    walls: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        require_choice("method", self.method, METHODS)
        require_choice("conn", self.conn, ("auto", 4, 8))
        require_count("close_gaps", self.close_gaps, 0)
        for side in self.walls:
            require_choice("each of walls", side, SIDES)
        if set(self.walls) == set(SIDES):
            raise ValueError("walls on all four sides leave no outside")
        if self.steps is not None:
            require_count("steps", self.steps, 0)
            if self.method not in RECURRENT_METHODS:
                raise ValueError("steps needs the method coloring or coloring-net")
            if self.close_gaps:
                raise ValueError("steps cannot go with close_gaps, which fills twice")
        if self.max_hole is not None:
            require_count("max_hole", self.max_hole, 0)
            if self.method != "fill":
                raise ValueError("max_hole needs the method fill")
        if self.method in RAY_METHODS and (self.conn == 8 or self.close_gaps or self.walls):
            option = "conn 8" if self.conn == 8 else "close_gaps" if self.close_gaps else "walls"
            raise ValueError(
                f"{option} cannot go with the method {self.method}, which takes only closed "
                "4-connected curves; use the method fill"
            )


class Enclosed(NamedTuple):
    filled: Bits
    # Of the curves. With "auto" it may differ from image to image.
    conn: Connectivity
    # From the ray methods: the first fault of each image, which voids it.
    faults: Array | None = None


def enclose(backend: Backend, curves: Bits, how: Enclosure) -> Enclosed:
    conn = connectivity_of(backend, curves, 4 if how.method in RAY_METHODS else how.conn)
    if how.method == "ray":
        filled, faults = backend.ray(curves)
        return Enclosed(filled, conn, faults)
    if how.method == "ray-net":
        from gpucurve.networks import ray_inside

        inside = backend.pack(ray_inside(backend.unpack(curves)))
        return Enclosed(curves | inside, conn, backend.first_fault(curves))

    strokes = _with_walls(backend, curves, how.walls)
    if how.close_gaps:
        filled = _fill_across_gaps(backend, strokes, conn, how)
    else:
        filled = _fill(backend, strokes, conn, how, how.max_hole)
    return Enclosed(_without_walls(backend, filled, how.walls), conn)


def connectivity_of(backend: Backend, curves: Bits, conn: int | str) -> Connectivity:
    """With "auto", 4 for each image that is made only of digital Jordan curves, and else 8."""
    if conn == "auto":
        return Connectivity(2, ~backend.is_jordan(curves))
    return Connectivity.of(int(conn))


def are_thin(backend: Backend, shapes: Bits, width: int = 5) -> Array:
    """Whether each image is made of strokes that are on average narrower than `width`."""
    columns = shapes.words[:, 1:] & shapes.words[:, :-1] if shapes.height > 1 else shapes.words & 0
    # A stroke w wide has (w - 1) / w full 2×2 blocks a pixel. The 1 in 64 across words is left out.
    blocks = Bits(columns & columns >> 1, shapes.width)
    thin: Array = width * backend.area(blocks) < (width - 1) * backend.area(shapes)
    return thin


def _fill(
    backend: Backend, curves: Bits, conn: Connectivity, how: Enclosure, max_hole: int | None = None
) -> Bits:
    pixels = curves.height * curves.width
    steps = pixels if how.steps is None else min(int(how.steps), pixels)
    if how.method == "fill":
        if max_hole is None:
            return backend.fill(curves, conn)
        holes = Components.of(backend, ~curves, conn.background, wait=False)
        return curves | holes.paint(
            ~holes.touches_border() & (holes.sizes() <= min(max_hole, pixels))
        )
    if how.method == "coloring":
        return ~backend.color(~curves, conn.background, steps)

    from gpucurve.networks import coloring_outside

    images = backend.unpack(curves)
    corners = conn.corners_of_each(namespace(images), len(images))
    for number, chosen in ((4, ~corners), (8, corners)):
        if chosen.any():
            images[chosen] = ~coloring_outside(images[chosen], number, how.steps)
    return backend.pack(images)


def _fill_across_gaps(backend: Backend, strokes: Bits, conn: Connectivity, how: Enclosure) -> Bits:
    grown = grow(strokes, how.close_gaps)
    enclosed = _fill(backend, grown, conn, how) ^ grown
    filled = _fill(backend, grow(enclosed, how.close_gaps) | strokes, conn, how)
    if how.max_hole is None:
        return filled
    # Only now is each hole's size known. The holes of everything else are these holes.
    rest = ~(filled ^ strokes)
    return strokes | (_fill(backend, rest, conn, how, how.max_hole) ^ rest)


def grow(bits: Bits, radius: int) -> Bits:
    """Dilate by the disc x² + y² ≤ radius², one pair of its rows at a time."""
    radius = min(int(radius), bits.height + bits.width)
    grown = namespace(bits.words).zeros_like(bits.words)
    wide, reach = bits, 0
    for shift in range(min(radius, bits.height - 1), -1, -1):
        while reach < math.isqrt(radius**2 - shift**2):
            wide, reach = wide.widened(), reach + 1
        grown[:, shift:] |= wide.words[:, : bits.height - shift]
        grown[:, : bits.height - shift] |= wide.words[:, shift:]
    return Bits(grown, bits.width)


def _with_walls(backend: Backend, curves: Bits, walls: tuple[str, ...]) -> Bits:
    if not walls:
        return curves
    top, bottom, left, right = (int(side in walls) for side in SIDES)
    margins = ((0, 0), (top, bottom), (left, right))
    xp = namespace(curves.words)
    return backend.pack(xp.pad(backend.unpack(curves), margins, constant_values=True))


def _without_walls(backend: Backend, filled: Bits, walls: tuple[str, ...]) -> Bits:
    if not walls:
        return filled
    top, bottom, left, right = (int(side in walls) for side in SIDES)
    pixels = backend.unpack(filled)
    return backend.pack(pixels[:, top : filled.height - bottom, left : filled.width - right])
