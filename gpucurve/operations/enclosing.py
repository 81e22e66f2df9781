"""What curves enclose, by each method, and with the repairs that real outlines need."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from gpucurve.arrays import Array, namespace
from gpucurve.backends.protocol import Backend
from gpucurve.bits import Bits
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
    # For each image, whether the curve was taken as 4-connected and its background as 8-connected.
    diagonal: Array
    # From the ray methods: the first fault of each image, which voids it.
    faults: Array | None = None


def enclose(backend: Backend, curves: Bits, how: Enclosure) -> Enclosed:
    diagonal = background_is_diagonal(backend, curves, 4 if how.method in RAY_METHODS else how.conn)
    if how.method == "ray":
        filled, faults = backend.ray(curves)
        return Enclosed(filled, diagonal, faults)
    if how.method == "ray-net":
        from gpucurve.networks import ray_inside

        inside = backend.pack(ray_inside(backend.unpack(curves)))
        return Enclosed(curves | inside, diagonal, backend.first_fault(curves))

    strokes = _with_walls(backend, curves, how.walls)
    if how.close_gaps:
        filled = _fill_across_gaps(backend, strokes, diagonal, how)
    else:
        filled = _fill(backend, strokes, diagonal, how, how.max_hole)
    return Enclosed(_without_walls(backend, filled, how.walls), diagonal)


def background_is_diagonal(backend: Backend, curves: Bits, conn: int | str) -> Array:
    if conn == "auto":
        return backend.is_jordan(curves)
    diagonal: Array = namespace(curves.words).full(len(curves), conn == 4)
    return diagonal


def are_thin(backend: Backend, shapes: Bits, width: int = 5) -> Array:
    """Whether each image is made of strokes that are on average narrower than `width`."""
    columns = shapes.words[:, 1:] & shapes.words[:, :-1] if shapes.height > 1 else shapes.words & 0
    # A stroke w wide has (w - 1) / w full 2×2 blocks a pixel. The 1 in 64 across words is left out.
    blocks = Bits(columns & columns >> 1, shapes.width)
    thin: Array = width * backend.area(blocks) < (width - 1) * backend.area(shapes)
    return thin


def _fill(
    backend: Backend, curves: Bits, diagonal: Array, how: Enclosure, max_hole: int | None = None
) -> Bits:
    pixels = curves.height * curves.width
    steps = pixels if how.steps is None else min(int(how.steps), pixels)
    if how.method == "fill":
        limit = None if max_hole is None else min(int(max_hole), pixels)
        return backend.fill(curves, diagonal, limit)
    if how.method == "coloring":
        return ~backend.color(~curves, diagonal, steps)

    from gpucurve.networks import coloring_outside

    images = backend.unpack(curves)
    for conn, chosen in ((4, diagonal), (8, ~diagonal)):
        if chosen.any():
            images[chosen] = ~coloring_outside(images[chosen], conn, how.steps)
    return backend.pack(images)


def _fill_across_gaps(backend: Backend, strokes: Bits, diagonal: Array, how: Enclosure) -> Bits:
    grown = grow(strokes, how.close_gaps)
    enclosed = _fill(backend, grown, diagonal, how) ^ grown
    filled = _fill(backend, grow(enclosed, how.close_gaps) | strokes, diagonal, how)
    if how.max_hole is None:
        return filled
    # Only now is each hole's size known. The holes of everything else are these holes.
    rest = ~(filled ^ strokes)
    return strokes | (_fill(backend, rest, diagonal, how, how.max_hole) ^ rest)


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
