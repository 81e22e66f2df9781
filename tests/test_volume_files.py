"""Volumes written by each format's own library are read right, and written back to overlay."""

import bz2
import gzip
import os
import pickle
import subprocess
import sys
import tracemalloc
from pathlib import Path

import mrcfile
import nibabel
import nrrd
import numpy as np
import pytest
import tifffile
from PIL import Image

from gpucurve.core.errors import ImageError
from gpucurve.files.volumes import stated_ndim
from gpucurve.formats.items import open_item
from gpucurve.formats.picture import Form
from gpucurve.formats.volume import PLAIN_IMAGE, Selection
from gpucurve.formats.volumes import numpy_files
from gpucurve.formats.volumes.alignment import Move, alignment
from gpucurve.formats.writing import encode_item
from tests.opening import find_volumes, open_volume, read_mark

pytestmark = pytest.mark.usefixtures("here")

VALUES = np.random.default_rng(0).integers(0, 1000, (7, 9, 11)).astype(np.uint16)
BYTES = VALUES.astype(np.uint8)
AFFINE = np.array([[-0.5, 0, 0, 10], [0, -0.6, 0, 20], [0, 0, 2, -30], [0, 0, 0, 1]])
SPACING = (2, 0.6, 0.5)
LPS = {
    "space": "left-posterior-superior",
    "space directions": np.diag(SPACING[::-1]),
    "space origin": [-10, -20, -30],
}
IMAGEJ = {"imagej": True, "resolution": (2, 1 / 0.6)}
OME_SIZES = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.6, "PhysicalSizeZ": 2}
FACTS = {"kind": "labels", "source": "a b"}


def nifti(path, values=VALUES, affine=AFFINE, kind=nibabel.Nifti1Image, order="<"):
    image = kind(values.T, affine, kind.header_class(endianness=order), dtype=values.dtype)
    image.header.set_xyzt_units("mm")
    nibabel.save(image, path)
    return path


def mrc(path, values=VALUES, **options):
    with mrcfile.new(path, values, **options) as file:
        file.voxel_size = SPACING[::-1]
        file.header.origin = (1, 2, 3)


def imagej(path, values=VALUES, axes="ZYX", **options):
    metadata = {"axes": axes, "spacing": 2, "unit": "micron"}
    tifffile.imwrite(path, values, metadata=metadata, **IMAGEJ, **options)


def ome(path, values=VALUES, axes="ZYX"):
    tifffile.imwrite(path, values, photometric="minisblack", metadata={"axes": axes, **OME_SIZES})


def slices(folder, values=VALUES, pattern="s{}.png"):
    os.makedirs(folder, exist_ok=True)
    for index, plane in enumerate(values):
        Image.fromarray(plane).save(os.path.join(folder, pattern.format(index + 1)))
    return folder


def save_nrrd(path, values=VALUES, **fields):
    nrrd.write(path, values, {**LPS, **fields}, index_order="C")


# Each name, with how it is written and its unit.
FILES = {
    "a.nii": (nifti, "mm"),
    "a.nii.gz": (nifti, "mm"),
    "two.nii.gz": (lambda path: nifti(path, kind=nibabel.Nifti2Image), "mm"),
    "big.nii": (lambda path: nifti(path, order=">"), "mm"),
    "further.nii": (lambda path: nifti(path, VALUES[None]), "mm"),
    "a.nrrd": (save_nrrd, "mm"),
    "a.seg.nrrd": (lambda path: save_nrrd(path, VALUES.astype(">u2"), encoding="raw"), "mm"),
    "a.nhdr": (lambda path: save_nrrd(path, encoding="bzip2"), "mm"),
    "a.mrc": (mrc, "angstrom"),
    "big.mrc": (lambda path: mrc(path, VALUES.astype(">u2")), "angstrom"),
    "a.map.gz": (lambda path: mrc(path, compression="gzip"), "angstrom"),
    "a.npy": (lambda path: np.save(path, VALUES), None),
    "fortran.npy": (lambda path: np.save(path, np.asfortranarray(VALUES, ">u2")), None),
    "a.npz": (lambda path: np.savez_compressed(path, mask=VALUES, spacing=SPACING), None),
    "fortran.npz": (lambda path: np.savez(path, np.asfortranarray(VALUES[None])), None),
    "a.tiff": (lambda path: tifffile.imwrite(path, VALUES, compression="zlib"), None),
    "imagej.tif": (imagej, "um"),
    "one_page.tif": (lambda path: imagej(path, truncate=True, byteorder=">"), "um"),
    "a.ome.tif": (ome, "um"),
    "scan": (slices, None),
    "tiffs": (lambda path: slices(path, pattern="{:03}.tif"), None),
}


