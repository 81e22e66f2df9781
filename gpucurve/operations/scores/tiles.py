"""Pairs of images or volumes cut into squares or cubes, a bounded number at a time."""

import math
from collections.abc import Iterator
from itertools import product

from gpucurve.core.arrays import Array, ceil_div, namespace

# Each tile costs some hundred bytes however small it is, so only this many are held at once.
MOST_TILES = 2**17


def count_tiles(shape: tuple[int, ...], size: int) -> int:
    """In an image or volume of this shape, partial ones too."""
    return math.prod(ceil_div(side, size) for side in shape)


def in_tiles(predicted: Array, truth: Array, size: int) -> Iterator[tuple[slice, Array, Array]]:
    """Some items at a time, or part of one, with the tiles of both sides.

    Both have shape (items, height, width) or (items, depth, height, width), and so do the tiles.
    """
    room, steps = MOST_TILES, []
    for side in reversed(truth.shape[1:]):
        tiles = min(ceil_div(side, size), room)
        steps.append(tiles * size)
        room //= tiles
    cuts = [
        [slice(start, min(start + step, side)) for start in range(0, side, step)]
        for side, step in zip(truth.shape, [room, *reversed(steps)], strict=True)
    ]
    for part in product(*cuts):
        yield part[0], _tiles(predicted[part], size), _tiles(truth[part], size)


def _tiles(items: Array, size: int) -> Array:
    """Each item's tiles in reading order. Zeros complete the partial ones, and add nothing."""
    tile, padding, split = [], [(0, 0)], [len(items)]
    for side in items.shape[1:]:
        tile.append(min(size, side))
        padding.append((0, -side % tile[-1]))
        split += ceil_div(side, tile[-1]), tile[-1]
    grid = namespace(items).pad(items, padding).reshape(split)
    which_tile, within_tile = range(1, len(split), 2), range(2, len(split), 2)
    tiles: Array = grid.transpose(0, *which_tile, *within_tile).reshape(-1, *tile)
    return tiles
