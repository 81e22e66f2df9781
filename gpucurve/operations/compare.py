"""Betti number errors and Dice, of a prediction against the truth."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from gpucurve.arrays import Array, ceil_div, namespace
from gpucurve.backends.protocol import Backend
from gpucurve.bits import Bits
from gpucurve.old_runs import Runs, sum_by
from gpucurve.operations.arguments import (
    Batch,
    Connectivity,
    Images,
    as_batch,
    require_choice,
    require_count,
)
from gpucurve.operations.measure import count_holes, euler_by_group, objects_by_group


class Comparison(NamedTuple):
    """Errors are absolute differences. With tiles, all but `dice` are means over the tiles."""

    objects: Array
    objects_truth: Array
    holes: Array
    holes_truth: Array
    objects_error: Array
    holes_error: Array
    euler_error: Array
    dice: Array


def compare(
    predicted: Images, truth: Images, conn: Connectivity = 8, *, tile: int | None = None
) -> Comparison:
    """Score each predicted mask against its truth. Both have shape (..., height, width).

    With `tile`, topology is counted in each tile×tile block, partial ones too. Dice is always
    that of the whole image, and is 1 for two empty masks.

    >>> int(compare([[1, 0, 1]], [[1, 1, 1]]).objects_error)
    1
    """
    with _as_pair(predicted, truth, conn, tile, None) as (ours, theirs):
        scores = compare_bits(ours.backend, ours.packed(), theirs.packed(), conn, tile)
        return Comparison(*map(ours.shaped, scores))


def compare_labels(
    predicted: Images, truth: Images, conn: Connectivity = 8, *, tile: int | None = None
) -> tuple[Array, Comparison]:
    """The non-zero values of either of two label maps, and `compare` for each of them.

    >>> labels, scores = compare_labels([[1, 0, 2]], [[1, 3, 0]])
    >>> labels.tolist(), scores.dice.tolist()
    ([1, 2, 3], [1.0, 0.0, 0.0])
    """
    with _as_pair(predicted, truth, conn, tile, 2) as (ours, theirs):
        return compare_label_maps(ours.pixels, theirs.pixels, conn, tile)


@contextmanager
def _as_pair(
    predicted: Images, truth: Images, conn: int, tile: int | None, ndim: int | None
) -> Iterator[tuple[Batch, Batch]]:
    require_choice("conn", conn, (4, 8))
    if tile is not None:
        require_count("tile", tile, 1)
    with as_batch(predicted, ndim) as ours, as_batch(truth, ndim) as theirs:
        shapes = [batch.leading + batch.pixels.shape[1:] for batch in (ours, theirs)]
        if shapes[0] != shapes[1]:
            raise ValueError(f"the prediction has shape {shapes[0]}, and the truth {shapes[1]}")
        if ours.backend is not theirs.backend:
            raise ValueError("the prediction and the truth are on different devices")
        yield ours, theirs


def compare_bits(
    backend: Backend, predicted: Bits, truth: Bits, conn: int, tile: int | None
) -> Comparison:
    def betti(bits: Bits) -> tuple[Array, Array]:
        parts = bits if tile is None else backend.pack(_tiles(backend.unpack(bits), tile))
        holes = count_holes(backend, parts, conn)
        return backend.euler_number(parts, conn) + holes, holes

    counts = _counts_and_errors(*betti(predicted), *betti(truth))
    if tile is not None:
        tiles = len(counts[0]) // len(truth)
        counts = [each.reshape(-1, tiles).sum(axis=1) / tiles for each in counts]
    total = backend.area(predicted) + backend.area(truth)
    return Comparison._make([*counts, _dice(backend.area(predicted & truth), total)])


def compare_label_maps(
    predicted: Array, truth: Array, conn: int, tile: int | None
) -> tuple[Array, Comparison]:
    """Both maps have shape (1, height, width)."""
    xp = namespace(truth)
    sides = [Runs.of(side if tile is None else _tiles(side, tile)) for side in (predicted, truth)]
    values = xp.concatenate([runs.values for runs in sides])
    labels, label_of_run = xp.unique(values, return_inverse=True)

    # A group is one label in one tile. Only the groups that occur take memory.
    tiles = sides[0].shape[0]
    keys = label_of_run * tiles + xp.concatenate([runs.images for runs in sides])
    groups, group_of_run = xp.unique(keys, return_inverse=True)
    betti: list[Array] = []
    for runs, group in zip(sides, xp.split(group_of_run, [len(sides[0].rows)]), strict=True):
        objects = objects_by_group(runs, group, len(groups), conn)
        betti += objects, objects - euler_by_group(runs, group, len(groups), conn)
    counts = [sum_by(groups // tiles, len(labels), each) for each in _counts_and_errors(*betti)]
    if tile is not None:
        counts = [each / tiles for each in counts]

    shared = Runs.of(xp.where(predicted == truth, truth, 0).astype(labels.dtype))
    overlap = sum_by(xp.searchsorted(labels, shared.values), len(labels), shared.lengths)
    total = sum_by(label_of_run, len(labels), xp.concatenate([runs.lengths for runs in sides]))
    return labels, Comparison._make([*counts, _dice(overlap, total)])


def _counts_and_errors(
    objects: Array, holes: Array, objects_truth: Array, holes_truth: Array
) -> list[Array]:
    more_objects, more_holes = objects - objects_truth, holes - holes_truth
    errors = map(abs, (more_objects, more_holes, more_objects - more_holes))
    return [objects, objects_truth, holes, holes_truth, *errors]


def _dice(overlap: Array, total: Array) -> Array:
    both_empty = total == 0
    dice: Array = (2 * overlap + both_empty) / (total + both_empty)
    return dice


def _tiles(images: Array, size: int) -> Array:
    """Each image's tiles in reading order. Zeros complete the partial ones, and add nothing."""
    count, height, width = images.shape
    tall, wide = min(size, height), min(size, width)
    padded = namespace(images).pad(images, ((0, 0), (0, -height % tall), (0, -width % wide)))
    grid = padded.reshape(count, ceil_div(height, tall), tall, ceil_div(width, wide), wide)
    tiles: Array = grid.swapaxes(2, 3).reshape(-1, tall, wide)
    return tiles
