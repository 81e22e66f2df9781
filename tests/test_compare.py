"""`compare` and `compare_labels` against each definition, read literally."""

import math
from itertools import product

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import cdist
from skimage.measure import euler_number
from skimage.morphology import skeletonize

import gpucurve
from tests.oracles import grid

# For each connectivity: the axes, and SciPy's rank for the objects and for the background.
RANKS = {4: (2, 1, 2), 8: (2, 2, 1), 6: (3, 1, 3), 26: (3, 3, 1)}


def parts(mask, rank):
    """Each component as a set of pixels."""
    numbers, count = ndimage.label(mask, ndimage.generate_binary_structure(mask.ndim, rank))
    return [set(map(tuple, np.argwhere(numbers == each + 1))) for each in range(count)]


def topology(predicted, truth, conn):
    ndim, rank, background_rank = RANKS[conn]
    predicted, truth = np.pad(predicted, 1), np.pad(truth, 1)
    row, objects, holes, eulers = {}, [], [], []
    for mask, side in ((predicted, ""), (truth, "_truth")):
        objects.append(parts(mask, rank))
        holes.append(parts(~mask, background_rank)[1:])
        eulers.append(euler_number(mask, rank))
        row["objects" + side] = len(objects[-1])
        row[("holes" if ndim == 2 else "cavities") + side] = len(holes[-1])
        if ndim == 3:
            row["tunnels" + side] = len(objects[-1]) + len(holes[-1]) - eulers[-1]
    for name in [name for name in row if "_" not in name]:
        row[name + "_error"] = abs(row[name] - row[name + "_truth"])
    row["euler_error"] = abs(eulers[0] - eulers[1])

    joined = parts(predicted | truth, rank)
    matches = sum(all(any(each <= part for each in side) for side in objects) for part in joined)
    row["objects_matching_error"] = len(objects[0]) + len(objects[1]) - 2 * matches
    free = set(map(tuple, np.argwhere(~predicted & ~truth)))
    ours, theirs = ({max(hole & free) for hole in side if hole & free} for side in holes)
    name = "holes_matching_error" if ndim == 2 else "cavities_matching_error"
    return row | {name: len(holes[0]) + len(holes[1]) - 2 * len(ours & theirs)}


def overlap(predicted, truth, spacing):
    if not (predicted.any() and truth.any()):
        same = predicted.any() == truth.any()
        far = 0 if same else np.linalg.norm(np.multiply(truth.shape, spacing))
        shares = ("dice", "cldice", "iou", "precision", "recall", "nsd")
        return dict.fromkeys(shares, float(same)) | dict.fromkeys(("hd95", "hd", "assd"), far)
    edges = [mask & ~ndimage.binary_erosion(mask) for mask in (predicted, truth)]
    distances = cdist(*(np.argwhere(edge) * np.array(spacing) for edge in edges))
    nearest = distances.min(0), distances.min(1)
    shared = (predicted & truth).sum()
    return {
        "dice": 2 * shared / (predicted.sum() + truth.sum()),
        "iou": shared / (predicted | truth).sum(),
        "precision": shared / predicted.sum(),
        "recall": shared / truth.sum(),
        "cldice": cldice(predicted, truth),
        "hd95": max(np.percentile(each, 95) for each in nearest),
        "hd": np.concatenate(nearest).max(),
        "assd": np.concatenate(nearest).mean(),
        "nsd": np.mean(np.concatenate(nearest) <= 1),
    }


def cldice(predicted, truth):
    """By scikit-image's skeletons, or NaN if an object has none."""
    shares = []
    for mask, other in ((predicted, truth), (truth, predicted)):
        skeleton = skeletonize(mask)
        if len(parts(skeleton, mask.ndim)) < len(parts(mask, mask.ndim)):
            return math.nan
        shares.append((skeleton & other).sum() / skeleton.sum())
    return 2 * math.prod(shares) / sum(shares) if sum(shares) else 0


