"""Images in formats for volumes give what the same masks give as PNG."""

import gc
import os
import shutil

import h5py
import mrcfile
import nibabel
import nrrd
import numpy as np
import pytest
import rasterio
import SimpleITK
import zarr

from gpucurve import read_mask, read_masks
from gpucurve.batch import planning
from gpucurve.formats.items import open_item
from tests.commands import EMULATING, LARGE_JOB, files_under, gpucurve, save
from tests.test_file_formats import dicom
from tests.test_polygon_commands import run

FILLED = np.pad(np.ones((20, 24), np.uint8), [(4, 6), (5, 11)])
MASK = FILLED.copy()
MASK[9, 9] = 0
SIZES = (0.5, 0.25)


@pytest.fixture(autouse=True)
def in_one_process(here, monkeypatch):
    monkeypatch.setattr(planning, "FORK_SECONDS", 100)
    monkeypatch.setattr(gc, "freeze", lambda: None)


def by_itk(path, mask):
    image = SimpleITK.GetImageFromArray(mask)
    image.SetSpacing(SIZES[::-1])
    image.SetOrigin((3, 4))
    SimpleITK.WriteImage(image, path)


def with_thin_axis(axis):
    def write(path, mask):
        sizes = np.insert(SIZES[::-1], axis, 999)
        nibabel.save(nibabel.Nifti1Image(np.expand_dims(mask.T, axis), np.diag([*sizes, 1])), path)

    return write


def ome_zarr(path, mask):
    group = zarr.open_group(path, mode="w", zarr_format=2)
    group.create_array("0", data=mask)
    steps = [{"scale": SIZES}, {"translation": (4, 3)}]
    axes = [{"name": name, "type": "space", "unit": "micrometer"} for name in "yx"]
    levels = [{"path": "0", "coordinateTransformations": steps}]
    group.attrs["multiscales"] = [{"axes": axes, "datasets": levels}]


def hdf5(path, mask):
    with h5py.File(path, "w") as file:
        file.create_dataset("mask", data=mask).attrs["element_size_um"] = SIZES


WRITERS = {
    "a.nii.gz": by_itk,
    "a.nrrd": by_itk,
    "a.mha": by_itk,
    "nnunet.nii.gz": with_thin_axis(2),
    "coronal.nii": with_thin_axis(1),
    "sagittal.nii": with_thin_axis(0),
    "plain.nrrd": lambda path, mask: nrrd.write(path, mask.T, {"spacings": SIZES[::-1]}),
    "a.ome.zarr": ome_zarr,
    "a.h5": hdf5,
    "a.mrc": lambda path, mask: mrcfile.write(path, mask.astype("i1"), voxel_size=(0.25, 0.5, 1)),
}


def write(folder, name, mask=MASK):
    os.makedirs(folder, exist_ok=True)
    WRITERS[name](f"{folder}/{name}", mask)
    return f"{folder}/{name}"


def distances(line):
    result = run(f"compare {line} --scores all")
    return [float(result.rows[0][name]) for name in ("hd95", "assd", "nsd")]


@pytest.mark.parametrize("name", WRITERS)
def test_it_is_an_image_with_its_headers_pixel_size(name):
    moved, stem = np.roll(MASK, 3, 0), name.partition(".")[0]
    path = write("truth", name)
    write("predicted", name, moved)
    save("p.png", moved > 0), save(f"pngs/{stem}.png", moved > 0), save("t.png", MASK > 0)
    expected = pytest.approx(distances("p.png t.png --spacing 0.5,0.25"))
    assert distances("predicted truth") == expected
    assert distances("pngs truth") == expected
    assert float(run("measure truth").rows[0]["area"]) == MASK.sum() / 8
    assert run(f"objects {path}").column("touches_border") == ["false"]
    assert run(f"objects {path} --3d").column("touches_border") == ["true"]
    assert run("euler pngs --within truth").column("error") == [""]
    assert np.array_equal(read_mask(path), MASK)
    assert np.array_equal(read_masks("truth"), [MASK])

    for line in ("clean truth --clear-border --max-hole all -o a", "segment truth -o b"):
        (output,) = run(line).column("output")
        with open_item(path, 3) as before, open_item(output, 3) as after:
            assert before.shape == after.shape
        with open_item(output, 2) as image:
            assert image.geometry.spacing == SIZES
            assert np.array_equal(image.slice_at(0).samples, FILLED)
        run(f"compare {output} {path}")
        assert "kept from an earlier run: 1" in run(line + " --resume").err


