"""What void and labels mean across a pair, across a folder, and in outputs."""

from pathlib import Path

import nibabel
import numpy as np
import pytest
from PIL import Image

from tests.commands import LARGE_JOB, copies, gpucurve, load, save

pytestmark = pytest.mark.usefixtures("here")
CLASSES = np.zeros((40, 40), np.uint8)
CLASSES[6:14, 6:14], CLASSES[20:34, 20:34] = 1, 2
MASK = np.minimum(CLASSES, 1)
BLACK, RED, GREEN = (0, 0, 0), (255, 0, 0), (0, 255, 0)


def edged(pixels, value, rows=slice(3)):
    pixels = pixels.copy()
    pixels[rows] = value
    return pixels


def scores(*arguments, **options):
    result = gpucurve("compare", *arguments, **options)
    assert result.status == 0, result
    return [(row.get("label", ""), float(row["dice"])) for row in result.rows]


def soft(mask):
    ramp = sum(np.roll(mask, (y - 2, x - 2), (0, 1)) for y, x in np.ndindex(5, 5))
    return np.where(mask, 130 + 5 * ramp, 5 * ramp).astype(np.uint8)


@pytest.mark.parametrize("route", ["files", "folders", "batches", "volumes"])
@pytest.mark.parametrize(
    ("predicted", "truth", "options"),
    [
        (MASK * 255, edged(MASK, 255), "--ignore 255"),
        (soft(MASK), edged(MASK, 255), "--ignore 255"),
        (soft(MASK), edged(MASK, 255), "--ignore 255 --threshold 127"),
        (MASK * 255, edged(CLASSES, 255), "--ignore 255 --merge-labels"),
        (MASK * 85, edged(MASK * 255, 85), "--ignore 85"),
        # These predict void where the truth has none.
        (edged(MASK, 255, slice(5)), edged(MASK, 255), "--ignore 255"),
        (edged(CLASSES, 255, slice(5)), edged(CLASSES, 255), "--ignore 255 --merge-labels"),
        (edged(MASK * 255, 85, slice(5)), edged(MASK * 255, 85), "--ignore 85"),
    ],
)
def test_void_is_the_truths(route, predicted, truth, options):
    names = {"files": ("p/0.png", "t/0.png"), "volumes": ("p.nii", "t.nii")}.get(route, "pt")
    for name, pixels in (("p", predicted), ("t", truth)):
        copies(name, 3, pixels)
        nibabel.save(nibabel.Nifti1Image(np.dstack([pixels] * 4), np.eye(4)), f"{name}.nii")
    found = scores(*names, *options.split(), before=LARGE_JOB * (route == "batches"))
    assert set(found) == {("", 1)}


@pytest.mark.parametrize("route", ["files", "batches", "volumes"])
@pytest.mark.parametrize("options", ["--label 1", "--label 1 --ignore 255", "--group a=1"])
@pytest.mark.parametrize("predicted", [MASK * 255, soft(MASK)], ids=["white", "soft"])
def test_a_label_is_not_sought_in_a_mask(route, options, predicted):
    names = {"files": ("p/0.png", "t/0.png"), "volumes": ("p.nii", "t.nii")}.get(route, "pt")
    for name, pixels in (("p", predicted), ("t", MASK)):
        copies(name, 30, pixels)
        nibabel.save(nibabel.Nifti1Image(np.dstack([pixels] * 4), np.eye(4)), f"{name}.nii")
    how = {"before": LARGE_JOB * (route == "batches")}
    result = gpucurve("compare", *names, *options.split(), **how)
    assert result.status == 1
    assert set(result.column("dice")) == {""}
    if options == "--label 1":
        assert all("pass --threshold" in error for error in result.column("error"))
        assert set(scores(*names, "--label", 1, "--threshold", 127, **how)) == {("", 1)}


