"""Rows as CSV, TSV, JSON Lines or a table."""

import io
import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

import orjson

from gpucurve.batch.entries import Row

FORMATS = ("table", "csv", "tsv", "jsonl")
_TEXT_COLUMNS = frozenset(
    ("file", "truth", "output", "reading", "reading_truth", "problem", "unit", "error", "pattern")
)
# A column of a table has the width of the widest word in its name that is here, or else room for a
# count or a score. So `area_filled` and `hd95_mean` need no entry.
_WORDS_BY_WIDTH = {
    4: "conn tile",
    5: "width depth top left right error",
    7: "label unit",
    9: "reading row column slice weight hd hd95 assd diameter axis feret inside area",
    11: "perimeter threshold voxels mean std min max",
    14: "problem volume surface interface sum",
}
_WIDTHS = {word: width for width, words in _WORDS_BY_WIDTH.items() for word in words.split()}
_USUAL_WIDTH = 6
_GAP = "  "
_FORMULA_STARTS = tuple("=+-@\t\r")
_REPEATED, _NUMBERS = frozenset((str, bool, type(None))), (int, float)
_LINES_AT_A_TIME = 10_000


@dataclass(frozen=True)
class Formatter:
    name: str
    columns: tuple[str, ...]
    # A table's widths are fixed beforehand, as its rows come a few at a time.
    path_widths: Mapping[str, int] = field(default_factory=dict)
    # None unless the rows go to a terminal.
    terminal_width: int | None = None
    # Where rows have more cells than there are columns: the places of those to show.
    shown: tuple[int, ...] = ()

    def with_label(self, is_shown: bool) -> "Formatter":
        """For the same rows, without the columns that are only for their command's own use.

        Those start with an underscore. The rows of plain masks leave their `label` out too.
        """
        hidden = [name[0] == "_" or (name == "label" and not is_shown) for name in self.columns]
        if not any(hidden):
            return self
        shown = tuple(at for at, is_hidden in enumerate(hidden) if not is_hidden)
        return replace(self, columns=tuple(self.columns[at] for at in shown), shown=shown)

    def heading(self) -> bytes:
        if self.name == "jsonl" or self._is_folded():
            return b""
        return replace(self, shown=()).lines([self.columns])

    def lines(self, rows: Iterable[Row]) -> bytes:
        # A million objects make 150 MB of text, which joining would hold twice.
        text, rest = io.BytesIO(), map(itemgetter(*self.shown), rows) if self.shown else iter(rows)
        while some := list(islice(rest, _LINES_AT_A_TIME)):
            # Names that are not UTF-8 go out as the bytes that they were.
            text.write("".join(self._lines(some)).encode(errors="surrogateescape"))
        return text.getvalue()

    def _lines(self, rows: list[Row]) -> Iterable[str]:
        if self.name == "jsonl":
            keys = (json.dumps(name).replace("%", "%%") for name in self.columns)
            layout = "{" + ", ".join(f"{key}: %s" for key in keys) + "}\n"
            return map(layout.__mod__, _cells_of(rows, _as_json))
        if self.name != "table":
            separator = "\t" if self.name == "tsv" else ","
            as_text = partial(_as_separated, separator, self.terminal_width is not None)
            return "\n".join(map(separator.join, _cells_of(rows, as_text, separator))), "\n"
        if self._is_folded():
            return self._folded(rows)
        return _aligned(self.columns, self._widths(), (map(_cell, row) for row in rows))

    def _widths(self) -> list[int]:
        return [max(len(name), self.path_widths.get(name) or _width(name)) for name in self.columns]

    def _is_folded(self) -> bool:
        if self.name != "table" or not self.terminal_width or self.columns[0] != "file":
            return False
        return sum(self._widths()) + len(_GAP) * (len(self.columns) - 1) > self.terminal_width

    def _folded(self, rows: list[Row]) -> Iterator[str]:
        """Too wide for the terminal: each file gets a title, and its results go below it."""
        assert self.terminal_width
        room = self.terminal_width - len(_GAP)
        for (path, width, height, reading), alike in groupby(rows, lambda row: row[:4]):
            *values, errors = list(zip(*alike, strict=True))[4:]
            facts = errors[0] or f"{width}×{height}, {reading}"
            yield printable(f"{path}: {facts}") + "\n"
            columns = [
                [name, *map(_cell, cells)]
                for name, cells in zip(self.columns[4:-1], values, strict=True)
                if any(cell is not None for cell in cells) and not errors[0]
            ]
            lines = _in_pairs(columns, room) if len(errors) == 1 else _in_bands(columns, room)
            yield from (_GAP + line for line in lines)


