"""Betti number errors and Dice, of a prediction against the truth."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from gpucurve.arrays import Array, namespace
from gpucurve.backends.protocol import Backend
from gpucurve.bits import Bits
from gpucurve.components import Components
from gpucurve.connectivity import Connectivity
from gpucurve.label_runs import label_runs
from gpucurve.operations.arguments import (
    Batch,
    Conn,
    Images,
    as_batch,
    require_choice,
    require_count,
)
from gpucurve.operations.planes import group_labels
from gpucurve.operations.tiles import count_tiles, in_tiles
from gpucurve.runs import Grid, sum_by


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
    predicted: Images, truth: Images, conn: Conn = 8, *, tile: int | None = None
) -> Comparison:
    """Score each predicted mask against its truth.

    Parameters
    ----------
    predicted, truth
        Shape (..., height, width), on one device. Non-zero is foreground. Floats with fractions
        are taken for probabilities, and raise ValueError.
    conn
        The objects' connectivity, 4 or 8.
    tile
        Count the topology in each block of this many pixels a side, partial ones too.

    Returns
    -------
    Named fields in the shape of the leading axes: the `objects` and `holes` of each side, the
    absolute errors of those and of the Euler number, and `dice`. Dice is always that of the whole
    image, and is 1 for two empty masks.

    >>> int(compare([[1, 0, 1]], [[1, 1, 1]]).objects_error)
    1
    """
    with _as_pair(predicted, truth, conn, tile) as (ours, theirs):
        _refuse_fractions("predicted", ours.array)
        _refuse_fractions("truth", theirs.array)
        scores = compare_bits(ours.backend, ours.packed(), theirs.packed(), conn, tile)
        return Comparison(*map(ours.shaped, scores))


def compare_labels(
    predicted: Images, truth: Images, conn: Conn = 8, *, tile: int | None = None
) -> tuple[Array, Comparison] | tuple[Array, Array, Comparison]:
    """`compare` each non-zero value of two label maps as if it were alone.

    Both have shape (..., height, width), and the options are those of `compare`. Returns the
    labels of either map in ascending order, and their scores. For a batch these follow a third
    array, which gives each entry's index in the flattened leading axes.

    >>> labels, scores = compare_labels([[1, 0, 2]], [[1, 3, 0]])
    >>> labels.tolist(), scores.dice.tolist()
    ([1, 2, 3], [1.0, 0.0, 0.0])
    """
    with _as_pair(predicted, truth, conn, tile) as (ours, theirs):
        table = compare_label_maps(ours.backend, ours.label_maps(), theirs.label_maps(), conn, tile)
        return table if ours.leading else table[1:]


@contextmanager
def _as_pair(
    predicted: Images, truth: Images, conn: int, tile: int | None
) -> Iterator[tuple[Batch, Batch]]:
    require_choice("conn", conn, (4, 8))
    if tile is not None:
        require_count("tile", tile, 1)
    with as_batch(predicted) as ours, as_batch(truth) as theirs:
        shapes = [batch.leading + batch.size for batch in (ours, theirs)]
        if shapes[0] != shapes[1]:
            raise ValueError(f"the prediction has shape {shapes[0]}, and the truth {shapes[1]}")
        if ours.backend is not theirs.backend:
            raise ValueError("the prediction and the truth are on different devices")
        yield ours, theirs


def _refuse_fractions(name: str, values: Array) -> None:
    if values.dtype.kind in "fV" and (namespace(values).rint(values) != values).any():
        raise ValueError(
            f"{name} has fractions, and all but exact zeros would be foreground; "
            f"pass `{name} > 0.5`, or for logits `{name} > 0`"
        )


def compare_bits(
    backend: Backend, predicted: Bits, truth: Bits, conn: int, tile: int | None
) -> Comparison:
    """`compare` of packed images."""

    def betti(bits: Bits) -> tuple[Array, Array]:
        holes = backend.count_holes(bits, Connectivity.of(conn))
        return backend.euler_number(bits, conn) + holes, holes

    if tile is None:
        counts = _counts_and_errors(*betti(predicted), *betti(truth))
    else:
        sums = namespace(truth.words).zeros((7, len(truth)), np.int64)
        pixels = backend.unpack(predicted), backend.unpack(truth)
        for images, ours, theirs in in_tiles(*pixels, tile):
            found = _counts_and_errors(*betti(backend.pack(ours)), *betti(backend.pack(theirs)))
            for field, each in zip(sums, found, strict=True):
                field[images] += each.reshape(images.stop - images.start, -1).sum(axis=1)
        counts = list(sums / count_tiles(truth.shape, tile))
    total = backend.area(predicted) + backend.area(truth)
    return Comparison._make([*counts, _dice(backend.area(predicted & truth), total)])


def compare_label_maps(
    backend: Backend, predicted: Array, truth: Array, conn: int, tile: int | None
) -> tuple[Array, Array, Comparison]:
    """`compare_labels` of (images, height, width): each entry's image and label, and the scores."""
    xp = namespace(truth)
    image, label, total, counts = _count_labels(backend, predicted, truth, conn)
    values = xp.unique(label)
    keys = image * len(values) + xp.searchsorted(values, label)

    def sum_by_entry(images: Array, labels: Array, amounts: Array) -> Array:
        own_keys = images * len(values) + xp.searchsorted(values, labels.astype(values.dtype))
        return sum_by(xp.searchsorted(keys, own_keys), len(keys), amounts)

    if tile is not None:
        sums = xp.zeros((len(counts), len(keys)), np.int64)
        for images, ours, theirs in in_tiles(predicted, truth, tile):
            tiles, labels, _, found = _count_labels(backend, ours, theirs, conn)
            owners = images.start + tiles // (len(ours) // (images.stop - images.start))
            for field, each in zip(sums, found, strict=True):
                field += sum_by_entry(owners, labels, each)
        counts = list(sums / count_tiles(truth.shape, tile))

    agreed = xp.where(predicted == truth, truth, xp.zeros((), truth.dtype))
    shared, labels = label_runs(backend, agreed, Grid.of(truth.shape, 2))
    overlap = sum_by_entry(shared.images, labels, shared.ends - shared.starts)
    return image, label, Comparison._make([*counts, _dice(overlap, total)])


def _count_labels(
    backend: Backend, predicted: Array, truth: Array, conn: int
) -> tuple[Array, Array, Array, list[Array]]:
    """For each label in each pair: the image, the label, its area on both sides, and the counts."""
    xp = namespace(truth)
    sides = [Components.of(backend, side, Connectivity.of(conn)) for side in (predicted, truth)]
    groups, image, label = group_labels(
        xp.concatenate([parts.images() for parts in sides]),
        xp.concatenate([parts.labels() for parts in sides]),
    )
    betti: list[Array] = []
    for parts, own in zip(sides, xp.split(groups, [len(sides[0])]), strict=True):
        betti += sum_by(own, len(label)), sum_by(own, len(label), 1 - parts.outlines()[0])
    total = sum_by(groups, len(label), xp.concatenate([parts.sizes() for parts in sides]))
    return image, label, total, _counts_and_errors(*betti)


def _counts_and_errors(
    objects: Array, holes: Array, objects_truth: Array, holes_truth: Array
) -> list[Array]:
    more_objects, more_holes = objects - objects_truth, holes - holes_truth
    errors = map(abs, (more_objects, more_holes, more_objects - more_holes))
    return [objects, objects_truth, holes, holes_truth, *errors]


def _dice(overlap: Array, total: Array) -> Array:
    xp = namespace(total)
    dice: Array = xp.where(total == 0, 1.0, 2 * overlap / xp.maximum(total, 1))
    return dice
