"""Predictions beside their truths, and what several scores need of them, each found once.

The two sides are one batch, with all the predictions and then all the truths, so that each step is
one call. `by_side` parts a result again.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from gpucurve.core.arrays import Array, namespace, stable_order
from gpucurve.core.backend import Backend
from gpucurve.core.bits import Bits
from gpucurve.core.components import NO_PIXEL, Components
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.label_planes import group_labels, holes_of, union
from gpucurve.core.label_runs import label_runs
from gpucurve.core.runs import Grid, Runs, sum_by


class Pairs(ABC):
    """Pairs of masks. `grid` has an image or volume for each pair, and that of `runs` has two."""

    def __init__(self, backend: Backend, conn: Connectivity, grid: Grid) -> None:
        self.backend, self.conn, self.grid = backend, conn, grid

    @property
    @abstractmethod
    def runs(self) -> Runs: ...

    @property
    @abstractmethod
    def either(self) -> Runs:
        """The union of each pair's two masks."""

    @property
    @abstractmethod
    def holes(self) -> tuple[Components, Array]:
        """Parts of the background, and whether each is a hole or a cavity."""

    @abstractmethod
    def last_free_pixels(self) -> Array:
        """For each part of `holes`: its last pixel that is in neither mask, or `NO_PIXEL`."""

    @cached_property
    def objects(self) -> Components:
        return Components.of_runs(self.backend, self.runs, self.conn)

    @cached_property
    def euler(self) -> Array:
        return sum_by(self.objects.images(), 2 * self.grid.images, self.objects.outlines()[0])

    @cached_property
    def counts(self) -> tuple[Array, Array]:
        """Each mask's objects, and its holes or cavities."""
        objects = self.objects.counts()
        if self.conn.ndim == 2:
            return objects, objects - self.euler
        parts, is_hole = self.holes
        return objects, parts.count(is_hole)

    @cached_property
    def areas(self) -> tuple[Array, Array, Array]:
        """For each pair: the pixels of the prediction, of the truth, and of both."""
        runs, images = self.runs, self.runs.images
        one, _, lengths = overlaps(runs)
        own = by_side(sum_by(images, runs.grid.images, runs.ends - runs.starts))
        shared = by_side(sum_by(images.take(one), runs.grid.images, lengths))
        return *own, shared[0] + shared[1]


class PackedPairs(Pairs):
    """Masks as bits. Images need no runs for their counts and areas, so a GPU is not waited for."""

    def __init__(
        self, backend: Backend, conn: Connectivity, grid: Grid, predicted: Bits, truth: Bits
    ) -> None:
        super().__init__(backend, conn, grid)
        self._masks = predicted, truth

    @cached_property
    def runs(self) -> Runs:
        return self.backend.list_runs(_stacked(*self._masks), twice(self.grid), True)

    @cached_property
    def either(self) -> Runs:
        return self.backend.list_runs(self._masks[0] | self._masks[1], self.grid, True)

    @cached_property
    def holes(self) -> tuple[Components, Array]:
        background = ~_stacked(*self._masks)
        parts = Components.of(self.backend, background, self.conn.background, self.grid.depth)
        return parts, ~parts.touches_border()

    def last_free_pixels(self) -> Array:
        neither = ~(self._masks[0] | self._masks[1])
        pixels = self.holes[0].last_pixels(_stacked(neither, neither))
        one_side = int(np.prod(self.grid))
        last: Array = pixels - one_side * (pixels >= one_side)
        return last

    @cached_property
    def euler(self) -> Array:
        return super().euler if self.conn.ndim == 3 else self.counts[0] - self.counts[1]

    @cached_property
    def counts(self) -> tuple[Array, Array]:
        # Components are slower to find than to count, unless matching has found them already.
        if self.conn.ndim == 3 or "holes" in vars(self):
            return self.objects.counts(), self.holes[0].count(self.holes[1])
        backend, xp, conn = self.backend, namespace(self._masks[0].words), self.conn
        holes = xp.concatenate([backend.count_holes(mask, conn) for mask in self._masks])
        euler = [backend.euler_number(mask, int(conn.number)) for mask in self._masks]
        return xp.concatenate(euler) + holes, holes

    @cached_property
    def areas(self) -> tuple[Array, Array, Array]:
        predicted, truth = self._masks
        return self._area(predicted), self._area(truth), self._area(predicted & truth)

    def _area(self, masks: Bits) -> Array:
        areas = self.backend.area(masks)
        return areas if self.grid.depth == 1 else areas.reshape(-1, self.grid.depth).sum(axis=1)


