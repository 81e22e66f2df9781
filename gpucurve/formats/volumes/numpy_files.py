"""NumPy's .npy and .npz. Only their headers are parsed, so a pickle is never loaded."""

import io
import math
import os
import zipfile
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.lib import format as npy_format

from gpucurve.core.arrays import Array
from gpucurve.core.errors import ImageError, library_errors
from gpucurve.formats.geometry import Geometry
from gpucurve.formats.input_files import read_start
from gpucurve.formats.marks import MARK_START, mark_after, marked_text
from gpucurve.formats.volume import FOR_A_VOLUME, Layout, OutputVolume, Selection, Volume, shape_of
from gpucurve.formats.volumes.arrays import (
    MOST_UNNAMED_CHANNELS,
    ArrayVolume,
    chosen_dataset,
    named_axes,
)
from gpucurve.formats.volumes.stored import StoredVolume, Voxels
from gpucurve.formats.volumes.streams import ByteSource, read_exactly

# In Fortran order a slice is spread over the whole file. One pass gathers this much.
GATHERED_BYTES = 2**29
_READ_BYTES = 2**26
_MOST_HEADER_BYTES = 2**14


class _Header(NamedTuple):
    source: ByteSource
    offset: int
    shape: tuple[int, ...]
    is_fortran: bool
    dtype: np.dtype[Any]


def open_numpy(path: str, selection: Selection, ndim: int = 3) -> Volume:
    header, mark = _chosen_header(path, selection, ndim)
    return _open(header, selection, ndim, mark)


def _chosen_header(path: str, selection: Selection, ndim: int) -> tuple[_Header, str]:
    """With the mark. Smaller arrays, such as a spacing, may lie beside an archive's one volume."""
    if read_start(path, 2) != b"PK":
        header = _read_header(ByteSource(path))
        length = math.prod(header.shape) * header.dtype.itemsize
        return header, mark_after(path, min(header.offset + length, os.path.getsize(path)))
    with zipfile.ZipFile(path) as archive:
        members = [each for each in archive.infolist() if each.filename.endswith(".npy")]
        mark = marked_text(archive.comment)
    # NumPy only stores or deflates. zipfile would expand other methods without any limit.
    if not members or any(each.compress_type > zipfile.ZIP_DEFLATED for each in members):
        raise ImageError("is a zip archive, but not one that NumPy wrote", "unpack it")
    headers = {
        each.filename.removesuffix(".npy"): _read_header(ByteSource(path, "zip", 0, each.filename))
        for each in members
    }
    names = [name for name in headers if len(headers[name].shape) >= ndim or selection.dataset]
    return headers[chosen_dataset(names or list(headers), selection)], mark


def is_image_array(path: str) -> bool:
    """Whether the file's array has two axes, or is a few channels of floats, as a network gives."""
    with suppress(ImageError, OSError), library_errors():
        header, _ = _chosen_header(path, Selection(), 2)
        sizes = [size for size in header.shape if size > 1]
        if len(sizes) == 3:
            return header.dtype.kind == "f" and sizes[0] <= MOST_UNNAMED_CHANNELS
        return len(sizes) < 3 and len(header.shape) > 1
    return False


def is_volume_array(path: str) -> bool:
    """Unlike a pickle, or a damaged file, which is no image either."""
    with suppress(ImageError, OSError), library_errors():
        return len(_chosen_header(path, Selection(), 3)[0].shape) > 2 and not is_image_array(path)
    return False


def _read_header(source: ByteSource) -> _Header:
    # NumPy would read all that a header claims before it refused it.
    start = io.BytesIO(source.first(_MOST_HEADER_BYTES))
    if npy_format.read_magic(start) == (1, 0):
        fields = npy_format.read_array_header_1_0(start)
    else:
        fields = npy_format.read_array_header_2_0(start)
    return _Header(source, start.tell(), *fields)


def _open(header: _Header, selection: Selection, ndim: int, mark: str) -> Volume:
    if header.dtype.hasobject:
        raise ImageError(
            "holds pickled Python objects, which are never loaded",
            "save the mask alone with numpy.save",
        )
    named = named_axes(header.shape, selection, ndim=ndim)
    if ndim == 2 and named.get("C", 1) > MOST_UNNAMED_CHANNELS and selection.channel is None:
        raise ImageError("its shape is {shape}", FOR_A_VOLUME, "--3d", shape=header.shape)
    sizes = [(name, size) for name, size in named.items() if name.isalpha()]
    if "Z" not in named:
        sizes.insert(sizes.index(("Y", named["Y"])), ("Z", 1))
    axes = dict(sizes)
    # An output has the input's surplus axes of 1, but only one channel at one time.
    kept = tuple(size for name, size in named.items() if name not in "CT")
    member = header.source.member
    encode = partial(_encode, member, kept)
    layout = Layout("npz" if member else "npy", shape_of(axes), Geometry(), encode=encode)
    voxels = Voxels(header.source, header.offset, header.dtype, axes)
    if not header.is_fortran:
        return StoredVolume(layout, voxels, selection, mark)
    voxels.source.require_room(voxels.offset, voxels.length)
    layout = layout._replace(is_fortran=ndim == 3)
    volume = ArrayVolume(layout, partial(_gather, voxels), voxels.dtype, axes, selection, axes["Z"])
    volume.mark, volume.block_bytes, volume.random_access = mark, GATHERED_BYTES, False
    return volume


def _encode(member: str, shape: tuple[int, ...], like: Layout, output: OutputVolume) -> bytes:
    file, values = io.BytesIO(), output.values.reshape(shape)
    if not member:
        np.save(file, values, allow_pickle=False)
        # Some readers take all that follows the header for values, so it is a whole number of them.
        mark = MARK_START + output.mark()
        return file.getvalue() + mark + b" " * (-len(mark) % values.itemsize)
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.comment = MARK_START + output.mark()
        with archive.open(member, "w", force_zip64=True) as stream:
            np.save(stream, values, allow_pickle=False)
    return file.getvalue()


def _gather(voxels: Voxels, index: tuple[Any, ...]) -> Array:
    """From Fortran order, in which arrays from nibabel are saved. The last axis is the slowest."""
    sizes, offset, dtype = list(voxels.axes.values()), voxels.offset, voxels.dtype
    if isinstance(index[-1], int):
        sizes.pop()
        offset, index = offset + index[-1] * math.prod(sizes) * dtype.itemsize, index[:-1]
    *outer, height, width = sizes
    depth = len(range(voxels.axes["Z"])[index[-3]])
    slices = np.empty((depth, height, width), dtype)
    column_bytes = math.prod(outer) * height * dtype.itemsize
    step = max(_READ_BYTES // column_bytes, 1)
    with voxels.source.open(offset) as stream:
        for left in range(0, width, step):
            data = read_exactly(stream, min(step, width - left) * column_bytes)
            columns: Any = np.frombuffer(data, dtype).reshape(-1, height, *outer[::-1])
            # A compact copy of each plane is transposed within the cache.
            for row in range(height):
                slices[:, row, left : left + step] = columns[:, row, *index[-3::-1]].copy().T
        voxels.source.finish(stream, voxels.length)
    return slices
