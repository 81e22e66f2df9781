"""What a decoder and a reading tell each other: a census of the values, and a rule for them.

Both are plain data about samples as they are stored, so a palette's samples are its indices.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gpucurve.arrays import Array

# The thousandths of red, green and blue in a colour's brightness (ITU-R BT.601).
LUMA = (299, 587, 114)
ANY = (-math.inf, math.inf)


class Census(NamedTuple):
    """What one pass shows of each file, in a batch of files that are stored alike.

    The channels are grey or index, or red, green and blue, and then alpha if it is stored.
    """

    # (files,): 1, 2, or 3 for three and more different pixels.
    levels: Array
    # (files, 2, channels): the first pixel, and the other one. Both are the first unless
    # `levels` is 2.
    tones: Array
    # (files, channels): each channel's least and greatest sample.
    lowest: Array
    highest: Array
    # (files,): whether red, green and blue differ in some pixel.
    coloured: Array
    # (files, 256): the pixels of each grey, index or brightest colour channel, by its high byte if
    # it has 16 bits. All zero unless `levels` is 3.
    histogram: Array

    def of(self, files: slice | Array) -> Census:
        return Census(*(field[files] for field in self))


class Box(NamedTuple):
    """The pixels that lie in all of these ranges, whose ends count."""

    # The grey value, the palette index, or red.
    first: tuple[float, float] = ANY
    green: tuple[float, float] = ANY
    blue: tuple[float, float] = ANY
    alpha: tuple[float, float] = ANY
    # Of the sum of red, green and blue under the rule's weights.
    weighted: tuple[float, float] = ANY


class Rule(NamedTuple):
    """Which pixels are on, and which are void. A void pixel is never on.

    Ranges of a channel that the file lacks are ignored, as is `weighted` unless it has colours.
    """

    # What rows and the summary call it, such as "light>127".
    name: str
    # On is inside any of these, or with `inverted` outside all of them.
    boxes: tuple[Box, ...]
    inverted: bool = False
    void: tuple[Box, ...] = ()
    weights: tuple[int, int, int] = LUMA

    def apply(self, samples: Array, alpha: Array | None = None) -> tuple[Array, Array | None]:
        """What is on and what is void, of (height, width) values or (height, width, 3) colours."""
        on = self._inside(self.boxes, samples, alpha)
        if self.inverted:
            on = ~on
        if not self.void:
            return on, None
        void = self._inside(self.void, samples, alpha)
        return on & ~void, void

    def _inside(self, boxes: tuple[Box, ...], samples: Array, alpha: Array | None) -> Array:
        planes: list[Array | None] = [samples, None, None, alpha, None]
        if samples.ndim == 3:
            planes[:3] = np.moveaxis(samples, -1, 0)
            if any(box.weighted != ANY for box in boxes):
                planes[4] = samples @ np.array(self.weights, np.float64)
        inside = np.zeros(samples.shape[:2], bool)
        for box in boxes:
            within = np.ones(inside.shape, bool)
            for plane, (low, high) in zip(planes, box, strict=True):
                if plane is not None and low > -math.inf:
                    within &= plane >= low
                if plane is not None and high < math.inf:
                    within &= plane <= high
            inside |= within
        return inside