def test_a_zarr_images_output_lies_where_it_does():
    (output,) = run(f"label {write('in', 'a.ome.zarr')}").column("output")
    image = SimpleITK.ReadImage(output)
    assert (image.GetSpacing(), image.GetOrigin()) == (SIZES[::-1], (3, 4))


def test_one_dicom_image_and_a_series():
    dicom("one", [0]), dicom("series")
    (name,) = os.listdir("one")
    for path in ("one", f"one/{name}"):
        assert "depth" not in run(f"euler {path} --threshold 9").rows[0]
    assert run("euler series --threshold 9").column("depth") == ["7"]


def test_images_are_aligned_by_their_headers():
    image = nibabel.load(write("in", "nnunet.nii.gz"))
    nibabel.save(image.slicer[::-1], "flipped.nii")
    assert run("compare flipped.nii in/nnunet.nii.gz").column("dice") == ["1.0"]
    assert "--ignore-geometry" in run(f"compare flipped.nii {write('in', 'a.nii.gz')}", 1).out


def test_a_networks_archives_pair_with_flat_truths():
    write("truth", "nnunet.nii.gz"), os.mkdir("predicted")
    np.savez("predicted/nnunet.npz", softmax=np.float32([[1 - MASK], [MASK]]))
    assert run("compare predicted truth --merge-labels").column("dice") == ["1.0"]
    assert "depth" not in run("euler predicted --channel 1").rows[0]


def test_each_side_is_judged_by_its_own_array():
    with h5py.File("a.h5", "w") as file:
        file["guess"], file["truth"], file["raw"] = FILLED, MASK, MASK * 7
    both = "compare a.h5 a.h5 --dataset guess --truth-dataset truth"
    assert run(both).column("holes_error") == ["1"]
    both = "objects a.h5 --dataset truth --intensity a.h5 --intensity-dataset raw"
    assert run(both).column("intensity_mean") == ["7.0"]


def test_one_slice_among_volumes_asks():
    write("in", "a.nii.gz")
    nibabel.save(nibabel.Nifti1Image(np.dstack([MASK] * 3), np.eye(4)), "in/b.nii")
    for line in ("objects in", "compare in in", "sweep in --thresholds 0:1:1"):
        first, second = run(line, 1).column("error")
        assert ("--3d" in first, second) == (True, "")
        run(line + " --3d")


def test_one_among_other_images_keeps_its_format_and_shows_its_unit():
    paths = f"{save('b.png')} {write('in', 'a.nii.gz')}"
    assert run(f"measure {paths}").column("unit") == ["", "mm"]
    run(f"label {paths} -o out")
    assert files_under("out") == ["a.nii.gz", "b.png"]


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_large_job(device):
    shutil.copytree(write("in", "a.ome.zarr"), "in/b.ome.zarr")
    shutil.copy(write("in", "coronal.nii"), "in/d.nii")
    options = ("--max-hole", "all", "--device", device, "-o", "out")
    result = gpucurve("clean", "in", *options, before=LARGE_JOB + EMULATING)
    assert result.column("holes_filled") == ["1"] * 4
    assert run("measure out").column("area") == ["60.0"] * 4


