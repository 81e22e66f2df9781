"""What a decoder and a reading tell each other: a census of the values, and a rule for them.

Both are plain data about samples as they are stored, so a palette's samples are its indices.
"""

from __future__ import annotations

import math
from functools import reduce
from operator import iand
from typing import Any, NamedTuple

import numpy as np

from gpucurve.core.arrays import Array

# The thousandths of red, green and blue in a colour's brightness (ITU-R BT.601).
LUMA = (299, 587, 114)
ANY = (-math.inf, math.inf)
# Beyond this many ranges of 8-bit values, a table is faster.
MOST_BOXES_COMPARED = 4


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
        """What is on and what is void, of (height, width) values or (height, width, 3) colours.

        NaN is always void.
        """
        is_bytes = samples.dtype == np.uint8 and samples.ndim == 2 and alpha is None
        if is_bytes and len(self.boxes) > MOST_BOXES_COMPARED and samples.size > 256:
            on, void = self.apply(np.arange(256, dtype=np.uint8)[None])
            return on.take(samples), None if void is None else void.take(samples)
        on = self._inside(self.boxes, samples, alpha)
        if self.inverted:
            np.logical_not(on, out=on)
        void = self._inside(self.void, samples, alpha) if self.void else None
        if samples.dtype.kind == "f" and np.isnan(samples.min()):
            missing = np.asarray(np.isnan(samples).reshape(*on.shape, -1).any(axis=-1))
            void = missing if void is None else void | missing
        if void is not None:
            on &= ~void
        return on, void

    def _inside(self, boxes: tuple[Box, ...], samples: Array, alpha: Array | None) -> Array:
        planes: list[Array | None] = [samples, None, None, alpha, None]
        if samples.ndim == 3:
            planes[:3] = red, green, blue = samples[..., 0], samples[..., 1], samples[..., 2]
            if any(box.weighted != ANY for box in boxes):
                is_short = samples.dtype.kind == "u" and samples.itemsize <= 2
                weights = np.array(self.weights, np.int32 if is_short else np.float64)
                planes[4] = red * weights[0] + green * weights[1] + blue * weights[2]
        inside = None
        for box in boxes:
            tests = [
                test
                for plane, ends in zip(planes, box, strict=True)
                if plane is not None and ends != ANY
                for test in _between(plane, *ends)
            ]
            within = reduce(iand, tests) if tests else np.ones(samples.shape[:2], bool)
            inside = within if inside is None else np.logical_or(inside, within, out=inside)
        return np.zeros(samples.shape[:2], bool) if inside is None else inside


def _between(plane: Array, low: float, high: float) -> list[Array]:
    """The comparisons of a range. Integers are compared in their own type, which is fastest."""
    ends: list[Any] = [low, high]
    if plane.dtype.kind == "f":
        # A Python float would be rounded to the plane's type.
        ends = [np.float64(end) for end in ends]
    else:
        ends = [
            math.ceil(low) if math.isfinite(low) else low,
            math.floor(high) if math.isfinite(high) else high,
        ]
    if low == high:
        return [plane == low] if ends[0] != ends[1] else [plane == ends[0]]
    tests = []
    if low > -math.inf:
        tests.append(plane >= ends[0])
    if high < math.inf:
        tests.append(plane <= ends[1])
    return tests
