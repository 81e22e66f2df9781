"""One batch of predictions against their truths: its pairs, and its columns by name."""

from collections.abc import Sequence
from dataclasses import astuple
from functools import cached_property
from typing import Any

import numpy as np

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.backend import Backend
from gpucurve.core.bits import Bits
from gpucurve.core.components import Components
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.runs import Grid
from gpucurve.core.table import Columns, Table
from gpucurve.operations.scores.betti import BettiColumns
from gpucurve.operations.scores.counts import InstanceCounts, PixelCounts
from gpucurve.operations.scores.instance_matching import InstanceMatching, numbered_instances
from gpucurve.operations.scores.options import OF_INSTANCES, Scoring
from gpucurve.operations.scores.pairs import (
    PackedPairs,
    Pairs,
    RunPairs,
    by_group,
    by_label,
    runs_of_both,
)
from gpucurve.operations.scores.shapes import ShapeColumns
from gpucurve.operations.scores.tiles import means_over_tiles


class Comparison:
    """Each side is masks or label maps of shape (slices, height, width), and is 0 in `void`.

    Attributes
    ----------
    pairs
        One for each item, or for each label or group of each item.
    item, label
        For each row: its image or volume, and its label. Groups' names are on the host.
    """

    def __init__(
        self,
        how: Scoring,
        backend: Backend,
        predicted: Bits | Array,
        truth: Bits | Array,
        depth: int | None = None,
        void: Bits | None = None,
        spacing: tuple[float, ...] | None = None,
    ) -> None:
        self.how, self._void, self._spacing = how, void, spacing or (1.0,) * how.ndim
        grid, conn = Grid.of(truth.shape, how.ndim, depth), Connectivity.of(how.conn)
        xp = namespace(truth.words if isinstance(truth, Bits) else truth)
        self.pairs: Pairs
        self.label: Array | None = None
        self._parts: Components | None = None
        if how.groups:
            runs, values = runs_of_both(backend, grid, predicted, truth)
            self.pairs = RunPairs(backend, conn, by_group(runs, values, list(how.groups.values())))
            self.item = xp.arange(self.pairs.grid.images) // len(how.groups)
            self.label = np.tile(list(how.groups), grid.images)
        elif how.per_label:
            runs, self.item, self.label = by_label(*runs_of_both(backend, grid, predicted, truth))
            self.pairs = RunPairs(backend, conn, runs)
        elif how.iou is not None:
            runs, values = runs_of_both(backend, grid, predicted, truth)
            self._parts = Components.of_runs(backend, runs, conn, values)
            masks, slices = self._parts.paint(xp.ones(len(self._parts), bool)), grid.shape[0]
            self.pairs = PackedPairs(backend, conn, grid, masks[:slices], masks[slices:])
            self.item = xp.arange(grid.images)
        else:
            ours, theirs = (
                side if isinstance(side, Bits) else backend.pack(side)
                for side in (predicted, truth)
            )
            self.pairs = PackedPairs(backend, conn, grid, ours, theirs)
            self.item = xp.arange(grid.images)

    @cached_property
    def instances(self) -> InstanceMatching:
        """The values of label maps, or the connected parts of masks, labels or groups."""
        assert self.how.iou is not None
        if self._parts is None:
            return InstanceMatching(self.pairs.objects, self.pairs.objects.numbers(), self.how.iou)
        return InstanceMatching(*numbered_instances(self._parts), self.how.iou)

    def table(self) -> Table:
        """The columns of `how`, on the device, with a row for each of `item`."""
        how, pairs = self.how, self.pairs
        shapes = ShapeColumns(
            pairs, self.item, self._void, self._spacing, how.penalty, how.nsd_distance
        )
        columns = _asked(how, PixelCounts(*pairs.areas))._asdict() | _asked(how, shapes)._asdict()
        if how.iou is not None:
            names = "objects", "objects_truth", "objects_error", *OF_INSTANCES
            columns |= self.instances.counts.table(names).map(pairs.backend.upload)._asdict()
        rest = [name for name in how.columns if name not in columns]
        if how.tile is None:
            # The matching errors come first, as the counts can use what they find.
            columns |= BettiColumns(pairs).table(reversed(rest))._asdict()
        else:
            columns |= means_over_tiles(pairs, how.tile, rest)._asdict()
        # A blank pair may stand in where there is no label.
        return Table({name: columns[name][: len(self.item)] for name in how.columns})

    def counts(self) -> list[tuple[Any, ...]]:
        """For each row, on the host: what `pooled_scores` takes the sums of."""
        counts = list(map(self.pairs.backend.download, self.pairs.areas))
        if self.how.iou is not None:
            counts += astuple(self.instances.counts)
        return list(zip(*counts, strict=True))[: len(self.item)]

    def matches(self) -> Table:
        """On the host, a row for each instance: its `image`, any `label`, and its partner."""
        download, listing = self.pairs.backend.download, self.instances.listing()._asdict()
        pair = listing.pop("pair")
        first = {"image": download(self.item)[pair]}
        if self.label is not None:
            first["label"] = (self.label if self.how.groups else download(self.label))[pair]
        return Table(first | listing)


def pooled_scores(how: Scoring, sums: Sequence[Any]) -> dict[str, float]:
    """The columns `how.pooled`, from the sums of `Comparison.counts`."""
    counts, scores = [np.array([each]) for each in sums], {}
    for name in how.pooled:
        source = InstanceCounts(*counts[3:]) if name in OF_INSTANCES else PixelCounts(*counts[:3])
        scores[name] = getattr(source, name).item()
    return scores


def _asked(how: Scoring, source: Columns) -> Table:
    return source.table([name for name in how.columns if hasattr(type(source), name)])
