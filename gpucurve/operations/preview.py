"""Pictures to look at: curve, inside and outside, with a ring round each open end."""

from functools import cache

import numpy as np

from gpucurve.arrays import Array, namespace
from gpucurve.operations.arguments import Images, as_batch

OUTSIDE, INSIDE, CURVE, OPEN_END = range(4)
# From Okabe and Ito's palette for colour-blind eyes. They differ in brightness too.
COLOURS = np.array([(255, 255, 255), (86, 180, 233), (0, 0, 0), (213, 94, 0)], np.uint8)
# Strokes up to about twice this wide are thinned to a line. Solid shapes have no ends.
THINNING_ROUNDS = 6
RING_RADIUS = 5
# Anticlockwise from the right.
_NEIGHBOURS = ((0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1))


def preview(curves: Images, filled: Images) -> Array:
    """RGB pictures of shape (..., height, width, 3), from curves and their `segment`.

    >>> preview([[0, 1]], [[0, 1]]).tolist()
    [[[255, 255, 255], [0, 0, 0]]]
    """
    with as_batch(curves) as strokes, as_batch(filled) as masks:
        if strokes.pixels.shape != masks.pixels.shape or strokes.backend is not masks.backend:
            raise ValueError("curves and filled must have one shape, and be on one device")
        indices = preview_indices(strokes.pixels != 0, masks.pixels != 0)
        return strokes.shaped(namespace(indices).asarray(COLOURS)[indices])


def preview_indices(curves: Array, filled: Array) -> Array:
    """Indices into `COLOURS`, for bool batches."""
    xp, (_, height, width) = namespace(curves), curves.shape
    indices: Array = filled.astype("uint8")
    image, y, x = (axis[:, None] for axis in _open_ends(curves))
    distance = np.hypot(*np.ogrid[-RING_RADIUS : RING_RADIUS + 1, -RING_RADIUS : RING_RADIUS + 1])
    down, right = xp.asarray(np.argwhere(abs(distance - RING_RADIUS + 0.5) < 1).T - RING_RADIUS)
    image, y, x = xp.broadcast_arrays(image, y + down, x + right)
    within = (y >= 0) & (y < height) & (x >= 0) & (x < width)
    indices[image[within], y[within], x[within]] = OPEN_END
    indices[curves] = CURVE
    return indices


def _open_ends(curves: Array) -> tuple[Array, Array, Array]:
    xp = namespace(curves)
    padded = xp.pad(curves, ((0, 0), (1, 1), (1, 1))).astype("uint8")
    flat, pixels = padded.reshape(-1), xp.flatnonzero(padded)
    offsets = [down * padded.shape[2] + right for down, right in _NEIGHBOURS]

    def neighbourhoods() -> Array:
        codes: Array = xp.zeros(len(pixels), "uint8")
        for bit, offset in enumerate(offsets):
            codes |= flat[pixels + offset] << bit
        return codes

    for removable in map(xp.asarray, _thinning_tables() * THINNING_ROUNDS):
        removed = removable[neighbourhoods()]
        flat[pixels[removed]] = 0
        pixels = pixels[~removed]
    codes = neighbourhoods()
    image, y, x = xp.unravel_index(pixels[(codes != 0) & (codes & (codes - 1) == 0)], padded.shape)
    return image, y - 1, x - 1


@cache
def _thinning_tables() -> tuple[Array, Array]:
    """The neighbourhoods that each half of Guo and Hall's thinning (1989) removes."""
    on = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(bool)
    edge, corner = on[:, ::2], on[:, 1::2]
    next_edge, last_corner = np.roll(edge, -1, axis=1), np.roll(corner, 1, axis=1)
    is_simple = (~edge & (corner | next_edge)).sum(axis=1) == 1
    pairs = np.minimum((edge | corner).sum(axis=1), (corner | next_edge).sum(axis=1))
    covered = (corner | next_edge | ~last_corner) & edge
    removable = is_simple & (pairs >= 2) & (pairs <= 3)
    return removable & ~covered[:, 0], removable & ~covered[:, 2]
