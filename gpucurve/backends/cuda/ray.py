"""Launches kernels/ray.cu."""

import numpy as np

from gpucurve.backends.cuda.device import Launcher
from gpucurve.backends.cuda.grids import launch_row_teams
from gpucurve.core.arrays import Array
from gpucurve.core.backend import NO_FAULT
from gpucurve.core.bits import WORD, Bits


def scan(device: Launcher, kernel: str, curves: Bits, *outputs: Array) -> Array:
    # The kernel's minimum is unsigned, so -1 is larger than any pixel.
    first_fault: Array = device.xp.full(len(curves), NO_FAULT, np.int64)
    launch_row_teams(device, "ray", kernel, curves, first_fault, *outputs)
    return first_fault


def ray(device: Launcher, curves: Bits) -> tuple[Bits, Array]:
    filled = device.empty(curves.words.shape, WORD)
    return Bits(filled, curves.width), scan(device, "ray", curves, filled)
