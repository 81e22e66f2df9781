"""PNG files. Checksums and length are always verified here, which Pillow does not do."""

import hashlib
import logging
import zlib
from dataclasses import replace

import imagecodecs
import numpy as np

from gpucurve.core.arrays import Array, ceil_div
from gpucurve.core.errors import ImageError, damaged, library_errors
from gpucurve.formats import png_format
from gpucurve.formats.input_files import FIRST_READ
from gpucurve.formats.marks import how_to_read_png
from gpucurve.formats.picture import Form, Picture, bands, full_palette
from gpucurve.formats.png_format import CHANNELS, GREY, PALETTE, RGB, Contents, Header
from gpucurve.formats.volume import ImageFile, several_pages

MOST_DEFLATE_RATIO = 1032
LAST_FILTER = 4
# Pillow's name for pixels of this many bytes.
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
# Keeps libpng's remarks on interlacing off the terminal.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


class PngFile(ImageFile):
    """`start` is the file's first bytes. `compiled` chooses the Numba loops over Pillow's."""

    def __init__(self, path: str, start: bytes, compiled: bool) -> None:
        self.path, self._data, self._compiled = path, start, compiled
        self._is_whole = len(start) < FIRST_READ
        self._header = header = png_format.read_header(start)
        self.set_size(header.height, header.width, header.pixel_bits)

    def picture(self, page: int = 0) -> Picture:
        contents = png_format.read_contents(self._read())
        if contents.frames > 1:
            raise several_pages(contents.frames)
        own, read_as = how_to_read_png(contents.mark, contents.compressed)
        return replace(_decode(self._header, contents, self._compiled), own=own, read_as=read_as)

    def digest(self) -> str:
        return hashlib.sha256(self._read()).hexdigest()

    def _read(self) -> bytes:
        if not self._is_whole:
            with open(self.path, "rb", buffering=0) as file:
                data = file.read()
            if not data.startswith(self._data):
                raise ImageError("the file changed while it was read")
            self._data, self._is_whole = data, True
        return self._data


def form_of(
    header: Header, palette: bytes, transparency: bytes, own: bool = False, read_as: str = ""
) -> Form:
    """The form that the file's `Picture` has, from the bodies of its PLTE and tRNS chunks."""
    if header.colour_type == PALETTE:
        if not palette:
            raise damaged("no palette")
        colours, opacity = full_palette(palette), transparency[:256]
        return Form("uint8", 255, palette=colours, opacity=opacity, own=own, read_as=read_as)
    channels = CHANNELS[header.colour_type]
    has_alpha = header.colour_type not in (GREY, RGB) or len(transparency) == 2 * channels
    dtype = "uint16" if header.depth == 16 else "uint8"
    return Form(dtype, 2**header.depth - 1, channels >= 3, has_alpha, own=own, read_as=read_as)


