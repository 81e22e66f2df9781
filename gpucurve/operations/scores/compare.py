"""Score predicted masks, label maps and instances against their truths."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.denormals import is_nonzero
from gpucurve.core.errors import OptionError
from gpucurve.core.table import Table
from gpucurve.operations.arguments import (
    AnyConn,
    Batch,
    Images,
    Spacing,
    Values,
    as_batch,
    checked_spacing,
    has_value,
)
from gpucurve.operations.scores.comparison import Comparison
from gpucurve.operations.scores.options import Groups, Penalty, Scoring


def compare(
    predicted: Images,
    truth: Images,
    conn: AnyConn | None = None,
    *,
    tile: int | None = None,
    scores: str | Iterable[str] = (),
    spacing: Spacing = None,
    ndim: Literal[2, 3] = 2,
    ignore: Values = None,
    penalty: Penalty = "diagonal",
    nsd_distance: float = 1.0,
) -> Table:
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
        the means over the blocks. Other scores stay those of the whole.
    scores
        Any of "matching", "overlap", "cldice", "hd95", "hd", "assd" and "nsd", or "all". The last
        five need the extra `scores`, and are computed on the host.
    spacing
        A pixel's size, or one for each axis. Distances are then in its unit.
    ndim
        3 makes the last three axes a volume, (depth, height, width).
    ignore
        Where the truth has this value, or any of these, it is void and stays out of every score.
        A pair that is wholly void has NaN for every float.
    penalty
        `hd95`, `hd` and `assd` where just one mask is empty: a distance, the image's "diagonal",
        or "none" for NaN.
    nsd_distance
        How near the other boundary a pixel must be to count for `nsd`.

    Returns
    -------
    Named fields in the shape of the leading axes. Two empty masks get the best of each score.

    objects, holes, objects_truth, holes_truth
        The Betti numbers. Volumes have `tunnels` and `cavities` in place of `holes`.
    objects_error, holes_error, euler_error, dice
        Errors are absolute differences.
    objects_matching_error, holes_matching_error, cldice, hd95
        Volumes have these, with `cavities_matching_error`, and so do images with any `scores`.
        Those not asked for are None.
    iou, precision, recall, hd, assd, nsd
        Only if they are asked for.

    >>> int(compare([[1, 0, 1]], [[1, 1, 1]]).objects_error)
    1
    >>> moved = compare([[1, 0, 0]], [[0, 0, 1]], scores=["matching", "hd95"], spacing=0.5)
    >>> int(moved.objects_error), int(moved.objects_matching_error), float(moved.hd95)
    (0, 2, 1.0)
    """
    how = Scoring.checked(
        conn, ndim, tile=tile, scores=scores, penalty=penalty, nsd_distance=nsd_distance
    )
    with _compared(how, predicted, truth, spacing, ignore) as (batch, comparison):
        return _fields(comparison).map(batch.shaped)


def compare_labels(
    predicted: Images,
    truth: Images,
    conn: AnyConn | None = None,
    *,
    groups: Groups | None = None,
    instances: bool = False,
    iou: float = 0.5,
    tile: int | None = None,
    scores: str | Iterable[str] = (),
    spacing: Spacing = None,
    ndim: Literal[2, 3] = 2,
    ignore: Values = None,
    penalty: Penalty = "diagonal",
    nsd_distance: float = 1.0,
) -> tuple[Any, ...]:
    """`compare` each non-zero value of two label maps as if it were alone.

    Parameters
    ----------
    predicted, truth
        Shape (..., height, width), or with `ndim=3` (..., depth, height, width).
    groups
        Names, each with a list of labels. These unions are scored in place of the labels.
    instances, iou
        Also match the connected parts of each label or group, as `compare_instances` does.
    conn, tile, scores, spacing, ndim, penalty, nsd_distance
        As for `compare`.
    ignore
        These values are no label on either side. Where the truth has one, both maps are void.

    Returns
    -------
    `(labels, scores)`: the labels of either map in ascending order, or a NumPy array of the groups'
    names, and the fields of `compare` with an entry for each. A batch gives
    `(image, labels, scores)`, where `image` indexes the flattened leading axes.

    >>> labels, scores = compare_labels([[1, 0, 2]], [[1, 3, 0]])
    >>> labels.tolist(), scores.dice.tolist()
    ([1, 2, 3], [1.0, 0.0, 0.0])
    >>> names, scores = compare_labels([[1, 1, 2]], [[1, 2, 2]], groups={"both": [1, 2]})
    >>> names.tolist(), scores.dice.tolist()
    (['both'], [1.0])
    """
    how = Scoring.checked(
        conn,
        ndim,
        tile=tile,
        scores=scores,
        penalty=penalty,
        nsd_distance=nsd_distance,
        iou=iou if instances else None,
        per_label=groups is None,
        groups=groups,
    )
    with _compared(how, predicted, truth, spacing, ignore) as (batch, comparison):
        assert comparison.label is not None
        rows = slice(0 if 0 in batch.leading else None)
        table = _fields(comparison).map(lambda values: values[rows])
        result = comparison.item[rows], comparison.label[rows], table
        return result if batch.leading else result[1:]