def made(name):
    FILES[name][0](name)
    return name


def read(path, thickness=3, threads=1, max_pixels=2**31, **chosen):
    with open_volume(path, Selection(**chosen), max_pixels) as volume:
        samples = np.concatenate([slab.samples for slab in volume.slabs(thickness, threads)])
        return samples.reshape(volume.shape + samples.shape[2:])


def refusal(path, **options):
    with pytest.raises(ImageError) as caught:
        read(path, **options)
    return caught.value


def require_aligned(one, other):
    assert alignment(one.layout, other.layout) == Move()


def spacing_of(path):
    with open_item(path, 2) as image:
        return image.stated_geometry()


def written(
    name, values, palette=None, as_colours=False, keeps_labels=False, facts=FACTS, **chosen
):
    form = Form("uint8" if as_colours else values.dtype.name, None, as_colours)
    if palette is not None:
        form = form._replace(palette=palette.tobytes())
    with open_volume(name, Selection(**chosen)) as volume:
        like = pickle.loads(pickle.dumps(volume.layout))
    files = encode_item(like, values, form, facts, keeps_labels)
    for ending, data in files:
        Path("out" + ending).parent.mkdir(exist_ok=True)
        Path("out" + ending).write_bytes(data)
    return "out" if like.format == "slices" else "out" + files[0][0]


