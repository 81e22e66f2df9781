"""The `compare` command: pairing, volumes, the summary and previews."""

import csv
import json
import statistics
import tracemalloc
from pathlib import Path

import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image

from gpucurve.commands.compare.summary import ScoreSummary
from gpucurve.core.errors import OptionError
from gpucurve.files.finding import Group
from gpucurve.files.pairing import Side, pair_by_name
from gpucurve.formats.names import stem_of
from gpucurve.operations.scores import pictures as colours
from gpucurve.operations.scores.options import Scoring
from tests.commands import RING, ROOT, files_under, gpucurve, load, save

pytestmark = pytest.mark.usefixtures("here")
SHELL = np.pad(
    np.pad(np.zeros((1, 1, 1), np.uint8), 1, constant_values=1), ((2, 2), (1, 2), (1, 5))
)


def paired(predicted, truth, predicted_suffix="", truth_suffix=""):
    """Each prediction's truth, or the option that its error names. Lone truths are left out."""
    ours, theirs = (
        Side.of([Group("", "", [f"{stem}.png" for stem in stems.split()])], stem_of, suffix, "it")
        for stems, suffix in ((predicted, predicted_suffix), (truth, truth_suffix))
    )
    matches = [match for match in pair_by_name(ours, theirs) if match.predicted]
    return [each.failure.option if each.failure else stem_of(each.truth.name) for each in matches]


CITYSCAPES = "x_01_gtFine_color x_01_gtFine_instanceIds x_01_gtFine_labelIds"


@pytest.mark.parametrize(
    ("predicted", "truth", "partners"),
    [
        ("x_01 x_012", "x_012_gt x_01_gt", ["x_01_gt", "x_012_gt"]),
        ("a a_b", "a_b_mask a_mask", ["a_mask", "a_b_mask"]),
        ("a", "a a_mask", ["a"]),
        ("a", "a_1", [""]),
        ("a b c", "a_2_mask b_mask c_mask", ["", "b_mask", "c_mask"]),
        ("x_01", CITYSCAPES, ["--truth-suffix"]),
        ("a b c", "a_color a_ids b_color b_ids c_color", ["--truth-suffix"] * 3),
        ("a b", "a_gt a_old b_gt", ["--truth-suffix", "b_gt"]),
    ],
)
def test_a_suffix_pairs_only_when_there_is_no_doubt(predicted, truth, partners):
    assert paired(predicted, truth) == partners


@pytest.mark.parametrize("suffix", ["_labelIds", "gtFine_labelIds", "_gtFine_labelIds.png"])
def test_named_suffixes(suffix):
    assert paired("x_01_pred x_01_prob", CITYSCAPES, "_pred", suffix) == ["x_01_gtFine_labelIds"]
    with pytest.raises(OptionError, match="no name ends in"):
        paired("x_01", "x_01_gt", "", suffix)


def nifti(path, volume=SHELL, sizes=(0.5, 1, 2), unit="mm"):
    Path(path).parent.mkdir(exist_ok=True)
    image = nibabel.Nifti1Image(volume.T, np.diag([*sizes, 1]))
    image.header.set_xyzt_units(unit)
    nibabel.save(image, path)


