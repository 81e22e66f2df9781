"""Pictures to look at, as indices into a palette."""

import colorsys

import numpy as np

from gpucurve.core.arrays import Array, ceil_div, namespace
from gpucurve.core.bits import Bits
from gpucurve.core.denormals import is_nonzero
from gpucurve.operations.arguments import Images, as_batch, refuse_fractions
from gpucurve.operations.fill.open_ends import open_ends
from gpucurve.operations.morphology import grow, grow_square

OUTSIDE, INSIDE, CURVE, OPEN_END = range(4)
# From Okabe and Ito's palette for colour-blind eyes. They differ in brightness too.
COLOURS = np.array([(255, 255, 255), (86, 180, 233), (0, 0, 0), (213, 94, 0)], np.uint8)

# White and black, then hues a golden angle apart in three shades, so that near numbers differ most.
_SHADES = ((0.85, 0.95), (0.45, 0.9), (0.9, 0.65))
_HUES = [colorsys.hsv_to_rgb(0.6 + index * 0.381966, *_SHADES[index % 3]) for index in range(253)]
_WITH_RING = [(1, 1, 1), (0, 0, 0), *_HUES, COLOURS[OPEN_END] / 255]
INSTANCE_COLOURS = np.rint(255 * np.array(_WITH_RING)).astype(np.uint8)
INSTANCE_STROKE, INSTANCE_RING = 1, 255
# Colours whose channels differ by less than this in all are hard to tell apart.
ALIKE = 120

# A ring has one shade on the background and one on the mask, so it hides neither.
EMPTY, KEPT, FILLED, FILLED_RING, FILLED_RING_ON_MASK = range(5)
REMOVED, REMOVED_RING, REMOVED_RING_ON_MASK = range(5, 8)
CHANGE_COLOURS = np.array(
    [
        *((255, 255, 255), (150, 150, 150)),
        *((0, 60, 255), (170, 215, 245), (0, 114, 178)),
        *((230, 30, 0), (250, 200, 130), (170, 95, 30)),
    ],
    np.uint8,
)

RING_RADIUS = 5
# Browsers and Pillow refuse pictures that are not much larger.
LONGEST_SIDE = 8192


def preview(curves: Images, filled: Images) -> Array:
    """Show what was filled: the curve black, the inside blue, and an orange ring at each open end.

    `curves` has shape (..., height, width), and `filled` is its `segment`. Returns uint8 RGB of
    shape (..., height, width, 3).

    >>> preview([[0, 1]], [[0, 1]]).tolist()
    [[[255, 255, 255], [0, 0, 0]]]
    """
    with as_batch(curves) as strokes, as_batch(filled) as masks:
        if strokes.pixels.shape != masks.pixels.shape or strokes.backend is not masks.backend:
            raise ValueError("curves and filled must have one shape, and be on one device")
        refuse_fractions(strokes.array, "curves")
        refuse_fractions(masks.array, "filled")
        indices = preview_indices(is_nonzero(strokes.pixels), is_nonzero(masks.pixels))
        return strokes.shaped(namespace(indices).asarray(COLOURS)[indices])


def preview_indices(curves: Array, filled: Array) -> Array:
    """`preview` of bool (images, height, width), as uint8 indices into `COLOURS`."""
    with as_batch(curves) as batch:
        backend, xp = batch.backend, namespace(curves)
        inside = backend.pack(filled & ~curves)
        # A ring would cover much of a cell that it does not fit in.
        roomy = grow_square(~grow_square(~inside, RING_RADIUS), RING_RADIUS)
        ends, tips = open_ends(backend, curves), xp.zeros(curves.shape, bool)
        tips[ends.image, ends.row, ends.column] = ~ends.is_on_edge
        rings = rings_round(backend.pack(tips)) & (roomy | ~inside)
        indices: Array = xp.where(filled, np.uint8(INSIDE), np.uint8(OUTSIDE))
        indices[backend.unpack(rings)] = OPEN_END
        indices[curves] = CURVE
        return indices


