"""The twin of kernels/bit_quads.cu, which draws the window a b / c d."""

from collections.abc import Iterator

import numpy as np

from gpucurve.arrays import Array
from gpucurve.backends.cpu.blocks import blocks, count_bits, left_of
from gpucurve.backends.protocol import PRODUCTS
from gpucurve.bits import Bits


def _windows(bits: Bits) -> Iterator[tuple[slice, Array, Array, Array, Array]]:
    for block in blocks(bits.words):
        b, d = block.above(), block.here
        yield block.images, left_of(b), b, left_of(d), d


def area(bits: Bits) -> Array:
    areas = np.zeros(len(bits), np.int64)
    for block in blocks(bits.words):
        areas[block.images] += count_bits(block.here)
    return areas


def sum_products(bits: Bits) -> Array:
    sums = np.zeros((len(bits), len(PRODUCTS)), np.int64)
    for images, a, b, c, d in _windows(bits):
        ad, bc = a & d, b & c
        products = (d, c & d, b & d, ad, bc, bc & d, ad & c, ad & b, bc & a, ad & bc)
        for index, product in enumerate(products):
            sums[images, index] += count_bits(product)
    return sums


def euler_number(bits: Bits, conn: int) -> Array:
    euler = np.zeros(len(bits), np.int64)
    for images, a, b, c, d in _windows(bits):
        if conn == 4:
            convex, concave = ~(b | c) & d, ~a & b & c & d
        else:
            convex, concave = ~(a | b | c) & d, ~a & b & c
        euler[images] += count_bits(convex)
        euler[images] -= count_bits(concave)
    return euler
