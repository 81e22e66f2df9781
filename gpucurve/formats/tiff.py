"""TIFF through tifffile, which gives the stored values of every sample type."""

import logging
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from gpucurve.arrays import Array
from gpucurve.errors import ImageError, damaged, library_errors
from gpucurve.formats.opening import ImageFile
from gpucurve.formats.picture import Picture

_GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.PALETTE, PHOTOMETRIC.MASK)
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
# tifffile calls the first axis of a plain array channels, in ImageJ and OME files.
MOST_CHANNELS = 7
_reading = threading.local()


def _stop_at_damage(record: logging.LogRecord) -> bool:
    """tifffile logs a broken chain of pages and goes on, which would drop slices silently."""
    complaints = getattr(_reading, "complaints", None)
    if complaints is not None and record.levelno >= logging.ERROR:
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
        # Thumbnails and the lower levels of a pyramid are not pages.
        self._indices = [0, *(n for n in range(1, len(pages)) if not pages[n].aspage().is_reduced)]
        first = pages.first
        self.width, self.height = first.imagewidth, first.imagelength
        self.pixel_bits = 8 * first.dtype.itemsize * first.samplesperpixel
        series = self._file.series[0]
        self._stacked_axes = {
            axis: size
            for axis, size in zip(series.axes, series.shape, strict=True)
            if axis not in "YXS" and size > 1
        }
        self.pages = max(len(self._indices), math.prod(self._stacked_axes.values()))
        # Arrays and ImageJ masks mean their values. Others mean what a viewer shows.
        self._means_values = self._file.is_imagej or first.software.startswith("tifffile")

    def picture(self, page: int = 0) -> Picture:
        with self._lock, _strictly():
            if self.pages > len(self._indices):
                raise ImageError("its slices share one page; save it with a page for each slice")
            stored: Any = self._file.pages[self._indices[page]].aspage()
            ends = map(sum, zip(stored.dataoffsets, stored.databytecounts, strict=True))
            if max(ends) > self._file.filehandle.size:
                raise damaged("cut short")
            samples = stored.asarray(squeeze=False, maxworkers=1)
            return self._interpret(stored, np.moveaxis(samples[:, 0], 0, 2))

    def _interpret(self, page: Any, samples: Array) -> Picture:
        samples = samples.reshape(*samples.shape[:2], -1)
        lossy = page.compression in _JPEG
        is_rgb = page.photometric == PHOTOMETRIC.RGB or (
            lossy and page.photometric == PHOTOMETRIC.YCBCR
        )
        if not is_rgb and page.photometric not in _GREY:
            raise ImageError(f"its colours are {page.photometric.name}; save it as grey or RGB")
        channels = 3 if is_rgb else 1
        extra = samples.shape[-1] - channels
        has_alpha = extra == 1 and (is_rgb or page.extrasamples != (EXTRASAMPLE.UNSPECIFIED,))
        if (extra and not has_alpha) or samples.dtype.kind == "c":
            raise ImageError("has several channels that are not colours; save each as a file")

        if samples.dtype == bool:
            samples = samples.view(np.uint8)
        white = 2**page.bitspersample - 1 if samples.dtype.kind == "u" else None
        alpha = samples[..., -1] if has_alpha else None
        tones = samples[..., :3] if is_rgb else samples[..., 0]
        if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
            table = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
            palette = np.pad(table.astype(np.uint8), ((0, max(256 - len(table), 0)), (0, 0)))
            return Picture(tones, 255, alpha, palette)
        if page.photometric == PHOTOMETRIC.MINISWHITE and white and not self._means_values:
            tones = white - tones
        return Picture(tones, white, alpha, lossy=lossy)

    def require_slices(self) -> None:
        if len(self._stacked_axes) > 1 or 0 < self._stacked_axes.get("C", 0) <= MOST_CHANNELS:
            axes = ", ".join(f"{axis}={size}" for axis, size in self._stacked_axes.items())
            raise ImageError(
                f"its pages are not only slices ({axes}); save one channel at one time, as ZYX"
            )
        if self._file.series[0].axes == "SYX":
            raise ImageError(
                "its planes are stored as colours, not slices; save with photometric='minisblack'"
            )

    def close(self) -> None:
        self._file.close()
