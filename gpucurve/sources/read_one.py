"""Read one file as a mask, a label map or a volume."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, TypeAlias

import numpy as np

from gpucurve.batch.items import Items
from gpucurve.core.arrays import Array
from gpucurve.core.bits import Bits, unpack
from gpucurve.core.compiling import repays_numba
from gpucurve.core.errors import ImageError
from gpucurve.core.table import Table
from gpucurve.formats.items import open_item
from gpucurve.formats.opening import DEFAULT_MAX_PIXELS
from gpucurve.formats.volume import Selection
from gpucurve.reading.folder import FolderReading
from gpucurve.reading.options import ReadingOptions
from gpucurve.sources.pictures import Wanted, read_image
from gpucurve.sources.volume_reader import VolumeReader

Threshold: TypeAlias = float | Literal["otsu"] | None
Path: TypeAlias = str | os.PathLike[str]
Label: TypeAlias = float | str | Sequence[float | str] | None


def read_mask(
    path: Path,
    *,
    foreground: str = "auto",
    threshold: Threshold = None,
    label: Label = None,
    ignore: Label = None,
    tolerance: float | None = None,
    max_pixels: int = DEFAULT_MAX_PIXELS,
) -> Array:
    """Read a PNG, TIFF, BMP, GIF or JPEG as the commands read a file that is alone.

    The files of a data set are better read together, by `read_masks`.

    Parameters
    ----------
    path
        The file.
    foreground
        "auto", "light", "dark", "alpha", or "nonzero" for any value or palette index but 0.
    threshold
        On is above this level in the file's own units, or with "dark" at or below it.
        "otsu" finds it.
    label
        On is this value, palette index or colour ("#rrggbb"), or any of several.
    ignore
        This value, index or colour is void, and so off, or any of several.
        With "none", nothing is void.
    tolerance
        How far each channel may be from a colour label's, from 0 to 255.
    max_pixels
        A larger image is refused before it is decoded.

    Returns
    -------
    A bool array of shape (height, width).

    Raises
    ------
    ImageError
        For a file that is damaged or ambiguous. Its `option` is the command's option that settles
        it, which is the keyword of the same name here.

    Examples
    --------
    >>> import tempfile, gpucurve
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     gpucurve.write_mask(f"{folder}/a.png", [[0, 1, 1]])
    ...     gpucurve.read_mask(f"{folder}/a.png")
    array([[False,  True,  True]])
    """
    options = ReadingOptions(foreground, threshold, as_labels(label), as_labels(ignore), tolerance)
    pixels: Array = unpack(_read_alone(path, options, max_pixels).masks)[0]
    return pixels


def read_labels(path: Path, *, ignore: Label = None, max_pixels: int = DEFAULT_MAX_PIXELS) -> Array:
    """Read a label map as `--per-label` does.

    Parameters
    ----------
    path, ignore, max_pixels
        As for `read_mask`.

    Returns
    -------
    An integer array of shape (height, width): grey values, palette indices, or colours as 0xRRGGBB.
    Background, void and transparent pixels are 0. Where a palette's black is not index 0, the two
    indices change places.

    Examples
    --------
    >>> import tempfile, gpucurve
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     gpucurve.write_mask(f"{folder}/a.png", [[0, 1, 1]], bits=8)
    ...     gpucurve.read_labels(f"{folder}/a.png")
    array([[  0, 255, 255]], dtype=uint8)
    """
    options = ReadingOptions(ignore=as_labels(ignore), per_label=True)
    labels: Array = _read_alone(path, options, max_pixels).values[0].copy()
    return labels


def read_volume(
    path: Path,
    *,
    foreground: str = "auto",
    threshold: Threshold = None,
    label: Label = None,
    ignore: Label = None,
    per_label: bool = False,
    channel: int | None = None,
    time: int | None = None,
    dataset: str | None = None,
    raw: bool = False,
) -> Table:
    """Read a volume's file or folder of slices as the commands do, with the size of its voxels.

    Parameters
    ----------
    path, foreground, threshold, label, ignore
        As for `read_mask`.
    per_label
        Take it as a label map, whatever it looks like.
    channel, time, dataset
        Which to read, where the file has several.
    raw
        Give the grey values themselves, as of a scan.

    Returns
    -------
    Named fields. `voxels` is (depth, height, width): bools for a mask, and integers for a label
    map, with void as 0. `spacing` is a voxel's size along those axes in `unit`, or None if the file
    states none. Tilted slices have their distance for a depth, so that volumes are true.

    Examples
    --------
    >>> import tempfile, numpy, gpucurve
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     numpy.save(f"{folder}/a.npy", [[[0, 1, 2]], [[0, 2, 2]]])
    ...     voxels, spacing, unit = gpucurve.read_volume(f"{folder}/a.npy")
    >>> voxels.tolist(), spacing, unit
    ([[[0, 1, 2]], [[0, 2, 2]]], None, 'unknown')
    """
    labels, ignored = as_labels(label), as_labels(ignore)
    options = ReadingOptions(foreground, threshold, labels, ignored, per_label=per_label)
    wanted = Wanted(options, "greys" if raw else "shapes", label_maps="each")
    selection = Selection(channel, time, dataset)
    with in_keywords(), open_item(os.fspath(path), 3, selection, splits_colours=True) as volume:
        pixels, geometry = VolumeReader(volume, wanted).whole().pixels, volume.geometry
    voxels = unpack(pixels) if isinstance(pixels, Bits) else pixels
    return Table({"voxels": voxels, "spacing": geometry.square_spacing, "unit": geometry.unit})


@contextmanager
def in_keywords(gives_masks: bool = False) -> Iterator[None]:
    """A file's message names the command's flags, which here are keywords."""
    try:
        yield
    except ImageError as error:
        if gives_masks:
            error.remedy = error.remedy.replace("--per-label", "--foreground nonzero")
        error.spell_as_keywords()
        raise


def _read_alone(path: Path, options: ReadingOptions, max_pixels: int) -> Items:
    use_numba = repays_numba(0)
    with (
        in_keywords(gives_masks=not options.per_label),
        open_item(os.fspath(path), 2, Selection(), max_pixels, use_numba) as image,
    ):
        return read_image(image.slice_at(0), FolderReading(options, {}), Wanted(options))[0]


def as_labels(label: Label) -> tuple[float | str, ...]:
    """The keyword `label` or `ignore`, which is one value or several."""
    if label is None:
        return ()
    if isinstance(label, Sequence | np.ndarray) and not isinstance(label, str):
        return tuple(label)
    return (label,)
