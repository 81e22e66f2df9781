"""Read one file as a mask or as a label map."""

import os
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.bits import unpack
from gpucurve.core.compiling import repays_numba
from gpucurve.formats.opening import DEFAULT_MAX_PIXELS, read_picture
from gpucurve.reading.labels import labels_of
from gpucurve.reading.masks import read_alone
from gpucurve.reading.options import ReadingOptions

Path: TypeAlias = str | os.PathLike[str]
Label: TypeAlias = float | str | Sequence[float | str] | None


def read_mask(
    path: Path,
    *,
    foreground: str = "auto",
    threshold: float | None = None,
    label: Label = None,
    ignore: float | str | None = None,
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
    label
        On is this value, palette index or colour ("#rrggbb"), or any of several.
    ignore
        This value, index or colour is void, and so off. With "none", nothing is void.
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
    options = ReadingOptions(foreground, threshold, as_labels(label), ignore, tolerance)
    picture = read_picture(os.fspath(path), max_pixels, repays_numba(0))
    pixels: Array = unpack(read_alone(picture, options).bits)[0]
    return pixels


def read_labels(
    path: Path, *, ignore: float | str | None = None, max_pixels: int = DEFAULT_MAX_PIXELS
) -> Array:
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
    options = ReadingOptions(ignore=ignore)
    picture = read_picture(os.fspath(path), max_pixels, repays_numba(0))
    return labels_of(picture, options).values.copy()


def as_labels(label: Label) -> tuple[float | str, ...]:
    """The keyword `label`, which is one label or several."""
    if label is None:
        return ()
    if isinstance(label, Sequence | np.ndarray) and not isinstance(label, str):
        return tuple(label)
    return (label,)
