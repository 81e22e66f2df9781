"""Launches kernels/pack.cu."""

from gpucurve.backends.cuda.device import Launcher
from gpucurve.backends.cuda.grids import launch_threads
from gpucurve.core.arrays import Array, ceil_div
from gpucurve.core.bits import WORD, Bits, words_in_row
from gpucurve.core.denormals import is_nonzero


def as_bytes(device: Launcher, images: Array) -> Array:
    """A byte a pixel in C order, as kernels ignore strides. Copies only when it must."""
    on = images if images.itemsize == 1 else is_nonzero(images)
    pixels: Array = device.xp.ascontiguousarray(on)
    return pixels


def pack(device: Launcher, images: Array) -> Bits:
    if is_fortran(images) and images.ndim == 3:
        return _pack_fortran(device, images)
    height, width = images.shape[-2:]
    count = images.size // (height * width)
    words = device.empty((count, height, words_in_row(width)), WORD)
    pixels, rows = as_bytes(device, images), _rows(count, height, width)
    launch_threads(device, "pack", "pack", 2 * words.size, pixels, *rows, words)
    return Bits(words, width)


def is_fortran(images: Array) -> bool:
    return images.flags.f_contiguous and not images.flags.c_contiguous


def _pack_fortran(device: Launcher, images: Array) -> Bits:
    count, height, width = images.shape
    words = device.empty((count, height, words_in_row(width)), WORD)
    pixels = as_bytes(device, images.T)
    launch_threads(device, "pack", "pack_fortran", words.size, pixels, *images.shape, words)
    return Bits(words, width)


def unpack(device: Launcher, bits: Bits) -> Array:
    pixels = device.empty(bits.shape, bool)
    rows = _rows(*bits.shape)
    launch_threads(device, "pack", "unpack", ceil_div(pixels.size, 16), bits.words, *rows, pixels)
    return pixels


def _rows(count: int, height: int, width: int) -> tuple[int, int]:
    """Without padding the batch is one long row, which saves each thread a division."""
    return (count * height, width) if width % 64 else (1, count * height * width)
