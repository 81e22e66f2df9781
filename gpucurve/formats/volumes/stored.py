"""Voxels that lie one after another in a stream, as in NIfTI, NRRD, MRC and NumPy's files."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.errors import ImageError, library_errors
from gpucurve.formats.marks import how_to_read
from gpucurve.formats.picture import Picture, true_values
from gpucurve.formats.volumes.streams import UNDECODED, ByteSource, read_exactly
from gpucurve.formats.volumes.volume import Layout, Selection, Volume, require_numbers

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
    # A value is the stored one times the first, plus the second.
    scaling: tuple[float, float] | None = None
    palette: Array | None = None

    @property
    def length(self) -> int:
        return math.prod(self.axes.values()) * self.dtype.itemsize


class StoredVolume(Volume):
    def __init__(self, layout: Layout, voxels: Voxels, selection: Selection, mark: str = ""):
        require_numbers(voxels.axes, voxels.dtype)
        voxels.source.require_room(voxels.offset, voxels.length)
        self.layout, self.mark, self.paths = layout, mark, [voxels.source.path]
        self.random_access = voxels.source.encoding == "raw"
        self._voxels = voxels
        self.channels, self.times = voxels.axes.get("C", 1), voxels.axes.get("T", 1)

        chosen, names = selection.indices(voxels.axes), list(voxels.axes)
        outer, inner = names[: names.index("Z")], names[names.index("Z") + 1 :]
        self._slice_shape = [voxels.axes[name] for name in inner]
        self._within_slice = [chosen.get(name, slice(None)) for name in inner]
        self.decoded_bytes = math.prod(self._slice_shape) * voxels.dtype.itemsize
        # The limit on a slice's pixels would otherwise not bound what is read for one slice.
        if math.prod(self._slice_shape) > MOST_INTERLEAVED * math.prod(self.shape[1:]):
            raise ImageError("has too many values in each voxel", "save one channel as a file")
        volumes_before = 0
        for name in outer:
            volumes_before = volumes_before * voxels.axes[name] + chosen[name]
        self._offset = voxels.offset + volumes_before * self.shape[0] * self.decoded_bytes
        self._bytes_after = (
            voxels.length - (volumes_before + 1) * self.shape[0] * self.decoded_bytes
        )

    def slabs(self, thickness: int, threads: int = 1) -> Iterator[Picture]:
        source, depth = self._voxels.source, self.shape[0]
        with library_errors(UNDECODED), source.open(self._offset) as stream:
            for front in range(0, depth, thickness):
                data = read_exactly(stream, min(thickness, depth - front) * self.decoded_bytes)
                if front + thickness >= depth:
                    source.finish(stream, self._bytes_after)
                yield self._picture(self._slices(data))

    def slice_at(self, index: int) -> Picture:
        position = self._offset + range(self.shape[0])[index] * self.decoded_bytes
        with library_errors(UNDECODED), self._voxels.source.open(position) as stream:
            return self._picture(self._slices(read_exactly(stream, self.decoded_bytes)))

    @cached_property
    def _how_to_read(self) -> tuple[bool, str]:
        source, offset, length = self._voxels.source, self._voxels.offset, self._voxels.length
        return how_to_read(self.mark, lambda checksum: source.may_hold(offset, length, checksum))

    def _slices(self, data: bytes) -> Array:
        stored = np.frombuffer(data, self._voxels.dtype).reshape(-1, *self._slice_shape)
        slices: Array = stored[:, *self._within_slice]
        return slices

    def _picture(self, slices: Array) -> Picture:
        """Of (slices, height, width) values, or colours, as they are stored."""
        samples = np.ascontiguousarray(slices, slices.dtype.newbyteorder("="))
        samples = true_values(samples, self._voxels.scaling).reshape(-1, *slices.shape[2:])
        own, read_as = self._how_to_read
        picture = Picture.of(samples)
        return replace(
            picture,
            palette=self._voxels.palette,
            own=own,
            read_as=read_as,
            says_labels=self.layout.says_labels,
        )
