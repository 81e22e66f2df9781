"""Launches kernels/bit_quads.cu."""

import numpy as np

from gpucurve.backends.cuda.device import Launcher
from gpucurve.backends.cuda.grids import launch_threads
from gpucurve.backends.cuda.pack import as_bytes, is_fortran, pack
from gpucurve.core.arrays import Array, ceil_div
from gpucurve.core.backend import PRODUCTS
from gpucurve.core.bits import Bits

ALL_PRODUCTS, AREA = 0, 1
# Each strip reads one row of its neighbour again, but taller strips leave fewer threads.
STRIP_ROWS = 32


def sum_windows(device: Launcher, images: Bits | Array, tally: int) -> Array:
    """`tally` is `ALL_PRODUCTS`, `AREA`, or the connectivity of an Euler number."""
    count, height, width = images.shape
    across = ceil_div(width, 32)
    strip_rows = min(STRIP_ROWS, ceil_div(height, max(32 // across, 1)))
    warps_per_image = ceil_div(ceil_div(height, strip_rows) * across, 32)
    sums: Array = device.xp.zeros(
        (count, len(PRODUCTS)) if tally == ALL_PRODUCTS else count, np.int64
    )
    if not isinstance(images, Bits) and is_fortran(images):
        images = pack(device, images)
    if isinstance(images, Bits):
        kernel, pixels = "sum_packed", images.words
    else:
        kernel, pixels = "sum_bytes", as_bytes(device, images)
    strips = (count, height, width, strip_rows, warps_per_image)
    launch_threads(
        device, "bit_quads", kernel, 32 * warps_per_image * count, pixels, *strips, tally, sums
    )
    return sums
