"""NumPy's .npy and .npz. Only their headers are parsed, so a pickle is never loaded."""

import io
import zipfile
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.lib import format as npy_format

from gpucurve.core.arrays import Array
from gpucurve.core.errors import ImageError, library_errors
from gpucurve.formats.geometry import Geometry
from gpucurve.formats.marks import MARK_START, marked_text
from gpucurve.formats.picture import Picture
from gpucurve.formats.volumes.stored import StoredVolume, Voxels
from gpucurve.formats.volumes.streams import ByteSource, read_exactly
from gpucurve.formats.volumes.volume import Layout, OutputVolume, Selection, Volume

# In Fortran order a slice is spread over the whole file. One pass gathers this much.
GATHERED_BYTES = 2**29
_READ_BYTES = 2**26


class _Header(NamedTuple):
    source: ByteSource
    offset: int
    shape: tuple[int, ...]
    is_fortran: bool
    dtype: np.dtype[Any]


def open_npy(path: str, selection: Selection) -> Volume:
    return _open("npy", _read_header(ByteSource(path)), selection, "")


def open_npz(path: str, selection: Selection) -> Volume:
    """Reads the archive's one volume. Smaller arrays, such as a spacing, may lie beside it."""
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if name.endswith(".npy")]
        comment = archive.comment
    if not members:
        raise ImageError("is a zip archive with no NumPy array", "unpack it")
    headers = [_read_header(ByteSource(path, "zip", member=name)) for name in members]
    volumes = [each for each in headers if len(each.shape) >= 3] or headers
    if len(volumes) > 1:
        names = ", ".join(each.source.member.removesuffix(".npy") for each in volumes[:5])
        raise ImageError("holds several arrays ({names})", "save one as .npy", names=names)
    return _open("npz", volumes[0], selection, marked_text(comment))


def _read_header(source: ByteSource) -> _Header:
    with source.open() as stream:
        if npy_format.read_magic(stream) == (1, 0):
            fields = npy_format.read_array_header_1_0(stream)
        else:
            fields = npy_format.read_array_header_2_0(stream)
        return _Header(source, stream.tell(), *fields)


def _open(name: str, header: _Header, selection: Selection, mark: str) -> Volume:
    if header.dtype.hasobject:
        raise ImageError(
            "holds pickled Python objects, which are never loaded",
            "save the mask alone with numpy.save",
        )
    sizes = list(header.shape)
    while len(sizes) > 3 and 1 in sizes:
        sizes.remove(1)
    if len(sizes) not in (2, 3):
        raise ImageError(
            "its shape is {shape}", "save one volume as (depth, height, width)", shape=header.shape
        )
    axes = dict(zip("ZYX", [1, *sizes][-3:], strict=True))
    voxels = Voxels(header.source, header.offset, header.dtype, axes)
    layout = Layout(name, voxels.shape, Geometry(), (header.source.member, header.shape))
    kind = FortranVolume if header.is_fortran else StoredVolume
    return kind(layout, voxels, selection, mark)


def encode_npy(like: Layout, output: OutputVolume) -> bytes:
    """It has no room for a mark."""
    file = io.BytesIO()
    np.save(file, output.values.reshape(like.header[1]), allow_pickle=False)
    return file.getvalue()


def encode_npz(like: Layout, output: OutputVolume) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.comment = MARK_START + output.mark()
        with archive.open(like.header[0], "w", force_zip64=True) as member:
            np.save(member, output.values.reshape(like.header[1]), allow_pickle=False)
    return file.getvalue()


class FortranVolume(StoredVolume):
    """The depth is the fastest axis, as when an array from nibabel is saved."""

    def __init__(self, layout: Layout, voxels: Voxels, selection: Selection, mark: str):
        super().__init__(layout, voxels, selection, mark)
        self.random_access = False

    def slabs(self, thickness: int, threads: int = 1) -> Iterator[Picture]:
        depth = self.shape[0]
        step = max(GATHERED_BYTES // (thickness * self.decoded_bytes), 1) * thickness
        for front in range(0, depth, step):
            slices = self._gather(front, min(front + step, depth))
            for first in range(0, len(slices), thickness):
                yield self._picture(slices[first : first + thickness])
            del slices

    def slice_at(self, index: int) -> Picture:
        front = range(self.shape[0])[index]
        return self._picture(self._gather(front, front + 1))

    def _gather(self, front: int, back: int) -> Array:
        (depth, height, width), source, dtype = self.shape, self._voxels.source, self._voxels.dtype
        slices = np.empty((back - front, height, width), dtype.newbyteorder("="))
        column_bytes = height * depth * dtype.itemsize
        step = max(_READ_BYTES // column_bytes, 1)
        with library_errors(), source.open(self._offset) as stream:
            for left in range(0, width, step):
                data = read_exactly(stream, min(step, width - left) * column_bytes)
                columns = np.frombuffer(data, dtype).reshape(-1, height, depth)
                # A compact copy of each plane is transposed within the cache.
                for row in range(height):
                    slices[:, row, left : left + step] = columns[:, row, front:back].copy().T
            source.finish(stream)
        return slices
