"""The twin of kernels/bit_quads.cu, which draws the window a b / c d."""

from typing import Any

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


def corners(a: Any, b: Any, c: Any, d: Any, conn: int) -> tuple[Any, Any]:
    """The windows that add 1 to the Euler number, and those that take 1, of arrays or of words."""
    # In place, as new arrays cost more than the work on them.
    before, concave = b | c, ~a
    concave &= b
    concave &= c
    if conn == 4:
        concave &= d
    else:
        before |= a
    # A convex corner has nothing on before it.
    before &= d
    before ^= d
    return before, concave


def euler_number(bits: Bits, conn: int) -> Array:
    euler = np.zeros(len(bits), np.int64)
    for block in blocks(bits.words):
        right, left = block.padded, left_of(block.padded)
        convex, concave = corners(left[:-2], right[:-2], left[1:-1], right[1:-1], conn)
        difference = np.bitwise_count(convex)
        difference -= np.bitwise_count(concave)
        euler[block.images] += _per_image(block, difference.view(np.int8))
    return euler