@pytest.mark.parametrize("per_label", [[], ["--per-label"]])
def test_volumes_are_scored_only_when_aligned(per_label):
    moved = np.roll(SHELL, 4, axis=2)
    for name in ("moved", "array", "empty", "shape", "spacing", "turned"):
        nifti(f"t/{name}.nii.gz")
    nifti("p/moved.nii.gz", moved)
    np.save("p/array.npy", moved)
    nifti("p/empty.nii.gz", SHELL * 0)
    nifti("p/shape.nii.gz", np.pad(SHELL, ((0, 1), (0, 0), (0, 0))))
    nifti("p/spacing.nii.gz", sizes=(1, 1, 2))
    nifti("p/turned.nii.gz", sizes=(-0.5, 1, 2))
    options = "--scores", "hd95,matching", "--format", "jsonl", "--preview", "look", *per_label
    result = gpucurve("compare", "p", "t", *options)
    array, empty, moved, *refused = map(json.loads, result.out.splitlines())
    for row in (array, moved):
        assert (row["cavities"], row["cavities_error"], row["cavities_matching_error"]) == (1, 0, 2)
        assert (row["depth"], row["conn"], row["unit"], row["hd95"]) == (7, 26, "mm", 2)
    diagonal = np.linalg.norm(np.multiply(SHELL.shape, (2, 1, 0.5)))
    assert (empty["dice"], empty["hd95"], empty["error"]) == (0, pytest.approx(diagonal), None)
    assert "1 row where one side is empty took the penalty" in result.err
    for row, cause in zip(refused, ("shapes", "spacings", "orientations"), strict=True):
        assert f"the {cause} differ" in row["error"]
        assert row["dice"] is None
    assert result.status == 1
    assert files_under("look") == ["array.png", "empty.png", "moved.png"]
    assert {colours.PREDICTED_MARK, colours.TRUTH_MARK} <= set(load("look/moved.png").flat)


def test_two_folders_of_slices_are_one_pair():
    for index, image in enumerate(SHELL):
        save(f"p/{index}.png", image * 255)
        save(f"t/slice{index}.png", image * 255)
    (row,) = gpucurve("compare", "p", "t", "--3d").rows
    assert (row["dice"], row["cavities_truth"]) == ("1.0", "1")


def test_either_image_may_state_the_spacing():
    def calibrated(path, pixels, size):
        Path(path).parent.mkdir(exist_ok=True)
        options = {"imagej": True, "resolution": (1 / size,) * 2, "metadata": {"unit": "um"}}
        tifffile.imwrite(path, pixels * np.uint8(255), **options)

    moved = np.roll(RING, 1, axis=1)
    for name in "ab":
        calibrated(f"t/{name}.tif", RING, 0.25)
    calibrated("p/b.tif", moved, 0.5)
    for path in ("p/a.png", "p/c.png", "t/c.png"):
        save(path, moved)
    a, b, c = gpucurve("compare", "p", "t", "--scores", "hd95", "--spacing", "file").rows
    assert (a["hd95"], a["unit"]) == ("0.25", "um")
    assert "spacings differ" in b["error"]
    assert "pass it as --spacing" in c["error"]


def test_the_summary_weighs_labels_alike():
    truth = np.array([[1, 1, 0, 2, 2]], np.uint8)
    for name, predicted in {
        "a": [1, 1, 0, 0, 0],
        "b": [1, 0, 0, 0, 0],
        "c": [0, 1, 0, 0, 0],
    }.items():
        save(f"p/{name}.png", np.array([predicted], np.uint8))
        save(f"t/{name}.png", truth if name == "a" else truth % 2)
    save("p/blank.png", truth * 0)
    save("t/blank.png", truth * 0)
    options = "--per-label", "--scores", "hd95", "--summary", "table.tsv", "--preview", "look"
    result = gpucurve("compare", "p", "t", *options, "--penalty", "none")
    one, two, cases, mean = csv.DictReader(
        Path("table.tsv").read_text().splitlines(), delimiter="\t"
    )
    dice = [1, 2 / 3, 2 / 3]
    assert [(row["label"], row["count"], row["hd95_count"]) for row in (one, two, mean)] == [
        ("1", "3", "3"),
        ("2", "1", "0"),
        ("mean", "2", "1"),
    ]
    assert float(one["dice_std"]) == pytest.approx(statistics.stdev(dice))
    assert (two["dice_mean"], two["dice_std"], two["hd95_mean"]) == ("0.0", "", "")
    assert float(mean["dice_mean"]) == pytest.approx(statistics.mean(dice) / 2)
    of_cases = [1 / 2, 2 / 3, 2 / 3]
    assert (cases["label"], cases["count"], mean["penalised"]) == ("cases", "3", "0")
    assert float(cases["dice_mean"]) == pytest.approx(statistics.mean(of_cases))
    assert float(cases["dice_std"]) == pytest.approx(statistics.stdev(of_cases))
    assert "mean over 2 labels" in result.err
    assert "dice 0.388889" in result.err
    assert (result.status, len(files_under("look"))) == (0, 4)


