"""Sort ordinary PNG files into batches for a `PngCodec`. Importing this loads Numba."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from gpucurve.backends.png import chunks
from gpucurve.backends.png.chunks import NEW, NEWS, NOTES, SPARE_BYTES, STREAM_END, UNUSUAL
from gpucurve.backends.png.codec import PngBatch, PngForm, PngLayout
from gpucurve.core.arrays import Array
from gpucurve.core.errors import ImageError
from gpucurve.formats import png_format
from gpucurve.formats.marks import how_to_read_png
from gpucurve.formats.png import MOST_DEFLATE_RATIO
from gpucurve.formats.png_format import CHANNELS, GREY, PALETTE, RGB, Header

_KEYWORD = np.frombuffer(png_format.MARK_KEYWORD, np.uint8)
_LEFT_OVER = (-1, 0, 0)


def gather(files: Sequence[bytes], max_pixels: int) -> tuple[list[PngBatch], list[int]]:
    """A batch for each header among the contents of `files`, and the indices of those left over.

    Whatever is unusual is left for the general reader, which alone explains faults: other formats,
    interlacing, animation, damage, chunks out of order, and more than `max_pixels` pixels.

    >>> import zlib
    >>> dot = png_format.assemble(Header(1, 1, 8, png_format.GREY), zlib.compress(bytes(2)), b"")
    >>> (batch,), left = gather([dot, b"GIF89a", dot], max_pixels=100)
    >>> batch.indices.tolist(), left
    ([0, 2], [1])
    """
    joined = b"".join([*files, bytes(SPARE_BYTES)])
    ends = np.fromiter(accumulate(map(len, files)), np.int64, len(files))
    streams, notes = np.empty(len(joined), np.uint8), np.zeros((len(files), NOTES), np.int64)
    chunks.walk(np.frombuffer(joined, np.uint8), ends, _KEYWORD, streams, notes)
    offsets = np.concatenate([[0], notes[:, STREAM_END]])

    # A file is NEW if its header or palette differs from the last file's. Only those are parsed.
    is_new = notes[:, NEWS] == NEW
    # Each header's batch number, and the numbers of its forms.
    kinds: dict[Header, tuple[int, dict[PngForm, int]]] = {}
    # For each new file: its batch, its form, and the fewest bytes that can hold its pixels.
    verdicts = [_LEFT_OVER]
    for file in np.flatnonzero(is_new).tolist():
        if described := _describe(files[file], joined, notes[file].tolist(), max_pixels):
            header, form = described
            number, forms = kinds.setdefault(header, (len(kinds), {}))
            inflated = PngLayout(*header[:3], CHANNELS[header.colour_type]).inflated_bytes
            form_number = forms.setdefault(form, len(forms))
            verdicts.append((number, form_number, inflated // MOST_DEFLATE_RATIO))
        else:
            verdicts.append(_LEFT_OVER)
    batch_of, form_of, least_bytes = np.array(verdicts)[np.cumsum(is_new)].T
    batch_of[(notes[:, NEWS] == UNUSUAL) | (np.diff(offsets) < least_bytes)] = -1

    batches = []
    for header, (number, forms) in kinds.items():
        indices = np.flatnonzero(batch_of == number)
        if len(indices):
            stored = (*header[:4], CHANNELS[header.colour_type])
            pixels = _streams_of(indices, streams, offsets)
            batch = PngBatch(*stored, indices, *pixels, list(forms), form_of[indices])
            batches.append(_with_marks(batch, joined, notes[indices, chunks.MARK :]))
    return batches, np.flatnonzero(batch_of < 0).tolist()


def _describe(
    data: bytes, joined: bytes, note: list[int], max_pixels: int
) -> tuple[Header, PngForm] | None:
    try:
        header = png_format.read_header(data)
    except ImageError:
        return None
    too_large = header.width * header.height > max_pixels
    if header.interlaced or too_large or max(header.width, header.height) >= 2**31:
        return None
    palette = joined[note[chunks.PALETTE] : note[chunks.PALETTE_END]]
    transparency = joined[note[chunks.TRANSPARENCY] : note[chunks.TRANSPARENCY_END]]
    if header.colour_type == PALETTE:
        fits = len(palette) in range(3, 769, 3) and len(transparency) <= len(palette) // 3
    else:
        # Any palette here is only a suggestion for displays of few colours.
        palette = b""
        fits = len(transparency) in (0, {GREY: 2, RGB: 6}.get(header.colour_type))
    return (header, PngForm(palette, transparency, False)) if fits else None


def _with_marks(batch: PngBatch, joined: bytes, places: Array) -> PngBatch:
    """Give our own outputs forms that say how to read them. `places` are those of the marks."""
    if not places.any():
        return batch
    streams, offsets = batch.streams.data, batch.offsets.tolist()
    known: dict[tuple[int, tuple[bool, str]], int] = {}
    form_of = []
    for file, (form, start, end) in enumerate(np.column_stack([batch.form_of, places]).tolist()):
        said = how_to_read_png(joined[start:end], streams[offsets[file] : offsets[file + 1]])
        form_of.append(known.setdefault((form, said), len(known)))
    forms = [PngForm(*batch.forms[form][:2], *said) for form, said in known]
    return batch._replace(forms=forms, form_of=np.array(form_of))


def _streams_of(indices: Array, streams: Array, offsets: Array) -> tuple[Array, Array]:
    first, last = int(indices[0]), int(indices[-1])
    if last - first + 1 == len(indices):
        own = offsets[first : last + 2]
        return streams[own[0] : own[-1]], own - own[0]
    starts, ends = offsets[indices], offsets[indices + 1]
    parts = [streams[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
    return np.concatenate(parts), np.concatenate([[0], np.cumsum(ends - starts)])
