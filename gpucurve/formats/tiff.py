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

from gpucurve.core.arrays import Array, ceil_div
from gpucurve.core.errors import ImageError, damaged, library_errors
from gpucurve.formats.calibration import TiffHeader, header_of
from gpucurve.formats.lossy import is_lossy_jpeg_2000, is_lossy_jpeg_xl, is_lossy_webp
from gpucurve.formats.marks import MARK_TAG, how_to_read, marked_text
from gpucurve.formats.picture import Picture, true_values
from gpucurve.formats.volume import ImageFile

_GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.PALETTE, PHOTOMETRIC.MASK)
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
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
# GDAL's tag for the value that is void.
NODATA_TAG = 42113
# A tile may well be larger than a small image.
LARGEST_USUAL_TILE_BYTES = 2**26
_UNSPECIFIED = (EXTRASAMPLE.UNSPECIFIED,)
_OTHER_AXES = re.compile(r'"axes": "\w*[CT]')
_reading = threading.local()
# A program's own tag, from 32768 on, may have a type that no one else knows.
_UNKNOWN_TYPE = re.compile(r"TiffTag (\d+) .*invalid data type")


def _stop_at_damage(record: logging.LogRecord) -> bool:
    """tifffile logs a broken chain of pages and goes on, which would drop slices silently."""
    complaints = getattr(_reading, "complaints", None)
    if complaints is not None and record.levelno >= logging.ERROR:
        tag = _UNKNOWN_TYPE.search(record.getMessage())
        if not tag or int(tag[1]) < 32768:
            complaints.append(record)
    return complaints is None


logging.getLogger("tifffile").addFilter(_stop_at_damage)


@contextmanager
def _strictly(cause: str) -> Iterator[None]:
    _reading.complaints = []
    try:
        with library_errors(cause):
            yield
        if _reading.complaints:
            raise damaged("some of its tags or pages are broken")
    finally:
        _reading.complaints = None


