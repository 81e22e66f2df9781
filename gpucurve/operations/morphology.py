"""Dilation of packed images."""

import math

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.bits import Bits, last_word_mask


def grow(bits: Bits, radius: int) -> Bits:
    """Dilate by the disc x² + y² ≤ radius², one pair of its rows at a time."""
    radius = min(int(radius), bits.height + bits.width)
    grown = namespace(bits.words).zeros_like(bits.words)
    wide, reach = bits, 0
    for shift in range(min(radius, bits.height - 1), -1, -1):
        while reach < math.isqrt(radius**2 - shift**2):
            wide, reach = wide.widened(), reach + 1
        grown[:, shift:] |= wide.words[:, : bits.height - shift]
        grown[:, : bits.height - shift] |= wide.words[:, shift:]
    return Bits(grown, bits.width)


def grow_square(bits: Bits, radius: int) -> Bits:
    """Dilate by a square that reaches `radius` pixels each way, for a radius from 1 to 63."""
    # Within each word first. What that pushes out of a word then goes to its neighbour at once.
    left, right, steps = bits.words.copy(), bits.words.copy(), list[int]()
    while (reach := sum(steps)) < radius:
        steps.append(min(reach + 1, radius - reach))
        left |= left >> steps[-1]
        right |= right << steps[-1]
    words: Array = left | right
    if words.shape[-1] > 1:
        left[..., -1] = right[..., 0] = 0
        words.reshape(-1)[1:] |= left.reshape(-1)[:-1] >> 64 - radius
        words.reshape(-1)[:-1] |= right.reshape(-1)[1:] << 64 - radius
    words[..., -1] &= last_word_mask(bits.width)
    for step in steps:
        before = words.copy()
        words[:, step:] |= before[:, :-step]
        words[:, :-step] |= before[:, step:]
    return Bits(words, bits.width)
