"""TIFF through tifffile, which gives the stored values of every sample type."""

import logging
import math
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from gpucurve.core.arrays import Array
from gpucurve.core.errors import ImageError, damaged, library_errors
from gpucurve.formats.calibration import calibration_of
from gpucurve.formats.geometry import Geometry
from gpucurve.formats.image_file import ImageFile
from gpucurve.formats.lossy import is_lossy_jpeg_2000, is_lossy_jpeg_xl, is_lossy_webp
from gpucurve.formats.marks import MARK_TAG, how_to_read, marked_text
from gpucurve.formats.picture import Picture, true_values

_GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.PALETTE, PHOTOMETRIC.MASK)
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
_FAX = (COMPRESSION.CCITTRLE, COMPRESSION.CCITT_T4, COMPRESSION.CCITT_T6)
_ALWAYS_LOSSY = (*_JPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY)
_MAYBE_LOSSY = {
    COMPRESSION.WEBP: is_lossy_webp,
    COMPRESSION.WEBP_DEPRECATED: is_lossy_webp,
    COMPRESSION.JPEGXL: is_lossy_jpeg_xl,
    COMPRESSION.JPEGXL_DNG: is_lossy_jpeg_xl,
    COMPRESSION.JPEG2000: is_lossy_jpeg_2000,
    COMPRESSION.JPEG_2000_LOSSY: is_lossy_jpeg_2000,
    COMPRESSION.APERIO_JP2000_RGB: is_lossy_jpeg_2000,
}
_GDAL_NODATA = 42113
# A tile may well be larger than a small image. Beyond this it counts towards --max-pixels.
LARGEST_USUAL_TILE = 1024**2
_reading = threading.local()
# A program's own tag, from 32768 on, may have a type that no one else knows.
_UNKNOWN_TYPE = re.compile(r"TiffTag (\d+) .*invalid data type")


def _stop_at_damage(record: logging.LogRecord) -> bool:
    """tifffile logs a broken chain of pages and goes on, which would drop slices silently."""
    complaints = getattr(_reading, "complaints", None)
    if complaints is not None and record.levelno >= logging.ERROR:
        tag = _UNKNOWN_TYPE.search(record.getMessage())
        if not tag or int(tag[1]) < 32768:
            complaints.append(record.getMessage().rpartition("> ")[2])
    return complaints is None


logging.getLogger("tifffile").addFilter(_stop_at_damage)


@contextmanager
def _strictly() -> Iterator[None]:
    _reading.complaints = []
    try:
        with library_errors():
            yield
        if _reading.complaints:
            raise damaged(_reading.complaints[0])
    finally:
        _reading.complaints = None


