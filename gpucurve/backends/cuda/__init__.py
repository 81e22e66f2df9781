"""The primitives as CUDA kernels. Each module launches the file of its name in kernels/."""

from gpucurve.backends.cuda import (
    bit_quads,
    coloring,
    components,
    euler_curve,
    fill,
    labels,
    pack,
    ray,
    spread,
)
from gpucurve.backends.cuda.device import Launcher
from gpucurve.core.arrays import Array
from gpucurve.core.backend import NO_FAULT, Joined
from gpucurve.core.bits import Bits
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.runs import Grid, Runs


class CudaBackend:
    def __init__(self, device: Launcher) -> None:
        self.device = device
        self.name = f"cuda ({device.name})"

    def upload(self, array: Array) -> Array:
        return self.device.upload(array)

    def download(self, array: Array) -> Array:
        return self.device.download(array)

    def pack(self, images: Array) -> Bits:
        return pack.pack(self.device, images)

    def unpack(self, bits: Bits) -> Array:
        return pack.unpack(self.device, bits)

    def area(self, bits: Bits) -> Array:
        return bit_quads.sum_windows(self.device, bits, bit_quads.AREA)

    def sum_products(self, images: Bits | Array) -> Array:
        return bit_quads.sum_windows(self.device, images, bit_quads.ALL_PRODUCTS)

    def euler_number(self, images: Bits | Array, conn: int) -> Array:
        return bit_quads.sum_windows(self.device, images, int(conn))

    def first_fault(self, curves: Bits) -> Array:
        return ray.scan(self.device, "find_faults", curves)

    def has_fault(self, curves: Bits) -> Array:
        faulty: Array = self.first_fault(curves) != NO_FAULT
        return faulty

    def ray(self, curves: Bits) -> tuple[Bits, Array]:
        return ray.ray(self.device, curves)

    def color(self, background: Bits, conn: Connectivity, steps: int) -> Bits:
        return coloring.color(self.device, background, conn, steps)

    def fill(self, curves: Bits, conn: Connectivity) -> Bits:
        return fill.fill(self.device, curves, conn)

    def count_holes(self, curves: Bits, conn: Connectivity) -> Array:
        return fill.count_holes(self.device, curves, conn)

    def levels_of(self, values: Array, cuts: Array) -> Array:
        return euler_curve.levels_of(self.device, values, cuts)

    def sum_levels(self, levels: Array, count: int, conn: Connectivity) -> Array:
        return euler_curve.sum_levels(self.device, levels, count, conn)

    def count_pairs(self, levels: Array, count: int, steps: Array) -> Array:
        return euler_curve.count_pairs(self.device, levels, count, steps)

    def spread(self, slots: Array, pixels: Array, keys: Array) -> None:
        spread.spread(self.device, slots, pixels, keys)

    def list_runs(self, bits: Bits, grid: Grid, wait: bool) -> Runs:
        return components.list_runs(self.device, bits, grid, wait)

    def list_labels(self, maps: Array, grid: Grid) -> tuple[Runs, Array]:
        return labels.list_labels(self.device, maps, grid)

    def find_gaps(self, runs: Runs, conn: Connectivity) -> Array:
        return labels.find_gaps(self.device, runs, conn)

    def join_runs(self, runs: Runs, conn: Connectivity, keys: Array | None) -> Joined:
        return components.join_runs(self.device, runs, conn, keys)

    def join_pairs(self, nodes: int, first: Array, second: Array) -> Array:
        return components.join_pairs(self.device, nodes, first, second)

    def tally(
        self, name: str, runs: Runs, owners: Array, totals: Array, *extra: Array | int
    ) -> None:
        components.tally(self.device, name, runs, owners, totals, *extra)

    def largest(self, sizes: Array, firsts: Array, count: int) -> Array:
        return components.largest(self.device, sizes, firsts, count)

    def paint_bits(self, runs: Runs, owners: Array, chosen: Array) -> Bits:
        return components.paint_bits(self.device, runs, owners, chosen)

    def paint_values(self, runs: Runs, owners: Array, values: Array) -> Array:
        return components.paint_values(self.device, runs, owners, values)

    def claim(self, runs: Runs, owners: Array, ranks: Array, values: Array, pixels: Array) -> Array:
        return labels.claim(self.device, runs, owners, ranks, values, pixels)
