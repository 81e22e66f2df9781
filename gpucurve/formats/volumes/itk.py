"""MetaImage, GIPL and DICOM, through SimpleITK."""

import math
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.errors import ImageError, damaged
from gpucurve.formats.geometry import Geometry
from gpucurve.formats.input_files import (
    MOST_HEADER_BYTES,
    input_files,
    read_start,
    require_data_file,
)
from gpucurve.formats.marks import unless_edited
from gpucurve.formats.names import ending_of
from gpucurve.formats.volume import Layout, OutputVolume, Selection, Volume, shape_of
from gpucurve.formats.volumes.arrays import ArrayVolume, chosen_dataset, library
from gpucurve.formats.volumes.streams import UNDECODED, ByteSource, read_exactly

_FORMATS = {".mha": "MetaImage", ".mhd": "MetaImage", ".gipl": "GIPL", ".gipl.gz": "GIPL"}
_READERS = {"MetaImage": "MetaImageIO", "GIPL": "GiplImageIO", "DICOM": "GDCMImageIO"}
# ITK's axes run to the left, to the back and up.
ITK_SIGNS = np.array([-1, -1, 1])
# In slices. Positions are rounded decimals, but a missing slice moves one by a third or more.
POSITION_TOLERANCE = 0.15
_MARK_KEY = "gpucurve"
_MODALITY, _SAMPLES, _PHOTOMETRIC = "0008|0060", "0028|0002", "0028|0004"
_BITS_ALLOCATED, _BITS_STORED = "0028|0100", "0028|0101"
# ITK tells neither DICOM's transfer syntax nor its sequences, so they are found in the bytes.
_BIG_ENDIAN, _RUN_LENGTHS = b"1.2.840.10008.1.2.2\0", b"1.2.840.10008.1.2.5\0"
_LOOKUP_TABLE = re.compile(rb"(?s)\x28\0\0\x30(SQ\0\0)?....\xfe\xff\0\xe0")
_FRAME_RESCALE = re.compile(rb"(?s)\x28\0\x45\x91.{12,16}\x28\0\x52\x10(.{,60}?)\x28\0\x54\x10")
# Photometric interpretations for which ITK gives what a viewer shows, and not the values.
_FOR_SHOW = re.compile(rb"MONOCHROME1|PALETTE COLOR")
_GIPL_HEADER_BYTES = 256
_turns = threading.Lock()

# ITK's own spacing, origin and direction, of the axes in space.
Placing = tuple[list[float], ...]


class _Described(NamedTuple):
    axes: dict[str, int]
    dtype: np.dtype[Any]
    # From a voxel to the next along the depth, the height and the width.
    steps: Array
    origin: Array
    mark: str
    placing: Placing


def open_file(path: str, selection: Selection) -> Volume:
    """SimpleITK reads all of it at once."""
    name = _FORMATS.get(ending_of(path), "DICOM")
    axes, dtype, steps, origin, mark, placing = _describe(path, name)
    for each in input_files(path):
        require_data_file(each)
    voxels = math.prod(axes.values())
    if name == "GIPL":
        # ITK does not notice if it is cut.
        with ByteSource.of(path).open(_GIPL_HEADER_BYTES + voxels * dtype.itemsize - 1) as stream:
            read_exactly(stream, 1)
    # GIPL's x, y and z are not a patient's.
    geometry = Geometry.placed(steps, origin, "mm", is_anatomical=name != "GIPL")
    whole = cache(lambda: _read(path, name))
    encode = partial(_encode_metaimage, placing) if name == "MetaImage" else None
    layout = Layout(name, shape_of(axes), geometry, encode=encode)
    volume = ArrayVolume(layout, lambda index: whole()[index], dtype, axes, selection)
    volume.held_voxels, volume.mark = voxels, unless_edited(mark, _as_bytes(placing))
    return volume


def _encode_metaimage(placing: Placing, like: Layout, output: OutputVolume) -> bytes:
    """One compressed file, also where the input had its voxels in a second one."""
    itk, (spacing, origin, direction) = library("SimpleITK", like.format), placing
    values = output.values if len(spacing) == 3 else output.values[0]
    image = itk.GetImageFromArray(values, isVector=output.values.ndim == 4)
    image.SetSpacing(spacing)
    image.SetOrigin(origin)
    image.SetDirection(direction)
    image.SetMetaData(_MARK_KEY, output.mark(_as_bytes(placing)).decode())
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "output.mha")
        itk.WriteImage(image, str(path), useCompression=True, compressionLevel=1)
        return path.read_bytes()


def _as_bytes(placing: Placing) -> bytes:
    # Adding 0 turns -0 into 0, as ITK may.
    return bytes(np.concatenate(placing).astype(np.float32) + 0)


