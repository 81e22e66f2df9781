"""What a device must be able to do. Everything else is composed from this."""

from typing import Protocol

from gpucurve.arrays import Array
from gpucurve.bits import Bits

# The pixels of a 2×2 window that each product multiplies, in the kernels' order. The bits are
# top-left, top-right, bottom-left and bottom-right.
PRODUCTS = (0b0001, 0b0011, 0b0101, 0b1001, 0b0110, 0b0111, 0b1011, 0b1101, 0b1110, 0b1111)
NO_FAULT = -1


class Backend(Protocol):
    """Arguments and results live on the backend's device, and no batch is empty.

    Pixel arrays have shape (images, height, width), and counts are int64, one an image.
    `diagonal` holds a bool for each image: whether its *background* is 8-connected.
    """

    @property
    def name(self) -> str: ...

    def upload(self, array: Array) -> Array: ...

    def download(self, array: Array) -> Array: ...

    def pack(self, images: Array) -> Bits: ...

    def unpack(self, bits: Bits) -> Array: ...

    def area(self, bits: Bits) -> Array: ...

    def sum_products(self, images: Bits | Array) -> Array:
        """Each of `PRODUCTS`, summed over all windows of the zero-padded image."""

    def euler_number(self, images: Bits | Array, conn: int) -> Array:
        """Two popcounts a word, where the 16 bins need ten."""

    def first_fault(self, curves: Bits) -> Array:
        """Flat index of the first pixel that no digital Jordan curve has, or `NO_FAULT`."""

    def is_jordan(self, curves: Bits) -> Array:
        """Whether there is no fault, which can be quicker to tell than where the first is."""

    def ray(self, curves: Bits) -> tuple[Bits, Array]:
        """The curves with their even-odd inside, and `first_fault`, which voids an image."""

    def color(self, background: Bits, diagonal: Array, steps: int) -> Bits:
        """The outside after that many steps of the recurrence, from the background's border."""

    def fill(self, curves: Bits, diagonal: Array, max_hole: int | None = None) -> Bits:
        """The curves with their holes of at most `max_hole` pixels."""

    def count_holes(self, curves: Bits, diagonal: Array) -> Array: ...
