"""Label maps, masks that are written back in their own values, and volumes."""

import numpy as np
import pytest
import skimage.data

import gpucurve
from gpucurve.batch.original import Original
from gpucurve.core.bits import unpack
from gpucurve.core.errors import ImageError
from gpucurve.formats.picture import Picture
from gpucurve.reading.folder import FolderReading
from gpucurve.reading.images import read_picture_by
from gpucurve.reading.options import ReadingOptions
from gpucurve.reading.volumes import reading_of_volume
from gpucurve.sources.originals import tones_of_picture
from gpucurve.sources.pictures import Wanted, labels_of, read_image
from tests.mask_files import (
    BLURRED,
    LABELS,
    MASK,
    OUTLINE,
    PHOTO,
    SOFT,
    VOC,
    VOID,
    save,
    tiff,
    tones,
    with_palette,
)
from tests.opening import read_picture

pytestmark = pytest.mark.usefixtures("here")
LIMIT = 2**31
SMALL = LABELS.astype(np.uint8)


def read_alone(picture, **options):
    return read_picture_by(picture, FolderReading(ReadingOptions(**options), {}))[0]


def per_label(picture, **options):
    return labels_of(picture, read_alone(picture, per_label=True, **options).rule)[0]


def written_back(picture, change, **options):
    """The samples of an output that keeps its input's values."""
    wanted = Wanted(ReadingOptions(**options), keeps_values=True)
    items, original = read_image(picture, FolderReading(wanted.options, {}), wanted)
    return original.with_void(change(original, items.pixels)).squeeze()


def test_read_labels():
    assert np.array_equal(gpucurve.read_labels(with_palette("a.png", VOID, VOC)), LABELS)
    with pytest.raises(ImageError, match=r"has 0, 1, 2, 255.*pass ignore=255"):
        gpucurve.read_labels(save("a.png", VOID))
    assert np.array_equal(gpucurve.read_labels("a.png", ignore="none"), VOID)
    assert np.array_equal(gpucurve.read_labels("a.png", ignore=255), LABELS)
    assert np.array_equal(gpucurve.read_labels(tiff(np.where(MASK, LABELS, np.nan))), LABELS)
    assert np.unique(gpucurve.read_labels(save("a.png", VOC[VOID]))).tolist() == [
        0,
        0x8000,
        0x800000,
    ]
    seeds = np.random.default_rng(0).integers(0, 200, (256, 2, 1, 1))
    many = np.square(np.indices((200, 200)) - seeds).sum(axis=1).argmin(axis=0)
    assert np.array_equal(gpucurve.read_labels(save("a.png", many.astype(np.uint8))), many)
    hidden = np.dstack([SMALL + 1, tones(0, 255)])
    assert np.array_equal(gpucurve.read_labels(save("a.png", hidden)), (LABELS + 1) * MASK)


