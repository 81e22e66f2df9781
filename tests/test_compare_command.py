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

from gpucurve.commands.shared.compare_summary import ScoreSummary
from gpucurve.core.errors import OptionError
from gpucurve.files.finding import Group, stem_of
from gpucurve.files.pairing import Side, pair_by_name
from gpucurve.operations.scores import pair_preview as colours
from gpucurve.operations.scores.scoring import Scoring
from tests.commands import RING, files_under, gpucurve, load, save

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


def nifti(path, volume=SHELL, sizes=(0.5, 1, 2)):
    Path(path).parent.mkdir(exist_ok=True)
    image = nibabel.Nifti1Image(volume.T, np.diag([*sizes, 1]))
    image.header.set_xyzt_units("mm")
    nibabel.save(image, path)


@pytest.mark.parametrize("per_label", [[], ["--per-label"]])
def test_volumes_are_scored_only_when_aligned(per_label):
    moved = np.roll(SHELL, 4, axis=2)
    for name in ("moved", "array", "empty", "shape", "spacing", "turned"):
        nifti(f"t/{name}.nii.gz")
    nifti("p/moved.nii.gz", moved)
    np.save("p/array.npy", moved)
    nifti("p/empty.nii.gz", SHELL * 0)
    nifti("p/shape.nii.gz", SHELL[1:])
    nifti("p/spacing.nii.gz", sizes=(1, 1, 2))
    nifti("p/turned.nii.gz", sizes=(-0.5, 1, 2))
    options = "--scores", "hd95,matching", "--format", "jsonl", "--preview", "look", *per_label
    result = gpucurve("compare", "p", "t", *options)
    array, empty, moved, *refused = map(json.loads, result.out.splitlines())
    for row in (array, moved):
        assert (row["cavities"], row["cavities_error"], row["cavities_matching_error"]) == (1, 0, 2)
        assert (row["depth"], row["conn"], row["unit"], row["hd95"]) == (7, 26, "mm", 2)
    assert (empty["dice"], empty["hd95"], empty["error"]) == (0, None, None)
    assert "hd95 leaves out 1 " in result.err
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
    assert "--spacing Y,X" in c["error"]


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
    result = gpucurve("compare", "p", "t", *options)
    one, two, mean = csv.DictReader(Path("table.tsv").read_text().splitlines(), delimiter="\t")
    dice = [1, 2 / 3, 2 / 3]
    assert [(row["label"], row["count"], row["hd95_count"]) for row in (one, two, mean)] == [
        ("1", "3", "3"),
        ("2", "1", "0"),
        ("mean", "2", "1"),
    ]
    assert float(one["dice_std"]) == pytest.approx(statistics.stdev(dice))
    assert (two["dice_mean"], two["dice_std"], two["hd95_mean"]) == ("0.0", "", "")
    assert float(mean["dice_mean"]) == pytest.approx(statistics.mean(dice) / 2)
    assert "mean over 2 labels" in result.err
    assert "dice 0.388889" in result.err
    assert (result.status, len(files_under("look"))) == (0, 4)


def test_distances_in_two_units_get_no_mean():
    how = Scoring(26, 3, scores=("hd95",))
    summary = ScoreSummary(how, ("unit", *how.counts, *how.averaged))
    summary.add([(unit, *[1] * 6, 0, 0, 0, 0, 1.0, 2.0) for unit in ("mm", "um")])
    row = dict(zip(summary.columns, *summary.rows(), strict=True))
    assert (row["dice_mean"], row["hd95_mean"]) == (1, None)
    assert "units differ: mm, um" in list(summary.lines())[-1]


def test_the_summary_keeps_no_rows():
    how = Scoring(8, 2)
    summary = ScoreSummary(how, ("label", *how.counts, *how.averaged))
    tracemalloc.start()
    for index in range(10_000):
        summary.add([(index % 3, 1, 1, 0, 0, index, 0, 0, 1 / (index + 1))])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000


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
    assert "reads as light, but its truth as dark" in row["error"]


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
        ("p/a.png t/a.png --preview t --overwrite", "would replace the input t/a.png"),
        ("p t --summary t/a.png --overwrite", "is an input"),
        ("p t --summary x.csv -o ./x.csv", "other than that of the rows"),
        ("p t --scores dice", "matching, cldice, hd95"),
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
    assert "gpucurve[scores]" in result.err
    assert gpucurve(*arguments, "matching", before=hidden).column("holes_matching_error") == ["0"]


def test_sides_that_share_no_label_get_a_hint():
    save("ones/a.png", RING.astype(np.uint8))
    save("white/a.png")
    hint = "the predictions (1) and the truths (255) share no label"
    assert hint in gpucurve("compare", "ones", "white", "--per-label").err
    save("white/a.png", (~RING).astype(np.uint8))
    assert "share no label" not in gpucurve("compare", "ones", "white", "--per-label").err
