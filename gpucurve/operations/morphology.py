"""Dilation of packed images."""

import math

from gpucurve.core.arrays import namespace
from gpucurve.core.bits import Bits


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
    """Dilate by a square that reaches `radius` pixels each way, for a radius under 64."""
    reach = 0
    while reach < radius:
        # A longer step would leave gaps beside a shape that the border has cut.
        step = min(reach + 1, radius - reach)
        wide = bits.widened(step).words
        words = wide.copy()
        words[:, step:] |= wide[:, :-step]
        words[:, :-step] |= wide[:, step:]
        bits, reach = Bits(words, bits.width), reach + step
    return bits
