"""The commands on volumes, with files that each format's own library writes and reads."""

import gzip
import os
import pty
import shutil
import signal
from pathlib import Path

import mrcfile
import nibabel
import nrrd
import numpy as np
import pytest
import tifffile
from scipy import ndimage
from skimage.measure import euler_number

from gpucurve import read_masks
from gpucurve.sources.witnesses import Witnesses
from tests.commands import files_under, finish, gpucurve, load, save, start, wait_until
from tests.opening import open_volume
from tests.test_cluster import cluster  # noqa: F401

pytestmark = pytest.mark.usefixtures("here")
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
CUBE = np.ones((3, 3, 3))
SPACING = (2.0, 0.5, 0.25)
# Rotated, mirrored and moved.
AFFINE = np.array([[0, -0.5, 0, 7], [-0.25, 0, 0, -8], [0, 0, 2, 9], [0, 0, 0, 1]])


def shapes():
    """A hollow box, a ring, and specks."""
    mask = np.zeros((12, 20, 70), bool)
    mask[1:8, 2:10, 3:12], mask[3:6, 4:8, 5:9] = True, False
    mask[6, 12:19, 58:68], mask[6, 14:17, 60:66] = True, False
    mask[:, :, 20:50] = np.random.default_rng(0).random((12, 20, 30)) < 0.06
    return mask


MASK = shapes()
NUMBERS, COUNT = ndimage.label(MASK, CUBE)


def without_specks(mask, size=20):
    numbers = ndimage.label(mask, CUBE)[0]
    return mask & (np.bincount(numbers.ravel()) >= size)[numbers]


def write(path, values):
    path = str(path)
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    if ".nii" in path:
        image = nibabel.Nifti1Image(values.T, AFFINE)
        image.header.set_xyzt_units("mm")
        nibabel.save(image, path)
    elif path.endswith((".nrrd", ".nhdr")):
        place = {"space directions": AFFINE[:3, :3].T, "space origin": AFFINE[:3, 3]}
        nrrd.write(path, values, {"space": "left-posterior-superior", **place}, index_order="C")
    elif path.endswith(".mrc"):
        mrcfile.write(path, values, voxel_size=SPACING[::-1])
    elif path.endswith(".npy"):
        np.save(path, np.asfortranarray(values))
    elif path.endswith(".npz"):
        np.savez_compressed(path, mask=values)
    elif path.endswith(".ome.tif"):
        sizes = {f"PhysicalSize{axis}": size for axis, size in zip("ZYX", SPACING, strict=True)}
        tifffile.imwrite(path, values, metadata={"axes": "ZYX", **sizes})
    elif path.endswith(".tif"):
        fields = {"axes": "ZYX", "spacing": SPACING[0], "unit": "um"}
        tifffile.imwrite(path, values, imagej=True, resolution=(4, 2), metadata=fields)
    else:
        # A folder, whose name ends in its slices' format.
        for index, plane in enumerate(values):
            save(f"{path}/s{index + 1}.{path[-3:]}", plane)
    return path


def read(path):
    """The voxels, and what places them."""
    path = str(path)
    if os.path.isdir(path):
        names = sorted(os.listdir(path), key=lambda name: int(name[1:-4]))
        return np.stack([load(f"{path}/{name}") for name in names]), [each[:-4] for each in names]
    if ".nii" in path:
        image = nibabel.load(path)
        return np.asarray(image.dataobj).T, (image.affine.tolist(), image.header.get_xyzt_units())
    if path.endswith((".nrrd", ".nhdr")):
        values, header = nrrd.read(path, index_order="C")
        names = ("space", "space directions", "space origin")
        return values, [np.array(header[name]).tolist() for name in names]
    if path.endswith(".mrc"):
        with mrcfile.open(path) as file:
            return file.data.copy(), file.voxel_size.tolist()
    if path.endswith((".npy", ".npz")):
        return np.load(path)["mask"] if path.endswith("z") else np.load(path), None
    with tifffile.TiffFile(path) as file:
        if file.is_ome:
            pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
            return file.asarray(), [pixels[f"PhysicalSize{axis}"] for axis in "ZYX"]
        fields = file.imagej_metadata
        return file.asarray(), (fields["spacing"], fields["unit"], file.pages.first.resolution)


