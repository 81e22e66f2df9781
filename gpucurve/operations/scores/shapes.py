"""Scores of skeletons and boundaries. A new one is a method here, whose name `scores` takes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.bits import Bits
from gpucurve.core.table import Columns, column
from gpucurve.operations.scores.distances import boundary_distances, covers
from gpucurve.operations.scores.pairs import Pairs, by_side, on_host, within_pairs
from gpucurve.operations.scores.skeletons import skeleton_pixels

# Three steps of 0.1 are within 0.3, and a header holds its spacing in 32 bits.
DISTANCE_TOLERANCE = 1e-6


@dataclass
class ShapeColumns(Columns):
    """Floats, one for each pair."""

    pairs: Pairs
    # For each pair, its image or volume in `void`.
    items: Array
    void: Bits | None
    spacing: tuple[float, ...]
    # The distances where just one side is empty. None is the diagonal.
    penalty: float | None
    nsd_distance: float

    @column
    def cldice(self) -> Array:
        runs = on_host(self.pairs.backend, self.pairs.runs)
        pixels = skeleton_pixels(runs, len(self.spacing))
        laid = within_pairs(runs.grid, pixels)
        truths = self.pairs.grid.images << runs.grid.shifts[0]
        in_other = covers(runs, np.where(laid == pixels, pixels + truths, laid))
        masks = runs.grid.image_of(pixels)
        lengths = np.bincount(masks, None, runs.grid.images)
        ours, theirs = by_side(np.bincount(masks, in_other, len(lengths)) / np.maximum(lengths, 1))
        means = 2 * ours * theirs / np.where(ours + theirs == 0, 1, ours + theirs)
        return self.pairs.backend.upload(np.where(np.add(*by_side(lengths)) == 0, 1.0, means))

    @column
    def hd95(self) -> Array:
        return self._of_distances(lambda sides: max(np.percentile(each, 95) for each in sides))

    @column
    def hd(self) -> Array:
        return self._of_distances(lambda sides: max(each.max() for each in sides))

    @column
    def assd(self) -> Array:
        return self._of_distances(lambda sides: np.concatenate(sides).mean())

    @column
    def nsd(self) -> Array:
        near = self.nsd_distance * (1 + DISTANCE_TOLERANCE)
        return self._of_distances(lambda sides: (np.concatenate(sides) <= near).mean(), worst=0.0)

    @cached_property
    def _distances(self) -> list[list[Array] | None]:
        backend, void = self.pairs.backend, None
        if self.void is not None:
            grid = self.pairs.grid._replace(images=len(self.void) // self.pairs.grid.depth)
            void = on_host(backend, backend.list_runs(self.void, grid, True))
        runs, items = on_host(backend, self.pairs.runs), backend.download(self.items)
        return list(boundary_distances(runs, self.spacing, void, items))

    def _of_distances(
        self, score: Callable[[list[Array]], float], worst: float | None = None
    ) -> Array:
        """`worst`, or the penalty, is the score where just one side is empty."""
        worst = self.penalty if worst is None else worst
        if worst is None:
            worst = math.hypot(*np.multiply(self.pairs.grid[-len(self.spacing) :], self.spacing))
        scores = [worst if sides is None else score(sides) for sides in self._distances]
        return self.pairs.backend.upload(np.array(scores, float))
