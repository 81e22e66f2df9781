"""`sweep`, against a threshold at a time by scikit-image."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
import tifffile
from scipy import ndimage
from skimage import data
from skimage.filters import threshold_otsu
from skimage.measure import euler_number, marching_cubes, mesh_surface_area

from tests.commands import ROOT, gpucurve, load, save
from tests.test_volume_commands import write

pytestmark = pytest.mark.usefixtures("here")
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
GREYS = ndimage.uniform_filter(np.random.default_rng(0).integers(0, 256, (7, 20, 30), np.uint8), 2)


def expect_curves(result, images, connectivity):
    assert result.status == 0, result.err
    assert set(result.column("file")) == set(images)
    for row in result.rows:
        above = images[row["file"]] > np.float64(row["threshold"])
        size = row["voxels" if above.ndim == 3 else "area"]
        assert (int(size), int(row["euler"])) == (above.sum(), euler_number(above, connectivity))


@pytest.mark.parametrize("device", DEVICES)
def test_images_of_each_depth(device):
    images = {
        "in/a.png": GREYS[0],
        "in/b.png": GREYS[1] * np.uint16(9),
        "in/c.tif": np.where(GREYS[2] > 200, np.nan, GREYS[2] - np.float32(300.5)),
    }
    for path, values in images.items():
        save(path, values)
    result = gpucurve("sweep", "in", "--conn", 4, "--device", device)
    expect_curves(result, images, 1)
    eight_bits, second, third = np.array(result.column("threshold"), float).reshape(3, 256)
    assert eight_bits.tolist() == list(range(256))
    assert second.tolist() == third.tolist()
    assert second.tolist() == list(range(-256, 1792, 8))


def test_a_hot_pixel_does_not_move_the_levels():
    deep = GREYS[0] * np.uint16(9)
    levels = gpucurve("sweep", save("a.png", deep)).column("threshold")
    deep[5, 5] = 65535
    result = gpucurve("sweep", save("a.png", deep))
    assert result.column("threshold") == levels
    expect_curves(result, {"a.png": deep}, 2)


@pytest.mark.parametrize("device", DEVICES)
def test_perimeter_and_surface_are_those_of_other_commands(device):
    files = {"perimeter": save("a.png", GREYS[0]), "surface": write("a.nii", GREYS)}
    for column, command, spacing in ("perimeter", "measure", "2,3"), ("surface", "volume", "2,3,1"):
        shared = (files[column], "--spacing", spacing, "--device", device)
        swept = gpucurve("sweep", *shared, "--columns", column, "--thresholds", "100:200:50")
        measured = gpucurve(command, *shared, "--threshold", 150)
        assert swept.column(column)[1:] == measured.column(column) != [""]
        size = "area" if command == "measure" else "voxels"
        assert swept.column(size)[1:] == measured.column(size)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("conn", "connectivity"), [(6, 1), (26, 3)])
def test_volumes_in_several_slabs(device, conn, connectivity):
    signed = GREYS.astype(np.int16) - 100
    volumes = {"in/a.nii.gz": signed, "in/b.mrc": signed / np.float32(8), "in/c_png": GREYS}
    for path, values in volumes.items():
        write(path, values)
    thin = "from gpucurve.commands import sweep; from gpucurve.sources import volume_reader\n"
    thin += "sweep.SLAB_VOXELS = volume_reader.SLAB_BYTES = 1"
    volumes["in/d.npy"] = np.load(write("in/d.npy", np.tile(GREYS, (3, 1, 1))))
    options = ("--3d", "--conn", conn, "--thresholds", "-20:160:12.5", "--device", device)
    result = gpucurve("sweep", "in", *options, before=thin)
    expect_curves(result, volumes, connectivity)
    assert result.column("threshold")[:2] == ["-20.0", "-7.5"]
    assert len(result.rows) == 4 * 15


def test_a_row_is_what_that_threshold_gives_other_commands():
    save("in/colour.png", data.astronaut()[:99, :99])
    tifffile.imwrite("in/floats.tif", np.round(GREYS[0] / np.float32(255), 1))
    for name, threshold in (("floats.tif", 0.3), ("colour.png", 100)):
        swept = gpucurve("sweep", f"in/{name}", "--thresholds", f"{threshold}:101:101")
        measured = gpucurve("measure", f"in/{name}", "--threshold", threshold)
        for column in ("area", "euler"):
            assert swept.column(column) == measured.column(column) != [""]


def test_a_photograph_is_pointed_here():
    assert "gpucurve sweep" in gpucurve("euler", save("a.png", data.camera())).rows[0]["error"]


def test_a_plot_marks_the_level_of_otsu_without_void():
    pytest.importorskip("matplotlib")
    coins = data.coins().clip(1)
    save("a.png", np.pad(coins, 99))
    assert gpucurve("sweep", "a.png", "--ignore", 0, "--plot", "plot.svg").status == 0
    assert f"Otsu, {threshold_otsu(coins)})" in Path("plot.svg").read_text("utf-8")


def test_the_recipe_from_a_core_to_porosity_and_specific_surface():
    pytest.importorskip("matplotlib")
    page = (ROOT / "docs" / "volumes.md").read_text("utf-8")
    recipe, made = page[page.index("## Recipe") :], {}
    exec(re.search(r"```python\n(.*?)```", recipe, re.DOTALL)[1], made)
    lines = re.findall(r"^gpucurve (.*)", recipe, re.MULTILINE)
    results = [gpucurve(*line.split()) for line in lines]
    assert [result.status for result in results] == [0] * len(lines)

    (row,), solid, disc = results[1].rows, made["solid"], made["disc"]
    assert float(row["fraction"]) == pytest.approx(1 - solid[:, disc].mean(), abs=0.005)
    # The foam before it was blurred, by marching cubes, in a box that lies within the core.
    box = made["field"][:, 30:130, 30:130]
    mesh = mesh_surface_area(*marching_cubes(box, made["level"])[:2])
    assert float(row["specific_surface"]) == pytest.approx(mesh / box.size / 0.01, rel=0.05)
    for column, digits in ("fraction", 3), ("spanning", 3), ("specific_surface", 1):
        assert f"| {float(row[column]):.{digits}f} |" in recipe


def test_a_plot_replaces_only_a_plot():
    pytest.importorskip("matplotlib")
    save("in/$a.png", GREYS[0])
    Path("in/empty.png").touch()
    for _ in range(2):
        assert gpucurve("sweep", "in", "--plot", "plot.png").status == 1
    assert load("plot.png").shape[:2] == (900, 1200)
    assert "--overwrite" in gpucurve("sweep", "in", "--plot", save("other.png")).err
    assert "is an input" in gpucurve("sweep", "in", "--plot", "in/$a.png", "--overwrite").err
    assert np.array_equal(load("in/$a.png"), GREYS[0])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--thresholds 5:1:1", "START:STOP:STEP"),
        ("--threshold 3", "No such option"),
        ("--columns surface", "perimeter for images"),
        ("--plot a.png/b.png", "cannot write"),
    ],
)
def test_wrong_usage(options, cause):
    pytest.importorskip("matplotlib")
    result = gpucurve("sweep", save("a.png"), *options.split())
    assert (result.status, result.out) == (2, "")
    assert cause in result.err
    assert os.listdir() == ["a.png"]
