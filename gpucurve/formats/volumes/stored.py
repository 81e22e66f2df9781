"""Voxels that lie one after another in a stream, as in NIfTI, NRRD, MRC and NumPy's files."""

import math
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.errors import ImageError, library_errors
from gpucurve.formats.picture import Picture
from gpucurve.formats.volume import Layout, Selection
from gpucurve.formats.volumes.arrays import ArrayVolume
from gpucurve.formats.volumes.streams import UNDECODED, ByteSource, read_exactly

MOST_INTERLEAVED = 256


class Voxels(NamedTuple):
    """How the voxels are stored."""

    source: ByteSource
    # Of the first voxel in the decompressed stream.
    offset: int
    dtype: np.dtype[Any]
    # The size of each axis, the slowest first. Z, Y and X are always there, in that order.
    # C is the channel, T the time, and S red, green and blue.
    axes: dict[str, int]
    scaling: tuple[float, float] | None = None
    palette: Array | None = None

    @property
    def length(self) -> int:
        return math.prod(self.axes.values()) * self.dtype.itemsize


class StoredVolume(ArrayVolume):
    """A compressed stream has no places to seek to, so `slabs` reads it in one pass."""

    def __init__(self, layout: Layout, voxels: Voxels, selection: Selection, mark: str = ""):
        super().__init__(layout, self._read_at, voxels.dtype, voxels.axes, selection)
        voxels.source.require_room(voxels.offset, voxels.length)
        self._voxels, self.mark = voxels, mark
        self.scaling, self.palette = voxels.scaling, voxels.palette
        self.random_access = voxels.source.encoding == "raw"
        sizes, index = list(voxels.axes.values()), list(self._index.values())
        inner = list(voxels.axes).index("Z") + 1
        self._stored_shape, self._within_slice = sizes[inner:], index[inner:]
        self.decoded_bytes = math.prod(self._stored_shape) * voxels.dtype.itemsize
        # The limit on a slice's pixels would otherwise not bound what is read for one slice.
        if math.prod(self._stored_shape) > MOST_INTERLEAVED * math.prod(self.shape[1:]):
            raise ImageError("has too many values in each voxel", "save one channel as a file")
        slices_before = int(np.ravel_multi_index([*index[: inner - 1], 0], sizes[:inner]))
        self._offset = voxels.offset + slices_before * self.decoded_bytes

    def slabs(self, thickness: int, threads: int = 1) -> Iterator[Picture]:
        voxels, depth = self._voxels, self.shape[0]
        end = self._offset + depth * self.decoded_bytes
        with library_errors(UNDECODED), voxels.source.open(self._offset) as stream:
            for front in range(0, depth, thickness):
                slices = self._next_slices(stream, min(thickness, depth - front))
                if front + thickness >= depth:
                    voxels.source.finish(stream, voxels.offset + voxels.length - end)
                yield self._picture(slices)

    def may_hold(self, checksum: int) -> bool:
        return self._voxels.source.may_hold(self._voxels.offset, self._voxels.length, checksum)

    def _read_at(self, index: tuple[Any, ...]) -> Array:
        wanted = index[-len(self._within_slice) - 1]
        with self._voxels.source.open(self._offset + wanted.start * self.decoded_bytes) as stream:
            return self._next_slices(stream, wanted.stop - wanted.start)

    def _next_slices(self, stream: IO[bytes], count: int) -> Array:
        data = read_exactly(stream, count * self.decoded_bytes)
        stored = np.frombuffer(data, self._voxels.dtype).reshape(count, *self._stored_shape)
        slices: Array = stored[:, *self._within_slice]
        return slices
