"""Labels are never merged unasked, void stays out of every figure, and outputs read back."""

import os

import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage
from skimage.filters import threshold_otsu
from skimage.segmentation import expand_labels

import gpucurve as library
from gpucurve.core.bits import unpack
from gpucurve.formats.items import open_item
from gpucurve.reading.options import ReadingOptions
from gpucurve.sources import volume_reader
from gpucurve.sources.pictures import Wanted
from tests.commands import LARGE_JOB, copies, gpucurve, load, save
from tests.mask_files import RAMP, VOC

pytestmark = pytest.mark.usefixtures("here")


def boxes(*each, size=64):
    """Each box is (value, top, left, bottom, right)."""
    pixels = np.zeros((size, size), np.uint8)
    for value, top, left, bottom, right in each:
        pixels[top:bottom, left:right] = value
    return pixels


CELLS = boxes((1, 5, 5, 15, 15), (2, 5, 15, 15, 30), (2, 40, 40, 42, 42))
MASK = boxes((255, 5, 5, 15, 15))
CHANGES = boxes((85, 0, 0, 64, 32), (170, 18, 42, 32, 56), (255, 20, 44, 30, 54))
Z, Y, X = np.mgrid[:24, :30, :40]
RADIUS = np.sqrt((Z - 12) ** 2 + (Y - 15) ** 2 + (X - 20) ** 2)
SOFT_BALL = np.clip((9 - RADIUS) / 4, 0, 1)


def areas(result, size="area"):
    return [(row.get("label"), row[size]) for row in result.rows]


def save_indexed(path, labels, palette, **options):
    image = Image.fromarray(labels)
    image.putpalette(np.uint8(palette).tobytes())
    image.save(path, **options)


STORED = {
    "grey": (lambda path, labels: save(path, labels), ["1", "2"]),
    "16 bits": (lambda path, labels: save(path, labels * np.uint16(300)), ["300", "600"]),
    "palette": (lambda path, labels: save_indexed(path, labels, VOC), ["1", "2"]),
    "2 bits": (lambda path, labels: save_indexed(path, labels, VOC[:3], bits=2), ["1", "2"]),
    "black last": (lambda path, labels: save_indexed(path, 2 - labels, VOC[2::-1]), ["1", "0"]),
    "transparent palette": (
        lambda path, labels: save_indexed(path, labels, VOC, transparency=0),
        ["1", "2"],
    ),
    "colours": (lambda path, labels: save(path, VOC[labels][..., ::-1]), ["#000080", "#008000"]),
}


@pytest.mark.parametrize("name", STORED)
def test_each_label_is_taken_alone_by_both_routes(name):
    write, (one, two) = STORED[name]
    os.mkdir("in")
    for index, labels in enumerate([CELLS, CELLS * (CELLS == 2), CELLS * 0, CELLS * 0 + 1]):
        write(f"in/{index}.png", labels)
    expected = [(one, "100"), (two, "154"), (two, "154"), ("", ""), (one, "4096")]
    alone, batched = (gpucurve("measure", "in", before=each) for each in ("", LARGE_JOB))
    assert areas(alone) == expected
    assert batched.out == alone.out

    assert gpucurve("clean", "in", "--min-size", 5, "-o", "out", before=LARGE_JOB).status == 0
    cleaned = load("in/0.png")
    cleaned[40:42, 40:42] = cleaned[0, 0]
    assert np.array_equal(load("out/0.png"), cleaned)
    assert areas(gpucurve("measure", "out/0.png")) == [(one, "100"), (two, "150")]


@pytest.mark.parametrize("before", ["", LARGE_JOB], ids=["alone", "in batches"])
def test_colours_on_transparency_are_labels_unless_soft_or_black(before):
    def overlay(colours, alpha):
        return np.dstack([colours, alpha]).astype(np.uint8)

    opaque = (CELLS > 0) * 255
    save("in/0.png", overlay(VOC[CELLS], opaque))
    save("in/1.png", overlay(VOC[CELLS & 2], (CELLS == 2) * 255))
    save("in/2.png", overlay(VOC[CELLS * 0], opaque))
    save("in/3.png", overlay(VOC[1 + (MASK > 0)], MASK | 255))
    save("icons/a.png", overlay(VOC[CELLS], ndimage.gaussian_filter(opaque, 0.4)))
    assert areas(gpucurve("measure", "in", "icons", before=before)) == [
        *[("#008000", "154"), ("#800000", "100"), ("#008000", "154"), ("", "254")],
        *[("#008000", "100"), ("#800000", "3996"), ("", "254")],
    ]


