"""The two commonest counts of bit_quads.py, each in one pass. Importing this loads Numba."""

import numpy as np

from gpucurve.backends.cpu.bit_quads import corners
from gpucurve.backends.cpu.forest import ONE, TOP, ZERO, U, popcount
from gpucurve.core.arrays import Array
from gpucurve.core.bits import Bits
from gpucurve.core.compiling import inline, jit

_corners = inline(corners)


def area(bits: Bits) -> Array:
    areas = np.empty(len(bits), np.int64)
    _count_pixels(bits.words.reshape(len(bits), -1), areas)
    return areas


@jit(allocates=False)
def _count_pixels(words: Array, areas: Array) -> None:
    for image in range(len(words)):
        total = ZERO
        for at in range(words.shape[1]):
            total += popcount(words[image, at])
        areas[image] = total


def euler_number(bits: Bits, conn: int) -> Array:
    euler = np.empty(len(bits), np.int64)
    _count_corners(bits.words, int(conn), euler)
    return euler


@jit(allocates=False)
def _count_corners(words: Array, conn: int, euler: Array) -> None:
    for image in range(len(words)):
        total = ZERO
        for y in range(words.shape[1]):
            carry = carry_above = ZERO
            for x in range(words.shape[2]):
                here, above = words[image, y, x], words[image, U(y - 1), x] if y else ZERO
                left, left_above = here << ONE | carry, above << ONE | carry_above
                convex, concave = _corners(left_above, above, left, here, conn)
                total += popcount(convex) - popcount(concave)
                carry, carry_above = here >> TOP, above >> TOP
        euler[image] = np.int64(total)
