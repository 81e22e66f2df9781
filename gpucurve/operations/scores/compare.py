"""Dice, Betti errors, Betti matching, clDice and HD95, of a prediction against the truth."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any, Literal, overload

from gpucurve.core.arrays import namespace
from gpucurve.core.denormals import is_nonzero
from gpucurve.core.errors import OptionError
from gpucurve.operations.arguments import (
    AnyConn,
    Batch,
    Conn,
    Images,
    Spacing,
    as_batch,
    checked_conn,
    checked_spacing,
    require_count,
)
from gpucurve.operations.scores.comparisons import (
    AnyComparison,
    Comparison,
    ScoredComparison,
    VolumeComparison,
)
from gpucurve.operations.scores.scoring import Columns, Scoring, checked_scores
from gpucurve.operations.scores.sides import LabelSides, MaskSides


@overload
def compare(
    predicted: Images,
    truth: Images,
    conn: Conn | None = None,
    *,
    tile: int | None = None,
    ignore: float | None = None,
) -> Comparison: ...
@overload
def compare(
    predicted: Images,
    truth: Images,
    conn: AnyConn | None = None,
    *,
    tile: int | None = None,
    scores: str | Iterable[str] = (),
    spacing: Spacing = None,
    ndim: Literal[2, 3] = 2,
    ignore: float | None = None,
) -> Any: ...
def compare(
    predicted: Images,
    truth: Images,
    conn: AnyConn | None = None,
    *,
    tile: int | None = None,
    scores: str | Iterable[str] = (),
    spacing: Spacing = None,
    ndim: Literal[2, 3] = 2,
    ignore: float | None = None,
) -> AnyComparison:
    """Score each predicted mask against its truth.

    Parameters
    ----------
    predicted, truth
        Shape (..., height, width), on one device. Non-zero is foreground. Floats with fractions
        are taken for probabilities, and raise ValueError.
    conn
        The objects' connectivity: 4 or 8 (the default), and for volumes 6 or 26 (the default).
    tile
        Count the topology in each block of this many pixels a side, partial ones too, and give
        the means over the blocks. `dice`, `cldice` and `hd95` stay those of the whole.
    scores
        Any of "matching", "cldice" and "hd95". The last two need the extra `gpucurve[scores]`,
        and are computed on the host.
    spacing
        A pixel's size, or one for each axis. `hd95` is then in its unit.
    ndim
        3 makes the last three axes a volume, (depth, height, width).
    ignore
        Where the truth has this value it is void, and both masks are taken as background.

    Returns
    -------
    Named fields in the shape of the leading axes. Of the last three, those not asked for are None.

    objects, holes, objects_truth, holes_truth
        The Betti numbers. Volumes have `tunnels` and `cavities` in place of `holes`.
    objects_error, holes_error, euler_error
        Absolute differences.
    dice
        1 for two empty masks.
    objects_matching_error, holes_matching_error
        How many of either side have no match in the other. Volumes have `cavities_matching_error`,
        and their tunnels are not matched.
    cldice
        1 for two empty masks, and 0 if one is empty.
    hd95
        0 for two empty masks, and NaN if one is empty.

    >>> int(compare([[1, 0, 1]], [[1, 1, 1]]).objects_error)
    1
    >>> moved = compare([[1, 0, 0]], [[0, 0, 1]], scores=["matching", "hd95"], spacing=0.5)
    >>> int(moved.objects_error), int(moved.objects_matching_error), float(moved.hd95)
    (0, 2, 1.0)
    """
    how, sizes = _checked(conn, tile, scores, ndim), checked_spacing(spacing, ndim)
    with _as_pair(predicted, truth, ndim) as (ours, theirs):
        if ignore is not None:
            ours, theirs = _without(ignore, theirs, ours), _without(ignore, theirs, theirs)
        masks = ours.packed("predicted"), theirs.packed("truth")
        sides = MaskSides(ours.backend, *masks, how.conn, ours.depth)
        columns = how.of_masks(sides, sizes)
        return _named(how, {name: ours.shaped(column) for name, column in columns.items()})


def compare_labels(
    predicted: Images,
    truth: Images,
    conn: AnyConn | None = None,
    *,
    tile: int | None = None,
    scores: str | Iterable[str] = (),
    spacing: Spacing = None,
    ndim: Literal[2, 3] = 2,
    ignore: float | None = None,
) -> tuple[Any, ...]:
    """`compare` each non-zero value of two label maps as if it were alone.

    Parameters
    ----------
    predicted, truth
        Shape (..., height, width), or with `ndim=3` (..., depth, height, width).
    conn, tile, scores, spacing, ndim
        As for `compare`.
    ignore
        This value is no label on either side. Where the truth has it, both maps are background.

    Returns
    -------
    `(labels, scores)`: the labels of either map in ascending order, and the fields of `compare`
    with an entry for each. A batch gives `(image, labels, scores)`, where `image` indexes the
    flattened leading axes.

    >>> labels, scores = compare_labels([[1, 0, 2]], [[1, 3, 0]])
    >>> labels.tolist(), scores.dice.tolist()
    ([1, 2, 3], [1.0, 0.0, 0.0])
    >>> labels, scores = compare_labels([[1, 1, 2]], [[1, 255, 255]], ignore=255)
    >>> labels.tolist(), scores.dice.tolist()
    ([1], [1.0])
    """
    how, sizes = _checked(conn, tile, scores, ndim), checked_spacing(spacing, ndim)
    with _as_pair(predicted, truth, ndim) as (ours, theirs):
        if ignore is not None:
            ours = _without(ignore, ours, ours)
            ours, theirs = _without(ignore, theirs, ours), _without(ignore, theirs, theirs)
        maps = ours.label_maps(), theirs.label_maps()
        sides = LabelSides(ours.backend, *maps, how.conn, ours.depth)
        table = sides.image, sides.label, _named(how, how.of_labels(sides, sizes))
        return table if ours.leading else table[1:]


def _checked(conn: int | None, tile: int | None, scores: str | Iterable[str], ndim: int) -> Scoring:
    if tile is not None:
        require_count("tile", tile, 1)
    return Scoring(checked_conn(conn, ndim), ndim, tile, checked_scores(scores))


@contextmanager
def _as_pair(predicted: Images, truth: Images, ndim: int) -> Iterator[tuple[Batch, Batch]]:
    with as_batch(predicted, item_axes=ndim) as ours, as_batch(truth, item_axes=ndim) as theirs:
        shapes = [batch.leading + batch.size for batch in (ours, theirs)]
        if shapes[0] != shapes[1]:
            raise ValueError(f"the prediction has shape {shapes[0]}, and the truth {shapes[1]}")
        if ours.backend is not theirs.backend:
            raise ValueError("the prediction and the truth are on different devices")
        yield ours, theirs


def _without(void: float, marked: Batch, batch: Batch) -> Batch:
    """A copy of `batch`, with 0 wherever `marked` is `void`."""
    if not isinstance(void, Real) or not math.isfinite(void):
        raise OptionError("{ignore} must be a finite number, not {value!r}", value=void)
    xp, values = namespace(batch.array), batch.array
    is_void = marked.array == void if void else ~is_nonzero(marked.array)
    return batch._replace(array=xp.where(is_void, xp.zeros((), values.dtype), values))


def _named(how: Scoring, columns: Columns) -> AnyComparison:
    if how.ndim == 3:
        return VolumeComparison(**columns)
    return ScoredComparison(**columns) if how.scores else Comparison(**columns)