def expected(predicted, truth, conn, tile, spacing):
    size = tile or max(truth.shape)
    cuts = [[slice(at, at + size) for at in range(0, side, size)] for side in truth.shape]
    rows = [topology(predicted[cut], truth[cut], conn) for cut in product(*cuts)]
    means = {name: np.mean([row[name] for row in rows]) for name in rows[0]}
    return means | overlap(predicted, truth, spacing)


def assert_rows(result, rows):
    assert set(result._fields) == set(rows[0])
    for name, column in result._asdict().items():
        wanted = np.array([row[name] for row in rows])
        known = ~np.isnan(wanted)
        assert known.any()
        np.testing.assert_allclose(column[known], wanted[known], err_msg=name)


def label_pairs(conn):
    """Maps that are mostly one label, so that it has holes. Predictions are partly right."""
    ndim, random = RANKS[conn][0], np.random.default_rng(conn)
    shape = (5, 9, 67) if ndim == 2 else (5, 6, 7, 9)
    truth, other = random.choice([0, 2, 7], (2, *shape), p=[0.12, 0.1, 0.78])
    predicted = np.where(random.random(shape) < 0.3, other, truth)
    predicted[1][predicted[1] == 2] = 5
    predicted[2] = truth[3] = predicted[4] = truth[4] = 0
    return predicted.astype(np.uint8), truth.astype(np.int32)


def options_for(conn, tile):
    ndim = RANKS[conn][0]
    return {"tile": tile, "scores": "all", "spacing": (2.0, 0.5, 0.75)[-ndim:], "ndim": ndim}


@pytest.mark.parametrize("tile", [None, 5, 11])
@pytest.mark.parametrize("conn", RANKS)
def test_masks(run, conn, tile):
    predicted, truth = (np.concatenate([maps == 7, maps[:1] == 2]) for maps in label_pairs(conn))
    options = options_for(conn, tile)
    rows = [
        expected(*pair, conn, tile, options["spacing"])
        for pair in zip(predicted, truth, strict=True)
    ]
    assert_rows(run(gpucurve.compare, predicted, truth, conn, **options), rows)


@pytest.mark.parametrize("tile", [None, 5])
@pytest.mark.parametrize("conn", RANKS)
def test_label_maps(run, conn, tile):
    (predicted, truth), options = label_pairs(conn), options_for(conn, tile)
    images, labels, result = run(gpucurve.compare_labels, predicted, truth, conn, **options)
    entries = [
        (at, label) for at in range(5) for label in np.union1d(predicted[at], truth[at]) if label
    ]
    assert list(zip(images, labels, strict=True)) == entries
    masks = [(predicted[at] == label, truth[at] == label) for at, label in entries]
    assert_rows(result, [expected(*pair, conn, tile, options["spacing"]) for pair in masks])


@pytest.mark.parametrize("conn", RANKS)
def test_matching_at_every_density(conn):
    ndim, random = RANKS[conn][0], np.random.default_rng(1)
    shape = (30, 11, 12) if ndim == 2 else (30, 6, 6, 7)
    density = np.linspace(0.1, 0.97, 30).reshape(-1, *[1] * ndim)
    predicted, truth = random.random((2, *shape)) < density
    rows = [topology(*pair, conn) for pair in zip(predicted, truth, strict=True)]
    options = {"scores": "matching", "ndim": ndim}
    of_labels = gpucurve.compare_labels(predicted, truth, conn, **options)[2]
    for result in (gpucurve.compare(predicted, truth, conn, **options), of_labels):
        for name in rows[0]:
            assert getattr(result, name).tolist() == [row[name] for row in rows], name


def test_matching_sees_right_counts_in_wrong_places(run):
    ring = grid("###..../#.#..../###....")
    result = run(gpucurve.compare, ring, ring[:, ::-1].copy(), scores=["matching"])
    assert (result.objects_error, result.holes_error) == (0, 0)
    assert (result.objects_matching_error, result.holes_matching_error) == (2, 2)
    assert result.cldice is result.hd95 is None


