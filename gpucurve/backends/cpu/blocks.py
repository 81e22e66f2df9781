"""Packed rows in blocks that stay in the processor's cache, and their neighbours."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpucurve.arrays import Array

# Half a dozen temporaries of this size fit in a 1 MB cache.
BLOCK_WORDS = 2**14


class Block(NamedTuple):
    """Some whole images of a batch, or a band of one."""

    words: Array
    images: slice
    rows: slice

    @property
    def here(self) -> Array:
        return self.words[self.images, self.rows]

    def above(self) -> Array:
        here, top = self.here, self.rows.start
        moved = np.empty_like(here)
        moved[:, 1:] = here[:, :-1]
        moved[:, 0] = self.words[self.images, top - 1] if top else 0
        return moved

    def below(self) -> Array:
        here, bottom = self.here, self.rows.stop
        moved = np.empty_like(here)
        moved[:, :-1] = here[:, 1:]
        moved[:, -1] = self.words[self.images, bottom] if bottom < self.words.shape[1] else 0
        return moved


def image_groups(words: Array) -> Iterator[slice]:
    step = max(BLOCK_WORDS // words[0].size, 1)
    return (slice(start, start + step) for start in range(0, len(words), step))


def blocks(words: Array) -> Iterator[Block]:
    _, height, stride = words.shape
    band = max(BLOCK_WORDS // stride, 1)
    for images in image_groups(words):
        for top in range(0, height, band):
            yield Block(words, images, slice(top, top + band))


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


def count_bits(words: Array) -> Array:
    """The set bits of each image of a block."""
    counts: Array = np.add.reduce(np.bitwise_count(words), axis=(1, 2), dtype=np.uint32)
    return counts
