"""Files as microscopes and beamlines leave them: channels in slices, linked arrays, mixed units."""

from pathlib import Path

import nrrd
import numpy as np
import pytest
import tifffile

import gpucurve as library
from tests.commands import gpucurve, save

pytestmark = pytest.mark.usefixtures("here")
ROD = np.zeros((6, 30, 40), np.uint8)
ROD[1:5, 5:10, 5:10] = 255


def calibrated(name, pixels, size, unit):
    sizes = {f"PhysicalSize{axis}": size for axis in "XY"}
    tifffile.imwrite(name, pixels, metadata=sizes | {f"{key}Unit": unit for key in sizes})
    return name


@pytest.mark.parametrize("kind", ["imagej", "ome", "rgb"])
def test_slices_with_channels_are_one_volume(kind):
    Path("in").mkdir()
    for z, plane in enumerate(ROD):
        if kind == "rgb":
            save(f"in/z{z}.png", np.dstack([0 * plane, plane, 0 * plane]))
        else:
            planes = np.stack([0 * plane, plane])
            tifffile.imwrite(f"in/z{z}.tif", planes, metadata={"axes": "CYX"}, **{kind: True})
    (row,) = gpucurve("volume", "in", "--channel", 1).rows
    assert (row["depth"], row["objects"], row["voxels"]) == ("6", "1", "100")
    assert np.array_equal(library.read_volume("in", channel=1).voxels, ROD != 0)
    (row,) = gpucurve("clean", "in", "--3d", "--channel", 1, "--min-size", 50, "-o", "out").rows
    assert np.array_equal(library.read_volume(row["output"]).voxels, ROD != 0)
    np.save("rod.npy", ROD)
    (row,) = gpucurve("objects", "rod.npy", "--3d", "--intensity", "in").rows
    assert (float(row["intensity_mean_0"]), float(row["intensity_mean_1"])) == (0, 255)


def test_the_files_behind_an_hdf5_file_are_inputs():
    h5py = pytest.importorskip("h5py")

    def write(voxels):
        with h5py.File("data.h5", "w") as file:
            file["a"] = voxels

    write(ROD)
    with h5py.File("link.h5", "w") as file:
        file["a"] = h5py.ExternalLink("data.h5", "a")
    with h5py.File("virtual.h5", "w") as file:
        layout = h5py.VirtualLayout(ROD.shape, ROD.dtype)
        layout[:] = h5py.VirtualSource("link.h5", "a", ROD.shape)
        file.create_virtual_dataset("a", layout)
    arguments = "label", "link.h5", "virtual.h5", "-o", "out", "--resume"
    assert gpucurve(*arguments).column("objects") == ["1", "1"]
    write(ROD | np.roll(ROD, 10, 2))
    assert gpucurve(*arguments).column("objects") == ["2", "2"]

    ROD.tofile("voxels.bin")
    with h5py.File("outer.h5", "w") as file:
        file.create_dataset("a", ROD.shape, ROD.dtype, external=[("voxels.bin", 0, ROD.size)])
    assert "is an input" in gpucurve("volume", "outer.h5", "-o", "voxels.bin", "--overwrite").err
    assert Path("voxels.bin").read_bytes() == ROD.tobytes()


def test_other_names_of_tiff_are_found_in_a_folder():
    Path("in").mkdir()
    for name in ("a.ome.btf", "b.tf8", "c.stk"):
        tifffile.imwrite(f"in/{name}", ROD, metadata={"axes": "ZYX"})
    outputs = gpucurve("label", "in", "--3d", "-o", "out").column("output")
    assert outputs == ["out/a.ome.tif", "out/b.tif", "out/c.tif"]
    assert all(np.array_equal(tifffile.imread(each), ROD != 0) for each in outputs)


@pytest.mark.parametrize("space", [{"space dimension": 4}, {"space": "LPST"}], ids=str)
def test_a_time_point_is_written_in_a_space_of_three_dimensions(space):
    sitk = pytest.importorskip("SimpleITK")
    header = {"space directions": np.diag([0.25, 0.5, 2, 1]), "space origin": [1, 2, 3, 0]}
    nrrd.write("a.nrrd", np.stack([ROD, ROD]).T, header | space)
    assert gpucurve("label", "a.nrrd", "--time", 1, "-o", "out").status == 0
    output = sitk.ReadImage("out/a.nrrd")
    assert (output.GetSpacing(), output.GetOrigin()) == ((0.25, 0.5, 2), (1, 2, 3))


def test_a_stack_with_a_depth_is_no_raw_image():
    metadata = {"axes": "ZYX", "unit": "um", "spacing": 2}
    tifffile.imwrite("z.tif", ROD, imagej=True, resolution=(4, 4), metadata=metadata)
    result = gpucurve("objects", save("a.png", ROD[2]), "--intensity", "z.tif")
    assert result.status == 1
    assert "has 6 pages" in result.err


def test_distances_are_in_the_truths_unit():
    predicted = calibrated("a.ome.tif", np.roll(ROD[2], 2, 1), 250, "nm")
    truth = calibrated("b.ome.tif", ROD[2], 0.25, "µm")
    (row,) = gpucurve("compare", predicted, truth, "--spacing", "file", "--scores", "hd,nsd").rows
    assert (row["unit"], row["hd"], row["nsd"]) == ("um", "0.5", "1.0")


def test_plots_take_one_unit_for_all_files():
    pytest.importorskip("matplotlib")
    sizes = (0.1, "µm"), (100, "nm"), (1e-5, "cm")
    paths = [calibrated(f"{at}.ome.tif", ROD[2], *size) for at, size in enumerate(sizes)]
    assert gpucurve("objects", *paths, "--spacing", "file", "--plot", "sizes.svg").status == 0
    assert "D50 = 0.5642" in Path("sizes.svg").read_text("utf-8")
    assert gpucurve("sweep", *paths, "--spacing", "file", "--plot", "curves.svg").status == 0
    picture = Path("curves.svg").read_text("utf-8")
    assert "area (um²)" in picture
    assert "250000" not in picture


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_stored_fraction_is_not_above_itself(dtype):
    votes = (np.random.default_rng(0).integers(0, 11, (6, 20, 30)) / 10).astype(dtype)
    np.save("a.npy", votes)
    wanted = [str((votes > level).sum()) for level in (0.5, 0.6, 0.7, 0.8)]
    curve = gpucurve("sweep", "a.npy", "--3d", "--thresholds", "0.5:0.9:0.1")
    assert curve.column("threshold") == ["0.5", "0.6", "0.7", "0.8"]
    assert curve.column("voxels") == wanted
    assert gpucurve("volume", "a.npy", "--threshold", 0.6).column("voxels") == wanted[1:2]


def test_values_under_a_mask_do_not_count():
    scan = ROD.astype(np.int16)
    scan[:, :2] = -9999
    masked = np.ma.masked_equal(scan, -9999)
    with pytest.raises(ValueError, match="filled"):
        library.measure_volume(masked)
    for harmless in (np.ma.masked_equal(ROD, 0), masked.astype(float).filled(np.nan)):
        assert library.measure_volume(harmless).voxels == 100
