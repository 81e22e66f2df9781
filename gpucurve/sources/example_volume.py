"""A tiny volume, on which Numba loads a job's loops once, before the workers fork."""

from collections.abc import Iterator

import numpy as np

from gpucurve.formats.geometry import Geometry
from gpucurve.formats.picture import Picture
from gpucurve.formats.volumes import Layout, Volume


class HollowCube(Volume):
    layout = Layout("npy", (5, 5, 5), Geometry())
    decoded_bytes = 25

    def __init__(self) -> None:
        self.voxels = np.pad(np.ones((3, 3, 3), np.uint8), 1)
        self.voxels[2, 2, 2] = 0

    def slabs(self, thickness: int, threads: int = 1) -> Iterator[Picture]:
        return map(self.slice_at, range(len(self.voxels)))

    def slice_at(self, index: int) -> Picture:
        return Picture(self.voxels[index], 255)
