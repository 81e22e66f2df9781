"""The mean and standard deviation of each score, and the scores pooled over all pairs."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import add, itemgetter
from typing import Any

from gpucurve.batch.entries import Row
from gpucurve.batch.rows import Formatter
from gpucurve.formats.geometry import UNKNOWN
from gpucurve.operations.scores.comparison import pooled_scores
from gpucurve.operations.scores.options import DISTANCES, Scoring

# Standard error lists no more than this many. A whole-body CT atlas has over a hundred.
LISTED_LABELS = 128
OVER_CASES, OVER_LABELS = "cases", "mean"
NO_SPACING = "pixels"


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


class Tally:
    """What one row of the summary is made from."""

    def __init__(self, scores: int) -> None:
        self.spreads = [Spread() for _ in range(scores)]
        # The sums of the rows' `counts`, for the pooled scores.
        self.sums: Sequence[Any] = ()
        # The rows in which the prediction has something, the truth has, and just one of them has.
        self.predicted = self.true = self.one_sided = 0

    def add(self, scores: Iterable[float | None]) -> None:
        for spread, score in zip(self.spreads, scores, strict=True):
            spread.add(score)


class ScoreSummary:
    """It keeps a few numbers for each score of each label, and no rows."""

    def __init__(
        self, how: Scoring, columns: tuple[str, ...], ignores: bool, seeks_labels: bool, cuts: bool
    ) -> None:
        self._seeks_labels, self._cuts = seeks_labels, cuts
        self._how, self._names, self._ignores = how, how.averaged, ignores
        self._at = {name: at for at, name in enumerate(columns)}
        self._scores_of = itemgetter(*map(columns.index, self._names))
        self._has_labels = "label" in columns
        self._by_label: dict[Any, Tally] = defaultdict(lambda: Tally(len(self._names)))
        self._cases, self._pairs = Tally(len(self._names)), 0
        self._units: set[str] = set()
        # Groups beside single labels stay out of the means, which would count their pixels twice.
        self._beside = set(how.groups or ()) if how.per_label else set()

    def add(self, rows: list[Row]) -> None:
        """They hold all the rows of their pairs."""
        at, beside = self._at, self._beside
        for _, of_pair in groupby(rows, itemgetter(at["file"], at["truth"])):
            sound = [row for row in of_pair if row[at["error"]] is None]
            self._pairs += bool(sound)
            # Rows are empty where a pair has no labels, or only void.
            scored = [row for row in sound if row[at["dice"]] is not None]
            for row in scored:
                self._add(row)
            if self._has_labels:
                own = [self._scores_of(row) for row in scored if row[at["label"]] not in beside]
                if own:
                    self._cases.add(map(_mean, zip(*own, strict=True)))

    def _add(self, row: Row) -> None:
        at = self._at
        tally = self._by_label[row[at["label"]] if self._has_labels else None]
        tally.add(self._scores_of(row))
        has_predicted, has_true = row[at["objects"]] > 0, row[at["objects_truth"]] > 0
        tally.predicted += has_predicted
        tally.true += has_true
        tally.one_sided += has_predicted != has_true
        if self._how.pooled:
            counts = row[at["_counts"]]
            tally.sums = tuple(map(add, tally.sums, counts)) if tally.sums else counts
        if self._how.distances and "unit" in at:
            self._units.add(row[at["unit"]] if row[at["_has_spacing"]] else NO_SPACING)

    @property
    def alarm(self) -> str | None:
        """Why there are no means, if they would mislead."""
        if self._ignores and self._pairs and not any(each.true for each in self._by_label.values()):
            return "no means: --ignore leaves every truth empty; give it only the value of void"
        return None

    @property
    def columns(self) -> tuple[str, ...]:
        how = self._how
        names = ["label"] * self._has_labels + ["count", "conn", "tile"]
        names += ["unit"] * (bool(how.distances) and "unit" in self._at)
        names += [f"{name}_{kind}" for name in self._names for kind in ("mean", "std")]
        names += [f"{name}_count" for name in self._penalised]
        names += ["penalised"] * bool(self._penalised)
        return (*names, *(f"{name}_pooled" for name in how.pooled))

    def rows(self) -> Iterator[Row]:
        return (tuple(map(cells.get, self.columns)) for cells in self._table())

    def lines(self) -> Iterator[str]:
        """For standard error."""
        if self.alarm:
            yield self.alarm
        if not (table := self._table()):
            return
        labels, overall = table[:-2], table[-1]
        if len(labels) > LISTED_LABELS:
            yield f"--summary FILE lists each of the {len(labels):,} labels"
        elif labels:
            yield from self._aligned(table[:-1])
        count = f"{overall['count']:,}"
        subject = f"over {count} label{'s' if count != '1' else ''}" if labels else f"of {count}"
        yield f"mean {subject} ({self._protocol}): " + _listed(overall, self._names, "mean")
        if overall["count"] > 1:
            yield "standard deviation: " + _listed(overall, self._names, "std")
        if self._how.pooled:
            title = "pooled over all pairs" + (", mean over labels" if labels else "")
            yield f"{title}: " + _listed(overall, self._how.pooled, "pooled")
        yield from self._remarks()

    def _remarks(self) -> Iterator[str]:
        how, tallies = self._how, self._by_label
        one_sided = sum(each.one_sided for each in tallies.values())
        if len(self._stated_units) > 1:
            yield f"distances have no mean, as their units differ: {', '.join(self._stated_units)}"
        elif self._penalised and one_sided:
            rows = f"{one_sided:,} row{'s' if one_sided > 1 else ''} where one side is empty"
            penalty = "the image's diagonal" if how.penalty is None else f"{how.penalty:g}"
            fate = f"took the penalty, {penalty}, for" if how.penalises else "had no"
            yield f"{rows} {fate} {', '.join(self._penalised)}"
        ours = {label for label, tally in tallies.items() if tally.predicted}
        theirs = {label for label, tally in tallies.items() if tally.true}
        if absent := set(how.groups or ()) - ours - theirs:
            yield f"no file has any label of --group {_some(absent)}, so its scores are perfect"
        if self._cuts and theirs and not ours:
            yield "--threshold leaves every prediction empty; it is in the files' own units"
        elif (self._seeks_labels or how.groups) and bool(ours) != bool(theirs):
            side = "truth" if ours else "prediction"
            yield f"no {side} has any label that was asked for; are both sides numbered alike?"
        ours, theirs = ours - self._beside, theirs - self._beside
        if how.per_label and ours and theirs and ours.isdisjoint(theirs):
            yield (
                f"the predictions ({_some(ours)}) and the truths ({_some(theirs)}) share no label; "
                "number them alike, or pass --merge-labels to compare them as masks"
            )

    @property
    def _penalised(self) -> list[str]:
        return [name for name in self._names if name in DISTANCES]

    @property
    def _stated_units(self) -> list[str]:
        """A header that gives sizes but names no unit has the run's."""
        has_unit = self._units - {UNKNOWN, NO_SPACING}
        return sorted(self._units - {UNKNOWN} if has_unit else self._units)

    @property
    def _unit(self) -> str | None:
        units = self._stated_units
        return None if len(units) != 1 else UNKNOWN if units == [NO_SPACING] else units[0]

    @property
    def _protocol(self) -> str:
        how = self._how
        whole = "whole volumes" if how.ndim == 3 else "whole images"
        text = f"conn {how.conn}, " + (f"tile {how.tile}" if how.tile else whole)
        text += "" if how.iou is None else f", iou {how.iou:g}"
        text += f", nsd distance {how.nsd_distance:g}" if "nsd" in how.scores else ""
        return f"{text}, unit {self._unit}" if self._unit else text

    def _table(self) -> list[dict[str, Any]]:
        """Each label, and then the rows over cases and over labels. Masks have just one row."""
        if self.alarm or not self._by_label:
            return []
        groups = list(self._how.groups or ())
        labels = [*_in_order(self._by_label.keys() - groups), *groups]
        table = [self._cells(label, self._by_label[label]) for label in labels]
        for cells, label in zip(table, labels, strict=True):
            pooled = pooled_scores(self._how, self._by_label[label].sums)
            cells |= {f"{name}_pooled": value for name, value in pooled.items()}
        if not self._has_labels:
            return table
        over_labels = Tally(len(self._names))
        averaged = [cells for cells in table if cells["label"] not in self._beside]
        for cells in averaged:
            over_labels.add(cells[f"{name}_mean"] for name in self._names)
            over_labels.one_sided += self._by_label[cells["label"]].one_sided
        self._cases.one_sided = over_labels.one_sided
        last = self._cells(OVER_LABELS, over_labels)
        for name in self._how.pooled:
            last[f"{name}_pooled"] = _mean([cells[f"{name}_pooled"] for cells in averaged])
        return [*table, self._cells(OVER_CASES, self._cases), last]

    def _cells(self, label: Any, tally: Tally) -> dict[str, Any]:
        how = self._how
        cells = {"label": label, "count": tally.spreads[0].count, "conn": how.conn}
        cells |= {"tile": how.tile, "unit": self._unit}
        cells["penalised"] = tally.one_sided if how.penalises else 0
        for name, spread in zip(self._names, tally.spreads, strict=True):
            if name in how.distances and len(self._stated_units) > 1:
                spread = Spread()
            cells |= {f"{name}_mean": spread.mean, f"{name}_std": spread.deviation}
            cells[f"{name}_count"] = spread.count
        return cells

    def _aligned(self, table: list[dict[str, Any]]) -> list[str]:
        columns, rows = ("label", "count", *self._names), []
        for cells in table:
            scores = (_plus_minus(cells, name) for name in self._names)
            rows.append((str(cells["label"]), str(cells["count"]), *scores))
        widths = {name: max(len(row[at]) for row in rows) for at, name in enumerate(columns)}
        lines = Formatter("table", columns, widths)
        return (lines.heading() + lines.lines(rows)).decode().splitlines()


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None


def _in_order(labels: Iterable[Any]) -> list[Any]:
    """Some files may name their labels by number, and others by colour."""
    return sorted(labels, key=lambda each: (isinstance(each, str), each))


def _some(labels: set[Any]) -> str:
    first = ", ".join(map(str, _in_order(labels)[:3]))
    return f"{first}, ..." if len(labels) > 3 else first


def _listed(cells: dict[str, Any], names: Sequence[str], kind: str) -> str:
    values = {name: cells[f"{name}_{kind}"] for name in names}
    return ", ".join(f"{name} {value:.6g}" for name, value in values.items() if value is not None)


def _plus_minus(cells: dict[str, Any], name: str) -> str:
    both = cells[f"{name}_mean"], cells[f"{name}_std"]
    return " ± ".join(f"{each:.4g}" for each in both if each is not None)
