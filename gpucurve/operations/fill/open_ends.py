"""Where strokes end. Strokes are thinned to lines, and spurs too short to be strokes left out."""

from functools import cache
from typing import NamedTuple

import numpy as np

from gpucurve.core.arrays import Array, namespace

# Each round takes a pixel from both sides of a stroke. What is wider is solid, and has no ends.
THINNING_ROUNDS = 16
# A branch is a spur, such as a bump or a sharp corner, unless it is longer than this many pixels,
# and this many for each pixel that its line lies below the stroke's surface.
SPUR_PIXELS, SPUR_DEPTHS = 3, 2
# Anticlockwise from the right. A neighbourhood has a bit for each, and the even ones share an edge.
NEIGHBOURS = ((0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1))
EDGES = 0b01010101


class OpenEnds(NamedTuple):
    """Each field has an entry for each end of a thinned stroke."""

    image: Array
    row: Array
    column: Array
    # About half the stroke's width, and 0 for a hairline.
    depth: Array
    # The stroke lies along the image's edge. One that runs off the edge has no end there.
    is_on_edge: Array
    # The whole stroke thinned to one pixel.
    is_speck: Array


def open_ends(strokes: Array, dots: bool = False) -> OpenEnds:
    """The ends in masks or label maps of shape (images, height, width), each label as if alone.

    With `dots`, a whole stroke that is no longer than two spurs has ends too.

    >>> line = np.pad(np.ones((1, 1, 9), bool), ((0, 0), (2, 2), (0, 2)))
    >>> open_ends(line).column.tolist()
    [8]
    """
    xp, lines = namespace(strokes), _Lines(strokes)
    tips = lines.thin()
    is_speck = lines.codes[tips] == 0
    kept, behind = lines.unpruned(tips, dots)
    tips, is_speck = tips[kept], is_speck[kept]

    image, *tip = xp.unravel_index(tips, lines.shape)
    back, depth = xp.unravel_index(behind, lines.shape)[1:], lines.depths[tips].astype(np.int64)
    is_on_edge, is_open = xp.zeros(len(tips), bool), xp.ones(len(tips), bool)
    for axis, pitch in enumerate((lines.shape[2], 1)):
        for edge in (1, lines.shape[1 + axis] - 2):
            # The three pixels of this edge that are nearest to each tip.
            foot = tips + (edge - tip[axis]) * pitch
            nearest = foot + xp.arange(-1, 2)[:, None] * (lines.shape[2] // pitch)
            touches = (lines.values[nearest] == lines.values[tips]).any(axis=0)
            touches &= abs(tip[axis] - edge) <= depth + 1
            is_open &= ~touches | (abs(back[axis] - edge) <= abs(tip[axis] - edge))
            is_on_edge |= touches
    kept = xp.flatnonzero(is_open)
    fields = (image, tip[0] - 1, tip[1] - 1, depth, is_on_edge, is_speck)
    return OpenEnds(*(field[kept] for field in fields))


class _Lines:
    """Strokes while they are thinned. Pixels are flat indices into the images with a margin."""

    def __init__(self, strokes: Array) -> None:
        self.xp = xp = namespace(strokes)
        if strokes.dtype == bool:
            # Pillow's true is the byte 255, which CuPy counts 255 times and tells from 1.
            strokes = strokes.view(np.uint8) != 0
        padded = xp.pad(strokes, ((0, 0), (1, 1), (1, 1)))
        self.shape, self.values = padded.shape, padded.ravel()
        self.offsets = [down * padded.shape[2] + right for down, right in NEIGHBOURS]
        self.pixels = xp.flatnonzero(self.values)
        own, codes = self.values[self.pixels], xp.zeros(len(self.pixels), np.uint8)
        for bit, offset in enumerate(self.offsets):
            codes |= (self.values.take(self.pixels + offset) == own).view(np.uint8) << bit
        self.codes, self.depths = xp.zeros((2, padded.size), np.uint8)
        self.codes[self.pixels] = codes
        # For the neighbourhood of a line's last pixel, the step to the next. For any other, 0.
        self.onward = xp.asarray(np.array([*self.offsets, 0])[_tables()[2]])
        self.is_last = self.onward != 0

    def thin(self) -> Array:
        """Returns the tips of the lines that are left."""
        xp, pixels = self.xp, self.pixels
        halves = xp.asarray(_tables()[:2])
        for _ in range(THINNING_ROUNDS):
            before = len(pixels)
            self.depths[pixels[self.codes.take(pixels) & EDGES == EDGES]] += 1
            for removable in halves:
                removed = removable.take(self.codes.take(pixels)) != 0
                self._remove(pixels.take(xp.flatnonzero(removed)))
                pixels = pixels.take(xp.flatnonzero(~removed))
            if len(pixels) == before:
                break
        codes = self.codes[pixels]
        tips: Array = pixels[self.is_last[codes] | (codes == 0)]
        return tips

    def unpruned(self, tips: Array, dots: bool) -> tuple[Array, Array]:
        """Eat a spur's length of each line. Tips that meet a junction on the way were spurs.

        Returns the indices of the others, and the last pixel eaten from each.
        """
        at, last, eaten = tips.copy(), tips.copy(), 0
        while True:
            goes_on = eaten < SPUR_PIXELS + SPUR_DEPTHS * self.depths[at]
            moving = self.xp.flatnonzero(goes_on & self.is_last[self.codes[at]])
            if not len(moving):
                break
            last[moving] = pixels = at[moving]
            at[moving] += self.onward[self.codes[pixels]]
            self._remove(pixels)
            eaten += 1
        codes = self.codes[at]
        kept = self.xp.flatnonzero(self.is_last[codes] | ((codes == 0) & dots))
        return kept, last[kept]

    def _remove(self, pixels: Array) -> None:
        for bit, offset in enumerate(self.offsets):
            beside = pixels - offset
            self.codes[beside] = self.codes.take(beside) & (255 - (1 << bit))


@cache
def _tables() -> Array:
    """By neighbourhood: whether each half of Guo and Hall's thinning (1989) removes the pixel, and
    which neighbour follows it if it is a line's last, or else 8.
    """
    on = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(bool)
    edge, corner = on[:, ::2], on[:, 1::2]
    next_edge, last_corner = np.roll(edge, -1, axis=1), np.roll(corner, 1, axis=1)
    is_simple = (~edge & (corner | next_edge)).sum(axis=1) == 1
    pairs = np.minimum((edge | corner).sum(axis=1), (corner | next_edge).sum(axis=1))
    covered = (corner | next_edge | ~last_corner) & edge
    removable = is_simple & (pairs >= 2) & (pairs <= 3)
    is_last = is_simple & (edge.sum(axis=1) <= 1)
    following = np.where(edge.any(axis=1), 2 * edge.argmax(axis=1), on.argmax(axis=1))
    halves = (removable & ~covered[:, 0], removable & ~covered[:, 2])
    return np.array([*halves, np.where(is_last, following, 8)], np.uint8)
