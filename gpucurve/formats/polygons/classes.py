"""Tables of classes: each name with its value in the label maps."""

import csv
import io
import re
from collections.abc import Collection, Iterable
from itertools import count
from typing import TypeAlias

from gpucurve.formats.polygons.shapes import reading, whole_number

Classes: TypeAlias = list[tuple[str, int]]
HEADING = b"label,name"
# labelme's names for the background and for void.
BACKGROUND, VOID = "_background_", "__ignore__"
_RESERVED = {BACKGROUND: 0, VOID: 255}
_HEADING_LINE = re.compile(r"^(?=.*\bname\b)(?=.*\blabel\b)[^,;\t\n]*([,;\t])", re.I | re.M)
# A spreadsheet would take these for formulas, so an apostrophe goes before them.
_NEEDS_APOSTROPHE = re.compile(r"'*[-=+@\t\r]")


def decode(data: bytes) -> Classes:
    """From a table with the columns `label` and `name`, or from a name a line."""
    with reading("the file"):
        text = data.decode("utf-8-sig")
    heading = _HEADING_LINE.search(text)
    if not heading:
        return numbered(filter(None, map(str.strip, text.splitlines())), ())
    lines = io.StringIO(text[heading.start() :], newline="")
    rows = csv.DictReader(lines, restval="", delimiter=heading[1], skipinitialspace=True)
    rows.fieldnames = [each.strip().lower() for each in rows.fieldnames or ()]
    classes = []
    for row in rows:
        with reading(f"the row of {row.get('name')!r}"):
            if name := row["name"]:
                is_escaped = name[0] == "'" and _NEEDS_APOSTROPHE.match(name)
                classes.append((name[1:] if is_escaped else name, whole_number(row["label"])))
    return classes


def numbered(names: Iterable[str], taken: Collection[int]) -> Classes:
    """Each with the next value from 1 that is free."""
    names = list(names)
    reserved = {_RESERVED[name] for name in names if name in _RESERVED}
    free = (value for value in count(1) if value not in taken and value not in reserved)
    return [(name, _RESERVED[name] if name in _RESERVED else next(free)) for name in names]


def encode(classes: Iterable[tuple[str, int]]) -> bytes:
    text = io.StringIO()
    rows = [(value, "'" * bool(_NEEDS_APOSTROPHE.match(name)) + name) for name, value in classes]
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(sorted(rows))
    return HEADING + b"\r\n" + text.getvalue().encode(errors="replace")
