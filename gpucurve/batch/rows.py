"""Rows as a table, CSV or JSON Lines."""

import csv
import json
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

from gpucurve.batch.job import Row

FORMATS = ("table", "csv", "jsonl")
_TEXT_COLUMNS = {
    "file",
    "truth",
    "output",
    "reading",
    "reading_truth",
    "problem",
    "error",
    "pattern",
}
_BOOLEAN_COLUMNS = {"jordan"}
_WIDTHS = {"reading": 9, "problem": 14, "label": 7, "euler": 6, "dice": 6, "weight": 9}
_WIDTHS |= {"perimeter": 11, "area": 8, "inside": 8, "voxels": 11}

Formatter = Callable[[Sequence[Row]], str]


def make_formatter(
    name: str, columns: Sequence[str], path_widths: dict[str, int]
) -> tuple[str, Formatter]:
    """The heading, and a function from rows to lines. A table's widths are fixed beforehand."""
    if name == "jsonl":
        return "", lambda rows: "".join(
            json.dumps(dict(zip(columns, row, strict=True))) + "\n" for row in rows
        )
    if name == "csv":
        has_booleans = not _BOOLEAN_COLUMNS.isdisjoint(columns)
        return _csv([tuple(columns)]), lambda rows: _csv(
            [tuple(map(_lower_boolean, row)) for row in rows] if has_booleans else rows
        )

    known = _WIDTHS | path_widths
    layout = "  ".join(
        f"{{:{'<' if column in _TEXT_COLUMNS else '>'}{max(len(column), known.get(column, 0))}}}"
        for column in columns
    )

    def table(rows: Sequence[Row]) -> str:
        return "".join(layout.format(*map(_cell, row)).rstrip() + "\n" for row in rows)

    return table([tuple(columns)]), table


def printable(text: str) -> str:
    """One line that cannot steer a terminal. Bytes that are not UTF-8 show as \\xff."""
    if text.isprintable():
        return text
    text = text.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _csv(rows: Sequence[Row]) -> str:
    # Only with its own line ending does the writer quote both kinds of line break.
    lines: list[str] = []
    csv.writer(SimpleNamespace(write=lines.append)).writerows(rows)
    return "".join([line[:-2] + "\n" for line in lines])


def _lower_boolean(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


def _cell(value: Any) -> str:
    if value is None:
        return ""
    return f"{value:.4f}" if isinstance(value, float) else printable(str(_lower_boolean(value)))
