"""Walk the chunks of many PNG files, and check their CRCs. Importing this loads Numba."""

import numpy as np

from gpucurve.backends.png.vectors import put_word, word_at
from gpucurve.core.arrays import Array
from gpucurve.core.compiling import inline, jit

U = np.uint64
# What `walk` notes of each file. NEWS is one of the three values below. A chunk's body is given
# by where it starts and ends.
NEWS, STREAM_END, PALETTE, PALETTE_END, TRANSPARENCY, TRANSPARENCY_END, MARK, MARK_END = range(8)
NOTES = 8
# ALIKE is a file with the header, palette and transparency of the last one that was not UNUSUAL.
UNUSUAL, ALIKE, NEW = range(3)
# Arrays end in this many spare bytes, as whole words are read and written.
SPARE_BYTES = 16

_HEADER_END = 33
_IHDR, _PLTE, _IDAT, _IEND, _TRNS, _TEXT, _ACTL, _FCTL, _FDAT = (
    int.from_bytes(name) for name in b"IHDR PLTE IDAT IEND tRNS tEXt acTL fcTL fdAT".split()
)
_ANCILLARY = 0x20 << 24


def _crc_tables() -> Array:
    """Row k is the remainder of a byte that k zero bytes follow."""
    remainders, rows = np.arange(256, dtype=np.uint32), []
    for _ in range(8):
        remainders = np.where(remainders & 1, remainders >> 1 ^ 0xEDB88320, remainders >> 1)
    rows.append(remainders)
    for _ in range(15):
        rows.append(rows[-1] >> 8 ^ remainders[rows[-1] & 255])
    return np.stack(rows)


_CRC = _crc_tables()


@jit(allocates=False)
def walk(joined: Array, ends: Array, keyword: Array, streams: Array, notes: Array) -> None:
    """Join the files' IDAT chunks in `streams`, and fill the zeroed `notes`.

    `keyword` starts a text chunk that marks a file. The caller checks the header of each NEW file.
    """
    start = used = 0
    model, model_start = -1, 0
    for file in range(len(ends)):
        note = notes[file]
        stream_end = _walk_file(joined, start, ends[file], keyword, streams, used, note)
        if stream_end > used:
            used = stream_end
            if model >= 0 and _alike(joined, start, note, model_start, notes[model]):
                note[NEWS] = ALIKE
            else:
                note[NEWS], model, model_start = NEW, file, start
        note[STREAM_END] = used
        start = ends[file]


@inline
def _walk_file(
    joined: Array, start: int, end: int, keyword: Array, streams: Array, used: int, note: Array
) -> int:
    """Where its stream ends, or -1 if the file is unusual."""
    at, has_pixels, previous = start + _HEADER_END, False, _IHDR
    while at + 12 <= end:
        length, kind = _number(joined, at), _number(joined, at + 4)
        body, body_end = at + 8, at + 8 + length
        if body_end + 4 > end or _crc(joined, at + 4, body_end) != _number(joined, body_end):
            break
        if kind == _IEND:
            return used
        if kind == _IDAT:
            if has_pixels and previous != _IDAT:
                break
            for byte in range(0, length, 8):
                put_word(streams, used + byte, word_at(joined, body + byte))
            used, has_pixels = used + length, True
        elif kind == _PLTE:
            if has_pixels or note[PALETTE] or note[TRANSPARENCY]:
                break
            note[PALETTE], note[PALETTE_END] = body, body_end
        elif kind == _TRNS:
            if has_pixels or note[TRANSPARENCY]:
                break
            note[TRANSPARENCY], note[TRANSPARENCY_END] = body, body_end
        elif kind == _TEXT:
            if length > len(keyword) and _same(joined, body, keyword, 0, len(keyword)):
                note[MARK], note[MARK_END] = body + len(keyword), body_end
        elif kind in (_ACTL, _FCTL, _FDAT) or not kind & _ANCILLARY:
            break
        at, previous = body_end + 4, kind
    return -1


@inline
def _alike(joined: Array, start: int, note: Array, model_start: int, model: Array) -> bool:
    for body in (PALETTE, TRANSPARENCY):
        length = note[body + 1] - note[body]
        if length != model[body + 1] - model[body]:
            return False
        if not _same(joined, note[body], joined, model[body], length):
            return False
    return _same(joined, start, joined, model_start, _HEADER_END)


@inline
def _same(first: Array, first_start: int, second: Array, second_start: int, length: int) -> bool:
    difference = 0
    for byte in range(length):
        difference |= first[U(first_start + byte)] ^ second[U(second_start + byte)]
    return difference == 0


@inline
def _number(data: Array, at: int) -> int:
    number = 0
    for byte in range(4):
        number = number << 8 | data[U(at + byte)]
    return number


@inline
def _crc(data: Array, at: int, end: int) -> int:
    """Sixteen bytes a step, with a table for each."""
    crc = U(0xFFFFFFFF)
    while at + 16 <= end:
        early, late = word_at(data, at) ^ crc, word_at(data, at + 8)
        crc = U(0)
        for byte in range(8):
            crc ^= _CRC[7 - byte, late >> U(8 * byte) & U(255)]
        for byte in range(7, -1, -1):
            crc ^= _CRC[15 - byte, early >> U(8 * byte) & U(255)]
        at += 16
    for byte in range(at, end):
        crc = crc >> U(8) ^ _CRC[0, (crc ^ data[U(byte)]) & U(255)]
    return int(np.int64(crc ^ U(0xFFFFFFFF)))