def open_series(folder: str, selection: Selection) -> Volume:
    """ITK's own reader of series would hide a missing slice and a tilted gantry."""
    series = library("SimpleITK", "DICOM").ImageSeriesReader
    with _quietly():
        chosen = chosen_dataset(series.GetGDCMSeriesIDs(folder), selection, "DICOM series")
        # They come in the order of their positions.
        paths = series.GetGDCMSeriesFileNames(folder, chosen)
    if len(paths) == 1:
        return open_file(paths[0], selection)
    slices = [_describe(path, "DICOM") for path in paths]
    axes, steps, origin = slices[0].axes, slices[0].steps, slices[0].origin
    for path, each in zip(paths, slices, strict=True):
        is_alike = each.axes == axes and np.allclose(each.steps[1:], steps[1:], atol=1e-3)
        if not is_alike or axes["Z"] > 1:
            kind = "{name} is not one more slice of its DICOM series"
            raise ImageError(kind, "move it away, or name it alone", name=os.path.basename(path))
    places = np.array([each.origin for each in slices])
    steps[0] = (places[-1] - origin) / (len(paths) - 1)
    errors = np.linalg.norm(places - np.linspace(origin, places[-1], len(paths)), axis=1)
    if not errors.max() < POSITION_TOLERANCE * np.linalg.norm(steps[0]):
        raise ImageError(
            "its DICOM slices are not evenly spaced near {name}",
            "add any that is missing, or give each time point a folder",
            name=os.path.basename(paths[errors.argmax()]),
        )
    # Each slice has its own slope, and so its own type.
    axes, dtype = axes | {"Z": len(paths)}, np.result_type(*{each.dtype for each in slices})

    def read(index: tuple[Any, ...]) -> Array:
        planes = [_read(path, "DICOM") for path in paths[index[0]]]
        return np.concatenate(planes, dtype=dtype)[:, *index[1:]]

    layout = Layout("DICOM", shape_of(axes), Geometry.placed(steps, origin, "mm", True))
    return ArrayVolume(layout, read, dtype, axes, selection)


def _describe(path: str, name: str) -> _Described:
    itk = library("SimpleITK", name)
    reader = itk.ImageFileReader()
    reader.SetImageIO(_READERS[name])
    try:
        with _as_stored(path, name) as stored, _quietly():
            reader.SetFileName(stored)
            reader.ReadImageInformation()
    except RuntimeError as error:
        # A DICOM file may well be a report or a plan.
        raise ImageError(f"holds no {name} image that SimpleITK reads, or a damaged one") from error
    tags = {key: reader.GetMetaData(key).strip() for key in reader.GetMetaDataKeys()}
    if name == "DICOM":
        _refuse_misread(tags, read_start(path, MOST_HEADER_BYTES))
    ndim, channels = reader.GetDimension(), reader.GetNumberOfComponents()
    axes = dict(zip("TZYX"[-ndim:], reader.GetSize()[::-1], strict=True))
    dtype = itk.GetArrayFromImage(itk.Image([1, 1], reader.GetPixelID())).dtype
    if channels > 1:
        axes["S" if channels == 3 and dtype == np.uint8 else "C"] = channels
    kept = min(ndim, 3)
    spacing, origin = list(reader.GetSpacing()[:kept]), list(reader.GetOrigin()[:kept])
    direction = np.reshape(reader.GetDirection(), (ndim, ndim))[:kept, :kept]
    # An image's depth has no size.
    affine = np.zeros((4, 3))
    affine[:kept, :kept], affine[3, :kept] = (direction * spacing).T, origin
    mark, placing = tags.get(_MARK_KEY, ""), (spacing, origin, direction.ravel().tolist())
    affine *= 1 if name == "GIPL" else ITK_SIGNS
    return _Described(axes, dtype, affine[2::-1], affine[3], mark, placing)


def _refuse_misread(tags: dict[str, str], start: bytes) -> None:
    """The kinds of DICOM whose values ITK gets wrong, mostly with no complaint."""
    if tags.get(_MODALITY) == "SEG":
        raise ImageError("is a DICOM segmentation", "convert it with dcmqi's segimage2itkimage")
    bits, is_colour = int(tags.get(_BITS_ALLOCATED, 0)), tags.get(_SAMPLES) == "3"
    kinds = {
        "big-endian values of over 16 bits": bits > 16 and _BIG_ENDIAN in start,
        "run-length colours of over 8 bits": bits > 8 and is_colour and _RUN_LENGTHS in start,
        "values of under 8 bits": bits == 8 and int(tags.get(_BITS_STORED, 8)) < 8,
        "a modality lookup table": _LOOKUP_TABLE.search(start),
        "frames that differ in slope or intercept": len(set(_FRAME_RESCALE.findall(start))) > 1,
        "deflated MONOCHROME1 or palette": _FOR_SHOW.match(tags.get(_PHOTOMETRIC, "").encode()),
    }
    if kind := next(filter(kinds.get, kinds), None):
        remedy = "decode it with pydicom, and save it as NumPy or NRRD"
        raise ImageError(f"DICOM with {kind} is not read", remedy)


def _read(path: str, name: str) -> Array:
    itk = library("SimpleITK", name)
    with _as_stored(path, name) as stored, _quietly():
        return np.asarray(itk.GetArrayFromImage(itk.ReadImage(stored, imageIO=_READERS[name])))


@contextmanager
def _as_stored(path: str, name: str) -> Iterator[str]:
    """The path, or that of a copy marked as plain greys, which ITK neither inverts nor colours."""
    start = read_start(path, MOST_HEADER_BYTES) if name == "DICOM" else b""
    if not _FOR_SHOW.search(start):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        with open(shutil.copyfile(path, os.path.join(folder, "greys.dcm")), "r+b") as copy:
            copy.write(_FOR_SHOW.sub(lambda found: b"MONOCHROME2".ljust(len(found[0])), start))
        yield copy.name


@contextmanager
def _quietly() -> Iterator[None]:
    """ITK's readers write their complaints straight to the standard error stream."""
    with _turns, tempfile.TemporaryFile() as complaints:
        saved = os.dup(2)
        os.dup2(complaints.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(saved, 2)
            os.close(saved)
        complaints.seek(0)
        # ITK only prints this complaint, and then returns wrong voxels.
        if b"Uncompress failed" in complaints.read():
            raise damaged(UNDECODED)