def instance_indices(numbers: Array, curves: Array | None = None) -> Array:
    """Numbered objects as uint8 indices into `INSTANCE_COLOURS`, on the host.

    Both arrays have shape (images, height, width). A black line parts neighbours that look alike.
    The bool `curves` are black where they have no number, and their open ends are ringed.

    >>> instance_indices(np.array([[[0, 1, 2, 255]]])).tolist()
    [[[0, 2, 3, 1]]]
    """
    indices: Array = ((numbers - 1) % len(_HUES) + 2).astype(np.uint8)
    indices[numbers == 0] = 0
    lines, colours = np.zeros(numbers.shape, bool), INSTANCE_COLOURS.astype(np.int16)
    for here, before in ((np.s_[:, 1:], np.s_[:, :-1]), (np.s_[..., 1:], np.s_[..., :-1])):
        meet = (numbers[here] != numbers[before]) & (numbers[here] != 0) & (numbers[before] != 0)
        contrast = abs(colours[indices[here][meet]] - colours[indices[before][meet]]).sum(axis=1)
        lines[here][meet] |= contrast < ALIKE
    indices[lines] = INSTANCE_STROKE
    if curves is not None:
        indices[curves & (numbers == 0)] = INSTANCE_STROKE
        indices[preview_indices(curves, curves | (numbers != 0)) == OPEN_END] = INSTANCE_RING
    return indices


def change_indices(before: Array, after: Array) -> Array:
    """What `clean` did, as uint8 indices into `CHANGE_COLOURS`.

    Both are masks or label maps of shape (images, height, width). What stayed is grey, what was
    filled blue, and what was removed red. A ring round each change shows even one pixel.

    >>> change_indices(np.array([[[1, 1, 0]]]), np.array([[[0, 1, 1]]])).tolist()
    [[[5, 1, 2]]]
    """
    return _draw_changes(*_changes(before, after))


def projected_change_indices(before: Array, after: Array) -> Array:
    """`change_indices` of one volume, seen through all its slices. Returns (1, height, width).

    >>> projected_change_indices(np.array([[[1, 1]], [[1, 0]]]), np.array([[[0, 1]], [[1, 0]]]))
    array([[[5, 1]]], dtype=uint8)
    """
    return _draw_changes(*(each.max(axis=0)[None] for each in _changes(before, after)))


def reduced(indices: Array, longest: int = LONGEST_SIDE) -> Array:
    """One picture of uint8 indices, shrunk by a whole factor until it has no longer side.

    Each block takes the colour that is drawn most thinly, so strokes and marks stay visible.

    >>> reduced(np.uint8([[0, 0, 0, 0, 0, 7, 0, 0, 0]]), 3).tolist()
    [[0, 7, 0]]
    """
    factor = ceil_div(max(indices.shape), longest)
    if factor == 1:
        return indices
    areas, borders = np.zeros((2, 256))
    for top in range(0, len(indices), factor):
        # With one more row, for the borders between bands.
        band = indices[top : top + factor + 1]
        areas += np.bincount(band[:factor].ravel(), minlength=256)
        for one, other in ((band[1:], band[:-1]), (band[:factor, 1:], band[:factor, :-1])):
            differ = one != other
            borders += np.bincount(np.append(one[differ], other[differ]), minlength=256)
    by_thinness = np.argsort(borders / np.maximum(areas, 1), kind="stable").astype(np.uint8)
    ranks = np.argsort(by_thinness).astype(np.uint8)
    rows = [
        ranks[indices[top : top + factor]].max(axis=0) for top in range(0, len(indices), factor)
    ]
    shrunk: Array = np.maximum.reduceat(rows, np.arange(0, indices.shape[1], factor), axis=1)
    return by_thinness[shrunk]


def _changes(before: Array, after: Array) -> tuple[Array, Array, Array]:
    """What is now on, what was filled, and what was removed."""
    is_on = after != 0
    return is_on, is_on & (after != before), ~is_on & (before != 0)


def _draw_changes(is_on: Array, filled: Array, removed: Array) -> Array:
    with as_batch(is_on) as batch:
        backend, xp = batch.backend, namespace(is_on)
        indices: Array = xp.where(is_on, np.uint8(KEPT), np.uint8(EMPTY))
        for changed, on_background, on_mask in (
            (filled, FILLED_RING, FILLED_RING_ON_MASK),
            (removed, REMOVED_RING, REMOVED_RING_ON_MASK),
        ):
            rings = backend.unpack(rings_round(backend.pack(changed)))
            indices[rings & ~is_on], indices[rings & is_on] = on_background, on_mask
        indices[filled], indices[removed] = FILLED, REMOVED
        return indices


def rings_round(spots: Bits) -> Bits:
    """Those of spots that lie close together merge into one outline."""
    return grow(spots, RING_RADIUS) ^ grow(spots, RING_RADIUS - 2)
