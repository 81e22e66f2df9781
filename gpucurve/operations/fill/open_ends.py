"""Where strokes end. Strokes are thinned to lines, and spurs too short to be strokes left out."""

from functools import cache
from typing import NamedTuple

import numpy as np

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.backend import Backend
from gpucurve.operations.fill.thinning import Lines

# A branch is a spur, such as a bump or a sharp corner, unless it is longer than this many pixels,
# and this many for each pixel that its line lies below the stroke's surface.
SPUR_PIXELS, SPUR_DEPTHS = 3, 2


class OpenEnds(NamedTuple):
    """Each field has an entry for each end of a thinned stroke."""

    image: Array
    row: Array
    column: Array
    # About half the stroke's width, and 0 for a hairline.
    depth: Array
    # The stroke lies along the image's edge. One that runs off the edge has no end there.
    is_on_edge: Array
    # The whole stroke is no longer than two spurs.
    is_speck: Array


def open_ends(backend: Backend, strokes: Array, dots: bool = False) -> OpenEnds:
    """The ends in masks or label maps of shape (images, height, width), each label as if alone.

    With `dots`, a whole stroke that is no longer than two spurs has ends too.

    >>> from gpucurve.backends.cpu import CpuBackend
    >>> line = np.pad(np.ones((1, 1, 9), bool), ((0, 0), (2, 2), (0, 2)))
    >>> open_ends(CpuBackend(), line).column.tolist()
    [8]
    """
    if strokes.dtype == bool:
        # Pillow's true is the byte 255, which CuPy tells from 1.
        strokes = strokes.view(np.uint8) != 0
    xp, lines = namespace(strokes), Lines(backend, strokes)
    tips, behind, is_speck = _unpruned(lines, dots)

    (image, *tip), back, depth = lines.places(tips), lines.places(behind)[1:], lines.depths(tips)
    own = strokes[image, *tip]
    is_on_edge, is_open = xp.zeros(len(tips), bool), xp.ones(len(tips), bool)
    for axis, across in enumerate((strokes, strokes.swapaxes(1, 2))):
        # The three pixels of each edge that are nearest to a tip.
        nearest = (tip[1 - axis] + xp.arange(-1, 2)[:, None]).clip(0, across.shape[2] - 1)
        for edge in (0, across.shape[1] - 1):
            touches = (across[:, edge][image, nearest] == own).any(axis=0)
            touches &= abs(tip[axis] - edge) <= depth + 1
            is_open &= ~touches | (abs(back[axis] - edge) <= abs(tip[axis] - edge))
            is_on_edge |= touches
    kept = xp.flatnonzero(is_open)
    return OpenEnds(*(field[kept] for field in (image, *tip, depth, is_on_edge, is_speck)))


def _unpruned(lines: Lines, dots: bool) -> tuple[Array, Array, Array]:
    """Eat a spur's length of each line. Tips that meet a junction on the way were spurs.

    Returns the others, the last pixel eaten from each, and whether its whole stroke is eaten.
    """
    xp, tips = namespace(lines.tips), lines.tips
    # For the neighbourhood of a line's last pixel, the step to the next. For any other, 0.
    onward = xp.asarray(np.append(lines.offsets, 0)[_following()])
    at, last, eaten, hungry = tips.copy(), tips.copy(), 0, xp.arange(len(tips))
    while True:
        hungry = hungry[eaten < SPUR_PIXELS + SPUR_DEPTHS * lines.depths(at[hungry])]
        steps = onward[lines.neighbourhoods(at[hungry])]
        moving = hungry[steps != 0]
        if not len(moving):
            break
        last[moving] = at[moving]
        lines.remove(at[moving])
        at[hungry] += steps
        eaten += 1
    codes = lines.neighbourhoods(at)
    kept = xp.flatnonzero((onward[codes] != 0) | ((codes == 0) & dots))
    return tips[kept], last[kept], codes[kept] == 0


@cache
def _following() -> Array:
    """By neighbourhood: which neighbour follows the pixel if it is a line's last, or else 8."""
    on = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(bool)
    edge, corner = on[:, ::2], on[:, 1::2]
    stretches = (~edge & (corner | np.roll(edge, -1, axis=1))).sum(axis=1)
    is_last = (stretches == 1) & (edge.sum(axis=1) <= 1)
    following = np.where(edge.any(axis=1), 2 * edge.argmax(axis=1), on.argmax(axis=1))
    return np.where(is_last, following, 8)
