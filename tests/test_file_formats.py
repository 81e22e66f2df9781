"""The formats of scanners and stores, odd headers, and what outputs keep."""

import bz2
import gzip
import locale
import os
import struct
import sys
import tracemalloc
import zipfile
from pathlib import Path

import h5py
import mrcfile
import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK
import tifffile
import zarr
from PIL import Image, PngImagePlugin

from gpucurve import read_masks, read_volume
from gpucurve.core.errors import ImageError
from gpucurve.files.volumes import stated_ndim
from gpucurve.formats.input_files import input_files
from gpucurve.formats.items import open_item
from gpucurve.formats.picture import Form
from gpucurve.formats.png_batch import gather
from gpucurve.formats.volume import PLAIN_IMAGE, Selection
from gpucurve.formats.volumes import arrays, tiff_writing
from gpucurve.formats.volumes.alignment import Move, alignment
from gpucurve.formats.writing import encode_item
from tests.commands import gpucurve
from tests.opening import find_images, find_volumes, open_volume, read_mark
from tests.test_volume_files import (
    AFFINE,
    BYTES,
    FACTS,
    SPACING,
    VALUES,
    imagej,
    made,
    nifti,
    read,
    refusal,
    save_nrrd,
    slices,
    written,
)

pytestmark = pytest.mark.usefixtures("here")

LABELS = (VALUES % 3).astype(np.uint8)
GREY = Form("uint8", 255)


def patch(path, at, layout, *values):
    with open(path, "r+b") as file:
        file.seek(at)
        file.write(struct.pack(layout, *values))


def by_itk(path, values=VALUES):
    image = SimpleITK.GetImageFromArray(values)
    image.SetSpacing(SPACING[::-1])
    image.SetOrigin((-10, -20, -30))
    SimpleITK.WriteImage(image, path, useCompression=path.endswith(".mha"))


def dicom(folder, places=range(7), tilt=0, series="1.2.3"):
    """The files' names are not in the slices' order, and have no endings."""
    os.makedirs(folder, exist_ok=True)
    before = locale.setlocale(locale.LC_ALL)
    for plane, place in zip(VALUES, places, strict=False):
        image = SimpleITK.GetImageFromArray(plane)
        image.SetSpacing((0.5, 0.6))
        position = f"-10\\{-20 + tilt * place}\\{-30 + 2 * place}"
        tags = {"0020|0032": position, "0020|0037": "1\\0\\0\\0\\1\\0", "0008|0060": "CT"}
        for tag, text in (tags | {"0020|000e": series}).items():
            image.SetMetaData(tag, text)
        writer = SimpleITK.ImageFileWriter()
        writer.KeepOriginalImageUIDOn()
        writer.SetFileName("slice.dcm")
        writer.Execute(image)
        os.rename("slice.dcm", f"{folder}/IM{series[-1]}{place * 5 % 11}")
    # ITK's writer leaves it at "C", and later tests would then read text as ASCII.
    locale.setlocale(locale.LC_ALL, before)


def ome_zarr(path, version=3, values=VALUES[None, None]):
    group = zarr.open_group(path, mode="w", zarr_format=version)
    levels = []
    for name, step in (("s0", 1), ("s1", 2)):
        group.create_array(name, data=values[..., ::step, ::step], chunks=(1, 1, 4, 5, 5))
        scale = [1, 1, 2000, 0.6 * step, 0.5 * step]
        levels.append({"path": name, "coordinateTransformations": [{"scale": scale}]})
    axes = [{"name": "t", "type": "time"}, {"name": "stain", "type": "channel"}]
    units = {"z": "nanometer", "y": "micrometer", "x": "micrometer"}
    axes += [{"name": name, "type": "space", "unit": unit} for name, unit in units.items()]
    described = {"multiscales": [{"axes": axes, "datasets": levels}]}
    group.attrs.update({"ome": described} if version == 3 else described)


def hdf5(path):
    with h5py.File(path, "w") as file:
        mask = file.create_dataset("a/mask", data=VALUES, chunks=(4, 5, 5), compression="gzip")
        mask.attrs["element_size_um"] = SPACING
        file["preview"], file["names"] = VALUES[0], np.array([[[b"liver"]]])


def by_nibabel(kind):
    return lambda path: nibabel.save(kind(VALUES.T.astype(np.int16), AFFINE), path)


