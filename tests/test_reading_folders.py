"""A folder is read one way, by every route, and whether or not a file was in its sample."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

import gpucurve
from gpucurve.backends.cpu import CpuBackend
from gpucurve.backends.png.cpu import CpuPngCodec
from gpucurve.batch.devices import Device
from gpucurve.core.bits import unpack
from gpucurve.core.errors import ImageError
from gpucurve.formats.png import form_of
from gpucurve.formats.png_batch import gather
from gpucurve.formats.png_format import Header
from gpucurve.operations.fill.enclosing import Enclosure
from gpucurve.reading import folder
from gpucurve.reading.census import census_of
from gpucurve.reading.folder import SMALL_FOLDER
from gpucurve.reading.images import readings_for
from gpucurve.sources.pictures import Wanted
from gpucurve.sources.png_load import PngLoad
from tests.mask_files import (
    BLURRED,
    LABELS,
    MASK,
    OUTLINE,
    PHOTO,
    RAMP,
    SOFT,
    SOFT_OUTLINE,
    VOC,
    VOID,
    drawn,
    folder_reading,
    general,
    indexed,
    outcome,
    read,
    read_folder,
    save,
    save_all,
    tones,
)
from tests.opening import read_picture

pytestmark = pytest.mark.usefixtures("here")

LIMIT = 2**31
EMPTY, FULL = np.zeros_like(MASK), np.ones_like(MASK)
ROWS, COLUMNS = np.indices(MASK.shape)
SPOT, BAR = np.hypot(ROWS - 40, COLUMNS - 40) < 6, ROWS > 80
THICK = drawn(width=6, box=(5, 5, 120, 84)) > 0
GAPPED = OUTLINE & (ROWS != 40)
# Four fifths are white, as the cells between membranes are.
CELLS = (ROWS % 20 > 1) & (COLUMNS % 20 > 1)
SMALL = LABELS.astype(np.uint8)
NESTED = np.digitize(-np.hypot(ROWS - 45, COLUMNS - 65), [-40, -25, -10]).astype(np.uint8)
INSTANCES = (ROWS // 10 * 13 + COLUMNS // 10).astype(np.uint8) * 2 * (CELLS & (ROWS % 10 > 0))
SPECKS = np.random.default_rng(0).integers(0, 256, MASK.shape, np.uint8)
CORNER = np.uint8([255, 190, 60, 0])[np.minimum(ROWS + COLUMNS, 3)]
# A probability map that found next to nothing, and so has only a few flat steps.
TAIL = (9 * np.exp(-((ROWS - 45) ** 2 + (COLUMNS - 65) ** 2) / 900)).astype(np.uint8)
BOLD = drawn(4, width=12)
FINE = ndimage.gaussian_filter(drawn(), 1)
PURPLE, YELLOW, RED, GREEN = [68, 1, 84], [253, 231, 37], [255, 0, 0], [0, 255, 0]
ON_WHITE = [[255] * 3, [200, 0, 0], [0, 99, 0]]


def clear(alpha, colour=0):
    return np.dstack([np.broadcast_to(colour, (*MASK.shape, 3)), alpha]).astype(np.uint8)


def see_through(indices):
    image = indexed(2 - indices, [GREEN, RED, [9] * 3])
    image.info["transparency"] = 2
    return image


def deep(pixels):
    return pixels * np.uint16(257)


# For each kind of folder: its usual file and its odd ones, each with its mask or the option asked.
FOLDERS = {
    "masks": (
        (MASK, MASK),
        (EMPTY, EMPTY),
        (FULL, FULL),
        (~SPOT, ~SPOT),
        (tones(0, 1), MASK),
        (tones(30, 220), MASK),
        (tones(90, 90), FULL),
        (~OUTLINE, OUTLINE),
        (255 - SOFT_OUTLINE, SOFT_OUTLINE > 63),
        (SOFT, SOFT > 127),
        (SMALL, MASK),
        (np.uint8([0, 50, 100])[LABELS], MASK),
        (np.uint8([50, 100, 150])[LABELS], FULL),
        (PHOTO, "--threshold"),
        (VOID, "--ignore"),
        (tones(30, 255), MASK),
        (tones(2, 3), FULL),
        (np.where(SPOT, 30, tones(255, 0, OUTLINE)), OUTLINE | SPOT),
        (np.where(SPOT, 150, tones(255, 90, OUTLINE)), OUTLINE | SPOT),
        (deep(SMALL), MASK),
    ),
    "float masks": (
        (MASK.astype(np.float32), MASK),
        (tones(0.2, 0.8, dtype=np.float32), MASK),
        (np.where(SPOT, np.float32(np.nan), 0), EMPTY),
    ),
    "transparent palettes": (
        (see_through(MASK), MASK),
        (see_through(EMPTY), EMPTY),
        (see_through(1 + MASK), FULL),
        (see_through(LABELS), MASK),
        (indexed(LABELS, VOC), MASK),
    ),
    "palette labels": (
        (indexed(LABELS, VOC), MASK),
        (indexed(BLURRED // 8, np.repeat(np.arange(32) * 8, 3)), BLURRED > 127),
    ),
    "masks of 0 and 1": (
        (tones(0, 1), MASK),
        (tones(1, 2), FULL),
        (tones(1, 1), FULL),
        (MASK, MASK),
        (tones(1, 255), "--ignore"),
    ),
    "masks of 0 and 128": ((tones(0, 128), MASK), (tones(128, 255), FULL)),
    "masks of 30 and 220": (
        (tones(30, 220), MASK),
        (tones(30, 30), EMPTY),
        (tones(220, 220), FULL),
        (np.uint8([30, 40, 50])[LABELS], "--label"),
    ),
    "membranes": (
        (CELLS, CELLS),
        (~OUTLINE, ~OUTLINE),
        (FULL, FULL),
        (255 - BOLD, BOLD < 128),
    ),
    "tracings": (
        (~OUTLINE, OUTLINE),
        (~(OUTLINE | BAR), OUTLINE | BAR),
        (~THICK, THICK),
        (~SPOT, SPOT),
        (FULL, EMPTY),
        (255 - SOFT_OUTLINE, SOFT_OUTLINE > 63),
        (np.where(SPOT, 205, tones(255, 0, OUTLINE)), OUTLINE | SPOT),
        (SPOT, "--foreground"),
        (EMPTY, "--foreground"),
        (np.uint8([50, 100, 150])[LABELS], "--label"),
    ),
    "thick tracings": ((~THICK, THICK), (FULL, EMPTY)),
    "soft drawings": ((255 - SOFT_OUTLINE, SOFT_OUTLINE > 63), (FULL, EMPTY), (~SPOT, SPOT)),
    "black shapes": ((~SPOT, "--foreground"), (FULL, "--foreground"), (EMPTY, "--foreground")),
    "labels": (
        (SMALL, MASK),
        (SMALL + 1, FULL),
        (tones(1, 2), FULL),
        (tones(2, 2), FULL),
        (EMPTY, EMPTY),
        (NESTED, NESTED > 0),
        (INSTANCES, INSTANCES > 0),
        (BLURRED, BLURRED > 127),
        (PHOTO, "--threshold"),
        (VOID, "--ignore"),
        (tones(1, 255), "--ignore"),
        (SPECKS % 40, SPECKS % 40 > 0),
        (SPECKS % 6 * 50, SPECKS % 6 > 0),
    ),
    "nested labels": ((NESTED, NESTED > 0), (BLURRED, BLURRED > 127)),
    "three classes": (
        (np.uint8([0, 127, 127, 255])[NESTED], NESTED > 0),
        (tones(40, 255), FULL),
        (np.where(OUTLINE, 127, tones(0, 255, SPOT)), OUTLINE | SPOT),
        (VOID, VOID > 0),
    ),
    "instances": ((INSTANCES, INSTANCES > 0), (VOID, VOID > 0)),
    "16-bit labels": ((deep(SMALL), MASK), (deep(BLURRED), BLURRED > 127)),
    "undeclared void": ((VOID, "--ignore"), (SMALL, "--ignore"), (EMPTY, "--ignore")),
    "no background": ((tones(1, 2), "--label"), (tones(2, 2), "--label")),
    "Pascal VOC": (
        (indexed(VOID, VOC), MASK),
        (indexed(tones(1, 255), VOC), ~MASK),
        (indexed(tones(0, 255), VOC), EMPTY),
        (indexed(tones(255, 255), VOC), EMPTY),
    ),
    "one class with void": ((indexed(VOID | MASK * 3 & 3, VOC), MASK),),
    "sorted palettes": (
        (indexed(2 - LABELS, [RED, GREEN, [0] * 3]), MASK),
        (indexed(MASK, [RED, GREEN]), FULL),
    ),
    "white at index 0": (
        (indexed(LABELS, ON_WHITE), MASK),
        (indexed(EMPTY, ON_WHITE), EMPTY),
        (indexed(1 + MASK, ON_WHITE), FULL),
    ),
    "ImageJ": ((indexed(MASK * 255, RAMP), MASK), (indexed(~SPOT * 255, RAMP), ~SPOT)),
    "colour labels": (
        (np.uint8([[0] * 3, RED, GREEN])[LABELS], MASK),
        (tones(RED, GREEN), FULL),
        (tones(RED, RED), FULL),
    ),
    "viridis": (
        (tones(PURPLE, YELLOW), MASK),
        (tones(PURPLE, PURPLE), EMPTY),
        (tones(YELLOW, YELLOW), FULL),
        (tones(GREEN, GREEN), "--threshold"),
    ),
    "probabilities": (
        (BLURRED, BLURRED > 127),
        (BLURRED // 3, EMPTY),
        (BLURRED // 80, EMPTY),
        (SMALL, MASK),
        (tones(0, 1), EMPTY),
        (tones(250, 255), FULL),
        (SOFT_OUTLINE, SOFT_OUTLINE > 127),
        (255 - SOFT_OUTLINE, SOFT_OUTLINE > 63),
        (np.uint8([0, 50, 100])[LABELS], MASK),
        (PHOTO, "--threshold"),
    ),
    "16-bit probabilities": ((deep(BLURRED), BLURRED > 127), (deep(SMALL), MASK)),
    "float probabilities": (
        (BLURRED / np.float32(255), BLURRED > 127),
        (BLURRED / np.float32(999), EMPTY),
        (BLURRED.astype(np.float32), BLURRED > 127),
        (BLURRED - np.float32(99), "--threshold"),
        (np.where(SPOT, np.float32(np.nan), 0.25), EMPTY),
        (np.where(SPOT, np.float32(np.nan), 0), EMPTY),
    ),
    "photographs": ((PHOTO, "--threshold"), (FULL, "--threshold"), (SMALL * 99, "--threshold")),
    "icons": (
        (clear(SOFT), SOFT > 127),
        (clear(SOFT // 4), EMPTY),
        (clear(tones(0, 9)), EMPTY),
        (clear(tones(255, 255)), FULL),
        (clear(tones(0, 0), 255), EMPTY),
        (clear(tones(255, 255), tones([0] * 3, [255] * 3)), MASK),
        (clear(SOFT, 255), SOFT > 127),
    ),
    "overlays": (
        (clear(tones(0, 100), RED), MASK),
        (clear(tones(100, 100), RED), FULL),
        (clear(tones(100, 100), tones(RED, GREEN)), FULL),
        (clear(SOFT, RED), SOFT > 127),
    ),
    "opaque masks": (
        (clear(tones(255, 255), tones([0] * 3, [255] * 3)), MASK),
        (clear(tones(0, 255)), MASK),
        (clear(tones(0, 0), 255), EMPTY),
        (clear(tones(255, 0, SPOT), tones([0] * 3, [255] * 3)), "--foreground"),
    ),
}


def in_batches(paths, reading):
    """The mask, void and rule of each file that the batch path keeps, by its index."""
    codec, kept = CpuPngCodec(), {}
    for batch in gather([Path(path).read_bytes() for path in paths], LIMIT)[0]:
        decoded = codec.decode(batch)
        loaded = PngLoad(batch, reading, Wanted(reading.options)).read(Device(CpuBackend(), True))
        for number, stored in enumerate(batch.forms):
            form, files = (
                form_of(Header(*batch[:4]), *stored),
                np.flatnonzero(batch.form_of == number),
            )
            readings = readings_for(reading, form, decoded.census.of(files))
            rules = [each and each.rule for each in readings]
            for file, rule in zip(files, rules, strict=True):
                index = batch.indices[file]
                picture = read_picture(paths[index], LIMIT)
                assert picture.form == form
                for ours, theirs in zip(census_of(picture), decoded.census, strict=True):
                    # A decoder's census lacks the alpha that a colour key gives.
                    assert np.array_equal(ours[0], theirs[file]) or (
                        stored.transparency and not rule
                    )
                if loaded and file in loaded.which:
                    items = loaded.data.picked(np.array([loaded.which.index(file)]))
                    kept[index] = items.masks, items.void, rule
    return kept


def assert_routes_agree(paths, reading):
    kept = in_batches(paths, reading)
    for index, (mask, void, rule) in kept.items():
        expected = general(paths[index], reading)
        assert np.array_equal(mask.words, expected.bits.words)
        assert rule == expected.rule
        assert (void is not None and void.words.any()) == (expected.void is not None)
    return kept


def assert_outcomes(found, expected):
    assert [np.array_equal(*pair) for pair in zip(found, expected, strict=True)] == [True] * len(
        found
    )


@pytest.mark.parametrize("files", FOLDERS.values(), ids=FOLDERS)
def test_files_outside_the_sample(files):
    images, expected = zip(*files, strict=True)
    paths = save_all(images)
    reading = pickle.loads(
        pickle.dumps(
            folder_reading(
                paths[:1],
            )
        )
    )
    assert_outcomes([outcome(general(path, reading)) for path in paths], expected)
    kept = assert_routes_agree(paths, reading)
    assert 0 in kept or isinstance(expected[0], str) or paths[0].endswith(".tif")


# These odd files change what their whole folder is taken for.
SWAYED = {"masks", "masks of 0 and 1", "masks of 30 and 220", "labels", "tracings", "viridis"}


@pytest.mark.parametrize("name", [n for n in FOLDERS if n not in SWAYED])
def test_files_inside_the_sample(name):
    images, expected = zip(*FOLDERS[name], *FOLDERS[name][:1] * 8, strict=True)
    assert_outcomes(read(images), expected)


@pytest.mark.parametrize(
    "options",
    [
        {"foreground": "light"},
        {"foreground": "dark"},
        {"foreground": "alpha"},
        {"foreground": "nonzero", "ignore": 1},
        {"threshold": 100.5},
        {"labels": (1, "#ff0000")},
        {"labels": ("#fa0505",), "tolerance": 5},
        {"ignore": 255, "for_segment": True},
    ],
    ids=str,
)
def test_routes_agree_under_options(options):
    names = ("labels", "Pascal VOC", "colour labels", "16-bit probabilities", "icons")
    paths = save_all([image for name in names for image, _ in FOLDERS[name][:4]])
    assert assert_routes_agree(paths, folder_reading(paths, **options))


@pytest.mark.parametrize(
    ("name", "odd"),
    [
        ("masks", [1, 2, 3, 4]),
        ("labels", [1, 2, 3, 4, 5, 11, 12]),
        ("probabilities", [1, 2, 4, 5]),
        ("tracings", [1, 2, 3, 4]),
        ("Pascal VOC", [1, 2, 3]),
        ("icons", [1, 2, 3, 4, 6]),
        ("three classes", [1, 2, 3]),
        ("transparent palettes", [1]),
    ],
)
def test_ordinary_files_stay_in_their_batch(name, odd):
    paths = save_all([FOLDERS[name][index][0] for index in [0, *odd]])
    reading = folder_reading(
        paths[:1],
    )
    assert len(in_batches(paths, reading)) == len(paths)


VOTES = {
    "0 and 1 beside one soft file": [(tones(0, 1), MASK)] * 3
    + [(BLURRED, BLURRED > 127), (tones(0, 100), MASK), (SMALL, MASK), (tones(250, 255), FULL)]
    + [(tones(9, 9), EMPTY), (tones(1, 1), FULL), (BLURRED, BLURRED > 127), (MASK, MASK)],
    "0 and 1 beside 0 and 255": [(tones(0, 1), MASK), (MASK, MASK)],
    "mostly faint tiles": [(BLURRED, BLURRED > 127), (BLURRED // 80, EMPTY)]
    + [(FINE // 9, EMPTY)] * 5,
    "only faint tiles": [(BLURRED // 2, "--threshold"), (BLURRED // 9, "--threshold")],
    "a stray 255 in one file": [(SMALL, "--ignore")] * 5 + [(VOID, "--ignore")],
    "some drawings in a white folder": [(~OUTLINE, OUTLINE)] + [(~SPOT, SPOT)] * 3,
    "drawings with wide ink": [(~OUTLINE, OUTLINE)] * 2 + [(ROWS < 50, ROWS >= 50)],
    "half drawings, half masks": [(~OUTLINE, OUTLINE), (SPOT, SPOT)] * 3
    + [(~GAPPED, "--foreground"), (255 - SOFT_OUTLINE, SOFT_OUTLINE > 63)],
    "mostly drawings, and many masks": [(~OUTLINE, OUTLINE)] * 3 + [(SPOT, SPOT)] * 2,
    "wide faint terraces": [(BLURRED, BLURRED > 127)] * 2
    + [((COLUMNS // 30).astype(np.uint8), EMPTY)] * 3,
    "faint tails in whole numbers": [(BLURRED, BLURRED > 127)] * 2 + [(TAIL, EMPTY)] * 3,
    "small labels among soft masks": [(BLURRED, BLURRED > 127)] * 3
    + [(BLURRED // 80, EMPTY), (SMALL, MASK), (SMALL * 9, MASK)],
    "deep labels among soft masks": [(BLURRED * np.uint16(257), BLURRED > 127)] * 3
    + [(BLURRED // 80 * np.uint16(257), EMPTY), (SMALL * np.uint16(300), MASK)],
    "labels outvote a soft file": [(SMALL, MASK)] * 3
    + [(BLURRED, BLURRED > 127), (np.where(OUTLINE, 127, tones(0, 255, SPOT)), OUTLINE | SPOT)],
    "a faint file beside masks": [(MASK, MASK)] * 3
    + [(BLURRED, BLURRED > 127), (BLURRED // 9, EMPTY)],
    "void all over": [(indexed(VOID, VOC), MASK), (indexed(tones(255, 255), VOC), EMPTY)],
    "mostly void": [(np.where(SPOT, SMALL, 255).astype(np.uint8), "--ignore")],
    "soft, with white tiles": [(BLURRED, "--foreground")] + [(FULL, "--foreground")] * 9,
    "transparent beside opaque tiles": [(clear(SOFT), SOFT > 127)]
    + [(clear(FULL * 255), FULL)] * 2,
    "indices 1 and 2": [(indexed(1 + MASK, VOC), "--label")],
    "1 and mostly 2": [(tones(2, 1, SPOT), "--label")],
    "white borders": [(~MASK, "--foreground"), (FULL, "--foreground")],
    "white for its blank tiles": [(ROWS < 45, "--foreground")] + [(FULL, "--foreground")] * 4,
    "white of 1": [(tones(0, 1, ROWS < 45), "--foreground")] + [(tones(1, 1), "--foreground")] * 4,
    "all blank": [(EMPTY, EMPTY), (FULL, FULL)],
    "photographs beside their masks": [(PHOTO, "--threshold"), (MASK, MASK)] * 2,
    "photographs beside soft masks": [(PHOTO, "--threshold"), (SOFT, SOFT > 127)] * 2,
    "many labels beside soft masks": [(BLURRED, BLURRED > 127)] * 3 + [(INSTANCES, INSTANCES > 0)],
    "black tiles are not white": [(MASK, MASK)] + [(EMPTY, EMPTY)] * 9,
    "sparse labels beside soft masks": [(BLURRED, BLURRED > 127)] * 3
    + [(INSTANCES * (ROWS < 30), INSTANCES * (ROWS < 30) > 0)],
    "photographs beside 0 and 1": [(PHOTO, "--threshold")] * 3 + [(tones(0, 1), MASK)] * 2,
    "labels keep their tiles": [(SMALL, MASK)] * 3
    + [(BLURRED, BLURRED > 127), (tones(1, 2), FULL)],
    "noisy labels": [(SMALL, MASK)] * 3
    + [(SPECKS % 40, SPECKS % 40 > 0), (SPECKS % 6 * 50, SPECKS % 6 > 0)],
    "a corner of a soft edge": [(BLURRED, BLURRED > 127)] * 3 + [(CORNER, CORNER > 127)],
    "a blend beside masks": [(100 + SOFT // 5 * 3, SOFT // 5 > 25), (MASK, MASK)],
    "void tiles do not vote": [(BLURRED / np.float32(255), BLURRED > 127)]
    + [(np.where(SPOT, np.float32(np.nan), 0), EMPTY)] * 3
    + [(BLURRED / np.float32(999), EMPTY)],
    "each style of palette has its own vote": [(indexed(LABELS, ON_WHITE), MASK)] * 2
    + [(indexed(2 - LABELS, [RED, GREEN, [0] * 3]), MASK)] * 2,
    "palettes and greys vote apart": [(~OUTLINE, OUTLINE)] * 5 + [(indexed(LABELS, VOC), MASK)],
    "no index 0 in any tile": [(indexed(1 + MASK, ON_WHITE), FULL)],
    "one class with NaN": [(np.where(SPOT, np.nan, MASK).astype(np.float32), MASK & ~SPOT)],
    "greys on some white": [(np.uint8([90, 150, 255])[np.digitize(ROWS, [20, 40])], "--label")],
    "nested classes beside soft masks": [(BLURRED, BLURRED > 127)] * 3
    + [(NESTED * 85, NESTED > 0)],
    "faint noise alone": [(SPECKS % 40, "--threshold")],
    "other depths have their own vote": [(~OUTLINE, OUTLINE)] * 5 + [(deep(SMALL), MASK)],
}


@pytest.mark.parametrize("files", VOTES.values(), ids=VOTES)
def test_votes(files):
    images, expected = zip(*files, strict=True)
    assert_outcomes(read(images), expected)


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("black shapes", {"foreground": "dark"}, [SPOT, EMPTY, FULL]),
        ("black shapes", {"foreground": "light"}, [~SPOT, FULL, EMPTY]),
        ("undeclared void", {"ignore": 255}, [MASK, MASK, EMPTY]),
        ("undeclared void", {"ignore": "none"}, [VOID > 0, MASK, EMPTY]),
        ("no background", {"labels": (2,)}, [MASK, FULL]),
        ("photographs", {"threshold": 99}, [PHOTO > 99, FULL]),
    ],
)
def test_one_question_for_a_folder_and_its_answers(name, options, expected):
    images = [image for image, _ in FOLDERS[name] + FOLDERS[name][:1] * 8]
    errors = read_folder(save_all(images))
    assert len({error.kind for error in errors}) == 1
    assert_outcomes(read(images, **options)[: len(expected)], expected)


@pytest.mark.parametrize(
    ("options", "files"),
    [
        ({"foreground": "dark"}, [(~OUTLINE, OUTLINE)] * 4 + [(SPOT, ~SPOT)]),
        ({"foreground": "light"}, [(tones(220, 30), ~MASK), (tones(220, 220), FULL)]),
        (
            {"foreground": "alpha"},
            [(see_through(LABELS), MASK)] + [(indexed(LABELS, VOC), "--foreground")] * 2,
        ),
        ({"foreground": "alpha"}, [(clear(tones(9, 200)), MASK), (clear(tones(9, 9)), EMPTY)]),
        (
            {"ignore": "none"},
            [(SMALL, MASK)] * 2
            + [(np.where(SPOT, 255, INSTANCES % 60), INSTANCES % 60 | SPOT > 0)],
        ),
        ({"labels": (255,)}, [(indexed(MASK * 255, RAMP), MASK), (indexed(EMPTY, RAMP), EMPTY)]),
    ],
)
def test_folders_under_options(options, files):
    images, expected = zip(*files, strict=True)
    assert_outcomes(read(images, **options), expected)


@pytest.mark.parametrize(
    ("options", "images"),
    [
        ({"threshold": 99}, [SOFT, PHOTO]),
        ({"foreground": "light"}, [clear(tones(0, 255), 255)]),
        ({"ignore": "none"}, [VOID]),
        ({}, [indexed(VOID | MASK * 3 & 3, VOC)]),
    ],
)
def test_options_and_void_keep_files_in_their_batch(options, images):
    paths = save_all(images)
    reading = folder_reading(paths[:1], **options)
    assert len(assert_routes_agree(paths, reading)) == len(paths)


def test_the_names_of_the_readings():
    photo = np.dstack([PHOTO // 2 + 60] * 3)
    images = [MASK, ~OUTLINE, SMALL, SOFT, clear(tones(0, 255), photo), clear(SOFT)]
    names = [read_folder([path])[0].rule.name for path in save_all(images)]
    assert names == ["light", "dark", "labels", "light>127", "alpha", "alpha>127"]


@pytest.mark.parametrize(
    ("sample", "options", "odd", "expected"),
    [
        ([MASK, MASK, BLURRED], {}, SMALL, MASK),
        ([MASK], {"ignore": "none"}, VOID, VOID > 0),
        ([indexed(LABELS, VOC)], {"foreground": "alpha"}, see_through(LABELS), MASK),
        (
            [indexed(LABELS, VOC)],
            {},
            indexed(31 - BLURRED // 8, RAMP[:: 8 * 3].repeat(3)),
            BLURRED > 127,
        ),
    ],
)
def test_a_file_that_the_sample_missed(sample, options, odd, expected):
    *paths, last = save_all([*sample, odd])
    reading = folder_reading(paths, **options)
    assert np.array_equal(outcome(general(last, reading)), expected)


def test_a_colour_key_leaves_its_batch():
    path = save("a.png", tones(255, 0), transparency=255)
    reading = folder_reading(
        [path],
    )
    assert not in_batches([path], reading)
    assert np.array_equal(outcome(general(path, reading)), MASK)


def test_repairs_count_for_a_drawing():
    assert_outcomes(read([~GAPPED]), ["--foreground"])
    assert_outcomes(read([~GAPPED], repairs=Enclosure(close_gaps=2)), [GAPPED])


def test_only_segment_cuts_lower_and_only_where_a_half_would_break():
    assert_outcomes(read([SOFT_OUTLINE, BOLD]), [SOFT_OUTLINE > 127, BOLD > 127])
    assert_outcomes(read([SOFT_OUTLINE, BOLD], for_segment=True), [SOFT_OUTLINE > 63, BOLD > 63])
    assert_outcomes(read([BOLD], for_segment=True), [BOLD > 127])
    assert_outcomes(read([SOFT, SOFT, SOFT_OUTLINE], for_segment=True)[:1], [SOFT > 127])
    strokes = SOFT_OUTLINE * (COLUMNS < 125) | BAR * np.uint8(255) | (ROWS < 5) * np.uint8(255)
    assert_outcomes(read([255 - strokes], for_segment=True, foreground="dark"), [strokes > 63])


@pytest.fixture
def decoded():
    """The paths that have been read through its `read`."""

    class Paths(list):
        def read(self, path):
            self.append(path)
            return read_picture(path, LIMIT)

    return Paths()


@pytest.mark.parametrize(
    ("image", "files", "looked_at"),
    [
        (MASK, 30, 8),
        (MASK, 20, 20),
        (tones(0, 1), 30, 24),
        (CELLS, 30, 24),
        (np.uint8([0, 128, 255])[LABELS], 30, 24),
    ],
)
def test_only_a_sample_of_plain_masks_stops_early(decoded, image, files, looked_at):
    folder_reading(
        save_all([image] * files),
        decoded.read,
    )
    assert len(decoded) == looked_at


def test_named_values_need_no_sample(decoded):
    folder_reading(save_all([MASK]), decoded.read, labels=(1,))
    assert not decoded


def test_the_sample_is_spread_bounded_and_blind_to_order(decoded, monkeypatch):
    paths = save_all([SMALL[::5, ::5]] * 96)
    folder_reading(
        paths,
        decoded.read,
    )
    first = decoded.copy()
    assert len(first) == SMALL_FOLDER
    assert np.diff([0, *sorted(int(path[:3]) for path in first), 96]).max() <= 8
    decoded.clear()
    folder_reading(
        paths[::-1],
        decoded.read,
    )
    assert decoded == first
    monkeypatch.setattr(folder, "ENOUGH_PIXELS", 1)
    decoded.clear()
    folder_reading(
        paths,
        decoded.read,
    )
    assert decoded == first[: folder.FEWEST_SAMPLED]


def test_the_sample_goes_on_past_blank_and_broken_files():
    paths = save_all([FULL[:9, :9]] * 99 + [~OUTLINE])
    Path(paths[50]).write_bytes(b"not an image")
    reading = folder_reading(
        [*paths, "missing.png"],
    )
    assert not outcome(general(paths[0], reading)).any()


@pytest.mark.parametrize("run", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True)
def test_read_masks(run):
    for name, pixels in {"a/10": FULL, "a/2": ~OUTLINE, "b/1": FULL, "b/2": MASK}.items():
        save(f"{name}.png", pixels)
    device = "cuda" if run.name == "gpu" else "cpu"
    assert np.array_equal(run(gpucurve.read_masks, Path("a"), device), [OUTLINE, EMPTY])
    paths = ["a/10.png", "b/1.png", "./a/2.png", "b"]
    assert np.array_equal(
        run(gpucurve.read_masks, paths, device), [EMPTY, FULL, OUTLINE, FULL, MASK]
    )
    assert gpucurve.read_masks(["a/10.png"]).all()
    assert np.array_equal(gpucurve.read_masks("a", foreground="light"), [~OUTLINE, FULL])


def test_read_masks_names_the_file_at_fault():
    save("a/1.png", MASK), save("b/1.png", MASK[:9]), save("c/1.png", PHOTO), Path("d").mkdir()
    with pytest.raises(ImageError, match=r"b/1\.png has another size"):
        gpucurve.read_masks(["a", "b"])
    with pytest.raises(ImageError, match=r"^c/1\.png: .*pass threshold"):
        gpucurve.read_masks(["a", "c"])
    with pytest.raises(ValueError, match="no images"):
        gpucurve.read_masks("d")


def test_void_is_reported():
    (mask,) = read_folder(save_all([indexed(VOID, VOC)]))
    assert np.array_equal(unpack(mask.void)[0], VOID == 255)


@pytest.mark.parametrize(("colour", "expected"), [(0, FULL), (255, EMPTY)])
def test_opaque_black_is_full_only_among_black_shapes(colour, expected):
    images = [clear(tones(0, 255), colour), clear(tones(255, 255))]
    paths = [save(f"in/{index}.png", each) for index, each in enumerate(images)]
    assert np.array_equal(list(gpucurve.read_masks(paths)), [MASK, expected])


def test_blank_paper_is_empty_among_transparent_palettes():
    colours = [255, 255, 255, 255, 0, 0]
    indexed(MASK, colours).save("a.png", transparency=0)
    indexed(EMPTY, colours).save("b.png")
    assert np.array_equal(list(gpucurve.read_masks(["a.png", "b.png"])), [MASK, EMPTY])
