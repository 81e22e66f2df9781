"""The tables of integers in which both PNG codecs report a census, and are given their rules.

kernels/png.cuh and kernels/rule.cu name the same columns.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from gpucurve.backends.png.codec import PngLayout
from gpucurve.core.arrays import Array
from gpucurve.core.pixels import Box, Census, Rule

# A file's row of facts. Its levels are 0 if it is not sound. FIRST and OTHER hold a pixel's stored
# bytes, the first one lowest. COLOURED, and four columns each of LOWEST and HIGHEST, are filled
# only for three levels. PLACE is where the CPU keeps the file's rows.
LEVELS, FIRST, OTHER, COLOURED, LOWEST, HIGHEST, PLACE = 0, 1, 2, 3, 4, 8, 12
FACTS = 13

# A rule starts with these, and goes on with its boxes that are on and then those that are void.
INVERTED, ON_BOXES, VOID_BOXES, WEIGHTS, BOXES = 0, 1, 2, 3, 6
# A box is the least and the greatest of each of four stored channels, and then of the weighted sum.
WEIGHTED, BOX_SIZE = 8, 10
_BEYOND_ANY_SUM = 2**62
_BLANK = Rule("blank", ())


def read_facts(facts: Array, histogram: Array, layout: PngLayout) -> tuple[Array, Census]:
    """Which files are sound, and their census, from (files, FACTS) and (files, 256) on the host."""
    channels, levels = layout.channels, facts[:, LEVELS]
    stored = np.ascontiguousarray(facts[:, FIRST : OTHER + 1])
    samples = stored.view(">u2" if layout.depth == 16 else "u1").reshape(len(facts), 2, -1)
    tones = samples[..., :channels].astype(np.int64)
    first, other = tones[:, 0], tones[:, 1]

    many = (levels == 3)[:, None]
    lowest = np.where(many, facts[:, LOWEST : LOWEST + channels], np.minimum(first, other))
    highest = np.where(many, facts[:, HIGHEST : HIGHEST + channels], np.maximum(first, other))
    coloured = facts[:, COLOURED] != 0
    if channels >= 3:
        coloured |= (tones[..., 1:3] != tones[..., :1]).any(axis=(1, 2))
    return levels > 0, Census(np.maximum(levels, 1), tones, lowest, highest, coloured, histogram)


def rule_table(rules: Sequence[Rule], which: Array, sound: Array, layout: PngLayout) -> Array:
    """For each file, where its rule starts in this same table; and then the rules."""
    parts = [_in_integers(rule, layout.depth, layout.channels) for rule in (*rules, _BLANK)]
    starts = np.cumsum([len(sound), *map(len, parts[:-1])])
    return np.concatenate([starts[np.where(sound, which, -1)], *parts], dtype=np.int64)


@lru_cache(maxsize=1024)
def _in_integers(rule: Rule, depth: int, channels: int) -> Array:
    on, void = (_boxes(boxes, depth, channels) for boxes in (rule.boxes, rule.void))
    opening = [rule.inverted, len(on) // BOX_SIZE, len(void) // BOX_SIZE, *rule.weights]
    return np.array(opening + on + void, np.int64)


def _boxes(boxes: tuple[Box, ...], depth: int, channels: int) -> list[int]:
    """Boxes that hold no pixel are left out, so no range is empty."""
    numbers: list[int] = []
    anything = Box()
    for box in boxes:
        stored = [box.first, box.green, box.blue] if channels >= 3 else [box.first]
        if channels in (2, 4):
            stored.append(box.alpha)
        stored += [anything.first] * (4 - len(stored))
        weighted = box.weighted if channels >= 3 else anything.weighted
        ranges = [_whole_numbers(*each, 0, 2**depth - 1) for each in stored]
        ranges.append(_whole_numbers(*weighted, -_BEYOND_ANY_SUM, _BEYOND_ANY_SUM))
        if all(low <= high for low, high in ranges):
            numbers += [end for each in ranges for end in each]
    return numbers


def _whole_numbers(low: float, high: float, least: int, most: int) -> tuple[int, int]:
    return (
        math.ceil(min(low, most + 1)) if low > least else least,
        math.floor(max(high, least - 1)) if high < most else most,
    )
