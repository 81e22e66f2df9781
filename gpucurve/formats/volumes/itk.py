"""MetaImage, GIPL and DICOM, through SimpleITK."""

import math
import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.errors import ImageError, damaged
from gpucurve.formats.geometry import Geometry
from gpucurve.formats.opening import read_start
from gpucurve.formats.volumes.arrays import ArrayVolume, chosen_dataset, library
from gpucurve.formats.volumes.companions import input_files
from gpucurve.formats.volumes.streams import UNDECODED, ByteSource, read_exactly
from gpucurve.formats.volumes.volume import Layout, Selection, Volume, shape_of

_READERS = {"MetaImage": "MetaImageIO", "GIPL": "GiplImageIO", "DICOM": "GDCMImageIO"}
# ITK's axes run to the left, to the back and up.
_SIGNS = np.array([-1, -1, 1])
# In slices. Positions are rounded decimals, but a missing slice moves one by a third or more.
POSITION_TOLERANCE = 0.15
_MODALITY = "0008|0060"
_GIPL_HEADER_BYTES = 256
_turns = threading.Lock()


class _Described(NamedTuple):
    axes: dict[str, int]
    dtype: np.dtype[Any]
    # From a voxel to the next along the depth, the height and the width.
    steps: Array
    origin: Array


def open_file(path: str, name: str, selection: Selection, max_pixels: int) -> Volume:
    """SimpleITK reads all of it at once."""
    axes, dtype, steps, origin = _describe(path, name)
    if (voxels := math.prod(axes.values())) > max_pixels:
        raise ImageError(
            "its {voxels} voxels must be held at once, and are over the limit of {limit}",
            "raise --max-pixels to read it",
            "--max-pixels",
            voxels=voxels,
            limit=max_pixels,
        )
    geometry = Geometry.placed(steps, origin, "mm", is_anatomical=True)
    if name == "GIPL":
        # It states no directions, and ITK does not notice if it is cut.
        geometry, source = (
            geometry._replace(is_anatomical=False),
            ByteSource.of(path, read_start(path)),
        )
        with source.open(_GIPL_HEADER_BYTES + voxels * dtype.itemsize - 1) as stream:
            read_exactly(stream, 1)
    whole = cache(lambda: _read(path, name))
    layout = Layout(name, shape_of(axes), geometry)
    volume = ArrayVolume(layout, lambda index: whole()[index], dtype, axes, selection)
    volume.paths = input_files(path)
    if missing := [each for each in volume.paths if not os.path.exists(each)]:
        raise ImageError("its data file {name} is missing", name=os.path.basename(missing[0]))
    return volume


def open_series(folder: str, selection: Selection, max_pixels: int) -> Volume:
    """ITK's own reader of series would hide a missing slice and a tilted gantry."""
    series = library("SimpleITK", "DICOM").ImageSeriesReader
    with _quietly():
        chosen = chosen_dataset(series.GetGDCMSeriesIDs(folder), selection, "DICOM series")
        # They come in the order of their positions.
        paths = series.GetGDCMSeriesFileNames(folder, chosen)
    if len(paths) == 1:
        return open_file(paths[0], "DICOM", selection, max_pixels)
    slices = [_describe(path, "DICOM") for path in paths]
    axes, _, steps, origin = slices[0]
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
    volume = ArrayVolume(layout, read, dtype, axes, selection)
    volume.paths = paths
    return volume


def _describe(path: str, name: str) -> _Described:
    itk = library("SimpleITK", name)
    reader = itk.ImageFileReader()
    reader.SetFileName(path)
    reader.SetImageIO(_READERS[name])
    try:
        with _quietly():
            reader.ReadImageInformation()
    except RuntimeError as error:
        # A DICOM file may well be a report or a plan.
        raise ImageError(f"holds no {name} image, or a damaged one") from error
    if reader.HasMetaDataKey(_MODALITY) and reader.GetMetaData(_MODALITY).strip() == "SEG":
        raise ImageError("is a DICOM segmentation", "convert it with dcmqi's segimage2itkimage")
    ndim, channels = reader.GetDimension(), reader.GetNumberOfComponents()
    axes = dict(zip("TZYX"[-ndim:], reader.GetSize()[::-1], strict=True))
    dtype = itk.GetArrayFromImage(itk.Image([1, 1], reader.GetPixelID())).dtype
    if channels > 1:
        axes["S" if channels == 3 and dtype == np.uint8 else "C"] = channels
    # An image's depth has no size.
    affine, kept = np.zeros((4, 3)), min(ndim, 3)
    steps = np.reshape(reader.GetDirection(), (ndim, ndim)) * reader.GetSpacing()
    affine[:kept, :kept], affine[3, :kept] = steps.T[:kept, :kept], reader.GetOrigin()[:kept]
    return _Described(axes, dtype, affine[2::-1] * _SIGNS, affine[3] * _SIGNS)


def _read(path: str, name: str) -> Array:
    itk = library("SimpleITK", name)
    with _quietly():
        return np.asarray(itk.GetArrayFromImage(itk.ReadImage(path, imageIO=_READERS[name])))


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
        # After this one, it goes on with wrong voxels.
        if b"Uncompress failed" in complaints.read():
            raise damaged(UNDECODED)
