"""Launches kernels/labels.cu."""

import numpy as np

from gpucurve.backends.cuda.components import launch_runs
from gpucurve.backends.cuda.device import Launcher
from gpucurve.backends.cuda.grids import launch_threads
from gpucurve.core.arrays import Array, ceil_div
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.runs import Grid, Runs, require_numberable


def list_labels(device: Launcher, labels: Array, grid: Grid) -> tuple[Runs, Array]:
    pixels = device.xp.ascontiguousarray(labels).view(np.uint8), labels.itemsize, labels.size
    counts = device.empty(ceil_div(labels.size, 32), np.int64)
    launch_threads(device, "labels", "count_labels", labels.size, *pixels, grid.width, counts)
    upto = device.xp.cumsum(counts)
    count = require_numberable(int(device.download(upto[-1:])[0]))
    bounds, values = device.empty((count, 2), np.int64), device.empty(count, labels.dtype)
    arguments = (*pixels, *grid[1:], upto, bounds, values.view(np.uint8))
    launch_threads(device, "labels", "list_labels", labels.size, *arguments)
    return Runs(grid, bounds), values


def find_gaps(device: Launcher, runs: Runs, conn: Connectivity) -> Array:
    kinds: Array = device.xp.zeros(len(runs), np.uint8)
    corners = conn.corners_of_each(device.xp, runs.grid.images)
    launch_runs(device, "labels", "find_gaps", runs, conn.rows, corners, kinds)
    return kinds


def claim(
    device: Launcher, runs: Runs, owners: Array, ranks: Array, values: Array, pixels: Array
) -> Array:
    best, won = device.xp.full(pixels.size, -1, np.int32), device.xp.zeros(len(values), np.int32)
    claims = (owners, ranks, values.itemsize, values.view(np.uint8), pixels.view(np.uint8), best)
    launch_runs(device, "labels", "stake_claims", runs, *claims)
    launch_runs(device, "labels", "pay_claims", runs, *claims, won)
    has_won: Array = won != 0
    return has_won
