"""The mark by which gpucurve knows its own outputs. docs/outputs.md gives the format."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from imagecodecs import deflate_crc32

FORMAT = 1
# Version 0.2 gave this key to an output in its input's own values, where white need not be the
# foreground. Such a PNG has a keyword of its own, which readers take no notice of.
AS_INPUT = "as_input"
AS_INPUT_KEYWORD = b"gpucurve-as-input\0"
# One of the tags that TIFF leaves free for private use.
MARK_TAG = 65117
# What leads the mark in a volume's header.
MARK_START = b"gpucurve "
_MOST_MARK_BYTES = 2**16
# In JSON the mark is the last member. Plain text has no room for it, so it gets a hidden file.
MARK_MEMBER, MARK_ENDING = b',\n"gpucurve":', ".gpucurve"
# Searching for these is much quicker than parsing each mark, which counts for small files.
_READ_AS = re.compile(r'"pixels": ?(\d+), ?"read_as": ?"((?:[^"\\]|\\.)+)"')
_HEADER = re.compile(r'"header": ?(\d+)')
_as_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def make_mark(pixels: Any, facts: dict[str, Any], header: bytes = b"") -> bytes:
    """With checksums of the bytes of `pixels` and `header`, which show a later edit."""
    mark = {"format": FORMAT, "pixels": deflate_crc32(pixels)}
    if "read_as" in facts:
        mark["read_as"] = facts["read_as"]
    if header:
        mark["header"] = deflate_crc32(header)
    return _as_json(mark | facts).encode()


def marked_json(pieces: Iterable[bytes], facts: dict[str, Any]) -> Iterator[bytes]:
    """Add a mark as the last member of a JSON object, whose `pieces` lack the closing brace."""
    checksum = 0
    for piece in pieces:
        checksum = deflate_crc32(piece, checksum)
        yield piece
    yield MARK_MEMBER + make_mark(b"", facts | {"pixels": checksum}) + b"}\n"


def mark_after(path: str, end: int) -> str:
    """The mark that follows the pixels of a .npy or BMP file, where other readers do not look."""
    with open(path, "rb") as file:
        file.seek(end)
        return marked_text(file.read(_MOST_MARK_BYTES))


def mark_beside(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name}{MARK_ENDING}")


def marked_text(text: bytes) -> str:
    """The JSON of a mark that is led by the keyword, or "" if the text is something else."""
    if not text.startswith(MARK_START):
        return ""
    return text.removeprefix(MARK_START).rstrip(b"\0 ").decode(errors="replace")


def unless_edited(mark: str, header: bytes) -> str:
    """The mark, or "" if another program has changed the header, as by moving the origin."""
    found = _HEADER.search(mark)
    return "" if found and int(found[1]) != deflate_crc32(header) else mark


def how_to_read(mark: str, has_checksum: Callable[[int], bool]) -> tuple[bool, str]:
    """A picture's `own` and `read_as`. Editors keep a mark, so its checksum must still hold."""
    found = _READ_AS.search(mark)
    if not found:
        return bool(mark) and f'"{AS_INPUT}":' not in mark, ""
    if not has_checksum(int(found[1])):
        return False, ""
    return True, json.loads(f'"{found[2]}"') if "\\" in found[2] else found[2]


def how_to_read_png(mark: bytes, compressed: Any) -> tuple[bool, str]:
    return how_to_read(mark.decode("latin-1"), lambda stated: stated == deflate_crc32(compressed))
