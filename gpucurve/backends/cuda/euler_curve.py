"""Launches kernels/euler_curve.cu."""

import numpy as np

from gpucurve.backends.cuda.device import Launcher
from gpucurve.backends.cuda.grids import BLOCK
from gpucurve.core.arrays import Array, ceil_div
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.denormals import LEAST_NORMAL, as_float64, is_flushed

# Each strip reads two rows of its neighbours again, but taller strips leave fewer threads.
STRIP_ROWS = 32
# The search gives eight bytes for each pixel.
SEARCHED_PIXELS = 2**26


def levels_of(device: Launcher, values: Array, cuts: Array) -> Array:
    xp, levels = device.xp, device.empty(values.shape, np.min_scalar_type(len(cuts)))
    # Only a cut near zero can lie between a denormal and the zero that CuPy takes it for.
    widen = is_flushed(values) and (abs(cuts) < LEAST_NORMAL).any()
    on_device = device.upload(cuts.astype(np.float64) if widen else cuts)
    for first in range(0, values.size, SEARCHED_PIXELS):
        part = slice(first, first + SEARCHED_PIXELS)
        pixels = values.reshape(-1)[part]
        if widen:
            pixels = as_float64(pixels)
        # NaN sorts last, but is above nothing.
        found = xp.where(pixels == pixels, xp.searchsorted(on_device, pixels), 0)
        levels.reshape(-1)[part] = found
    return levels


def sum_levels(device: Launcher, levels: Array, count: int, conn: Connectivity) -> Array:
    images, depth, height, width = levels.shape
    # Small images are cut into enough strips to fill a block.
    strip_rows = min(STRIP_ROWS, ceil_div(height, max(BLOCK // (depth * width), 1)))
    blocks = ceil_div(depth * ceil_div(height, strip_rows) * width, BLOCK)
    sums: Array = device.xp.zeros((images, count, 2), np.int64)
    layout = (depth, height, width, strip_rows, blocks, int(conn.corners), count)
    kernel = "sum_images" if conn.ndim == 2 else "sum_volumes"
    as_bytes = levels.reshape(-1).view(np.uint8), levels.itemsize
    device.launch("euler_curve", kernel, images * blocks, BLOCK, *as_bytes, *layout, sums)
    return sums


def count_pairs(device: Launcher, levels: Array, count: int, steps: Array) -> Array:
    """`sum_levels` serves as the histogram. Any rows will do for that, and these suit it."""
    xp, (images, pixels) = device.xp, levels.shape
    lower = xp.zeros((images, 1, ceil_div(pixels, BLOCK), BLOCK), levels.dtype)
    pairs = device.empty((images, count, len(steps)), np.int64)
    for index, step in enumerate(steps.tolist()):
        first = levels[:, : pixels - max(steps)]
        second = levels[:, step : step + first.shape[1]]
        xp.minimum(first, second, out=lower.reshape(images, -1)[:, : first.shape[1]])
        pairs[..., index] = sum_levels(device, lower, count, Connectivity.of(8))[..., 0]
    return pairs
