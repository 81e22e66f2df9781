"""What the 16 bit-quad counts give, as small tables for both devices.

A pattern is written top-left, top-right, bottom-left, bottom-right, and that binary number is its
index. The formulas are those of Gray (1971) and of Arce et al. (2022); docs/papers.md has more.
"""

from collections.abc import Sequence

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.backend import PRODUCTS

DIAGONALS = (0b0110, 0b1001)


def _by_kind(
    one: float, adjacent: float, diagonal: float, three: float, four: float = 0
) -> tuple[float, ...]:
    weights = (0, one, adjacent, three, four)
    return tuple(diagonal if quad in DIAGONALS else weights[quad.bit_count()] for quad in range(16))


def _from_corner(corner: int, opposite: int, conn: int) -> tuple[float, ...]:
    """Convex corners less concave ones, all facing one way, and one of the diagonals."""
    weights = {corner: 1, 0b1111 ^ opposite: -1}
    weights |= {corner | opposite: 1} if conn == 4 else {0b1111 ^ corner ^ opposite: -1}
    return tuple(weights.get(quad, 0) for quad in range(16))


_CORNERS = {
    "top-left": (0b1000, 0b0001),
    "top-right": (0b0100, 0b0010),
    "bottom-left": (0b0010, 0b0100),
    "bottom-right": (0b0001, 0b1000),
}
FORMULA_NAMES = ("gray", *_CORNERS)
FORMULAS = {
    ("gray", 4): _by_kind(1 / 4, 0, 1 / 2, -1 / 4),
    ("gray", 8): _by_kind(1 / 4, 0, -1 / 2, -1 / 4),
    **{
        (name, conn): _from_corner(*corners, conn)
        for name, corners in _CORNERS.items()
        for conn in (4, 8)
    },
}

# A product sums to the same wherever it lies in the window, so ten sums serve for all 15.
_SHIFTED = {0b0010: 0b0001, 0b0100: 0b0001, 0b1000: 0b0001, 0b1100: 0b0011, 0b1010: 0b0101}
_PRODUCT_OF = [0, *(PRODUCTS.index(_SHIFTED.get(quad, quad)) for quad in range(1, 16))]


def bins_from_products(sums: Array, height: int, width: int) -> Array:
    """Inclusion and exclusion: from "at least these pixels on" to "exactly these"."""
    bins: Array = sums.take(_PRODUCT_OF, axis=1)
    bins[:, 0] = (height + 1) * (width + 1)
    for bit in (1, 2, 4, 8):
        pairs = bins.reshape(-1, 2, bit)
        pairs[:, 0] -= pairs[:, 1]
    return bins


def weigh(bins: Array, weights: Sequence[float]) -> Array:
    """The weighted sum, exact in integers: weights are quarters, and sums are whole."""
    quarters = namespace(bins).asarray([round(4 * weight) for weight in weights])
    total: Array = (bins * quarters).sum(axis=-1) // 4
    return total
