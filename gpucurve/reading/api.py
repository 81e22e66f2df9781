"""Read one file as a mask or as a label map."""

import os
from typing import NamedTuple

import numpy as np

from gpucurve.arrays import Array
from gpucurve.bits import unpack
from gpucurve.compiling import numba_is_loaded, numba_works
from gpucurve.errors import ImageError
from gpucurve.formats.opening import DEFAULT_MAX_PIXELS, ImageFile, open_image, require_one_image
from gpucurve.formats.picture import Picture
from gpucurve.reading.foreground import choose
from gpucurve.reading.options import Reading
from gpucurve.reading.rules import is_partly_transparent

# Pillow decodes this many bytes in about the time that loading Numba takes.
BYTES_BEFORE_NUMBA = 2 * 10**8
_bytes_read = 0


class Labels(NamedTuple):
    # Grey values, palette indices or 0xRRGGBB colours. Transparent pixels are 0.
    values: Array
    picture: Picture


def read_mask(
    path: str | os.PathLike[str],
    *,
    foreground: str = "auto",
    threshold: float | None = None,
    label: float | str | None = None,
    max_pixels: int = DEFAULT_MAX_PIXELS,
) -> Array:
    """Read a PNG, TIFF, BMP, GIF or JPEG as bool (height, width), as the commands read it.

    Raises `ImageError`, a ValueError, for a file that is damaged or ambiguous. Its text names the
    command's option that settles it, which is the keyword of the same name here.
    """
    reading = Reading(foreground, threshold, label)
    with _open(path) as file:
        require_one_image(file, max_pixels)
        mask: Array = unpack(choose(file.packed_if_possible(), reading)[1])[0]
        return mask


def read_labels(path: str | os.PathLike[str], *, max_pixels: int = DEFAULT_MAX_PIXELS) -> Array:
    """Read a label map as `--per-label` does: grey values, palette indices, or 0xRRGGBB."""
    with _open(path) as file:
        require_one_image(file, max_pixels)
        return labels_of(file.picture()).values.copy()


def labels_of(picture: Picture, as_colours: bool = False) -> Labels:
    if picture.lossy:
        raise ImageError("JPEG blurs labels into other values, so --per-label cannot use it")
    values = picture.colours if as_colours else picture.values
    if values.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            whole = values.astype(np.int64)
        if not np.array_equal(whole, values):
            raise ImageError("its values are not whole numbers, which --per-label needs")
        values = whole
    if picture.alpha is not None and is_partly_transparent(picture):
        visible = picture.alpha != 0
        if visible.any(where=values == 0) and not visible.any(where=values != 0):
            raise ImageError("only its alpha shows anything, and --per-label needs labels")
        values = values * visible
    return Labels(np.ascontiguousarray(values), picture)


def _open(path: str | os.PathLike[str]) -> ImageFile:
    global _bytes_read
    worth_it = _bytes_read > BYTES_BEFORE_NUMBA or numba_is_loaded()
    file = open_image(os.fspath(path), compiled=worth_it and numba_works())
    _bytes_read += file.decoded_bytes + 50_000
    return file
