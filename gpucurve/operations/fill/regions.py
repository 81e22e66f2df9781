"""The separate regions that curves enclose: their numbers, their growth, and how they nest."""

from itertools import product

import numpy as np

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.backend import Backend
from gpucurve.core.bits import Bits
from gpucurve.core.components import NO_PIXEL, Components
from gpucurve.core.connectivity import Connectivity

# Pixels whose neighbours are looked at together, which bounds the memory.
PIXELS_AT_ONCE = 2**16


def find_regions(
    backend: Backend, inside: Bits, cores: Bits | None, conn: Connectivity, depth: int | None = None
) -> Components:
    """The regions of `inside`, whose connectivity is `conn`.

    `cores` are what stayed enclosed when the strokes were fattened to close gaps. A part with
    several is split between them, so a gap in a wall does not merge two cells.
    """
    parts = Components.of(backend, inside, conn, depth)
    if cores is None:
        return parts
    seeds = cores | parts.paint(parts.last_pixels(cores) == NO_PIXEL)
    numbered = Components.of(backend, seeds, conn, depth)
    numbers = numbered.paint_values(numbered.numbers())
    numbers = spread(numbers, backend.unpack(inside ^ seeds), conn, depth)
    return Components.of(backend, numbers, conn, depth)


def spread(numbers: Array, through: Array, conn: Connectivity, depth: int | None = None) -> Array:
    """Grow int32 `numbers` into the true pixels of `through`, a step at a time.

    Both have shape (slices, height, width). The lower number wins a tie.
    """
    if not isinstance(conn.corners, bool):
        numbers = numbers.copy()
        for corners, chosen in ((True, conn.corners), (False, ~conn.corners)):
            if chosen.any():
                numbers[chosen] = spread(numbers[chosen], through[chosen], Connectivity(2, corners))
        return numbers

    xp = namespace(numbers)
    item = numbers.shape[1:] if conn.ndim == 2 else (depth or len(numbers), *numbers.shape[1:])
    margins = ((0, 0), *((1, 1),) * conn.ndim)
    padded = xp.ascontiguousarray(xp.pad(numbers.reshape(-1, *item), margins))
    flat, is_open = padded.reshape(-1), xp.pad(through.reshape(-1, *item), margins).reshape(-1)
    pitches = np.array(padded.strides[1:]) // padded.itemsize
    offsets = xp.asarray((_neighbours(conn) * pitches).sum(axis=1))
    # Less one and unsigned, an unnumbered pixel is greater than any other.
    unsigned, one = flat.view(np.uint32), np.uint32(1)

    front = xp.flatnonzero(is_open)
    while len(front):
        pieces = [front[at : at + PIXELS_AT_ONCE] for at in range(0, len(front), PIXELS_AT_ONCE)]
        least = [(unsigned[offsets[:, None] + piece] - one).min(axis=0) + one for piece in pieces]
        for piece, found in zip(pieces, least, strict=True):
            unsigned[piece], is_open[piece] = found, found == 0
        beside = (
            (offsets[:, None] + piece[found != 0]).reshape(-1)
            for piece, found in zip(pieces, least, strict=True)
        )
        front = xp.unique(xp.concatenate([pixels[is_open[pixels]] for pixels in beside]))
    within = (slice(None), *(slice(1, -1),) * conn.ndim)
    grown: Array = xp.ascontiguousarray(padded[within]).reshape(numbers.shape)
    return grown


def bridges(backend: Backend, strokes: Bits, regions: Components) -> Bits:
    """The pixels of regions in images that meet another region, or the outside, with no stroke."""
    numbers = regions.paint_values(regions.numbers())
    xp, (_, height, width) = namespace(numbers), numbers.shape
    margins = ((0, 0), (1, 1), (1, 1))
    padded, is_stroke = xp.pad(numbers, margins), xp.pad(backend.unpack(strokes), margins)
    corners = regions.conn.corners_of_each(xp, len(numbers))[:, None, None]
    found = xp.zeros(numbers.shape, bool)
    for down, right in _neighbours(Connectivity.of(8)).tolist():
        beside = np.s_[:, 1 + down : 1 + down + height, 1 + right : 1 + right + width]
        differs = (padded[beside] != numbers) & ~is_stroke[beside]
        found |= differs & corners if down and right else differs
    return backend.pack(found & (numbers != 0))


def odd_regions(backend: Backend, strokes: Bits, conn: Connectivity, depth: int | None) -> Bits:
    """What takes an odd number of crossings, at the fewest, to reach from outside.

    Strokes and regions nest as a tree. The pixel left of each one's first lies in its parent.
    """
    shapes = Components.of(backend, strokes, conn, depth)
    regions = Components.of(backend, ~strokes, conn.background, depth)
    xp, odd = namespace(strokes.words), ~regions.touches_border()
    holes = xp.flatnonzero(odd)
    if len(holes):
        round_hole = _part_at(shapes, regions.first_pixels()[holes] - 1)
        # A stroke that reaches the border is crossed straight from outside, the last node.
        outside = len(regions)
        parent = xp.full(outside + 1, outside)
        beyond = _part_at(regions, shapes.first_pixels()[round_hole] - 1)
        parent[holes] = xp.where(shapes.touches_border()[round_hole], outside, beyond)
        odd = xp.concatenate([odd, xp.zeros(1, bool)])
        # Each round doubles the crossings that a node has counted.
        while (parent != outside).any():
            odd, parent = odd ^ odd[parent], parent[parent]
    return regions.paint(odd)


def _part_at(parts: Components, positions: Array) -> Array:
    runs = namespace(positions).searchsorted(parts.runs.starts.copy(), positions, "right") - 1
    owners: Array = parts.joined.owners[runs]
    return owners


def _neighbours(conn: Connectivity) -> Array:
    """Shape (neighbours, axes)."""
    steps = np.array([step for step in product((-1, 0, 1), repeat=conn.ndim) if any(step)])
    return steps if conn.corners else steps[np.count_nonzero(steps, axis=1) == 1]
