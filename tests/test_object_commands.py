"""`objects`, `label`, `clean` and the instances of `segment`, through their real processes."""

import json
import os
import shutil

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage
from skimage.measure import perimeter_crofton, regionprops

import gpucurve as library
from gpucurve.batch.rows import Formatter
from gpucurve.operations import preview
from tests import oracles
from tests.commands import RING, ROOT, copies, files_under, gpucurve, load, save

pytestmark = pytest.mark.usefixtures("here")
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
NODATA_TAG = 42113


def outline(top, left, bottom, right, shape=(60, 80)):
    box = np.zeros(shape, bool)
    box[top:bottom, left:right] = True
    box[top + 1 : bottom - 1, left + 1 : right - 1] = False
    return box


def blobs(seed):
    return ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(60, 80)), 1.5) > 0.05


def without_specks(mask, least):
    numbers = ndimage.label(mask, oracles.SQUARE)[0]
    return mask & (np.bincount(numbers.ravel())[numbers] >= least)


def save_palette(path, indices, palette, **options):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(palette)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    image.save(path, **options)


SPECKED = outline(10, 10, 50, 60) | outline(2, 2, 3, 3)
CLEANED = oracles.fill(outline(10, 10, 50, 60), 8)
CLEANING = ("--min-size", 2, "--max-hole", "all")
TWO_CELLS = outline(10, 10, 50, 41) | outline(10, 40, 50, 70)


@pytest.mark.parametrize("device", DEVICES)
def test_a_folder_agrees_with_scipy_and_scikit_image(device):
    # Enough for a GPU to decode them. The TIFF files are read one by one.
    masks = [blobs(seed) for seed in range(40)]
    for index, mask in enumerate(masks):
        save(f"in/{index}.{'png' if index % 8 else 'tif'}", mask)
    options = ("in", "--min-size", 5, "--device", device)
    listed = gpucurve("objects", *options, "--spacing", "2,2")
    labelled = gpucurve("label", *options)
    cleaned = gpucurve("clean", *options, "--max-hole", "all")

    rows = iter(listed.rows)
    for index, mask in enumerate(masks):
        kept = without_specks(mask, 5)
        numbers, count = ndimage.label(kept, oracles.SQUARE)
        assert np.array_equal(load(f"in_labelled/{index}.png"), numbers)
        assert labelled.rows[index]["objects"] == str(count)
        assert np.array_equal(load(f"in_cleaned/{index}.png"), oracles.fill(kept, 8) * 255)
        assert cleaned.rows[index]["holes_filled"] == str(oracles.holes(kept, 8))
        assert cleaned.rows[index]["objects_removed"] == str(oracles.objects(mask, 8) - count)
        for region in regionprops(numbers):
            row = next(rows)
            expected = {
                "object": region.label,
                "area": 4 * region.area,
                "holes": 1 - region.euler_number,
                "perimeter": 2 * perimeter_crofton(np.pad(region.image, 1)),
                "major_axis": 2 * region.axis_major_length,
                "minor_axis": 2 * region.axis_minor_length,
                **dict(zip(("row", "column"), region.centroid, strict=True)),
                **dict(zip(("top", "left", "bottom", "right"), region.bbox, strict=True)),
            }
            assert {name: float(row[name]) for name in expected} == pytest.approx(
                expected, abs=1e-6
            )
    assert next(rows, None) is None


@pytest.mark.parametrize("device", DEVICES)
def test_holes_of_labels_and_an_image_with_none(device):
    labels = np.zeros((20, 30), np.uint8)
    labels[2:12, 2:12], labels[2:12, 12:22] = 3, 7
    save("in/sound.png", labels)
    labels[5, 15] = 0
    save("in/pierced.png", labels)
    result = gpucurve("objects", "in", "--per-label", "--holes", "--device", device)
    found = [[row[name] for name in ("label", "area", "row", "column")] for row in result.rows]
    assert found == [["7", "1", "5.0", "15.0"], ["", "", "", ""]]
    assert result.status == 0


@pytest.mark.parametrize("command", ["objects", "measure"])
def test_spacing_comes_from_each_file_or_is_asked_for(command):
    pixels = RING * np.uint8(255)
    save("in/none.png")
    tifffile.imwrite("in/ij.tif", pixels, imagej=True, resolution=(2, 4), metadata={"unit": "um"})
    tifffile.imwrite("in/plain.tif", pixels, resolution=(1000, 1000), resolutionunit="CENTIMETER")
    imagej, none, plain = gpucurve(command, "in", "--spacing", "file").rows
    assert (imagej["unit"], float(imagej["area"])) == ("um", RING.sum() / 8)
    assert (plain["unit"], float(plain["area"])) == ("cm", pytest.approx(RING.sum() / 1e6))
    assert "--spacing" in none["error"]


