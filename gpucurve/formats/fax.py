"""The CCITT compressions of TIFF, through Pillow. Only a very new imagecodecs has them."""

import io
from typing import Any

import numpy as np
from PIL import Image
from PIL import TiffImagePlugin as tiff

from gpucurve.core.arrays import Array

# Fill order, and the options of Group 3 and Group 4.
_CODING_TAGS = (266, 292, 293)


def decode_fax(page: Any) -> Array:
    """The stored bits of a tifffile page, as bools of shape (height, width)."""
    height, width = page.imagelength, page.imagewidth
    rows, columns = page.chunks
    corners = ((top, left) for top in range(0, height, rows) for left in range(0, width, columns))
    pixels, file = np.zeros((height, width), bool), page.parent.filehandle
    for (top, left), start, size in zip(
        corners, page.dataoffsets, page.databytecounts, strict=True
    ):
        file.seek(start)
        part = pixels[top : top + rows, left : left + columns]
        part[:] = _decode(page, file.read(size), columns, len(part))[:, : part.shape[1]]
    return pixels


def _decode(page: Any, data: bytes, width: int, height: int) -> Array:
    """One strip or tile, as a TIFF of its own, which Pillow neither inverts nor rotates."""
    tags = tiff.ImageFileDirectory_v2()
    tags.update({code: int(page.tags[code].value) for code in _CODING_TAGS if code in page.tags})
    tags[tiff.IMAGEWIDTH], tags[tiff.IMAGELENGTH] = width, height
    tags[tiff.COMPRESSION], tags[tiff.PHOTOMETRIC_INTERPRETATION] = int(page.compression), 1
    # Pillow counts this offset from the end of the tags.
    tags[tiff.STRIPOFFSETS], tags[tiff.STRIPBYTECOUNTS] = 0, len(data)
    file = io.BytesIO()
    tags.save(file)
    image = tiff.TiffImageFile(io.BytesIO(file.getvalue() + data))
    # With its memory given, Pillow skips its size limit, in whose place stands --max-pixels.
    image.im = Image.new("1", image.size).im
    return np.asarray(image.convert("L"), bool)
