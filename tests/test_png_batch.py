"""Sorting files into batches, and leaving the unusual ones to the general reader."""

import pickle
import zlib

import numpy as np
import pytest

from gpucurve.backends.png.codec import PngForm
from gpucurve.formats.png_batch import gather
from gpucurve.formats.png_format import GREY, HEADER_END, PALETTE, RGB, Header, assemble
from tests.png_writer import chunk, encode

PIXELS = np.arange(12).reshape(3, 4) % 2
STREAM = zlib.compress(bytes(15))
PLAIN = encode(PIXELS, GREY, 8)
TWO_COLOURS, IDAT, KEY = chunk(b"PLTE", b"abcdef"), chunk(b"IDAT", STREAM), chunk(b"tRNS", b"\0\1")


def made_of(*chunks, colour_type=GREY):
    opening = assemble(Header(4, 3, 8, colour_type), b"", b"")[:HEADER_END]
    return opening + b"".join(chunks) + chunk(b"IEND", b"")


def streams_of(batch):
    return [each.tobytes() for each in np.split(batch.streams, batch.offsets[1:-1])]


UNUSUAL = {
    "empty": b"",
    "another format": b"GIF89a" + PLAIN[6:],
    "interlaced": encode(PIXELS, GREY, 8, interlaced=True),
    "animated": made_of(chunk(b"acTL", bytes(8)), IDAT),
    "too many pixels": encode(np.zeros((101, 100), int), GREY, 1),
    "too short a stream": assemble(Header(100, 100, 16, RGB), STREAM, b""),
    "no pixels": made_of(),
    "an unknown critical chunk": made_of(chunk(b"ABCD", b""), IDAT),
    "two headers": made_of(PLAIN[8:HEADER_END], IDAT),
    "pixels in two places": made_of(IDAT, chunk(b"tEXt", b"a\0b"), chunk(b"IDAT", b"")),
    "late transparency": made_of(IDAT, KEY),
    "transparency twice": made_of(KEY, KEY, IDAT),
    "transparency of the wrong size": made_of(KEY, IDAT, colour_type=RGB),
    "no palette": made_of(IDAT, colour_type=PALETTE),
    "a late palette": made_of(IDAT, TWO_COLOURS, colour_type=PALETTE),
    "two palettes": made_of(TWO_COLOURS, TWO_COLOURS, IDAT, colour_type=PALETTE),
    "a palette after transparency": made_of(KEY, TWO_COLOURS, IDAT, colour_type=PALETTE),
    "a ragged palette": made_of(chunk(b"PLTE", b"abcd"), IDAT, colour_type=PALETTE),
}


@pytest.mark.parametrize("name", UNUSUAL)
def test_unusual_files_are_left(name):
    odd = UNUSUAL[name]
    (batch,), left = gather([odd, made_of(IDAT), odd, odd, made_of(IDAT), odd], 10_000)
    assert left == [0, 2, 3, 5]
    assert batch.indices.tolist() == [1, 4]
    assert streams_of(batch) == [STREAM, STREAM]


def test_every_cut_and_every_changed_byte_is_noticed():
    whole = encode(PIXELS, PALETTE, 8, extra=TWO_COLOURS + chunk(b"tEXt", bytes(range(50))))
    cut = [whole[:end] for end in range(len(whole))]
    changed = [start + bytes([whole[len(start)] ^ 128]) + whole[len(start) + 1 :] for start in cut]
    (batch,), left = gather([whole, *changed, *cut], 100)
    assert batch.indices.tolist() == [0]
    assert len(left) == 2 * len(whole)


def test_ancillary_chunks_and_split_pixels_are_ordinary():
    profile = chunk(b"iCCP", np.random.default_rng(0).bytes(2**21 + 5))
    parts = [chunk(b"IDAT", part) for part in (STREAM[:1], b"", STREAM[1:])]
    files = [
        made_of(profile, *parts, chunk(b"zTXt", b"nonsense")),
        made_of(IDAT) + b"after the end",
    ]
    (batch,), left = gather(files, 12)
    assert (streams_of(batch), left) == ([STREAM, STREAM], [])
    assert batch.forms == [PngForm(b"", b"", False)]


def test_headers_make_batches_and_forms_are_shared():
    first = made_of(TWO_COLOURS, IDAT, colour_type=PALETTE)
    other = made_of(chunk(b"PLTE", b"abcdeg"), IDAT, colour_type=PALETTE)
    clear = made_of(TWO_COLOURS, KEY, IDAT, colour_type=PALETTE)
    own = assemble(Header(4, 3, 8, GREY), STREAM, b"{}")
    indexed, grey = gather([first, other, made_of(IDAT), own, first, clear, first], 12)[0]
    assert (indexed.indices.tolist(), indexed.form_of.tolist()) == (
        [0, 1, 4, 5, 6],
        [0, 1, 0, 2, 0],
    )
    assert indexed.forms == [
        PngForm(b"abcdef", b"", False),
        PngForm(b"abcdeg", b"", False),
        PngForm(b"abcdef", b"\0\1", False),
    ]
    assert grey[:5] == (4, 3, 8, GREY, 1)
    assert [grey.forms[each].marked for each in grey.form_of] == [False, True]


def test_no_files_make_no_batches():
    assert gather([], 1) == ([], [])


def test_a_part_travels_without_a_copy_of_its_streams():
    streams = [zlib.compress(bytes([0, n, n, n, 7] * 3), n) for n in range(5)]
    (batch,), _ = gather([made_of(chunk(b"IDAT", each)) for each in streams], 12)
    buffers = []
    message = pickle.dumps(batch.part(slice(1, 4)), protocol=5, buffer_callback=buffers.append)
    part = pickle.loads(message, buffers=buffers)
    assert (part.indices.tolist(), streams_of(part)) == ([1, 2, 3], streams[1:4])
    assert np.shares_memory(part.streams, batch.streams)
