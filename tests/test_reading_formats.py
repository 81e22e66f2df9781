"""Sound files that libraries stumble over, and files that claim more than they hold."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import gpucurve
from gpucurve.core.bits import unpack
from gpucurve.core.errors import ImageError
from tests import png_writer
from tests.mask_files import LABELS, MASK, VOC, VOID, read_folder, tiff, tones
from tests.opening import read_picture
from tests.png_writer import chunk

pytestmark = pytest.mark.usefixtures("here")
PIXELS, LIMIT = tones(0, 255), 2**31
END = chunk(b"IEND", b"")
HUGE = zlib.compress(bytes(2**25))


def before(extra):
    return lambda *form: png_writer.encode(*form, extra=extra)


PNGS = {
    "large text": before(chunk(b"zTXt", b"note\0\0" + HUGE)),
    "large profile": before(chunk(b"iCCP", b"icc\0\0" + HUGE)),
    "text keyed interlace": before(chunk(b"tEXt", b"interlace\0yes")),
    "text with a bad checksum": before(chunk(b"tEXt", b"a\0b")[:-4] + bytes(4)),
    "bad frame header": before(chunk(b"fcTL", struct.pack(">5I2H2B", 0, 9, 9, 0, 0, 1, 1, 0, 0))),
    "surplus rows": lambda *form: png_writer.encode(*form, tamper=lambda rows: rows + rows),
    "late tRNS": lambda *form: png_writer.encode(*form)[:-12] + chunk(b"tRNS", b"\0\xff") + END,
}


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("encode", PNGS.values(), ids=PNGS)
def test_other_chunks_do_not_change_a_png(encode, compiled, capfd):
    for samples, *form in [(PIXELS, 0, 8), (np.dstack([PIXELS] * 3), 2, 16)]:
        Path("a.png").write_bytes(encode(samples, *form))
        picture = read_picture("a.png", LIMIT, compiled)
        assert np.array_equal(picture.samples, samples)
        assert picture.alpha is None
    assert not capfd.readouterr().err


def with_pages(*pages):
    with tifffile.TiffWriter("a.tif") as file:
        for pixels, options in pages:
            file.write(pixels, metadata=None, **options)
    return "a.tif"


def described(description):
    return tiff(PIXELS, description=description, metadata=None)


def with_unknown_type(code):
    data = Path(tiff(PIXELS, extratags=[(code, "H", 1, 7)], byteorder="<")).read_bytes()
    Path("a.tif").write_bytes(
        data.replace(struct.pack("<HH", code, 3), struct.pack("<HH", code, 99))
    )
    return "a.tif"


def with_nodata(pixels, nodata):
    return tiff(pixels, extratags=[(42113, "s", 0, nodata)])


OME_PLANE = (
    '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06">'
    '<Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYZCT" Type="uint8" SizeX="130" '
    'SizeY="90" SizeZ="2" SizeC="1" SizeT="1"><TiffData PlaneCount="1"/><TiffData FirstZ="1" '
    'PlaneCount="1"><UUID FileName="b.tif">urn:uuid:1</UUID></TiffData></Pixels></Image></OME>'
)
TIFFS = {
    "stale ImageJ description": lambda: described("ImageJ=1.53t\nimages=9\nslices=9"),
    "stale tifffile description": lambda: described('{"shape": [9, 90, 130]}'),
    "one plane of an OME set": lambda: described(OME_PLANE),
    "private tag": lambda: with_unknown_type(65000),
    "validity page": lambda: with_pages((PIXELS, {}), (MASK, {"subfiletype": 4, "photometric": 4})),
    "thumbnail first": lambda: with_pages((PIXELS[::4], {"subfiletype": 1}), (PIXELS, {})),
    "thumbnail as the parent": lambda: with_pages(
        (PIXELS[::4], {"subfiletype": 1, "subifds": 1}), (PIXELS, {})
    ),
    "a fourth sample that is not alpha": lambda: tiff(
        np.dstack([PIXELS] * 3 + [~PIXELS]), photometric="rgb", extrasamples=[0]
    ),
    "nodata 255": lambda: with_nodata(VOID, "255"),
    "nodata -9999": lambda: with_nodata(np.where(VOID == 255, -9999, MASK).astype("i2"), "-9999"),
    "nodata of floats": lambda: with_nodata(
        np.where(VOID == 255, -3.4e38, MASK).astype("f4"), "-3.4e38"
    ),
    "nodata nan": lambda: with_nodata(np.where(VOID == 255, np.nan, MASK), "nan"),
    "a tile larger than the image": lambda: tiff(PIXELS, tile=(256, 256)),
}


@pytest.mark.parametrize("write", TIFFS.values(), ids=TIFFS)
def test_sound_tiffs(write):
    assert np.array_equal(gpucurve.read_mask(write(), max_pixels=MASK.size), MASK)


def test_a_standard_tag_of_unknown_type_is_damage():
    with pytest.raises(ImageError, match="damaged"):
        gpucurve.read_mask(with_unknown_type(274))


def test_a_tiff_of_only_a_header_is_cut_short():
    path = Path(tiff(PIXELS))
    path.write_bytes(path.read_bytes()[:8])
    with pytest.raises(ImageError, match="cut short"):
        gpucurve.read_mask(path)


def test_a_stack_with_one_page_is_still_a_stack():
    with pytest.raises(ImageError, match="5 pages"):
        gpucurve.read_mask(
            tiff(np.stack([PIXELS] * 5), imagej=True, metadata={"axes": "ZYX"}, truncate=True)
        )


def test_nodata_is_void_unless_it_is_the_background():
    (mask,) = read_folder([with_nodata(VOID, "255")])
    assert np.array_equal(unpack(mask.void)[0], VOID == 255)
    (mask,) = read_folder([with_nodata(PIXELS, "0")])
    assert mask.void is None


@pytest.mark.parametrize(
    ("compression", "lossless", "lossy"),
    [
        ("webp", {"lossless": True}, {"lossless": False, "level": 50}),
        ("jpeg2000", {"reversible": True}, {"reversible": False, "level": 40}),
        ("jpegxl", {"lossless": True}, {"lossless": False, "distance": 2}),
    ],
)
def test_lossy_codecs_hold_no_labels(compression, lossless, lossy):
    forms = [VOC[LABELS], VOC[LABELS][:64, :64]]
    if compression != "webp":
        forms += [LABELS.astype(np.uint8), LABELS.astype(np.uint16) * 300]
    for pixels in forms:
        path = tiff(pixels, compression=compression, compressionargs=lossless)
        assert np.array_equal(read_picture(path, LIMIT).samples, pixels)
        assert gpucurve.read_labels(path).any()
        with pytest.raises(ImageError, match="lossy"):
            gpucurve.read_labels(tiff(pixels, compression=compression, compressionargs=lossy))


def test_an_8_bit_bmp_of_two_colours():
    rows = np.pad(MASK[::-1], ((0, 0), (0, 2))).astype(np.uint8).tobytes()
    header = struct.pack("<IiiHHIIiiII", 40, 130, 90, 1, 8, 0, len(rows), 0, 0, 2, 2)
    start = b"BM" + struct.pack("<III", 62 + len(rows), 0, 62)
    Path("a.bmp").write_bytes(start + header + bytes(4) + b"\xff\xff\xff\0" + rows)
    assert np.array_equal(gpucurve.read_mask("a.bmp"), MASK)


@pytest.mark.parametrize("compression", ["tiff_ccitt", "group3", "group4"])
@pytest.mark.parametrize("tags", [{}, {262: 0}, {266: 2}, {274: 6}, {278: 7}])
def test_fax_is_read_as_stored(compression, tags):
    Image.fromarray(MASK).save("a.tif", compression=compression, tiffinfo=tags)
    assert np.array_equal(read_picture("a.tif", 2**31).samples, MASK)
