"""Bridges across gaps: straight lines from each open end to the other strokes within its reach."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.backend import Backend
from gpucurve.core.components import Components
from gpucurve.core.connectivity import Connectivity
from gpucurve.operations.fill.open_ends import OpenEnds, open_ends

# The pixels round the ends that are looked at together, which bounds the memory.
PIXELS_AT_ONCE = 2**19
# The cosine of the widest angle that is still ahead of a stroke.
AHEAD = 0.5


class Bridges(NamedTuple):
    """Each field has an entry for each pixel of a bridge. Pixels may be repeated."""

    image: Array
    row: Array
    column: Array
    label: Array


def find_bridges(
    backend: Backend, strokes: Array, radius: int, walls: list[int]
) -> Iterator[Bridges]:
    """The pixels that close gaps of up to 2 × `radius`, in masks or in each label of label maps.

    `strokes` has shape (images, height, width), and `walls` is as `wall_margins` gives it.
    """
    xp, (_, height, width) = namespace(strokes), strokes.shape
    ends = open_ends(backend, strokes, dots=True)
    if not len(ends.image):
        return
    is_end = xp.zeros(strokes.shape, bool)
    is_end[ends[:3]] = True
    # The last pixel on one side of a gap is nearer than this to the first on the other.
    longest = 2 * min(int(radius), height + width) + 2
    half = min(int(_reach(longest, int(ends.depth.max()))), max(height, width))
    at_once = max(PIXELS_AT_ONCE // (2 * half + 1) ** 2, 1)
    for first in range(0, len(ends.image), at_once):
        some = OpenEnds(*(field[first : first + at_once] for field in ends))
        label = strokes[some[:3]]
        window = _windows(strokes, some, half, walls, label[:, None, None])
        other_ends = _windows(is_end, some, half, [0] * 4, True)
        end, down, right = _targets(backend, some, window, other_ends, longest)
        end, down, right = _lines(window, end, down, right, longest)
        row, column = some.row[end] + down, some.column[end] + right
        yield Bridges(some.image[end], row, column, label[end])


def diagonal_steps(strokes: Array) -> Iterator[Bridges]:
    """A pixel for the corner of each step down and to the right, and then to the left."""
    for here, beside, shift in ((np.s_[:-1], np.s_[1:], 1), (np.s_[1:], np.s_[:-1], 0)):
        label = strokes[:, :-1, here]
        steps = (label != 0) & (strokes[:, 1:, beside] == label)
        steps &= (strokes[:, :-1, beside] != label) & (strokes[:, 1:, here] != label)
        image, row, column = steps.nonzero()
        yield Bridges(image, row, column + shift, label[image, row, column])


def _reach(longest: float, depth: Array | int) -> Array:
    """Thinning leaves a tip within the stroke, so it must look further than the gap is long."""
    return longest + 1 + 1.5 * depth  # type: ignore[return-value]


def _windows(
    pixels: Array, ends: OpenEnds, half: int, walls: list[int], own: Array | bool
) -> Array:
    """The square round each end, true where `pixels` are its `own`, and on the walls."""
    xp, (_, height, width) = namespace(pixels), pixels.shape
    steps = xp.arange(-half, half + 1)
    y, x = ends.row[:, None, None] + steps[:, None], ends.column[:, None, None] + steps
    is_own = pixels[ends.image[:, None, None], y.clip(0, height - 1), x.clip(0, width - 1)] == own
    top, bottom, left, right = walls
    in_image = (y >= 0) & (y < height) & (x >= 0) & (x < width)
    with_walls = (y >= -top) & (y < height + bottom) & (x >= -left) & (x < width + right)
    window: Array = xp.where(in_image, is_own, with_walls)
    return window


def _targets(
    backend: Backend, ends: OpenEnds, window: Array, is_end: Array, longest: float
) -> tuple[Array, ...]:
    """The nearest pixel of each stroke that does not join an end's own within its reach.

    Returns the end, and the way down and right from it. An end with any ahead takes only those.
    """
    xp, half = namespace(window), window.shape[1] // 2
    steps = xp.arange(-half, half + 1)
    squares = steps[:, None] ** 2 + steps**2
    near = window & (squares < _reach(longest, ends.depth)[:, None, None] ** 2)
    parts = Components.of(backend, backend.pack(near), Connectivity.of(8))
    pieces = parts.paint_values(xp.arange(len(parts), dtype=np.int32))
    is_own = near & (pieces == pieces[:, half, half, None, None])

    # Beyond the edge a stroke may go on unseen, so there only two ends make a gap. A speck is dirt,
    # unless it is one of a dotted line.
    others = near & ~is_own
    is_dirt = ends.is_speck & ~(others & is_end).any(axis=(1, 2))
    end, y, x = xp.nonzero(others & (is_end | ~(ends.is_on_edge | is_dirt)[:, None, None]))
    nearest = _least_of_each(pieces[end, y, x], squares[y, x])
    end, down, right = end[nearest], y[nearest] - half, x[nearest] - half

    # An end points away from the middle of its stroke.
    up, left = ((is_own.sum(axis=axis) * steps).sum(axis=1)[end] for axis in (2, 1))
    along, lengths = -(up * down + left * right), (up**2 + left**2) * (down**2 + right**2)
    is_ahead = (along >= 0) & (along**2 >= AHEAD**2 * lengths)
    has_any_ahead = xp.zeros(len(window), bool)
    has_any_ahead[end[is_ahead]] = True
    taken = xp.flatnonzero(is_ahead | ~has_any_ahead[end])
    # One in each quarter is enough, however many specks there are.
    quarters = 4 * end + 2 * (down > right) + (down > -right)
    taken = taken[_least_of_each(quarters[taken], (down**2 + right**2)[taken])]
    return end[taken], down[taken], right[taken]


def _least_of_each(groups: Array, values: Array) -> Array:
    """The index of the first least value in each group."""
    xp = namespace(groups)
    order = xp.argsort((groups.astype(np.int64) << 32) + values, kind="stable")
    is_first = xp.ones(len(order), bool)
    is_first[1:] = groups[order[1:]] != groups[order[:-1]]
    least: Array = order[is_first]
    return least


def _lines(
    window: Array, end: Array, down: Array, right: Array, longest: float
) -> tuple[Array, ...]:
    """The background on the way to each target, unless the gap is too long. Returned as given."""
    xp, half = namespace(window), window.shape[1] // 2
    end, down, right = end[:, None], down[:, None], right[:, None]
    count = xp.maximum(abs(down), abs(right))
    step = xp.minimum(xp.arange(half + 1), count)
    y, x = ((2 * step * way + count) // (2 * count) for way in (down, right))
    gap = (~window[end, half + y, half + x]).sum(axis=1, keepdims=True) + 1
    is_short = gap**2 * (down**2 + right**2) < longest**2 * count**2
    # With a pixel in the corner of each diagonal step, it holds under either connectivity.
    y, x = xp.concatenate([y, y[:, 1:]], axis=1), xp.concatenate([x, x[:, :-1]], axis=1)
    line, at = xp.nonzero(is_short & ~window[end, half + y, half + x])
    return end[line, 0], y[line, at], x[line, at]