def table(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


@pytest.mark.parametrize(("unit", "mean"), [("unknown", "0.5"), ("micron", ""), (None, "")])
def test_distances_have_a_mean_unless_their_units_differ(unit, mean):
    for folder, volume in (("p", np.roll(SHELL, 1, axis=2)), ("t", SHELL)):
        nifti(f"{folder}/a.nii", volume)
        if unit:
            nifti(f"{folder}/b.nii", volume, unit=unit)
        else:
            np.save(f"{folder}/b.npy", volume)
    result = gpucurve("compare", "p", "t", "--3d", "--scores", "hd", "--summary", "s.csv")
    (row,) = table("s.csv")
    assert (row["count"], row["hd_mean"], row["unit"]) == ("2", mean, mean and "mm")
    assert ("units differ" in result.err) == (not mean)


def test_the_summary_keeps_no_rows():
    how = Scoring(8, 2)
    summary = ScoreSummary(
        how, ("file", "truth", "label", *how.columns, "error"), False, False, False
    )
    tracemalloc.start()
    for index in range(10_000):
        summary.add([(index, "", index % 3, 1, 1, 0, 0, index, 0, 0, 1 / (index + 1), None)])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000


@pytest.mark.parametrize("more", [[], ["--per-label"], ["--quiet"]])
def test_ignoring_every_truth_gives_no_means(more):
    save("p/a.png", ~RING & np.eye(5, 7, dtype=bool))
    save("t/a.png")
    run = ("compare", "p", "t", "--ignore", 255, "--summary", "s.csv", "--overwrite", *more)
    if "--per-label" in more:
        # The prediction is emptied too, which is an error of its own.
        result = gpucurve(*run)
        assert (result.status, table("s.csv")) == (1, [])
        assert "as is its truth's; give --ignore only the value of void" in result.err
        save("p/a.png", load("p/a.png") // 255)
    result = gpucurve(*run)
    assert (result.status, table("s.csv")) == (1, [])
    assert "--ignore leaves every truth empty" in result.err
    assert "dice" not in result.err


def recipe(name):
    """Run it as docs/compare.md has it."""
    text = (ROOT / "docs/compare.md").read_text("utf-8").partition(f"**{name}**")[2]
    command = text.partition("```sh")[2].partition("```")[0].replace("\\\n", "")
    result = gpucurve(*command.split()[1:])
    assert result.status == 0, result.err
    return result


def test_the_recipe_for_nuclei():
    truth = np.zeros((60, 120), np.uint16)
    truth[20:30, 5:15], truth[20:30, 15:23], truth[20:30, 40:56] = 1, 2, 3
    predicted = truth.copy()
    predicted[truth == 2], predicted[20:30, 50:56], predicted[40:45, 100:105] = 1, 4, 5
    for name, ours in (("a", predicted), ("b", truth), ("c", truth > 0)):
        save(f"predictions/{name}.png", ours)
        save(f"nuclei/{name}.png", truth)
    recipe("Nuclei")
    names = "objects", "matched", "missed", "extra", "splits", "merges"
    found = [" ".join(map(row.get, names)) for row in table("images.csv")]
    assert found == ["4 2 1 2 1 1", "3 3 0 0 0 0", "2 2 1 0 0 1"]

    ious, (summary,) = np.array([10 / 18, 10 / 16, 1, 1, 1, 10 / 18, 1]), table("table.csv")
    counts = [(ious >= each / 20).sum() for each in range(10, 20)]
    pooled = {"matched": 7, "missed": 2, "extra": 2, "merges": 2, "f1": 14 / 18, "sq": ious.mean()}
    pooled |= {"pq": ious.sum() / 9, "ap": np.mean([each / (18 - each) for each in counts])}
    assert {name: float(summary[f"{name}_pooled"]) for name in pooled} == pytest.approx(pooled)

    objects = table("objects.csv")
    assert len(objects) == 18
    assert [" ".join(list(row.values())[2:7]) for row in objects[4:7]] == [
        f"truth 1 100 1 {10 / 18}",
        "truth 2 80  0.0",
        "truth 3 160 3 0.625",
    ]
    # The extra one and the missed one have rings, and the merge and the split have squares.
    shown = load("look/a.png")
    assert shown[40 - 4, 102] == shown[20 - 4, 13 - 4] == colours.PREDICTED_MARK
    assert shown[20 - 6, 18] == shown[20 - 6, 47 - 6] == colours.TRUTH_MARK
    assert (shown[29, 50], shown[29, 15]) == (colours.PREDICTED_MARK, colours.TRUTH_MARK)
    assert colours.PREDICTED not in load("look/b.png")


def test_the_recipe_for_brats():
    truth = np.zeros((12, 20, 20), np.uint8)
    truth[1:9, 1:9, 1:9], truth[3:7, 3:7, 3:7], truth[2:4, 14:16, 14:16] = 2, 1, 3
    for name, predicted in (("a", truth), ("b", truth % 3)):
        nifti(f"predictions/{name}.nii.gz", predicted, (1, 1, 1))
        nifti(f"labels/{name}.nii.gz", truth, (1, 1, 1))
    recipe("BraTS")
    cases, summary = table("cases.csv")[3:], table("table.csv")
    assert [row["label"] for row in summary] == ["WT", "TC", "ET", "cases", "mean"]
    assert [float(row["dice"]) for row in cases] == [1024 / 1032, 128 / 136, 0]
    assert [row["matched"] + row["missed"] for row in cases] == ["11", "11", "01"]
    assert (cases[2]["hd95"], summary[2]["hd95_mean"]) == ("374.0", "187.0")
    assert [row["penalised"] for row in summary] == ["0", "0", "1", "1", "1"]
    missed = [(row["label"], row["size"]) for row in table("lesions.csv") if not row["partner"]]
    assert missed == [("WT", "8"), ("TC", "8"), ("ET", "8")]


def test_the_recipe_for_drive():
    y, x = np.ogrid[-20:20, -20:20]
    view, truth = x**2 + y**2 < 18**2, (abs(y) < 2) | (abs(x - 5) < 1)
    predictions = {"01": np.roll(truth, 1, axis=0), "02": truth | (x**2 + y**2 > 25**2)}
    for name, predicted in predictions.items():
        save(f"predictions/{name}_test.png", predicted)
        save(f"test/1st_manual/{name}_manual1.gif", truth)
        save(f"test/mask/{name}_test_mask.gif", view)
    recipe("DRIVE")
    assert table("images.csv")[1]["precision"] == "1.0"
    ours = np.stack(list(predictions.values())) & view
    iou = (ours & truth).sum() / (ours | (truth & view)).sum()
    assert float(table("table.csv")[0]["iou_pooled"]) == pytest.approx(iou)


def test_batches_of_label_maps_keep_their_own_rows_and_pictures():
    maps = np.zeros((3, 30, 40), np.uint8)
    maps[:, 5:10, 5:10], maps[:, 5:10, 10:15], maps[1, 20, 30] = 1, 2, 3
    for index, predicted in enumerate(maps):
        save(f"p/{index}.png", predicted)
        save(f"t/{index}.png", maps[0])
    result = gpucurve("compare", "p", "t", "--per-label", "--preview", "look")
    assert result.column("label") == list("1212312")
    assert [colours.PREDICTED_MARK in load(f"look/{at}.png") for at in range(3)] == [0, 1, 0]


def test_void_is_left_out_and_sides_must_agree():
    truth = np.pad(RING, 2).astype(np.uint8)
    truth[0] = 255
    save("t/void.png", truth)
    save("p/void.png", (truth != 0).astype(np.uint8))
    for more in ([], ["--per-label"]):
        (row,) = gpucurve("compare", "p", "t", "--ignore", 255, "--scores", "matching", *more).rows
        assert (row["dice"], row["objects_matching_error"]) == ("1.0", "0")
    outline = np.pad(np.pad(np.zeros((20, 20), bool), 1, constant_values=True), 5)
    (row,) = gpucurve("compare", save("light.png", outline), save("dark.png", ~outline)).rows
    assert "reads as light, but its truth as dark; pass --truth-foreground dark" in row["error"]
    gpucurve("clean", "dark.png", "--min-size", 2, "-o", "marked")
    assert gpucurve("compare", "light.png", "marked/dark.png").column("dice") == ["1.0"]


@pytest.mark.parametrize("more", [["--per-label"], ["--group", "all=1"]])
@pytest.mark.parametrize("ending", [".png", ".nii"])
def test_a_mask_in_the_ignored_value_is_not_scored_as_empty(more, ending):
    truth = np.pad(RING, 2).astype(np.uint8)
    truth[0] = 255
    predictions = {"copy": truth == 255, "empty": truth > 255, "mask": truth == 1, "so": truth > 0}
    for name, pixels in ({k: on * np.uint8(255) for k, on in predictions.items()}).items():
        for path, plane in ((f"p/{name}", pixels), (f"t/{name}", truth), (f"w/{name}", truth != 1)):
            Path(path).parent.mkdir(exist_ok=True)
            if ending == ".png":
                save(path + ending, plane)
            else:
                nibabel.save(nibabel.Nifti1Image(np.uint8([plane] * 3), np.eye(4)), path + ending)
    run = ("compare", "p", "t", "--ignore", 255, *more)
    result = gpucurve(*run)
    assert (result.status, result.column("dice")) == (1, ["0.0", "0.0", "", ""])
    assert all("drop --per-label and --group" in each for each in result.column("error")[2:])
    assert not any(gpucurve(*run, "--within", "w", "--foreground", "light").column("error"))
    assert not any(gpucurve("compare", "p", "t", "--ignore", 0, "--per-label").column("error"))


def test_a_prediction_of_other_labels_beside_void_is_scored():
    sides = save("p.png", np.uint8([[0, 2, 255]])), save("t.png", np.uint8([[1, 2, 0]]))
    result = gpucurve("compare", *sides, "--per-label", "--label", 1, "--ignore", 255)
    assert (result.status, result.column("dice")) == (0, ["0.0"])


def test_a_preview_marks_what_is_unmatched():
    truth = np.zeros((60, 120), bool)
    truth[15:45, 15:45] = True
    predicted = truth.copy()
    truth[30, 30], predicted[30, 90] = False, True
    for name, pixels in (("a", predicted), ("b", truth)):
        save(f"p/sub/{name}.png", pixels)
        save(f"t/sub/{name}.png", truth)
    result = gpucurve("compare", "p", "t", "--preview", "look")
    assert result.column("output") == ["look/sub/a.png", "look/sub/b.png"]
    shown = load("look/sub/a.png")
    assert (shown[30, 30], shown[30, 90], shown[16, 16]) == (*[colours.PREDICTED] * 2, colours.BOTH)
    for colour, centre in ((colours.PREDICTED_MARK, [30, 90]), (colours.TRUTH_MARK, [30, 30])):
        assert np.argwhere(shown == colour).mean(axis=0).tolist() == centre
    assert set(load("look/sub/b.png").flat) == {colours.NEITHER, colours.BOTH}

    # A second run replaces its own pictures, but not a stranger's.
    Image.new("L", (2, 2)).save("look/sub/b.png")
    first, second = gpucurve("compare", "p", "t", "--preview", "look").column("error")
    assert not first
    assert "--overwrite" in second
    assert load("look/sub/b.png").shape == (2, 2)


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ("p t --preview t --overwrite", "other than PREDICTED and TRUTH"),
        ("p t --summary t/a.png --overwrite", "is an input"),
        ("p t --summary x.csv -o ./x.csv", "other than that of the rows"),
        ("p t --scores dice", "matching, overlap, cldice"),
        ("p t --matches m.csv", "need --instances"),
        ("p t --instances --matches x.csv --summary x.csv", "a place of their own"),
        ("p t --instances --matches t/a.png --overwrite", "is an input"),
        ("p t --group +1=1", "starts with a letter"),
        ("p t --group a=1,b", "needs labels"),
        ("p t --penalty far", "--penalty must be"),
    ],
)
def test_refusals_change_nothing(arguments, text):
    before = save("p/a.png").read_bytes(), save("t/a.png").read_bytes()
    result = gpucurve("compare", *arguments.split())
    assert (result.status, result.out) == (2, "")
    assert text in result.err
    assert files_under(".") == ["p/a.png", "t/a.png"]
    assert (Path("p/a.png").read_bytes(), Path("t/a.png").read_bytes()) == before


