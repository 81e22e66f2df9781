"""Pairs of images cut into square tiles, a bounded number at a time."""

from collections.abc import Iterator
from itertools import product

from gpucurve.arrays import Array, ceil_div, namespace

# Each tile costs some hundred bytes however small it is, so only this many are held at once.
MOST_TILES = 2**17


def count_tiles(shape: tuple[int, ...], size: int) -> int:
    """In each image of (images, height, width), partial ones too."""
    return ceil_div(shape[1], size) * ceil_div(shape[2], size)


def in_tiles(predicted: Array, truth: Array, size: int) -> Iterator[tuple[slice, Array, Array]]:
    """Some images at a time, or part of one, with the tiles of both sides."""
    count, height, width = truth.shape
    across = min(ceil_div(width, size), MOST_TILES)
    down = min(ceil_div(height, size), MOST_TILES // across)
    many, tall, wide = MOST_TILES // (across * down), down * size, across * size
    for first, top, left in product(
        range(0, count, many), range(0, height, tall), range(0, width, wide)
    ):
        images = slice(first, min(first + many, count))
        part = images, slice(top, min(top + tall, height)), slice(left, min(left + wide, width))
        yield images, _tiles(predicted[part], size), _tiles(truth[part], size)


def _tiles(images: Array, size: int) -> Array:
    """Each image's tiles in reading order. Zeros complete the partial ones, and add nothing."""
    count, height, width = images.shape
    tall, wide = min(size, height), min(size, width)
    padded = namespace(images).pad(images, ((0, 0), (0, -height % tall), (0, -width % wide)))
    grid = padded.reshape(count, ceil_div(height, tall), tall, ceil_div(width, wide), wide)
    tiles: Array = grid.swapaxes(2, 3).reshape(-1, tall, wide)
    return tiles
