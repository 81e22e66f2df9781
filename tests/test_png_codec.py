"""Both PNG codecs against the definitions, and against libraries that read and write PNG."""

import io
import os
import subprocess
import sys
import zlib

import imagecodecs
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from gpucurve.backends.png import cuda as cuda_png
from gpucurve.backends.png.cpu import CpuPngCodec
from gpucurve.core.bits import unpack
from gpucurve.core.pixels import Box, Rule
from gpucurve.formats.png_format import GREY, Header, assemble
from tests.png_cases import (
    assert_decodes,
    batch_of,
    deflated,
    on_host,
    pictures,
    png_codec,  # noqa: F401
)
from tests.png_writer import CHANNELS, FORMS, chunk, encode

PALETTE = chunk(b"PLTE", bytes(768))
LIGHT = Rule("light", (Box(first=(128, 255)),))


def field(height, width, seed=0):
    coarse = np.random.default_rng(seed).standard_normal((8, 8))
    return ndimage.zoom(coarse, (height / 8, width / 8))


@pytest.mark.parametrize(("height", "width"), [(1, 1), (3, 64), (35, 131)])
@pytest.mark.parametrize(("colour_type", "depth"), FORMS)
def test_every_form_and_filter(codec, colour_type, depth, height, width):
    rng = np.random.default_rng([colour_type, depth, width])
    images = pictures(rng, height, width, CHANNELS[colour_type], depth)
    extra = PALETTE if colour_type == 3 else b""
    files = [
        encode(each, colour_type, depth, rng.integers(0, 5, height), extra=extra) for each in images
    ]
    assert_decodes(codec, files, images, depth)


def test_paeth_breaks_its_ties_as_specified(codec):
    # Among so few values every kind of tie occurs, here at both ends of the range.
    images = np.random.default_rng(0).integers(0, 7, (2, 40, 100, 1))
    images[1] += 249
    assert_decodes(codec, [encode(each, GREY, 8, [4]) for each in images], images, 8, turns=1)


def by_pillow(samples):
    file = io.BytesIO()
    Image.fromarray(samples).save(file, "png")
    return file.getvalue()


def by_opencv(samples):
    cv2 = pytest.importorskip("cv2")
    ordered = samples[..., ::-1] if samples.ndim == 3 else samples
    return cv2.imencode(".png", ordered)[1].tobytes()


@pytest.mark.parametrize("write", [by_pillow, by_opencv, imagecodecs.png_encode])
@pytest.mark.parametrize(("channels", "depth"), [(1, 8), (1, 16), (3, 8)])
def test_files_of_libraries(codec, write, channels, depth):
    # Wide enough for a row to take more steps than a warp has lanes.
    smooth, top = field(70, 600), 2**depth - 1
    greys = [top * (smooth > 0), np.digitize(smooth, [-1, 0, 1]), top * np.clip(9 * smooth, 0, 1)]
    images = [(grey[..., None] / [1, 2, 1][:channels]).astype(f"u{depth // 8}") for grey in greys]
    assert_decodes(codec, [write(each.squeeze()) for each in images], images, depth, turns=1)


def test_batches_do_not_share_memory(codec):
    # Several groups of the CPU's, in which some files keep their rows and others give them up.
    tones = np.array([0, 255, 200, 100], np.uint8)
    levels = [2, 2, 4, 2, 2, 2, 2, 4, 4, 2]
    images = [tones[(3 * field(280, 320, seed)).astype(int) % n] for seed, n in enumerate(levels)]
    batch = batch_of([encode(each, GREY, 8) for each in images])
    parts = [slice(0, 8), slice(8, 10), slice(3, 5)]
    for part, decoded in [(part, codec.decode(batch.part(part))) for part in parts]:
        masks, _ = codec.apply(decoded, [LIGHT], np.zeros(len(decoded.sound), int))
        deflated(codec, np.ones((1, 9, 9), bool), 8)
        assert np.array_equal(unpack(on_host(masks)), np.array(images[part]) > 127)


@pytest.mark.parametrize("depth", [1, 8])
@pytest.mark.parametrize(("height", "width"), [(1, 1), (300, 1), (5, 64), (70, 257), (270, 520)])
def test_masks_come_back(codec, depth, height, width):
    rng = np.random.default_rng(width)
    masks = np.array(pictures(rng, height, width, 1, 1)[:-1])[..., 0].astype(bool)
    for mask, stream in zip(masks, deflated(codec, masks, depth), strict=True):
        inflater = zlib.decompressobj()
        assert len(inflater.decompress(stream)) == height * (1 + -(-width * depth // 8))
        assert inflater.eof
        assert not inflater.unused_data
        file = assemble(Header(width, height, depth, GREY), bytes(stream), b"")
        assert np.array_equal(Image.open(io.BytesIO(file)).convert("L"), mask * 255)


@pytest.mark.parametrize("depth", [1, 8])
@pytest.mark.parametrize("side", [32, 256, 640])
def test_streams_are_at_most_twice_those_of_isal(codec, side, depth):
    smooth, noise = field(side, side), np.random.default_rng(0).random((side, side))
    box = np.pad(np.ones((side // 2, side // 2), bool), side // 4)
    masks = np.array([noise > 1, noise < 1, box, smooth > 0, abs(smooth) < 0.05, noise < 0.3])
    ours, isal = (deflated(each, masks, depth) for each in (codec, CpuPngCodec()))
    assert all(len(one) <= 2 * len(other) for one, other in zip(ours, isal, strict=True))


def test_what_is_too_large_for_the_kernels_goes_to_the_cpu(emulated_backend, monkeypatch):
    monkeypatch.setattr(cuda_png, "MOST_DECODED_BYTES", 50)
    monkeypatch.setattr(cuda_png, "MOST_ENCODED_BYTES", 50)
    codec, masks = cuda_png.CudaPngCodec(emulated_backend.device), np.eye(8, dtype=bool)[None]
    decoded = codec.decode(batch_of([encode(255 * masks[0], GREY, 8)]))
    assert decoded.sound.tolist() == [False]
    assert not codec.apply(decoded, [LIGHT], np.array([0]))[0].words.any()
    assert deflated(codec, masks, 8) == deflated(CpuPngCodec(), masks, 8)


def test_the_compiled_loops_stay_in_bounds(tmp_path):
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    folder = os.path.dirname(__file__)
    files = [f"{folder}/test_png_{name}.py" for name in ("codec", "streams", "batch")]
    chosen = "(cpu and not too_large) or png_batch"
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-qx",
        "-p",
        "no:cacheprovider",
        "-k",
        chosen,
        *files,
    ]
    result = subprocess.run(command, env=checked, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