def test_a_missing_extra_stops_only_the_scores_that_need_it():
    hidden = "import sys; sys.modules['skimage'] = sys.modules['scipy'] = None"
    arguments = "compare", save("a.png"), "a.png", "--scores"
    result = gpucurve(*arguments, "cldice", before=hidden)
    assert (result.status, result.out) == (2, "")
    assert '".[scores]"' in result.err
    assert gpucurve(*arguments, "matching", before=hidden).column("holes_matching_error") == ["0"]


def test_sides_that_share_no_label_get_a_hint():
    save("ones/a.png", RING.astype(np.uint8))
    save("white/a.png")
    hint = "the predictions (1) and the truths (255) share no label"
    assert hint in gpucurve("compare", "ones", "white", "--per-label").err
    save("white/a.png", (~RING).astype(np.uint8))
    assert "share no label" not in gpucurve("compare", "ones", "white", "--per-label").err


@pytest.mark.parametrize(
    ("ending", "dtype", "more"), [("png", "u1", []), ("png", "u2", []), ("tif", "u2", ["--3d"])]
)
def test_confluent_cells_need_no_background(ending, dtype, more):
    truth = np.kron(np.arange(1, 13).reshape(3, 4), np.ones((9, 9), int)).astype(dtype)
    for name in "ab":
        save(f"t/{name}.{ending}", truth)
        save(f"p/{name}.{ending}", np.minimum(truth, 11))
    assert gpucurve("compare", "p", "t", "--instances", "-o", "r.csv", *more).status == 0
    found = [(row["objects_truth"], row["matched"], row["merges"]) for row in table("r.csv")]
    assert found == [("12", "11", "1")] * (1 if more else 2)


