"""The PNG container: chunks, their checksums, and the header."""

import struct
from functools import lru_cache
from typing import NamedTuple

from imagecodecs import deflate_crc32

from gpucurve.core.errors import damaged

SIGNATURE = b"\x89PNG\r\n\x1a\n"
GREY, RGB, PALETTE, GREY_ALPHA, RGBA = 0, 2, 3, 4, 6
CHANNELS = {GREY: 1, RGB: 3, PALETTE: 1, GREY_ALPHA: 2, RGBA: 4}
_DEPTHS = {GREY: (1, 2, 4, 8, 16), PALETTE: (1, 2, 4, 8)}
# Starts the text chunk of every mask that gpucurve writes.
MARK_KEYWORD = b"gpucurve\0"

_HEADER = struct.Struct(">IIBBBBB")
_CHUNK_START = struct.Struct(">I4s")
_HEADER_START = SIGNATURE + _CHUNK_START.pack(_HEADER.size, b"IHDR")
HEADER_END = len(_HEADER_START) + _HEADER.size + 4
_LARGEST_CHUNK = 2**30
# Chunks that have no bearing on the stored pixels.
_REMARKS = (b"tEXt", b"zTXt", b"iTXt", b"iCCP", b"sRGB", b"gAMA", b"cHRM", b"pHYs", b"tIME")


class Header(NamedTuple):
    width: int
    height: int
    depth: int
    colour_type: int
    interlaced: bool = False

    @property
    def pixel_bits(self) -> int:
        return self.depth * CHANNELS[self.colour_type]


class Contents(NamedTuple):
    compressed: bytes
    palette: bytes
    transparency: bytes
    mark: bytes
    frames: int


def read_header(data: bytes) -> Header:
    return _parse_header(data[:HEADER_END])


@lru_cache
def _parse_header(data: bytes) -> Header:
    """A folder's files mostly share one."""
    if len(data) < HEADER_END or not data.startswith(_HEADER_START):
        raise damaged("no header")
    if deflate_crc32(data[12:-4]) != int.from_bytes(data[-4:]):
        raise damaged("bad checksum")
    width, height, depth, colour_type, codec, filtering, interlace = _HEADER.unpack_from(data, 16)
    known = colour_type in CHANNELS and depth in _DEPTHS.get(colour_type, (8, 16))
    if not known or not width or not height or codec or filtering or interlace > 1:
        raise damaged("impossible header")
    return Header(width, height, depth, colour_type, bool(interlace))


def read_contents(data: bytes) -> Contents:
    """As libpng does, this passes over a damaged remark, and a tRNS after the pixels."""
    view, start = memoryview(data), HEADER_END
    pixels: list[memoryview] = []
    palette, transparency, mark, frames = b"", b"", b"", 1
    while start + 12 <= len(data):
        length, kind = _CHUNK_START.unpack_from(data, start)
        if kind == b"IEND":
            return Contents(b"".join(pixels), palette, transparency, mark, frames)
        body, end = start + 8, start + 8 + length
        if end + 4 > len(data):
            break
        if deflate_crc32(view[start + 4 : end]) != int.from_bytes(data[end : end + 4]):
            if kind not in _REMARKS or data.startswith(MARK_KEYWORD, body):
                raise damaged("bad checksum")
        elif kind == b"IDAT":
            pixels.append(view[body:end])
        elif kind == b"PLTE" and not pixels:
            palette = data[body:end]
        elif kind == b"tRNS" and not pixels:
            transparency = data[body:end]
        elif kind == b"acTL":
            frames = int.from_bytes(data[body : body + 4])
        elif kind == b"tEXt" and data.startswith(MARK_KEYWORD, body):
            mark = data[body + len(MARK_KEYWORD) : end]
        start = end + 4
    raise damaged("cut short")


def assemble(
    header: Header,
    compressed: bytes,
    mark: bytes,
    palette: bytes = b"",
    opacity: bytes = b"",
) -> bytes:
    start = _opening(header) + _chunk(b"tEXt" + MARK_KEYWORD + mark)
    if palette:
        start += _chunk(b"PLTE" + palette)
    if opacity:
        start += _chunk(b"tRNS" + opacity)
    return b"".join((start, _pixel_chunks(compressed), _END))


def _pixel_chunks(compressed: bytes) -> bytes:
    if len(compressed) > _LARGEST_CHUNK:
        first, rest = compressed[:_LARGEST_CHUNK], compressed[_LARGEST_CHUNK:]
        return _pixel_chunks(first) + _pixel_chunks(rest)
    return _chunk(b"IDAT" + compressed)


@lru_cache
def _opening(header: Header) -> bytes:
    return SIGNATURE + _chunk(b"IHDR" + _HEADER.pack(*header[:4], 0, 0, header.interlaced))


def _chunk(named: bytes) -> bytes:
    return b"".join(((len(named) - 4).to_bytes(4), named, deflate_crc32(named).to_bytes(4)))


_END = _chunk(b"IEND")
