"""The twin of kernels/unfilter.cu: undo PNG's row filters. Importing this loads Numba.

`raw` is the inflated stream: for each row, a filter byte and `row_bytes` bytes. Callers have
checked its length. `step` is the bytes of a pixel, from 1 to 8. Masks are mostly flat, so the
loops look at eight bytes at a time. Numba turns a mix of signed and unsigned into floats, hence U.
"""

import numpy as np

from gpucurve.backends.png.grainy import AVERAGE, LANES, PAETH, SUB, UP, paeth, unfilter_grainy
from gpucurve.core.arrays import Array
from gpucurve.core.compiling import inline, jit, shared

U = np.uint64
SAMPLED_ROWS = 16
# A word that goes a byte at a time takes as long as this many bytes do on diagonals.
SLOW_WORD_BYTES = 48
LOW_SEVEN = U(0x7F7F7F7F7F7F7F7F)


@inline
def _row(raw: Array, y: int, row_bytes: int) -> Array:
    start = y * (row_bytes + 1) + 1
    return raw[start : start + row_bytes]


@inline
def _words(row: Array) -> Array:
    return row[: len(row) & -8].view(np.uint64)


def unfilter(
    raw: Array, height: int, row_bytes: int, step: int, blank: Array, sound: Array
) -> None:
    """Files that follow one another, in place. `blank` is a row of zeros.

    A file is skipped unless it is `sound`, and is no longer so if it has an unknown filter.
    """
    size, file = height * (row_bytes + 1), 0
    while True:
        file = _undo_until_grainy(raw, file, height, row_bytes, step, blank, sound)
        if file == len(sound):
            return
        rows = raw[file * size : (file + 1) * size].reshape(height, -1)
        sound[file] = unfilter_grainy(rows, step)
        file += 1


@jit(allocates=False)
def _undo_until_grainy(
    raw: Array, first: int, height: int, row_bytes: int, step: int, blank: Array, sound: Array
) -> int:
    """From the `first` file on. Returns the next grainy one, which is left as it is."""
    for file in range(first, len(sound)):
        own = raw[file * height * (row_bytes + 1) :]
        if sound[file]:
            if _is_grainy(own, height, row_bytes):
                return file
            sound[file] = _unfilter_file(own, height, row_bytes, step, blank)
    return len(sound)


@inline
def _is_grainy(raw: Array, height: int, row_bytes: int) -> bool:
    """Whether so many words would go a byte at a time that diagonals are quicker."""
    if height < LANES:
        return False
    slow = 0
    for sample in range(SAMPLED_ROWS):
        y = (2 * sample + 1) * height // (2 * SAMPLED_ROWS)
        kind, words = raw[y * (row_bytes + 1)], _words(_row(raw, y, row_bytes))
        if kind >= AVERAGE:
            for index in range(len(words)):
                slow += 1 if kind == AVERAGE or words[U(index)] else 0
    return SLOW_WORD_BYTES * slow > SAMPLED_ROWS * (row_bytes + LANES)


@inline
def _unfilter_file(raw: Array, height: int, row_bytes: int, step: int, blank: Array) -> bool:
    tail_shift, repeat = U(64 - 8 * step), U(0)
    for shift in range(0, 64, 8 * step):
        repeat |= U(1) << U(shift)

    for y in range(height):
        kind, row = raw[y * (row_bytes + 1)], _row(raw, y, row_bytes)
        above = _row(raw, y - 1, row_bytes) if y and kind != SUB else blank
        if kind > PAETH:
            return False
        if kind == UP:
            for at in range(U(row_bytes)):
                row[at] += above[at]
        elif kind == AVERAGE:
            _undo_bytes(kind, row, above, U(step), U(0), U(row_bytes))
        elif kind:
            _undo_sub_or_paeth(kind, row, above, U(step), tail_shift, repeat)
    return True


@inline
def _undo_sub_or_paeth(
    kind: int, row: Array, above: Array, step: np.uint64, tail_shift: np.uint64, repeat: np.uint64
) -> None:
    """Sub is Paeth below a blank row, and Paeth is Sub below any flat stretch."""
    words, words_above = _words(row), _words(above)
    index, count = U(0), U(len(words))
    while index < count:
        left = words[index - U(1)] >> tail_shift if index else U(0)
        upper_left = words_above[index - U(1)] >> tail_shift if index else U(0)
        flat, flat_above = left * repeat, upper_left * repeat
        if words[index] == 0 and left == upper_left:
            while index < count and words[index] == 0:
                words[index] = words_above[index]
                index += U(1)
        elif words_above[index] != flat_above:
            _undo_bytes(kind, row, above, step, index * U(8), index * U(8) + U(8))
            index += U(1)
        elif words[index]:
            sums, shift = words[index], U(8) * step
            while shift < U(64):
                sums, shift = _add_bytes(sums, sums << shift), shift * U(2)
            words[index] = _add_bytes(sums, flat)
            index += U(1)
        elif step != U(3) and step != U(6):
            while index < count and words[index] == 0 and words_above[index] == flat_above:
                words[index] = flat
                index += U(1)
        else:
            # With such pixels, each word starts two bytes further into a pixel.
            back = U(8) * step - U(16)
            while index < count and words[index] == 0 and words_above[index] == flat_above:
                words[index] = flat
                flat = flat >> U(16) | flat << back
                flat_above = flat_above >> U(16) | flat_above << back
                index += U(1)
    _undo_bytes(kind, row, above, step, count * U(8), U(len(row)))


@inline
def _add_bytes(first: np.uint64, second: np.uint64) -> np.uint64:
    return ((first & LOW_SEVEN) + (second & LOW_SEVEN)) ^ (first ^ second) & ~LOW_SEVEN


@shared
def _undo_bytes(
    kind: int, row: Array, above: Array, step: np.uint64, start: np.uint64, stop: np.uint64
) -> None:
    # Where the left pixel is the last byte, reading it back from memory would double the wait.
    last = np.int16(row[start - U(1)] if start else 0)
    for at in range(start, stop):
        left = last if step == U(1) else np.int16(row[at - step] if at >= step else 0)
        up, corner = np.int16(above[at]), np.int16(above[at - step] if at >= step else 0)
        predicted = (left + up) >> 1 if kind == AVERAGE else paeth(left, up, corner)
        row[at] = last = np.int16((row[at] + predicted) & 255)