def test_the_first_objects_match_only_if_they_meet():
    assert gpucurve.compare([[1, 0, 0]], [[0, 0, 1]], scores="matching").objects_matching_error == 2


@pytest.mark.parametrize("width", [2, 4])
@pytest.mark.parametrize("axis", range(3))
def test_a_vessel_that_thinning_erases_still_counts(width, axis):
    predicted = np.zeros((60, 14, 14), bool)
    predicted[5:55, 9:12, 9:12] = True
    truth = predicted.copy()
    truth[5:55, 1 : 1 + width, 1 : 1 + width] = True
    assert not skeletonize(truth & ~predicted).any()
    pair = (np.moveaxis(each, 0, axis) for each in (predicted, truth))
    # The two vessels are equally long, and one is found.
    score = gpucurve.compare(*pair, scores="cldice", ndim=3).cldice
    assert score == pytest.approx(2 / 3, abs=0.02)


def test_every_object_keeps_a_skeleton_within_itself():
    volumes = np.random.default_rng(0).random((20, 4, 4, 4)) < 0.12
    volumes = volumes.repeat(2, 1).repeat(2, 2).repeat(2, 3)
    masks = [np.isin(np.arange(512), np.ravel_multi_index(np.transpose(list(each)), (8, 8, 8)))
             for volume in volumes for each in parts(volume, 3)]  # fmt: skip
    masks = np.reshape(masks, (-1, 8, 8, 8))
    assert sum(not skeletonize(mask).any() for mask in masks) > 10
    assert (gpucurve.compare(masks, masks, scores="cldice", ndim=3).cldice == 1).all()


@pytest.mark.parametrize("ndim", [2, 3])
def test_scattered_objects_are_thinned_apart_with_the_same_result(ndim):
    truth = np.zeros((200, 200) if ndim == 2 else (40, 40, 40), bool)
    truth[(slice(0, 5),) * ndim] = truth[(slice(-7, None),) * ndim] = True
    predicted = truth.copy()
    predicted[-4:], predicted[:3, :11] = False, truth[0, 0]
    score = gpucurve.compare(predicted, truth, scores="cldice", ndim=ndim).cldice
    assert 0 < score == pytest.approx(cldice(predicted, truth))


@pytest.mark.parametrize(("penalty", "far"), [("diagonal", 10), (7, 7), ("none", math.nan)])
def test_the_penalty(penalty, far):
    truth = np.ones((3, 4))
    found = gpucurve.compare(truth * 0, truth, scores="all", spacing=2, penalty=penalty)
    np.testing.assert_equal([found.hd95, found.hd, found.assd, found.nsd], [far, far, far, 0])


def test_a_boundary_at_exactly_the_nsd_distance_counts():
    truth = np.eye(1, 50, 40)
    options = {"scores": "nsd", "spacing": 0.1, "nsd_distance": 0.3}
    scores = [gpucurve.compare(np.roll(truth, by), truth, **options).nsd for by in (3, 4)]
    assert scores == [1, 0]


@pytest.mark.parametrize("spacing", [(1, 1), (0.3, 1), (1, 1, 1), (2.5, 0.8, 0.7)], ids=str)
def test_long_boundaries_near_and_far(spacing):
    shape = (30, 40, 50) if len(spacing) == 3 else (200, 300)
    noise = np.random.default_rng(0).normal(size=(2, *shape))
    field, error = (ndimage.gaussian_filter(each, 4) for each in noise)
    masks = field + error > 0, field > 0
    edges = [mask & ~ndimage.binary_erosion(mask) for mask in masks]
    expected = np.concatenate(
        [ndimage.distance_transform_edt(~b, spacing)[a] for a, b in (edges, edges[::-1])]
    )
    assert 0.2 < np.mean(expected <= 3 * min(spacing)) < 0.9
    found = gpucurve.compare(*masks, scores="hd,assd", spacing=spacing, ndim=len(shape))
    assert (found.hd, found.assd) == pytest.approx((expected.max(), expected.mean()), rel=1e-12)


