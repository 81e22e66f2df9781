"""One batch of predictions against their truths: its pairs, and its columns by name."""

from collections.abc import Sequence
from dataclasses import astuple
from functools import cached_property
from typing import Any

import numpy as np

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.backend import Backend
from gpucurve.core.bits import Bits
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.runs import Grid
from gpucurve.core.table import Table
from gpucurve.operations.scores.betti import betti_columns
from gpucurve.operations.scores.counts import InstanceCounts, PixelCounts
from gpucurve.operations.scores.instance_matching import InstanceMatching, numbered_instances
from gpucurve.operations.scores.options import OF_INSTANCES, OVERLAP, Scoring
from gpucurve.operations.scores.pairs import (
    PackedPairs,
    Pairs,
    by_group,
    by_label,
    on_host,
    painted,
    runs_of_both,
    stacked,
)
from gpucurve.operations.scores.shapes import ShapeColumns
from gpucurve.operations.scores.tiles import count_tiles, sums_over_tiles


class Comparison:
    """Each side is masks or label maps of shape (slices, height, width), and is 0 in `void`.

    With `knows_labels`, an array is a label map even if it has only one value.

    Attributes
    ----------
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
        knows_labels: bool = False,
    ) -> None:
        self.how, self._void, self._spacing = how, void, spacing or (1.0,) * how.ndim
        grid, conn = Grid.of(truth.shape, how.ndim, depth), Connectivity.of(how.conn)
        self._backend, self._conn, self._grid = backend, conn, grid
        self._sides, self._knows_labels = (predicted, truth), knows_labels
        self.label: Array | None = None
        if how.has_labels or how.iou is not None:
            self._runs, self._values = both = runs_of_both(backend, grid, predicted, truth)
        if how.groups:
            self._runs, self.item, self.label = by_group(*both, how.groups, how.per_label)
        elif how.per_label:
            self._runs, self.item, self.label = by_label(*both)
        else:
            xp = namespace(truth.words if isinstance(truth, Bits) else truth)
            self.item = xp.arange(grid.images)

    @cached_property
    def pairs(self) -> Pairs:
        """One for each item, or for each label or group of each item."""
        backend = self._backend
        if self.how.has_labels:
            return Pairs(backend, self._conn, self._runs)
        if self.how.iou is None:
            masks = stacked(*(_packed(backend, side) for side in self._sides))
        else:
            masks = painted(backend, self._runs)
        return PackedPairs(backend, self._conn, self._grid, masks)

    @cached_property
    def instances(self) -> InstanceMatching:
        """The values of label maps, or the connected parts of masks, labels or groups."""
        assert self.how.iou is not None
        backend, runs = self._backend, self._runs
        if self.how.has_labels:
            parts = self.pairs.objects
            found = parts.joined.owners, parts.images(), parts.numbers()
        else:
            are_labels = [self._knows_labels and not isinstance(side, Bits) for side in self._sides]
            found = numbered_instances(backend, self._conn, runs, self._values, are_labels)
        owners, masks, numbers = map(backend.download, found)
        return InstanceMatching(on_host(backend, runs), owners, masks, numbers, self.how.iou)

    @cached_property
    def is_scored(self) -> Array | None:
        """For each row: whether its pair has anything but void. None if there is no void."""
        if self._void is None:
            return None
        shown = self._backend.area(~self._void).reshape(self._grid.images, -1).sum(axis=1)
        is_scored: Array = (shown > 0).take(self.item)
        return is_scored

    def instance_columns(self) -> dict[str, Array]:
        names = "objects", "objects_truth", "objects_error", *OF_INSTANCES
        columns = {name: getattr(self.instances.counts, name) for name in names}
        columns["dice"] = self.instances.pixel_counts().dice
        return {name: self._backend.upload(values) for name, values in columns.items()}

    def table(self) -> Table:
        """The columns of `how`, on the device, with a row for each of `item`."""
        how, pairs = self.how, self.pairs
        # A blank pair may stand in where there is no label.
        rows = slice(len(self.item))
        if how.tile is None:
            columns = betti_columns(pairs, "matching" in how.scores)
        else:
            sums = sums_over_tiles(pairs, how.tile, "matching" in how.scores)
            tiles = count_tiles(self._backend, self._grid, how.tile, self._void).take(self.item)
            columns = {name: each[rows] / tiles for name, each in sums.items()}
        pixels = PixelCounts(*pairs.areas)
        for name in ("dice", *OVERLAP) if "overlap" in how.scores else ("dice",):
            columns[name] = getattr(pixels, name)
        shapes = ShapeColumns(
            pairs, self.item, self._void, self._spacing, how.penalty, how.nsd_distance
        )
        for name in how.of_shapes:
            columns[name] = getattr(shapes, name)
        if how.iou is not None:
            columns |= self.instance_columns()
        return Table({name: columns[name][rows] for name in how.columns})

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


def _packed(backend: Backend, side: Bits | Array) -> Bits:
    return side if isinstance(side, Bits) else backend.pack(side)