@pytest.mark.parametrize("name", ["nnunet.nii.gz", "a.ome.zarr", "a.h5"])
@pytest.mark.parametrize("other", ["z.png", "z.npy"])
def test_another_image_in_its_folder_does_not_hide_it(name, other):
    path = write("in", name)
    save("in/z.png", MASK > 0) if other == "z.png" else np.save("in/z.npy", MASK)
    result = run("measure in")
    assert result.column("file") == [path, f"in/{other}"]
    assert [float(area) for area in result.column("area")] == [MASK.sum() / 8, MASK.sum()]
    assert result.column("unit")[0]
    assert run("compare in in --scores all").column("unit")[0]
    assert np.array_equal(read_masks("in"), [MASK] * 2)
    run("clean in --max-hole all -o out")
    assert run("euler out").column("euler") == ["1"] * 2


def test_beside_a_png_of_its_name_it_keeps_its_format():
    write("in", "a.nii.gz"), save("in/a.png", MASK > 0)
    assert run("label in -o out").column("output") == ["out/a.nii.gz", "out/a.png"]


def test_an_archive_of_the_same_name_does_not_hide_it():
    write("truth", "nnunet.nii.gz"), write("predicted", "nnunet.nii.gz")
    np.savez("predicted/nnunet.npz", softmax=np.float32([[1 - MASK], [MASK]]))
    assert [bool(error) for error in run("measure predicted", 1).column("error")] == [False, True]
    assert all(
        "--predicted-suffix" in each for each in run("compare predicted truth", 1).column("error")
    )
    assert run("compare predicted truth --predicted-suffix .nii.gz").column("dice") == ["1.0"]


def test_volumes_among_images_are_named():
    save("in/a.png", MASK > 0)
    nibabel.save(nibabel.Nifti1Image(np.dstack([MASK] * 3), np.eye(4)), "in/b.nii")
    result = run("objects in")
    assert result.column("file") == ["in/a.png"]
    assert result.err.count("1 (in/b.nii); for volumes, pass --3d") == 1
    os.mkdir("in/deeper"), zarr.save_array("in/deeper/c.zarr", np.stack([MASK] * 3))
    with pytest.warns(UserWarning, match=r"left out, as not images: in/b\.nii, in/deeper/c\.zarr"):
        assert np.array_equal(read_masks("in"), [MASK])


def test_numbered_images_that_pass_for_previews_are_named():
    for at in range(2):
        save(f"in/z{at}.png", MASK > 0), np.save(f"in/z{at}.npy", np.stack([MASK] * 3))
    assert "share their names: 2 (in/z0.png, in/z1.png)" in run("volume in").err


def test_arrays_and_unread_files_among_images_are_named_but_sidecars_are_not():
    for folder in ("in", "in/cellpose", "in/stack"):
        save(f"{folder}/a.png", MASK > 0)
    np.save("in/cellpose/a_seg.npy", {"masks": MASK}), np.save("in/a.npy", MASK)
    np.save("in/stack/b.npy", np.stack([MASK] * 20))
    MASK.tofile("in/c.raw"), MASK.tofile("in/d.czi")
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(MASK), "in/e.mhd")
    result = run("euler in")
    assert len(result.rows) == 4
    assert "left out, as not images: 3 (in/c.raw, in/d.czi, in/stack/b.npy)" in result.err


@pytest.mark.parametrize("axis", [0, 2])
@pytest.mark.parametrize("ending", ["h5", "zarr"])
def test_a_stores_short_axis_may_be_channels(ending, axis):
    def store(stem, planes):
        path, array = f"{stem}.{ending}", np.stack(planes, axis)
        hdf5(path, array) if ending == "h5" else zarr.save_array(path, array)
        return path

    save("m.png", MASK > 0)
    np.save("raw.npy", np.stack([MASK * 7, MASK * 3]))
    raw, soft = store("raw", [MASK * 7, MASK * 3]), np.float32(0.1 + 0.8 * MASK)
    rows = [run(f"objects m.png --intensity {path}").rows for path in (raw, "raw.npy")]
    assert rows[0] == rows[1]
    scores = store("soft", [1 - soft, soft])
    assert run(f"compare {scores} m.png --merge-labels").column("dice") == ["1.0"]
    np.save("deep.npy", np.stack([MASK] * 3, axis))
    assert run(f"compare {store('deep', [MASK] * 3)} deep.npy").column("tunnels") == ["1"]


