"""Instance scores against a dense table of overlaps and SciPy's assignment."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.optimize import linear_sum_assignment

import gpucurve


def cells(shape, count, random):
    """Touching cells with gaps in their numbers, and some background."""
    seeds = np.zeros(shape, np.int32)
    seeds.flat[random.choice(seeds.size, count, replace=False)] = 3 * random.permutation(count) + 2
    distances, nearest = ndimage.distance_transform_edt(seeds == 0, return_indices=True)
    return seeds[tuple(nearest)] * (distances < 4)


def pairs_of_cells(ndim):
    random, shape = np.random.default_rng(ndim), (20, 67) if ndim == 2 else (6, 11, 12)
    truth = np.stack([cells(shape, 14, random) for _ in range(5)])
    predicted = np.roll(truth, 1, axis=-1)
    predicted[0] = cells(shape, 30, random)
    predicted[1, ::2] += 100 * (predicted[1, ::2] % 2)
    predicted[2] = truth[3] = predicted[4] = truth[4] = 0
    return predicted, truth


def expected(predicted, truth, least):
    ours, theirs = (
        np.equal.outer(np.setdiff1d(side, [0]), side.ravel()).astype(int)
        for side in (predicted, truth)
    )
    shared, our_sizes, their_sizes = ours @ theirs.T, ours.sum(1)[:, None], theirs.sum(1)
    ious, total = shared / (our_sizes + their_sizes - shared), len(ours) + len(theirs)

    def matches(threshold):
        gains = np.where((ious >= threshold) & (shared > 0), 1000 + ious, 0)
        best = linear_sum_assignment(gains, maximize=True)
        return ious[best][gains[best] > 0]

    found, counts = matches(least), [len(matches(each / 100)) for each in range(50, 100, 5)]
    row = {
        "objects": len(ours),
        "objects_truth": len(theirs),
        "objects_error": abs(len(ours) - len(theirs)),
        "matched": len(found),
        "missed": len(theirs) - len(found),
        "extra": len(ours) - len(found),
        "splits": np.maximum((shared > our_sizes / 2).sum(0) - 1, 0).sum(),
        "merges": np.maximum((shared > their_sizes / 2).sum(1) - 1, 0).sum(),
    }
    if not total:
        return row | dict.fromkeys(("f1", "sq", "pq", "ap"), 1)
    return row | {
        "f1": 2 * len(found) / total,
        "sq": found.mean() if len(found) else 0,
        "pq": 2 * found.sum() / total,
        "ap": np.mean([count / (total - count) for count in counts]),
    }


def assert_rows(result, rows):
    for name in rows[0]:
        np.testing.assert_allclose(getattr(result, name), [row[name] for row in rows], err_msg=name)


def numbered(mask):
    return ndimage.label(mask, np.ones((3,) * mask.ndim))[0]


@pytest.mark.parametrize("iou", [0.0, 0.2, 0.5, 0.7])
@pytest.mark.parametrize("ndim", [2, 3])
def test_label_maps(run, ndim, iou):
    predicted, truth = pairs_of_cells(ndim)
    result = run(gpucurve.compare_instances, predicted, truth, iou, ndim=ndim)
    assert_rows(result, [expected(*pair, iou) for pair in zip(predicted, truth, strict=True)])
    assert result.splits.any()
    np.testing.assert_equal(result.dice, gpucurve.compare(predicted, truth, ndim=ndim).dice)


@pytest.mark.parametrize("value", [True, np.uint8(255)])
def test_the_instances_of_a_mask_are_its_parts(run, value):
    predicted, truth = pairs_of_cells(2)
    result = run(gpucurve.compare_instances, (predicted > 0) * value, truth)
    pairs = zip(map(numbered, predicted), truth, strict=True)
    assert_rows(result, [expected(*pair, 0.5) for pair in pairs])
    assert result.merges.any()


@pytest.mark.parametrize("groups", [None, {"odd": [1, 3], "two": [2]}])
@pytest.mark.parametrize("ndim", [2, 3])
def test_lesions_are_the_parts_of_each_class(run, ndim, groups):
    predicted, truth = (side % 4 for side in pairs_of_cells(ndim))
    options = {"groups": groups, "ndim": ndim, "iou": 0.3}
    images, labels, result = run(
        gpucurve.compare_labels, predicted, truth, instances=True, **options
    )
    masks = [
        np.isin([predicted[at], truth[at]], groups[label] if groups else label)
        for at, label in zip(images, labels, strict=True)
    ]
    assert_rows(result, [expected(*map(numbered, pair), 0.3) for pair in masks])

    listed = run(gpucurve.match_instances, predicted, truth, per_label=True, **options)
    for at, label, missed in zip(images, labels, result.missed, strict=True):
        own = (listed.image == at) & (listed.label == label) & (listed.side == "truth")
        assert np.sum(listed.partner[own] == 0) == missed


def test_more_matches_beat_more_iou():
    # 2 and 1 overlap most, but then the other two would have no partner.
    predicted, truth = [[1, *[2] * 9]], [[*[1] * 9, 2]]
    found = gpucurve.match_instances(predicted, truth, 0.1)
    assert found.partner.tolist() == [1, 2, 1, 2]


def test_two_halves_make_one_match():
    found = gpucurve.compare_instances([[1, 1, 2, 2]], [[5, 5, 5, 5]])
    assert (found.matched, found.extra, found.splits, found.merges, found.sq) == (1, 1, 1, 0, 0.5)


def test_matches_list_every_object(run):
    predicted, truth = (side[1] for side in pairs_of_cells(2))
    listed = run(gpucurve.match_instances, predicted, truth)
    assert len(listed.side) == len(np.unique(predicted)) + len(np.unique(truth)) - 2
    for side, number, size, partner, iou, dice in zip(*listed, strict=True):
        own, other = (predicted, truth) if side == "predicted" else (truth, predicted)
        ours, theirs = own == number, (other == partner) & (partner != 0)
        assert size == ours.sum()
        assert iou == pytest.approx((ours & theirs).sum() / (ours | theirs).sum())
        assert dice == pytest.approx(2 * (ours & theirs).sum() / (size + theirs.sum()))


def test_the_scores_of_instances_alone(run):
    pair = pairs_of_cells(2)
    whole = run(gpucurve.compare_instances, *pair)._asdict()
    alone = run(gpucurve.compare_instances, *pair, instances_only=True)._asdict()
    assert whole.keys() - alone.keys() == {"holes", "holes_truth", "holes_error", "euler_error"}
    assert all(np.array_equal(alone[name], whole[name]) for name in alone)
    with pytest.raises(ValueError, match="instances_only would leave out the scores"):
        gpucurve.compare_instances(*pair, instances_only=True, scores="hd95")


def test_nothing_to_match(run):
    blank = np.zeros((4, 4), np.uint8)
    assert run(gpucurve.compare_instances, blank, blank).pq == 1
    assert not len(run(gpucurve.compare_labels, blank, blank, instances=True)[1].pq)
    assert not len(run(gpucurve.match_instances, blank, blank, per_label=True).side)
    none = blank[None][:0]
    assert not len(run(gpucurve.compare_labels, none, none, groups={"a": [1]})[1])


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"instances": True, "iou": 50}, "iou must be from 0 to 1"),
        ({"instances": True, "tile": 4}, "tile would cut instances"),
        ({"groups": {"a": []}}, "groups must map"),
        ({"groups": {"a": "1,2"}}, "groups must map"),
        ({"groups": [[1, 2]]}, "groups must map"),
    ],
)
def test_wrong_options(options, text):
    with pytest.raises(ValueError, match=text):
        gpucurve.compare_labels([[1]], [[1]], **options)


def test_labels_and_groups_are_listed_together(run):
    pair, groups = [side % 4 for side in pairs_of_cells(2)], {"odd": [1, 3]}
    choices = {"per_label": True}, {"groups": groups}, {"per_label": True, "groups": groups}
    labels, unions, both = (
        list(zip(*run(gpucurve.match_instances, *pair, **each), strict=True)) for each in choices
    )
    assert both == sorted(labels + unions, key=lambda row: row[0])


def test_a_match_has_the_dice_of_its_pixels():
    assert (
        gpucurve.match_instances([[1, 1, 1, 1, 0]], [[0, 1, 1, 1, 1]]).dice.tolist() == [0.75] * 2
    )
