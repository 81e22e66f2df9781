"""The bytes that hold a volume's voxels, however they are compressed."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import reduce
from typing import IO, Any, NamedTuple

from isal import igzip, isal_zlib

from gpucurve.core.arrays import Array
from gpucurve.core.errors import damaged
from gpucurve.formats.input_files import read_start
from gpucurve.formats.png import MOST_DEFLATE_RATIO

UNDECODED = "its voxels do not decompress"
# What a compressed stream may hold besides its voxels. It might otherwise never end.
MOST_SPARE_BYTES = 2**26
_SIGNATURES = {b"\x1f\x8b\x08": "gzip", b"BZh": "bzip2"}
_CHUNK_BYTES = 2**20
_MOST_CHECKED_BYTES = 2**28


class ByteSource(NamedTuple):
    path: str
    # "raw", "gzip", "bzip2" or "zip".
    encoding: str = "raw"
    # Where in the file the stream starts.
    start: int = 0
    # The name within a zip file.
    member: str = ""

    @classmethod
    def of(cls, path: str) -> "ByteSource":
        return cls(path, _SIGNATURES.get(read_start(path, 3), "raw"))

    def first(self, length: int) -> bytes:
        """Its first bytes, or all if it has fewer."""
        with self.open() as stream:
            return stream.read(length)

    @contextmanager
    def open(self, position: int = 0) -> Iterator[IO[bytes]]:
        """The decompressed stream, at that position."""
        with ExitStack() as closing:
            stream: Any = closing.enter_context(open(self.path, "rb"))
            if self.encoding == "raw":
                stream.seek(self.start + position)
                yield stream
                return
            stream.seek(self.start)
            if self.encoding == "gzip":
                stream = igzip.IGzipFile(fileobj=stream)  # type: ignore[no-untyped-call]
            elif self.encoding == "bzip2":
                import bz2

                stream = bz2.BZ2File(stream)
            else:
                import zipfile

                archive = closing.enter_context(zipfile.ZipFile(stream))
                stream = archive.open(self.member)
            closing.enter_context(stream)
            for done in range(0, position, _CHUNK_BYTES):
                read_exactly(stream, min(_CHUNK_BYTES, position - done))
            yield stream

    def require_room(self, offset: int, length: int) -> None:
        """Refuse at once a header that promises more bytes than the file can hold."""
        if offset < 0 or (offset > MOST_SPARE_BYTES and self.encoding == "bzip2"):
            raise damaged("its header misplaces its voxels")
        room = os.path.getsize(self.path) - self.start
        if self.encoding in ("gzip", "zip"):
            room *= MOST_DEFLATE_RATIO
        if offset + length > room and self.encoding != "bzip2":
            raise damaged("its header promises more voxels than it holds")

    def may_hold(self, offset: int, length: int, checksum: int) -> bool:
        """Whether the voxels have this CRC-32. True if that is costly to tell."""
        if self.encoding == "raw" and length <= _MOST_CHECKED_BYTES:
            with self.open(offset) as stream:
                starts = range(0, length, _CHUNK_BYTES)
                chunks = (stream.read(min(_CHUNK_BYTES, length - start)) for start in starts)
                return checksum == reduce(lambda crc, data: isal_zlib.crc32(data, crc), chunks, 0)
        if self.encoding != "gzip":
            return True
        before = isal_zlib.crc32(self.first(offset))
        # A gzip file ends in the CRC-32 of all that it holds, header and voxels together.
        with open(self.path, "rb") as file:
            file.seek(-8, os.SEEK_END)
            stated = int.from_bytes(file.read(4), "little")
        return stated == isal_zlib.crc32_combine(before, checksum, length)

    def finish(self, stream: IO[bytes], expected: int) -> int:
        """Read a compressed stream to its end, where its checksum is, and count the bytes."""
        count = 0
        while self.encoding != "raw" and (data := stream.read(_CHUNK_BYTES)):
            count += len(data)
            if count > expected + MOST_SPARE_BYTES:
                raise damaged("it holds far more voxels than its header says")
        return count


def read_exactly(stream: IO[bytes], length: int) -> bytes:
    data = stream.read(length)
    if len(data) < length:
        raise damaged("cut short")
    return data


def gzipped(header: bytes, values: Array) -> bytes:
    # The higher bits of `wbits` ask for gzip's header and checksum.
    deflater = isal_zlib.compressobj(level=1, wbits=16 + isal_zlib.MAX_WBITS)
    return b"".join([deflater.compress(header), deflater.compress(values.data), deflater.flush()])