FILES = ["a.nii.gz", "b.nii", "c.nrrd", "d.nhdr", "e.mrc", "f.npy", "g.npz", "h.tif", "i.ome.tif"]
FOLDERS = ["j_png", "k_tif", "l_bmp"]


def every_format(values):
    return [write(f"in/{name}", values) for name in FILES + FOLDERS]


def contents(folder):
    return {name: Path(folder, name).read_bytes() for name in files_under(folder)}


def expect_outputs(result, inputs, expected):
    assert result.status == 0, result.err
    assert result.column("file") == inputs
    for path, output in zip(inputs, result.column("output"), strict=True):
        assert os.path.basename(output) == os.path.basename(path).replace(".nhdr", ".nrrd")
        values, place = read(output)
        assert np.array_equal(values, expected), output
        assert place == read(path)[1], output


@pytest.mark.parametrize("device", DEVICES)
class TestEveryFormat:
    def test_volume_and_objects(self, device):
        inputs = every_format(MASK * np.uint8(255))
        rows = gpucurve("volume", "in", "--device", device).rows
        assert [row["file"] for row in rows] == inputs
        names = ("depth", "height", "width", "euler", "objects", "cavities", "voxels")
        expected = (*MASK.shape, euler_number(MASK, 3), COUNT, 1, MASK.sum())
        assert {tuple(int(row[name]) for name in names) for row in rows} == {expected}
        units = [*["mm"] * 4, "angstrom", "unknown", "unknown", "um", "um", *["unknown"] * 3]
        assert [row["unit"] for row in rows] == units
        volumes = [MASK.sum() * (1 if unit == "unknown" else 0.25) for unit in units]
        assert [float(row["volume"]) for row in rows] == pytest.approx(volumes)

        listed = gpucurve("objects", "in", "--3d", "--device", device)
        sizes = np.bincount(NUMBERS.ravel())[1:].tolist()
        assert list(map(int, listed.column("voxels"))) == sizes * len(inputs)
        fronts = [box[0].start for box in ndimage.find_objects(NUMBERS)]
        assert list(map(int, listed.column("front"))) == fronts * len(inputs)

    def test_label_with_previews_and_resuming(self, device):
        inputs = every_format(MASK * np.uint8(1))
        command = ("label", "in", "--3d", "--preview", "look", "--device", device)
        first = gpucurve(*command)
        expect_outputs(first, inputs, NUMBERS)
        assert [load(f"look/{name}").shape[:2] for name in files_under("look")] == [(20, 70)] * 12

        resumed = gpucurve(*command, "--resume")
        assert "earlier run: 12" in resumed.err
        assert resumed.rows == first.rows

    def test_clean_keeps_the_values(self, device):
        inputs = every_format(np.where(MASK, 200, 0).astype(np.uint8))
        result = gpucurve("clean", "in", "--3d", "--min-size", 20, "--device", device)
        expect_outputs(result, inputs, without_specks(MASK) * 200)

    def test_clean_per_label(self, device):
        labels = np.where(MASK, 1 + np.arange(70) // 35 * 6, 0).astype(np.uint8)
        inputs = every_format(labels)
        options = ("--per-label", "--min-size", 20, "--max-hole", "all", "--device", device)
        kept = [ndimage.binary_fill_holes(without_specks(labels == each)) for each in (1, 7)]
        expect_outputs(gpucurve("clean", "in", "--3d", *options), inputs, kept[0] + 7 * kept[1])

    def test_cleaned_dark_shapes_are_read_as_their_inputs_were(self, device):
        every_format(~MASK * np.uint8(255))
        dark = ("--foreground", "dark", "--device", device)
        assert gpucurve("clean", "in", "--3d", "--min-size", 20, *dark).status == 0
        voxels = gpucurve("volume", "in_cleaned", *dark).column("voxels")
        assert voxels == [str(without_specks(MASK).sum())] * 12

    def test_dark_shapes_are_filled_and_read_back(self, device):
        inputs = every_format(~MASK * np.uint8(255))
        result = gpucurve("segment", "in", "--3d", "--foreground", "dark", "--device", device)
        filled = ndimage.binary_fill_holes(MASK)
        assert [np.array_equal(read(each)[0] > 0, filled) for each in result.column("output")] == [
            True
        ] * len(inputs)
        assert set(gpucurve("volume", "in_segmented").column("voxels")) == {str(filled.sum())}


def test_many_objects_widen_the_type_or_change_the_format():
    specks = np.zeros((2, 520, 520), np.uint8)
    specks[0, ::2, ::2] = 1
    for name in ("a.nii.gz", "b.mrc", "b.tif", "c_png"):
        write(f"in/{name}", specks)
    result = gpucurve("label", "in", "--3d", "-o", "out")
    assert result.status == 0, result.err
    assert files_under("out") == ["a.nii.gz", "b.mrc.nrrd", "b.tif", "c_png/s1.tif", "c_png/s2.tif"]
    assert read("out/a.nii.gz")[0].max() == nrrd.read("out/b.mrc.nrrd")[0].max() == 260**2
    rows = gpucurve("volume", "out", "--merge-labels").rows
    assert [(row["objects"], row["volume"]) for row in rows] == [
        *[("67600", "16900.0")] * 3,
        ("67600", "67600.0"),
    ]
    assert gpucurve("euler", "out/c_png/s1.tif", "--merge-labels").column("euler") == ["67600"]

    assert gpucurve("label", "in", "--3d", "-o", "out", "--min-size", 2).status == 0
    assert files_under("out") == ["a.nii.gz", "b.mrc", "b.tif", "c_png/s1.png", "c_png/s2.png"]


def test_an_output_is_named_and_compressed_as_its_inputs_name_says():
    write("in/a.nii.gz", MASK * np.uint8(1))
    shutil.copy("in/a.nii.gz", "in/a.nii")
    assert gpucurve("label", "in", "-o", "out").column("output") == ["out/a.nii", "out/a.nii.gz"]
    assert np.array_equal(read("out/a.nii")[0], NUMBERS)
    previewed = gpucurve("label", "in", "-o", "out", "--preview", "look")
    assert all("also maps to a.png" in error for error in previewed.column("error"))


def test_channels_and_time_points():
    values = np.zeros((2, 12, 3, 20, 70), np.uint8)
    values[1, :, 2] = MASK
    os.mkdir("in")
    tifffile.imwrite("in/a.tif", values, imagej=True, metadata={"axes": "TZCYX"})
    nibabel.save(nibabel.Nifti1Image(values.transpose(4, 3, 1, 0, 2), AFFINE), "in/b.nii.gz")
    assert all("--channel" in error for error in gpucurve("volume", "in").column("error"))
    result = gpucurve("label", "in", "--3d", "--channel", 2, "--time", 1, "-o", "out")
    assert result.column("objects") == [str(COUNT)] * 2
    assert np.array_equal(tifffile.imread("out/a.tif"), NUMBERS)
    assert np.array_equal(read("out/b.nii.gz")[0], NUMBERS)
    other = gpucurve("label", "in", "--3d", "--channel", 2, "--time", 0, "-o", "out", "--resume")
    assert other.column("objects") == ["0"] * 2


def test_a_third_value_in_the_last_slice_is_seen():
    values = np.concatenate([MASK, np.zeros((3100, 20, 70), bool), MASK]) * np.uint8(255)
    for third in (1, 127, 128, 254):
        values[-1, :9, :9] = third
        with open_volume(write(f"{third}.nii.gz", values)) as volume:
            witnesses = Witnesses(volume.shape)
            for front, slab in enumerate(volume.slabs(1)):
                witnesses.add(front, slab)
        shown = witnesses.slices()
        assert any((picture.samples == third).any() for picture in shown)


class TestFoldersOfSlices:
    COMMAND = ("label", "scan_png", "--3d", "-o", "out")

    @pytest.fixture(autouse=True)
    def scan(self, here):
        write("scan_png", MASK * np.uint8(255))

    def test_our_tiff_slices_are_read_as_they_were_meant_one_by_one(self):
        write("solid_tif", ~np.eye(20, dtype=bool)[None].repeat(2, 0) * np.uint8(255))
        gpucurve("segment", "solid_tif", "--3d", "--foreground", "light", "-o", "out")
        assert gpucurve("measure", "out").column("area") == ["380"] * 2

    def test_stale_slices_go_and_other_files_stay(self):
        gpucurve(*self.COMMAND)
        Path("out/scan_png/notes.txt").touch()
        os.remove("scan_png/s12.png")
        assert gpucurve(*self.COMMAND, "--resume").column("depth") == ["11"]
        assert len(files_under("out")) == 11 + 1
        assert gpucurve("volume", "out", "--merge-labels").column("depth") == ["11"]

    def test_a_strangers_slice_changes_nothing_without_overwrite(self):
        gpucurve(*self.COMMAND)
        save("out/scan_png/s7.png")
        before = contents("out")
        assert "s7.png exists" in gpucurve(*self.COMMAND, "--min-size", 9).rows[0]["error"]
        assert contents("out") == before
        assert gpucurve(*self.COMMAND, "--overwrite").status == 0
        assert np.array_equal(read("out/scan_png")[0], NUMBERS)
        save("out/scan_png/s13.png")
        assert "s13.png" in gpucurve(*self.COMMAND, "--overwrite").rows[0]["error"]

    def test_a_slice_is_never_replaced(self):
        os.makedirs("by_link")
        os.symlink("../scan_png", "by_link/scan_png")
        os.makedirs("linked/scan_png")
        for name in os.listdir("scan_png"):
            os.symlink(f"../../scan_png/{name}", f"linked/scan_png/{name}")
        write("s1.nii", MASK * np.uint8(1))
        before = contents("scan_png")
        for command in (
            "label scan_png/ -o .",
            "label scan_png -o by_link",
            "label linked -o .",
            "label s1.nii scan_png -o out --preview scan_png",
            "sweep scan_png --plot scan_png/s2.png",
        ):
            result = gpucurve(*command.split(), "--3d", "--overwrite")
            assert result.status != 0
            assert "input" in result.err
            assert {name: contents("scan_png")[name] for name in before} == before

    def test_a_stopped_run_leaves_nothing(self):
        stuck = """
import time
from gpucurve.files import slice_folders
def slowly(path, mode):
    if path.endswith("s6.png"):
        time.sleep(600)
    return open(path, mode)
slice_folders.open = slowly
"""
        process = start(*self.COMMAND, before=stuck)
        wait_until(lambda: list(Path().glob("out/*/s5.png")))
        process.send_signal(signal.SIGTERM)
        assert finish(process).status != 0
        assert os.listdir() == ["scan_png"]


def test_files_are_replaced_only_if_ours_and_untouched():
    for name in "abc":
        write(f"in/{name}.nii.gz", MASK * np.uint8(1))
    gpucurve("label", "in", "-o", "out")
    write("out/a.nii.gz", MASK * np.uint8(9))
    image = nibabel.load("out/b.nii.gz")
    edited = np.asarray(image.dataobj) * np.uint8(0)
    nibabel.save(nibabel.Nifti1Image(edited, image.affine, image.header), "out/b.nii.gz")
    errors = gpucurve("label", "in", "-o", "out").column("error")
    assert ["--overwrite" in error for error in errors] == [True, True, False]
    before = contents("in")
    assert gpucurve("label", "in", "-o", "in", "--overwrite").column("output") == [""] * 3
    assert contents("in") == before


def test_each_file_that_cannot_be_read_gets_its_reason():
    values = MASK * np.uint8(255)
    for name in FILES[:3] + FILES[4:]:
        os.truncate(path := write(f"in/cut_{name}", values), os.path.getsize(path) * 3 // 4)
    header = nibabel.Nifti1Header()
    header.set_data_shape((30000, 30000, 30000))
    Path("in/huge.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(4)))
    np.save("in/pickle.npy", np.array([{}]))
    Path("in/store.zarr").mkdir()
    Path("in/store.zarr/zarr.json").touch()
    os.makedirs("dicom/series")
    Path("dicom/series/IM0001").write_bytes(bytes(128) + b"DICM")
    Path("data.h5").write_bytes(b"\x89HDF\r\n")
    tifffile.imwrite("few.tif", values, imagej=True)
    with tifffile.TiffWriter("series.ome.tif") as file:
        for _ in range(2):
            file.write(values, metadata={"axes": "ZYX"})
    reasons = (
        ["damaged"] * 8
        + ["promises"]
        + ["pickled", "damaged", "DICOM", "damaged", "'axes': 'ZYX'", "series"]
    )
    for command in (["volume"], ["label", "--3d"], ["sweep", "--3d"]):
        result = gpucurve(*command, "in", "dicom", "data.h5", "few.tif", "series.ome.tif")
        assert result.status == 1
        for reason, row in zip(reasons, result.rows, strict=True):
            assert reason in row["error"], row["file"]


def test_the_limit_is_on_a_slice_unless_the_volume_is_held():
    write("a.nii", MASK * np.uint8(1))
    assert gpucurve("volume", "a.nii", "--max-pixels", 1400).status == 0
    assert "--max-pixels" in gpucurve("volume", "a.nii", "--max-pixels", 1399).rows[0]["error"]
    assert "--max-pixels" in gpucurve("objects", "a.nii", "--max-pixels", 1400).rows[0]["error"]


@pytest.mark.parametrize(
    ("command", "way_out"),
    [
        ("measure scans", "use `gpucurve volume`"),
        ("objects a.npy", "pass --3d"),
        ("measure a.tif scans/a.nii.gz", "`gpucurve volume`"),
        ("segment scans --close-gaps 1", "--close-gaps"),
    ],
)
def test_commands_for_images_point_to_those_for_volumes(command, way_out):
    for name in ("scans/a.nii.gz", "a.npy", "a.tif"):
        write(name, MASK * np.uint8(1))
    result = gpucurve(*command.split())
    assert result.status != 0
    assert all(way_out in error for error in result.column("error") or [result.err])


def test_a_long_volume_shows_its_slices():
    write("long.nii", MASK * np.uint8(1))
    ours, theirs = pty.openpty()
    before = "import termios; termios.tcsetwinsize(2, (24, 100))\n"
    before += "from gpucurve.sources import streams; streams.PROGRESS_SECONDS = 0"
    assert start("volume", "long.nii", stdout=theirs, stderr=theirs, before=before).wait(60) == 0
    assert "12/12" in os.read(ours, 2**16).decode()


def test_workers_inherit_the_libraries():
    for index in range(4):
        write(f"in/{index}.nii.gz", np.tile(MASK, (4, 8, 4)) * np.uint8(1))
    watch = "import os, sys\nsys.addaudithook(lambda event, about: event == 'import' and "
    watch += "os.write(2, f'<{about[0]}>'.encode()))"
    for command in ("volume", "label"):
        imported = gpucurve(command, "in", "--workers", 2, "--device", "cpu", before=watch).err
        assert imported.count("<nibabel.volumeutils>") == imported.count("<numba>") == 1
        assert "<tifffile>" not in imported


def test_a_sparse_mask_takes_little_of_the_memory_budget():
    sparse = np.zeros((40, 256, 256), np.uint8)
    sparse[5:30, 99:109, 99:109] = 1
    write("in/a.npy", sparse)
    write("in/b.npy", np.random.default_rng(0).integers(0, 2, sparse.shape, np.uint8))
    watch = """
import os
from gpucurve.batch.budget import Budget
original = Budget.hold
Budget.hold = lambda self, needed: os.write(2, b"%d " % needed) and original(self, needed)
"""
    options = ("--3d", "--min-size", 9, "--workers", 1, "--device", "cpu", "-q")
    held = gpucurve("objects", "in", *options, before=watch).err.split()
    _, for_sparse, _, for_noise = map(int, held)
    assert for_noise >= 20 * sparse.size
    assert for_sparse < for_noise / 20


def test_a_sheared_grid_has_smaller_voxels():
    directions = [[2, 0, 0], [0, 1, 0], [0, 3, 4]]
    nrrd.write("a.nrrd", np.pad(CUBE, 1).astype(np.uint8), {"space directions": directions})
    (row,) = gpucurve("volume", "a.nrrd").rows
    assert float(row["volume"]) == pytest.approx(27 * np.linalg.det(directions))


def test_a_cluster_equals_a_local_run(cluster):  # noqa: F811
    cluster.add_workers(1)
    every_format(MASK * np.uint8(255))
    for command in ("volume in", "sweep in --3d --thresholds 0:2:1"):
        remote = gpucurve(*command.split(), "--cluster", cluster.file)
        assert (0, remote.out) == gpucurve(*command.split())[:2]
    result = gpucurve("label", "in", "--3d", "--cluster", cluster.file)
    expect_outputs(result, result.column("file"), NUMBERS)
    assert len(result.rows) == 12


def test_read_masks_says_how_to_load_a_volume():
    for path in (write("in/a.nii.gz", np.uint8(MASK)), "in"):
        with pytest.raises(ValueError, match=r"a\.nii\.gz is a volume.*pass it to read_volume"):
            read_masks(path)
