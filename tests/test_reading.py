"""One file, as people save them, gives the right pixels or a message that names the way out."""

from pathlib import Path

import numpy as np
import pytest
import skimage.data
import tifffile
from PIL import Image, ImageDraw, ImageFilter
from scipy import ndimage

import gpucurve
from gpucurve.core.errors import OptionError
from tests import oracles
from tests.mask_files import (
    BLURRED,
    FRAMED,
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
    enlarged,
    png,
    read,
    save,
    through_jpeg,
    tiff,
    tones,
    with_palette,
)
from tests.png_writer import chunk

pytestmark = pytest.mark.usefixtures("here")


def own(pixels):
    return png(pixels, 0, 8, extra=chunk(b"tEXt", b"gpucurve\0{}"))


def with_thumbnail():
    with tifffile.TiffWriter("a.tif") as file:
        file.write(tones(0, 255))
        file.write(tones(0, 255)[::4, ::4], subfiletype=1)
    return "a.tif"


NOISE = np.random.default_rng(0).integers(0, 256, MASK.shape, np.uint8)
DOTS = NOISE // 5 * (np.indices(MASK.shape) % 7 % 5 == 0).all(0)
RIM = ndimage.binary_dilation(MASK) & ~MASK
STEPS = np.digitize(-np.hypot(*np.ogrid[-60:60, -60:60]), [-50, -40, -25, -10])

FORMS = {
    "0 and 255": lambda: save("a.png", MASK),
    "0 and 1": lambda: save("a.png", tones(0, 1)),
    "30 and 220": lambda: save("a.png", tones(30, 220)),
    "1-bit": lambda: png(MASK, 0, 1),
    "2-bit": lambda: png(MASK, 0, 2),
    "interlaced": lambda: png(tones(0, 255), 0, 8, interlaced=True),
    "16-bit 0 and 1": lambda: save("a.png", tones(0, 1, dtype=np.uint16)),
    "16-bit 0 and 256": lambda: save("a.png", tones(0, 256, dtype=np.uint16)),
    "low byte of 16-bit colour": lambda: png(tones([0, 0, 0], [0, 1, 0]), 2, 16),
    "16-bit alpha": lambda: png(tones([9, 0], [9, 1]), 4, 16),
    "red": lambda: save("a.png", tones([0, 0, 0], [255, 0, 0])),
    "faintest blue": lambda: save("a.png", tones([0, 0, 0], [0, 0, 1])),
    "yellow on purple": lambda: save("a.png", tones([68, 1, 84, 255], [253, 231, 37, 255])),
    "black on transparent": lambda: save("a.png", tones([0, 0, 0, 0], [0, 0, 0, 255])),
    "black on transparent white": lambda: save("a.png", tones([255, 0], [0, 255])),
    "faint overlay": lambda: save("a.png", tones([0, 0, 0, 0], [255, 0, 0, 60])),
    "colour key": lambda: png(tones(255, 0), 0, 8, extra=chunk(b"tRNS", b"\0\xff")),
    "palette, white first": lambda: with_palette("a.png", ~MASK, [[255] * 3, [0] * 3]),
    "palette, transparent": lambda: with_palette(
        "a.png", MASK, [[255] * 3, [0] * 3], transparency=0
    ),
    "palette, all black": lambda: with_palette("a.png", LABELS, [[0] * 3] * 3, bits=8),
    "palette labels": lambda: with_palette("a.png", LABELS, [[0, 0, 0], [128, 0, 0], [0, 0, 128]]),
    "palette labels on purple": lambda: with_palette(
        "a.png", LABELS, [[68, 1, 84], [9, 9, 9], [0, 99, 0]]
    ),
    "palette labels, black last": lambda: with_palette(
        "a.gif", 2 - LABELS, [[200, 0, 0], [0, 99, 0], [0, 0, 0]]
    ),
    "labels": lambda: save("a.png", LABELS.astype(np.uint8)),
    "NaN for void": lambda: tiff(np.where(MASK, 1, np.nan)),
    "bands of 0 and 1": lambda: tiff(
        np.eye(3, 4, 1, np.uint8)[[0, 0, 2]][LABELS] * MASK[..., None]
    ),
    "white first among hues": lambda: with_palette("a.png", MASK, [[255] * 3, [200, 0, 0]]),
    "inverted ramp": lambda: with_palette("a.png", MASK * 255, RAMP),
    "inverted ramp of another program": lambda: with_palette("a.png", ~MASK * 255, RAMP),
    "inverted ramp of labels": lambda: with_palette("a.png", LABELS, RAMP),
    "cream for void": lambda: with_palette("a.png", VOID, VOC),
    "cream among colours": lambda: save("a.png", VOC[VOID]),
    "own labels": lambda: own(np.where(LABELS == 2, 255, LABELS)),
    "equally bright colours": lambda: save("a.png", tones([0, 9, 0, 255], [15, 0, 7, 255])),
    "labels 100 and 200": lambda: save("a.png", np.uint8([0, 100, 200])[LABELS]),
    "16-bit labels": lambda: save("a.png", np.uint16([0, 300, 60000])[LABELS]),
    "colour labels": lambda: save("a.png", np.uint8([[0, 0, 0], [0, 0, 90], [250, 0, 0]])[LABELS]),
    "BMP": lambda: save("a.bmp", MASK),
    "1-bit BMP": lambda: Image.fromarray(MASK).save("a.bmp") or "a.bmp",
    "GIF": lambda: save("a.gif", MASK),
    "TIFF named PNG": lambda: save("a.png", MASK, format="TIFF", compression="tiff_lzw"),
    "fax": lambda: Image.fromarray(MASK).save("a.tif", compression="group4") or "a.tif",
    "bool by tifffile": lambda: tiff(MASK),
    "white is zero": lambda: tiff(
        ~MASK, photometric="miniswhite", software="scanner", metadata=None
    ),
    "float32": lambda: tiff(MASK.astype(np.float32)),
    "float64, tiny": lambda: tiff(MASK * 1e-60),
    "int64, high bits": lambda: tiff(LABELS.astype(np.int64) << 40, byteorder=">"),
    "negative labels": lambda: tiff(np.int16([0, -1, 5])[LABELS]),
    "float labels": lambda: tiff(LABELS.astype(np.float32)),
    "16-bit colour TIFF": lambda: tiff(
        tones([0, 0, 0], [1, 0, 0], dtype=np.uint16), photometric="rgb"
    ),
    "TIFF with a thumbnail": with_thumbnail,
}


