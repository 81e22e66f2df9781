"""Launches kernels/spread.cu."""

import numpy as np

from gpucurve.backends.cuda.device import Launcher
from gpucurve.backends.cuda.grids import launch_threads
from gpucurve.core.arrays import Array
from gpucurve.core.backend import KEY_STEP


def spread(device: Launcher, slots: Array, pixels: Array, keys: Array) -> None:
    layout = (slots, *slots.shape[1:], pixels, len(pixels), KEY_STEP)
    other, changed, done = keys.copy(), device.xp.zeros(1, np.int32), 0
    while len(pixels):
        # Thin strokes need few steps. Thick ones get more between waits.
        for _ in range(2 + done // 4):
            for before, after in ((keys, other), (other, keys)):
                done += 1
                arguments = (*layout, before, after, done, changed)
                launch_threads(device, "spread", "spread", len(pixels), *arguments)
        if device.download(changed)[0] < done:
            return