def test_fields_keep_their_places():
    assert len(gpucurve.compare([[1]], [[1]])) == 8
    *_, dice, objects_matching, holes_matching, cldice, hd95 = gpucurve.compare(
        [[1]], [[1]], scores="hd95"
    )
    assert (dice, objects_matching, holes_matching, cldice, hd95) == (1, None, None, None, 0)
    assert len(gpucurve.compare([[[1]]], [[[1]]], ndim=3)) == 15


@pytest.mark.parametrize(("conn", "tile"), [(8, None), (6, None), (4, 5)])
def test_groups(run, conn, tile):
    (predicted, truth), options = label_pairs(conn), options_for(conn, tile)
    groups = {"all": [2, 5, 7], "some": [2], "none": [9]}
    images, names, result = run(
        gpucurve.compare_labels, predicted, truth, conn, groups=groups, **options
    )
    entries = list(product(range(5), groups))
    assert list(zip(images, names, strict=True)) == entries
    masks = [np.isin([predicted[at], truth[at]], groups[name]) for at, name in entries]
    assert_rows(result, [expected(*pair, conn, tile, options["spacing"]) for pair in masks])


def test_memory_order_changes_nothing():
    pair = [maps[0] == 7 for maps in label_pairs(6)]
    options = options_for(6, None)
    in_fortran_order = gpucurve.compare(*map(np.asfortranarray, pair), 6, **options)
    assert in_fortran_order == gpucurve.compare(*pair, 6, **options)


@pytest.mark.parametrize("ndim", [2, 3])
def test_nothing_to_score(run, ndim):
    blank, options = np.zeros((3,) * ndim, np.uint8), {"scores": "all", "ndim": ndim}
    labels, result = run(gpucurve.compare_labels, blank, blank, **options)
    assert {len(labels), *map(len, result)} == {0}
    none = blank[None][:0]
    assert set(map(len, run(gpucurve.compare, none, none, **options))) == {0}


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"scores": ["hausdorff"]}, "matching, overlap, cldice, hd95"),
        ({"penalty": -1}, "penalty must be"),
        ({"nsd_distance": math.nan}, "nsd_distance must be"),
        ({"conn": 26}, "for volumes"),
        ({"conn": 8, "ndim": 3}, "6, 26"),
        ({"ndim": 3}, "depth, height, width"),
        ({"spacing": (1, 2, 3)}, "spacing"),
    ],
)
def test_wrong_options(options, text):
    with pytest.raises(ValueError, match=text):
        gpucurve.compare([[1]], [[1]], **options)


def test_the_truths_void_is_left_out_of_both_sides():
    predicted, truth = np.uint8([[1, 1, 0, 2, 255, 0]]), np.uint8([[1, 255, 255, 255, 0, 3]])
    labels, scores = gpucurve.compare_labels(predicted, truth, ignore=255)
    assert (labels.tolist(), scores.dice.tolist()) == ([1, 3], [1, 0])
    # A predicted mask of 0 and 255 is not void.
    for mask in (predicted > 0, (predicted > 0) * np.uint8(255)):
        assert gpucurve.compare(mask, truth, ignore=255).dice == 1 / 2
    assert truth[0, 1] == predicted[0, 4] == 255
    with pytest.raises(ValueError, match="ignore must be a number"):
        gpucurve.compare(predicted, truth, ignore="255")


def test_a_predicted_mask_is_not_dropped_as_the_ignored_label():
    truth = np.uint8([[1, 1, 0, 255]])
    with pytest.raises(ValueError, match="may be a mask"):
        gpucurve.compare_labels(np.uint8([[255, 255, 0, 0]]), truth, ignore=255)
    only_void = np.uint8([[0, 0, 0, 255]])
    assert gpucurve.compare_labels(only_void, truth, ignore=255)[1].dice.tolist() == [0]


