"""Volumes that a library gives as an array, from which some slices can be read at a time."""

import importlib
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from imagecodecs import deflate_crc32

from gpucurve.core.arrays import Array, ceil_div
from gpucurve.core.errors import ImageError, damaged, library_errors
from gpucurve.formats.marks import how_to_read
from gpucurve.formats.picture import Picture, true_values
from gpucurve.formats.volume import Layout, Selection, Volume
from gpucurve.formats.volumes.streams import UNDECODED

# A layer of chunks that is larger than this is read in parts, each of which decodes it again.
BLOCK_BYTES = 96 * 2**20
# The longest first axis, and the longest last one, that an array may have as unnamed channels.
MOST_UNNAMED_CHANNELS = 16
MOST_LAST_CHANNELS = 4


class ArrayVolume(Volume):
    """`read` takes an index of the array, and `axes` names its axes as `named_axes` does."""

    # A value is the stored one times the first, plus the second.
    scaling: tuple[float, float] | None = None
    palette: Array | None = None
    # The most that is read at once, if that is not `BLOCK_BYTES`.
    block_bytes = 0

    def __init__(
        self,
        layout: Layout,
        read: Callable[[tuple[Any, ...]], Array],
        dtype: np.dtype[Any],
        axes: dict[str, int],
        selection: Selection,
        chunk_depth: int = 1,
    ) -> None:
        if min(axes.values()) < 1:
            raise damaged("its header gives no voxels")
        if dtype.kind not in "biuf":
            kind = "its values are {type}, not real numbers"
            raise ImageError(kind, "save it as a mask", type=dtype)
        chosen = selection.indices(axes)
        self.layout, self._read, self._chunk_depth = layout, read, chunk_depth
        self._index: dict[str, Any] = {
            name: slice(None) if name in "ZYXS" else chosen.get(name, 0) for name in axes
        }
        self._slice_shape = [axes[name] for name in "YXS" if name in axes]
        self.decoded_bytes = math.prod(self._slice_shape) * dtype.itemsize
        self.channels, self.times = axes.get("C", 1), axes.get("T", 1)

    def slabs(self, thickness: int, threads: int = 1) -> Iterator[Picture]:
        depth = self.shape[0]
        most = max((self.block_bytes or BLOCK_BYTES) // self.decoded_bytes, thickness)
        layer = ceil_div(thickness, self._chunk_depth) * self._chunk_depth
        step = ceil_div(layer, ceil_div(layer, most))
        for start in range(0, depth, layer):
            end = min(start + layer, depth)
            for front in range(start, end, step):
                block = self._slices(front, min(front + step, end))
                for first in range(0, len(block), thickness):
                    # A view would keep this block in memory beside the next.
                    yield self._picture(block[first : first + thickness].copy())
                del block

    def slice_at(self, index: int) -> Picture:
        front = range(self.shape[0])[index]
        return self._picture(self._slices(front, front + 1))

    def may_hold(self, checksum: int) -> bool:
        """Whether its voxels have this CRC-32. True where that is costly to tell."""
        return not self.held_voxels or checksum == deflate_crc32(self._slices(0, self.shape[0]))

    @cached_property
    def _how_to_read(self) -> tuple[bool, str]:
        return how_to_read(self.mark, self.may_hold)

    def _slices(self, front: int, back: int) -> Array:
        index = (slice(front, back) if name == "Z" else at for name, at in self._index.items())
        with library_errors(UNDECODED):
            return self._read(tuple(index)).reshape(-1, *self._slice_shape)

    def _picture(self, slices: Array) -> Picture:
        """Of (slices, height, width) values, or colours, as they are stored."""
        native = np.ascontiguousarray(slices, slices.dtype.newbyteorder("="))
        samples = true_values(native, self.scaling).reshape(-1, *slices.shape[2:])
        white = np.iinfo(samples.dtype).max if samples.dtype.kind == "u" else None
        if samples.dtype == bool:
            samples, white = samples.view(np.uint8), 1
        (own, read_as), are_labels = self._how_to_read, self.layout.says_labels
        return Picture(
            samples, white, palette=self.palette, own=own, read_as=read_as, says_labels=are_labels
        )


def named_axes(
    shape: Sequence[int], selection: Selection, stated: Sequence[object] = (), ndim: int = 3
) -> dict[str, int]:
    """Each axis's size by its letter, in the array's order. A surplus axis of 1 gets a number.

    Channels and time are where `stated` names them, and otherwise first. A last axis of up to 4,
    or under half of each other one, is too short for a width, and is taken for the channels.

    >>> named_axes((2, 1, 7, 8, 9), Selection()), named_axes((7, 8, 9, 2), Selection(), "zyxc")
    ({'C': 2, '1': 1, 'Z': 7, 'Y': 8, 'X': 9}, {'Z': 7, 'Y': 8, 'X': 9, 'C': 2})
    """
    letters = {"c": "C", "channel": "C", "channels": "C", "t": "T", "time": "T"}
    names = [letters.get(str(name).lower(), "") for name in stated]
    if len(names) != len(shape):
        names = [""] * len(shape)
    for axis, size in enumerate(shape):
        if size == 1 and not names[axis] and names.count("") > ndim:
            names[axis] = str(axis)
    unnamed = [size for name, size in zip(names, shape, strict=True) if not name]
    is_only_time = selection.time is not None and selection.channel is None
    extra = "T" if is_only_time and len(unnamed) == ndim + 1 else "TC"
    wanted = extra + "ZYX"[-ndim:]
    if len(unnamed) > ndim and (
        unnamed[-1] <= MOST_LAST_CHANNELS < unnamed[0] or 2 * unnamed[-1] < min(unnamed[:-1])
    ):
        wanted = extra[:-1] + "ZYX"[-ndim:] + extra[-1]
    spare = [name for name in wanted if name not in names]
    names = [name or (spare.pop() if spare else "") for name in names[::-1]][::-1]
    if "" in names or "Y" not in names or len(set(names)) < len(names):
        raise ImageError(
            "its shape is {shape}", "save one volume as (depth, height, width)", shape=tuple(shape)
        )
    return dict(zip(names, shape, strict=True))


def chosen_dataset(names: Sequence[str], selection: Selection, plural: str = "arrays") -> str:
    """The one that was asked for, or the only one."""
    listed = ", ".join(names[:8]) + (", ..." if len(names) > 8 else "")
    if not names:
        raise ImageError(f"holds no {plural} of voxels")
    if (selection.dataset is None or selection.shares_dataset) and len(names) == 1:
        return names[0]
    wanted = (selection.dataset or "").strip("/")
    if wanted in names:
        return wanted
    kind = "has no {wanted}, but has {names}" if wanted else f"holds several {plural} ({{names}})"
    option = selection.dataset_option
    raise ImageError(kind, f"choose one with {option}", option, names=listed, wanted=wanted)


def library(name: str, format_name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise ImageError(
            f"reading {format_name} needs the library {name}",
            'run `pip install ".[formats]"` in the folder of gpucurve',
        ) from error