@pytest.mark.parametrize("write", FORMS.values(), ids=FORMS)
def test_one_mask_in_many_forms(write):
    assert np.array_equal(gpucurve.read_mask(write()), MASK)


@pytest.mark.parametrize(
    ("pixels", "expected"),
    [(0, False), (1, True), (255, True), ([0, 0, 0, 0], False), ([0, 0, 0, 255], False)],
)
def test_one_level(pixels, expected):
    mask = gpucurve.read_mask(save("a.png", tones(pixels, pixels)))
    assert mask.tolist() == np.full(MASK.shape, expected).tolist()


SOFT_FORMS = {
    "anti-aliased": SOFT,
    "blurred": np.array(Image.fromarray(enlarged(SOFT, 8)).filter(ImageFilter.GaussianBlur(6))),
    "enlarged 2×": enlarged(SOFT, 2),
    "enlarged 3×": enlarged(SOFT, 3),
    "enlarged 4.5×": enlarged(SOFT, 4.5),
    "enlarged 12×": enlarged(SOFT, 12),
    "once a JPEG": through_jpeg(tones(0, 255), 75),
    "once a fine JPEG": through_jpeg(tones(0, 255), 98),
    "once a JPEG, enlarged": enlarged(through_jpeg(tones(0, 255), 90), 3),
}


@pytest.mark.parametrize("pixels", SOFT_FORMS.values(), ids=SOFT_FORMS)
def test_soft_shapes_are_cut_at_a_half(pixels):
    blue, clear = np.zeros((2, *pixels.shape, 4), np.uint8)
    blue[..., 2], clear[..., 3] = pixels, pixels
    for path in (
        save("grey.png", pixels),
        save("deep.png", pixels * np.uint16(257)),
        save("blue.png", blue[..., :3]),
        save("alpha.png", clear),
        save("palette.gif", pixels),
        tiff(pixels / np.float32(255)),
    ):
        assert np.array_equal(gpucurve.read_mask(path), pixels > 127), path


