"""The mean and standard deviation of each score, for each label and over the labels."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from gpucurve.batch.entries import Row
from gpucurve.batch.rows import Formatter
from gpucurve.operations.scores.scoring import Scoring

# Standard error lists no more than this many. A whole-body CT atlas has over a hundred.
LISTED_LABELS = 128
OVER_LABELS = "mean"


@dataclass(slots=True)
class Spread:
    """Welford's running mean and sum of squared deviations. None is no value."""

    count: int = 0
    running_mean: float = 0.0
    squares: float = 0.0

    def add(self, value: float | None) -> None:
        if value is not None:
            self.count += 1
            step = value - self.running_mean
            self.running_mean += step / self.count
            self.squares += step * (value - self.running_mean)

    @property
    def mean(self) -> float | None:
        return self.running_mean if self.count else None

    @property
    def deviation(self) -> float | None:
        """The sample's, with one less than the count."""
        return math.sqrt(self.squares / (self.count - 1)) if self.count > 1 else None


class ScoreSummary:
    """It keeps three numbers for each score of each label, and no rows."""

    def __init__(self, how: Scoring, columns: tuple[str, ...]) -> None:
        self._how, self._names = how, how.averaged
        self._scores_of = itemgetter(*map(columns.index, self._names))
        self._label_at = columns.index("label") if "label" in columns else None
        has_unit = "unit" in columns and "hd95" in columns
        self._unit_at = columns.index("unit") if has_unit else None
        self._by_label: dict[Any, list[Spread]] = {}
        self._units: set[str] = set()
        self._objects_of = itemgetter(columns.index("objects"), columns.index("objects_truth"))
        # The labels that any prediction has, and those that any truth has.
        self._present: tuple[set[Any], set[Any]] = set(), set()

    def add(self, rows: list[Row]) -> None:
        for row in rows:
            scores = self._scores_of(row)
            # A pair that failed, or that has no labels.
            if scores[0] is None:
                continue
            label = None if self._label_at is None else row[self._label_at]
            if label not in self._by_label:
                self._by_label[label] = [Spread() for _ in scores]
            for spread, score in zip(self._by_label[label], scores, strict=True):
                spread.add(score)
            if label is not None:
                for present, objects in zip(self._present, self._objects_of(row), strict=True):
                    if objects:
                        present.add(label)
            if self._unit_at is not None:
                self._units.add(row[self._unit_at])

    @property
    def columns(self) -> tuple[str, ...]:
        names = ["count", "conn", "tile"]
        if self._label_at is not None:
            names.insert(0, "label")
        if self._unit_at is not None:
            names.append("unit")
        names += [f"{name}_{kind}" for name in self._names for kind in ("mean", "std")]
        return (*names, "hd95_count") if "hd95" in self._names else tuple(names)

    def rows(self) -> Iterator[Row]:
        shared = {"conn": self._how.conn, "tile": self._how.tile, "unit": self._unit}
        columns = self.columns
        for label, spreads in self._table():
            cells = shared | {"label": label, "count": spreads["dice"].count}
            for name, spread in spreads.items():
                cells |= {f"{name}_mean": spread.mean, f"{name}_std": spread.deviation}
                cells[f"{name}_count"] = spread.count
            yield tuple(cells[name] for name in columns)

    def lines(self) -> Iterator[str]:
        """For standard error."""
        if not self._by_label:
            return
        *labels, (_, overall) = self._table()
        if len(labels) > LISTED_LABELS:
            yield f"--summary FILE lists each of the {len(labels):,} labels"
        elif labels:
            yield from self._aligned(labels)
        count = f"{overall['dice'].count:,}"
        subject = f"over {count} label{'s' if len(labels) > 1 else ''}" if labels else f"of {count}"
        yield f"mean {subject} ({self._protocol}): " + _listed(overall, "mean")
        if overall["dice"].count > 1:
            yield "standard deviation: " + _listed(overall, "deviation")
        if len(self._units) > 1:
            yield f"hd95 has no mean, as its units differ: {', '.join(sorted(self._units))}"
        elif "hd95" in self._names:
            # It comes last.
            left_out = sum(each[0].count - each[-1].count for each in self._by_label.values())
            if left_out:
                yield f"hd95 leaves out {left_out:,} where one side is empty"
        ours, theirs = self._present
        if ours and theirs and ours.isdisjoint(theirs):
            yield (
                f"the predictions ({_some(ours)}) and the truths ({_some(theirs)}) share no label; "
                "number them alike, or leave out --per-label to compare them as masks"
            )

    @property
    def _unit(self) -> str | None:
        return next(iter(self._units)) if len(self._units) == 1 else None

    @property
    def _protocol(self) -> str:
        how = self._how
        whole = "whole volumes" if how.ndim == 3 else "whole images"
        text = f"conn {how.conn}, " + (f"tile {how.tile}" if how.tile else whole)
        return f"{text}, unit {self._unit}" if self._unit else text

    def _table(self) -> Iterator[tuple[Any, dict[str, Spread]]]:
        """Each label in order and then the spread of their means, or the one entry of masks."""
        over_labels = {name: Spread() for name in self._names}
        for label in _in_order(self._by_label):
            spreads = dict(zip(self._names, self._by_label[label], strict=True))
            if len(self._units) > 1:
                spreads["hd95"] = Spread()
            for name, spread in spreads.items():
                over_labels[name].add(spread.mean)
            yield label, spreads
        if self._label_at is not None and self._by_label:
            yield OVER_LABELS, over_labels

    def _aligned(self, labels: list[tuple[Any, dict[str, Spread]]]) -> list[str]:
        columns = ("label", "count", *self._names)
        rows = [
            (str(label), str(spreads["dice"].count), *map(_plus_minus, spreads.values()))
            for label, spreads in labels
        ]
        widths = {name: max(len(row[at]) for row in rows) for at, name in enumerate(columns)}
        table = Formatter("table", columns, widths)
        return (table.heading() + table.lines(rows)).decode().splitlines()


def _in_order(labels: Iterable[Any]) -> list[Any]:
    """Some files may name their labels by number, and others by colour."""
    return sorted(labels, key=lambda each: (isinstance(each, str), each))


def _some(labels: set[Any]) -> str:
    first = ", ".join(map(str, _in_order(labels)[:3]))
    return f"{first}, ..." if len(labels) > 3 else first


def _listed(spreads: dict[str, Spread], field: str) -> str:
    values = {name: getattr(spread, field) for name, spread in spreads.items()}
    return ", ".join(f"{name} {value:.6g}" for name, value in values.items() if value is not None)


def _plus_minus(spread: Spread) -> str:
    return " ± ".join(f"{each:.4g}" for each in (spread.mean, spread.deviation) if each is not None)