@pytest.mark.parametrize(("axis", "count"), [(0, 3), (2, 3), (0, 20)])
@pytest.mark.parametrize("path", ["a.h5", "a.zarr"])
def test_channel_picks_a_plane_of_a_store(path, axis, count):
    array = np.stack([MASK] + [FILLED] * (count - 1), axis)
    hdf5(path, array) if path == "a.h5" else zarr.save_array(path, array)
    for channel, plane in enumerate([MASK, FILLED]):
        save("t.png", plane > 0)
        assert run(f"measure {path} --channel {channel}").column("holes") == [str(1 - channel)]
        (row,) = run(f"euler {path} --channel {channel}").rows
        assert (row["euler"], "depth" in row) == (str(channel), False)
        assert run(f"compare {path} t.png --channel {channel}").column("dice") == ["1.0"]
        (output,) = run(f"clean {path} --channel {channel} --min-size 1 -o o{channel}").column(
            "output"
        )
        assert np.array_equal(read_mask(output), plane)
    assert f"has {count} channels" in run(f"measure {path} --channel {count}", 1).out
    assert "only one channel" in run(f"euler {path} --channel 1 --3d", 1).out


def test_channel_never_picks_a_slice_of_a_stated_depth():
    deep = np.stack([MASK] * 3)
    with h5py.File("sized.h5", "w") as file:
        file.create_dataset("a", data=deep).attrs["element_size_um"] = (2, 1, 1)
    zarr.create_array("named.zarr", data=deep, dimension_names=["z", "y", "x"])
    zarr.save_array("both.zarr", np.stack([deep] * 2))
    for path in ("sized.h5", "named.zarr"):
        assert "only one channel" in run(f"euler {path} --channel 1", 1).out
    assert run("euler both.zarr --channel 1").column("depth") == ["3"]


def test_separate_dicom_images_are_told_the_way_out():
    dicom("in", [0, 1])
    for name, new in zip(os.listdir("in"), "ab", strict=True):
        os.rename(f"in/{name}", f"in/{new}.dcm")
    assert "FOLDER/*.dcm" in gpucurve("measure", "in").err
    assert run("measure in/a.dcm in/b.dcm --threshold 9").column("error") == [""] * 2


@pytest.mark.parametrize(
    ("steps", "crs", "differing"),
    [
        ((10, 0, 0, 10), "EPSG:32633", "orientations"),
        ((-10, 0, 0, -10), "EPSG:32633", "orientations"),
        ((8.660254, 5, 5, -8.660254), "EPSG:32633", "orientations"),
        ((10, 3, 0, -10), "EPSG:32633", "orientations"),
        ((10, 0, 0, -10), "+proj=laea +lat_0=52 +lon_0=10 +datum=WGS84", "coordinate systems"),
        ((10, 0, 0, -10), "+proj=moll +datum=WGS84", "coordinate systems"),
        ((10, 1e-9, -1e-9, -10), None, ""),
    ],
)
def test_geotiffs_with_one_origin(steps, crs, differing):
    for path, (a, b, d, e), system in [("t.tif", (10, 0, 0, -10), 32633), ("p.tif", steps, crs)]:
        placing = rasterio.Affine(a, b, 5e5, d, e, 4e6)
        with rasterio.open(path, "w", "GTiff", 40, 30, 1, system, placing, "uint8") as file:
            file.write(MASK, 1)
    for pair in ("p.tif t.tif", "t.tif p.tif"):
        (error,) = run(f"compare {pair}", int(bool(differing))).column("error")
        assert not differing or (
            f"the {differing} differ" in error and "--ignore-geometry" in error
        )
    for line in ("p.tif p.tif", "p.tif t.tif --ignore-geometry"):
        assert run(f"compare {line}").column("dice") == ["1.0"]