@pytest.mark.parametrize("device", DEVICES)
def test_more_objects_than_a_png_holds(device):
    noise = oracles.noise((800, 800), [0.3])[0]
    numbers, count = ndimage.label(noise)
    save("in/a.png", noise)
    made = gpucurve("label", "in", "--conn", 4, "--device", device)
    assert count > 65535
    assert (made.column("objects"), made.column("output")) == ([str(count)], ["in_labelled/a.tif"])
    assert np.array_equal(tifffile.imread("in_labelled/a.tif"), numbers)

    options = ("--per-label", "--min-size", 2, "--device", device)
    assert gpucurve("clean", "in_labelled", "-o", "out", *options).status == 0
    large = np.bincount(numbers.ravel())[numbers] >= 2
    assert np.array_equal(tifffile.imread("out/a.tif"), numbers * large)

    gpucurve("label", "in", "--min-size", 9)
    assert files_under("in_labelled") == ["a.png"]


class TestCleanKeepsValues:
    @staticmethod
    def write_all(folder, mask):
        """Each in a folder of its own, since a folder has one reading."""
        void = outline(54, 30, 56, 32)
        clear_or_blue = np.array([(9, 9, 9, 0), (0, 0, 255, 255)], np.uint8)
        save(f"{folder}/alpha/a.png", clear_or_blue[mask.astype(int)])
        save(f"{folder}/deep/a.png", mask * np.uint16(300))
        save(f"{folder}/greys/a.png", np.where(mask, 220, 30).astype(np.uint8))
        save(f"{folder}/one/a.png", mask.astype(np.uint8))
        save(f"{folder}/red/a.png", mask[..., None] * np.array([255, 0, 0], np.uint8))
        save_palette(f"{folder}/palette/a.png", mask, [255, 255, 255, 200, 0, 0])
        voc = [0, 0, 0, 128, 0, 0, *[1, 2, 3] * 253, 224, 224, 192]
        save_palette(f"{folder}/voc/a.png", np.where(void, 255, mask), voc)
        os.mkdir(f"{folder}/geo")
        tags = [(NODATA_TAG, "s", 0, "-9999", True)]
        for name, values in (("a", np.where(void, -9999, mask)), ("whole", mask)):
            tifffile.imwrite(f"{folder}/geo/{name}.tif", values.astype(np.int16), extratags=tags)

    @pytest.mark.parametrize("device", DEVICES)
    def test_every_kind_of_mask(self, device):
        self.write_all("in", SPECKED)
        self.write_all("meant", CLEANED)
        assert gpucurve("clean", "in", "-o", "out", *CLEANING, "--device", device).status == 0
        assert files_under("out") == files_under("meant")
        for name in files_under("out"):
            written, meant = (imagecodecs.imread(f"{each}/{name}") for each in ("out", "meant"))
            assert written.dtype == meant.dtype, name
            assert np.array_equal(written, meant), name
            assert np.array_equal(*(library.read_mask(f"{at}/{name}") for at in ("out", "meant")))
        assert np.array_equal(load("out/voc/a.png"), load("meant/voc/a.png"))
        with tifffile.TiffFile("out/geo/a.tif") as file:
            assert file.pages[0].tags[NODATA_TAG].value == "-9999"

    @pytest.mark.parametrize("device", DEVICES)
    def test_a_drawing_stays_dark_once_it_is_filled_or_empty(self, device):
        copies("in", 30, ~SPECKED)
        save("in/small.png", ~outline(10, 10, 30, 30))
        gpucurve("clean", "in", "--min-size", 100, "--max-hole", "all", "--device", device)
        with Image.open("in_cleaned/0.png") as image:
            assert np.array_equal(image.convert("L"), ~CLEANED * 255)
        assert np.array_equal(library.read_mask("in_cleaned/0.png"), CLEANED)
        assert not library.read_mask("in_cleaned/small.png").any()

    def test_the_side_that_was_asked_for_stays_dark(self):
        save("in/flat/a.png", ~SPECKED)
        soft = ndimage.gaussian_filter(~CLEANED * np.uint8(255), 1)
        save("in/soft/a.png", soft)
        os.mkdir("in/bit")
        Image.fromarray(~SPECKED).save("in/bit/a.png")
        gpucurve("clean", "in", "-o", "out", *CLEANING, "--foreground", "dark")
        for name, meant in {"flat": CLEANED, "bit": CLEANED, "soft": soft <= 127}.items():
            assert np.array_equal(load(f"out/{name}/a.png"), ~meant * 255), name

    def test_an_emptied_grey_mask_is_not_taken_for_full(self):
        save("a.png", np.where(SPECKED, 220, 30).astype(np.uint8))
        gpucurve("clean", "a.png", "--min-size", 9999)
        assert not library.read_mask("a_cleaned/a.png").any()

    def test_labels_are_not_lost_unasked(self):
        save("in/alone.png", CLEANED * np.uint8(2))
        save("in/both.png", CLEANED * np.uint8(2) + outline(2, 2, 5, 5))
        gpucurve("clean", "in", *CLEANING)
        assert np.unique(load("in_cleaned/both.png")).tolist() == [0, 1, 2]
        gpucurve("clean", "in", *CLEANING, "--label", 2)
        for name in ("alone", "both"):
            assert np.array_equal(load(f"in_cleaned/{name}.png"), CLEANED * 255)

    @pytest.mark.parametrize("device", DEVICES)
    def test_void_among_labels(self, device):
        void = outline(54, 30, 56, 32)
        save("a.png", np.where(void, 255, SPECKED * 4).astype(np.uint8))
        options = ("a.png", "--per-label", "--device", device)
        gpucurve("clean", *options, *CLEANING, "--ignore", 255, "--preview", "look")
        assert np.array_equal(load("a_cleaned/a.png"), np.where(void, 255, CLEANED * 4))
        assert np.array_equal(load("look/a.png") == preview.FILLED, CLEANED & ~SPECKED & ~void)
        assert "--label 255" in gpucurve("clean", *options, *CLEANING).rows[0]["error"]
        assert gpucurve("clean", *options, *CLEANING, "--label", 255).status == 0


