"""What a device must be able to do. Everything else is composed from this."""

from typing import NamedTuple, Protocol

from gpucurve.core.arrays import Array
from gpucurve.core.bits import Bits
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.runs import Grid, Runs

# The pixels of a 2×2 window that each product multiplies, in the kernels' order. The bits are
# top-left, top-right, bottom-left and bottom-right.
PRODUCTS = (0b0001, 0b0011, 0b0101, 0b1001, 0b0110, 0b0111, 0b1011, 0b1101, 0b1110, 0b1111)
NO_FAULT = -1
LEAKING_GAP = 2
# What `spread` adds to a key with each step, which leaves the low bits for a number.
KEY_STEP = 2**32


class Joined(NamedTuple):
    """Runs in their components, which are indexed through the batch by their first pixels."""

    # For each run: its component. int32, like the next two.
    owners: Array
    # For each component: its first run, and its number from 1 in its image.
    heads: Array
    ranks: Array
    # For each image, and one past the last: the index of its first component.
    firsts: Array


class Backend(Protocol):
    """Arguments and results live on the backend's device, and no batch is empty.

    Pixel arrays have shape (images, height, width), and counts are int64, one an image.
    A `Connectivity` is that of the set pixels of the masks beside it. The methods from `list_runs`
    on are used through `Components`, and through `Planes` for label maps.
    """

    @property
    def name(self) -> str: ...

    def upload(self, array: Array) -> Array: ...

    def download(self, array: Array) -> Array: ...

    def pack(self, images: Array) -> Bits:
        """Further leading axes become part of the batch."""

    def unpack(self, bits: Bits) -> Array: ...

    def area(self, bits: Bits) -> Array: ...

    def sum_products(self, images: Bits | Array) -> Array:
        """Each of `PRODUCTS`, summed over all windows of the zero-padded image."""

    def euler_number(self, images: Bits | Array, conn: int) -> Array:
        """Two popcounts a word, where the 16 bins need ten."""

    def first_fault(self, curves: Bits) -> Array:
        """Flat index of the first pixel that no digital Jordan curve has, or `NO_FAULT`."""

    def has_fault(self, curves: Bits) -> Array:
        """Whether there is a fault, which can be quicker to tell than where the first is."""

    def ray(self, curves: Bits) -> tuple[Bits, Array]:
        """The curves with their even-odd inside, and `first_fault`, which voids an image."""

    def color(self, background: Bits, conn: Connectivity, steps: int) -> Bits:
        """The outside after that many steps of the recurrence, from the background's border."""

    def fill(self, curves: Bits, conn: Connectivity) -> Bits:
        """The images with their holes. This and the next are components fused for one question."""

    def count_holes(self, curves: Bits, conn: Connectivity) -> Array: ...

    def levels_of(self, values: Array, cuts: Array) -> Array:
        """How many of the ascending `cuts`, a NumPy array of their type, each value is above."""

    def sum_levels(self, levels: Array, count: int, conn: Connectivity) -> Array:
        """(images, count, 2) of (images, depth, height, width): see kernels/euler_curve.cu."""

    def count_pairs(self, levels: Array, count: int, steps: Array) -> Array:
        """(images, count, steps): the pairs of pixels that lie a step apart, by their lower level.

        `levels` is (images, pixels). Each image begins and ends with zeros, for at least the
        longest step. The counts of level 0 mean nothing.
        """

    def spread(self, slots: Array, pixels: Array, keys: Array) -> None:
        """Repeat kernels/spread.cu on `keys` until none falls.

        `slots` is int32 (images, depth, height, width), and `pixels` are ascending flat indices.
        """

    def list_runs(self, bits: Bits, grid: Grid, wait: bool) -> Runs:
        """Unless asked to `wait`, a GPU may leave room for as many runs as there could be."""

    def list_labels(self, maps: Array, grid: Grid) -> tuple[Runs, Array]:
        """The longest runs of one pattern of bits other than zero, and their values."""

    def find_gaps(self, runs: Runs, conn: Connectivity) -> Array:
        """For each run: 0 if it ends its row, and else 1 or `LEAKING_GAP` for the gap after it."""

    def join_runs(self, runs: Runs, conn: Connectivity, keys: Array | None) -> Joined:
        """With int64 `keys`, one for each run, only runs with equal keys join."""

    def join_pairs(self, nodes: int, first: Array, second: Array) -> Array:
        """For each node of the graph with these edges, the least node that it is connected to."""

    def tally(
        self, name: str, runs: Runs, owners: Array, totals: Array, *extra: Array | int
    ) -> None:
        """Reduce runs into their owners' rows of `totals`, by that kernel of kernels/tallies.cu."""

    def largest(self, sizes: Array, firsts: Array, count: int) -> Array:
        """Whether each size is among its image's `count` greatest. Zeros never are."""

    def paint_bits(self, runs: Runs, owners: Array, chosen: Array) -> Bits:
        """The runs whose owners are chosen."""

    def paint_values(self, runs: Runs, owners: Array, values: Array) -> Array:
        """Zeros, with each run set to its owner's value, which has at most eight bytes."""

    def claim(self, runs: Runs, owners: Array, ranks: Array, values: Array, pixels: Array) -> Array:
        """Give each zero of `pixels` the value of the owner of least rank whose runs cover it.

        Runs may overlap, and a value of 0 claims nothing. Returns whether each owner won a pixel.
        """
