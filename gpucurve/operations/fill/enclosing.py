"""What curves enclose, by each method, and with the repairs that real outlines need."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.backend import NO_FAULT, Backend
from gpucurve.core.bits import Bits
from gpucurve.core.components import Components
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.errors import OptionError
from gpucurve.operations.arguments import AnyConn, checked_conn, require_choice, require_count
from gpucurve.operations.fill.even_odd import odd_regions
from gpucurve.operations.fill.gaps import Bridges, diagonal_steps, find_bridges
from gpucurve.operations.morphology import grow_square

METHODS = ("fill", "coloring", "ray", "ray-net", "coloring-net")
RAY_METHODS = ("ray", "ray-net")
RECURRENT_METHODS = ("coloring", "coloring-net")
SIDES = ("top", "bottom", "left", "right")


@dataclass(frozen=True)
class Enclosure:
    """How to decide what is inside: the options of `segment`.

    Raises OptionError for what the method cannot honour.
    """

    method: str = "fill"
    conn: Literal["auto"] | AnyConn = "auto"
    steps: int | None = None
    max_hole: int | None = None
    close_gaps: int = 0
    walls: tuple[str, ...] = ()
    even_odd: bool = False
    ndim: int = 2

    def __post_init__(self) -> None:
        require_choice("method", self.method, METHODS)
        require_choice("ndim", self.ndim, (2, 3))
        if self.conn != "auto":
            checked_conn(self.conn, self.ndim)
        require_count("close_gaps", self.close_gaps, 0)
        for side in self.walls:
            require_choice("walls", side, SIDES)
        if self.steps is not None:
            require_count("steps", self.steps, 0)
            if self.method not in RECURRENT_METHODS:
                raise OptionError("{steps} needs {method} coloring or coloring-net")
            if self.close_gaps:
                raise OptionError("{steps} cannot go with {close_gaps}, which fills twice")
        if self.max_hole is not None:
            require_count("max_hole", self.max_hole, 0)
            if self.method != "fill":
                raise OptionError("{max_hole} needs {method} fill")
        if self.even_odd and self.method != "fill":
            raise OptionError("{even_odd} needs {method} fill")

        repairs = ["{" + name + "}" for name in ("close_gaps", "walls") if getattr(self, name)]
        if self.ndim == 3 and self.method != "fill":
            raise OptionError("{method} {name} takes only 2-D images; use fill", name=self.method)
        if self.ndim == 3 and repairs:
            raise OptionError(repairs[0] + " works only on 2-D images, not on volumes")
        if self.method in RAY_METHODS and (self.conn == 8 or repairs):
            raise OptionError(
                ("{conn} 8" if self.conn == 8 else repairs[0])
                + " cannot go with {method} {name}, which takes only closed 4-connected curves;"
                " use {method} fill",
                name=self.method,
            )

    def require_outside(self) -> None:
        """Within four walls everything is filled, which is of use only for numbering regions."""
        if set(self.walls) == set(SIDES):
            raise OptionError("{walls} on all four sides leave no outside, and are for {instances}")

    @property
    def fixed_conn(self) -> Connectivity:
        """The connectivity where it does not depend on the image."""
        if self.method in RAY_METHODS:
            return Connectivity.of(4)
        return Connectivity.of(checked_conn(None if self.conn == "auto" else self.conn, self.ndim))


class Enclosed(NamedTuple):
    """What `enclose` found."""

    filled: Bits
    # Of the curves. With "auto" it may differ from image to image.
    conn: Connectivity
    # From the ray methods: the first fault of each image, which voids it.
    faults: Array | None = None
    # With `close_gaps`: the pixels that close the gaps.
    bridges: Bits | None = None


def enclose(backend: Backend, curves: Bits, how: Enclosure, depth: int | None = None) -> Enclosed:
    """`segment` of (slices, height, width). With `how.ndim` 3, each `depth` slices are a volume."""
    conn = connectivity_of(backend, curves, how)
    if how.method == "ray":
        filled, faults = backend.ray(curves)
        return Enclosed(filled, conn, faults)
    if how.method == "ray-net":
        faults = backend.first_fault(curves)
        return Enclosed(_fill_by_ray_net(backend, curves, faults == NO_FAULT), conn, faults)

    drawn = strokes = _with_walls(backend, curves, how.walls)
    bridges = _bridges(backend, curves, drawn, conn, how) if how.close_gaps else None
    if bridges is not None:
        strokes = drawn | bridges
    if how.even_odd:
        filled = strokes | odd_regions(backend, strokes, conn, depth)
    elif bridges is None and (how.max_hole is not None or how.ndim == 3):
        parts = Components.of(backend, ~strokes, conn.background, depth, wait=False)
        filled = strokes | parts.paint(small_holes(parts, how.max_hole))
    else:
        filled = _fill(backend, strokes, conn, how)

    if how.max_hole is not None and (bridges is not None or how.even_odd):
        # Only now is each hole's size known. One that was repaired may reach the border.
        holes = Components.of(backend, filled ^ drawn, conn.background, depth, wait=False)
        filled = drawn | holes.paint(holes.at_most(how.max_hole))
    if bridges is not None:
        bridges = _without_walls(backend, bridges, how.walls)
    return Enclosed(_without_walls(backend, filled, how.walls), conn, None, bridges)


def connectivity_of(backend: Backend, curves: Bits, how: Enclosure) -> Connectivity:
    """With "auto", 4 for each image that is made only of digital Jordan curves, and else 8."""
    if how.conn == "auto" and how.ndim == 2 and how.method not in RAY_METHODS:
        return Connectivity(2, backend.has_fault(curves))
    return how.fixed_conn


def bridges_of(backend: Backend, strokes: Array, how: Enclosure) -> Iterator[Bridges]:
    """What `close_gaps` draws in masks or label maps of shape (images, height, width)."""
    yield from find_bridges(backend, strokes, how.close_gaps, wall_margins(how.walls))
    if how.conn == 4:
        # A diagonal step is then a gap too, but not where Jordan curves only touch.
        is_drawn = backend.has_fault(backend.pack(strokes))[:, None, None]
        yield from diagonal_steps(strokes * is_drawn)


def small_holes(background: Components, max_hole: int | None) -> Array:
    """Whether each part of the background is a hole of at most `max_hole` pixels, if given."""
    if max_hole is None:
        return ~background.touches_border()
    return ~background.touches_border() & background.at_most(max_hole)


def wall_margins(walls: tuple[str, ...]) -> list[int]:
    """The pixels that walls add at the top, bottom, left and right."""
    return [1 if side in walls else 0 for side in SIDES]


def _bridges(
    backend: Backend, curves: Bits, walled: Bits, conn: Connectivity, how: Enclosure
) -> Bits | None:
    """Those that help to enclose something, in the shape of `walled`. None if no stroke ends."""
    if not backend.has_fault(curves).any():
        return None
    top, _, left, _ = wall_margins(how.walls)
    pixels = None
    for found in bridges_of(backend, backend.unpack(curves), how):
        if pixels is None:
            pixels = namespace(found.image).zeros(walled.shape, bool)
        pixels[found.image, found.row + top, found.column + left] = True
    if pixels is None:
        return None
    bridges = backend.pack(pixels)
    closed = walled | bridges
    return bridges & grow_square(backend.fill(closed, conn) ^ closed, 1)


def _fill(backend: Backend, curves: Bits, conn: Connectivity, how: Enclosure) -> Bits:
    if how.method == "fill":
        return backend.fill(curves, conn)
    pixels = curves.height * curves.width
    steps = pixels if how.steps is None else min(int(how.steps), pixels)
    if how.method == "coloring":
        return ~backend.color(~curves, conn.background, steps)

    from gpucurve.networks import coloring_outside

    images = backend.unpack(curves)
    corners = conn.corners_of_each(namespace(images), len(images))
    for number, chosen in ((4, ~corners), (8, corners)):
        if chosen.any():
            images[chosen] = ~coloring_outside(images[chosen], number, how.steps)
    return backend.pack(images)


def _fill_by_ray_net(backend: Backend, curves: Bits, are_sound: Array) -> Bits:
    """The network is slow, so it sees only the images whose result will count."""
    from gpucurve.networks import ray_inside

    words = curves.words.copy()
    if are_sound.any():
        words[are_sound] |= backend.pack(ray_inside(backend.unpack(curves[are_sound]))).words
    return Bits(words, curves.width)


def _with_walls(backend: Backend, curves: Bits, walls: tuple[str, ...]) -> Bits:
    if not walls:
        return curves
    top, bottom, left, right = wall_margins(walls)
    margins = ((0, 0), (top, bottom), (left, right))
    xp = namespace(curves.words)
    return backend.pack(xp.pad(backend.unpack(curves), margins, constant_values=True))


def _without_walls(backend: Backend, filled: Bits, walls: tuple[str, ...]) -> Bits:
    if not walls:
        return filled
    top, bottom, left, right = wall_margins(walls)
    pixels = backend.unpack(filled)
    return backend.pack(pixels[:, top : filled.height - bottom, left : filled.width - right])
