"""A DICOM file gives its stored values, rescaled, or a message that names the cause."""

import os
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest

from gpucurve import read_volume
from tests.commands import gpucurve, save
from tests.test_volume_files import read, refusal

pytestmark = pytest.mark.usefixtures("here")

STORED = np.arange(80).reshape(1, 8, 10)
LITTLE, BIG, DEFLATED, RUN_LENGTHS = (
    f"1.2.840.10008.1.2.{each}" for each in ("1", "2", "1.99", "5")
)
CLASS, SYNTAX, SOP_CLASS, SERIES, POSITION = 0x20002, 0x20010, 0x80016, 0x20000E, 0x200032
SAMPLES, PHOTOMETRIC, FRAMES, BITS_STORED = 0x280002, 0x280004, 0x280008, 0x280101
INTERCEPT, SLOPE, RESCALE_TYPE, PIXELS = 0x281052, 0x281053, 0x281054, 0x7FE00010
CT, ENHANCED_CT = "1.2.840.10008.5.1.4.1.1.2", "1.2.840.10008.5.1.4.1.1.2.1"
X_RAY, CAPTURED_FRAMES = "1.2.840.10008.5.1.4.1.1.1.1", "1.2.840.10008.5.1.4.1.1.7.3"
SIZES = {0x280030: ("DS", "0.7\\0.5"), 0x180050: ("DS", "2.5")}
INVERTED = {PHOTOMETRIC: ("CS", "MONOCHROME1")}


def item(data):
    return struct.pack("<HHI", 0xFFFE, 0xE000, len(data)) + data


def encoded(elements, order="<"):
    data = b""
    for tag, (kind, value) in sorted(elements.items()):
        if kind == "SQ":
            value = b"".join(item(encoded(each)) for each in value)
        elif kind == "US":
            value = np.array(value, order + "u2").tobytes()
        elif isinstance(value, str):
            value = value.encode() + (b"\0" if kind == "UI" else b" ") * (len(value) % 2)
        layout = order + ("HH2sxxI" if kind in ("OB", "OW", "SQ") else "HH2sH")
        # Compressed pixels are items of no stated length.
        length = 2**32 - 1 if kind == "OB" else len(value)
        data += struct.pack(layout, *divmod(tag, 2**16), kind.encode(), length) + value
    return data


def write(values, more, syntax=LITTLE, path="a.dcm"):
    order, bits = ">" if syntax == BIG else "<", 8 * values.itemsize
    stored = more.get(BITS_STORED, ("US", bits))[1]
    sizes = {0x10: 8, 0x11: 10, 0x100: bits, 0x101: stored, 0x102: stored - 1}
    sizes[0x103] = values.dtype.kind == "i"
    elements = {0x280000 + number: ("US", size) for number, size in sizes.items()}
    pixels = values.astype(values.dtype.newbyteorder(order)).tobytes()
    elements |= {SOP_CLASS: ("UI", CT), PHOTOMETRIC: ("CS", "MONOCHROME2"), PIXELS: ("OW", pixels)}
    elements |= more
    meta = encoded({CLASS: elements[SOP_CLASS], SYNTAX: ("UI", syntax)})
    meta = encoded({0x20000: ("UL", struct.pack("<I", len(meta)))}) + meta
    data = encoded(elements, order)
    data = zlib.compress(data, wbits=-15) if syntax == DEFLATED else data
    Path(path).write_bytes(bytes(128) + b"DICM" + meta + data)
    return path


def rescale(slope, intercept):
    return {INTERCEPT: ("DS", str(intercept)), SLOPE: ("DS", str(slope))}


def frames(*slopes):
    groups = [
        {0x289145: ("SQ", [rescale(slope, -5) | {RESCALE_TYPE: ("LO", "HU")}])} for slope in slopes
    ]
    elements = {SOP_CLASS: ("UI", ENHANCED_CT), FRAMES: ("IS", str(len(slopes)))}
    return write(np.uint16([STORED[0]] * len(slopes)), elements | {0x52009230: ("SQ", groups)})


@pytest.mark.parametrize(("slope", "intercept"), [(1, 0), (2, -1024), (0.5, 3.25)])
@pytest.mark.parametrize(
    ("dtype", "bits"), [("u1", 8), ("u2", 12), ("u2", 16), ("i2", 12), ("i2", 16), ("u4", 32)]
)
def test_monochrome1_is_not_inverted(dtype, bits, slope, intercept):
    stored = STORED - 40 * (dtype == "i2")
    more = INVERTED | rescale(slope, intercept) | {BITS_STORED: ("US", bits)}
    assert np.array_equal(read(write(stored.astype(dtype), more)), stored * slope + intercept)


def test_commands_see_the_stored_values():
    path, mask = write(np.uint16(STORED), INVERTED), save("m.png", STORED[0] > 69)
    assert gpucurve("objects", mask, "--intensity", path).column("intensity_mean") == ["74.5"]
    assert gpucurve("objects", path, "--threshold", 69).column("area") == ["10"]
    assert gpucurve("objects", path, "--label", 3).column("area") == ["1"]


def test_a_series_of_monochrome1():
    os.mkdir("in")
    for at in range(3):
        placing = {SERIES: ("UI", "1.2"), POSITION: ("DS", f"0\\0\\{at}")}
        placing[0x200037] = ("DS", "1\\0\\0\\0\\1\\0")
        write(np.uint16(STORED), INVERTED | placing | rescale(at + 1, 0), path=f"in/{at}.dcm")
    assert np.array_equal(read("in"), STORED * [[[1]], [[2]], [[3]]])


