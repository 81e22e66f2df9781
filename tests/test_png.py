"""Our PNG loops against Pillow, and against damage."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpucurve
from gpucurve.backends.png import unfilter
from gpucurve.backends.png.grainy import unfilter_grainy
from gpucurve.core.errors import ImageError
from gpucurve.formats import png_format
from gpucurve.formats.opening import open_image
from tests import commands, png_writer
from tests.png_writer import CHANNELS, FORMS, chunk

PALETTE = chunk(b"PLTE", bytes(range(256)) * 3)


def random_samples(rng, shape, colour_type, depth, levels, grain):
    tones = rng.integers(0, 2**depth, (levels, CHANNELS[colour_type]))
    if rng.random() < 0.3:
        tones[:] = tones[:, :1]
    patches = np.kron(rng.integers(0, levels, shape), np.ones((1 + grain // 8, grain), int))
    shifted = [np.roll(row, rng.integers(3)) for row in patches[: shape[0], : shape[1]]]
    return tones[np.array(shifted)]


def encode(samples, colour_type, depth, *options, **more):
    extra = PALETTE * (colour_type == 3)
    return png_writer.encode(samples, colour_type, depth, *options, extra=extra, **more)


def all_channels(picture):
    return np.dstack([picture.samples, *([] if picture.alpha is None else [picture.alpha])])


@pytest.mark.parametrize(("colour_type", "depth"), FORMS)
@given(
    shape=st.tuples(st.integers(1, 20), st.integers(1, 150)),
    levels=st.sampled_from([1, 2, 3, 50]),
    grain=st.sampled_from([1, 9, 40]),
    filters=st.lists(st.integers(0, 4), min_size=1, max_size=6),
    interlaced=st.booleans(),
    seed=st.integers(0, 2**32),
)
def test_both_readers_give_the_stored_samples(
    tmp_path, colour_type, depth, shape, levels, grain, filters, interlaced, seed
):
    samples = random_samples(np.random.default_rng(seed), shape, colour_type, depth, levels, grain)
    path = tmp_path / "image.png"
    path.write_bytes(encode(samples, colour_type, depth, filters, interlaced))
    for compiled in (False, True):
        assert np.array_equal(all_channels(open_image(str(path), compiled).picture()), samples)


@pytest.mark.parametrize("interlaced", [False, True])
def test_a_wrong_checksum_of_the_stream_is_noticed(tmp_path, interlaced):
    samples, path = np.ones((9, 9, 1), np.uint8), tmp_path / "image.png"
    path.write_bytes(encode(samples, 0, 8, [0], interlaced))
    header = png_format.read_header(path.read_bytes())
    stream = png_format.read_contents(path.read_bytes()).compressed
    path.write_bytes(png_format.assemble(header, stream[:-4] + bytes(4), b""))
    with pytest.raises(ImageError, match="damaged"):
        open_image(str(path)).picture()


@pytest.mark.parametrize("height", [64, 126, 127, 150])
@pytest.mark.parametrize(("colour_type", "depth"), FORMS)
def test_grainy_files_are_undone_along_diagonals(tmp_path, monkeypatch, colour_type, depth, height):
    rng, path, taken = np.random.default_rng(height), tmp_path / "grainy.png", []
    samples = rng.integers(0, 2**depth, (height, 400 + height % 7, CHANNELS[colour_type]))
    filters = rng.choice([0, 1, 2, 3, 4, 4, 4, 4, 4, 4], height)
    path.write_bytes(encode(samples, colour_type, depth, filters))
    monkeypatch.setattr(
        unfilter, "unfilter_grainy", lambda *given: taken.append(1) or unfilter_grainy(*given)
    )
    assert np.array_equal(all_channels(open_image(str(path), True).picture()), samples)
    assert taken == [1]


def test_an_unknown_filter_spoils_only_its_own_grainy_file():
    rows = np.random.default_rng(0).integers(0, 256, (3, 70, 201), np.uint8)
    rows[:, :, 0], rows[2], sound = 4, rows[0], np.ones(3, bool)
    rows[2, :, 0], rows[1, 66, 0], stored = 4, 5, rows.copy()
    unfilter.unfilter(rows.reshape(-1), 70, 200, 1, np.zeros(200, np.uint8), sound)
    assert sound.tolist() == [True, False, True]
    assert np.array_equal(rows[0], rows[2])
    assert not np.array_equal(rows[0, :, 1:], stored[0, :, 1:])


def fuzz(path):
    """Damage under the checksums must read as in Pillow or fail. Other damage must not pass."""
    rng, refused = np.random.default_rng(0), 0

    def read(compiled):
        try:
            return all_channels(open_image(path, compiled).picture()).tolist()
        except ImageError:
            return None

    def damage(data):
        data, at = bytearray(data), rng.integers(len(data))
        data[at] ^= 1 << rng.integers(8)
        return bytes([data, data, data[:at], data[:at] + b"\4" + data[at:]][rng.integers(4)])

    for colour_type, depth in FORMS * 100:
        # A few are tall enough to go by diagonals.
        shape = rng.integers(1, [12, 80]) + 64 * (rng.random() < 0.1)
        levels = rng.integers(1, 4)
        samples = random_samples(rng, shape, colour_type, depth, levels, rng.integers(1, 30))
        options = (samples, colour_type, depth, rng.integers(0, 5, 4), rng.random() < 0.3)
        with open(path, "wb") as file:
            file.write(encode(*options, tamper=damage))
        assert read(True) == read(False)
        with open(path, "wb") as file:
            file.write(damage(encode(*options)))
        result = read(True)
        assert result in (None, samples.tolist())
        refused += result is None
    return refused


def test_fuzzing_with_bounds_checks(tmp_path):
    script = f"""
import numpy as np, pytest
from gpucurve.backends.png.unfilter import unfilter
from tests.test_png import fuzz
with pytest.raises(IndexError):
    unfilter(np.zeros(4, np.uint8), 9, 3, 1, np.zeros(3, np.uint8), np.ones(1, bool))
print(fuzz({str(tmp_path / "fuzzed.png")!r}))
"""
    checked = commands.ENVIRONMENT | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    result = subprocess.run(
        [sys.executable, "-c", script], env=checked, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert int(result.stdout) > 1400


@pytest.mark.parametrize("bits", [1, 8])
@pytest.mark.parametrize("width", [1, 7, 8, 64, 130])
def test_written_masks_open_in_pillow(tmp_path, bits, width):
    mask = np.random.default_rng(width).random((9, width)) < 0.95
    gpucurve.write_mask(tmp_path / "mask.png", mask, bits=bits)
    assert np.array_equal(commands.load(tmp_path / "mask.png"), mask if bits == 1 else mask * 255)
    assert np.array_equal(gpucurve.read_mask(tmp_path / "mask.png"), mask)