@pytest.mark.parametrize("device", DEVICES)
def test_cells_that_share_a_wall_with_a_gap(device):
    save("in/a.png", ~(TWO_CELLS & ~outline(29, 40, 31, 41)))
    options = ("--instances", "--close-gaps", 2, "--preview", "look", "--device", device)
    assert gpucurve("segment", "in", *options).column("objects") == ["2"]
    cells, shown = load("in_segmented/a.png"), load("look/a.png")
    assert np.array_equal(cells != 0, oracles.fill(TWO_CELLS, 8))
    assert (cells[30, 20], cells[30, 60]) == (1, 2)
    assert len({shown[0, 0], shown[30, 20], shown[30, 60]}) == 3

    assert len(gpucurve("objects", "in_segmented").rows) == 2
    assert len(gpucurve("objects", "in_segmented", "--merge-labels").rows) == 1


@pytest.mark.parametrize("device", DEVICES)
def test_even_odd_leaves_a_ring(device):
    save("a.png", outline(5, 5, 55, 75) | outline(20, 20, 40, 60))
    gpucurve("segment", "a.png", "--even-odd", "--device", device)
    ring = np.zeros((60, 80), bool)
    ring[5:55, 5:75], ring[21:39, 21:59] = True, False
    assert np.array_equal(load("a_segmented/a.png"), ring)


@pytest.mark.parametrize(
    ("command", "ending"), [(["label"], "labelled"), (["clean", "--max-hole", 9], "cleaned")]
)
def test_nothing_is_lost_and_a_run_resumes(command, ending):
    copies("A/in", 3)
    save("B/in/0.png", SPECKED)
    first = gpucurve(*command, "A/in", "--preview", "look")
    before = {name: os.stat(name).st_ino for name in first.column("output")}
    other = gpucurve(*command, "B/in")
    assert other.status == 2
    assert "-o" in other.err
    assert gpucurve(*command, "B/in", "-o", "B/in", "--overwrite").status == 1
    assert np.array_equal(load("B/in/0.png") != 0, SPECKED)
    assert gpucurve("segment", "A/in", "-o", f"in_{ending}").status == 1

    save("A/in/1.png", SPECKED)
    shutil.copy(__file__, "A/in/2.png")
    again = gpucurve(*command, "A/in", "--preview", "look", "--resume")
    assert again.rows[0] == first.rows[0]
    assert [os.stat(name).st_ino == before[name] for name in before] == [True, False, True]
    assert f"in_{ending}/2.png is from an earlier run" in again.rows[2]["error"]


def test_the_mark_has_the_documented_keys():
    page = (ROOT / "docs/outputs.md").read_text("utf-8")
    save("a.png", ~SPECKED)
    for command in (["segment", "--instances"], ["label"], ["clean", "--max-hole", 1]):
        with Image.open(gpucurve(*command, "a.png").rows[0]["output"]) as image:
            ((keyword, text),) = image.text.items()
        mark = json.loads(text)
        assert [name for name in (keyword, mark["kind"], *mark) if f"`{name}`" not in page] == []
    assert (mark["format"], mark["options"]) == (1, "max_hole=1")


class TestNarrowTerminal:
    COLUMNS = ("file", "width", "height", "reading", "object", "area", "perimeter", "error")

    def lines(self, *rows):
        formatter = Formatter("table", self.COLUMNS, {"file": 12}, terminal_width=24)
        return (formatter.heading() + formatter.lines(rows)).decode().splitlines()

    def test_one_row_is_given_as_pairs(self):
        assert self.lines(
            ("a.png", 7, 5, "light", 1, 12, 20.5, None),
            ("empty.png", 7, 5, "light", None, None, None, None),
            ("bad.png", None, None, None, None, None, None, "not an image"),
        ) == [
            "a.png: 7×5, light",
            "  object 1  area 12",
            "  perimeter 20.5000",
            "empty.png: 7×5, light",
            "bad.png: not an image",
        ]

    def test_each_band_of_several_rows_says_whose_they_are(self):
        assert self.lines(*(("a.png", 7, 5, "light", n, 12, 20.5, None) for n in (1, 2))) == [
            "a.png: 7×5, light",
            "  object  area",
            "       1    12",
            "       2    12",
            "  object  perimeter",
            "       1    20.5000",
            "       2    20.5000",
        ]
