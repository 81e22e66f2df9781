"""The operation of `compare`: its rows, its previews, and what `--matches` lists."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from operator import itemgetter

import numpy as np

from gpucurve.batch.devices import Device
from gpucurve.batch.entries import Row
from gpucurve.batch.items import Items
from gpucurve.batch.job import Operation
from gpucurve.batch.results import Results, Shown
from gpucurve.commands.shared.outputs import Preview
from gpucurve.core.arrays import Array
from gpucurve.core.bits import Bits
from gpucurve.operations.scores.comparison import Comparison
from gpucurve.operations.scores.options import DISTANCES, Scoring
from gpucurve.operations.scores.pictures import PAIR_COLOURS, PairPicture, pictures_of

MATCH_COLUMNS = ("side", "object", "size", "partner", "iou", "dice")


@dataclass(frozen=True)
class Compare(Operation[Items]):
    """Its outputs, if any, are the previews."""

    how: Scoring
    shown: Shown
    previews: bool = False
    lists_matches: bool = False
    # An image is read as labels only if it, or its folder, shows several.
    knows_labels: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        # Rows do not show these: they are for the summary, and for --matches.
        hidden = ["_counts"] * bool(self.how.pooled) + ["_has_spacing"] * bool(self.how.distances)
        hidden += ["_matches"] * self.lists_matches
        return self.shown.around(["tile", *self.how.columns, *hidden])

    def working_bytes(self, has_labels: bool) -> float:
        how = self.how
        if has_labels or how.iou is not None or how.distances:
            return 300
        if how.scores or how.tile or self.previews:
            return 100
        return 20 if how.ndim == 3 else 2

    def compute(self, device: Device, data: Items) -> Results:
        backend, how, truth = device.backend, self.how, data.beside["truth"]
        ours, void = data.pixels, truth.void
        if void is not None:
            ours = ours & ~void if isinstance(ours, Bits) else ours * backend.unpack(~void)
        comparison = Comparison(
            how, backend, ours, truth.pixels, data.depth, void, data.spacing, self.knows_labels
        )
        columns = comparison.table()._asdict()
        if comparison.label is not None:
            columns["image"] = comparison.item
        results = Results.of(device, data, conn=how.conn, tile=how.tile, **columns)
        if comparison.label is not None:
            label = comparison.label
            results.columns["label"] = label if how.groups else backend.download(label)
        results.columns["_has_spacing"] = bool(data.spacing)
        if how.pooled:
            results.columns["_counts"] = list(comparison.counts())
        if self.lists_matches:
            listing = comparison.instances.listing()
            firsts = pairwise(np.searchsorted(listing.pair, np.arange(len(comparison.item) + 1)))
            results.columns["_matches"] = [listing.map(itemgetter(slice(*each))) for each in firsts]
        for name in columns.keys() & DISTANCES:
            distances = results.columns[name].tolist()
            results.columns[name] = [None if math.isnan(each) else each for each in distances]
        if comparison.is_scored is not None:
            _leave_empty(results, how.columns, backend.download(comparison.is_scored))
        if self.previews:
            pictures = pictures_of(comparison, ours, truth.pixels)
            results.outputs = [
                Preview(PairPicture.indices, (each,), PAIR_COLOURS) for each in pictures
            ]
        return results


def _leave_empty(results: Results, scores: tuple[str, ...], is_scored: Array) -> None:
    """A pair that is wholly void has nothing to score, and must not pass for a perfect one."""
    if is_scored.all():
        return
    for name in scores:
        cells = np.array(results.columns[name], object)
        cells[~is_scored] = None
        results.columns[name] = cells.tolist()


def match_rows(rows: list[Row], columns: tuple[str, ...], first: tuple[str, ...]) -> Iterator[Row]:
    """For each instance: the `first` of its row's `columns`, and then `MATCH_COLUMNS`."""
    start_of, at = itemgetter(*map(columns.index, first)), columns.index("_matches")
    for row in rows:
        if row[at] is not None:
            cells = (getattr(row[at], name).tolist() for name in MATCH_COLUMNS)
            for side, number, size, partner, iou, dice in zip(*cells, strict=True):
                yield *start_of(row), side, number, size, partner or None, iou, dice
