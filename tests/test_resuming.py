"""Outputs of earlier versions and folders of slices: kept if still right, and never mixed."""

import json
import os
import shutil
import sys
from pathlib import Path

import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image, PngImagePlugin

from gpucurve.core.errors import ImageError
from gpucurve.files import slice_folders
from gpucurve.formats.items import open_item
from gpucurve.formats.marks import make_mark
from gpucurve.formats.picture import Form
from gpucurve.formats.png_format import read_contents
from gpucurve.formats.writing import encode_samples
from tests.commands import RING, files_under, gpucurve, load, save

pytestmark = pytest.mark.usefixtures("here")
# Gives marks the checksum of readings that version 0.2 gave them.
EARLIER = "from gpucurve.reading import folder; folder.EDITION = 0\n"
# Version 0.2 took all labels of a map as one mask.
MERGING = """
from gpucurve.commands.shared.inputs import Inputs
files = Inputs.files
Inputs.files = lambda self: files(self, label_maps="merged")
"""
# Its marks did not say how to read an output that is in its input's values.
AS_INPUT = """
from gpucurve.batch.original import Original
from gpucurve.batch.sink import Sink
facts_of = Sink.facts_of
Original.stated = lambda *_: {}
Sink.facts_of = lambda *given: facts_of(*given) | {"as_input": True}
"""
NOT_WRITING = "from gpucurve.batch.sink import Sink; Sink.write = None"
CELLS = np.pad(np.uint8([[1, 2, 3]]).repeat(6, 0).repeat(6, 1), 6)


def stamps(folder):
    return {name: os.stat(Path(folder, name))[1::7] for name in files_under(folder)}


def pixels(path):
    with open_item(path, 3) as volume:
        return next(volume.slabs(99)).samples


def has_attributes():
    try:
        os.setxattr(".", "user.test", b"")
    except (OSError, AttributeError):
        return False
    return True


def write_volumes(folder, plane):
    import mrcfile
    import nrrd

    volume = np.stack([plane] * 3)
    for index in range(3):
        save(f"{folder}/slices/s{index}.png", plane)
    nibabel.save(nibabel.Nifti1Image(volume.T, np.diag([1, 2, 3, 1.0])), f"{folder}/a.nii.gz")
    nrrd.write(f"{folder}/b.nhdr", volume.T)
    mrcfile.write(f"{folder}/c.mrc", volume.astype(np.int16))
    tifffile.imwrite(f"{folder}/d.tif", volume, photometric="minisblack")
    np.savez(f"{folder}/e.npz", volume)


def write_images(folder, plane):
    save(f"{folder}/a.png", plane)
    calibration = {"resolution": (2, 2), "metadata": {"unit": "um"}}
    tifffile.imwrite(f"{folder}/b.tif", plane, imagej=True, **calibration)


@pytest.mark.parametrize("write", [write_images, write_volumes])
def test_an_earlier_versions_output_is_kept_only_if_still_right(write):
    write("in/masks", np.minimum(CELLS, 1))
    write("in/cells", CELLS)
    run = ("label", "in", "-o", "out", "--preview", "look", *["--3d"] * (write is write_volumes))
    assert set(gpucurve(*run, before=EARLIER + MERGING).column("objects")) == {"1"}
    before = stamps("out/masks"), stamps("look/masks")

    result = gpucurve(*run, "--resume")
    assert (result.status, f"earlier run: {len(result.rows) // 2}" in result.err) == (0, True)
    assert (stamps("out/masks"), stamps("look/masks")) == before
    assert {pixels(f"out/cells/{name}").max() for name in files_under("out/cells")} == {3}
    if has_attributes():
        assert gpucurve(*run, "--resume", before=NOT_WRITING).out == result.out


@pytest.mark.parametrize("write", [write_images, write_volumes])
@pytest.mark.parametrize(
    ("plane", "options", "is_kept"),
    [
        (np.uint8(CELLS > 0) * 255, ["--foreground", "dark"], False),
        (np.uint8([0, 255, 255, 128])[CELLS], ["--per-label", "--ignore", 128], False),
        (np.uint8([0, 1, 2, 255])[CELLS], ["--per-label", "--ignore", 255], False),
        (CELLS, ["--per-label"], True),
        (np.minimum(CELLS, 1), [], True),
    ],
)
def test_an_earlier_output_is_kept_only_if_it_reads_back_alike(write, plane, options, is_kept):
    write("in/all", plane)
    Path("in/all/e.npz").unlink(missing_ok=True)
    in_3d = ["--3d"] * (write is write_volumes)
    run = ("clean", "in", "--min-size", 2, *options, *in_3d, "-o")
    assert gpucurve(*run, "out", before=EARLIER + AS_INPUT).status == 0
    before = stamps("out")
    assert gpucurve(*run, "out", "--resume").status == gpucurve(*run, "new").status == 0
    assert {stamps("out")[name] == stamp for name, stamp in before.items()} == {is_kept}
    resumed, fresh = (gpucurve("volume" if in_3d else "measure", name) for name in ("out", "new"))
    assert (resumed.status, resumed.out.replace("out/", "new/")) == (0, fresh.out)


