"""What each side of a pair reads: a raw image's values, a softmax's classes, and named arrays."""

import os

import nibabel
import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from PIL import Image

from gpucurve.commands import cli
from tests.commands import Result, save

pytestmark = pytest.mark.usefixtures("here")

CLASSES = np.zeros((44, 50), np.uint8)
CLASSES[2:9, 2:12], CLASSES[12:20, 15:27] = 1, 2
MASK = CLASSES == 1
DEEP = np.stack([CLASSES] * 20)
LUT = np.uint16([np.arange(256) * 200, np.arange(256)[::-1] * 256, np.zeros(256)])


def run(line):
    result = CliRunner().invoke(cli, line.split(), catch_exceptions=False)
    return Result(result.exit_code, result.stdout, result.stderr)


def means(line):
    result = run(f"objects {line}")
    assert result.status == 0, result.err
    return [float(cell) for name, cell in result.rows[0].items() if "intensity_mean" in name]


def dice(line):
    result = run(f"compare {line}")
    assert result.status == 0, result.err
    return set(result.column("dice"))


def store(name, array, **options):
    if name.endswith(".npy"):
        np.save(name, array)
    elif name.endswith(".nii"):
        nibabel.save(nibabel.Nifti1Image(array.T, np.eye(4)), name)
    else:
        tifffile.imwrite(name, array, **options)


def as_tifffile_would(count, axis):
    """Its defaults for three or four planes, which it warns that it will change."""
    layout = "contig" if axis else "separate"
    return {"photometric": "rgb", "planarconfig": layout} if count in (3, 4) else {}


def softmax(labels, count, axis):
    scores = np.eye(count, dtype=np.float32)[labels] * np.float32(0.2) + np.float32(0.8 / count)
    return np.moveaxis(scores, -1, axis)


@pytest.mark.parametrize("name", ["raw.tif", "raw.npy"])
@pytest.mark.parametrize("axis", [0, -1])
@pytest.mark.parametrize("count", [2, 3, 4, 5])
def test_every_channel_of_a_raw_image_is_measured(name, axis, count):
    save("m.png", MASK)
    values = [10 * (each + 1) for each in range(count)]
    raw = np.stack([MASK * np.uint16(each) for each in values], axis)
    store(name, raw, **as_tifffile_would(count, axis))
    assert means(f"m.png --intensity {name}") == values


@pytest.mark.parametrize(
    ("values", "options"),
    [
        ([100], {"imagej": True, "colormap": LUT}),
        ([100], {"photometric": "miniswhite", "software": "a scanner"}),
        ([100, 7], {"photometric": "minisblack", "extrasamples": ["unassalpha"]}),
        ([1, 2, 3, 4], {"photometric": "rgb", "extrasamples": ["unspecified"]}),
        ([1, 2, 3, 4], {"photometric": "rgb"}),
        ([1, 2, 3, 4, 5], {"photometric": "minisblack", "planarconfig": "contig"}),
    ],
)
def test_how_a_tiff_is_shown_does_not_change_its_values(values, options):
    raw = np.squeeze(MASK[..., None] * np.uint8(values))
    save("m.png", MASK)
    store("raw.tif", raw, **options)
    assert means("m.png --intensity raw.tif") == values
    store("m.npy", np.stack([MASK] * 6))
    axes = {"metadata": {"axes": "ZYX"}} if "imagej" in options else {}
    store("stack.tif", np.stack([raw] * 6), **options, **axes)
    assert means("m.npy --3d --intensity stack.tif") == values
    if len(values) < 5:
        for index in range(6):
            store(str(save(f"slices/{index}.tif")), raw, **options)
        assert means("m.npy --3d --intensity slices") == values


def test_the_alpha_and_the_palette_of_a_raw_png():
    save("m.png", MASK)
    save("four.png", MASK[..., None] * np.uint8([1, 2, 3, 4]))
    assert means("m.png --intensity four.png") == [1, 2, 3, 4]
    image = Image.fromarray(CLASSES)
    image.putpalette([0, 0, 0, 90, 90, 90, 50, 50, 50])
    image.save("greys.png")
    assert means("m.png --intensity greys.png") == [90]
    image.putpalette([0, 0, 0, 90, 0, 0, 0, 50, 0])
    image.save("colours.png")
    assert "save it as a TIFF" in run("objects m.png --intensity colours.png").err


