"""Launches kernels/coloring.cu."""

import numpy as np

from gpucurve.backends.cuda.device import Launcher
from gpucurve.core.arrays import ceil_div
from gpucurve.core.bits import WORD, Bits
from gpucurve.core.connectivity import Connectivity

# The kernel's tile, and the part of it that is not halo.
TILE_ROWS, KEPT_ROWS, KEPT_HALVES = 256, 192, 6
STEPS_PER_LAUNCH = 32
LAUNCHES_PER_SYNC = 16


def color(device: Launcher, background: Bits, conn: Connectivity, steps: int) -> Bits:
    count, height, stride = background.words.shape
    tiles_across = ceil_div(2 * stride, KEPT_HALVES)
    tiles = ceil_div(count * height, KEPT_ROWS) * tiles_across
    corners = conn.corners_of_each(device.xp, count)
    layout = (count * height, height, background.width, corners, tiles_across)
    before, after = background.on_border().words, device.empty(background.words.shape, WORD)
    changed = device.xp.zeros(1, np.uint32)

    for launch, done in enumerate(range(0, steps, STEPS_PER_LAUNCH)):
        if launch and launch % LAUNCHES_PER_SYNC == 0:
            if not device.download(changed)[0]:
                break
            changed.fill(0)
        now = min(steps - done, STEPS_PER_LAUNCH)
        arguments = (background.words, before, *layout, now, after, changed)
        device.launch("coloring", "color", tiles, TILE_ROWS, *arguments)
        before, after = after, before
    return Bits(before, background.width)