# Each name, with how it is written, its unit, and whether it places its voxels in a patient.
OTHERS = {
    "a.mha": (by_itk, "mm", True),
    "a.mhd": (by_itk, "mm", True),
    "a.gipl": (by_itk, "mm", False),
    "series": (dicom, "mm", True),
    "a.mgz": (by_nibabel(nibabel.MGHImage), "mm", True),
    "pair.hdr": (by_nibabel(nibabel.Nifti1Pair), "unknown", True),
    "pair.img.gz": (by_nibabel(nibabel.Nifti1Pair), "unknown", True),
    "analyze.hdr": (by_nibabel(nibabel.AnalyzeImage), "mm", False),
    "spm.hdr": (by_nibabel(nibabel.Spm2AnalyzeImage), "mm", True),
    "a.ome.zarr": (ome_zarr, "um", False),
    "old": (lambda path: ome_zarr(path, 2), "um", False),
    "a.h5": (hdf5, "um", False),
}


class TestOtherFormats:
    @pytest.mark.parametrize("name", OTHERS)
    def test_it_is_found_and_read_and_its_output_has_its_geometry(self, name):
        write, unit, is_placed = OTHERS[name]
        write(name)
        assert len([name for group in find_volumes(["."]) for name in group.names]) == 1
        assert stated_ndim(["."]) == 3
        assert np.array_equal(read(name), VALUES)
        output = written(name, BYTES)
        image = SimpleITK.ReadImage(output)
        assert output == ("out.mha" if name in ("a.mha", "a.mhd") else "out.nrrd")
        assert image.GetSpacing() == pytest.approx(SPACING[::-1])
        assert np.array_equal(SimpleITK.GetArrayFromImage(image), BYTES)
        for path in (name, output):
            with open_volume(path) as volume:
                assert volume.geometry[:2] == (pytest.approx(SPACING), unit)
                assert len(volume.digest()) == 64
        if is_placed or name == "a.gipl":
            assert image.GetOrigin() == pytest.approx((-10, -20, -30))
            assert image.GetDirection() == pytest.approx(np.eye(3).ravel())

    @pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd", "a.mrc", "imagej.tif", "a.ome.tif"])
    @pytest.mark.parametrize("values", [BYTES, VALUES * np.uint32(999)])
    def test_simpleitk_gives_an_output_its_inputs_spacing(self, name, values):
        before, after = map(SimpleITK.ReadImage, (made(name), written(name, values)))
        assert after.GetSpacing() == pytest.approx(before.GetSpacing())

    @pytest.mark.parametrize("name", ["a.mha", "a.mhd", "a.gipl", "a.mgz", "pair.hdr", "a.h5"])
    def test_a_cut_file_is_refused_in_silence(self, name, capfd):
        OTHERS[name][0](name)
        data = input_files(name)[-1]
        os.truncate(data, os.path.getsize(data) * 2 // 3)
        assert "damaged" in str(refusal(name))
        assert capfd.readouterr() == ("", "")

    @pytest.mark.parametrize("other", [b"1 0 0 0\n" * 4, b"MATLAB 7.3".ljust(124) + b"\0\2IM"])
    def test_spms_origin_places_an_analyze_volume_beside_another_matrix(self, other):
        OTHERS["analyze.hdr"][0]("a.hdr")
        patch("a.hdr", 253, "=3h", 3, 4, 5)
        Path("a.mat").write_bytes(other)
        expected = nibabel.Spm2AnalyzeHeader(Path("a.hdr").read_bytes()).get_best_affine()
        image = SimpleITK.ReadImage(written("a.hdr", BYTES))
        assert image.GetOrigin() == pytest.approx(expected[:3, 3] * (-1, -1, 1))

    @pytest.mark.parametrize("values", [BYTES, BYTES[0]], ids=["stack", "image"])
    def test_a_tiff_keeps_its_turn_and_its_place_on_the_stage(self, values):
        count = len(values) if values.ndim == 3 else 1
        stage = {"PositionX": [12.5] * count, "PositionXUnit": ["mm"] * count}
        fields = {"axes": "ZYX"[-values.ndim :], "PhysicalSizeX": 3, "PhysicalSizeY": 4}
        turned = [(274, 3, 1, 3, True)]
        masks = np.uint8(values > 100)
        tifffile.imwrite("a.ome.tif", masks, metadata=fields | {"Plane": stage}, extratags=turned)
        result = gpucurve("clean", "a.ome.tif", "--min-size", 2, *["--3d"] * (values.ndim - 2))
        with tifffile.TiffFile(result.column("output")[0]) as file:
            assert file.pages.first.tags.valueof("Orientation") == 3
            assert file.ome_metadata.count('PositionX="12.5" PositionXUnit="mm"') == count

    @pytest.mark.parametrize(("region", "kept"), [("filled", ["liver", "1"]), ("outside", [])])
    def test_a_filled_segment_keeps_its_name(self, region, kept):
        shell = np.pad(np.pad(np.zeros((2, 2, 2), np.uint8), 1, constant_values=1), 2)
        save_nrrd("a.seg.nrrd", 5 * shell, Segment0_Name="liver", Segment0_LabelValue="5")
        (output,) = gpucurve("segment", "a.seg.nrrd", "--region", region).column("output")
        fields = nrrd.read_header(output)
        assert [
            fields[key] for key in ("Segment0_Name", "Segment0_LabelValue") if key in fields
        ] == kept

    def test_a_changed_byte_in_a_compressed_metaimage(self):
        by_itk("a.mha")
        patch("a.mha", os.path.getsize("a.mha") - 200, "4s", b"junk")
        assert "damaged" in str(refusal("a.mha"))

    @pytest.mark.parametrize("values", [VALUES, VALUES[0]])
    def test_a_metaimage_output_is_ours_until_it_is_edited(self, values):
        image = SimpleITK.GetImageFromArray(values)
        image.SetOrigin((0.1, -1 / 3, 5)[: values.ndim])
        SimpleITK.WriteImage(image, "a.mha")
        output = written("a.mha", np.uint8(values % 3).reshape(-1, 9, 11), facts=TestMarks.SAYING)
        assert SimpleITK.ReadImage(output).GetSize() == image.GetSize()
        assert read_mark(output).replaceable
        assert open_volume(output).slice_at(0).read_as
        painted, moved = SimpleITK.ReadImage(output), SimpleITK.ReadImage(output)
        painted[(0,) * values.ndim] = 9
        moved.SetOrigin((0,) * values.ndim)
        for edited in (painted, moved):
            SimpleITK.WriteImage(edited, output)
            assert not read_mark(output).replaceable
            assert not open_volume(output).slice_at(0).own

    def test_a_missing_library_is_named(self, monkeypatch):
        hdf5("a.h5")
        monkeypatch.setitem(sys.modules, "h5py", None)
        assert 'needs the library h5py; run `pip install ".[formats]"`' in str(refusal("a.h5"))

    def test_choosing_an_array(self):
        hdf5("a.h5")
        with h5py.File("a.h5", "a") as file:
            file["raw"] = np.stack([VALUES, BYTES], axis=-1)
            file["raw"].dims[3].label = "c"
        np.savez("a.npz", mask=VALUES, raw=[VALUES, BYTES])
        zarr.save_group("a.zarr", mask=VALUES, raw=np.stack([VALUES, BYTES]))
        for name in os.listdir():
            assert "mask, raw); choose one with --dataset" in str(refusal(name))
            assert refusal(name, dataset="none").option == "--dataset"
            assert refusal(name, dataset="raw").option == "--channel"
            assert np.array_equal(read(name, dataset="/raw", channel=1), BYTES)

    def test_a_virtual_array_needs_its_files(self):
        os.makedirs("in/parts")
        layout = h5py.VirtualLayout((2, *VALUES.shape), VALUES.dtype)
        with h5py.File("in/parts/b.h5", "w") as part, h5py.File("in/a.h5", "w") as file:
            part["own"] = file["own"] = VALUES
            for at, name in enumerate([".", "parts/b.h5"]):
                layout[at] = h5py.VirtualSource(name, "own", VALUES.shape)
            file.create_virtual_dataset("both", layout)
        assert np.array_equal(read("in/a.h5", dataset="both", channel=1), VALUES)
        os.remove("in/parts/b.h5")
        assert "b.h5 is missing" in str(refusal("in/a.h5", dataset="both", channel=1))

    def test_an_odd_voxel_size_is_no_damage(self):
        with h5py.File("a.h5", "w") as file:
            file.create_dataset("a", data=VALUES).attrs["element_size_um"] = 0.5
        assert np.array_equal(read("a.h5"), VALUES)

    def test_the_labels_of_an_ome_zarr_image(self):
        ome_zarr("a.zarr")
        zarr.open_group("a.zarr/labels", mode="w")
        ome_zarr("a.zarr/labels/cells", values=BYTES[None, None])
        assert np.array_equal(read("a.zarr"), VALUES)
        assert np.array_equal(read("a.zarr", dataset="labels/cells"), BYTES)

    def test_deep_chunks_are_read_in_parts(self, monkeypatch):
        monkeypatch.setattr(arrays, "BLOCK_BYTES", 2**20)
        with h5py.File("a.h5", "w") as file:
            file.create_dataset("a", (300, 256, 256), np.uint8, chunks=(100, 32, 32), fillvalue=1)
        tracemalloc.start()
        total = sum(int(slab.samples.sum()) for slab in open_volume("a.h5").slabs(3))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert (total, peak < 2e6) == (300 * 256 * 256, True)

    def test_dicom_series_that_are_not_plain(self):
        dicom("gap", [0, 1, 2, 4, 5])
        assert "not evenly spaced" in str(refusal("gap"))
        dicom("tilted", tilt=1)
        assert read_volume("tilted", raw=True).spacing == pytest.approx(SPACING)
        geometry = open_volume("tilted").geometry
        assert np.prod(geometry.spacing) * geometry.skew == pytest.approx(np.prod(SPACING))
        dicom("tilted", range(3), series="1.2.4")
        assert refusal("tilted").option == "--dataset"
        assert np.array_equal(read("tilted", dataset="1.2.4"), VALUES[:3])

    def test_every_file_of_an_input_is_known(self):
        for name in ("a.mhd", "pair.hdr", "series"):
            OTHERS[name][0](name)
        assert input_files("a.mhd") == ["a.mhd", "a.raw"]
        assert input_files("pair.img") == ["pair.img", "pair.hdr"]
        assert input_files(made("a.nhdr")) == ["a.nhdr", "a.raw.bz2"]
        assert input_files(made("a.nrrd")) == ["a.nrrd"]
        assert len(input_files("series")) == len(input_files(slices("scan"))) == 7


class TestHeaders:
    @pytest.mark.parametrize("dtype", [np.uint8, np.int16])
    def test_labels_that_went_through_floats(self, dtype):
        for name, values in (("labels.nii", LABELS * 1.0), ("greys.nii", VALUES / 99)):
            nibabel.save(nibabel.Nifti1Image(values.T, AFFINE, dtype=dtype), name)
        floats = nibabel.load("labels.nii").get_fdata().T
        assert not np.array_equal(floats, LABELS)
        assert np.array_equal(read("labels.nii"), LABELS)
        assert np.allclose(read("greys.nii"), nibabel.load("greys.nii").get_fdata().T, atol=1e-5)

    def test_only_rounding_errors_are_removed(self):
        np.save("near.npy", LABELS * np.float32(1.0000002))
        np.save("tiny.npy", LABELS * 1e-9)
        assert np.array_equal(read("near.npy"), LABELS)
        assert np.array_equal(read("tiny.npy"), LABELS * 1e-9)

    def test_a_header_says_labels(self):
        patch(nifti("atlas.nii"), 68, "<h", 1002)
        save_nrrd("a.seg.nrrd", Segment0_Name="liver", Segment0_LabelValue="4")
        names = ("atlas.nii", "a.seg.nrrd", made("a.nii"))
        said = [open_volume(name).slice_at(0).form.says_labels for name in names]
        assert said == [True, True, False]
        assert open_volume("a.seg.nrrd").layout.segments == (("liver", 4),)

    def test_odd_but_sound_files(self):
        patch(nifti("rounded.nii"), 252, "<hhfff", 1, 0, 0, 0.70711, 0.70711)
        patch(nifti("intercept.nii"), 112, "<ff", 1, np.nan)
        header = Path(nifti("padded.nii")).read_bytes()[:348]
        extension = struct.pack("<iii8s", 1, 16, 6, b"remark")
        Path("padded.nii").write_bytes(header + extension + bytes(48) + VALUES.tobytes())
        patch("padded.nii", 108, "<f", 416)
        start = b"NRRD0004\ntype: ushort\nendian: little\ndimension: 3\nsizes: 11 9 7\n"
        voxels = gzip.compress(b"junk" + VALUES.tobytes())
        Path("a.nrrd").write_bytes(start + b"encoding: gz\nbyte skip: -1\n\n" + voxels)
        mrcfile.new("a.map.bz2", VALUES, compression="bzip2").close()
        tiles = {"tile": (4, 16, 16), "volumetric": True, "photometric": "minisblack"}
        tifffile.imwrite("tiled.tif", VALUES, **tiles)
        for name in os.listdir():
            assert np.array_equal(read(name), VALUES), name
            assert np.array_equal(read(written(name, BYTES, keeps_labels=True)), BYTES), name

    @pytest.mark.parametrize(
        ("stored", "span", "imod"),
        [
            (BYTES, (0, 255), (0, 0)),
            (BYTES, (0, 255), (1146047817, 0)),
            (BYTES ^ 128, (-128, 127), (1146047817, 1)),
        ],
    )
    def test_mrc_bytes(self, stored, span, imod):
        mrcfile.write("a.mrc", stored.view(np.int8))
        assert read("a.mrc").dtype == np.int8
        patch("a.mrc", 76, "<ff", *span)
        patch("a.mrc", 152, "<ii", *imod)
        assert np.array_equal(read("a.mrc"), BYTES)

    def test_a_skewed_voxel_has_the_volume_of_its_determinant(self):
        sheared = AFFINE + np.eye(4, k=1) * [0, 0.3, 0.9, 0]
        save_nrrd("a.nrrd", **{"space directions": sheared[:3, :3].T})
        patch(made("a.mrc"), 52, "<fff", 90, 90, 120)
        sizes = {nifti("a.nii", affine=sheared): 0.6, "a.nrrd": 0.6, "a.mrc": 0.6 * 0.75**0.5}
        for name, expected in sizes.items():
            geometry = open_volume(name).geometry
            assert np.prod(geometry.spacing) * geometry.skew == pytest.approx(expected)

    @pytest.mark.parametrize("command", ["volume", "objects"])
    def test_a_ball_under_a_tilted_gantry_has_its_surface(self, command):
        affine = np.eye(4) + np.eye(4, k=1) * [0, 0, 0.7, 0]
        places = np.tensordot(affine[:3, :3], np.mgrid[-28:28, -28:28, -28:28] + 0.5, 1)
        ball = np.uint8(np.linalg.norm(places, axis=0) < 20)
        nibabel.save(nibabel.Nifti1Image(ball, affine), "a.nii")
        (row,) = gpucurve(command, "a.nii").rows
        assert float(row["surface"]) == pytest.approx(4 * np.pi * 20**2, rel=0.005)
        assert float(row["volume"]) == pytest.approx(4 / 3 * np.pi * 20**3, rel=0.005)

    def test_imagejs_centimetres_and_signed_words(self):
        text = "ImageJ=1.54f\nimages=7\nslices=7\nunit=um\nspacing=2\ncf=0\nc0=-32768.0\nc1=1.0\n"
        sizes = {"resolution": (20000, 10000 / 0.6), "resolutionunit": "centimeter"}
        tifffile.imwrite("a.tif", VALUES + 32000, description=text, metadata=None, **sizes)
        values = VALUES.astype(np.int16) - 768
        for name in ("a.tif", written("a.tif", values, keeps_labels=True)):
            assert np.array_equal(read(name), values)
            assert open_volume(name).geometry[:2] == (pytest.approx(SPACING), "um")


class TestBounds:
    def test_headers_that_ask_for_too_much(self):
        start = b"NRRD0004\ntype: uint8\ndimension: 3\nsizes: 2 2 2\nencoding: bzip2\n\n"
        Path("tail.nrrd").write_bytes(start + bz2.compress(bytes(2**20)) * 5000)
        np.save("thin.npy", np.zeros((1, 2**21, 1), bool))
        nrrd.write("wild.nrrd", BYTES, {"spacings": [1e308, 1, 1]})
        with zipfile.ZipFile("long.npz", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(
                "a.npy", b"\x93NUMPY\2\0" + (2**30).to_bytes(4, "little") + bytes(2**25)
            )
        tifffile.imwrite(
            "tile.tif", np.zeros((16, 16), np.uint8), tile=(16, 16), compression="zlib"
        )
        with tifffile.TiffFile("tile.tif", mode="r+") as file:
            for tag in ("TileWidth", "TileLength"):
                file.pages.first.tags[tag].overwrite(2**15)
        tracemalloc.start()
        causes = {name: refusal(name).cause for name in os.listdir()}
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 2e7
        assert "far more voxels" in causes["tail.nrrd"]
        assert "a list" in causes["thin.npy"]
        assert "1e+308" in causes["wild.nrrd"]
        assert "header cannot be read" in causes["long.npz"]
        assert "tiles are far larger" in causes["tile.tif"]

    def test_pages_written_one_at_a_time_are_not_listed_as_series(self, monkeypatch):
        with tifffile.TiffWriter("a.tif") as writer:
            for plane in VALUES:
                writer.write(plane)
        monkeypatch.delattr(tifffile.TiffFile, "series")
        assert np.array_equal(read("a.tif"), VALUES)


class TestPlanes:
    def plane(self, path, **chosen):
        with open_item(path, 2, Selection(**chosen), splits_colours=True) as image:
            assert image.layout.ndim == 2
            return image.slice_at(0).samples

    def test_a_channel_of_an_image(self):
        imagej("pages.tif", BYTES[:3], "CYX")
        tifffile.imwrite("bands.tif", BYTES, photometric="minisblack", planarconfig="separate")
        np.save("a.npy", BYTES)
        for name in os.listdir():
            with pytest.raises(ImageError, match="choose one with --channel"):
                self.plane(name)
        Image.fromarray(np.dstack(BYTES[:3])).save("colours.png")
        for name in os.listdir():
            assert np.array_equal(self.plane(name, channel=2), BYTES[2])

    def test_a_time_point_of_an_image(self):
        imagej("a.tif", BYTES, "TYX")
        assert np.array_equal(self.plane("a.tif", time=4), BYTES[4])
        with pytest.raises(ImageError, match="has 7 pages") as caught:
            self.plane("a.tif")
        assert caught.value.size == (11, 9)
        with pytest.raises(ImageError, match="--time"):
            self.plane("a.tif", channel=0)

    @pytest.mark.parametrize("order", "CF")
    def test_the_first_of_four_axes(self, order):
        np.save("a.npy", np.array([VALUES, BYTES], order=order))
        assert open_volume("a.npy", Selection(0, 0)).channels == 2
        assert np.array_equal(read("a.npy", channel=1), BYTES)
        assert np.array_equal(read("a.npy", time=1), BYTES)
        assert np.array_equal(np.load(written("a.npy", LABELS, channel=1)), LABELS)

    @pytest.mark.parametrize("order", "CF")
    def test_a_short_last_axis_is_the_channels(self, order):
        both = np.array(np.stack([VALUES, BYTES], axis=-1), order=order)
        np.save("a.npy", both)
        np.save("image.npy", np.array(both[0], order=order))
        zarr.save_array("a.zarr", both)
        for name in ("a.npy", "a.zarr"):
            assert "has 2 channels" in str(refusal(name))
            assert np.array_equal(read(name, channel=1), BYTES)
        assert np.array_equal(self.plane("image.npy", channel=1), BYTES[0])

    def test_read_masks_takes_arrays_that_are_images(self):
        for index in range(2):
            np.save(f"{index}.npy", LABELS[index] // 2)
        assert np.array_equal(read_masks(".", foreground="light"), LABELS[:2] // 2)
        np.save("2.npy", LABELS // 2)
        with pytest.raises(ImageError, match=r"2\.npy is a volume"):
            read_masks(".")

    def test_an_array_is_an_image_unless_it_lies_beside_images(self):
        for folder, values in (("alone", BYTES[0]), ("beside", BYTES[0]), ("deep", BYTES)):
            os.mkdir(folder)
            np.save(f"{folder}/a_seg.npy", values)
        Image.fromarray(BYTES[0]).save("beside/a.png")
        found = [each.relative + name for each in find_images(["."]) for name in each.names]
        assert found == ["alone/a_seg.npy", "beside/a.png"]


class TestImageOutputs:
    GEO = (
        (33550, "d", 3, (10, 20, 0)),
        (33922, "d", 6, (0, 0, 0, 500000, 4e6, 0)),
        (34735, "H", 12, (1, 1, 0, 2, 1024, 0, 1, 1, 3072, 0, 1, 32633)),
        (34737, "s", 0, "UTM 33N|"),
    )

    def output_of(self, path, samples=LABELS[:1], form=GREY):
        with open_item(path, 2) as image:
            ((ending, data),) = encode_item(image.layout, samples, form, FACTS)
        Path("out" + ending).write_bytes(data)
        return "out" + ending

    @pytest.mark.parametrize("dtype", ["uint8", "uint16", "uint32"])
    @pytest.mark.parametrize(
        ("options", "sizes"),
        [
            ({"extratags": GEO}, ((20, 10), "m")),
            (
                {"imagej": True, "resolution": (2, 4), "metadata": {"unit": "um"}},
                ((0.25, 0.5), "um"),
            ),
            ({"ome": True, "metadata": {"PhysicalSizeX": 3, "PhysicalSizeY": 4}}, ((4, 3), "um")),
        ],
    )
    def test_a_calibration_is_kept(self, options, sizes, dtype):
        tifffile.imwrite("a.tif", BYTES[0], **options)
        output = self.output_of("a.tif", form=Form(dtype, None))
        assert open_item(output, 2).stated_geometry()[:2] == sizes
        assert read_mark(output).replaceable
        with tifffile.TiffFile("a.tif") as before, tifffile.TiffFile(output) as after:
            assert after.geotiff_metadata == before.geotiff_metadata
            assert after.pages.first.compression == tifffile.COMPRESSION.ADOBE_DEFLATE
            assert np.array_equal(after.asarray(), LABELS[0])

    def test_a_large_image_is_tiled_and_keeps_its_alpha(self, monkeypatch):
        monkeypatch.setattr(tiff_writing, "MOST_UNTILED_PIXELS", 50)
        tifffile.imwrite("a.tif", BYTES[0], extratags=self.GEO)
        samples = np.dstack(BYTES[:4])
        output = self.output_of("a.tif", samples[None], Form("uint8", 255, True, True))
        with tifffile.TiffFile(output) as file:
            assert file.pages.first.is_tiled
            assert np.array_equal(file.asarray(), samples)
        assert read_mark(output).replaceable

    def test_a_sheared_pixel_has_its_true_area(self):
        matrix = (10, 3, 0, 0, 0, -20, 0, 0, *[0] * 7, 1)
        tifffile.imwrite("a.tif", BYTES[0], extratags=[(34264, "d", 16, matrix)])
        assert np.prod(open_item("a.tif", 2).geometry.spacing) == pytest.approx(200)

    def test_dots_an_inch_do_not_count(self):
        tifffile.imwrite("a.tif", BYTES[0], resolution=(600, 600), resolutionunit="inch")
        assert self.output_of("a.tif") == "out.png"


class TestMarks:
    SAYING = FACTS | {"read_as": '["dark",[7]]'}

    @pytest.mark.parametrize(
        "name", ["a.nii", "a.nii.gz", "a.nrrd", "a.mrc", "a.npz", "scan", "a.tiff"]
    )
    def test_a_volume_says_how_to_read_it(self, name):
        form = open_volume(written(made(name), BYTES, facts=self.SAYING)).slice_at(3).form
        assert (form.own, form.read_as) == (True, self.SAYING["read_as"])

    @pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
    def test_an_edited_volume_does_not(self, name):
        output = written(made(name), BYTES, facts=self.SAYING)
        header = nibabel.load(output).header
        for values, affine in ((BYTES, None), (~BYTES, None), (BYTES, AFFINE + np.eye(4, k=3))):
            nibabel.save(nibabel.Nifti1Image(values.T, affine, header), output)
            is_same = values is BYTES and affine is None
            picture = open_volume(output).slice_at(0)
            assert picture.own == bool(picture.read_as) == read_mark(output).replaceable == is_same

    def test_png_files_alone_and_in_a_batch(self):
        for index, facts in enumerate([self.SAYING, self.SAYING, FACTS]):
            ((_, data),) = encode_item(PLAIN_IMAGE, BYTES[index, None], GREY, facts)
            Path(f"{index}.png").write_bytes(data)
        kept, old = PngImagePlugin.PngInfo(), PngImagePlugin.PngInfo()
        kept.add_text("gpucurve", Image.open("0.png").text["gpucurve"])
        old.add_text("gpucurve-as-input", '{"format": 1, "pixels": 0, "as_input": true}')
        Image.fromarray(BYTES[3]).save("3.png", pnginfo=kept)
        Image.fromarray(BYTES[4]).save("4.png", pnginfo=old)
        expected = [(True, self.SAYING["read_as"])] * 2 + [(True, ""), (False, ""), (False, "")]
        names = sorted(os.listdir())
        alone = [open_item(name, 2).slice_at(0) for name in names]
        (batch,), _ = gather([Path(name).read_bytes() for name in names], 99)
        assert [(each.own, each.read_as) for each in alone] == expected
        assert [batch.forms[each][2:] for each in batch.form_of] == expected
        assert len(batch.forms) == 3

    def test_renumbered_slices_are_another_source(self):
        before = open_volume(slices("a")).digest()
        assert open_volume(slices("b")).digest() == before
        assert open_volume(slices("c", pattern="s1{}.png")).digest() != before


class TestOneGrid:
    def grid(self, ours, theirs):
        return alignment(open_volume(ours).layout, open_volume(theirs).layout)

    @pytest.mark.parametrize("codes", ["LPS", "RPS", "SLA", "IPR", "PIL"])
    def test_a_turned_and_cropped_prediction(self, codes):
        orientations = nibabel.orientations
        turn = orientations.ornt_transform(*map(orientations.axcodes2ornt, ("LPS", codes)))
        truth = nibabel.load(made("a.nii"))
        nibabel.save(truth.slicer[1:8, 2:, :6].as_reoriented(turn), "b.nii")
        move, kept = self.grid("b.nii", made("a.nrrd")), np.zeros_like(VALUES)
        kept[:6, 2:, 1:8] = VALUES[:6, 2:, 1:8]
        assert np.array_equal(move(VALUES), read("b.nii"))
        assert np.array_equal(move.undone()(read("b.nii")), kept)
        with pytest.raises(ImageError, match=r"a part of the first.*--ignore-geometry"):
            self.grid("a.nii", "b.nii")

    def test_either_transform_may_match(self):
        image = nibabel.load(made("a.nii"))
        image.set_qform(AFFINE, 1)
        image.set_sform(AFFINE + np.eye(4, k=3) * 7.3, 2)
        nibabel.save(image, "b.nii")
        assert self.grid("a.nii", "b.nii") == Move()

    def test_maps_that_start_elsewhere(self):
        for name, start in (("a.mrc", -20), ("b.mrc", 5)):
            mrcfile.write(name, VALUES, voxel_size=1)
            patch(name, 16, "<i", start)
        with pytest.raises(ImageError, match="origins differ"):
            self.grid("a.mrc", "b.mrc")

    def test_segments_pair_by_name_and_a_cropped_segmentation_is_padded(self):
        labels = np.pad(LABELS, 1)
        names = {"Segment0_Name": "liver", "Segment1_Name": "tumour"}
        values = {"Segment0_LabelValue": "2", "Segment1_LabelValue": "1"}
        corner = {"space origin": [-10.5, -20.6, -32]}
        save_nrrd("p.seg.nrrd", (3 - labels) % 3, **names, **values, **corner)
        save_nrrd("t.seg.nrrd", LABELS, **names, Segment0_LabelValue="1", Segment1_LabelValue="2")
        result = gpucurve("compare", "p.seg.nrrd", "t.seg.nrrd", "--per-label")
        assert list(map(float, result.column("dice"))) == [1, 1]

    def test_segments_are_not_named_where_their_values_are_gone(self):
        save_nrrd("t.seg.nrrd", LABELS, Segment0_Name="liver", Segment0_LabelValue="2")
        for options, segments in ((["--per-label"], (("liver", 2),)), ([], ())):
            gpucurve("clean", "t.seg.nrrd", "--label", 2, "--min-size", 2, "-o", "out", *options)
            assert open_volume("out/t.seg.nrrd").layout.segments == segments

    def test_geotiff_tiles_that_lie_apart(self):
        scale, _, *keys = TestImageOutputs.GEO
        for name, east in (("a.tif", 500000), ("near.tif", 500005), ("far.tif", 500110)):
            corner = (33922, "d", 6, (0, 0, 0, east, 4e6, 0))
            tifffile.imwrite(name, LABELS[0] // 2, extratags=[scale, corner, *keys])
        assert "origins differ" in gpucurve("compare", "far.tif", "a.tif").err
        for given in (["near.tif"], ["--ignore-geometry", "far.tif"]):
            assert list(map(float, gpucurve("compare", *given, "a.tif").column("dice"))) == [1]

    def test_geometry_can_be_ignored(self):
        nifti("p.nii", LABELS // 2, np.eye(4))
        nifti("t.nii", LABELS // 2)
        assert "--ignore-geometry" in gpucurve("compare", "p.nii", "t.nii").err
        result = gpucurve("compare", "p.nii", "t.nii", "--ignore-geometry")
        assert list(map(float, result.column("dice"))) == [1]


def test_the_hdf5_of_itk_has_its_geometry():
    image = SimpleITK.GetImageFromArray(np.uint8(np.arange(60).reshape(3, 4, 5) % 7 == 0))
    image.SetSpacing((0.5, 0.8, 2))
    image.SetOrigin((1, 2, 3))
    image.SetDirection((0, 0, 1, 1, 0, 0, 0, 1, 0))
    SimpleITK.WriteImage(image, "a.h5")
    (row,) = gpucurve("clean", "a.h5", "--min-size", 1, "-o", "out").rows
    cleaned = SimpleITK.ReadImage(row["output"])
    for part in ("GetSpacing", "GetOrigin", "GetDirection"):
        assert getattr(cleaned, part)() == pytest.approx(getattr(image, part)())
