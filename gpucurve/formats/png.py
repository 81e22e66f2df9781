"""PNG files. Checksums and length are always verified here, which Pillow does not do."""

import io
import threading
from functools import cache, lru_cache
from types import ModuleType

import imagecodecs
import numpy as np

from gpucurve.arrays import Array, ceil_div
from gpucurve.bits import WORD, Bits, from_row_bytes, last_word_mask, reversed_bits, words_in_row
from gpucurve.errors import damaged
from gpucurve.formats.picture import Picture, TwoTone
from gpucurve.formats.png_format import CHANNELS, GREY, PALETTE, RGB, Contents, Header

# Each interlacing pass: first row, row step, first column, column step.
ADAM7 = (
    (0, 8, 0, 8),
    (0, 8, 4, 8),
    (4, 8, 0, 4),
    (0, 4, 2, 4),
    (2, 4, 0, 2),
    (0, 2, 1, 2),
    (1, 2, 0, 1),
)
MOST_DEFLATE_RATIO = 1032
# Fresh memory costs more than inflating into it, so each thread keeps a buffer up to this size.
KEPT_BUFFER_BYTES = 2**25
_kept = threading.local()


@cache
def _loops() -> ModuleType:
    from gpucurve.backends.cpu import png_loops

    return png_loops


def decode(
    data: bytes, header: Header, contents: Contents, compiled: bool, packed: bool
) -> Picture | TwoTone:
    """`compiled` chooses our loops over Pillow's. `packed` allows a `TwoTone`."""
    width, height, depth, colour_type, interlaced = header
    form = (depth, colour_type, contents.palette, contents.transparency, bool(contents.mark))
    passes = _passes(header) if interlaced else [(height, ceil_div(width * header.pixel_bits, 8))]
    raw = _inflate(contents.compressed, sum(rows * (length + 1) for rows, length in passes))
    if not compiled:
        del raw
        return _picture(_samples_by_library(data, header), *form)

    step, start, images = max(header.pixel_bits // 8, 1), 0, []
    for rows, length in passes:
        part = raw[start : (start := start + rows * (length + 1))]
        if not _loops().unfilter(part, rows, length, step, np.zeros(length, np.uint8)):
            raise damaged("unknown row filter")
        images.append(part.reshape(rows, length + 1)[:, 1:])
    if interlaced:
        return _picture(_interleave(images, header), *form)

    if packed and depth == 1:
        others = from_row_bytes(reversed_bits(images[0])[None], width)
        others.words[..., -1] &= last_word_mask(width)
        first = int(others.words[0, 0, 0]) & 1
        others = ~others if first else others
        return TwoTone(_tones(first, first ^ bool(others.words.any()), form), others)
    if packed and depth >= 8:
        words = np.zeros((1, height, words_in_row(width)), WORD)
        two_tones, first, other = _loops().pack_two_tones(raw, width, step, words[0].view(np.uint8))
        if two_tones:
            return TwoTone(_tones(first, other, form), Bits(words, width))
    kept = images[0] if len(raw) > KEPT_BUFFER_BYTES else images[0].copy()
    return _picture(_samples(kept, width, depth), *form)


def _passes(header: Header) -> list[tuple[int, int]]:
    """The rows of each pass, and the bytes of each row. A pass with no pixels has no rows."""
    sizes = [
        (len(range(top, header.height, down)), len(range(left, header.width, across)))
        for top, down, left, across in ADAM7
    ]
    return [(rows * bool(width), ceil_div(width * header.pixel_bits, 8)) for rows, width in sizes]


def _inflate(compressed: bytes, size: int) -> Array:
    if size > MOST_DEFLATE_RATIO * len(compressed):
        raise damaged("too few rows")
    buffer = getattr(_kept, "buffer", None)
    if buffer is None or len(buffer) < size:
        buffer = np.empty(size, np.uint8)
        if size <= KEPT_BUFFER_BYTES:
            _kept.buffer = buffer
    raw: Array = buffer[:size]
    try:
        inflated = imagecodecs.deflate_decode(compressed, out=raw)
    except imagecodecs.DeflateError as error:
        raise damaged("its pixels do not decompress") from error
    if len(inflated) != size:
        raise damaged("too few rows")
    return raw


def _samples(rows: Array, width: int, depth: int) -> Array:
    """Rows of bytes as (height, width, channels)."""
    if depth < 8:
        shifts = np.arange(8 - depth, -1, -depth, dtype=np.uint8)
        table = np.arange(256, dtype=np.uint8)[:, None] >> shifts & (2**depth - 1)
        rows = table.view(f"u{8 // depth}")[:, 0].take(rows).view(np.uint8)[:, :width]
    elif depth == 16:
        rows = rows.view(">u2").astype(np.uint16)
    return rows.reshape(len(rows), width, -1)


def _interleave(images: list[Array], header: Header) -> Array:
    shape = (header.height, header.width, CHANNELS[header.colour_type])
    samples = np.empty(shape, np.uint16 if header.depth == 16 else np.uint8)
    # Moving whole pixels is several times as fast as moving each channel.
    pixel = np.dtype((np.void, samples[0, 0].nbytes))
    for rows, (top, down, left, across) in zip(images, ADAM7, strict=True):
        places = samples.view(pixel)[top::down, left::across]
        if places.size:
            places[...] = _samples(rows, places.shape[1], header.depth).view(pixel)
    return samples


def _samples_by_library(data: bytes, header: Header) -> Array:
    channels = CHANNELS[header.colour_type]
    try:
        if header.depth == 16 and channels > 1:
            # Pillow would keep only the high bytes.
            return np.asarray(imagecodecs.png_decode(data))[..., :channels]
        from PIL.PngImagePlugin import PngImageFile

        # The plugin's class skips Pillow's own size limit; --max-pixels has been applied.
        samples = np.asarray(PngImageFile(io.BytesIO(data)))
    except (OSError, SyntaxError, ValueError, imagecodecs.PngError) as error:
        raise damaged(error) from error
    if header.colour_type == GREY and header.depth < 8:
        samples = samples.view(np.uint8) >> (8 - header.depth)
    return samples.reshape(header.height, header.width, channels)


@lru_cache(maxsize=256)
def _tones(first: int, other: int, form: tuple[int, int, bytes, bytes, bool]) -> Picture:
    depth = max(form[0], 8)
    step = depth // 8 * CHANNELS[form[1]]
    row = np.frombuffer(first.to_bytes(step, "little") + other.to_bytes(step, "little"), np.uint8)
    return _picture(_samples(row[None], 2, depth), *form)


def _picture(
    samples: Array, depth: int, colour_type: int, palette: bytes, transparency: bytes, own: bool
) -> Picture:
    if colour_type == PALETTE:
        if not palette:
            raise damaged("no palette")
        indices = samples[..., 0]
        table = np.frombuffer(palette[:768].ljust(768, b"\0"), np.uint8).reshape(256, 3)
        opacity = np.frombuffer(transparency[:256].ljust(256, b"\xff"), np.uint8)
        return Picture(
            indices, 255, opacity.take(indices) if transparency else None, table, own=own
        )

    channels, alpha = samples.shape[-1], None
    if colour_type not in (GREY, RGB):
        alpha = np.ascontiguousarray(samples[..., -1])
    elif len(transparency) == 2 * channels:
        alpha = (samples != np.frombuffer(transparency, ">u2")).any(axis=-1) * np.uint8(255)
    tones = samples[..., :3] if channels >= 3 else samples[..., 0]
    return Picture(tones, 2**depth - 1, alpha, own=own)