class TestReading:
    @pytest.mark.parametrize("name", FILES)
    def test_values_and_spacing(self, name):
        unit = FILES[name][1]
        with open_volume(made(name)) as volume:
            assert (volume.shape, volume.decoded_bytes, volume.notes) == (VALUES.shape, 198, ())
            assert volume.geometry.unit == (unit or "unknown")
            assert volume.geometry.spacing == (pytest.approx(SPACING) if unit else None)
            for threads in (1, 3):
                slabs = list(volume.slabs(3, threads))
                assert [len(slab.samples) for slab in slabs] == [27, 27, 9]
                assert np.array_equal(slabs[1].samples, VALUES[3:6].reshape(27, 11))
            picture = volume.slice_at(5)
            assert (picture.white, picture.own, picture.samples.dtype) == (65535, False, np.uint16)
            assert np.array_equal(picture.samples, VALUES[5])
        assert np.array_equal(read(name), VALUES)
        assert refusal(name, max_pixels=98).option == "--max-pixels"
        assert refusal(name, channel=1).option == "--channel"

    @pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd", "a.mrc", "a.npz", "imagej.tif"])
    def test_the_content_decides(self, name):
        os.rename(made(name), "scan.bin")
        assert np.array_equal(read("scan.bin"), VALUES)

    def test_scaling(self):
        image = nibabel.Nifti1Image(VALUES.T, AFFINE)
        image.header.set_slope_inter(0.5, -1024)
        nibabel.save(image, "ct.nii")
        assert read("ct.nii").dtype == np.float32
        assert np.array_equal(read("ct.nii"), VALUES / 2 - 1024)
        assert np.array_equal(nibabel.load(written("ct.nii", BYTES)).get_fdata().T, BYTES)

    def test_fortran_order_in_several_passes(self, monkeypatch):
        monkeypatch.setattr(numpy_files, "GATHERED_BYTES", 800)
        monkeypatch.setattr(numpy_files, "_READ_BYTES", 500)
        assert np.array_equal(read(made("fortran.npy"), 2), VALUES)

    def test_channels_and_times(self):
        both = np.stack(
            [[VALUES + 10 * time + channel for channel in range(2)] for time in range(3)]
        )
        nifti("a.nii.gz", both.swapaxes(0, 1))
        imagej("a.tif", both.swapaxes(1, 2), "TZCYX")
        imagej("one_page.tif", both.swapaxes(1, 2), "TZCYX", truncate=True)
        ome("a.ome.tif", both, "TCZYX")
        kinds = ["list", "domain", "domain", "domain", "time"]
        nrrd.write("a.nrrd", np.moveaxis(both, 1, -1), {"kinds": kinds}, index_order="C")
        for name in os.listdir():
            assert np.array_equal(read(name, channel=1, time=2), both[2, 1])
            assert refusal(name, time=0).option == "--channel"
            assert "--time, from 0 to 2" in str(refusal(name, channel=0, time=3))

    def test_channels_are_not_slices(self):
        nine = np.zeros((9, 5, 6), np.uint8)
        imagej("a.tif", nine, "CYX")
        ome("a.ome.tif", nine, "CYX")
        for name in os.listdir():
            assert refusal(name).option == "--channel"
            assert read(name, channel=8).shape == (1, 5, 6)
        tifffile.imwrite("plain.tif", np.zeros((40, 5, 6), np.uint8), imagej=True)
        assert read("plain.tif").shape == (40, 5, 6)

    @pytest.mark.parametrize("parts", [VALUES, (VALUES[:2], VALUES[2:])])
    def test_only_plain_series_are_joined(self, parts):
        for name in ("a.tif", "a.ome.tif"):
            with tifffile.TiffWriter(name) as writer:
                for part in parts:
                    writer.write(part, photometric="minisblack")
        assert np.array_equal(read("a.tif"), VALUES)
        assert "OME series" in str(refusal("a.ome.tif"))

    def test_nrrd_skips_and_units(self):
        Path("a.raw").write_bytes(b"a line\nabc" + BYTES.tobytes())
        Path("a.bz2").write_bytes(b"a line\n" + bz2.compress(b"abc" + BYTES.tobytes()))
        start = "NRRD0004\ntype: uchar\ndimension: 3\nsizes: 11 9 7\nspacings: 1 2 3\n"
        start += 'units: "µm" "µm" "µm"\n'
        for rest in (
            "encoding: raw\nline skip: 1\nbyte skip: 3\ndata file: a.raw",
            "encoding: raw\nbyte skip: -1\ndata file: a.raw",
            "encoding: bz2\nline skip: 1\nbyte skip: 3\ndata file: a.bz2",
        ):
            Path("a.nhdr").write_text(start + rest, encoding="utf-8")
            assert np.array_equal(read("a.nhdr"), BYTES)
        for name in ("a.nhdr", written("a.nhdr", BYTES)):
            assert open_volume(name).geometry[:2] == ((3, 2, 1), "um")

    def test_memory_does_not_grow_with_depth(self):
        nifti("deep.nii.gz", np.zeros((400, 256, 256), np.uint8))
        tracemalloc.start()
        count = sum(1 for _ in open_volume("deep.nii.gz").slabs(4))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert (count, peak < 4e6) == (100, True)

    def test_the_digest_covers_detached_voxels(self):
        before = open_volume(made("a.nhdr")).digest()
        header = Path("a.nhdr").read_bytes()
        save_nrrd("a.nhdr", VALUES + 1, encoding="bzip2")
        Path("a.nhdr").write_bytes(header)
        assert open_volume("a.nhdr").digest() != before

    def test_libraries_are_imported_when_needed(self):
        code = "import sys, gpucurve.formats.volumes; print(*sys.modules)"
        root = Path(__file__).parent.parent
        modules = subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True).split()
        assert not {"nibabel", "nrrd", "mrcfile", "tifffile", "numba"} & set(modules)


class TestRefusals:
    @pytest.mark.parametrize("name", [name for name in FILES if "." in name and name != "a.nhdr"])
    @pytest.mark.parametrize("share", [0.1, 0.6])
    def test_a_cut_file(self, name, share):
        os.truncate(made(name), int(os.path.getsize(name) * share))
        assert refusal(name).cause

    @pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd", "a.map.gz"])
    def test_a_bad_checksum(self, name):
        data = bytearray(Path(made(name)).read_bytes())
        data[-6] ^= 1
        Path(name).write_bytes(data)
        assert "damaged" in str(refusal(name))

    @pytest.mark.parametrize("pack", [bytes, gzip.compress])
    def test_a_header_that_promises_too_much(self, pack):
        header = nibabel.Nifti1Header()
        header.set_data_shape((30000, 30000, 30000))
        Path("a.nii").write_bytes(pack(header.binaryblock + bytes(100)))
        with pytest.raises(ImageError, match="promises more"):
            open_volume("a.nii")

    def test_arrays_that_are_no_volume(self):
        np.save("cells_seg.npy", {"masks": VALUES})
        np.save("six.npy", np.zeros((2,) * 6))
        np.save("complex.npy", VALUES * 1j)
        np.savez("two.npz", image=VALUES, mask=VALUES)
        assert "pickled" in str(refusal("cells_seg.npy"))
        assert "(2, 2, 2, 2, 2, 2)" in str(refusal("six.npy"))
        assert "not real numbers" in str(refusal("complex.npy"))
        assert "image, mask" in str(refusal("two.npz"))

    @pytest.mark.parametrize(
        ("name", "start", "way"),
        [
            ("a.czi", b"ZISRAWFILE", "OME-TIFF"),
            ("a.raw", bytes(99), "fromfile"),
            ("a.nii.gz", b"version https://git-lfs.github.com/spec/v1", "git lfs"),
        ],
    )
    def test_other_files_get_a_way_out(self, name, start, way):
        Path(name).write_bytes(start)
        assert way in refusal(name).remedy


