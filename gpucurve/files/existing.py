"""Whether a file that stands at an output's path is ours, going by its mark."""

import json
import os
from pathlib import Path

from imagecodecs import deflate_crc32

from gpucurve.core.errors import ImageError
from gpucurve.formats import png_format
from gpucurve.formats.marks import AS_INPUT_KEYWORD, FORMAT, MARK_MEMBER, Existing, mark_beside
from gpucurve.formats.opening import read_start

_TEXT_START = png_format.HEADER_END + 8


def inspect(path: str, kind: str) -> Existing:
    """A mask must not replace a generated truth, nor a preview a mask, so each has its `kind`."""
    if not os.path.lexists(path):
        return Existing(False, {})
    if os.path.isdir(path):
        found = _inspect_slices(path, kind)
    elif path.lower().endswith(".png"):
        found = _inspect_png(path, kind)
    elif path.lower().endswith(("json", ".txt")):
        found = _inspect_text(path, kind)
    else:
        from gpucurve.formats.volumes.writing import read_mark

        found = read_mark(path, kind)
    # The keys of another format may mean something else.
    return found if found.facts.get("format") == FORMAT else found._replace(facts={})


def _inspect_png(path: str, kind: str) -> Existing:
    try:
        start = read_start(path)
        # Our mark directly follows the header.
        if not start.startswith((png_format.MARK_KEYWORD, AS_INPUT_KEYWORD), _TEXT_START):
            return Existing(False, {})
        with open(path, "rb") as file:
            data = file.read()
        compressed = png_format.read_contents(data).compressed
        length = int.from_bytes(data[png_format.HEADER_END : png_format.HEADER_END + 4])
        facts = json.loads(data[_TEXT_START : _TEXT_START + length].partition(b"\0")[2])
        # Editors keep text chunks, and a mask corrected by hand is no longer ours to replace.
        untouched = (facts["kind"], facts["pixels"]) == (kind, deflate_crc32(compressed))
    except ImageError:
        return Existing(True, {})
    except (OSError, ValueError, LookupError, TypeError):
        return Existing(False, {})
    return Existing(untouched, facts if untouched else {})


def _inspect_text(path: str, kind: str) -> Existing:
    try:
        text = Path(path).read_bytes()
        if path.lower().endswith("json"):
            at = text.rindex(MARK_MEMBER)
            text, mark = text[:at], text[at + len(MARK_MEMBER) :].removesuffix(b"}\n")
        else:
            mark = Path(mark_beside(path)).read_bytes()
        facts = json.loads(mark)
        untouched = (facts["kind"], facts["pixels"]) == (kind, deflate_crc32(text))
    except (OSError, ValueError, LookupError, TypeError):
        return Existing(False, {})
    return Existing(untouched, facts if untouched else {})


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
