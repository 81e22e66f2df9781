"""Packed rows in blocks that stay in the processor's cache, with the rows above and below."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpucurve.core.arrays import Array

# Half a dozen temporaries of this size fit in a 1 MB cache.
BLOCK_WORDS = 2**14


class Block(NamedTuple):
    """Some whole images of a batch, or a band of one."""

    images: slice
    rows: slice
    # (rows, words in a row): each image's rows between the one above and the one below, which
    # are zero past its edge, and two spare rows. So `[1:-1]` lies under `[:-2]` and over `[2:]`.
    padded: Array
    height: int

    def trimmed(self, result: Array) -> Array:
        """A result in the shape of `padded[1:-1]`, as (images, rows, words in a row)."""
        return result.reshape(-1, self.height + 2, result.shape[-1])[:, : self.height]


def image_groups(words: Array) -> Iterator[slice]:
    step = max(BLOCK_WORDS // words[0].size, 1)
    return (slice(start, start + step) for start in range(0, len(words), step))


def blocks(words: Array) -> Iterator[Block]:
    _, height, stride = words.shape
    band = max(BLOCK_WORDS // stride, 16)
    for images in image_groups(words):
        group = words[images]
        for top in range(0, height, band):
            bottom = min(top + band, height)
            padded = np.zeros((len(group) * (bottom - top + 2) + 2, stride), words.dtype)
            present = group[:, max(top - 1, 0) : bottom + 1]
            first = 1 if top == 0 else 0
            padded[:-2].reshape(len(group), -1, stride)[:, first : first + present.shape[1]] = (
                present
            )
            yield Block(images, slice(top, bottom), padded, bottom - top)