class TestFolders:
    TWELVE = np.arange(12, dtype=np.uint8).repeat(6).reshape(12, 2, 3)

    @pytest.mark.parametrize("pattern", ["scan_2024.{}.png", "z{}.5.png", "{}_of_12.bmp"])
    def test_numbers(self, pattern):
        assert np.array_equal(read(slices("scan", self.TWELVE, pattern)), self.TWELVE)
        os.remove("scan/" + pattern.format(11))
        assert f"between {pattern.format(10)} and {pattern.format(12)}" in str(refusal("scan"))

    def test_two_channels_are_not_taken_for_a_gap(self):
        for channel in (0, 1):
            slices("scan", pattern=f"z{{}}_c{channel}.png")
        assert "several numbers vary from z1_c0.png to z7_c1.png" in str(refusal("scan"))

    def test_one_odd_file_is_left_out_by_name(self):
        Image.new("RGB", (4, 4)).save(slices("scan") + "/s_spr.bmp")
        assert np.array_equal(read("scan"), VALUES)
        assert "s_spr.bmp" in open_volume("scan").notes[0]
        Image.new("RGB", (4, 4)).save("scan/other.png")
        assert "other.png and s_spr.bmp" in str(refusal("scan"))

    @pytest.mark.parametrize("threads", [1, 3])
    def test_a_bad_slice_is_named(self, threads):
        Image.new("L", (4, 4)).save(slices("scan") + "/s4.png")
        assert "slice s4.png: it is 4×4 8-bit grey" in str(refusal("scan", threads=threads))
        os.truncate("scan/s3.png", 60)
        assert "slice s3.png: the file is damaged" in str(refusal("scan", threads=threads))

    @pytest.mark.parametrize("swapped", [39, 1])
    def test_a_slice_with_a_palette_of_its_own(self, swapped):
        os.mkdir("scan")
        for index in range(40):
            image = Image.fromarray(np.uint8([[1, 0] if index == swapped else [0, 1]]))
            image.putpalette([255, 0, 0, 0, 0, 0] if index == swapped else [0, 0, 0, 255, 0, 0])
            image.save(f"scan/{index}.png")
        slabs = list(open_volume("scan").slabs(7))
        assert len({slab.is_colour for slab in slabs}) == 1
        assert all((slab.rgb()[..., 0] == [0, 255]).all() for slab in slabs)

    def test_opaque_slices_may_lack_alpha(self):
        slices("scan", np.zeros((4, 2, 3, 3), np.uint8))
        Image.new("RGBA", (3, 2)).save("scan/s4.png")
        slabs = list(open_volume("scan").slabs(3))
        assert [slab.alpha[:, 0].tolist() for slab in slabs] == [[255] * 6, [0, 0]]