@pytest.mark.parametrize("name", ["raw.tif", "raw.npy", "raw.nii"])
def test_every_channel_of_a_raw_volume_is_measured(name):
    store("m.npy", DEEP == 1)
    store(name, np.stack([DEEP * 10, DEEP * 20]))
    assert means(f"m.npy --3d --intensity {name}") == [10, 20]


@pytest.mark.parametrize("name", ["p.tif", "p.npy"])
@pytest.mark.parametrize("axis", [0, -1])
@pytest.mark.parametrize("count", [2, 3, 4, 5, 21])
def test_an_image_of_scores(name, axis, count):
    labels = np.minimum(CLASSES, count - 1)
    save("t.png", labels)
    scores = softmax(labels, count, axis)
    store(name, scores, **as_tifffile_would(count, axis))
    assert dice(f"{name} t.png --per-label") == dice(f"{name} t.png --merge-labels") == {"1.0"}
    cut = run(f"compare {name} t.png --threshold 0.5 --label 1")
    assert (cut.status, "cuts only one; choose one with --channel" in cut.err) == (1, True)
    store(name, scores * 9, **as_tifffile_would(count, axis))
    assert "choose one with --channel" in run(f"compare {name} t.png --merge-labels").err
    level = 9 * (0.1 + 0.8 / count)
    assert dice(f"{name} t.png --channel 1 --threshold {level} --label 1") == {"1.0"}


@pytest.mark.parametrize(
    ("name", "count", "axis", "option"),
    [
        ("p.nii", 3, 0, "--time"),
        ("p.npy", 6, -1, "--channel"),
        ("p.tif", 5, 0, "--channel"),
        ("p.tif", 4, -1, "--channel"),
    ],
)
def test_a_volume_of_scores(name, count, axis, option):
    store("t.nii", DEEP)
    store(name, softmax(DEEP, count, axis), **as_tifffile_would(count, axis))
    assert dice(f"{name} t.nii --per-label") == {"1.0"}
    store(name, softmax(DEEP, count, axis) * 9, **as_tifffile_would(count, axis))
    assert f"choose one with {option}" in run(f"compare {name} t.nii --per-label").err
    level = 9 * (0.1 + 0.8 / count)
    assert dice(f"{name} t.nii {option} 2 --threshold {level} --label 2") == {"1.0"}


@pytest.mark.parametrize("count", [3, 5])
@pytest.mark.parametrize("nodata", [np.nan, -9999, 0])
def test_a_softmax_may_have_a_border_without_data(nodata, count):
    scores = softmax(CLASSES, count, -1)
    scores[15:] = nodata
    tag = (42113, "s", 0, str(nodata))
    tifffile.imwrite("p.tif", scores, photometric="minisblack", planarconfig=1, extratags=[tag])
    save("whole.png", CLASSES)
    save("cut.png", CLASSES * (np.arange(44) < 15)[:, None])
    assert dice("p.tif cut.png --per-label") == {"1.0"}
    # As a truth, it leaves its border out of both sides.
    assert dice("whole.png p.tif --per-label") == {"1.0"}


@pytest.mark.parametrize("name", ["a.tif", "a.npy"])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_stacks_still_ask_for_3d(name, dtype):
    store(name, (DEEP == 1).astype(dtype))
    assert "--3d" in run(f"compare {name} {name}").err


def store_named(name, **arrays):
    if name.endswith(".npz"):
        np.savez(name, **arrays)
    elif name.endswith(".zarr"):
        group = pytest.importorskip("zarr").open_group(name, mode="w")
        for key, array in arrays.items():
            group.create_array(key, data=array)
    else:
        with pytest.importorskip("h5py").File(name, "w") as file:
            file.update(arrays)


