"""The twin of kernels/coloring.cu.

Images are treated as one long string of bits. Whatever wraps round the end of a row or an image
lands on a border, which is outside from step 0.
"""

import numpy as np

from gpucurve.backends.cpu.blocks import image_groups
from gpucurve.core.arrays import Array
from gpucurve.core.bits import ALL_ONES, Bits
from gpucurve.core.connectivity import Connectivity

STEPS_PER_CHECK = 16


def color(background: Bits, conn: Connectivity, steps: int) -> tuple[Bits, bool]:
    """The outside after that many steps, and whether it was seen to be the fixed point."""
    outside, settled = background.on_border(), True
    corners = conn.corners_of_each(np, len(background))
    for images in image_groups(background.words):
        settled &= _advance(outside.words[images], background.words[images], corners[images], steps)
    return outside, settled


def _advance(outside: Array, background: Array, has_corners: Array, steps: int) -> bool:
    stride = outside.shape[-1]
    corners = np.repeat(np.where(has_corners, np.uint64(ALL_ONES), np.uint64(0)), outside[0].size)
    outside, background = outside.reshape(-1), background.reshape(-1)
    vertical = np.zeros_like(outside)

    for done in range(0, steps, STEPS_PER_CHECK):
        before = outside.copy()
        for _ in range(min(steps - done, STEPS_PER_CHECK)):
            np.bitwise_or(
                outside[: -2 * stride], outside[2 * stride :], out=vertical[stride:-stride]
            )
            sideways = vertical & corners
            sideways |= outside
            outside |= vertical
            outside |= sideways << 1
            outside |= sideways >> 1
            if stride > 1:
                outside[1:] |= sideways[:-1] >> 63
                outside[:-1] |= sideways[1:] << 63
            outside &= background
        if np.array_equal(before, outside):
            return True
    return False