class TestFinding:
    def found(self, *paths, skip=()):
        groups = find_volumes(paths, skip)
        return [(each.folder + name, each.relative) for each in groups for name in each.names]

    def test_a_tree(self):
        for folder in ("in/scan10", "in/scan2", "in/scan2/made", "in/out"):
            slices(folder)
        os.mkdir("in/stacks")
        for number in (1, 2):
            imagej(f"in/stacks/{number}.tif")
            nifti(f"in/case{number}.nii.gz")
            Image.new("L", (2, 2)).save(f"in/case{number}.png")
        assert self.found("in", skip=["in/out"]) == [
            *[(f"in/{name}", "") for name in ("case1.nii.gz", "case2.nii.gz", "scan2", "scan10")],
            *[(f"in/stacks/{name}", "stacks/") for name in ("1.tif", "2.tif")],
        ]

    def test_paths_that_are_volumes_keep_their_names(self):
        os.mkdir("empty")
        paths = [made("scan") + "/", made("imagej.tif"), made("tiffs"), "empty", slices("007")]
        assert self.found(*paths) == [(path, "") for path in (*paths[:-1], "./007")]

    def test_each_volume_is_listed_once(self):
        os.mkdir("in")
        for name in (
            "a.ccp4",
            "a.raw",
            "b.hdr",
            "b.img",
            "c.czi",
            "d.raw",
            "e.raw",
            "1.dcm",
            "2.dcm",
        ):
            Path("in", name).touch()
        Path("in/f.mhd").write_text("NDims = 3\nElementDataFile = e.raw\n")
        os.makedirs("in/g.zarr/0")
        names = ["a.ccp4", "b.hdr", "c.czi", "d.raw", "f.mhd", "g.zarr"]
        assert [path for path, _ in self.found("in")] == ["in", *(f"in/{name}" for name in names)]

    def test_a_loop_of_links(self):
        os.mkdir("in")
        nifti("in/a.nii")
        os.symlink(".", "in/again")
        assert [bool(group.error) for group in find_volumes(["in"])] == [False, True]
        assert stated_ndim(["in"]) == 3

    def test_only_volumes(self):
        os.makedirs("in/below")
        Path("in/notes.txt").touch()
        assert stated_ndim(["in"]) is None
        nifti("in/below/a.nii.gz")
        assert stated_ndim(["in", made("a.mrc")]) == 3
        assert stated_ndim(["in", made("a.npy")]) is None
        slices("in/below")
        assert stated_ndim(["in"]) is None


class TestAlignment:
    def test_one_grid_in_three_formats(self):
        one, *others = (open_volume(made(name)) for name in ("a.nii", "a.nrrd", "a.npy"))
        for other in others:
            require_aligned(one, other)
        assert one.geometry.origin == others[0].geometry.origin == (10, 20, -30)

    @pytest.mark.parametrize(
        ("values", "affine", "named"),
        [
            (VALUES[1:], AFFINE, "shapes differ: 7×9×11 and 6×9×11"),
            (VALUES, AFFINE * [1, 1, 1.01, 1], "spacings differ: 2×0.6×0.5 mm and 2.02×0.6×0.5 mm"),
            (VALUES, AFFINE + np.eye(4, k=1) / 4, "orientations differ: LPS and LPS tilted"),
            (
                VALUES,
                AFFINE + np.eye(4, k=3) / 4,
                r"origins differ: .10, 20, -30. mm and .10.25, 20,",
            ),
        ],
    )
    def test_differences(self, values, affine, named):
        with pytest.raises(ImageError, match=named):
            require_aligned(open_volume(made("a.nii")), open_volume(nifti("b.nii", values, affine)))

    def test_an_sform_that_disagrees_with_pixdim(self):
        image = nibabel.load(made("a.nii"))
        image.set_sform(AFFINE * [2, 2, 2, 1])
        image.header.set_zooms(SPACING[::-1])
        nibabel.save(image, "b.nii")
        with pytest.raises(ImageError, match=r"2×0\.6×0\.5 mm and 4×1\.2×1 mm by the sform"):
            require_aligned(open_volume("a.nii"), open_volume("b.nii"))

    def test_origins_that_are_rounded_or_not_stated(self):
        moved = nifti("b.nii", VALUES, AFFINE + np.eye(4, k=3) / 100)
        require_aligned(open_volume(made("a.nii")), open_volume(moved))
        mrcfile.write("plain.mrc", VALUES, voxel_size=SPACING[::-1])
        require_aligned(open_volume(made("a.mrc")), open_volume("plain.mrc"))


