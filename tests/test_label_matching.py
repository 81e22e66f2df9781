"""The same classes match, however each side stores them."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import gpucurve
from tests.commands import LARGE_JOB, load, save
from tests.commands import gpucurve as command

pytestmark = pytest.mark.usefixtures("here")
ROUTES = pytest.mark.parametrize("before", ["", LARGE_JOB], ids=["files", "batches"])
CLASSES = np.zeros((64, 64), np.uint8)
CLASSES[20:40, 5:25], CLASSES[20:40, 25:45], CLASSES[45:60, 5:45] = 1, 2, 3
MOVED = np.roll(CLASSES, 10, 1)
VOC = [0, 0, 0, 128, 0, 0, 0, 128, 0, 128, 128, 0]
CAMVID = [128, 128, 128, 128, 0, 0, 192, 192, 128, 128, 64, 128, 0, 0, 0]


def store(folder, labels, way):
    for index, pixels in enumerate(labels):
        path = save(f"{folder}/{index}.png", np.dstack([pixels] * 3) if way == "rgb" else pixels)
        if isinstance(way, list):
            image = Image.fromarray(pixels)
            image.putpalette(way)
            image.save(path)
    return folder


def dice(*arguments, **options):
    result = command("compare", *arguments, **options)
    assert result.status == 0, result
    return [(row["label"], float(row["dice"])) for row in result.rows]


@ROUTES
@pytest.mark.parametrize(
    ("ours", "theirs", "group"),
    [
        ("rgb", "grey", "1,2"),
        ("grey", "rgb", "1,2"),
        ("rgb", "rgb", "1,2"),
        ("rgb", VOC, "1,2"),
        ("grey", VOC, "#800000,#008000"),
        (VOC, VOC, "#800000,#008000"),
        ("grey", "grey", "#010101,#020202"),
    ],
    ids=str,
)
def test_a_group_is_found_in_numbers_and_in_colours(ours, theirs, group, before):
    folders = store("p", [MOVED] * 3, ours), store("t", [CLASSES] * 3, theirs)
    assert dice(*folders, "--group", f"both={group}", before=before) == [("both", 0.75)] * 3


def test_a_group_of_numbers_is_not_sought_in_colours():
    path = save("a.png", np.array(VOC, np.uint8).reshape(4, 3)[CLASSES])
    result = command("compare", path, path, "--group", "both=1,2")
    assert (result.status, result.column("dice")) == (1, [""])
    assert "the labels are colours" in result.err


def test_greys_in_three_channels_take_their_truths_names():
    store("p", [MOVED, CLASSES * 0], "rgb")
    for way, names in (("grey", ["1", "2", "3"]), (VOC, ["#800000", "#008000", "#808000"])):
        found = dice("p", store("t", [CLASSES] * 2, way), "--per-label")
        assert dict(found[:3]) == dict(zip(names, [0.5, 0.5, 0.75], strict=True))
        assert dict(found[3:]) == dict.fromkeys(names, 0)


@ROUTES
@pytest.mark.parametrize("ours", ["grey", CAMVID], ids=["grey", "palette"])
def test_a_palette_whose_black_only_the_truths_show(ours, before):
    edged = CLASSES.copy()
    edged[:2] = 4
    folders = store("p", [CLASSES] * 2, ours), store("t", [CLASSES, edged], CAMVID)
    assert dict(dice(*folders, "--per-label", before=before)[:4]) == dict.fromkeys("0123", 1)
    for doubtful in [("--group", "x=4")] + [("--merge-labels",)] * (ours == CAMVID):
        result = command("compare", *folders, *doubtful, before=before)
        assert result.column("dice") == ["", ""]
        assert "black at index 4" in result.err
        result = command("compare", *folders, *doubtful, "--foreground", "nonzero", before=before)
        assert result.column("dice")[0] == "1.0"


def test_labels_that_are_not_picked_stay_background():
    folders = store("p", [MOVED], "grey"), store("t", [CLASSES], VOC)
    found = dice(*folders, "--per-label", "--label", 1, "--ignore", 0)
    assert found == [("1", 0.5)]


@ROUTES
def test_palettes_that_a_writer_sorted_are_named_by_colour(before):
    colours = np.array([[0, 0, 0], [255, 0, 0], [0, 255, 0], [0, 0, 255]], np.uint8)
    Path("t").mkdir()
    for lacking in (1, 2, 3):
        pixels = colours[np.where(lacking == CLASSES, 0, CLASSES)]
        Image.fromarray(pixels).quantize().save(f"t/{lacking}.png")
    names = sorted(name for name, _ in dice("t", "t", "--per-label", before=before))
    assert names == ["#0000ff"] * 2 + ["#00ff00"] * 2 + ["#ff0000"] * 2


def test_a_gif_keeps_its_grey_labels():
    labels = np.array([0, 1, 4, 9], np.uint8)[CLASSES]
    labels[:3] = 255
    found = dice(save("a.png", labels), save("a.gif", labels), "--per-label", "--ignore", 255)
    assert found == [("1", 1), ("4", 1), ("9", 1)]


@ROUTES
def test_clean_picks_a_number_among_greys_in_three_channels(before):
    specked = CLASSES.copy()
    specked[2, 2], specked[2, 9] = 1, 2
    options = "--per-label", "--label", 1, "--min-size", 5, "-o", "out"
    assert command("clean", store("a", [specked] * 3, "rgb"), *options, before=before).status == 0
    specked[2, 2] = 0
    assert np.array_equal(load("out/1.png"), np.dstack([specked] * 3))


@pytest.mark.parametrize("dtype", [np.int64, np.int8, np.float32])
def test_labels_beyond_a_floats_digits_stay_apart(run, dtype):
    truth = np.where(CLASSES, CLASSES + np.uint64(864691135000000000), np.uint64(0))
    merged = np.where(CLASSES == 2, 1, CLASSES).astype(dtype)
    found = run(gpucurve.compare_instances, merged, truth)
    assert (found.objects_truth, found.merges, found.f1) == (3, 1, 0.8)


def test_a_label_beyond_a_floats_digits_is_not_sought():
    tifffile.imwrite("a.tif", np.where(CLASSES, CLASSES + np.int64(2**60), 0))
    result = command("measure", "a.tif", "--label", 2**60 + 1)
    assert result.status == 2
    assert "this large" in result.err


def test_a_pair_that_is_wholly_void_has_no_score(run):
    truths = np.stack([CLASSES, np.full_like(CLASSES, 255)])
    predicted = np.stack([CLASSES, CLASSES])
    np.testing.assert_equal(run(gpucurve.compare, predicted, truths, ignore=255).dice, [1, np.nan])
    for only in (False, True):
        found = run(gpucurve.compare_instances, predicted, truths, ignore=255, instances_only=only)
        np.testing.assert_equal(found.f1, [1, np.nan])


@pytest.mark.parametrize(
    "values", [(1, 2, 3), (40, 80, 120), (1, 2, 3, 4, 5, 6)], ids=["small", "greys", "rising"]
)
def test_boxes_of_one_size_are_no_enlarged_soft_mask(values):
    labels = np.zeros((256, 256), np.uint8)
    for place, value in enumerate(values):
        labels[50:200, 30 * place + 5 : 30 * place + 35] = value
    labels[:12] = 255
    result = command("measure", save("a.png", labels))
    if max(values) < 64:
        assert "255 stands among small labels" in result.err
    else:
        assert result.column("label") == ["40", "80", "120", "255"]


def indexed(path, indices, colours):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(np.ravel(colours).tolist())
    Path(path).parent.mkdir(exist_ok=True)
    image.save(path)
    return path


@pytest.mark.parametrize("empty", [CLASSES * 0, np.dstack([CLASSES * 0] * 3)], ids=["grey", "rgb"])
def test_an_empty_prediction_finds_no_class_of_index_0(empty):
    truth = indexed("t.png", 3 - CLASSES, np.reshape(VOC, (4, 3))[::-1])
    assert [score for _, score in dice(save("p.png", empty), truth, "--per-label")] == [0, 0, 0]


@pytest.mark.parametrize("greys", [(0, 255, 255, 255), (0, 100, 200, 250), (0, 3, 1, 2)], ids=str)
@pytest.mark.parametrize("is_reversed", [False, True])
@pytest.mark.parametrize("channels", [1, 3])
def test_greys_match_a_palette_that_shows_them(greys, is_reversed, channels):
    plain = np.array(greys, np.uint8)[CLASSES]
    entries = list(dict.fromkeys(greys))[:: -1 if is_reversed else 1]
    indices = np.array([entries.index(grey) for grey in greys])[CLASSES]
    sides = (
        save("a.png", np.dstack([plain] * channels).squeeze()),
        indexed("b.png", indices, np.repeat(entries, 3)),
    )
    for pair in (sides, sides[::-1]):
        assert [score for _, score in dice(*pair, "--per-label")] == [1] * (len(entries) - 1)


@pytest.mark.parametrize("numbers", [(0, 1, 2, 3), (0, 100, 200, 7)], ids=str)
def test_indices_and_wide_numbers_match_greys_in_three_channels(numbers):
    labels = np.array(numbers, np.uint8)[CLASSES]
    greys = save("greys.png", np.dstack([labels] * 3))
    hues = [(index, 0, 0) for index in range(256)]
    for other in (indexed("a.png", labels, hues), save("b.png", labels.astype(np.uint16))):
        for pair in ((greys, other), (other, greys)):
            assert [score for _, score in dice(*pair, "--per-label")] == [1, 1, 1]


@ROUTES
@pytest.mark.parametrize("option", [(), ("--per-label",)], ids=str)
def test_a_white_class_that_a_writer_put_first_is_no_background(option, before):
    colours = [[255, 255, 255], [200, 0, 0], [0, 99, 0], [0, 0, 0]]
    for name in "abc":
        indexed(f"in/{name}.png", 3 - CLASSES, colours)
    result = command("measure", "in", *option, before=before)
    assert sorted(map(int, result.column("area")[:3])) == [400, 400, 600]


@ROUTES
@pytest.mark.parametrize("tiles", [[(0, 2), (1, 2)], [(0, 0), (1, 1), (2, 2), (1, 2)]], ids=str)
def test_tiles_of_two_values_keep_their_classes_apart(tiles, before):
    for name, (left, right) in enumerate(tiles):
        save(f"in/{name}.png", np.where(CLASSES, right, left).astype(np.uint8))
    last = command("measure", "in", before=before).rows[-2:]
    assert [(row["label"], row["area"]) for row in last] == [("1", "2696"), ("2", "1400")]


def test_wide_labels_near_full_scale_stay_apart():
    labels = np.array([0, 64500, 65000, 65535], np.uint16)[CLASSES]
    assert command("measure", save("a.png", labels)).column("area") == ["400", "400", "600"]
    widened = np.array([0, 254 * 257, 254 * 257, 65535], np.uint16)[CLASSES]
    assert command("measure", save("b.png", widened)).column("area") == ["1400"]


def packed(folder, maps):
    """As colours that Pillow has given a palette of those in use."""
    Path(folder).mkdir()
    for name, labels in enumerate(maps):
        colours = np.array(VOC, np.uint8).reshape(4, 3)[labels]
        Image.fromarray(colours).quantize().save(f"{folder}/{name}.png")
    return folder


@ROUTES
def test_an_empty_packed_prediction_misses_the_same_classes(before):
    folders = packed("p", [CLASSES, CLASSES * 0]), store("t", [CLASSES] * 2, VOC)
    found = dice(*folders, "--per-label", before=before)
    assert sorted(found[3:]) == sorted((name, 0) for name, _ in found[:3])


@ROUTES
def test_packed_indices_are_not_taken_for_numbers(before):
    maps = [CLASSES, np.where(CLASSES == 2, CLASSES, 0)]
    ours, truths = packed("p", maps), store("t", [CLASSES, CLASSES * 0], VOC)
    assert dice(ours, truths, "--group", "a=1,3", before=before) == [("a", 1)] * 2
    greys = store("g", maps, "grey")
    for arguments in (
        (ours, greys, "--per-label"),
        (greys, ours, "--per-label"),
        (truths, ours, "--group", "a=3"),
    ):
        result = command("compare", *arguments, before=before)
        assert (result.status, result.column("dice")) == (1, ["", ""])
        assert "labels are colours" in result.err


def test_a_number_that_the_truths_palette_lacks_is_still_extra():
    greys = save("p.png", np.dstack([CLASSES] * 3))
    for truth in (save("t.gif", CLASSES * 0), indexed("t.png", CLASSES == 1, VOC[:6])):
        assert [score for _, score in dice(greys, truth, "--per-label")].count(0) >= 2


def test_a_tile_with_no_black_leaves_black_the_background():
    colours = [[255, 255, 255], [200, 0, 0], [0, 99, 0], [0, 0, 0]]
    indexed("in/a.png", 3 - CLASSES, colours)
    indexed("in/b.png", CLASSES == 0, colours)
    assert sorted(map(int, command("measure", "in").column("area"))) == [400, 400, 600, 1400, 2696]


@ROUTES
@pytest.mark.parametrize("count", [1, 3])
def test_greys_stored_as_colours_are_not_scored_against_hues(count, before):
    hues = np.array(VOC, np.uint8).reshape(4, 3)[CLASSES]
    folders = store("p", [CLASSES] * count, "rgb"), store("t", [hues] * count, "colours")
    for pair in (folders, folders[::-1]):
        result = command("compare", *pair, "--per-label", before=before)
        assert (result.status, result.column("dice")) == (1, [""] * count)
        assert "colours and the other's greys" in result.err


@ROUTES
def test_a_tile_with_only_a_grey_class_is_scored(before):
    colours = np.array([[0, 0, 0], [128, 128, 128], [128, 0, 0], [0, 128, 0]], np.uint8)
    ours = store("p", colours[np.stack([CLASSES, np.uint8(CLASSES == 1)])], "colours")
    truths = store("t", colours[np.stack([CLASSES, 2 * np.uint8(CLASSES == 1)])], "colours")
    assert dict(dice(ours, truths, "--per-label", before=before)[3:]) == {
        "#808080": 0,
        "#800000": 0,
    }


def test_one_palette_whose_black_was_moved_is_not_matched_with_numbers():
    folders = save("p.png", CLASSES), indexed("t.png", 3 - CLASSES, np.reshape(VOC, (4, 3))[::-1])
    for pair in (folders, folders[::-1]):
        result = command("compare", *pair, "--per-label")
        assert (result.status, result.column("dice")) == (1, [""])


@ROUTES
def test_three_nearly_white_cells_stay_apart(before):
    labels = np.array([0, 251, 253, 255], np.uint8)[CLASSES]
    found = command("measure", store("a", [labels] * 2, "grey"), before=before)
    assert found.column("area") == ["400", "400", "600"] * 2
    specks = np.random.default_rng(0).integers(252, 256, CLASSES.shape, np.uint8) * (CLASSES > 0)
    assert command("measure", save("b.png", specks)).column("area") == ["1400"]