@pytest.mark.parametrize("ending", ["h5", "zarr", "npz"])
def test_each_side_names_its_own_array(ending):
    a, p, label = f"a.{ending}", f"p.{ending}", DEEP > 0
    store_named(a, label=label, raw=DEEP * np.uint16(700), part=DEEP == 1)
    store_named(p, predictions=label)
    ours = f"{a} --3d --dataset label"
    assert means(f"{ours} --intensity {a} --intensity-dataset raw") == [700]
    inside = run(f"objects {ours} --within {a} --within-dataset part")
    assert (inside.status, len(inside.rows)) == (0, 1)
    for option in ("--dataset", "--truth-dataset"):
        assert dice(f"{p} {a} --3d {option} label") == {"1.0"}
    assert dice(f"{a} {p} --3d --dataset label") == {"1.0"}
    assert dice(f"{a} {ours} --truth-dataset part") == {str(140 / 236)}
    for line, option in [
        (f"objects {ours} --intensity {a}", "--intensity-dataset"),
        (f"objects {ours} --within {a}", "--within-dataset"),
        (f"compare {a} {ours}", "--truth-dataset"),
        (f"compare {p} {ours} --truth-dataset label", "--dataset"),
    ]:
        result = run(line)
        assert result.status == 1
        assert f"choose one with {option}" in result.err


def test_one_folder_holds_both_sides(here):
    (here / "data").mkdir()
    for name in "ab":
        store_named(f"data/{name}.h5", label=DEEP > 0, raw=DEEP * np.uint16(700))
    assert means("data --dataset label --intensity data --intensity-dataset raw") == [700]
    assert "--truth-dataset" in run("compare data data --dataset label").err


@pytest.mark.parametrize("bands", [1, 3, 5])
def test_a_raw_images_nodata_is_no_intensity(bands):
    raw = np.full((*CLASSES.shape, bands), 7, np.int16)
    raw[2, 2] = -9999
    layout = {"photometric": "minisblack"} | ({"planarconfig": 1} if bands > 1 else {})
    tifffile.imwrite("raw.tif", raw.squeeze(), extratags=[(42113, "s", 0, "-9999")], **layout)
    save("m.png", CLASSES)
    rows = run("objects m.png --intensity raw.tif").rows
    found = [{cell for name, cell in row.items() if "intensity_mean" in name} for row in rows]
    assert found == [{""}, {"7.0"}]


def test_geotiffs_placed_by_control_points_must_share_them():
    for name, east in (("a.tif", 0), ("b.tif", 0), ("far.tif", 9000)):
        corners = [(0, 0), (50, 0), (0, 44)]
        points = [each for x, y in corners for each in (x, y, 0, east + 10 * x, -10 * y, 0)]
        tifffile.imwrite(name, MASK.view(np.uint8), extratags=[(33922, "d", 18, points)])
    assert dice("a.tif b.tif") == dice("a.tif far.tif --ignore-geometry") == {"1.0"}
    refused = run("compare a.tif far.tif")
    assert (refused.status, "--ignore-geometry" in refused.err) == (1, True)


@pytest.mark.parametrize("masks", ["d/a_cp_masks.png", "copies"])
def test_a_mask_among_the_raw_images_is_not_its_own(masks):
    save("d/a.tif", CLASSES * np.uint16(700))
    for folder in ("d", "copies"):
        save(f"{folder}/a_cp_masks.png", CLASSES)
    assert means(f"{masks} --intensity d") == [700]


def test_a_grey_image_may_be_its_own_raw_image():
    save("d/a.png", CLASSES)
    save("d/a_dapi.png", CLASSES * np.uint8(100))
    assert means("d/a_dapi.png --threshold 50 --intensity d") == [100]


def test_folders_of_arrays_with_channels():
    for folder in ("raw", "p"):
        os.mkdir(folder)
    save("m/a.png", CLASSES)
    np.save("raw/a.npy", np.uint16([CLASSES * 3, CLASSES * 5]))
    assert means("m --intensity raw") == [3, 5]
    np.save("p/a.npy", np.eye(3, dtype=np.float32)[CLASSES])
    assert run("compare p m --per-label").column("dice") == ["1.0", "1.0"]