def test_an_earlier_output_that_lies_elsewhere_is_replaced():
    for shift, more in ((0, {"before": EARLIER}), (9, {})):
        affine = np.eye(4) + np.eye(4, k=3) * shift
        nibabel.save(nibabel.Nifti1Image(np.uint8([RING, RING]), affine), "a.nii")
        gpucurve("label", "a.nii", "-o", "out", "--resume", **more)
        assert np.array_equal(nibabel.load("out/a.nii").affine, affine)


def test_an_array_has_no_mark_and_is_kept_if_it_is_the_same():
    np.save("a.npy", np.stack([RING] * 3))
    gpucurve("label", "a.npy", "--3d", "-o", "out")
    assert "earlier run: 1" in gpucurve("label", "a.npy", "--3d", "-o", "out", "--resume").err


def test_paper_and_ink_as_version_0_2_wrote_them():
    ink = np.pad(RING, 9)
    save("in/a.png", ~ink)
    old = Image.fromarray(ink.astype(np.uint8))
    old.putpalette([255, 255, 255, 0, 0, 0, 255, 0, 0])
    os.mkdir("out")
    old.save("out/a.png", bits=8)
    options = "foreground=dark min_size=2"
    facts = {"kind": "cleaned mask", "options": options, "reading": "dark", "folder": 0}
    mark = make_mark(read_contents(Path("out/a.png").read_bytes()).compressed, facts)
    text = PngImagePlugin.PngInfo()
    text.add_text("gpucurve-as-input", json.dumps(json.loads(mark) | {"as_input": True}))
    old.save("out/a.png", bits=8, pnginfo=text)
    # The mark comes directly after the header.
    data = Path("out/a.png").read_bytes()
    palette, marked, image = (data.index(name) - 4 for name in (b"PLTE", b"tEXt", b"IDAT"))
    if palette < marked:
        data = data[:palette] + data[marked:image] + data[palette:marked] + data[image:]
    Path("out/a.png").write_bytes(data)

    assert gpucurve("measure", "out").column("area") == [str(ink.sum())]
    cleaning = ("--min-size", 2, "--foreground", "dark")
    assert gpucurve("clean", "in", *cleaning, "-o", "out", "--resume").status == 0
    assert np.array_equal(load("out/a.png") == 0, ink)


class TestSlices:
    RUN = ("label", "in", "--3d", "-o", "out")

    def write(self, *numbers):
        shutil.rmtree("in", ignore_errors=True)
        for number in numbers:
            save(f"in/v/s{number}.png")

    def test_renumbered_or_fewer_are_made_again(self):
        for numbers in ((0, 1, 2), (1, 2, 3), (1, 2)):
            self.write(*numbers)
            assert gpucurve(*self.RUN, "--resume").status == 0
            assert files_under("out/v") == [f"s{number}.png" for number in numbers]

    def test_other_inputs_outputs_stay(self):
        import nrrd

        self.write(0, 1, 2)
        stack = np.uint8([RING] * 3)
        tifffile.imwrite("in/v/all.tif", stack, photometric="minisblack")
        nrrd.write("in/v.nrrd", stack)
        for paths in (["in"], ["in/v"]):
            assert gpucurve("label", *paths, "--3d", "-o", "out").status == 0
            assert {"v.nrrd", "v/all.tif", "v/s0.png"} <= set(files_under("out"))

    @pytest.mark.parametrize("names", ["s0 s1 s2", "s0 s1", "s1 s2 s3 s4", "t0 t1"])
    def test_a_replacement_that_is_stopped_is_no_volume(self, names):
        def write(names, value):
            facts = {"kind": "mask", "depth": len(names.split())}
            data = encode_samples(np.full((1, 1, 1), value), Form("uint8", 255), facts)
            slices = {f"{name}.png": data for name in names.split()}
            slice_folders.write_slices("out", slices, "mask", "run", str)

        def state():
            try:
                return tuple(pixels("out").ravel().tolist())
            except ImageError:
                return None

        def before_each_call(frame, event, function):
            if event == "c_call" and function in (os.rename, os.replace, os.unlink, os.link):
                seen.add(state())

        seen, new = set(), (2,) * len(names.split())
        write("s0 s1 s2", 1)
        profile = sys.getprofile()
        sys.setprofile(before_each_call)
        try:
            write(names, 2)
        finally:
            sys.setprofile(profile)
        assert (seen - {new}, state()) == ({(1, 1, 1), None}, new)

    def test_the_next_run_finishes_it(self):
        self.write(0, 1, 2)
        gpucurve(*self.RUN)
        Path("out/v/s0.png").write_bytes(slice_folders.UNFINISHED)
        assert gpucurve(*self.RUN, "--resume").status == 0
        assert pixels("out/v").sum() == 3 * RING.sum()