@pytest.mark.parametrize("in_colour", [False, True])
def test_groups_beside_labels_have_rows_but_leave_the_means_alone(in_colour):
    truth = np.kron(np.uint8([[0, 1, 2], [0, 0, 0]]), np.ones((8, 8), np.uint8))
    for path, labels in (("t/a", truth), ("p/a", truth > 0), ("t/b", truth), ("p/b", truth)):
        painted = np.uint8([[0, 0, 0], [255, 0, 0], [0, 255, 0]])[labels.astype(int)]
        save(f"{path}.png", painted if in_colour else labels.astype(np.uint8))
    one, two = ("#ff0000", "#00ff00") if in_colour else ("1", "2")
    options = "--per-label", "--group", f"both={one},{two}", "-o", "r.csv", "--summary", "s.csv"
    assert gpucurve("compare", "p", "t", *options).status == 0
    rows = [(row["label"], float(row["dice"])) for row in table("r.csv")]
    assert dict(rows[:3]) == {one: 2 / 3, two: 0, "both": 1}
    assert dict(rows[3:]) == {one: 1, two: 1, "both": 1}
    means = {row["label"]: float(row["dice_mean"]) for row in table("s.csv")}
    expected = {one: 5 / 6, two: 1 / 2, "both": 1, "cases": 2 / 3, "mean": 2 / 3}
    assert means == pytest.approx(expected)


def test_a_preview_never_replaces_a_truth():
    before = save("t/a.png").read_bytes()
    result = gpucurve("compare", save("p/a.png"), "t/a.png", "--preview", "t", "--overwrite")
    assert "would replace the input t/a.png" in result.rows[0]["error"]
    assert (result.status, Path("t/a.png").read_bytes()) == (1, before)
