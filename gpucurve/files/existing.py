"""Whether a file that stands at an output's path is ours, going by its mark."""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from imagecodecs import deflate_crc32

from gpucurve.core.errors import ImageError
from gpucurve.formats import png_format
from gpucurve.formats.input_files import read_start
from gpucurve.formats.items import open_item
from gpucurve.formats.marks import AS_INPUT_KEYWORD, FORMAT, MARK_MEMBER, mark_beside

_TEXT_START = png_format.HEADER_END + 8
_CHECKED_BYTES = 2**22


class Existing(NamedTuple):
    """What stands where an output would go."""

    # Ours, of the same kind, and not changed by another program since.
    replaceable: bool
    # Empty unless the file is whole, and its mark is of a format that we know.
    facts: dict[str, Any]


def inspect(path: str, kind: str) -> Existing:
    """A mask must not replace a generated truth, nor a preview a mask, so each has its `kind`."""
    if not os.path.lexists(path):
        return Existing(False, {})
    if os.path.isdir(path):
        return _inspect_slices(path, kind)
    is_png = path.lower().endswith(".png")
    read = (
        _of_png if is_png else _of_text if path.lower().endswith(("json", ".txt")) else _of_volume
    )
    try:
        facts, checksum = read(path)
        # Editors keep a mark, and a mask corrected by hand is no longer ours to replace.
        is_ours = (facts["kind"], facts["pixels"]) == (kind, checksum)
    except ImageError:
        # A PNG was read only because it starts with our mark, so it is our own, cut short.
        return Existing(is_png, {})
    except (OSError, ValueError, LookupError, TypeError):
        return Existing(False, {})
    # The keys of another format may mean something else.
    return Existing(is_ours, facts if is_ours and facts.get("format") == FORMAT else {})


def _of_png(path: str) -> tuple[Any, int]:
    """Each of these three gives the mark's facts, and the checksum of what is there now."""
    # Our mark directly follows the header.
    if not read_start(path).startswith((png_format.MARK_KEYWORD, AS_INPUT_KEYWORD), _TEXT_START):
        return {}, 0
    data = Path(path).read_bytes()
    checksum = deflate_crc32(png_format.read_contents(data).compressed)
    length = int.from_bytes(data[png_format.HEADER_END : png_format.HEADER_END + 4])
    return json.loads(data[_TEXT_START : _TEXT_START + length].partition(b"\0")[2]), checksum


def _of_text(path: str) -> tuple[Any, int]:
    text = Path(path).read_bytes()
    if not path.lower().endswith("json"):
        return json.loads(Path(mark_beside(path)).read_bytes()), deflate_crc32(text)
    text, _, mark = text.rpartition(MARK_MEMBER)
    return json.loads(mark.removesuffix(b"}\n")), deflate_crc32(text)


def _of_volume(path: str) -> tuple[Any, int]:
    with open_item(path, 3) as volume:
        facts, checksum = json.loads(volume.mark), 0
        for slab in volume.slabs(max(_CHECKED_BYTES // volume.decoded_bytes, 1)):
            checksum = deflate_crc32(np.ascontiguousarray(slab.samples).view(np.uint8), checksum)
    return facts, checksum


def _inspect_slices(folder: str, kind: str) -> Existing:
    """Whole if it has all its slices, from one source. A folder itself is never replaced."""
    try:
        names = [name for name in os.listdir(folder) if not name.startswith(".")]
    except OSError:
        return Existing(False, {})
    paths = [os.path.join(folder, name) for name in names]
    slices = [{} if os.path.isdir(path) else inspect(path, kind).facts for path in paths]
    shared = [{key: facts[key] for key in facts if key != "pixels"} for facts in slices]
    is_whole = bool(shared) and shared.count(shared[0]) == len(shared) == shared[0].get("depth")
    return Existing(False, shared[0] if is_whole else {})