def _decode(header: Header, contents: Contents, compiled: bool) -> Picture:
    form = form_of(header, contents.palette, contents.transparency)
    length = ceil_div(header.width * header.pixel_bits, 8)
    if header.height * length > MOST_DEFLATE_RATIO * len(contents.compressed):
        raise damaged("too few rows")
    if header.interlaced:
        samples = _interlaced(header, contents.compressed)
    else:
        rows = _inflate(contents.compressed, header.height * (length + 1)).reshape(-1, length + 1)
        _unfilter(rows, max(header.pixel_bits // 8, 1), compiled)
        samples = _samples(rows[:, 1:], header.width, header.depth)

    if form.palette:
        return Picture.indexed(samples[..., 0], form.palette, form.opacity)
    alpha = None
    if header.colour_type not in (GREY, RGB):
        alpha = np.ascontiguousarray(samples[..., -1])
    elif form.has_alpha:
        is_opaque = (samples != np.frombuffer(contents.transparency, ">u2")).any(axis=-1)
        alpha = is_opaque * samples.dtype.type(form.white)
    tones = samples[..., :3] if form.is_colour else samples[..., 0]
    return Picture(tones, form.white, alpha)


def _interlaced(header: Header, compressed: bytes) -> Array:
    """These are rare, so libpng decodes them. It gets only the pixels, so that it converts none."""
    # libpng lets a wrong checksum pass.
    _inflate_without_surplus(compressed, 1)
    if header.colour_type == PALETTE:
        header = header._replace(colour_type=GREY)
    with library_errors("its pixels do not decompress"):
        samples = np.atleast_3d(
            imagecodecs.png_decode(png_format.assemble(header, compressed, b""))
        )
    # It stretches greys of fewer than 8 bits up to 255.
    return np.asarray(samples // np.uint8(255 // (2 ** min(header.depth, 8) - 1)))


def _inflate(compressed: bytes, size: int) -> Array:
    try:
        raw = np.asarray(imagecodecs.deflate_decode(compressed, out=np.empty(size, np.uint8)))
    except imagecodecs.DeflateError:
        raw = _inflate_without_surplus(compressed, size)
    if len(raw) != size:
        raise damaged("too few rows")
    return raw


def _inflate_without_surplus(compressed: bytes, size: int) -> Array:
    """libpng only warns of rows past the last, but libdeflate refuses them."""
    stream = zlib.decompressobj()
    try:
        rows = stream.decompress(compressed, size)
        # The checksum comes after the surplus, which is dropped a piece at a time.
        while not stream.eof and stream.decompress(stream.unconsumed_tail, 2**20):
            pass
    except zlib.error as error:
        raise damaged("its pixels do not decompress") from error
    if not stream.eof:
        raise damaged("its pixels do not decompress")
    return np.frombuffer(bytearray(rows), np.uint8)


def _unfilter(rows: Array, step: int, compiled: bool) -> None:
    """In place. Each row starts with its filter, and a pixel has `step` bytes."""
    if rows[:, 0].max() > LAST_FILTER:
        raise damaged("unknown row filter")
    if compiled:
        from gpucurve.backends.png.unfilter import unfilter

        above = np.zeros(rows.shape[1] - 1, np.uint8)
        unfilter(rows.reshape(-1), len(rows), len(above), step, above, np.ones(1, bool))
    elif rows[:, 0].any():
        _unfilter_by_pillow(rows, step)


def _samples(rows: Array, width: int, depth: int) -> Array:
    """Rows of bytes as (height, width, channels)."""
    if depth < 8:
        shifts = np.arange(8 - depth, -1, -depth, dtype=np.uint8)
        table = np.arange(256, dtype=np.uint8)[:, None] >> shifts & (2**depth - 1)
        rows = table.view(f"u{8 // depth}")[:, 0].take(rows).view(np.uint8)[:, :width]
    elif depth == 16:
        rows = rows.view(">u2").astype(np.uint16)
    return rows.reshape(len(rows), width, -1)


def _unfilter_by_pillow(rows: Array, step: int) -> None:
    """In place. Its decoder takes only zlib streams, so it gets the rows at level 0."""
    from PIL import Image

    # A filter never mixes the bytes of a pixel, so wide pixels go as their high and low bytes.
    lanes = 1 if step in _MODES else 2
    mode, width = _MODES[step // lanes], (rows.shape[1] - 1) // step
    for chosen in bands(rows):
        # With the row above, which is done and has no filter now.
        band = rows[max(chosen.start - 1, 0) : chosen.stop]
        for first in range(1, lanes + 1):
            lane = band if lanes == 1 else np.hstack([band[:, :1], band[:, first::lanes]])
            stored = imagecodecs.deflate_encode(lane.reshape(-1), level=0)
            image = Image.frombytes(mode, (width, len(band)), stored, "zip", mode)
            band[:, first::lanes] = np.asarray(image).reshape(len(band), -1)
        band[-1, 0] = 0
