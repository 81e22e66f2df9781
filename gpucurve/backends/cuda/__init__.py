"""The primitives as CUDA kernels. Each module launches the file of its name in kernels/."""

from gpucurve.arrays import Array
from gpucurve.backends.cuda import bit_quads, coloring, components, pack, ray
from gpucurve.backends.cuda.device import Device
from gpucurve.backends.protocol import NO_FAULT
from gpucurve.bits import Bits


class CudaBackend:
    def __init__(self, device: Device) -> None:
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

    def is_jordan(self, curves: Bits) -> Array:
        faultless: Array = self.first_fault(curves) == NO_FAULT
        return faultless

    def ray(self, curves: Bits) -> tuple[Bits, Array]:
        return ray.ray(self.device, curves)

    def color(self, background: Bits, diagonal: Array, steps: int) -> Bits:
        return coloring.color(self.device, background, diagonal, steps)

    def fill(self, curves: Bits, diagonal: Array, max_hole: int | None = None) -> Bits:
        return components.fill(self.device, curves, diagonal, max_hole)

    def count_holes(self, curves: Bits, diagonal: Array) -> Array:
        return components.count_holes(self.device, curves, diagonal)
