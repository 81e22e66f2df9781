"""The twin of kernels/bit_quads.cu, which draws the window a b / c d."""

import numpy as np

from gpucurve.backends.cpu.blocks import Block, blocks
from gpucurve.core.arrays import Array
from gpucurve.core.backend import PRODUCTS
from gpucurve.core.bits import Bits, left_of


def _per_image(block: Block, counts: Array) -> Array:
    sums: Array = np.add.reduce(block.trimmed(counts), axis=(1, 2), dtype=np.int32)
    return sums


def area(bits: Bits) -> Array:
    # Summing in 32 bits is twice as fast.
    narrowest = np.int32 if bits.height * bits.width < 2**31 else np.int64
    areas: Array = np.add.reduce(np.bitwise_count(bits.words), axis=(1, 2), dtype=narrowest)
    return areas.astype(np.int64)


def sum_products(bits: Bits) -> Array:
    sums = np.zeros((len(bits), len(PRODUCTS)), np.int64)
    for block in blocks(bits.words):
        right, left = block.padded, left_of(block.padded)
        a, b, c, d = left[:-2], right[:-2], left[1:-1], right[1:-1]
        ad, bc = a & d, b & c
        products = (d, c & d, b & d, ad, bc, bc & d, ad & c, ad & b, bc & a, ad & bc)
        for index, product in enumerate(products):
            sums[block.images, index] += _per_image(block, np.bitwise_count(product))
    return sums


def euler_number(bits: Bits, conn: int) -> Array:
    euler = np.zeros(len(bits), np.int64)
    for block in blocks(bits.words):
        right, left = block.padded, left_of(block.padded)
        either = right | left
        starts = either ^ left
        concave = starts[:-2] & left[1:-1]
        if conn == 4:
            concave &= right[1:-1]
        # Convex corners are the starts of runs with nothing on above them.
        convex = starts[1:-1] & (right if conn == 4 else either)[:-2]
        convex ^= starts[1:-1]
        difference = np.bitwise_count(convex)
        difference -= np.bitwise_count(concave)
        euler[block.images] += _per_image(block, difference.view(np.int8))
    return euler
