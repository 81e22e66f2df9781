"""`objects` with further columns, raw images and plots, and `clean` with void and chosen labels."""

import csv
import json
import re
import shlex

import nrrd
import numpy as np
import pytest
import tifffile
from skimage.measure import regionprops

import gpucurve as library
from tests import oracles
from tests.commands import ROOT, gpucurve, load, save
from tests.oracles import grid
from tests.test_object_columns import SHAPES, blobs
from tests.test_object_commands import DEVICES

pytestmark = pytest.mark.usefixtures("here")


def numbers(result, name):
    return list(map(float, result.column(name)))


@pytest.mark.parametrize("device", DEVICES)
def test_columns_and_intensities_in_real_units(device):
    maps = blobs()
    raw = np.random.default_rng(0).integers(0, 4000, maps.shape, np.uint16)
    for index in range(len(maps)):
        save(f"cells/{index}_mask.png", maps[index])
        save(f"raw/{index}.tif", raw[index])
    options = ("--columns", "all", "--spacing", "0.5,2µm", "--device", device)
    result = gpucurve("objects", "cells", "--intensity", "raw", *options)
    assert (result.status, set(result.column("unit"))) == (0, {"um"})
    found = [
        each
        for labels, values in zip(maps, raw, strict=True)
        for each in regionprops(oracles.label(labels, 8), values, spacing=(0.5, 2))
    ]
    for ours in ("intensity_mean", "intensity_std", "intensity_max", "area"):
        assert numbers(result, ours) == pytest.approx([each[ours] for each in found])
    table = library.objects_labels(maps, spacing=(0.5, 2), columns="all")
    for name in SHAPES.split():
        assert numbers(result, name) == getattr(table, name).tolist()


def test_raw_images_that_do_not_fit_get_a_row_each():
    colours = np.full((5, 7, 3), (10, 20, 30), np.uint8)
    for name in "abcde":
        save(f"masks/{name}.png")
    save("raw/a.png", colours)
    save("raw/b.png", colours[:4])
    save("raw/c.png", colours[..., 0])
    tifffile.imwrite("raw/e.tif", np.float32(colours) * [1, np.nan, 1], photometric="rgb")
    result = gpucurve("objects", "masks", "--intensity", "raw", "--format", "jsonl")
    a, b, c, d, e = map(json.loads, result.out.splitlines())
    assert [a[f"intensity_sum_{channel}"] for channel in range(3)] == [120, 240, 360]
    assert [e[f"intensity_mean_{channel}"] for channel in range(3)] == [10, None, 30]
    assert "7×4" in b["error"]
    assert "1 channels, and the first has 3" in c["error"]
    assert "--intensity" in d["error"]
    assert result.status == 1


def test_a_volume_with_the_channels_of_a_stack():
    labels = np.zeros((4, 8, 9), np.uint8)
    labels[1:3, 1:4, 1:4], labels[1:3, 1:4, 4:8] = 1, 2
    raw = np.random.default_rng(0).random((4, 2, 8, 9), np.float32)
    np.save("cells.npy", labels)
    tifffile.imwrite("raw.tif", raw, imagej=True, metadata={"axes": "ZCYX"})
    result = gpucurve(
        "objects", "--3d", "cells.npy", "--intensity", "raw.tif", "--columns", "neighbours"
    )
    assert numbers(result, "neighbours") == [1, 1]
    expected = [raw[:, 1][labels == label].mean() for label in (1, 2)]
    assert numbers(result, "intensity_mean_1") == pytest.approx(expected)


def test_a_sheared_voxel_has_its_true_volume():
    steps = np.array([[1.0, 0, 0], [0, 1, 0], [0, 3, 4]])
    header = {"space": "RAS", "space directions": steps}
    nrrd.write("a.nrrd", np.pad(np.ones((2, 2, 2), np.uint8), 2), header)
    assert numbers(gpucurve("objects", "a.nrrd"), "volume") == pytest.approx([8 * 4])


def test_the_plot_gives_percentiles_in_one_unit(here):
    (here / "in").mkdir()
    for side, unit, resolution in ((2, "um", 1), (4, "nm", 0.001), (8, "um", 1)):
        square = np.pad(np.full((side, side), 255, np.uint8), 9)
        options = {"resolution": (resolution,) * 2, "metadata": {"unit": unit}}
        tifffile.imwrite(f"in/{side}.tif", square, imagej=True, **options)
    result = gpucurve("objects", "in", "--spacing", "file", "--plot", "sizes.svg")
    assert len(result.column("diameter")) == 3
    picture = (here / "sizes.svg").read_text()
    for share, side in ((10, 2.4), (50, 4), (90, 7.2)):
        assert f"D{share} = {side * 2 / np.pi**0.5:.4g}" in picture
    assert "diameter (um)" in picture


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--columns area,sphericity", "--columns takes all, or any of diameter"),
        ("--spacing 1um,2mm", "in one unit"),
        ("--spacing um", "must be a size"),
        ("--intensity raw.png --plot raw.png", "is an input"),
    ],
)
def test_wrong_options(options, cause):
    save("raw.png")
    result = gpucurve("objects", save("a.png"), *options.split())
    assert (result.status, result.out) == (2, "")
    assert cause in result.err