class TestWriting:
    @pytest.mark.parametrize("name", FILES)
    @pytest.mark.parametrize("values", [VALUES > 500, BYTES, VALUES, VALUES * np.int32(999)])
    def test_an_output_has_its_inputs_grid_and_our_mark(self, name, values):
        path = written(made(name), values)
        assert np.array_equal(read(path), values)
        with open_volume(name) as before, open_volume(path) as after:
            require_aligned(before, after)
            assert after.geometry.spacing == pytest.approx(before.geometry.spacing)
            assert after.geometry.unit == before.geometry.unit
            if before.layout.format == "MRC" and values.itemsize == 4:
                assert path == f"out{before.layout.suffix}.nrrd"
            else:
                assert after.layout[:2] == before.layout[:2]
                assert after.geometry[2:] == before.geometry[2:]
            assert after.slice_at(1).own
        if path != "out":
            assert read_mark(path, "labels").replaceable
            assert read_mark(path).facts.get("source") == "a b"
            assert not read_mark(path, "mask").replaceable
            assert not read_mark(name).replaceable
            os.truncate(path, os.path.getsize(path) * 3 // 4)
            assert read_mark(path) == (False, {})

    def test_each_formats_own_library_reads_it(self):
        for name in ("a.nii.gz", "big.nii", "two.nii.gz", "further.nii"):
            before, after = nibabel.load(made(name)), nibabel.load(written(name, BYTES))
            assert np.array_equal(after.affine, before.affine)
            assert after.shape == before.shape
            assert np.array_equal(np.squeeze(after.dataobj).T, BYTES)
        values, fields = nrrd.read(written(made("a.nhdr"), BYTES), index_order="C")
        assert np.array_equal(values, BYTES)
        assert all(np.array_equal(fields[name], LPS[name]) for name in LPS)
        assert mrcfile.validate(written(made("big.mrc"), BYTES))
        assert np.array_equal(mrcfile.read("out.mrc"), BYTES)
        assert np.array_equal(np.load(written(made("a.npz"), BYTES))["mask"], BYTES)
        with tifffile.TiffFile(written(made("imagej.tif"), BYTES)) as file:
            assert (file.imagej_metadata["slices"], file.imagej_metadata["spacing"]) == (7, 2)
        assert sorted(os.listdir(written(made("scan"), BYTES))) == sorted(os.listdir("scan"))

    @pytest.mark.parametrize("name", ["a.nii", "a.nrrd", "a.npz", "a.tiff", "imagej.tif", "a.mrc"])
    @pytest.mark.parametrize("dtype", [np.int16, np.int64, np.float16, np.float32, np.float64])
    def test_types(self, name, dtype):
        kept = read(written(made(name), VALUES.astype(dtype), keeps_labels=True))
        assert np.array_equal(kept, VALUES)
        if name == "a.mrc" and dtype in (np.int64, np.float64):
            assert kept.dtype == np.int16  # MRC has no 64-bit types.
        elif dtype == np.float16:
            assert kept.dtype in (np.float16, np.float32)
        else:
            assert kept.dtype == dtype
        assert read(written(name, (VALUES % 99).astype(np.int32))).itemsize == 1

    def test_an_edited_output_is_not_ours(self):
        image = nibabel.load(written(made("a.nii.gz"), BYTES))
        nibabel.save(nibabel.Nifti1Image(BYTES.T // 2, None, image.header), "edited.nii.gz")
        assert open_volume("edited.nii.gz").mark
        assert read_mark("edited.nii.gz") == (False, {})

    def test_names_of_labels_stay_only_with_their_labels(self):
        save_nrrd("a.seg.nrrd", Segment0_Name="liver")
        kept = nrrd.read_header(written("a.seg.nrrd", BYTES, keeps_labels=True))
        assert kept["Segment0_Name"] == "liver"
        assert "Segment0_Name" not in nrrd.read_header(written("a.seg.nrrd", BYTES))

    @pytest.mark.parametrize("name", ["imagej.tif", "a.ome.tif", "scan", "a.nii", "a.nrrd"])
    def test_palettes_and_colours(self, name):
        colours = VALUES * np.uint32(16001)
        after = open_volume(written(made(name), colours, as_colours=True))
        assert np.array_equal(after.slice_at(2).colours, colours[2])
        if name not in ("a.nii", "a.nrrd"):
            palette = np.random.default_rng(1).integers(0, 256, (256, 3), np.uint8)
            after = open_volume(written(name, BYTES, palette))
            assert np.array_equal(after.slice_at(2).rgb(), palette[BYTES[2]])

    def test_bmp_slices_stay_bmp_and_jpeg_slices_become_tiff(self):
        assert np.array_equal(read(written(slices("a", BYTES, "{}.bmp"), BYTES)), BYTES)
        assert os.path.exists("out/1.bmp")
        os.rename("out", "bmp")
        assert np.array_equal(read(written(slices("b", BYTES, "{}.jpg"), BYTES)), BYTES)
        assert read_mark("out/1.tif").replaceable

    def test_a_label_map_past_16_bits(self):
        labels = VALUES[0] * np.int32(999)
        Path("a.tif").write_bytes(
            encode_item(PLAIN_IMAGE, labels[None], Form("int32", None), FACTS)[0][1]
        )
        assert np.array_equal(tifffile.imread("a.tif"), labels)
        assert np.array_equal(Image.open("a.tif"), labels)
        assert read_mark("a.tif", "labels").replaceable


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({**IMAGEJ, "metadata": {"unit": "\\u00B5m"}}, ((0.6, 0.5), "um")),
        ({**IMAGEJ, "metadata": {"unit": "=1+1"}}, ((0.6, 0.5), "unknown")),
        ({"ome": True, "metadata": {**OME_SIZES, "PhysicalSizeYUnit": "nm"}}, ((6e-4, 0.5), "um")),
        ({"resolution": (100, 200), "resolutionunit": "centimeter"}, ((0.005, 0.01), "cm")),
        ({"resolution": (600, 600), "resolutionunit": "inch"}, ((1 / 600, 1 / 600), "inch")),
        ({"resolution": (72, 72), "resolutionunit": "inch"}, None),
        ({"resolution": (28.3465, 28.3465), "resolutionunit": "centimeter"}, None),
        ({"imagej": True}, None),
        ({"ome": True}, None),
        ({}, None),
    ],
)
def test_the_calibration_of_an_image(options, expected):
    tifffile.imwrite("a.tif", BYTES[0], **options)
    if expected:
        assert spacing_of("a.tif")[:2] == (pytest.approx(expected[0]), expected[1])
    else:
        with pytest.raises(ImageError, match="--spacing"):
            spacing_of("a.tif")


def test_a_pngs_resolution_is_no_calibration():
    Image.fromarray(BYTES[0]).save("a.png", dpi=(600, 600))
    with pytest.raises(ImageError, match="--spacing"):
        spacing_of("a.png")


def test_the_layers_of_a_segmentation():
    directions = np.vstack([[np.nan] * 3, LPS["space directions"]])
    fields = {"kinds": ["list", *["domain"] * 3], "space directions": directions}
    fields |= {"Segment0_Name": "liver", "Segment0_Layer": "0", "Segment1_Layer": "1"}
    fields |= {"Segment1_Name": "tumour", "Segment1_Color": "1 0 0"}
    save_nrrd("a.seg.nrrd", np.stack([BYTES, BYTES // 2], axis=-1), **fields)
    assert refusal("a.seg.nrrd").option == "--channel"
    assert np.array_equal(read("a.seg.nrrd", channel=1), BYTES // 2)
    fields = nrrd.read_header(written("a.seg.nrrd", BYTES, channel=1, keeps_labels=True))
    assert np.array_equal(fields["space directions"], directions[1:])
    assert (fields["Segment0_Name"], fields["Segment0_Color"]) == ("tumour", "1 0 0")
    assert (fields["Segment0_Layer"], "Segment1_Name" in fields) == ("0", False)


def test_one_time_point_of_a_nifti_is_written_as_a_volume():
    written(nifti("a.nii", np.stack([VALUES, VALUES])), BYTES, time=1)
    assert np.array_equal(nibabel.load("out.nii").dataobj, BYTES.T)


def test_an_image_is_a_volume_of_one_slice():
    nifti("a.nii", BYTES[0])
    nrrd.write("a.nrrd", BYTES[0], {"spacings": [1, 2]}, index_order="C")
    np.save("a.npy", BYTES[0])
    Image.fromarray(BYTES[0]).save("a.png")
    for name in ("a.nii", "a.nrrd", "a.npy", "a.png", slices("alone", BYTES[:1])):
        assert np.array_equal(read(name), BYTES[:1])
        assert np.array_equal(read(written(name, BYTES[1:2])), BYTES[1:2])


def test_ome_planes_in_another_file_are_not_left_out():
    ome("a.ome.tif")
    xml = tifffile.tiffcomment("a.ome.tif").replace('SizeZ="7"', 'SizeZ="14"')
    other = (
        '<TiffData FirstZ="7" IFD="0" PlaneCount="7"><UUID FileName="b.ome.tif">urn:uuid:1</UUID>'
    )
    xml = xml.replace("</Pixels>", other + "</TiffData></Pixels>")
    tifffile.tiffcomment("a.ome.tif", xml.encode())
    assert "page for each slice" in str(refusal("a.ome.tif"))