def test_a_palette_gives_its_indices():
    more = {PHOTOMETRIC: ("CS", "PALETTE COLOR")}
    for colour in range(3):
        more[0x281101 + colour] = ("US", (256, 0, 16))
        more[0x281201 + colour] = ("OW", bytes([0, 80 * colour]) * 256)
    assert np.array_equal(read(write(np.uint8(STORED), more)), STORED)


@pytest.mark.parametrize("syntax", [BIG, DEFLATED])
def test_other_encodings(syntax):
    assert np.array_equal(read(write(np.uint16(STORED), {}, syntax)), STORED)


def test_frames_must_share_their_rescaling():
    assert np.array_equal(read(frames(2, 2)), [STORED[0] * 2 - 5] * 2)
    assert "differ in slope" in str(refusal(frames(2, 3)))


# Six planes of bytes, each one run of 80.
RUNS = struct.pack("<16I", 6, *range(64, 76, 2), *[0] * 9) + bytes([257 - 80, 7]) * 6
COLOUR_RUNS = {
    SAMPLES: ("US", 3),
    PHOTOMETRIC: ("CS", "RGB"),
    PIXELS: ("OB", item(b"") + item(RUNS) + struct.pack("<HHI", 0xFFFE, 0xE0DD, 0)),
}
TABLE = {0x283000: ("SQ", [{0x283002: ("US", (80, 0, 16)), 0x283006: ("US", STORED * 9)}])}


@pytest.mark.parametrize(
    ("dtype", "more", "syntax", "cause"),
    [
        ("u4", {}, BIG, "big-endian"),
        ("u2", COLOUR_RUNS, RUN_LENGTHS, "run-length colours"),
        ("u1", {BITS_STORED: ("US", 7)}, LITTLE, "under 8 bits"),
        ("u2", TABLE, LITTLE, "lookup table"),
        ("u2", INVERTED, DEFLATED, "deflated MONOCHROME1"),
    ],
)
def test_what_the_library_would_misread_is_refused(dtype, more, syntax, cause):
    assert cause in str(refusal(write(STORED.astype(dtype), more, syntax)))


def series(more=SIZES, is_placed=True):
    """Four slices whose names are out of order. Returns their values."""
    os.mkdir("in")
    for at, name in enumerate("bdac"):
        elements = {SERIES: ("UI", "1.2"), 0x200013: ("IS", str(at + 1))}
        if is_placed:
            elements[POSITION] = ("DS", f"0\\0\\{2.5 * at}")
            elements[0x200037] = ("DS", "1\\0\\0\\0\\1\\0")
        write(np.uint16(STORED + at), elements | more, path=f"in/{name}.dcm")
    return STORED + np.arange(4)[:, None, None]


@pytest.mark.parametrize("length", [0, 140, 300, -20])
@pytest.mark.parametrize("name", ["b.dcm", "d.dcm", "c.dcm"])
def test_a_damaged_slice_fails_its_series(name, length):
    series()
    Path("in", name).write_bytes(Path("in", name).read_bytes()[:length])
    assert f"{name} is a damaged DICOM slice" in str(refusal("in"))


def test_a_report_may_lie_beside_a_series():
    values = series()
    data = Path(
        write(np.uint16(STORED), {SOP_CLASS: ("UI", "1.2.840.10008.5.1.4.1.1.88.11")})
    ).read_bytes()
    Path("in/report.dcm").write_bytes(data[: data.index(b"\x28\0\4\0CS")])
    assert np.array_equal(read("in"), values)


def test_slices_with_no_position_go_by_their_numbers():
    values = series(is_placed=False)
    assert np.array_equal(read("in"), values)
    assert read_volume("in", threshold=9).spacing == (2.5, 0.7, 0.5)
    os.remove("in/d.dcm")
    assert "not evenly spaced" in str(refusal("in"))


@pytest.mark.parametrize("is_placed", [False, True])
def test_a_series_with_no_pixel_size_is_in_voxels(is_placed):
    series({}, is_placed)
    (row,) = gpucurve("volume", "in", "--threshold", -1).rows
    assert (row["unit"], row["volume"]) == ("unknown", "320.0")


def test_sizes_count_wherever_they_are_stated_and_are_never_made_up():
    def size(command, values, more, column):
        path = write(np.uint16(values), more)
        (row,) = gpucurve(command, path, "--threshold", -1, "--spacing", "file").rows
        return row["error"] or pytest.approx(float(row[column]))

    x_ray = {SOP_CLASS: ("UI", X_RAY)}
    assert size("measure", STORED, x_ray | SIZES, "area") == 80 * 0.35
    assert "no pixel size" in size("measure", STORED, x_ray, "area")
    for kind in (CT, CAPTURED_FRAMES):
        more, values = {SOP_CLASS: ("UI", kind), FRAMES: ("IS", "2")}, [STORED[0]] * 2
        assert size("volume", values, more | SIZES, "volume") == 160 * 0.35 * 2.5
        assert "--spacing" in size("volume", values, more | {0x280030: SIZES[0x280030]}, "volume")


def test_each_mask_may_have_a_raw_image_of_its_own():
    series()
    for name in "ab":
        save(f"masks/{name}.png", STORED[0] > 69)
    means = gpucurve("objects", "masks", "--intensity", "in").column("intensity_mean")
    assert means == ["76.5", "74.5"]
