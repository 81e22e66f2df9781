"""The one representation: a batch of images at one bit a pixel."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gpucurve.core.arrays import Array, ceil_div, namespace

WORD = np.dtype("<u8")
ALL_ONES = 2**64 - 1
_REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def words_in_row(width: int) -> int:
    return ceil_div(width, 64)


def last_word_mask(width: int) -> np.uint64:
    """The bits of a row's last word that are pixels."""
    return np.uint64(ALL_ONES >> -width % 64)


@dataclass(frozen=True, slots=True)
class Bits:
    """Images of one size, on either device.

    `words` is C-contiguous, with shape (images, height, words in a row). Bit i of word w is column
    64 w + i, and bits past the width are zero.
    """

    words: Array
    width: int

    @property
    def height(self) -> int:
        return int(self.words.shape[1])

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self), self.height, self.width

    def __len__(self) -> int:
        return len(self.words)

    def __getitem__(self, images: slice | Array) -> Bits:
        return Bits(self.words[images], self.width)

    def __and__(self, other: Bits) -> Bits:
        return Bits(self.words & other.words, self.width)

    def __or__(self, other: Bits) -> Bits:
        return Bits(self.words | other.words, self.width)

    def __xor__(self, other: Bits) -> Bits:
        return Bits(self.words ^ other.words, self.width)

    def __invert__(self) -> Bits:
        return self._clipped(~self.words)

    def on_border(self) -> Bits:
        """Only the pixels of the first and last row and column."""
        words = namespace(self.words).zeros_like(self.words)
        words[:, 0], words[:, -1] = self.words[:, 0], self.words[:, -1]
        words[..., 0] |= self.words[..., 0] & np.uint64(1)
        words[..., -1] |= self.words[..., -1] & np.uint64(1 << (self.width - 1) % 64)
        return Bits(words, self.width)

    def widened(self, step: int = 1) -> Bits:
        """Each pixel copied `step` columns, under 64, to its left and right."""
        words = self.words | self.words << step | self.words >> step
        words[..., 1:] |= self.words[..., :-1] >> 64 - step
        words[..., :-1] |= self.words[..., 1:] << 64 - step
        return self._clipped(words)

    def grown(self, depth: int, corners: bool) -> Bits:
        """With each pixel's neighbours, in volumes of `depth` slices. Images have a depth of 1."""
        result = self.widened()
        words = result.words.reshape(-1, depth, *self.words.shape[1:])
        for axis in (1, 2):
            source = words.copy() if corners else self.words.reshape(words.shape)
            target, source = words.swapaxes(0, axis), source.swapaxes(0, axis)
            target[1:] |= source[:-1]
            target[:-1] |= source[1:]
        return result

    def _clipped(self, words: Array) -> Bits:
        if self.width % 64:
            words[..., -1] &= last_word_mask(self.width)
        return Bits(words, self.width)


def left_of(words: Array) -> Array:
    """Each pixel's left neighbour. The bit just past the width may be set."""
    moved: Array = words << 1
    if words.shape[-1] > 1:
        carry = words >> 63
        carry[..., -1] = 0
        moved.reshape(-1)[1:] |= carry.reshape(-1)[:-1]
    return moved


def right_of(words: Array) -> Array:
    moved: Array = words >> 1
    if words.shape[-1] > 1:
        carry = words << 63
        carry[..., 0] = 0
        moved.reshape(-1)[:-1] |= carry.reshape(-1)[1:]
    return moved


def pack(images: Array) -> Bits:
    """Pack a NumPy array of shape (..., height, width) as one batch. Non-zero is on."""
    height, width = images.shape[-2:]
    if not images.flags.c_contiguous and _rows_are_scattered(images):
        return Bits(_pack_in_memory_order(images).reshape(-1, height, words_in_row(width)), width)
    if images.dtype.kind not in "biu" or images.itemsize > 1:
        images = images != 0
    if width % 64 == 0 and images.flags.c_contiguous:
        words = np.packbits(images, bitorder="little").view(WORD)
        return Bits(words.reshape(-1, height, width // 64), width)
    rows = np.packbits(images, axis=-1, bitorder="little")
    return from_row_bytes(rows.reshape(-1, height, rows.shape[-1]), width)


def _rows_are_scattered(images: Array) -> bool:
    """Whether neighbours along some other axis lie closer in memory, as in Fortran order."""
    steps = [abs(step) for step, size in zip(images.strides, images.shape, strict=True) if size > 1]
    return any(0 < step < abs(images.strides[-1]) for step in steps)


def _pack_in_memory_order(images: Array) -> Array:
    """Every step walks memory as it lies, and only the finished words are transposed."""
    leading, width = images.shape[:-1], images.shape[-1]
    row_bytes = np.zeros_like(images, np.uint8, shape=(*leading, ceil_div(width, 8)))
    for bit in range(min(width, 8)):
        columns = images[..., bit::8]
        if columns.dtype == bool:
            columns = columns.view(np.uint8)
        on = (columns != 0).view(np.uint8)
        on *= 1 << bit
        row_bytes[..., : on.shape[-1]] |= on
    words = np.zeros_like(images, WORD, shape=(*leading, words_in_row(width)))
    for byte in range(8):
        part = row_bytes[..., byte::8]
        words[..., None].view(np.uint8)[..., : part.shape[-1], byte] = part
    return np.ascontiguousarray(words)


def from_row_bytes(rows: Array, width: int) -> Bits:
    """Pad rows of packed bytes to whole words."""
    words = np.zeros((*rows.shape[:2], words_in_row(width)), WORD)
    words.view(np.uint8)[..., : rows.shape[-1]] = rows
    return Bits(words, width)


def reversed_bits(row_bytes: Array) -> Array:
    """Between our bytes and PNG's, which keeps its first column in a byte's top bit."""
    flipped = bytearray(row_bytes.tobytes()).translate(_REVERSED)
    return np.frombuffer(flipped, np.uint8).reshape(row_bytes.shape)


def unpack(bits: Bits) -> Array:
    """The NumPy bool array of shape (images, height, width)."""
    row_bytes = bits.words.view(np.uint8)
    if bits.width % 64 == 0:
        return np.unpackbits(row_bytes, bitorder="little").view(bool).reshape(bits.shape)
    return np.unpackbits(row_bytes, axis=-1, count=bits.width, bitorder="little").view(bool)