def test_classes_of_single_pixels_are_told_by_their_hues():
    """As a classifier of each pixel gives them. Their brightness alone would pass for soft."""
    colours = np.uint8(list(np.ndindex(2, 2, 2))[:7]) * 255
    classes = np.random.default_rng(0).integers(1, 7, MASK.shape) * (MASK > 0)
    expected = [
        (f"#{bytes(colours[each]).hex()}", str((classes == each).sum())) for each in range(1, 7)
    ]
    assert areas(gpucurve("measure", save("a.png", colours[classes]))) == expected


def test_one_label_map_among_many_soft_masks_is_not_cut():
    copies("in", 20, ndimage.gaussian_filter(boxes((255, 5, 5, 45, 45)), 2))
    seeds = np.random.default_rng(0).integers(0, 40, (25, 2, 1, 1))
    cells = np.square(np.indices((40, 40)) - seeds).sum(axis=1).argmin(axis=0)
    save("in/cells.png", np.pad(np.uint8(15 + 10 * cells), 12))
    assert "it is a label map" in gpucurve("measure", "in").column("error")[-1]


@pytest.mark.parametrize("before", ["", LARGE_JOB], ids=["alone", "in batches"])
def test_a_label_map_that_the_samples_missed_among_rimmed_masks(before):
    copies("in", 200, boxes((170, 4, 4, 16, 16), (255, 5, 5, 15, 15)))
    save("in/0.png", boxes((170, 20, 20, 30, 30), (255, 5, 5, 15, 15)))
    errors = gpucurve("measure", "in", before=before).column("error")
    assert [index for index, error in enumerate(errors) if "label map" in error] == [0]


@pytest.mark.parametrize("before", ["", LARGE_JOB], ids=["alone", "in batches"])
@pytest.mark.parametrize(("count", "step"), [(25, 10), (100, 1), (250, 1)])
def test_a_label_map_that_the_samples_missed_among_soft_masks(count, step, before):
    copies("in", 200, ndimage.gaussian_filter(boxes((255, 5, 5, 45, 45)), 2))
    seeds = np.random.default_rng(0).uniform(0, 150, (count, 2, 1, 1))
    distances = np.square(np.indices((150, 150)) - seeds).sum(axis=1)
    save("in/0.png", np.uint8(step * (1 + distances.argmin(axis=0)) * (distances.min(axis=0) < 16)))
    errors = gpucurve("measure", "in", before=before).column("error")
    assert [index for index, error in enumerate(errors) if "label map" in error] == [0]


@pytest.mark.parametrize("among", [0, 20])
@pytest.mark.parametrize("is_inside", [True, False])
def test_a_soft_tile_may_flicker_next_to_white_or_black(is_inside, among):
    """A model's sure regions round to 254 and 255 in patches. Its edge crosses just a corner."""
    patches = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(256, 256)), 3) > 0.05
    edge = np.clip(np.hypot(*np.indices((256, 256))) / 6 - 2, 0, 1)
    tile = np.uint8(np.where(edge < 1, 1 + 253 * edge, 254 + patches))
    tile = tile if is_inside else 255 - tile
    copies("in", among, ndimage.gaussian_filter(boxes((255, 5, 5, 45, 45)), 2))
    save("in/tile.png", tile)
    run = gpucurve("measure", "in", "--foreground", "light")
    assert run.column("area")[-1] == str((tile > 127).sum())


def test_labels_without_a_background_are_offered_per_label():
    save("a.png", CELLS + 92)
    assert "(void aside, it has 92, 93, 94); pass --per-label" in gpucurve("measure", "a.png").err
    assert gpucurve("measure", "a.png", "--per-label").column("label") == ["92", "93", "94"]