def test_a_class_that_was_missed_is_scored():
    save("t.png", edged(CLASSES, 255))
    save("other.png", CLASSES // 2 * 2)
    save("void.png", edged(0 * MASK, 255))
    for name in ("other.png", "void.png"):
        assert scores(name, "t.png", "--label", 1, "--ignore", 255) == [("", 0)]
    assert "no prediction has any" in gpucurve("compare", "other.png", "t.png", "--label", 1).err
    save("mask.png", MASK)
    assert gpucurve("compare", "mask.png", "t.png", "--label", 255).status == 1


def test_an_ignored_value_is_a_predicted_cell_but_no_class():
    truth = save("t.png", edged(CLASSES, 255))
    for cells in (np.uint8([0, 7, 255])[CLASSES], np.uint8([0, 99, 255])[CLASSES], load(truth)):
        result = gpucurve("compare", save("p.png", cells), truth, "--instances", "--ignore", 255)
        assert (result.column("matched"), result.column("extra")) == (["2"], ["0"])
    predicted = save("p.png", edged(CLASSES, 255, slice(5)))
    assert scores(predicted, truth, "--per-label", "--ignore", 255) == [("1", 1), ("2", 1)]


def test_ignored_colours_and_zeros_leave_a_predicted_mask_alone():
    truth = save("t.png", np.uint8([BLACK, RED, (255,) * 3])[edged(MASK, 2)])
    within = save("w.png", edged(np.ones_like(MASK), 0, slice(30, None)))
    predicted = save("p.png", MASK * 255)
    assert scores(predicted, truth, "--ignore", "#ffffff", "--within", within) == [("", 1)]
    assert scores(predicted, save("t.png", MASK), "--ignore", 0) == [("", 1)]


def segmentation(name, labels, order):
    fields = ["NRRD0004", "type: uchar", "dimension: 3", "sizes: 40 40 2", "encoding: raw"]
    for index, colour in enumerate(order):
        fields += [f"Segment{index}_Name:={colour}", f"Segment{index}_LabelValue:={index + 1}"]
    path = Path(f"{name}.seg.nrrd")
    path.write_bytes("\n".join([*fields, "\n"]).encode() + labels.tobytes() * 2)
    return path


def palettes(name, labels, order):
    image = Image.fromarray(labels)
    image.putpalette(np.uint8([BLACK, *order]).tobytes())
    Path(name).mkdir()
    for index in range(2):
        image.save(f"{name}/{index}.png")
    return name


@pytest.mark.parametrize("write", [segmentation, palettes])
@pytest.mark.parametrize(
    "options",
    [
        "--label 1",
        "--per-label --label 1",
        "--per-label --ignore 2",
        "--ignore 2",
        "--merge-labels --ignore 2",
        "--group first=1",
    ],
)
def test_numbers_mean_the_truths_segments(write, options):
    labels = np.uint8([0, 2, 1])[CLASSES]
    labels[6:10, 6:14] = 0
    pair = write("p", labels, [GREEN, RED]), write("t", CLASSES, [RED, GREEN])
    assert {dice for _, dice in scores(*pair, *options.split(), before=LARGE_JOB)} == {2 / 3}


def test_a_segment_that_was_not_predicted_is_not_taken_for_another():
    truth = segmentation("t", CLASSES, ["liver", "spleen"])
    assert scores(segmentation("p", MASK, ["spleen"]), truth, "--label", 1) == [("", 0)]


def test_palettes_that_share_no_colour_keep_their_indices():
    pair = palettes("p", CLASSES, [(9, 9, 200), (200, 9, 9)]), palettes("t", CLASSES, [RED, GREEN])
    assert set(scores(*pair, "--label", 1)) == {("", 1)}


def test_a_group_of_colours_finds_them_in_palettes():
    pair = palettes("p", MASK, [RED, GREEN]), palettes("t", CLASSES, [RED, GREEN])
    assert set(scores(*pair, "--group", "green=#00ff00")) == {("green", 0)}


@pytest.mark.parametrize("pixels", [CLASSES, MASK, MASK * 255, edged(CLASSES, 255)])
@pytest.mark.parametrize("ending", ["png", "npy"])
def test_clean_leaves_what_is_outside_as_it_was(pixels, ending):
    pixels, expected = pixels.copy(), pixels.copy()
    pixels[4, 30] = pixels[37, 4] = expected[37, 4] = pixels[8, 8]
    save("a.png", pixels)
    np.save("a.npy", np.stack([pixels] * 2))
    within = save("w.png", edged(np.ones_like(MASK), 0, slice(25, None)))
    options = ["--3d"] * (ending == "npy") + ["--ignore", 255] * int(pixels[0, 0] == 255)
    result = gpucurve("clean", f"a.{ending}", "--within", within, "--min-size", 3, *options)
    (row,) = result.rows
    assert row["objects_removed"] == "1"
    assert ((load if ending == "png" else np.load)(row["output"]) == expected).all()


def test_segment_keeps_the_labels_outside():
    within = save("w.png", edged(np.ones_like(MASK), 0, slice(17, None)))
    (row,) = gpucurve("segment", save("a.png", CLASSES), "--per-label", "--within", within).rows
    assert (load(row["output"]) == CLASSES).all()


@pytest.mark.parametrize("before", ["", LARGE_JOB])
@pytest.mark.parametrize("values", [(1, 2, 3), (100, 200, 255), (RED, GREEN)])
def test_files_of_one_class_each_are_label_maps(values, before):
    for index, value in enumerate(values):
        painted = np.uint8([np.zeros_like(value), value])[MASK]
        save(f"t/{index}.png", painted)
        save(f"p/{(index + 1) % len(values)}.png", painted)
    errors = gpucurve("compare", "p", "t", before=before).column("error")
    assert all("--per-label for classes" in error for error in errors)
    assert {dice for _, dice in scores("p", "t", "--per-label", before=before)} == {0}
    assert len(set(gpucurve("objects", "t", before=before).column("label"))) == len(values)


def test_a_class_that_the_sample_missed_asks():
    copies("in", 40, MASK * 255)
    save("in/0.png", MASK * 2)
    errors = gpucurve("measure", "in", before=LARGE_JOB).column("error")
    assert "among masks" in errors[0]
    assert not any(errors[1:])


@pytest.mark.parametrize(
    ("values", "dtype"),
    [((1, 255), "u1"), ((1, 255, 65535), "u2"), ((254, 255), "u1"), ((7, 7), "u1"), ((7,), "u1")],
)
def test_masks_stay_masks_however_they_are_on(values, dtype):
    for index, value in enumerate(values):
        save(f"t/{index}.png", MASK.astype(dtype) * value)
        save(f"p/{index}.png", MASK)
    assert set(scores("p", "t")) == {("", 1)}
    assert "label" not in gpucurve("objects", "t").rows[0]


@pytest.mark.parametrize(
    ("asked", "with_white"),
    [(["--label=1"], ["--label=1", "--label=255"]), (["--group=a=1,2"], ["--group=a=1,255"])],
)
def test_a_white_truth_is_not_taken_for_empty(asked, with_white):
    pair = save("p.png", MASK), save("t.png", MASK * 255)
    (error,) = gpucurve("compare", *pair, *asked).column("error")
    assert "its truth has only black and white" in error
    assert [dice for _, dice in scores(*pair, *with_white)] == [1]


@pytest.mark.parametrize("picking", ["--label=1", "--label=0", "--foreground=nonzero"])
@pytest.mark.parametrize("void", [255, 9, np.nan])
def test_a_picked_phase_keeps_the_void_round_its_core(picking, void):
    core = np.stack([edged(CLASSES.astype("f4" if np.isnan(void) else "u1"), void)] * 4)
    np.save("core.npy", core)
    options = (picking,) if np.isnan(void) else (picking, "--ignore", void)
    assert gpucurve("clean", "core.npy", "--3d", "--min-size", 2, "-o", "out", *options).status == 0
    (row,) = gpucurve("volume", "out").rows
    inside = CLASSES[3:]
    picked = inside > 0 if "nonzero" in picking else inside == int(picking[-1])
    assert float(row["fraction"]) == pytest.approx(picked.mean(), abs=1e-5)


@pytest.mark.parametrize("before", ["", LARGE_JOB])
@pytest.mark.parametrize("has_palette", [False, True])
def test_picked_tiles_are_written_alike_with_void_or_without(has_palette, before):
    for index, tile in enumerate([edged(CLASSES, 255), CLASSES, MASK * 2, edged(MASK * 2, 255)]):
        image = Image.fromarray(tile)
        if has_palette:
            image.putpalette([*BLACK, *RED, *GREEN, *BLACK * 252, 9, 9, 9])
        Path("in").mkdir(exist_ok=True)
        image.save(f"in/{index}.png")
    options = "--label", 2, "--ignore", 255
    gpucurve("clean", "in", "--min-size", 2, "-o", "out", *options, before=before)
    assert np.array_equal(load("out/0.png"), edged((CLASSES == 2) * 2, 255))
    assert np.array_equal(load("out/2.png"), MASK * 2)
    after = gpucurve("measure", "out", before=before)
    assert after.column("area") == gpucurve("measure", "in", *options).column("area")
    assert set(after.column("reading")) == {"light"}


@pytest.mark.parametrize("void", [(255,), (255, 254, 253)])
def test_a_void_tile_is_not_the_background_that_its_folder_lacks(void):
    save("in/a.png", edged(1 + MASK, 255))
    save("in/b.png", np.resize(np.uint8(void), MASK.shape))
    ignored = [word for value in void for word in ("--ignore", value)]
    assert "--per-label" in gpucurve("measure", "in", *ignored).rows[0]["error"]
    assert gpucurve("measure", "in", "--per-label", *ignored).column("label") == ["1", "2", ""]


@pytest.mark.parametrize("options", ["", "--instances", "--group A=1"])
def test_a_wholly_void_pair_has_no_score(options):
    for name, truth in (("a", np.roll(CLASSES == 1, 4, 0)), ("b", np.full_like(MASK, 255))):
        save(f"predicted/{name}.png", np.uint8(CLASSES == 1))
        save(f"truth/{name}.png", np.uint8(truth))
    line = f"compare predicted truth --ignore 255 --scores hd --summary means.csv {options}"
    result = gpucurve(*line.split())
    assert (result.status, result.column("dice"), result.column("hd")[1]) == (0, ["0.5", ""], "")
    assert "dice 0.5" in result.err


def test_a_further_ignore_adds_to_the_void_of_an_output():
    save("a.png", edged(CLASSES, 255))
    gpucurve("clean", "a.png", "--ignore", 255, "--min-size", 2, "-o", "out")
    assert gpucurve("measure", "out", "--ignore", 2).column("area") == ["64"]
    assert gpucurve("measure", "out", "--ignore", "none").column("label") == ["1", "2", "255"]