def compare_instances(
    predicted: Images,
    truth: Images,
    iou: float = 0.5,
    *,
    conn: AnyConn | None = None,
    scores: str | Iterable[str] = (),
    spacing: Spacing = None,
    ndim: Literal[2, 3] = 2,
    ignore: Values = None,
    penalty: Penalty = "diagonal",
    nsd_distance: float = 1.0,
    instances_only: bool = False,
) -> Table:
    """Match the predicted instances of each image with the true ones, one to one.

    Parameters
    ----------
    predicted, truth
        Shape (..., height, width). Each non-zero value is an instance. An image with only one such
        value is a mask, and its connected parts are the instances.
    iou
        The least IoU of a match. Under 0.5, this needs the extra `scores`.
    conn, scores, spacing, ndim, ignore, penalty, nsd_distance
        As for `compare`.
    instances_only
        Give only `dice` and the fields listed below, which is quicker.

    Returns
    -------
    The fields of `compare`, for all instances as one mask, but with these:

    objects, objects_truth, objects_error, matched, missed, extra
        Counts of instances.
    splits, merges
        The predicted instances beyond the first that lie in a true one, and the reverse.
    f1, sq, pq, ap
        F1, the matches' mean IoU, the product of the two, and the mean of
        matched / (matched + missed + extra) at IoUs of 0.5, 0.55, ... 0.95.

    >>> merged = compare_instances([[1, 1, 1, 1, 1]], [[4, 4, 4, 7, 7]])
    >>> int(merged.matched), int(merged.missed), int(merged.merges), float(merged.sq)
    (1, 1, 1, 0.6)
    """
    how = Scoring.checked(
        conn, ndim, scores=scores, penalty=penalty, nsd_distance=nsd_distance, iou=iou
    )
    if instances_only and how.scores:
        raise OptionError("{instances_only} would leave out the {scores}")
    with _compared(how, predicted, truth, spacing, ignore) as (batch, comparison):
        if instances_only:
            return _where_scored(comparison, Table(comparison.instance_columns())).map(batch.shaped)
        return _fields(comparison).map(batch.shaped)


def match_instances(
    predicted: Images,
    truth: Images,
    iou: float = 0.5,
    *,
    conn: AnyConn | None = None,
    per_label: bool = False,
    groups: Groups | None = None,
    ndim: Literal[2, 3] = 2,
    ignore: Values = None,
) -> Table:
    """List each instance of either side, with the one that it matches.

    Parameters
    ----------
    predicted, truth, iou, conn, ndim, ignore
        As for `compare_instances`.
    per_label, groups
        The instances are the connected parts of each label, or of each union of labels.

    Returns
    -------
    NumPy arrays, whatever the device: `image` for a batch, `label` for labels or groups, `side`,
    `object`, `size` in pixels, `partner`, `iou` and `dice`. With no partner, the last three are 0.

    >>> found = match_instances([[1, 1, 1, 1, 1]], [[4, 4, 4, 7, 7]])
    >>> found.side.tolist(), found.object.tolist(), found.partner.tolist()
    (['predicted', 'truth', 'truth'], [1, 4, 7], [4, 1, 0])
    """
    how = Scoring.checked(conn, ndim, iou=iou, per_label=per_label, groups=groups)
    with _compared(how, predicted, truth, None, ignore) as (batch, comparison):
        columns = comparison.matches()._asdict()
        if not batch.leading:
            del columns["image"]
        return Table(columns)


@contextmanager
def _compared(
    how: Scoring, predicted: Images, truth: Images, spacing: Spacing, ignore: Values
) -> Iterator[tuple[Batch, Comparison]]:
    sizes = checked_spacing(spacing, how.ndim)
    with (
        as_batch(predicted, item_axes=how.ndim) as ours,
        as_batch(truth, item_axes=how.ndim) as theirs,
    ):
        shapes = [batch.leading + batch.size for batch in (ours, theirs)]
        if shapes[0] != shapes[1]:
            raise ValueError(f"the prediction has shape {shapes[0]}, and the truth {shapes[1]}")
        if ours.backend is not theirs.backend:
            raise ValueError("the prediction and the truth are on different devices")
        void = None
        if ignore is not None:
            is_void = has_value(theirs.array, "ignore", ignore)
            ours = _blanked(ours, is_void)
            if how.has_labels:
                ours = _without_ignored_labels(ours, ignore)
            theirs, void = _blanked(theirs, is_void), theirs._replace(array=is_void).packed()
        read = Batch.label_maps if how.has_labels or how.iou is not None else Batch.packed
        sides = read(ours, "predicted"), read(theirs, "truth")
        yield ours, Comparison(how, ours.backend, *sides, ours.depth, void, sizes)


def _without_ignored_labels(predicted: Batch, ignore: Values) -> Batch:
    kept = _blanked(predicted, has_value(predicted.array, "ignore", ignore))
    if not is_nonzero(kept.array).any() and is_nonzero(predicted.array).any():
        raise OptionError(
            "predicted has no value but 0 and those of {ignore}, so it may be a mask; "
            "score it with `compare`, or give it the truth's labels"
        )
    return kept


def _blanked(batch: Batch, where: Array) -> Batch:
    xp, values = namespace(batch.array), batch.array
    return batch._replace(array=xp.where(where, xp.zeros((), values.dtype), values))


def _where_scored(comparison: Comparison, table: Table) -> Table:
    """With NaN for the scores of a pair that is wholly void, which would pass for perfect."""
    if (is_scored := comparison.is_scored) is None:
        return table
    xp = namespace(is_scored)
    return table.map(
        lambda each: xp.where(is_scored, each, xp.nan) if each.dtype.kind == "f" else each
    )


def _fields(comparison: Comparison) -> Table:
    """The columns, with four that keep their places, as None if need be, for those who unpack."""
    how = comparison.how
    table = _where_scored(comparison, comparison.table())
    if not how.scores and how.ndim == 2:
        return table
    first = (*how.columns[: how.columns.index("dice") + 1], *how.matching_errors, "cldice", "hd95")
    return Table(dict.fromkeys(first) | table._asdict())
