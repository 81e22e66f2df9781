"""Deflate streams of every kind, sound and damaged, through both PNG codecs."""

import zlib

import numpy as np
import pytest
from imagecodecs import deflate_encode
from isal import isal_zlib

from gpucurve.backends.png.cpu import CpuPngCodec
from gpucurve.core.pixels import Box, Rule
from gpucurve.formats.png_format import GREY, Header, assemble
from tests.png_cases import assert_decodes, batch_of, on_host, pictures, png_codec  # noqa: F401
from tests.png_writer import filtered

STRATEGIES = (
    zlib.Z_DEFAULT_STRATEGY,
    zlib.Z_FILTERED,
    zlib.Z_HUFFMAN_ONLY,
    zlib.Z_RLE,
    zlib.Z_FIXED,
)
ODD = Rule("odd", tuple(Box(first=(value, value)) for value in range(1, 256, 2)))


def grey_file(stream, height, width):
    return assemble(Header(width, height, 8, GREY), stream, b"")


def compressed(raw, level=6, strategy=0, flushes=(), memory=8):
    deflater, parts = zlib.compressobj(level, zlib.DEFLATED, 15, memory, strategy), []
    for start, end in zip((0, *flushes), (*flushes, len(raw)), strict=True):
        parts += [deflater.compress(raw[start:end])]
        parts += [deflater.flush(zlib.Z_SYNC_FLUSH if end < len(raw) else zlib.Z_FINISH)]
    return b"".join(parts)


def every_encoding(raw):
    streams = [compressed(raw, level, strategy) for level in range(10) for strategy in STRATEGIES]
    streams += [deflate_encode(raw, level) for level in (1, 6, 12)]
    streams += [isal_zlib.compress(raw, level) for level in range(4)]
    streams += [compressed(raw, flushes=(1, 70, 201)), compressed(raw, memory=1)]
    return list(dict.fromkeys(streams))


def test_every_level_and_strategy(codec):
    rng = np.random.default_rng(0)
    *_, labels, noise, _ = pictures(rng, 40, 150, 1, 8)
    labels[17:20] = noise[17:20]
    streams = every_encoding(filtered(labels, 8, rng.integers(0, 5, 40)))
    files = [grey_file(stream, 40, 150) for stream in streams]
    assert_decodes(codec, files, [labels] * len(files), 8, turns=1)


def test_long_codes_and_long_stored_blocks(codec):
    # Each value is half as common as the one before, so the rarest get codes of 15 bits.
    values = np.repeat(np.arange(15), 2 ** np.arange(15))
    image = np.random.default_rng(0).permutation(np.append(values, 99)).reshape(128, 256, 1)
    raw = filtered(image, 8, [0])
    streams = [compressed(raw, 0), compressed(raw, 6, zlib.Z_HUFFMAN_ONLY, memory=9)]
    assert_decodes(codec, [grey_file(each, 128, 256) for each in streams], [image] * 2, 8, turns=1)


