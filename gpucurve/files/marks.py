"""The mark by which gpucurve knows its own outputs. docs/outputs.md gives the format."""

import json
from typing import Any, NamedTuple

from imagecodecs import deflate_crc32

from gpucurve.formats import png_format

FORMAT = 1
# The key of an output that is in its input's own values, so that white need not be foreground.
AS_INPUT = "as_input"
# Such a PNG has a keyword of its own, which readers take no notice of.
AS_INPUT_KEYWORD = b"gpucurve-as-input\0"
# One of the tags that TIFF leaves free for private use.
MARK_TAG = 65117


class Existing(NamedTuple):
    """What stands where an output would go."""

    # Ours, of the same kind, and not changed by another program since.
    replaceable: bool
    # Empty unless the file is whole, and its mark is of a format that we know.
    facts: dict[str, Any]


def make_mark(compressed: bytes, facts: dict[str, Any]) -> bytes:
    return json.dumps({"format": FORMAT, "pixels": deflate_crc32(compressed), **facts}).encode()


def says_white_on_black(mark: str) -> bool:
    """Of a volume's or a TIFF's mark. An output in its input's own values is read as that was."""
    return bool(mark) and f'"{AS_INPUT}":' not in mark


def keyword_for(facts: dict[str, Any]) -> bytes:
    return AS_INPUT_KEYWORD if AS_INPUT in facts else png_format.MARK_KEYWORD