class TiffFile(ImageFile):
    header: TiffHeader
    # Of a file whose pixels have several values that are not colours, the one to read.
    channel: int | None = None

    def __init__(self, path: str) -> None:
        self.path, self._lock = path, threading.Lock()
        self._layer: tuple[object, Array | None] = None, None
        with _strictly("its header cannot be read"):
            self.file = tifffile.TiffFile(path)
            try:
                self._survey()
            except BaseException:
                self.close()
                raise

    def _survey(self) -> None:
        file, pages = self.file, self.file.pages
        if not pages:
            raise damaged("cut short")
        found = _whole_pages(pages)
        if not found and pages.first.subifds:
            # A thumbnail comes first, and holds the image as its child.
            pages = pages.first.pages
            found = _whole_pages(pages)
        self._pages, self._indices = pages, list(found) or [0]
        first = pages[self._indices[0]].aspage()
        pixel_bits = 8 * first.dtype.itemsize * first.samplesperpixel
        self.set_size(first.imagelength, first.imagewidth, pixel_bits)
        self._depth = first.imagedepth
        self.channels = 1 if _colour_channels(first) else first.samplesperpixel
        self.stored_pages = self.pages = len(self._indices) * self._depth
        # The sizes of the axes that the pages run through, the slowest first.
        self.axes: list[tuple[str, int]] = []
        # A slice that was cut from a stack often keeps the stack's description, but not its bytes.
        has_room = file.filehandle.size >= first.dataoffsets[0] + 2 * first.nbytes
        if sum(found.values()) > 1 and not _OTHER_AXES.search(first.description):
            # It was written a part at a time, and listing those as series would take very long.
            self.axes = [("Z", self.pages)]
        elif self.pages > 1 or (first.is_contiguous and has_room and not first.is_ome):
            axes = zip(file.series[0].axes, file.series[0].shape, strict=True)
            self.axes = [(name, size) for name, size in axes if name not in "YXS" and size > 1]
            self.pages = max(self.pages, math.prod(size for _, size in self.axes))
            # As in any array of four unnamed axes, a short first one is the channels.
            if [name for name, _ in self.axes] == ["Q", "Q"] and self.axes[0][1] < self.width:
                self.axes[0] = "C", self.axes[0][1]
        # These two programs say min-is-white without inverting the values that they store.
        self._means_values = file.is_imagej or first.software.startswith("tifffile")
        self.header, imagej = header_of(file), file.imagej_metadata or {}
        self.layout = self.layout._replace(geometry=self.header.geometry(2))
        if self.header.needs_tiff:
            self.layout = self.layout._replace(format="TIFF", header=self.header)
        # ImageJ may calibrate 16-bit values by a slope and an intercept.
        is_scaled = imagej.get("cf") == 0 and first.dtype == np.uint16
        self.scaling = (float(imagej["c1"]), float(imagej["c0"])) if is_scaled else None
        self.mark = marked_text(str(first.tags.valueof(MARK_TAG, "")).encode())
        # No checksum is needed, since an editor drops the private tag that holds the mark.
        self._own, self._read_as = how_to_read(self.mark, lambda _: True)

    def picture(self, page: int = 0) -> Picture:
        with self._lock, _strictly("its pixels do not decode"):
            stored: Any = self._pages[self._indices[page // self._depth]].aspage()
            _require_decodable(stored, self.file.filehandle.size)
            samples = np.moveaxis(self._planes(stored, page % self._depth), 0, 2)
            picture = self._interpret(stored, samples)
            return replace(picture, own=self._own, read_as=self._read_as)

    def _planes(self, page: Any, index: int) -> Array:
        """One slice, as (planes, height, width, channels). A page's tiles may be slices deep."""
        if page.imagedepth == 1:
            return np.asarray(page.asarray(squeeze=False, maxworkers=1)[:, 0])
        number, within = divmod(index, page.tiledepth)
        key, layer = self._layer
        if layer is None or key != (page.offset, number):
            planes, depth, *others = page.shaped
            layer = np.zeros((planes, page.tiledepth, *others), page.dtype)
            tiles = np.arange(len(page.dataoffsets)).reshape(
                planes, ceil_div(depth, page.tiledepth), -1
            )
            for tile in tiles[:, number].ravel().tolist():
                self.file.filehandle.seek(page.dataoffsets[tile])
                data = self.file.filehandle.read(page.databytecounts[tile])
                values, (plane, _, top, left, _), size = page.decode(data or None, tile)
                if values is not None:
                    part = layer[plane, : size[0], top : top + size[1], left : left + size[2]]
                    part[...] = values[tuple(map(slice, part.shape))]
            self._layer = (page.offset, number), layer
        return layer[:, within].copy()

    def _interpret(self, page: Any, samples: Array) -> Picture:
        samples = samples.reshape(*samples.shape[:2], -1)
        lossy, colours = self._is_lossy(page), _colour_channels(page)
        is_rgb = colours == 3
        if not is_rgb and page.photometric not in (*_GREY, PHOTOMETRIC.RGB):
            raise ImageError(f"its colours are {page.photometric.name}; save it as grey or RGB")
        if (not colours and self.channel is None) or samples.dtype.kind == "c":
            raise ImageError("has several channels that are not colours; save each as a file")
        if not colours:
            samples = samples[..., [self.channel or 0]]
        if samples.dtype == bool:
            samples = samples.view(np.uint8)
        nodata = _nodata(page, samples.dtype)
        if self.plain:
            return Picture(true_values(samples[None], self.scaling)[0], None, nodata=nodata)

        has_alpha = samples.shape[-1] == colours + 1 > 1 and page.extrasamples != _UNSPECIFIED
        white = 2**page.bitspersample - 1 if samples.dtype.kind == "u" else None
        if is_rgb and white and page.is_shaped and page.axes == "SYX" and not self.mark:
            _require_colours(samples, white)
        alpha = samples[..., -1] if has_alpha else None
        tones = samples[..., :3] if is_rgb else samples[..., 0]
        if (palette := palette_of(page)) is not None:
            picture = Picture(tones, 255, alpha, palette, lossy, nodata=nodata)
            return picture if alpha is None else replace(picture.without_palette(), nodata=None)
        if page.photometric == PHOTOMETRIC.MINISWHITE and white and not self._means_values:
            tones = white - tones
            nodata = None if nodata is None else white - nodata
        tones = true_values(tones[None], self.scaling)[0]
        return Picture(tones, None if self.scaling else white, alpha, lossy=lossy, nodata=nodata)

    def _is_lossy(self, page: Any) -> bool:
        if page.compression not in _MAYBE_LOSSY:
            return page.compression in _ALWAYS_LOSSY
        self.file.filehandle.seek(max(page.dataoffsets))
        return _MAYBE_LOSSY[page.compression](self.file.filehandle.read(512))


def palette_of(page: Any) -> Array | None:
    """TIFF's colours have 16 bits, but some programs store 8."""
    if page.photometric != PHOTOMETRIC.PALETTE or page.colormap is None:
        return None
    table = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
    return np.pad(table.astype(np.uint8), ((0, max(256 - len(table), 0)), (0, 0)))


def _whole_pages(pages: Any) -> dict[int, bool]:
    """Their indices, each with whether tifffile wrote it as the start of an array.

    Thumbnails, the lower levels of a pyramid and GDAL's validity masks are not pages.
    """
    parsed = ((index, pages[index].aspage()) for index in range(len(pages)))
    return {at: page.is_shaped for at, page in parsed if not (page.is_reduced or page.is_mask)}


def _colour_channels(page: Any) -> int:
    """3 for colours and 1 for greys, besides any alpha. 0 if a pixel's values are neither."""
    is_ycbcr = page.compression in _JPEG and page.photometric == PHOTOMETRIC.YCBCR
    if page.photometric == PHOTOMETRIC.RGB or is_ycbcr:
        return 3 if page.samplesperpixel in (3, 4) else 0
    has_alpha = page.samplesperpixel == 2 and page.extrasamples != _UNSPECIFIED
    return 1 if page.samplesperpixel == 1 or has_alpha or page.photometric not in _GREY else 0


def _require_colours(planes: Array, white: int) -> None:
    """Unless told, tifffile stores three or four slices as the planes of one colour image."""
    if 1 < planes.max() < white / 4 and (planes != planes[..., :1]).any():
        raise ImageError(
            "its planes are stored as colours, but are dark enough to be slices of labels",
            "save slices with photometric='minisblack', or colours with the channels last",
        )


def _require_decodable(page: Any, file_size: int) -> None:
    if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > file_size:
        raise damaged("cut short")
    if math.prod(page.chunks) * page.dtype.itemsize > max(
        LARGEST_USUAL_TILE_BYTES, 8 * page.nbytes
    ):
        raise ImageError("its tiles are far larger than its image", "save it without tiles")
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        raise ImageError("its compression is not read", "save it with deflate or LZW")


def _nodata(page: Any, dtype: np.dtype[Any]) -> float | None:
    """GDAL keeps it as text. NaN is void without being declared."""
    try:
        value = float(page.tags.valueof(NODATA_TAG))
    except (TypeError, ValueError):
        return None
    if math.isnan(value):
        return None
    with np.errstate(over="ignore"):
        return float(dtype.type(value)) if dtype.kind == "f" else value