class FixedBlock:
    """A stream written symbol by symbol, from RFC 1951."""

    def __init__(self):
        self.bits, self.raw = "110", bytearray()

    def symbol(self, symbol):
        ranges = ((0, 0x30, 8), (144, 0x190, 9), (256, 0, 7), (280, 0xC0, 8))
        start, code, length = max(each for each in ranges if each[0] <= symbol)
        self.bits += f"{code + symbol - start:0{length}b}"

    def extra(self, value, count):
        self.bits += f"{value:016b}"[::-1][:count]

    def literal(self, byte):
        self.symbol(byte)
        self.raw.append(byte)

    def match(self, length, distance):
        rank, count, extra = self.coded(length - 3, [0] * 4 + [n // 4 for n in range(24)])
        self.symbol(285 if length == 258 else 257 + rank)
        self.extra(extra, 0 if length == 258 else count)
        rank, count, extra = self.coded(distance - 1, [0] * 2 + [n // 2 for n in range(28)])
        self.bits += f"{rank:05b}"
        self.extra(extra, count)
        for _ in range(length):
            self.raw.append(self.raw[-distance] if distance <= len(self.raw) else 0)

    def coded(self, number, extra_bits):
        for rank, count in enumerate(extra_bits):
            if number < 2**count:
                return rank, count, number
            number -= 2**count
        raise ValueError(number)

    def stream(self):
        self.symbol(256)
        body = int(self.bits[::-1], 2).to_bytes(-(-len(self.bits) // 8), "little")
        return b"\x78\x01" + body + zlib.adler32(self.raw).to_bytes(4)


def test_matches_of_every_length_and_reach(codec):
    rng, block = np.random.default_rng(0), FixedBlock()
    for byte in [0, *rng.integers(0, 256, 300).tolist()]:
        block.literal(byte)
    near = [*range(1, 40), 255, 256, 257, 258, 259, 275]
    far = [1025, *range(7670, 7682), 7934, 8191, 8192, 8193, 20000, 32768]
    for turn in range(900):
        reach = [each for each in near + far if each <= len(block.raw)]
        block.match(3 + turn % 256, reach[turn % len(reach)])
        block.literal(int(rng.integers(256)))
    stream = block.stream()
    assert zlib.decompress(stream) == block.raw
    image = np.array(block.raw[1:]).reshape(1, -1, 1)
    # Adler-32 vouches for every byte.
    assert_decodes(codec, [grey_file(stream, 1, image.size)], [image], 8, turns=1)


def test_each_fault_is_handed_back(codec):
    raw = bytes(20)
    good = zlib.compress(raw)
    too_far, no_such_length = FixedBlock(), FixedBlock()
    too_far.literal(0)
    too_far.match(19, 2)
    no_such_length.literal(0)
    no_such_length.symbol(286)
    faulty = [
        good[:-1] + bytes([good[-1] ^ 1]),
        good[:-1],
        good[:3],
        b"\x78\x02" + good[2:],
        b"\x88\x1c" + good[2:],
        b"\x78\x20" + good[2:],
        b"\x78\x01\x07" + good[3:],
        compressed(raw, 0).replace(b"\xeb\xff", b"\xea\xff"),
        *(compressed(bytes(size), level) for size in (19, 21, 4000) for level in (0, 6)),
        zlib.compress(raw[:10] + b"\5" + raw[11:]),
        too_far.stream(),
        no_such_length.stream(),
    ]
    streams = [each for stream in faulty for each in (stream, good)]
    decoded = codec.decode(batch_of([grey_file(stream, 2, 9) for stream in streams]))
    assert decoded.sound.tolist() == [False, True] * len(faulty)
    everything = Rule("everything", (), inverted=True)
    masks, void = codec.apply(decoded, [everything], np.zeros(len(streams), int))
    assert on_host(masks).words[:, 0, 0].tolist() == [0, 511] * len(faulty)
    assert void is None


def mutated(rng, stream):
    data = bytearray(stream)
    # The codes are at the start, so half of the changes go there.
    at = int(rng.integers(min(len(data), 40) if rng.integers(2) else len(data)))
    kind = rng.integers(8)
    if kind < 5:
        data[at] ^= 1 << int(rng.integers(8))
    elif kind == 5:
        data[at : at + int(rng.integers(4))] = rng.bytes(int(rng.integers(4)))
    elif kind == 6:
        data[at:] = rng.bytes(len(data) - at)
    else:
        del data[at + 1 :]
    try:
        # A right checksum, so that the change has to be noticed for itself.
        inflater = zlib.decompressobj(-15)
        raw = inflater.decompress(data[2:])
    except zlib.error:
        return bytes(data)
    return bytes(data[: len(data) - len(inflater.unused_data)]) + zlib.adler32(raw).to_bytes(4)


def rows_by_zlib(stream, height, width):
    try:
        rows = np.frombuffer(zlib.decompress(stream), np.uint8).reshape(height, 1 + width)
    except (zlib.error, ValueError):
        return None
    return rows if rows[:, 0].max() <= 4 else None


@pytest.mark.parametrize("seed", range(3))
def test_mutations_are_read_alike_or_handed_back(codec, seed):
    rng, (height, width) = np.random.default_rng(seed), (6, 40)
    images = pictures(rng, height, width, 1, 8)
    images[-1] %= 7
    raws = [filtered(image, 8, rng.integers(0, 5, height)) for image in images]
    sources = [stream for raw in raws for stream in every_encoding(raw)]
    streams = [mutated(rng, sources[turn % len(sources)]) for turn in range(1000)]
    batch = batch_of([grey_file(stream, height, width) for stream in streams])
    decoded, twin = codec.decode(batch), CpuPngCodec()
    expected, sound = twin.decode(batch), decoded.sound

    by_zlib = np.array([rows_by_zlib(stream, height, width) is not None for stream in streams])
    assert 100 < by_zlib.sum() < 900
    assert sound[by_zlib].all()
    assert expected.sound[sound].all()
    for ours, theirs in zip(decoded.census.of(sound), expected.census.of(sound), strict=True):
        assert np.array_equal(ours, theirs)
    which = np.where(sound, 0, -1)
    masks = on_host(codec.apply(decoded, [ODD], which)[0])
    assert np.array_equal(masks.words, twin.apply(expected, [ODD], which)[0].words)
