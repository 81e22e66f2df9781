"""The text chunk by which gpucurve knows its own masks. docs/segment.md gives the format."""

import json
from typing import Any, NamedTuple

from imagecodecs import deflate_crc32

from gpucurve.errors import ImageError
from gpucurve.formats import png_format
from gpucurve.formats.opening import read_start

FORMAT = 1


class Existing(NamedTuple):
    """What stands where a mask would go."""

    # Ours, of the same kind, and not changed by another program since.
    replaceable: bool
    # Empty unless the file is whole.
    facts: dict[str, Any]


def make_mark(compressed: bytes, facts: dict[str, Any]) -> bytes:
    return json.dumps({"format": FORMAT, "pixels": deflate_crc32(compressed), **facts}).encode()


def is_replaceable(path: str, kind: str) -> bool:
    return inspect(path, kind).replaceable


def inspect(path: str, kind: str) -> Existing:
    """A mask must not replace a generated truth, nor a preview a mask, so each has its `kind`."""
    try:
        start = read_start(path)
        # Our mark directly follows the header.
        if not start.startswith(b"tEXt" + png_format.MARK_KEYWORD, png_format.HEADER_END + 4):
            return Existing(False, {})
        with open(path, "rb") as file:
            contents = png_format.read_contents(file.read())
        facts = json.loads(contents.mark)
        # Editors keep text chunks, and a mask corrected by hand is no longer ours to replace.
        untouched = (facts["kind"], facts["pixels"]) == (kind, deflate_crc32(contents.compressed))
    except ImageError:
        return Existing(True, {})
    except (OSError, ValueError, LookupError, TypeError):
        return Existing(False, {})
    return Existing(untouched, facts if untouched else {})