class TiffFile(ImageFile):
    def __init__(self, path: str) -> None:
        self.path, self._lock = path, threading.Lock()
        with _strictly():
            self._file = tifffile.TiffFile(path)
            try:
                self._survey()
            except BaseException:
                self.close()
                raise

    def _survey(self) -> None:
        pages: Any = self._file.pages
        if not pages:
            raise damaged("cut short")
        # Thumbnails, the lower levels of a pyramid and GDAL's validity masks are not pages.
        self._indices = [n for n in range(len(pages)) if _is_whole(pages[n].aspage())]
        if not self._indices and pages.first.subifds:
            # A thumbnail comes first, and holds the image as its child.
            pages = pages.first.pages
            self._indices = [n for n in range(len(pages)) if _is_whole(pages[n].aspage())]
        self._pages, self._indices = pages, self._indices or [0]
        first = pages[self._indices[0]].aspage()
        self.width, self.height = first.imagewidth, first.imagelength
        self.pixel_bits = 8 * first.dtype.itemsize * first.samplesperpixel
        self._tile = first.tilewidth, first.tilelength * first.tiledepth
        self.pages = len(self._indices)
        # A slice that was cut from a stack often keeps the stack's description, but not its bytes.
        has_room = self._file.filehandle.size >= first.dataoffsets[0] + 2 * first.nbytes
        if self.pages > 1 or (first.is_contiguous and has_room and not first.is_ome):
            series = self._file.series[0]
            axes = zip(series.axes, series.shape, strict=True)
            self.pages = max(self.pages, math.prod(n for axis, n in axes if axis not in "YXS"))
        # Arrays and ImageJ masks mean their values. Others mean what a viewer shows.
        self._means_values = self._file.is_imagej or first.software.startswith("tifffile")
        if calibration := calibration_of(self._file):
            self.geometry = Geometry((calibration.height, calibration.width), calibration.unit)
        self.mark = marked_text(str(first.tags.valueof(MARK_TAG, "")).encode())
        # Editors drop a private tag.
        self._own, self._read_as = how_to_read(self.mark, lambda _: True)

    @property
    def decoded_size(self) -> tuple[int, int]:
        width, height = self._tile
        if width * height > max(LARGEST_USUAL_TILE, self.width * self.height):
            return width, height
        return self.width, self.height

    def picture(self, page: int = 0) -> Picture:
        with self._lock, _strictly():
            if self.pages > len(self._indices):
                raise ImageError("its slices share one page; save it with a page for each slice")
            stored: Any = self._pages[self._indices[page]].aspage()
            ends = map(sum, zip(stored.dataoffsets, stored.databytecounts, strict=True))
            if max(ends) > self._file.filehandle.size:
                raise damaged("cut short")
            if stored.compression in _FAX:
                from gpucurve.formats.fax import decode_fax

                samples = decode_fax(stored)
            else:
                samples = np.moveaxis(stored.asarray(squeeze=False, maxworkers=1)[:, 0], 0, 2)
            picture = self._interpret(stored, samples)
            return replace(picture, own=self._own, read_as=self._read_as)

    def _interpret(self, page: Any, samples: Array) -> Picture:
        samples = samples.reshape(*samples.shape[:2], -1)
        lossy = self._is_lossy(page)
        is_rgb = page.photometric == PHOTOMETRIC.RGB or (
            page.compression in _JPEG and page.photometric == PHOTOMETRIC.YCBCR
        )
        if not is_rgb and page.photometric not in _GREY:
            raise ImageError(f"its colours are {page.photometric.name}; save it as grey or RGB")
        channels = 3 if is_rgb else 1
        extra = samples.shape[-1] - channels
        has_alpha = extra == 1 and page.extrasamples != (EXTRASAMPLE.UNSPECIFIED,)
        is_padded = extra == 1 and is_rgb
        if (extra and not has_alpha and not is_padded) or samples.dtype.kind == "c":
            raise ImageError("has several channels that are not colours; save each as a file")

        if samples.dtype == bool:
            samples = samples.view(np.uint8)
        white = 2**page.bitspersample - 1 if samples.dtype.kind == "u" else None
        nodata = _nodata(page, samples.dtype)
        alpha = samples[..., -1] if has_alpha else None
        tones = samples[..., :3] if is_rgb else samples[..., 0]
        if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
            table = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
            palette = np.pad(table.astype(np.uint8), ((0, max(256 - len(table), 0)), (0, 0)))
            picture = Picture(tones, 255, alpha, palette, lossy, nodata=nodata)
            return picture if alpha is None else replace(picture.without_palette(), nodata=None)
        if page.photometric == PHOTOMETRIC.MINISWHITE and white and not self._means_values:
            tones = white - tones
            nodata = None if nodata is None else white - nodata
        return Picture(true_values(tones[None])[0], white, alpha, lossy=lossy, nodata=nodata)

    def _is_lossy(self, page: Any) -> bool:
        if page.compression not in _MAYBE_LOSSY:
            return page.compression in _ALWAYS_LOSSY
        self._file.filehandle.seek(max(page.dataoffsets))
        return _MAYBE_LOSSY[page.compression](self._file.filehandle.read(512))

    def close(self) -> None:
        self._file.close()


def _is_whole(page: Any) -> bool:
    return not (page.is_reduced or page.is_mask)


def _nodata(page: Any, dtype: np.dtype[Any]) -> float | None:
    """GDAL keeps it as text. NaN is void without being declared."""
    try:
        value = float(page.tags.valueof(_GDAL_NODATA))
    except (TypeError, ValueError):
        return None
    if math.isnan(value):
        return None
    with np.errstate(over="ignore"):
        return float(dtype.type(value)) if dtype.kind == "f" else value