@pytest.mark.parametrize("floor", [0, 0.1])
def test_a_label_is_not_sought_in_one_channel(floor):
    np.save("p.npy", np.float32([each == CLASSES for each in range(3)]) * (1 - 3 * floor) + floor)
    save("t.png", CLASSES)
    line = "compare p.npy t.png --channel 2 --label 2"
    assert "pass --threshold" in run(line).rows[0]["error"]
    assert run(f"{line} --threshold 0.5").column("dice") == ["1.0"]


def test_instances_match_whether_they_are_numbers_or_colours():
    save("p.png", CLASSES * np.uint16(300))
    save("t.png", np.uint8([[0, 0, 0], [9, 200, 3], [200, 0, 50]])[CLASSES])
    assert run("compare p.png t.png --instances").column("matched") == ["2"]


def test_the_only_instance_of_a_label_map_is_one_though_in_pieces():
    save("maps/a.png", CLASSES)
    save("maps/b.png", np.minimum(CLASSES, 1))
    save("masks/b.png", CLASSES > 0)
    assert run("compare maps maps --instances").column("objects") == ["2", "1"]
    (row,) = run("compare masks/b.png masks/b.png --instances").rows
    assert row["objects"] == "2"


def test_the_advice_for_label_maps_keeps_the_labels_apart():
    """Labels of two pixels, in reading order, look like a ramp."""
    save("a.png", np.arange(2000, dtype=np.uint16).repeat(2).reshape(40, 100))
    assert "for label maps --per-label" in run("objects a.png").rows[0]["error"]
    assert len(run("objects a.png --per-label").rows) == 1999
    line = "compare a.png a.png --instances"
    assert "for label maps --foreground nonzero" in run(line).rows[0]["error"]
    assert run(f"{line} --foreground nonzero").column("matched") == ["1999"]


@pytest.mark.parametrize("depth", [44, 20])
def test_an_array_from_nibabel_is_not_scored_transposed(depth):
    voxels = np.stack([CLASSES[:, :44]] * depth)
    nibabel.save(nibabel.Nifti1Image(voxels.T, np.eye(4)), "t.nii")
    array = nibabel.load("t.nii").get_fdata()
    np.save("p.npy", array)
    assert "array.T" in run("compare p.npy t.nii --per-label").rows[0]["error"]
    np.save("p.npy", array.T)
    assert run("compare p.npy t.nii --per-label").column("dice") == ["1.0", "1.0"]


@pytest.mark.parametrize("masks", ["d/a_masks.png d/b_masks.png", "copies"])
def test_a_mask_whose_raw_image_is_missing_gets_an_error(masks):
    save("d/a.ome.tif", CLASSES * np.uint16(700))
    for path in ("d/a_masks.png", "d/b_masks.png", "copies/a_masks.png", "copies/b_masks.png"):
        save(path, CLASSES)
    result = run(f"objects {masks} --intensity d")
    assert result.column("intensity_mean") == ["700.0", "1400.0", ""]
    assert "--intensity-suffix" in result.rows[-1]["error"]


def test_partners_that_add_a_suffix_of_their_own():
    for name in "ab":
        save(f"d/{name}_masks.png", CLASSES)
        save(f"d/{name}_img.png", CLASSES * np.uint8(90))
        save(f"d/{name}_roi.png", MASK)
    masks = "d/a_masks.png d/b_masks.png"
    assert all(run(f"objects {masks} --intensity d").column("error"))
    assert means(f"{masks} --intensity d --intensity-suffix _img") == [90]
    assert run(f"objects {masks} --within d --within-suffix _roi").column("label") == ["1", "1"]


def test_soft_masks_may_be_their_own_raw_images():
    for name in "ab":
        save(f"d/{name}.png", MASK * np.uint8(200))
    assert means("d --intensity d") == [200]


def test_a_raw_image_of_forty_channels():
    save("m.png", CLASSES)
    raw = np.arange(40, dtype=np.uint16)[:, None, None] * CLASSES
    tifffile.imwrite("raw.tif", raw, imagej=True, metadata={"axes": "CYX"})
    assert means("m.png --intensity raw.tif") == list(range(40))