def test_an_output_with_void_shows_its_label_by_both_routes():
    os.mkdir("in")
    for name in "ab":
        save_indexed(f"in/{name}.png", boxes((3, 5, 5, 15, 15), (255, 30, 30, 40, 40)), VOC)
    gpucurve("clean", "in", "--min-size", 2, "-o", "out")
    for before in ("", LARGE_JOB):
        result = gpucurve("measure", "out", save("maps/a.png", CELLS), before=before)
        assert areas(result)[:2] == [("3", "100")] * 2


def test_what_each_command_does_with_a_label_map():
    save("a.png", CELLS)
    assert areas(gpucurve("objects", "a.png")) == [("1", "100"), ("2", "150"), ("2", "4")]
    assert areas(gpucurve("euler", "a.png"), "euler") == [("1", "1"), ("2", "2")]
    assert gpucurve("label", "a.png").column("objects") == ["3"]
    for one_mask in (["--merge-labels"], ["--foreground", "nonzero"], ["--label=1", "--label=2"]):
        assert areas(gpucurve("objects", "a.png", *one_mask)) == [(None, "250"), (None, "4")]
    assert areas(gpucurve("measure", "a.png", "--per-label", "--label", 2)) == [("2", "154")]
    assert gpucurve("segment", "a.png").column("reading") == ["labels"]

    (quads,) = gpucurve("euler", "a.png", "--quads").column("error")
    assert "(0, 1, 2)" in quads
    assert "--merge-labels" in quads
    for pair in (["a.png", save("b.png", CELLS > 0)], ["b.png", "a.png"]):
        (error,) = gpucurve("compare", *pair).column("error")
        assert all(each in error for each in ("--per-label", "--instances", "--merge-labels"))
    assert gpucurve("compare", "b.png", "a.png", "--merge-labels").column("dice") == ["1.0"]


def test_clean_picks_labels_or_judges_them_together():
    labels = CELLS | boxes((1, 50, 50, 52, 52), (3, 15, 5, 16, 7))
    save("a.png", labels)
    gpucurve("clean", "a.png", "--min-size", 5, "--per-label", "--label", 2, "-o", "picked")
    assert np.array_equal(load("picked/a.png"), labels * ~boxes((1, 40, 40, 42, 42)).view(bool))
    gpucurve("clean", "a.png", "--min-size", 5, "--merge-labels", "-o", "merged")
    assert np.array_equal(load("merged/a.png"), labels * (np.arange(64) < 35))


def test_these_are_masks_with_one_row_and_no_label_column():
    ring = boxes((1, 10, 10, 40, 40), (0, 12, 12, 38, 38))
    inks = np.uint8([[255, 255, 255], [200, 0, 0], [0, 0, 200]])
    save("inks/a.png", inks[ring * (1 + (np.arange(64) > 25))])
    save_indexed("inks/b.png", np.uint8(ring * (1 + (np.arange(64) > 25))), inks)
    save("rim/a.png", boxes((128, 4, 4, 16, 16), (255, 5, 5, 15, 15)))
    save("white/a.png", boxes((255, 5, 5, 15, 15), (254, 7, 7, 12, 12)))
    copies("void", 3, boxes((1, 5, 5, 15, 15), (9, 30, 30, 50, 50)))
    for before in ("", LARGE_JOB):
        result = gpucurve("measure", "inks", "rim", "white", "void", "--ignore", 9, before=before)
        assert areas(result) == [(None, area) for area in ["224", "224", "144", *["100"] * 4]]


def test_masks_beside_label_maps_show_their_value():
    save("in/labels/a.png", CELLS)
    save("in/masks/a.png", MASK)
    save("in/soft/a.png", ndimage.gaussian_filter(boxes((255, 5, 5, 45, 45)), 2))
    assert gpucurve("measure", "in").column("label") == ["1", "2", "255", ""]


@pytest.mark.parametrize("before", ["", LARGE_JOB])
def test_a_label_map_that_the_samples_missed_is_not_merged(before):
    copies("in", 200, MASK)
    save("in/1.png", CELLS)
    result = gpucurve("measure", "in", before=before)
    assert "label" not in result.rows[0]
    assert [error for error in result.column("error") if error] == [
        "it is a label map (0, 1, 2) among masks, so the rows have no column for its labels; "
        "pass --per-label, or --merge-labels to take it as one mask"
    ]