class RunPairs(Pairs):
    """Masks as runs. Nothing is painted, so the cost follows the runs, and not the pairs."""

    def __init__(self, backend: Backend, conn: Connectivity, runs: Runs) -> None:
        super().__init__(backend, conn, runs.grid._replace(images=runs.grid.images // 2))
        self._runs = runs

    @property
    def runs(self) -> Runs:
        return self._runs

    @cached_property
    def either(self) -> Runs:
        return union(self.grid, within_pairs(self.runs.grid, self.runs.bounds))

    @cached_property
    def holes(self) -> tuple[Components, Array]:
        runs = holes_of(self.backend, self.runs, self.conn)
        parts = Components.of_runs(self.backend, runs, self.conn.background)
        return parts, namespace(runs.bounds).ones(len(parts), bool)

    def last_free_pixels(self) -> Array:
        holes, xp = self.holes[0], namespace(self.runs.bounds)
        starts, ends = within_pairs(self.runs.grid, holes.runs.bounds).T
        # The wall on a run's right is in `either`, which may reach back into the run or through it.
        free = self.either.starts[run_before(self.either, ends.copy())] - 1
        last: Array = xp.full(len(holes), NO_PIXEL, np.int64)
        xp.maximum.at(last, holes.joined.owners, xp.where(free >= starts, free, NO_PIXEL))
        return last


def runs_of_both(
    backend: Backend, grid: Grid, predicted: Bits | Array, truth: Bits | Array
) -> tuple[Runs, Array]:
    """The runs of two batches of label maps or masks, as one batch, and each run's value."""
    bounds, values = [], []
    for side in (predicted, truth):
        if isinstance(side, Bits):
            runs = backend.list_runs(side, grid, True)
            own = namespace(side.words).ones(len(runs), np.uint8)
        else:
            runs, own = label_runs(backend, side, grid)
        bounds.append(runs.bounds)
        values.append(own)
    xp = namespace(values[0])
    both = xp.concatenate(bounds)
    both[len(values[0]) :] += grid.images << grid.shifts[0]
    return Runs(twice(grid), both), xp.concatenate(values)


def by_label(runs: Runs, values: Array) -> tuple[Runs, Array, Array]:
    """A pair for each label of either map: their runs, and each pair's item and label."""
    items, images = runs.grid.images // 2, runs.images
    pairs, item, label = group_labels(images - items * (images >= items), values)
    return regrouped(runs, pairs, len(label)), item, label


def by_group(runs: Runs, values: Array, groups: Sequence[Sequence[float]]) -> Runs:
    """For each item, a pair for each union of labels."""
    xp, grid, bounds = namespace(values), runs.grid, []
    for index, labels in enumerate(groups):
        own = runs[xp.flatnonzero(xp.isin(values, xp.asarray(labels)))]
        moves = (own.images * (len(groups) - 1) + index) << grid.shifts[0]
        bounds.append(own.bounds + moves[:, None])
    return union(grid._replace(images=grid.images * len(groups)), *bounds)


def regrouped(runs: Runs, pairs: Array, count: int) -> Runs:
    """Each run on its own side of one of `count` new pairs. If that is 0, a blank one stands in."""
    old = runs.images
    grid = runs.grid._replace(images=2 * max(count, 1))
    new = pairs + count * (old >= runs.grid.images // 2)
    moved = Runs(grid, runs.bounds + ((new - old) << grid.shifts[0])[:, None])
    return moved[stable_order(new)]


def overlaps(runs: Runs) -> tuple[Array, Array, Array]:
    """Every run, the last run of the other side to start before it, and the pixels that they share.

    Of two runs that overlap, one starts within the other, so each overlap is listed once.
    """
    xp, starts = namespace(runs.bounds), within_pairs(runs.grid, runs.starts)
    ends, predicted = starts + (runs.ends - runs.starts), xp.count_nonzero(starts == runs.starts)
    # Each side is in order already, so this is a merge. A run's new place, less its place on its
    # own side, is the number of the other side's runs before it.
    one = xp.argsort(starts, kind="stable")
    other = xp.arange(len(runs)) - one + (predicted - 1)
    lengths = xp.minimum(ends.take(one), ends.take(other)) - starts.take(one)
    has_other = other >= predicted * (one < predicted)
    return one, other, xp.maximum(lengths, 0) * has_other


def twice(grid: Grid) -> Grid:
    """For both sides."""
    return grid._replace(images=2 * grid.images)


def by_side(values: Array) -> tuple[Array, Array]:
    """Of an entry for each mask: the predictions', and the truths'."""
    return values[: len(values) // 2], values[len(values) // 2 :]


def within_pairs(grid: Grid, positions: Array) -> Array:
    """Positions in the `grid` of both sides, with each truth laid on its prediction."""
    truths = grid.images // 2 << grid.shifts[0]
    laid: Array = positions - truths * (positions >= truths)
    return laid


def run_before(runs: Runs, positions: Array) -> Array:
    """The index of the last run that starts at or before each position."""
    xp = namespace(positions)
    index: Array = xp.searchsorted(xp.ascontiguousarray(runs.starts), positions, side="right") - 1
    return index


def _stacked(first: Bits, second: Bits) -> Bits:
    return Bits(namespace(first.words).concatenate([first.words, second.words]), first.width)