def printable(text: str) -> str:
    """One line that cannot steer a terminal. Bytes that are not UTF-8 show as \\xff."""
    if text.isprintable():
        return text
    text = text.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _width(name: str) -> int:
    return max(_WIDTHS.get(word, _USUAL_WIDTH) for word in name.split("_"))


def _in_pairs(columns: list[list[str]], room: int) -> Iterator[str]:
    """One row, with each value after its name."""
    line = ""
    for pair in map(" ".join, columns):
        if line and len(line + _GAP + pair) > room:
            yield line + "\n"
            line = ""
        line += _GAP + pair if line else pair
    if line:
        yield line + "\n"


def _in_bands(columns: list[list[str]], room: int) -> Iterator[str]:
    for band in _bands(columns, room):
        names, widths = [each[0] for each in band], [max(map(len, each)) for each in band]
        yield from _aligned(names, widths, zip(*band, strict=True))


def _bands(columns: list[list[str]], room: int) -> Iterator[list[list[str]]]:
    """Columns side by side as far as they fit. The one that tells rows apart leads each band."""
    leading = [each for each in columns if len(set(each[1:])) > 1][:1]
    band = list(leading)
    for column in columns:
        if column in leading:
            continue
        needed = sum(max(map(len, each)) + len(_GAP) for each in [*band, column]) - len(_GAP)
        if needed > room and band != leading:
            yield band
            band = list(leading)
        band.append(column)
    if band:
        yield band


def _aligned(
    names: Sequence[str], widths: Sequence[int], rows: Iterable[Iterable[str]]
) -> Iterator[str]:
    layout = _GAP.join(
        f"{{:{'<' if name in _TEXT_COLUMNS else '>'}{width}}}"
        for name, width in zip(names, widths, strict=True)
    )
    return (layout.format(*row).rstrip() + "\n" for row in rows)


def _cells_of(
    rows: list[Row], as_text: Callable[[Any], str], separator: str | None = None
) -> Iterator[tuple[str, ...]]:
    """`as_text` of each value, only faster. With a `separator`, neighbouring numbers are joined."""
    # The last cell is the error, and a row that has one is otherwise blank.
    usual = next((row for row in rows if row[-1] is None), rows[0])
    columns: list[Iterable[str]] = []
    for are_numbers, alike in groupby(range(len(usual)), lambda at: type(usual[at]) in _NUMBERS):
        if not are_numbers:
            columns += [_texts(list(map(itemgetter(at), rows)), as_text) for at in alike]
            continue
        places = list(alike)
        spans = [(places[0], places[-1])] if separator else zip(places, places, strict=True)
        for first, last in spans:
            cells = list(map(itemgetter(slice(first, last + 1)), rows))
            columns.append(_numbers(cells, as_text, separator or ","))
    return zip(*columns, strict=True)


def _texts(values: list[Any], as_text: Callable[[Any], str]) -> Iterable[str]:
    if _REPEATED.issuperset(map(type, values)):
        return map({each: as_text(each) for each in set(values)}.__getitem__, values)
    return map(as_text, values)


def _numbers(rows: list[Row], as_text: Callable[[Any], str], separator: str) -> Iterable[str]:
    def slowly(row: Row) -> str:
        return separator.join(map(as_text, row))

    try:
        text = orjson.dumps(rows)[2:-2].decode()
    except orjson.JSONEncodeError:
        return map(slowly, rows)
    if '"' in text:
        return map(slowly, rows)
    lines = text.replace(",", separator).split(f"]{separator}[")
    if _is_as_in_python(text):
        return lines
    pairs = zip(lines, rows, strict=True)
    return [line if _is_as_in_python(line) else slowly(row) for line, row in pairs]


def _is_as_in_python(text: str) -> bool:
    """orjson writes numbers as Python does, but for None and NaN, and the very large and small."""
    return "n" not in text and "e" not in text and "0.0000" not in text


def _as_json(value: Any) -> str:
    return "null" if isinstance(value, float) and not math.isfinite(value) else json.dumps(value)


def _as_separated(separator: str, is_for_terminal: bool, value: Any) -> str:
    if not isinstance(value, str):
        return "" if value is None else str(_lower_boolean(value))
    # A spreadsheet would run it as a formula.
    text = "'" + value if value.startswith(_FORMULA_STARTS) else value
    if is_for_terminal:
        text = printable(text)
    if separator in text or '"' in text or "\n" in text or "\r" in text:
        return '"' + text.replace('"', '""') + '"'
    return text


def _lower_boolean(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        # Areas in square metres would all show as 0.0000.
        return f"{value:.3e}" if 0 < abs(value) < 0.001 else f"{value:.4f}"
    return printable(str(_lower_boolean(value)))