@pytest.mark.parametrize("options", [[], ["--per-label"]])
def test_an_undeclared_255_names_the_file_that_shows_it(options):
    copies("in", 9, MASK)
    save("in/odd.png", MASK | boxes((32, 20, 20, 26, 26)))
    for error in gpucurve("measure", "in", *options).column("error"):
        assert "odd.png has 0, 32, 255" in error
        assert "--label 255" in error


def test_several_values_are_void_and_stay_in_the_output():
    copies("in", 2, CHANGES | boxes((255, 60, 60, 61, 61)))
    ignore = ("--ignore", 85, "--ignore", 170)
    assert areas(gpucurve("measure", "in", *ignore)) == [(None, "101")] * 2
    gpucurve("clean", "in", "--min-size", 2, *ignore, "-o", "out", before=LARGE_JOB)
    assert np.array_equal(load("out/0.png"), CHANGES)
    for before in ("", LARGE_JOB):
        assert areas(gpucurve("measure", "out", before=before)) == [(None, "100")] * 2


@pytest.mark.parametrize("before", ["", LARGE_JOB], ids=["alone", "in batches"])
@pytest.mark.parametrize(("void", "off", "on"), [(7, 0, 255), (255, 0, 1), (0, 1, 255)])
def test_a_mask_that_was_cut_keeps_its_void(void, off, on, before):
    greys = 20 + boxes((150, 5, 5, 15, 15), (180, 7, 7, 9, 9), (150, 30, 30, 31, 31))
    save("in/whole.png", greys)
    greys[40:] = void
    save("in/void.png", greys)
    cut = ("--threshold", 99, "--ignore", void)
    gpucurve("clean", "in", "--min-size", 2, *cut, "-o", "out", before=before)
    expected = np.where(MASK, on, off)
    assert np.array_equal(load("out/whole.png"), expected)
    expected[40:] = void
    assert np.array_equal(load("out/void.png"), expected)
    read_back = gpucurve("measure", "out", before=before)
    assert areas(read_back) == [(None, "100")] * 2
    assert read_back.column("reading") == ["light"] * 2


@pytest.mark.parametrize("stored", ["palette", "opaque", "alpha"])
def test_a_cut_palette_or_alpha_file_keeps_its_void(stored):
    soft = ndimage.gaussian_filter(boxes((250, 5, 5, 25, 25)), 1)
    white = np.full_like(soft, 255)
    if stored == "palette":
        image = Image.fromarray(np.where(np.arange(64)[:, None] < 40, soft, 255).astype(np.uint8))
        image.putpalette([*np.arange(255).repeat(3).tolist(), 255, 0, 0])
    else:
        pixels = np.dstack(
            [soft, soft, soft, white] if stored == "opaque" else [*[white] * 3, soft]
        )
        pixels[40:] = 255, 0, 0, 255
        image = Image.fromarray(pixels)
    image.save("a.png")
    gpucurve("clean", "a.png", "--min-size", 2, "--ignore", "#ff0000", "-o", "out")
    assert (np.array(Image.open("out/a.png").convert("RGB"))[40:] == (255, 0, 0)).all()
    assert areas(gpucurve("measure", "out")) == [(None, str((soft > 127).sum()))]


def test_slices_that_show_by_alpha_alone_are_cleaned():
    mask = boxes((255, 5, 5, 15, 15))
    copies("scan", 3, np.dstack([*[np.full_like(mask, 255)] * 3, mask]))
    gpucurve("clean", "scan", "--3d", "--min-size", 2, "-o", "out")
    assert np.array_equal(library.read_volume("out/scan").voxels, [mask > 0] * 3)


