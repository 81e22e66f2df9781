"""Launches kernels/components.cu and kernels/tallies.cu."""

import math

import numpy as np

from gpucurve.backends.cuda.device import Launcher
from gpucurve.backends.cuda.grids import BLOCK, launch_threads
from gpucurve.core.arrays import Array, ceil_div
from gpucurve.core.backend import Joined
from gpucurve.core.bits import WORD, Bits, words_in_row
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.runs import Grid, Runs, require_numberable

# Enough to fill the largest GPU twice. The threads stride over any further runs.
MOST_BLOCKS = 2048
# Room for every run that could occur costs 12 bytes a pixel. Past this many, we wait and count.
MOST_SPARE_RUNS = 2**27


def list_runs(device: Launcher, bits: Bits, grid: Grid, wait: bool) -> Runs:
    words = bits.words
    counts = device.empty(words.size, np.int64)
    arguments = (words, words.size, words.shape[2], counts)
    launch_threads(device, "components", "count_bounds", words.size, *arguments)
    upto = device.xp.cumsum(counts)
    used = upto[-1:] // 2
    room = len(bits) * bits.height * ceil_div(bits.width, 2)
    exact = wait or room > MOST_SPARE_RUNS
    if exact:
        room = int(device.download(used)[0])
    bounds = device.empty((require_numberable(room), 2), np.int64)
    arguments = (words, words.size, *grid[1:], upto, bounds)  # type: ignore[assignment]
    launch_threads(device, "components", "list_bounds", words.size, *arguments)
    return Runs(grid, bounds, None if exact else used)


def join_runs(device: Launcher, runs: Runs, conn: Connectivity, keys: Array | None) -> Joined:
    xp, grid, exact = device.xp, runs.grid, runs.used is None
    runs = Runs(grid, runs.bounds, _used(device, runs))
    parent, corners = device.empty(len(runs), np.uint32), conn.corners_of_each(xp, grid.images)
    # Without keys, any array stands in for them.
    by_key = (0, runs.bounds) if keys is None else (1, keys)
    for kernel in ("plant", "join_runs"):
        launch_runs(device, "components", kernel, runs, conn.rows, corners, *by_key, parent)

    roots, counts = xp.zeros((2, len(runs) // 32 + 1), np.int32)
    launch_runs(device, "components", "mark_roots", runs, parent, roots, counts)
    upto, firsts = xp.cumsum(counts, dtype=np.int32), device.empty(grid.images + 1, np.int64)
    arguments = (runs.bounds, _used(device, runs), *grid[1:], roots, upto, grid.images, firsts)
    launch_threads(device, "components", "find_firsts", len(firsts), *arguments)

    if exact:
        room = int(device.download(upto[-1:])[0])
    elif conn.corners is True:
        # A block of two pixels a side cannot hold parts of two components.
        room = grid.images * math.prod(ceil_div(side, 2) for side in grid[1:])
    else:
        room = len(runs)
    owners = device.empty(len(runs), np.int32)
    joined = Joined(owners, device.empty(room, np.int32), xp.ones(room, np.int32), firsts)
    launch_runs(device, "components", "number_runs", runs, roots, upto, firsts, parent, *joined[:3])
    return joined


def join_pairs(device: Launcher, nodes: int, first: Array, second: Array) -> Array:
    parent, roots = device.xp.arange(nodes, dtype=np.uint32), device.empty(nodes, np.int64)
    if len(first):
        pairs = [device.xp.ascontiguousarray(each, np.int64) for each in (first, second)]
        launch_threads(device, "components", "join_pairs", len(first), *pairs, len(first), parent)
    if nodes:
        launch_threads(device, "components", "find_roots", nodes, parent, nodes, roots)
    return roots


def largest(device: Launcher, sizes: Array, firsts: Array, count: int) -> Array:
    chosen: Array = device.xp.zeros(len(sizes), bool)
    if count:
        device.launch("components", "largest", len(firsts) - 1, BLOCK, sizes, firsts, count, chosen)
    return chosen


def tally(
    device: Launcher, name: str, runs: Runs, owners: Array, totals: Array, *extra: Array | int
) -> None:
    launch_runs(device, "tallies", name, runs, owners, totals.view(f"i{totals.itemsize}"), *extra)


def paint_bits(device: Launcher, runs: Runs, owners: Array, chosen: Array) -> Bits:
    slices, height, width = runs.grid.shape
    words = device.xp.zeros((slices, height, words_in_row(width)), WORD)
    chosen = device.xp.ascontiguousarray(chosen)
    launch_runs(device, "components", "paint_bits", runs, owners, chosen, words)
    return Bits(words, width)


def paint_values(device: Launcher, runs: Runs, owners: Array, values: Array) -> Array:
    pixels: Array = device.xp.zeros(runs.grid.shape, values.dtype)
    as_bytes = device.xp.ascontiguousarray(values).view(np.uint8), pixels.view(np.uint8)
    launch_runs(device, "components", "paint_values", runs, owners, values.itemsize, *as_bytes)
    return pixels


def _used(device: Launcher, runs: Runs) -> Array:
    return device.xp.full(1, len(runs), np.int64) if runs.used is None else runs.used


def launch_runs(device: Launcher, source: str, kernel: str, runs: Runs, *args: Array | int) -> None:
    if len(runs):
        blocks = min(ceil_div(len(runs), BLOCK), MOST_BLOCKS)
        layout = (runs.bounds, _used(device, runs), *runs.grid[1:])
        device.launch(source, kernel, blocks, BLOCK, *layout, *args)
