"""Both PNG codecs against the definitions, and against libraries that read and write PNG."""

import io
import zlib

import numpy as np
import pytest
from PIL import Image

from gpucurve.backends.cpu.png import CpuPngCodec
from gpucurve.bits import pack
from gpucurve.formats.png_format import GREY, Header, assemble
from tests.png_cases import assert_decodes, pictures
from tests.png_writer import CHANNELS, FORMS, chunk, encode

PALETTE = chunk(b"PLTE", bytes(768))


@pytest.fixture
def codec():
    return CpuPngCodec()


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


@pytest.mark.parametrize("depth", [1, 8])
@pytest.mark.parametrize(("height", "width"), [(1, 1), (5, 64), (40, 131), (600, 520)])
def test_masks_come_back(codec, depth, height, width):
    rng = np.random.default_rng(width)
    masks = np.array(pictures(rng, height, width, 1, 1))[..., 0].astype(bool)
    for mask, stream in zip(masks, codec.deflate(pack(masks), depth), strict=True):
        zlib.decompress(stream)
        file = assemble(Header(width, height, depth, GREY), bytes(stream), b"")
        assert np.array_equal(Image.open(io.BytesIO(file)).convert("L"), mask * 255)
