"""Slow, independent answers: SciPy, scikit-image, and each paper read pixel by pixel."""

from itertools import pairwise

import numpy as np
from hypothesis import strategies as st
from scipy import ndimage
from skimage import measure

CROSS, SQUARE = ndimage.generate_binary_structure(2, 1), np.ones((3, 3), bool)
STAR, CUBE = ndimage.generate_binary_structure(3, 1), np.ones((3, 3, 3), bool)
FOREGROUND = {4: CROSS, 8: SQUARE, 6: STAR, 26: CUBE}
BACKGROUND = {4: SQUARE, 8: CROSS, 6: CUBE, 26: STAR}
WIDTHS = (1, 2, 15, 31, 32, 33, 63, 64, 65, 96, 127, 128, 129)
SHAPES = [(1, 1), (1, 70), (70, 1), (2, 2), (3, 2100), (300, 5), *((19, w) for w in WIDTHS)]


def grid(text):
    """`/` ends a row, `#` is on and a digit is a label."""
    rows = text.replace(".", "0").replace("#", "1").split("/")
    return np.array([list(map(int, row)) for row in rows], np.uint8)


def noise(shape, densities=(0, 0.1, 0.4, 0.6, 0.9, 1), seed=0):
    values = np.random.default_rng(seed).random((len(densities), *shape))
    return values < np.reshape(densities, (-1, 1, 1))


@st.composite
def batches(draw):
    shape = draw(st.integers(1, 24)), draw(st.integers(1, 140))
    densities = draw(st.lists(st.floats(0, 1), min_size=1, max_size=3))
    return noise(shape, densities, draw(st.integers(0, 2**32)))


def fill(image, conn):
    return ndimage.binary_fill_holes(image, BACKGROUND[conn])


def euler(image, conn):
    return measure.euler_number(image, conn // 4)


def objects(image, conn):
    return ndimage.label(image, FOREGROUND[conn])[1]


def holes(image, conn):
    return ndimage.label(np.pad(image == 0, 1, constant_values=True), BACKGROUND[conn])[1] - 1


def numbered_holes(image, conn):
    return ndimage.label(fill(image, conn) & ~image, BACKGROUND[conn])


def fill_small_holes(image, conn, limit):
    labels = ndimage.label(fill(image, conn) & ~image, BACKGROUND[conn])[0]
    return image | ((labels > 0) & (np.bincount(labels.ravel())[labels] <= limit))


def quads(image):
    padded, counts = np.pad(image != 0, 1).astype(int).tolist(), [0] * 16
    for top, bottom in pairwise(padded):
        for x in range(len(top) - 1):
            counts[8 * top[x] + 4 * top[x + 1] + 2 * bottom[x] + bottom[x + 1]] += 1
    return counts


def ray_inside(image):
    padded = np.pad(image, ((0, 1), (0, 0))).astype(int)
    inside = np.zeros(image.shape, bool)
    for m, n in np.argwhere(image == 0):
        inside[m, n] = padded[m, n + 1 :] @ padded[m + 1, n + 1 :] % 2
    return inside


def coloring_outside(image, conn, steps):
    outside = image == 0
    outside[1:-1, 1:-1] = False
    for _ in range(steps):
        before = np.pad(outside, 1)
        for m, n in np.argwhere(image == 0):
            outside[m, n] = before[m : m + 3, n : n + 3][BACKGROUND[conn]].any()
    return outside


def first_fault(image):
    padded = np.pad(image != 0, 1)
    for m, n in np.argwhere(image):
        window = padded[m : m + 3, n : n + 3]
        if window[CROSS].sum() != 3 or window[1:, 1:].all():
            return int(m), int(n)
    return None


def label_map(shape, labels, seed=0, grain=2):
    """Random patches of each label and of 0, ragged by a little noise."""
    rng = np.random.default_rng(seed)
    patches = np.kron(rng.integers(0, labels + 1, shape), np.ones((grain, grain), int))
    ragged = rng.random(shape) < 0.15
    return np.where(ragged, rng.integers(0, labels + 1, shape), patches[: shape[0], : shape[1]])


RANKS = {4: 1, 8: 2, 6: 1, 26: 3}


def label(image, conn):
    """Padded, because scikit-image numbers in another order where an axis has length 1."""
    return measure.label(np.pad(image, 1), connectivity=RANKS[conn])[(slice(1, -1),) * image.ndim]