@pytest.mark.parametrize("device", DEVICES)
def test_the_outer_void_is_a_border_and_no_hole(device):
    drawn = "11111111../1.91.121../11111111../........../.33....44./........9."
    labels = np.pad(grid(drawn), 2).astype(np.uint8)
    labels[-2:, 10] = 9
    options = (save("a.png", labels), "--ignore", 9, "--device", device)
    touching = gpucurve("objects", *options).column("touches_border")
    assert touching == ["false", "false", "false", "true"]
    assert numbers(gpucurve("objects", *options, "--holes"), "left") == [6, 8]
    assert gpucurve("clean", *options, "--max-hole", "all").column("holes_filled") == ["1"]
    assert np.argwhere(load("a_cleaned/a.png") != labels).tolist() == [[3, 6]]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", "......../........"),
        ("--merge-labels", "1122..../1123...."),
        ("--per-label --label 3 --label 1", "..22..../..2....2"),
    ],
)
def test_cleaning_each_label_all_as_one_or_only_some(options, expected):
    save("a.png", np.pad(grid("1122.3../1123...2"), 4).astype(np.uint8))
    assert gpucurve("clean", "a.png", "--min-size", 5, *options.split()).status == 0
    assert np.array_equal(load("a_cleaned/a.png"), np.pad(grid(expected), 4))


def test_picking_a_label_by_its_colour():
    colours = np.uint8([[0, 0, 0], [255, 0, 0], [0, 0, 255]])
    save("in/colours.png", colours[np.pad(grid("11.1.2"), 4).astype(int)])
    save("numbers.png", np.pad(grid("11.1.2"), 4).astype(np.uint8))
    options = ("-o", "out", "--min-size", 2, "--per-label", "--label", "#ff0000")
    errors = gpucurve("clean", "in", "numbers.png", *options).column("error")
    assert [bool(each) for each in errors] == [False, True]
    (written,) = gpucurve("clean", "in", *options).column("output")
    assert np.array_equal(load(written), colours[np.pad(grid("11...2"), 4).astype(int)])


def run_recipe(title):
    recipe = (ROOT / "docs/objects.md").read_text("utf-8").split(f"### {title}")[1].split("###")[0]
    for line in re.findall(r"^gpucurve (.*)", recipe, re.MULTILINE):
        assert gpucurve(*shlex.split(line)).status == 0, line


def table(path, name):
    with open(path) as file:
        return [float(row[name]) for row in csv.DictReader(file)]


def test_the_recipe_for_nuclei():
    nuclei = np.pad(grid("11122.../11122.33/11122.33"), 5).astype(np.uint16)
    save("nuclei/a.tif", nuclei)
    save("raw/a.tif", 100 + nuclei * 1000)
    run_recipe("From nuclei")
    assert table("nuclei.csv", "intensity_mean") == [1100, 2100, 3100]
    assert table("nuclei.csv", "feret_min") == pytest.approx([1.95, 1.3, 1.3])
    assert table("nuclei.csv", "neighbours") == [1, 1, 0]


def test_the_recipe_for_an_audit():
    classes = np.pad(grid("3333..1/3.33.../3333..."), 9).astype(np.uint8)
    classes[-1] = 255
    save("labels/a.png", classes)
    run_recipe("Auditing")
    assert (table("pinholes.csv", "area"), table("parts.csv", "area")) == ([1], [11, 1])
    assert load("fixed/a.png")[[9, 10, -1], [15, 10, 0]].tolist() == [0, 3, 255]


def test_the_recipe_for_grains():
    """Nine whole grains of 30 pixels a side, one with a gap in its wall, among sixteen cut ones."""
    lines = np.zeros((130, 130), bool)
    lines[20::30] = lines[:, 20::30] = True
    lines[50, 64:66] = False
    save("tracings/a.png", ~lines)
    run_recipe("From a grain tracing")
    assert load("grains/a.png").max() == 25
    assert table("grains.csv", "diameter") == pytest.approx([30 / np.pi**0.5] * 9, rel=0.04)
    assert load("sizes.png").std() > 0
