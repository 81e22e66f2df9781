"""The scores that follow from counts: those of each pair, or pooled, their sums over many."""

from dataclasses import dataclass

import numpy as np

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.table import Columns, column

# COCO's least IoUs of a match, which `ap` is the mean over.
AP_THRESHOLDS = np.arange(10, 20) / 20


@dataclass
class PixelCounts(Columns):
    predicted: Array
    truth: Array
    shared: Array

    @column
    def dice(self) -> Array:
        total = self.predicted + self.truth
        return _share(2 * self.shared, total, total)

    @column
    def iou(self) -> Array:
        total = self.predicted + self.truth
        return _share(self.shared, total - self.shared, total)

    @column
    def precision(self) -> Array:
        return _share(self.shared, self.predicted, self.predicted + self.truth)

    @column
    def recall(self) -> Array:
        return _share(self.shared, self.truth, self.predicted + self.truth)


@dataclass
class InstanceCounts(Columns):
    """The first five fields are columns too."""

    objects: Array
    objects_truth: Array
    matched: Array
    splits: Array
    merges: Array
    # Of the matches.
    iou_sum: Array
    # With a last axis for `AP_THRESHOLDS`.
    matched_at: Array

    @column
    def objects_error(self) -> Array:
        return abs(self.objects - self.objects_truth)

    @column
    def missed(self) -> Array:
        return self.objects_truth - self.matched

    @column
    def extra(self) -> Array:
        return self.objects - self.matched

    @column
    def f1(self) -> Array:
        total = self.objects + self.objects_truth
        return _share(2 * self.matched, total, total)

    @column
    def sq(self) -> Array:
        return _share(self.iou_sum, self.matched, self.objects + self.objects_truth)

    @column
    def pq(self) -> Array:
        product: Array = self.sq * self.f1
        return product

    @column
    def ap(self) -> Array:
        total = (self.objects + self.objects_truth)[..., None]
        mean: Array = _share(self.matched_at, total - self.matched_at, total).mean(axis=-1)
        return mean


def _share(part: Array, whole: Array, total: Array) -> Array:
    """1 where the `total` of both sides is 0, and otherwise 0 where `whole` is."""
    xp = namespace(whole)
    shares: Array = xp.where(total == 0, 1.0, part / xp.maximum(whole, 1))
    return shares