def test_a_coloured_background_is_not_taken_for_an_instance():
    save("p.png", np.uint8([[68, 1, 84], [33, 145, 140], [253, 231, 37]])[CLASSES])
    save("t.png", CLASSES)
    assert "--foreground nonzero" in run("compare p.png t.png --instances").rows[0]["error"]
    assert run("compare p.png p.png --instances --foreground nonzero").column("matched") == ["3"]


@pytest.mark.parametrize(
    ("predicted", "option"), [(~MASK, "--foreground dark"), (MASK + np.uint8(1), "--label 2")]
)
def test_the_truth_may_be_read_in_its_own_way(predicted, option):
    save("p.png", predicted)
    save("t.png", MASK)
    assert "--truth-foreground auto" in run("compare p.png t.png").rows[0]["error"]
    assert run(f"compare p.png t.png {option} --truth-foreground auto").column("dice") == ["1.0"]


def test_a_white_truth_names_its_own_option():
    save("p.png", MASK), save("t.png", ~MASK)
    assert "pass --truth-foreground dark" in run("compare p.png t.png").rows[0]["error"]
    assert run("compare p.png t.png --truth-foreground dark").column("dice") == ["1.0"]


def test_a_truth_read_in_its_own_way_keeps_the_labels_that_are_its_own():
    save("t.png", CLASSES), save("p.png", CLASSES == 1)
    for arguments in ("t.png t.png --per-label", "p.png t.png --threshold 0"):
        result = run(f"compare {arguments} --label 1 --truth-foreground auto")
        assert result.column("dice") == ["1.0"]


def test_a_time_point_may_be_the_raw_images_alone():
    raw = np.arange(6, dtype=np.uint16).reshape(2, 3, 1, 1) * np.ones_like(CLASSES)
    store("raw.tif", raw, imagej=True, metadata={"axes": "TCYX"})
    (row,) = run(f"objects {save('mask.png', MASK)} --intensity raw.tif --time 1").rows
    assert [float(row[f"intensity_mean_{at}"]) for at in range(3)] == [3, 4, 5]
    assert "leave out --time" in run("objects mask.png --time 1").err


@pytest.mark.parametrize("turned", ["predicted", "truth", "within"])
@pytest.mark.parametrize("axes", [[[0, -1], [1, -1], [2, 1]], [[2, -1], [0, 1], [1, 1]]])
def test_three_volumes_meet_however_each_is_stored(turned, axes):
    truth = DEEP.copy()
    truth[8:] = 0
    volumes = {"predicted": truth == 1, "truth": truth > 0, "within": DEEP < 2}
    for name, voxels in volumes.items():
        image = nibabel.Nifti1Image(np.uint8(voxels).T, np.diag([1, 2, 3, 1]))
        if name != "truth":
            image = image.slicer[1:14, :11, :9]
        nibabel.save(image.as_reoriented(axes) if name == turned else image, f"{name}.nii")
    (row,) = run("compare predicted.nii truth.nii --within within.nii --scores hd").rows
    assert (float(row["dice"]), float(row["hd"])) == (1, 0)


def test_the_truths_objects_keep_their_numbers_beside_a_flipped_prediction():
    image = nibabel.Nifti1Image(np.uint8(DEEP > 0).T, np.eye(4))
    nibabel.save(image, "truth.nii")
    nibabel.save(image.as_reoriented([[0, -1], [1, -1], [2, 1]]), "flipped.nii")
    result = run("compare flipped.nii truth.nii --instances -o rows.csv --matches -")
    assert result.column("size")[2:] == run("objects truth.nii").column("voxels")


def test_a_threshold_that_misses_is_mentioned():
    store("soft.npy", np.float32(0.1 + 0.8 * MASK))
    save("truth.png", MASK)
    for level, misses in ((127, True), (0.5, False)):
        result = run(f"compare soft.npy truth.png --threshold {level}")
        assert ("leaves every prediction empty" in result.err) == misses
        result = run(f"measure soft.npy --threshold {level}")
        assert ("--threshold matched nothing" in result.err) == misses
    assert "--group needs" in run("compare soft.npy truth.png --threshold 0.5 --group A=1").err