@pytest.mark.parametrize("paper", [0, 255])
def test_soft_colours_count_alike(paper):
    pixels = np.full((90, 260, 3), paper, float)
    inks = ([0, 0, 255], [255, 255, 0]) if paper == 0 else ([0, 0, 0], [255, 255, 0])
    for half, ink in zip(np.split(pixels, 2, axis=1), inks, strict=True):
        half += drawn(4, width=8)[..., None] / 255 * (np.array(ink) - paper)
    left, right = np.split(
        gpucurve.read_mask(save("a.png", pixels.round().astype(np.uint8))), 2, axis=1
    )
    assert np.array_equal(left, right)
    assert gpucurve.euler_number(left) == 0 < left.sum()


def test_wide_probabilities_are_cut_at_a_half():
    smooth = ndimage.gaussian_filter(np.pad(enlarged(MASK, 2), 150).astype(np.float32), 9)
    for pixels in (smooth * 0.9, np.round(smooth * 5) / 5):
        assert np.array_equal(gpucurve.read_mask(tiff(pixels)), pixels > 0.5)


@pytest.mark.parametrize("value", [1e-4, -8.0])
def test_a_constant_low_prediction_is_empty(value):
    assert not gpucurve.read_mask(tiff(np.full((9, 9), value))).any()


@pytest.mark.parametrize(
    ("write", "options"),
    [
        (FORMS["1-bit"], {"label": 255}),
        (FORMS["1-bit"], {"threshold": 127}),
        (FORMS["palette, white first"], {"label": 255}),
        (lambda: save("a.jpg", MASK), {"label": 255}),
        (FORMS["colour labels"], {"label": 1}),
        (FORMS["0 and 255"], {"foreground": "alpha"}),
    ],
)
def test_an_option_that_would_silently_miss(write, options):
    with pytest.raises(gpucurve.ImageError, match=next(iter(options))):
        gpucurve.read_mask(write(), **options)


def test_jpeg():
    red = gpucurve.read_mask(save("red.jpg", tones([0, 0, 0], [255, 0, 0])))
    assert (red != MASK).mean() < 0.02
    assert np.array_equal(gpucurve.read_mask(save("a.jpg", MASK, quality=90)), MASK)


@pytest.mark.parametrize("factor", [1, 3])
@pytest.mark.parametrize("dark", [False, True])
def test_thin_soft_strokes_stay_closed(factor, dark):
    pixels = enlarged(SOFT_OUTLINE, factor)
    assert not gpucurve.segment(pixels > pixels.max() * 0.75, region="inside").any()
    (mask,) = read([255 - pixels if dark else pixels], for_segment=True)
    assert gpucurve.segment(mask).mean() == pytest.approx(oracles.fill(OUTLINE, 8).mean(), 0.05)


@pytest.mark.parametrize("outlines", [False, True])
@pytest.mark.parametrize("shape", ["ellipse", "rectangle"])
@pytest.mark.parametrize("labels", [range(1, 101), range(5, 256, 5), [60, 120, 180, 240]], ids=len)
def test_label_maps_keep_every_label(labels, shape, outlines):
    rng, image = np.random.default_rng(0), Image.new("L", (400, 400))
    for label in labels:
        x, y, width, height = rng.integers([0, 0, 12, 12], [360, 360, 40, 40]).tolist()
        style = {"outline" if outlines else "fill": label}
        getattr(ImageDraw.Draw(image), shape)((x, y, x + width, y + height), **style)
    for pixels in (np.array(image), enlarged(np.array(image), 3)):
        assert np.array_equal(gpucurve.read_mask(save("a.png", pixels)), pixels != 0)


def test_nested_labels_are_not_a_ramp():
    distance = np.hypot(*np.ogrid[-60:60, -60:60])
    pixels = np.uint8([255, 170, 85, 0])[np.digitize(distance, [10, 20, 30])]
    assert np.array_equal(gpucurve.read_mask(save("a.png", pixels)), pixels != 0)