@pytest.mark.parametrize("name", ["core.npy", "core"])
def test_npy_and_bmp_outputs_read_back_with_their_void(name):
    core = np.stack([boxes((1, 5, 5, 15, 15), (9, 32, 0, 64, 64))] * 3)
    np.save("core.npy", core)
    for index, plane in enumerate(core):
        save(f"core/{index}.bmp", plane)
    for _ in range(2):
        assert (
            gpucurve("clean", name, "--3d", "--min-size", 2, "--ignore", 9, "-o", "out").status == 0
        )
    stored = np.load("out/core.npy")[0] if name == "core.npy" else load("out/core/0.bmp")
    assert np.array_equal(stored, core[0])
    (row,) = gpucurve("volume", f"out/{name}").rows
    assert float(row["fraction"]) == 100 / (32 * 64)


@pytest.mark.parametrize(
    ("dtype", "scale", "void", "options"),
    [
        ("float32", 1, np.nan, []),
        ("uint16", 9000, 0, ["--threshold", 4500, "--ignore", 0]),
        ("int16", 9000, -2000, ["--threshold", 4500, "--ignore", -2000, "--foreground", "dark"]),
    ],
)
def test_a_volume_that_was_cut_keeps_its_void(dtype, scale, void, options):
    voxels = np.where(X < 30, scale * np.maximum(SOFT_BALL, 0.01), void).astype(dtype)
    nibabel.save(nibabel.Nifti1Image(voxels.T, np.eye(4)), "a.nii.gz")
    gpucurve("clean", "a.nii.gz", "--min-size", 2, *options, "-o", "out")
    before, after = gpucurve("volume", "a.nii.gz", *options), gpucurve("volume", "out/a.nii.gz")
    assert after.status == 0
    assert after.column("fraction") == before.column("fraction")


def test_a_soft_geotiff_keeps_its_nodata():
    soft = ndimage.gaussian_filter(boxes((1, 5, 5, 35, 35)).astype(np.float32), 2)
    soft[50:] = -9999
    tifffile.imwrite("a.tif", soft, extratags=[(42113, "s", 0, "-9999", True)])
    gpucurve("clean", "a.tif", "--min-size", 2, "-o", "out")
    assert np.array_equal(tifffile.imread("out/a.tif"), np.where(soft < 0, soft, soft > 0.5))


def test_a_geotiff_keeps_a_nodata_of_nan():
    values = boxes((1, 5, 5, 35, 35)).astype(np.float32)
    values[50:] = np.nan
    tags = [(42113, "s", 0, "nan", True), (33550, "d", 3, (10, 10, 0), True)]
    tifffile.imwrite("a.tif", values, extratags=tags)
    gpucurve("clean", "a.tif", "--min-size", 2, "-o", "out")
    with tifffile.TiffFile("out/a.tif") as file:
        assert file.pages[0].tags[42113].value == "nan"
        assert np.array_equal(file.asarray(), values, equal_nan=True)


@pytest.mark.parametrize("before", ["", LARGE_JOB])
def test_a_picked_class_has_one_value_in_tiles_with_a_cream_rim_or_none(before):
    picked = boxes((255, 4, 4, 16, 16), (2, 5, 5, 15, 15))
    os.mkdir("in")
    tiles = {"a": picked, "b": picked % 255}
    for name, tile in tiles.items():
        save_indexed(f"in/{name}.png", tile + boxes((1, 30, 30, 40, 40)), VOC)
    command = "clean", "in", "--label", 2, "--min-size", 2
    gpucurve(*command, "-o", "plain", before=before)
    gpucurve(*command, "--label", 3, "--ignore", 255, "-o", "kept", before=before)
    for name, tile in tiles.items():
        assert np.array_equal(load(f"plain/{name}.png"), 255 * (tile == 2))
        assert np.array_equal(load(f"kept/{name}.png"), tile)


def test_cells_numbered_down_from_white_stay_apart():
    seeds = np.zeros((200, 200), np.uint16)
    seeds.flat[np.random.default_rng(1).choice(seeds.size, 40, False)] = range(65496, 65536)
    save("a.png", expand_labels(seeds, 14))
    assert gpucurve("measure", "a.png").column("label") == list(map(str, range(65496, 65536)))


def test_a_dark_output_reads_back_with_no_option():
    save("a.png", 255 - boxes((255, 5, 5, 15, 15), (255, 30, 30, 31, 31)))
    gpucurve("clean", "a.png", "--foreground", "dark", "--min-size", 2, "-o", "out")
    assert np.array_equal(load("out/a.png"), 255 - MASK)
    assert areas(gpucurve("measure", "out")) == [(None, "100")]


