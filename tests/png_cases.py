"""Files and rules for the tests of the PNG codecs, and what the definitions say of them."""

import math

import numpy as np
import pytest

from gpucurve.backends import choice
from gpucurve.backends.cpu import CpuBackend
from gpucurve.backends.png.choice import codec_of
from gpucurve.core.bits import Bits, pack
from gpucurve.core.pixels import Box, Census, Rule
from gpucurve.formats.png_batch import gather

MAX_PIXELS = 2**30


@pytest.fixture(
    name="codec", params=["cpu", "emulator", pytest.param("gpu", marks=pytest.mark.gpu)]
)
def png_codec(request):
    if request.param == "emulator":
        return codec_of(request.getfixturevalue("emulated_backend"))
    return codec_of(choice.open_gpu() if request.param == "gpu" else CpuBackend())


def deflated(codec, masks, depth):
    words = pack(masks).words
    on_device = codec.device.upload(words) if hasattr(codec, "device") else words
    return codec.deflate(Bits(on_device, masks.shape[-1]), depth)


def batch_of(files):
    (batch,), left = gather(files, MAX_PIXELS)
    assert not left
    return batch


def pictures(rng, height, width, channels, depth):
    """One tone, two, a few, greys and noise; in blocks, and with one odd pixel at the very end."""
    blocks = rng.integers(0, 60, (height // 5 + 1, width // 23 + 1)).repeat(5, 0).repeat(23, 1)
    blocks, specks = blocks[:height, :width], rng.integers(0, 2, (height, width))
    tones = rng.integers(0, 2**depth, (5, channels))
    tones[1] = tones[0]
    tones[1, -1] ^= 1
    lone, third = np.zeros_like(blocks), blocks % 2
    lone[-1, -1], third[-1, -1] = 1, 2
    chosen = [0 * blocks, lone, third, 2 * (blocks % 2), 3 * specks, blocks % 5]
    noise = rng.integers(0, 2**depth, (height, width, channels))
    return [*(tones[each] for each in chosen), noise[..., :1].repeat(channels, -1), noise]


def rules_for(samples, depth):
    top, (first, *_) = 2**depth - 1, samples[0, 0].tolist()
    half, low = (top / 2, math.inf), (-math.inf, top / 3)
    return [
        Rule("half", (Box(first=half),)),
        Rule("not the first", (Box(first=(first, first)),), inverted=True),
        Rule("bright", (Box(weighted=(500 * top, math.inf), alpha=(1, top + 9)),)),
        Rule("blend", (Box(weighted=(-top / 2, top * 1.5), first=(0.5, 1e9)),), weights=(3, -4, 1)),
        Rule("void", (Box(green=half), Box(blue=low)), void=(Box(first=low, alpha=half),)),
        Rule("labels", tuple(Box(first=(v, v)) for v in (1, 3, 200)), True, (Box(first=(0, 0)),)),
        Rule("nothing", (Box(first=(top + 1, math.inf)), Box(first=(0.2, 0.8)))),
    ]


def census_of(samples, depth):
    """Of one file's (height, width, channels), straight from the comments of `Census`."""
    pixels = samples.reshape(-1, samples.shape[-1]).astype(np.int64)
    others = pixels[(pixels != pixels[0]).any(axis=1)]
    levels = 1 if len(others) == 0 else 2 if (others == others[0]).all() else 3
    tones = [pixels[0], others[0] if levels == 2 else pixels[0]]
    colours = pixels[:, :3] if pixels.shape[1] >= 3 else pixels[:, :1]
    histogram = np.bincount(colours.max(axis=1) >> max(depth - 8, 0), minlength=256)
    coloured = (colours != colours[:, :1]).any()
    return Census(levels, tones, pixels.min(0), pixels.max(0), coloured, histogram * (levels == 3))


def masks_of(samples, rule):
    channels = samples.shape[-1]
    alpha = samples[..., -1] if channels in (2, 4) else None
    on, void = rule.apply(samples[..., :3] if channels >= 3 else samples[..., 0], alpha)
    return on, np.zeros_like(on) if void is None else void


def on_host(masks):
    return Bits(masks.words.get(), masks.width) if hasattr(masks.words, "get") else masks


def assert_decodes(codec, files, images, depth, turns=7):
    """The census is right, and so is each file under `turns` rules."""
    decoded = codec.decode(batch_of(files))
    assert decoded.sound.all()
    for file, samples in enumerate(images):
        expected = census_of(samples, depth)
        for name, ours, right in zip(Census._fields, decoded.census, expected, strict=True):
            assert np.array_equal(ours[file], right), (file, name)
    rules = rules_for(images[0], depth)
    for turn in range(turns):
        which = (np.arange(len(files)) + turn) % len(rules)
        expected = np.array([masks_of(images[file], rules[i]) for file, i in enumerate(which)])
        for side, masks in enumerate(codec.apply(decoded, rules, which)):
            assert np.array_equal(on_host(masks).words, pack(expected[:, side]).words), (turn, side)