def test_several_values_may_be_void(run):
    predicted, truth = np.array([[1, 1, 1, 2, 85]]), np.array([[1, 85, 170, 2, 0]])
    assert run(gpucurve.compare, predicted, truth, ignore=[85, 170]).dice == 4 / 5
    labels, scores = gpucurve.compare_labels(predicted, truth, ignore=(85, 170))
    assert (labels.tolist(), scores.dice.tolist()) == ([1, 2], [1, 1])
    cleaned = run(gpucurve.clean_labels, truth, min_size=2, ignore=[85, 170])
    assert cleaned.tolist() == [[0, 85, 170, 0, 0]]


def test_the_rim_of_void_is_no_boundary(run):
    predicted, truth = np.zeros((2, 2, 60, 60), np.uint8)
    predicted[:, 20:40, 10:30], truth[:, 20:40, 10:33] = 1, 1
    # Void hides all but the edge that is 3 off. In the second image it hides that too.
    truth[:, :22], truth[:, 38:], truth[..., :12], truth[1, :, 28:] = 255, 255, 255, 255
    options = {"scores": "all", "ignore": 255, "nsd_distance": 0}
    for result in (
        run(gpucurve.compare, predicted, truth, **options),
        run(gpucurve.compare_labels, predicted, truth, **options)[2],
    ):
        assert (result.hd.tolist(), result.hd95.tolist()) == ([3, 0], [3, 0])
        assert result.nsd[0] < 0.1
        assert result.nsd[1] == result.iou[1] == 1


def test_an_object_within_void_can_be_missed():
    truth = np.uint8([[1, 255, 0, 0, 255, 1, 255]])
    truth = np.pad(truth, 1, constant_values=255)
    predicted = np.zeros_like(truth)
    predicted[1, 1] = 1
    assert gpucurve.compare(predicted, truth, scores="hd", ignore=255).hd == 5


@pytest.mark.gpu
@pytest.mark.parametrize(("conn", "ndim"), [(8, 2), (26, 3)])
def test_a_batch_of_label_maps_asks_little_of_a_gpu(cupy, counting, conn, ndim):
    pair = list(map(cupy.asarray, label_pairs(conn)))
    with counting() as counts:
        gpucurve.compare_labels(*pair, ndim=ndim)
    assert counts.launches <= 120
    assert counts.waits <= 8


def test_no_object_of_an_image_loses_its_skeleton():
    """scikit-image's 2-D thinning is trusted with this, so try it on every pattern of 4×4."""
    patterns = (np.arange(2**16)[:, None] >> np.arange(16) & 1).astype(bool).reshape(-1, 4, 4)
    image = np.pad(patterns, ((0, 0), (1, 0), (1, 0))).reshape(-1, 5)
    objects, count = ndimage.label(image, np.ones((3, 3)))
    assert len(np.unique(objects[skeletonize(image)])) == count


@pytest.mark.parametrize("ndim", [2, 3])
def test_void_tiles_stay_out_of_the_means(run, ndim):
    shape = (2, 10, 10, 16)[-ndim:]
    predicted, truth = np.random.default_rng(0).integers(0, 3, (2, 2, *shape), np.uint8)
    margin = [(0, 0)] * ndim + [(16, 5)]
    wide = np.pad(predicted, margin), np.pad(truth, margin, constant_values=255)
    options = {"tile": 8, "ndim": ndim}
    for name in ("compare", "compare_labels"):
        found = run(getattr(gpucurve, name), *wide, ignore=255, **options)
        cropped = run(getattr(gpucurve, name), predicted, truth, **options)
        if name == "compare_labels":
            found, cropped = found[-1], cropped[-1]
        assert np.array_equal(found.objects, cropped.objects)
        assert np.array_equal(found.euler_error, cropped.euler_error)