def test_a_label_that_is_nowhere_is_mentioned():
    copies("in", 3, CELLS)
    assert "--label matched nothing; some values in these files are 0, 1, 2" in (
        gpucurve("measure", "in", "--label", 7).err
    )
    assert "matched nothing" not in gpucurve("measure", "in", "--label", 2).err


class TestWithin:
    LEFT = boxes((255, 0, 0, 64, 20))

    def test_one_mask_serves_all(self):
        copies("in", 3, CELLS)
        result = gpucurve("measure", "in", "--within", save("left.png", self.LEFT))
        assert areas(result) == [("1", "100"), ("2", "50")] * 3

    def test_a_folder_pairs_by_name(self):
        for name in ("a", "b", "c", "d"):
            save(f"in/{name}.png", CELLS > 0)
        save("fov/a.png", self.LEFT)
        save("fov/b.gif", ~self.LEFT)
        save("fov/c.png", self.LEFT[:9])
        result = gpucurve("measure", "in", "--within", "fov")
        assert result.column("area") == ["150", "104", "", ""]
        assert "64×9" in result.rows[2]["error"]
        assert "no one file of --within" in result.rows[3]["error"]
        assert (
            gpucurve("measure", "in", "--within", "fov", "-o", "fov/a.png", "--overwrite").status
            == 2
        )

    def test_resume_notices_another_mask(self):
        save("a.png", CELLS)
        command = ("label", "a.png", "--within", "fov.png", "--resume")
        for mask, objects in ((self.LEFT, "2"), (~self.LEFT, "2"), (MASK, "1")):
            save("fov.png", mask)
            assert gpucurve(*command).column("objects") == [objects]
            assert np.array_equal(load("a_labelled/a.png") > 0, (CELLS > 0) & (mask > 0))
        assert "kept from an earlier run" in gpucurve(*command).err

    def test_a_disc_serves_a_core_and_otsu_sees_only_its_inside(self):
        inside = np.hypot(Y - 14.5, X - 19.5) < 14
        noise = np.random.default_rng(0).normal(0, 300, Z.shape)
        scan = np.where(inside, np.where(X < 20, 9000, 6000) + noise, 0).astype(np.uint16)
        np.save("core.npy", scan)
        save("disc.png", inside[0])
        (row,) = gpucurve("volume", "core.npy", "--within", "disc.png", "--threshold", "otsu").rows
        assert row["reading"] == f"light>{threshold_otsu(scan[inside])}"
        assert float(row["fraction"]) == 0.5


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32"])
def test_otsu_cuts_each_image_at_its_own_level(dtype):
    random = np.random.default_rng(1)
    images = [
        (MASK // 5 + offset + random.normal(0, 9, MASK.shape)).astype(dtype) for offset in (50, 99)
    ]
    os.mkdir("in")
    for index, image in enumerate(images):
        tifffile.imwrite(f"in/{index}.tif", image)
    expected = [str((image > threshold_otsu(image)).sum()) for image in images]
    assert gpucurve("measure", "in", "--threshold", "otsu").column("area") == expected


class TestVolumes:
    def read(self, voxels, **options):
        np.save("a.npy", voxels)
        return library.read_volume("a.npy", **options).voxels

    def test_a_few_small_whole_numbers_are_labels_although_nested(self):
        shells = sum((each > RADIUS).astype(np.int16) for each in (7, 8, 9, 10))
        assert np.array_equal(self.read(shells), shells)
        assert np.array_equal(self.read(shells.astype(np.float32)), shells)

    def test_a_header_says_labels(self):
        atlas = (SOFT_BALL * 255).astype(np.uint8)
        image = nibabel.Nifti1Image(atlas.T, np.diag([1, 2, 3, 1]))
        image.header.set_intent("label")
        image.header.set_xyzt_units("mm")
        nibabel.save(image, "a.nii")
        voxels, spacing, unit = library.read_volume("a.nii")
        assert np.array_equal(voxels, atlas)
        assert (spacing, unit) == ((3, 2, 1), "mm")

    def test_soft_whole_numbers_must_reach_full_scale(self):
        soft = (SOFT_BALL * 255).astype(np.uint8)
        assert np.array_equal(self.read(soft), soft > 127)
        for top in (100, 220):
            short = (SOFT_BALL * top).astype(np.uint8)
            with pytest.raises(library.ImageError, match="pass threshold, or per_label"):
                self.read(short)
            assert np.array_equal(self.read(short, per_label=True), short)
            assert np.array_equal(self.read(short, raw=True), short)

    @pytest.mark.parametrize("top", [0.1, 0.6, 1])
    def test_fractions_are_cut_at_a_half_however_faint(self, top):
        assert np.array_equal(self.read(SOFT_BALL * top), SOFT_BALL * top > 0.5)

    def test_white_is_never_read_dark_unasked(self):
        shell = abs(RADIUS - 9) < 1
        with pytest.raises(library.ImageError, match="foreground='dark'"):
            self.read(~shell * np.uint8(255))
        assert np.array_equal(self.read(~shell * np.uint8(255), foreground="dark"), shell)
        assert np.array_equal(self.read((~shell).astype(np.uint8)), ~shell)

    def test_otsu_cuts_the_indices_of_an_inverted_ramp(self):
        noise = np.random.default_rng(0).normal(0, 5, RADIUS.shape)
        scan = (np.where(RADIUS < 7, 90, 30) + noise).astype(np.uint8)
        ramp = RAMP.reshape(256, 3).T.astype(np.uint16) * 257
        tifffile.imwrite("a.tif", scan, photometric="palette", colormap=ramp)
        voxels = library.read_volume("a.tif", threshold="otsu").voxels
        assert np.array_equal(voxels, scan > threshold_otsu(scan))

    def test_rows_always_have_a_label(self):
        os.mkdir("in")
        np.save("in/a.npy", (RADIUS < 5) * np.uint8(7))
        np.save("in/b.npy", SOFT_BALL)
        np.save("in/c.npy", (RADIUS < 5) * (1 + (X > 20)))
        for command in ("volume", "objects", "euler"):
            assert gpucurve(command, "in", *["--3d"] * (command != "volume")).column("label") == [
                *("7", "", "1", "2")
            ]

    @pytest.mark.parametrize(
        ("first", "later"),
        [
            ((RADIUS < 7) * 3, (RADIUS < 7) * (1 + (X > 20))),
            ((RADIUS < 7) * 255, SOFT_BALL * 255),
            (SOFT_BALL * 30, SOFT_BALL * 255),
            (RADIUS * 0, SOFT_BALL * 255),
        ],
        ids=["a mask turns into labels", "or soft", "a faint start", "a blank start"],
    )
    def test_a_large_one_is_read_once(self, monkeypatch, first, later):
        voxels = np.concatenate([first, first, later, later]).astype(np.uint8)
        nibabel.save(nibabel.Nifti1Image(voxels.T, np.eye(4)), "a.nii.gz")
        monkeypatch.setattr(volume_reader, "SLAB_BYTES", 4 * voxels[0].size)
        monkeypatch.setattr(volume_reader, "HELD_BYTES", 20 * voxels[0].size)
        with open_item("a.nii.gz", 3) as volume:
            passes, slabs = [], volume.slabs
            volume.slabs = lambda *arguments: passes.append(1) or slabs(*arguments)
            reader = volume_reader.VolumeReader(volume, Wanted(ReadingOptions(), label_maps="each"))
            pixels = reader.whole().pixels
        assert len(passes) == 1
        if later.max() < 255:
            assert np.array_equal(pixels, voxels)
        else:
            assert np.array_equal(unpack(pixels), voxels > 127)

    def test_one_that_changes_its_kind_on_the_way_gets_a_message(self, monkeypatch):
        voxels = np.concatenate([(RADIUS < 7) * (1 + (X > 20))] * 2 + [SOFT_BALL * 255] * 9)
        nibabel.save(nibabel.Nifti1Image(voxels.astype(np.uint8).T, np.eye(4)), "a.nii.gz")
        monkeypatch.setattr(volume_reader, "SLAB_BYTES", 4 * voxels[0].size)
        monkeypatch.setattr(volume_reader, "HELD_BYTES", 20 * voxels[0].size)
        with pytest.raises(library.ImageError, match="different kinds of mask"):
            library.read_volume("a.nii.gz")


def test_a_softmax_is_read_by_its_greatest_channel():
    labels = ((RADIUS < 7) * (1 + (X > 20))).astype(np.uint8)
    scores = np.stack([np.where(labels == each, 0.4, 0.3) for each in range(3)]).astype(np.float32)
    np.save("truth.npy", labels)
    np.save("softmax.npy", scores)
    np.save("logits.npy", scores * 9)
    assert (
        gpucurve("compare", "softmax.npy", "truth.npy", "--3d", "--per-label").column("dice")
        == ["1.0"] * 2
    )
    assert "--channel" in gpucurve("compare", "logits.npy", "truth.npy", "--3d", "--per-label").err
    one = ("--3d", "--channel", 2, "--threshold", 3, "--label", 2)
    assert gpucurve("compare", "logits.npy", "truth.npy", *one).column("dice") == ["1.0"]


@pytest.mark.parametrize("parcels", [250, 255])
def test_a_thin_atlas_that_reaches_full_scale_is_not_cut(parcels):
    shell = abs(np.linalg.norm(np.indices((48,) * 3) - 24, axis=0) - 19.5) < 0.5
    seeds, places = np.zeros(shell.size, np.uint8), np.flatnonzero(shell)
    seeds[np.random.default_rng(0).choice(places, parcels, replace=False)] = range(1, parcels + 1)
    np.save("atlas.npy", expand_labels(seeds.reshape(shell.shape), 30) * shell)
    assert "--per-label" in gpucurve("volume", "atlas.npy").rows[0]["error"]
    assert len(gpucurve("volume", "atlas.npy", "--per-label").rows) == parcels


def test_thin_tubes_with_partial_voxels_are_cut():
    noise = np.random.default_rng(0).normal(size=(2, 96, 96, 96))
    fields = ndimage.gaussian_filter(noise, 5, axes=(1, 2, 3))
    tubes = np.hypot(*fields) < 0.3 * fields.std()
    soft = np.rint(255 * tubes.reshape((32, 3) * 3).mean(axis=(1, 3, 5))).astype(np.uint8)
    np.save("tubes.npy", soft)
    assert np.array_equal(library.read_volume("tubes.npy").voxels, soft > 127)


@pytest.mark.parametrize("colours", [[0, 128, 255], [(0, 0, 0), (255, 0, 0), (0, 255, 0)]])
def test_classes_in_a_jpeg_are_not_cut_unasked(colours):
    seeds = np.zeros((128, 128), np.uint8)
    seeds[tuple(np.random.default_rng(0).integers(5, 123, (2, 30)))] = [1, 2, 2] * 10
    classes = expand_labels(seeds, 9)
    save("a.jpg", np.uint8(colours)[classes], quality=95)
    assert "lossy compression has blurred" in gpucurve("measure", "a.jpg").rows[0]["error"]
    assert (library.read_mask("a.jpg", threshold=40) == (classes > 0)).mean() > 0.98
    save("one.jpg", np.uint8(colours)[2 * (classes > 0)], quality=95)
    assert (library.read_mask("one.jpg") == (classes > 0)).mean() > 0.98


@pytest.mark.parametrize("depth", [3, 4])
def test_a_few_slices_of_labels_are_not_taken_for_colours(depth):
    slices = np.stack([boxes((index + 2, 5, 5, 15, 15 + index)) for index in range(depth)])
    tifffile.imwrite("a.tif", slices, photometric="rgb", planarconfig="separate")
    assert "photometric='minisblack'" in gpucurve("objects", "a.tif").rows[0]["error"]


def test_otsu_gives_each_wide_integer_its_own_bin():
    scan = np.random.default_rng(0).normal([[-900], [40_000]], 9000, (9, 2, 500)).astype(np.int32)
    np.save("a.npy", scan)
    (row,) = gpucurve("volume", "a.npy", "--threshold", "otsu").rows
    assert row["reading"] == f"light>{threshold_otsu(scan)}"