@pytest.mark.parametrize(
    "write",
    [
        lambda: save("a.jpg", MASK),
        lambda: save("a.png", PHOTO // 2 + 30),
        lambda: save("a.png", skimage.data.astronaut()),
        lambda: save("a.png", BLURRED),
        lambda: tiff(MASK * 0.5),
        lambda: save("a.png", tones([0, 0, 0, 0], [0, 0, 0, 255])),
    ],
)
def test_what_is_no_label_map(write):
    with pytest.raises(ImageError, match="per_label"):
        gpucurve.read_labels(write())


def test_what_is_a_label_map_although_it_is_noisy():
    noise = np.random.default_rng(0).integers(0, 256, MASK.shape, np.uint8)
    for picture in (
        Picture(noise % 6 * 50, 255),
        Picture(noise.astype(np.uint16) * 20, 65535),
        Picture(PHOTO, 255, own=True),
        Picture(PHOTO.astype(np.int32) // 8 - 9, None),
    ):
        assert np.array_equal(per_label(picture), picture.samples)


def test_alpha_hides_labels_only_if_it_is_alpha():
    def labels(samples, alpha):
        return per_label(Picture(samples, 255, alpha))

    assert np.array_equal(labels(SMALL, tones(255, 0, OUTLINE)), LABELS * ~OUTLINE)
    assert np.array_equal(labels(SMALL, tones(0, 0)), LABELS)
    assert np.array_equal(labels(tones(0, 1), tones(1, 0)), MASK)


def test_slices_must_be_stored_alike():
    with pytest.raises(ImageError, match="stored alike"):
        reading_of_volume([Picture(SMALL, 255), Picture(SMALL, 3)], ReadingOptions())


def test_nonzero_takes_any_values_for_labels():
    assert np.array_equal(per_label(Picture(PHOTO, 255), foreground="nonzero"), PHOTO)


@pytest.mark.parametrize("name", ["a.png", "a.gif"])
def test_black_is_the_background_wherever_the_palette_has_it(name):
    with_palette(name, 3 - np.minimum(VOID, 3), VOC[[255, 2, 1, 0]])
    picture = read_picture(name, LIMIT)
    assert picture.samples[0, 0] != 0
    labels, void = labels_of(picture, read_alone(picture, per_label=True).rule)
    assert np.array_equal(labels != 0, MASK)
    assert np.array_equal(unpack(void)[0], VOID == 255)
    assert np.array_equal(written_back(picture, Original.stored, per_label=True), picture.samples)


def test_index_0_stays_the_background_if_it_is_white_or_clear_or_black_is_unused():
    for colours, options in [
        ([[255] * 3, [200, 0, 0], [0] * 3], {}),
        ([[9] * 3, [200, 0, 0], [0] * 3], {"transparency": 0}),
        ([[68, 1, 84], [200, 0, 0], [9] * 3], {}),
    ]:
        path = with_palette("a.png", LABELS, colours, **options)
        assert np.array_equal(gpucurve.read_labels(path), LABELS)


@pytest.mark.parametrize(("first", "options"), [(0, {}), (9, {"transparency": 0})])
def test_a_tile_without_index_0_keeps_a_black_label(first, options):
    path = with_palette("a.png", 1 + MASK, [[first] * 3, [0] * 3, [200, 0, 0]], **options)
    assert np.array_equal(gpucurve.read_labels(path), 1 + MASK)


CHANGED = MASK.copy()
CHANGED[30:46, 40:56], CHANGED[:, 99:] = True, False
ONE_CLASS = np.where(VOID == 2, 1, VOID)


@pytest.mark.parametrize(
    ("write", "options", "expected"),
    [
        (lambda: save("a.png", tones(30, 220)), {}, tones(30, 220, CHANGED)),
        (lambda: save("a.png", ~MASK), {"foreground": "dark"}, tones(255, 0, CHANGED)),
        (lambda: save("a.png", VOC[MASK * 1]), {}, VOC[CHANGED * 1]),
        (lambda: save("a.png", tones([9, 0], [9, 99])), {}, tones([9, 0], [9, 99], CHANGED)),
        (lambda: with_palette("a.png", ONE_CLASS, VOC), {}, CHANGED | (VOID == 255) * 255),
        (lambda: save("a.png", tones(1, 1)), {}, CHANGED),
        (lambda: save("a.png", tones(0, 0)), {"foreground": "dark"}, ~CHANGED * 255),
    ],
)
def test_a_changed_mask_keeps_its_file_s_values(write, options, expected):
    picture = read_picture(write(), LIMIT)
    samples = written_back(picture, lambda own, _: own.tones.paint(CHANGED[None]), **options)
    assert np.array_equal(samples, expected)


@pytest.mark.parametrize(
    ("write", "options"),
    [
        (lambda: save("a.png", SOFT), {}),
        (lambda: save("a.png", SMALL), {}),
        (lambda: save("a.png", SMALL), {"labels": (1,)}),
        (lambda: with_palette("a.png", VOID, VOC), {}),
    ],
)
def test_a_side_of_several_values_cannot_be_kept(write, options):
    picture = read_picture(write(), LIMIT)
    rule = read_alone(picture, **options).rule
    assert tones_of_picture(picture, rule, ReadingOptions()) is None


def in_volume(slices, **options):
    rule = reading_of_volume(
        [Picture(each, 255) for each in slices], ReadingOptions(**options)
    ).rule
    return np.array([rule.apply(each)[0] for each in slices])


def test_a_volume_has_one_rule():
    blank = np.zeros_like(SMALL)
    for slices in ([blank, blank + 1], [tones(0, 1), tones(1, 2)], [tones(0, 9), tones(0, 90)]):
        assert np.array_equal(in_volume(slices), np.array(slices) > 0)
    assert np.array_equal(in_volume([BLURRED, BLURRED // 80]), [BLURRED > 127, blank])
    drawn = [tones(255, 0, OUTLINE), blank + 255]
    assert np.array_equal(in_volume(drawn, foreground="dark"), [OUTLINE, blank])
    with pytest.raises(ImageError, match="--foreground"):
        in_volume(drawn)
    assert np.array_equal(in_volume([SMALL, blank], labels=(2,)), [LABELS == 2, blank])
    with pytest.raises(ImageError, match="--ignore"):
        in_volume([tones(0, 1), tones(0, 255)])


def test_a_volume_may_be_whiter_than_a_folder():
    rows = np.indices(MASK.shape)[0]
    assert in_volume([tones(0, 255, rows >= 11)]).mean() == 79 / 90
    with pytest.raises(ImageError, match="--foreground"):
        in_volume([tones(0, 255, rows >= 8)])