@pytest.mark.parametrize("box", [(12, 10, 90, 70), (0, 0, 90, 70)], ids=["apart", "touching"])
@pytest.mark.parametrize("colours", [(255, 0), (1, 0), ([255] * 3, [255, 0, 0])], ids=str)
def test_ink_on_paper(box, colours):
    outline = drawn(width=1, box=box) > 0
    assert np.array_equal(gpucurve.read_mask(save("a.png", tones(*colours, outline))), outline)


def test_inks_of_several_colours():
    second = np.roll(OUTLINE, 30, axis=1)
    pixels = tones([255] * 3, [0, 0, 200], OUTLINE)
    pixels[second] = 250, 250, 0
    assert np.array_equal(gpucurve.read_mask(save("a.png", pixels)), OUTLINE | second)


def cut_short(path):
    data = Path(path).read_bytes()
    Path(path).write_bytes(data[: len(data) * 2 // 3])
    return path


def frames(name):
    return save(name, MASK, save_all=True, append_images=[Image.fromarray(tones(0, 255, OUTLINE))])


def written(data):
    Path("a.png").write_bytes(data)
    return "a.png"


MESSAGES = {
    "black shape on white": (
        lambda: save("a.png", ~MASK),
        "--foreground dark.? or --foreground light.?$",
    ),
    "open strokes on white": (lambda: save("a.png", ~OUTLINE[:40]), "--close-gaps.*--foreground"),
    "photograph": (lambda: save("a.png", PHOTO), "--threshold.*gpucurve sweep"),
    "enlarged photograph": (lambda: save("a.png", enlarged(PHOTO, 4)), "--threshold"),
    "JPEG photograph": (lambda: save("a.jpg", PHOTO), "--threshold"),
    "photograph on black": (
        lambda: save("a.png", np.pad(skimage.data.camera(), 400)),
        "--threshold",
    ),
    "posterised photograph": (
        lambda: Image.fromarray(skimage.data.camera()).quantize(8).save("a.png") or "a.png",
        "--threshold",
    ),
    "JPEG of a faint class": (lambda: save("a.jpg", np.uint8([0, 255, 60])[LABELS]), "--threshold"),
    "probabilities under a half": (lambda: tiff(SOFT / 600), "--threshold"),
    "labels with a clear margin": (
        lambda: save(
            "a.png",
            np.pad(np.dstack([LABELS * 50, 255 + 0 * LABELS]), [(5, 5), (5, 5), (0, 0)]).astype(
                np.uint8
            ),
        ),
        "--foreground",
    ),
    "dim soft mask": (lambda: save("a.png", SOFT // 5), "--threshold"),
    "logits within 1": (lambda: tiff(SOFT / 128 - 1), "--threshold"),
    "soft floats beyond 255": (lambda: tiff(SOFT * 4.1), "--threshold"),
    "photograph on white": (
        lambda: save("a.png", np.pad(PHOTO, 9, constant_values=255)),
        "--threshold",
    ),
    "grey shapes on white": (
        lambda: save("a.png", np.uint8([255, 90, 150])[LABELS]),
        "--foreground",
    ),
    "one small grey": (lambda: save("a.png", tones(5, 5)), "one colour"),
    "dim picture with a clear corner": (
        lambda: save("a.png", np.dstack([tones(9, 0, OUTLINE), tones(255, 0, np.eye(90, 130))])),
        "--foreground",
    ),
    "logits": (lambda: tiff(SOFT / 10 - 12), "--threshold"),
    "infinity": (lambda: tiff(np.float32([0, 1, np.inf])[LABELS]), "--threshold"),
    "labels 1 and 255": (lambda: save("a.png", VOID), "--ignore 255 .*--ignore none"),
    "16-bit labels and 255": (lambda: save("a.png", VOID.astype(np.uint16)), "--ignore 255"),
    "labels 1 and 2": (lambda: save("a.png", tones(1, 2)), "--label"),
    "colours without black": (lambda: save("a.png", VOC[LABELS + 1]), "--label '#rrggbb'"),
    "one colour": (lambda: save("a.png", tones(*[[68, 1, 84]] * 2)), "one colour"),
    "soft, at half strength": (lambda: save("a.png", SOFT // 2), "three quarters.*--threshold"),
    "a trace of a soft mask": (lambda: save("a.png", BLURRED // 25), "--threshold"),
    "disc in a thick frame": (lambda: save("a.png", FRAMED), "--foreground"),
    "blurred labels": (
        lambda: save("a.png", ndimage.gaussian_filter(np.uint8([0, 255, 60])[LABELS], 0.7)),
        "--threshold",
    ),
    "colour photograph on black": (
        lambda: save(
            "a.png", np.pad(skimage.data.astronaut()[::4, ::4], [(99, 99), (99, 99), (0, 0)])
        ),
        "--threshold",
    ),
    "posterised colour photograph": (
        lambda: (
            Image.fromarray(skimage.data.astronaut()[::4, ::4]).quantize(12).save("a.png")
            or "a.png"
        ),
        "--threshold",
    ),
    "JPEG of small labels": (lambda: save("a.jpg", LABELS.astype(np.uint8) * 3), "--threshold"),
    "specks": (
        lambda: save("a.png", PHOTO * (np.indices(MASK.shape) % 3 == 0).all(0)),
        "--threshold",
    ),
    "blurred photograph": (lambda: save("a.png", ndimage.gaussian_filter(PHOTO, 4)), "--threshold"),
    "labels without 0": (lambda: save("a.png", LABELS.astype(np.uint8) + 1), "--label"),
    "picture with a clear corner": (
        lambda: save("a.png", np.dstack([tones(0, 255), tones(255, 0, np.eye(90, 130))])),
        "--foreground",
    ),
    "labels and 255 in rows far apart": (
        lambda: save(
            "a.png",
            np.vstack([np.pad(tones(0, each), 200) for each in (0, 1, 255)]),
        ),
        "--ignore 255",
    ),
    "nearly black and white, with a clear corner": (
        lambda: save("a.png", np.dstack([10 + SOFT // 10 * 9, tones(255, 0, np.eye(90, 130))])),
        "--foreground",
    ),
    "empty": (lambda: written(b""), "not an image"),
    "text": (lambda: written(b"BMW is not a bitmap, whatever it starts with"), "not an image"),
    "too few rows": (lambda: png(MASK, 0, 8, tamper=lambda rows: rows[: 131 * 45]), "damaged"),
    "channels": (lambda: tiff(np.zeros((9, 9, 5), np.uint8), planarconfig="contig"), "channels"),
    **{
        f"{kind} cut short": (lambda kind=kind: cut_short(save(f"a.{kind}", MASK)), "damaged")
        for kind in ("png", "tif", "bmp", "gif", "jpg")
    },
    **{
        f"two pages of {kind}": (lambda kind=kind: frames(f"a.{kind}"), "2 pages.*volume")
        for kind in ("png", "tif", "gif")
    },
}


def as_keywords(pattern):
    return pattern.replace("--", "").replace("-", "_").replace(" ", "[ =]'?").replace("?'", "?")


@pytest.mark.parametrize(("write", "message"), MESSAGES.values(), ids=MESSAGES)
def test_messages(write, message):
    with pytest.raises(gpucurve.ImageError, match=as_keywords(message)) as raised:
        gpucurve.read_mask(write())
    assert "--" not in str(raised.value)


@pytest.mark.parametrize(
    ("write", "options", "expected"),
    [
        (lambda: save("a.png", ~MASK), {"foreground": "dark"}, MASK),
        (lambda: save("a.png", ~MASK), {"foreground": "light"}, ~MASK),
        (lambda: save("a.png", 255 - SOFT), {"foreground": "dark"}, SOFT > 127),
        (lambda: save("a.png", PHOTO), {"threshold": 100}, PHOTO > 100),
        (lambda: save("a.png", PHOTO), {"threshold": 255}, PHOTO > 255),
        (lambda: save("a.png", PHOTO), {"threshold": 100, "foreground": "dark"}, PHOTO <= 100),
        (lambda: tiff(SOFT / 10 - 12), {"threshold": 0}, SOFT > 120),
        (lambda: save("a.png", LABELS.astype(np.uint8) + 1), {"label": 3}, LABELS == 2),
        (FORMS["palette labels"], {"label": 1}, LABELS == 1),
        (FORMS["palette labels"], {"label": "#000080"}, LABELS == 2),
        (FORMS["colour labels"], {"label": "#FA0000"}, LABELS == 2),
        (FORMS["16-bit labels"], {"label": 300}, LABELS == 1),
        (FORMS["labels"], {"label": [1, 2]}, MASK),
        (lambda: tiff(SOFT.astype(np.uint32)), {}, SOFT > 127),
        (lambda: save("a.png", np.dstack([PHOTO, tones(0, 255)])), {}, MASK),
        (
            lambda: tiff(
                np.dstack([MASK, RIM, RIM, LABELS == 2]).astype(np.uint8) * ~OUTLINE[..., None]
            ),
            {},
            (MASK | RIM) & ~OUTLINE,
        ),
        (
            lambda: tiff(np.dstack([OUTLINE, RIM, RIM, MASK]).astype(np.uint8)),
            {},
            OUTLINE | RIM | MASK,
        ),
        (
            lambda: tiff(np.dstack([OUTLINE, RIM, RIM, MASK]).astype(np.uint8)),
            {"foreground": "alpha"},
            MASK,
        ),
        (lambda: save("a.png", 255 - SOFT_OUTLINE), {"foreground": "dark"}, SOFT_OUTLINE > 63),
        (lambda: save("a.png", 255 - SOFT_OUTLINE // 3 * 2), {}, SOFT_OUTLINE // 3 * 2 > 63),
        (lambda: save("a.png", 215 - SOFT_OUTLINE // 5 * 4), {}, SOFT_OUTLINE // 5 * 4 >= 24),
        (lambda: save("a.png", 255 - SOFT // 5 * 4), {"foreground": "dark"}, SOFT // 5 * 4 > 127),
        (
            lambda: save("a.png", np.where(DOTS > 40, 220, tones(255, 205, OUTLINE))),
            {},
            OUTLINE | (DOTS > 40),
        ),
        (
            lambda: save("a.png", np.uint8([255, 0, 128])[LABELS]),
            {"foreground": "light"},
            LABELS != 1,
        ),
        (lambda: with_palette("a.png", LABELS * 0, [[68, 1, 84]]), {}, LABELS < 0),
        (lambda: with_palette("a.png", LABELS * 0 + 1, VOC), {}, LABELS >= 0),
        (
            lambda: with_palette("a.png", MASK, [[0] * 3, [2] * 3, [99, 0, 0]]),
            {"label": 2},
            LABELS < 0,
        ),
        (FORMS["palette, transparent"], {"foreground": "dark"}, MASK),
        (
            lambda: save("a.jpg", np.full((9, 9), 9, np.uint8)),
            {"foreground": "nonzero"},
            np.ones((9, 9)),
        ),
        (lambda: own(tones(7, 7)), {}, LABELS >= 0),
        (lambda: own(tones(1, 2)), {}, MASK),
        (lambda: own(PHOTO), {}, PHOTO > 0),
        (lambda: own(~OUTLINE * 255), {}, ~OUTLINE),
        (lambda: save("a.png", NOISE % 12), {}, NOISE % 12 > 0),
        (lambda: save("a.png", np.uint8([0, 1, 2])[NOISE % 3]), {}, NOISE % 3 > 0),
        (lambda: save("a.png", DOTS), {}, DOTS > 0),
        (lambda: save("a.png", np.where(RIM, 127, MASK * np.uint8(255))), {}, RIM | MASK),
        (lambda: save("a.png", np.uint8([0, 60, 120, 180, 240])[STEPS]), {}, STEPS > 0),
        (lambda: save("a.png", (STEPS + (STEPS > 0) * 4).astype(np.uint8)), {}, STEPS > 0),
        (
            lambda: save("a.png", np.dstack([tones(0, 255), tones(9, 200)])),
            {"foreground": "alpha"},
            MASK,
        ),
        (lambda: save("a.png", np.dstack([0 * SOFT, SOFT])), {"threshold": 9}, SOFT > 9),
        (
            lambda: save("a.png", np.dstack([tones(30, 220), tones(255, 0, RIM)])),
            {"foreground": "light"},
            MASK,
        ),
        (lambda: save("a.png", np.uint8([255, 0, 30])[LABELS]), {"foreground": "dark"}, MASK),
        (lambda: save("a.png", VOC[VOID]), {"threshold": 99}, VOID == 255),
        (FORMS["white first among hues"], {"threshold": 127}, ~MASK),
        (FORMS["labels"], {"label": "#020202"}, LABELS == 2),
        (FORMS["labels"], {"label": "#020200"}, LABELS < 0),
        (FORMS["labels"], {"ignore": 1}, LABELS == 2),
        (FORMS["labels"], {"foreground": "dark"}, ~MASK),
        (FORMS["labels"], {"threshold": 0.5}, MASK),
        (FORMS["0 and 255"], {"ignore": 255}, LABELS < 0),
        (FORMS["colour labels"], {"ignore": "#fa0000"}, LABELS == 1),
        (FORMS["colour labels"], {"label": "#f00505", "tolerance": 10}, LABELS == 2),
        (FORMS["colour labels"], {"label": "#f00505", "tolerance": 9}, LABELS < 0),
        (FORMS["palette, white first"], {"foreground": "nonzero"}, ~MASK),
        (FORMS["cream for void"], {"ignore": "none"}, VOID > 0),
        (FORMS["cream for void"], {"label": 255}, VOID == 255),
        (FORMS["black on transparent"], {"label": "#000000"}, MASK),
        (FORMS["black on transparent"], {"foreground": "dark"}, MASK),
        (FORMS["faint overlay"], {"threshold": 59}, MASK),
        (FORMS["palette, transparent"], {"foreground": "light"}, LABELS < 0),
        (lambda: tiff(np.float32([0, 0.1, 0.7])[LABELS]), {"label": 0.1}, LABELS == 1),
        (lambda: with_palette("a.png", SOFT, RAMP), {"threshold": 9}, SOFT > 9),
        (lambda: with_palette("a.png", SOFT, RAMP), {}, SOFT > 127),
        (lambda: save("a.png", tones(1, 2)), {"foreground": "light"}, MASK),
        (lambda: save("a.png", VOID), {"ignore": 255}, MASK),
        (lambda: save("a.png", VOID), {"ignore": "none"}, VOID > 0),
        (lambda: save("a.png", PHOTO), {"foreground": "nonzero"}, PHOTO > 0),
        (lambda: save("a.png", SOFT // 2), {"threshold": 63}, SOFT > 127),
        (lambda: save("a.png", tones(90, 90)), {"threshold": 89}, LABELS >= 0),
        (lambda: save("a.png", tones(90, 90)), {"foreground": "light"}, LABELS >= 0),
        (lambda: save("a.png", np.uint8([255, 90, 150])[LABELS]), {"foreground": "dark"}, MASK),
        (lambda: save("a.png", np.uint8([255, 90, 150])[LABELS]), {"foreground": "light"}, ~MASK),
        (MESSAGES["picture with a clear corner"][0], {"foreground": "alpha"}, np.eye(90, 130) == 0),
        (
            MESSAGES["picture with a clear corner"][0],
            {"foreground": "light"},
            np.eye(90, 130) < MASK,
        ),
    ],
)
def test_options_take_the_choice_over(write, options, expected):
    assert np.array_equal(gpucurve.read_mask(write(), **options), expected)


@pytest.mark.parametrize("kind", ["png", "tif", "bmp", "gif", "jpg"])
def test_max_pixels(kind):
    path = save(f"a.{kind}", MASK)
    assert gpucurve.read_mask(path, max_pixels=MASK.size).shape == MASK.shape
    with pytest.raises(gpucurve.ImageError, match="raise max_pixels"):
        gpucurve.read_mask(path, max_pixels=MASK.size - 1)


def test_a_fraction_for_a_threshold_suggests_the_file_s_units():
    with pytest.raises(gpucurve.ImageError, match=r"threshold=127$"):
        gpucurve.read_mask(save("a.png", SOFT), threshold=0.5)
    assert np.array_equal(gpucurve.read_mask(tiff(SOFT / 255), threshold=0.5), SOFT > 127)


def test_tolerance_takes_a_colour_from_a_jpeg():
    path = save("a.jpg", np.uint8([[0, 0, 0], [255, 0, 0], [0, 255, 0]])[LABELS], subsampling=0)
    assert np.array_equal(gpucurve.read_mask(path, label="#ff0000", tolerance=110), LABELS == 1)


def test_a_soft_edge_may_pass_through_cream():
    pixels = np.dstack([BLURRED, BLURRED, BLURRED // 7 * 6])
    assert (pixels == (224, 224, 192)).all(axis=2).any()
    assert np.array_equal(gpucurve.read_mask(save("a.png", pixels)), BLURRED > 127)
    path = save("a.jpg", np.full((16, 16, 3), (224, 224, 192), np.uint8), quality=100)
    assert gpucurve.read_mask(path, label="#e0e0c0", tolerance=9).all()


def test_shares_of_a_large_picture_keep_its_first_and_last_row():
    pixels = np.zeros((3001, 1000), bool)
    pixels[[0, -1]] = pixels[:, [0, -1]] = True
    with pytest.raises(gpucurve.ImageError, match="foreground"):
        gpucurve.read_mask(save("a.png", pixels))


def test_the_flat_steps_of_a_slow_ramp_are_not_labels():
    distance = np.hypot(*np.ogrid[-180:180, -180:180])
    steps = ((100 - distance) / 4).clip(0, 20).astype(np.uint8)
    assert np.array_equal(gpucurve.read_mask(save("a.png", steps * 12)), steps * 12 > 127)
    with pytest.raises(gpucurve.ImageError, match="three quarters"):
        gpucurve.read_mask(save("a.png", steps))


def test_a_cut_out_photograph_may_have_some_black():
    pixels = np.dstack([np.where(OUTLINE, 0, PHOTO // 2 + 60), tones(0, 255)])
    assert np.array_equal(gpucurve.read_mask(save("a.png", pixels)), MASK)


def test_a_blend_is_cut_half_way():
    pixels = (100 + SOFT * (155 / 255)).round().astype(np.uint8)
    assert np.array_equal(gpucurve.read_mask(save("a.png", pixels)), pixels > 177)
    pixels = 170 - SOFT // 3 * 2
    assert np.array_equal(
        gpucurve.read_mask(save("a.png", pixels), foreground="dark"), pixels <= 85
    )
    path = save("a.jpg", tones([68, 1, 84], [253, 231, 37]))
    assert np.array_equal(gpucurve.read_mask(path), MASK)


def test_a_jpeg_on_a_strong_colour_is_told_by_brightness():
    white_on_blue = save("a.jpg", tones([0, 0, 200], [255, 255, 255]))
    assert (gpucurve.read_mask(white_on_blue) != MASK).mean() < 0.001


def test_a_bright_scan_of_low_contrast_needs_a_threshold():
    with pytest.raises(gpucurve.ImageError, match="threshold"):
        gpucurve.read_mask(save("a.png", 200 + PHOTO // 5), foreground="light")


def test_pale_pencil_on_grey_paper_is_a_drawing():
    pixels = 215 - drawn(4, width=8) // 5
    assert np.array_equal(gpucurve.read_mask(save("a.png", pixels)), pixels <= 191)


def test_a_faint_soft_overlay_is_cut_at_half_of_its_own_alpha():
    pixels = np.dstack([np.full_like(SOFT, 200), SOFT // 5])
    assert np.array_equal(gpucurve.read_mask(save("a.png", pixels)), SOFT // 5 > 25)


def test_a_large_sparse_soft_mask():
    pixels = np.pad(SOFT, ((1300, 400), (0, 900)))
    assert np.array_equal(gpucurve.read_mask(save("a.png", pixels)), pixels > 127)


@pytest.mark.parametrize(
    "options",
    [
        {"foreground": "grey"},
        {"threshold": np.nan},
        {"threshold": 1, "foreground": "nonzero"},
        {"label": 1, "threshold": 1},
        {"label": 1, "foreground": "dark"},
        {"label": "red"},
        {"ignore": "red"},
        {"label": 1, "ignore": 1},
        {"tolerance": 5},
        {"tolerance": 5, "label": 1},
        {"tolerance": -1, "label": "#ff0000"},
    ],
    ids=str,
)
def test_options_that_do_not_go_together(options):
    with pytest.raises(OptionError, match=next(iter(options))):
        gpucurve.read_mask("never opened.png", **options)
