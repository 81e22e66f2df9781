"""Launches kernels/fill.cu."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gpucurve.backends.cuda.device import Launcher
from gpucurve.backends.cuda.grids import launch_row_teams, launch_tall_tiles
from gpucurve.core.arrays import Array, ceil_div
from gpucurve.core.bits import WORD, Bits
from gpucurve.core.connectivity import Connectivity

# Larger batches go in parts, which bounds the forest at 2 GiB unless one image needs more.
NODES_PER_PART = 2**29


@dataclass(frozen=True)
class _Forest:
    device: Launcher
    curves: Bits
    first_run: Array
    parent: Array

    def launch(self, kernel: str, *args: Array | int) -> None:
        launch_tall_tiles(
            self.device, "fill", kernel, self.curves, self.first_run, self.parent, *args
        )


def _forests(device: Launcher, curves: Bits, conn: Connectivity) -> Iterator[tuple[slice, _Forest]]:
    """Each part of the batch with its runs joined. The next part reuses the memory."""
    corners = conn.corners_of_each(device.xp, len(curves))
    nodes_each = curves.height * ceil_div(curves.width, 2)
    if nodes_each >= 2**32 - 1:
        raise MemoryError("the GPU numbers runs in 32 bits, which ends at 2^33 pixels an image")
    part_size = min(max(NODES_PER_PART // nodes_each, 1), len(curves))
    first_run = device.empty(curves.words[:part_size].size, np.uint32)
    parent = device.empty(1 + part_size * nodes_each, np.uint32)
    for start in range(0, len(curves), part_size):
        part = slice(start, start + part_size)
        forest = _Forest(device, curves[part], first_run, parent)
        launch_row_teams(
            device, "fill", "number_runs", forest.curves, first_run, parent, corners[part]
        )
        forest.launch("join_runs", corners[part])
        yield part, forest


def fill(device: Launcher, curves: Bits, conn: Connectivity) -> Bits:
    filled = device.empty(curves.words.shape, WORD)
    for part, forest in _forests(device, curves, conn):
        forest.launch("paint_holes", filled[part])
    return Bits(filled, curves.width)


def count_holes(device: Launcher, curves: Bits, conn: Connectivity) -> Array:
    holes: Array = device.xp.zeros(len(curves), np.int64)
    for part, forest in _forests(device, curves, conn):
        forest.launch("count_holes", holes[part])
    return holes
