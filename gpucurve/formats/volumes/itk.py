"""MetaImage, GIPL and DICOM, through SimpleITK."""

import math
import os
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.errors import ImageError, damaged
from gpucurve.formats.geometry import Geometry
from gpucurve.formats.input_files import (
    MOST_HEADER_BYTES,
    dicom_among,
    input_files,
    read_start,
    require_data_file,
)
from gpucurve.formats.marks import unless_edited
from gpucurve.formats.names import ending_of
from gpucurve.formats.volume import Layout, OutputVolume, Selection, Volume, shape_of
from gpucurve.formats.volumes import dicom
from gpucurve.formats.volumes.arrays import ArrayVolume, chosen_dataset, library
from gpucurve.formats.volumes.streams import UNDECODED, ByteSource, read_exactly

_FORMATS = {".mha": "MetaImage", ".mhd": "MetaImage", ".gipl": "GIPL", ".gipl.gz": "GIPL"}
_READERS = {"MetaImage": "MetaImageIO", "GIPL": "GiplImageIO", "DICOM": "GDCMImageIO"}
# ITK's axes run to the left, to the back and up.
ITK_SIGNS = np.array([-1, -1, 1])
# In slices. Positions are rounded decimals, but a missing slice moves one by a third or more.
POSITION_TOLERANCE = 0.15
_MARK_KEY = "gpucurve"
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
    tags: dict[str, str]
    placing: Placing


def open_file(path: str, selection: Selection) -> Volume:
    """SimpleITK reads all of it at once."""
    name = _FORMATS.get(ending_of(path), "DICOM")
    axes, dtype, steps, origin, tags, placing = _describe(path, name)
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
    volume.held_voxels = voxels
    volume.mark = unless_edited(tags.get(_MARK_KEY, ""), _as_bytes(placing))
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
    _require_others_whole(folder, paths)
    if len(paths) == 1:
        return open_file(paths[0], selection)
    slices = [_describe(path, "DICOM") for path in paths]
    axes, steps, origin = slices[0].axes, slices[0].steps, slices[0].origin
    for path, each in zip(paths, slices, strict=True):
        is_alike = each.axes == axes and np.allclose(each.steps[1:], steps[1:], atol=1e-3)
        if not is_alike or axes["Z"] > 1:
            kind = "{name} is not one more slice of its DICOM series"
            raise ImageError(kind, "move it away, or name it alone", name=os.path.basename(path))
    if all(each.tags.get(dicom.POSITION) for each in slices):
        steps[0] = _even_step(np.array([each.origin for each in slices]), paths)
        geometry = Geometry.placed(steps, origin, "mm", True)
    else:
        numbers = np.array([float(each.tags.get(dicom.NUMBER) or 0) for each in slices])
        paths = [paths[at] for at in numbers.argsort()]
        _even_step(np.sort(numbers)[:, None], paths)
        sizes = dicom.stated_depth(slices[0].tags), *np.linalg.norm(steps[1:], axis=1)
        geometry = Geometry.of_sizes(sizes, "mm")
    # Each slice has its own slope, and so its own type.
    axes, dtype = axes | {"Z": len(paths)}, np.result_type(*{each.dtype for each in slices})

    def read(index: tuple[Any, ...]) -> Array:
        planes = [_read(path, "DICOM") for path in paths[index[0]]]
        return np.concatenate(planes, dtype=dtype)[:, *index[1:]]

    return ArrayVolume(Layout("DICOM", shape_of(axes), geometry), read, dtype, axes, selection)


def _require_others_whole(folder: str, paths: Sequence[str]) -> None:
    """ITK leaves a damaged slice out of its series. Reports and plans are of another class."""
    others = set(dicom_among(folder, os.listdir(folder))).difference(map(os.path.basename, paths))
    for name in sorted(others):
        path = os.path.join(folder, name)
        if os.path.isfile(path) and dicom.class_of(path) in (dicom.class_of(paths[0]), None):
            try:
                _reader_of(path, "DICOM")
            except ImageError as error:
                kind = "{name} is a damaged DICOM slice, or none"
                raise ImageError(kind, "replace it, or move it away", name=name) from error


def _even_step(places: Array, paths: Sequence[str]) -> Array:
    """From each slice's position, or number, to the next."""
    step: Array = (places[-1] - places[0]) / (len(paths) - 1)
    errors = np.linalg.norm(places - np.linspace(places[0], places[-1], len(paths)), axis=1)
    if not errors.max() < POSITION_TOLERANCE * np.linalg.norm(step):
        raise ImageError(
            "the positions or numbers of its DICOM slices are not evenly spaced near {name}",
            "add any that is missing, or give each time point a folder",
            name=os.path.basename(paths[errors.argmax()]),
        )
    return step


def _reader_of(path: str, name: str) -> Any:
    """It has read the header."""
    reader = library("SimpleITK", name).ImageFileReader()
    reader.SetImageIO(_READERS[name])
    try:
        with _as_stored(path, name) as stored, _quietly():
            reader.SetFileName(stored)
            reader.ReadImageInformation()
    except RuntimeError as error:
        # A DICOM file may well be a report or a plan.
        raise ImageError(f"holds no {name} image that SimpleITK reads, or a damaged one") from error
    return reader


def _describe(path: str, name: str) -> _Described:
    itk, reader = library("SimpleITK", name), _reader_of(path, name)
    tags = {key: reader.GetMetaData(key).strip() for key in reader.GetMetaDataKeys()}
    ndim, channels = reader.GetDimension(), reader.GetNumberOfComponents()
    axes = dict(zip("TZYX"[-ndim:], reader.GetSize()[::-1], strict=True))
    dtype = itk.GetArrayFromImage(itk.Image([1, 1], reader.GetPixelID())).dtype
    if channels > 1:
        axes["S" if channels == 3 and dtype == np.uint8 else "C"] = channels
    kept = min(ndim, 3)
    spacing, origin = list(reader.GetSpacing()[:kept]), list(reader.GetOrigin()[:kept])
    if name == "DICOM":
        start = read_start(path, MOST_HEADER_BYTES)
        dicom.refuse_misread(tags, start)
        spacing = dicom.stated_spacing(spacing, tags, start, axes["Z"])
    direction = np.reshape(reader.GetDirection(), (ndim, ndim))[:kept, :kept]
    # An image's depth has no size.
    affine = np.zeros((4, 3))
    affine[:kept, :kept], affine[3, :kept] = (direction * spacing).T, origin
    placing = spacing, origin, direction.ravel().tolist()
    affine *= 1 if name == "GIPL" else ITK_SIGNS
    return _Described(axes, dtype, affine[2::-1], affine[3], tags, placing)


def _read(path: str, name: str) -> Array:
    itk = library("SimpleITK", name)
    with _as_stored(path, name) as stored, _quietly():
        return np.asarray(itk.GetArrayFromImage(itk.ReadImage(stored, imageIO=_READERS[name])))


def _as_stored(path: str, name: str) -> AbstractContextManager[str]:
    return dicom.as_stored(path) if name == "DICOM" else nullcontext(path)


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
