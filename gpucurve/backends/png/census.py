"""The twin of kernels/census.cu. Importing this loads Numba.

`raw` holds unfiltered streams, and `start` is where one begins. `layout` is a `PngLayout` as a
plain tuple, which Numba takes faster.
"""

import numpy as np

from gpucurve.backends.png.tables import COLOURED, FIRST, HIGHEST, LEVELS, LOWEST, OTHER, PLACE
from gpucurve.backends.png.vectors import (
    equal_to,
    first_bit,
    low_bits,
    mirror_bytes,
    pixel_at,
    run_starts,
    sample_of,
    word_at,
)
from gpucurve.core.arrays import Array
from gpucurve.core.compiling import inline, jit, shared

U = np.uint64
Sizes = tuple[int, ...]


@jit(allocates=False)
def survey(raw: Array, start: int, layout: Sizes, sound: Array, facts: Array, others: Array) -> int:
    """Pack the files of one or two tones into `others`, of `sound` ones that follow one another.

    The rest are for `count`. Returns where the last of those ends.
    """
    width, height, depth, channels = layout
    size = depth * channels
    row_bytes = (width * size + 7) >> 3
    needed = start
    for file in range(len(facts)):
        known, end = facts[file], start + height * (row_bytes + 1)
        if sound[file]:
            packed = True
            if size == 1:
                _pack_bits(raw, start, width, known, others[file])
            elif size == 8:
                # The commonest size gets a copy of the loop, with no branch on the size in it.
                packed = _pack_two_tones(raw, start, width, 8, known, others[file])
            else:
                packed = _pack_two_tones(raw, start, width, size, known, others[file])
            if not packed:
                known[LEVELS], known[OTHER], known[PLACE] = 3, known[FIRST], start
                needed = end
        start = end
    return needed


@inline
def _pack_bits(raw: Array, start: int, width: int, known: Array, others: Array) -> None:
    stride, words = 1 + ((width + 7) >> 3), others.shape[1]
    first = raw[start + 1] >> 7
    flip, some = U(0) - U(first), U(0)
    for y in range(len(others)):
        row, at = others[y], start + y * stride + 1
        for word in range(words):
            row[U(word)] = mirror_bytes(word_at(raw, at + 8 * word)) ^ flip
        row[words - 1] &= low_bits(width - 64 * (words - 1))
        if not some:
            for word in range(words):
                some |= row[U(word)]
    known[FIRST] = first
    known[LEVELS], known[OTHER] = (2, 1 - first) if some else (1, first)


@shared
def _pack_two_tones(
    raw: Array, start: int, width: int, size: int, known: Array, others: Array
) -> bool:
    """False as soon as a third tone shows."""
    stride = 1 + ((width * size + 7) >> 3)
    first = other = pixel_at(raw, start + 1, size, 0)
    known[FIRST] = first
    for y in range(len(others)):
        row, at = others[y], start + y * stride + 1
        for word in range(len(row)):
            differing = ~equal_to(raw, at, size, first) & low_bits(width - 64 * word)
            row[U(word)] = differing
            if other == first and differing:
                other = pixel_at(raw, at, size, first_bit(differing))
            if differing & ~equal_to(raw, at, size, other):
                return False
            at += 8 * size
    known[LEVELS], known[OTHER] = 1 if other == first else 2, other
    return True


@jit(allocates=False)
def count(raw: Array, layout: Sizes, facts: Array, histograms: Array) -> None:
    """The census of the files in which `survey` found three levels."""
    width, height, depth, channels = layout
    for file in range(len(facts)):
        known, histogram = facts[file], histograms[file]
        if known[LEVELS] < 3:
            continue
        # Greys get copies of the loop, with no branch on the size in them.
        if channels == 1 and depth == 8:
            _count(raw, (width, height, 8, 1), known, histogram)
        elif channels == 1 and depth == 16:
            _count(raw, (width, height, 16, 1), known, histogram)
        else:
            _count(raw, layout, known, histogram)


@shared
def _count(raw: Array, layout: Sizes, known: Array, histogram: Array) -> None:
    """A run of equal pixels at a time, so that flat stretches cost little."""
    (width, height, depth, channels), start = layout, known[PLACE]
    size = depth * channels
    stride = 1 + ((width * size + 7) >> 3)
    for channel in range(channels):
        known[LOWEST + channel] = 65535

    pixel, since = U(known[FIRST]), 0
    for y in range(height):
        for left in range(0, width, 64):
            at = start + y * stride + 1 + (left >> 3) * size
            starts = run_starts(raw, at, size) & low_bits(width - left)
            if pixel_at(raw, at, size, 0) == pixel:
                starts -= U(1)
            while starts:
                x = first_bit(starts)
                starts &= starts - U(1)
                position = y * width + left + x
                _count_run(pixel, position - since, depth, channels, known, histogram)
                pixel, since = pixel_at(raw, at, size, x), position
    _count_run(pixel, height * width - since, depth, channels, known, histogram)

    if size <= 8:
        for value in range(256):
            if histogram[value]:
                known[LOWEST], known[HIGHEST] = min(known[LOWEST], value), value


@shared
def _count_run(
    pixel: np.uint64, length: int, depth: int, channels: int, known: Array, histogram: Array
) -> None:
    if depth * channels <= 8:
        histogram[pixel] += length
        return
    brightest = first = sample_of(pixel, depth, 0)
    for channel in range(channels):
        sample = sample_of(pixel, depth, channel)
        # A new extreme is rare, and storing every time would make each run wait for the last.
        if sample < known[U(LOWEST + channel)]:
            known[U(LOWEST + channel)] = sample
        if sample > known[U(HIGHEST + channel)]:
            known[U(HIGHEST + channel)] = sample
    if channels >= 3:
        green, blue = sample_of(pixel, depth, 1), sample_of(pixel, depth, 2)
        brightest = max(first, green, blue)
        if first != green or first != blue:
            known[COLOURED] = 1
    histogram[U(brightest >> depth - 8)] += length
