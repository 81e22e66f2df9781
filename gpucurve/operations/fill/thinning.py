"""Guo and Hall's thinning (1989), of 64 pixels at a time."""

from pkgutil import resolve_name
from typing import Any

import numpy as np

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.backend import Backend
from gpucurve.core.compiling import repays_numba

# Each round takes a pixel from both sides of a stroke. What is wider is solid, and has no ends.
THINNING_ROUNDS = 16
# Anticlockwise from the right. The even ones share an edge with the pixel.
NEIGHBOURS = ((0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1))
# What NumPy takes to thin a word of thick strokes.
SECONDS_A_WORD = 1e-6
ONE, TOP = np.uint64(1), np.uint64(63)


class Lines:
    """Masks or label maps of shape (images, height, width), thinned, each label as if alone.

    A pixel is the index of its bit, in words that have a blank margin round each image.
    """

    def __init__(self, backend: Backend, strokes: Array) -> None:
        self._backend, self._xp = backend, namespace(strokes)
        words = self._packed(strokes)
        self._shape, self._words = words.shape, words.ravel()
        self.offsets = np.array([64 * down * words.shape[2] + right for down, right in NEIGHBOURS])
        # Of label maps: for each neighbour, the pixels that have its label.
        self._alike = None if strokes.dtype == bool else self._of_one_label(strokes)
        self._thin()

    def places(self, pixels: Array) -> tuple[Array, Array, Array]:
        """The image, row and column of each."""
        image, row, word = self._xp.unravel_index(pixels >> 6, self._shape)
        return image, row - 1, 64 * (word - 1) + pixels % 64

    def neighbourhoods(self, pixels: Array) -> Array:
        """A bit for each of `NEIGHBOURS`."""
        xp = self._xp
        on = xp.stack([_bits_at(self._words, pixels + offset) for offset in self.offsets.tolist()])
        if self._alike is not None:
            on &= _bits_at(self._alike, pixels)
        codes: Array = (on << xp.arange(8, dtype=np.uint8)[:, None]).sum(axis=0, dtype=np.uint8)
        return codes

    def depths(self, pixels: Array) -> Array:
        """For how many rounds each lay below its stroke's surface."""
        depths: Array = _bits_at(self._buried, pixels).sum(axis=0, dtype=np.int64)
        return depths

    def remove(self, pixels: Array) -> None:
        # Several may lie in one word, and two tips may have come to one pixel.
        pixels = self._xp.unique(pixels[_bits_at(self._words, pixels) == 1])
        self._xp.add.at(self._words, pixels >> 6, (-1 << pixels % 64).view(np.uint64))

    def _thin(self) -> None:
        xp, words, stride = self._xp, self._words, self._shape[2]
        halve = _halve
        if xp is np and repays_numba(len(words) * SECONDS_A_WORD):
            halve = resolve_name(f"{__package__}.thinning_loop:halve")
        buried = xp.zeros((THINNING_ROUNDS, len(words)), np.uint64)
        halfway, after, spare, tips = xp.zeros((4, len(words)), np.uint64)
        for rounds in range(1, THINNING_ROUNDS + 1):
            halve(words, self._alike, stride, False, halfway, buried[rounds - 1], tips)
            halve(halfway, self._alike, stride, True, after, spare, tips)
            words, after = after, words
            if (words == after).all():
                break
        halve(words, self._alike, stride, False, halfway, spare, tips)
        self._words, self._buried = words, buried[:rounds]
        at = xp.flatnonzero(tips != 0)
        word, bit = (tips[at, None] >> xp.arange(64, dtype=np.uint64) & 1).nonzero()
        # The last pixels of lines, and those that are alone.
        self.tips: Array = 64 * at[word] + bit

    def _packed(self, pixels: Array) -> Array:
        words = self._backend.pack(pixels).words
        padded: Array = self._xp.zeros(
            (len(words), words.shape[1] + 2, words.shape[2] + 2), np.uint64
        )
        padded[:, 1:-1, 1:-1] = words
        return padded

    def _of_one_label(self, labels: Array) -> Array:
        padded, (_, height, width) = self._xp.pad(labels, ((0, 0), (1, 1), (1, 1))), labels.shape
        beside = (padded[:, 1 + y : 1 + y + height, 1 + x : 1 + x + width] for y, x in NEIGHBOURS)
        alike: Array = self._xp.stack([self._packed(labels == each).ravel() for each in beside])
        return alike


def _halve(
    words: Array, alike: Array | None, stride: int, is_second: bool, *results: Array
) -> None:
    """Half a round, of all words but those of the first and last margin. See `look`."""
    inner = slice(stride + 1, len(words) - stride - 1)
    ring: Any = ring_of(
        *(
            [words[inner.start + row + step : inner.stop + row + step] for step in (-1, 0, 1)]
            for row in (-stride, 0, stride)
        )
    )
    if alike is not None:
        ring = [each & same for each, same in zip(ring, alike[:, inner], strict=True)]
    for result, found in zip(results, look(words[inner], ring, is_second), strict=True):
        result[inner] = found


def ring_of(above: Any, middle: Any, below: Any) -> tuple[Any, ...]:
    """Each of `NEIGHBOURS` of the middle one of 3×3 words, or of arrays of words."""
    nw, ne = above[1] << ONE | above[0] >> TOP, above[1] >> ONE | above[2] << TOP
    w, e = middle[1] << ONE | middle[0] >> TOP, middle[1] >> ONE | middle[2] << TOP
    sw, se = below[1] << ONE | below[0] >> TOP, below[1] >> ONE | below[2] << TOP
    return e, ne, above[1], nw, w, sw, below[1], se


def look(here: Any, ring: Any, is_second: bool) -> tuple[Any, Any, Any]:
    """The pixels that outlast this half of a round, those below the surface, and the tips."""

    def has_two(a: Any, b: Any, c: Any, d: Any) -> Any:
        return (a & b) | (c & d) | ((a | b) & (c | d))

    e, ne, n, nw, w, sw, s, se = ring
    # A stretch of neighbours starts after each of these. A simple pixel has just one.
    a, b, c, d = ~e & (ne | n), ~n & (nw | w), ~w & (sw | s), ~s & (se | e)
    has_several = has_two(a, b, c, d)
    # Of the neighbours in pairs, formed whichever way gives fewer, two or three must be on.
    has_enough = has_two(e | ne, n | nw, w | sw, s | se) & has_two(ne | n, nw | w, sw | s, se | e)
    has_all = (e | ne) & (n | nw) & (w | sw) & (s | se) & (ne | n) & (nw | w) & (sw | s) & (se | e)
    is_covered = (sw | s | ~nw) & w if is_second else (ne | n | ~se) & e
    removed = (a | b | c | d) & has_enough & ~(has_several | has_all | is_covered)
    return here & ~removed, here & e & n & w & s, here & ~(has_several | has_two(e, n, w, s))


def _bits_at(words: Array, pixels: Array) -> Array:
    """Along the last axis of `words`, as bytes."""
    bits: Array = (
        words.view(np.uint8).take(pixels >> 3, axis=-1) >> (pixels.astype(np.uint8) & 7) & 1
    )
    return bits
