"""Instances matched one to one by their IoU, and the splits and merges among them.

The device finds the instances, as runs. One walk along those on the host lists each two instances
that overlap, and the rest is done with that short table.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from gpucurve.backends.cpu import CpuBackend
from gpucurve.core.arrays import Array, namespace
from gpucurve.core.backend import Backend
from gpucurve.core.compiling import quickest
from gpucurve.core.components import Components
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.runs import Runs, sum_by
from gpucurve.core.table import Table
from gpucurve.operations.scores.counts import AP_THRESHOLDS, InstanceCounts, PixelCounts
from gpucurve.operations.scores.pairs import by_side, group_runs, sizes_of

NO_PARTNER = -1


def numbered_instances(
    backend: Backend, conn: Connectivity, runs: Runs, values: Array, are_labels: Sequence[bool]
) -> tuple[Array, Array, Array]:
    """From the runs of label maps: each run's instance, and each instance's map and label.

    A map of one value is a mask, whose instances are its connected parts, numbered from 1,
    unless the predictions or the truths are known to be label maps, as `are_labels` says of each.
    """
    xp, images = namespace(values), runs.images
    owners, masks, numbers = group_runs(images, runs.grid.images, values)
    is_mask = sum_by(masks, runs.grid.images) == 1
    for side, is_known in zip(by_side(is_mask), are_labels, strict=True):
        if is_known:
            side[:] = False
    if not is_mask.any():
        return owners, masks, numbers
    parts = Components.of_runs(backend, runs, conn)
    numbers = parts.numbers().take(parts.joined.owners)
    return group_runs(images, runs.grid.images, xp.where(is_mask.take(images), numbers, values))


class InstanceMatching:
    """Of the instances of both sides, on the host.

    Attributes
    ----------
    owners
        For each of the `runs`: its instance.
    masks, numbers, sizes
        For each instance, the predicted ones first: its mask, what rows call it, and its pixels.
    ours, theirs, shared, ious
        For each predicted and true instance that overlap.
    """

    def __init__(
        self, runs: Runs, owners: Array, masks: Array, numbers: Array, least_iou: float
    ) -> None:
        self.runs, self.owners, self.masks, self.numbers = runs, owners, masks, numbers
        self.least_iou, self.sizes = least_iou, sizes_of(CpuBackend(), runs, owners, len(masks))
        self.ours, self.theirs, self.shared = _shared_pixels(runs, owners, len(masks))
        self.ious = self.shared / (self.sizes[self.ours] + self.sizes[self.theirs] - self.shared)

    @cached_property
    def counts(self) -> InstanceCounts:
        """For each pair."""
        masks = self.runs.grid.images
        merges, splits = by_side(sum_by(self.masks, masks, np.maximum(self.held - 1, 0)))
        pair, pairs = self.masks[self.ours], masks // 2
        matched = sum_by(pair[self._matches], pairs)
        iou_sum = np.bincount(pair[self._matches], self.ious[self._matches], pairs)
        # Each match from a half on counts at every threshold that it reaches.
        steps = len(AP_THRESHOLDS)
        reached = np.searchsorted(AP_THRESHOLDS, self.ious[self._matches_from_a_half], "right")
        by_last = sum_by(pair[self._matches_from_a_half] * steps + steps - reached, pairs * steps)
        matched_at = by_last.reshape(pairs, steps).cumsum(axis=1)[:, ::-1]
        objects = by_side(sum_by(self.masks, masks))
        return InstanceCounts(*objects, matched, splits, merges, iou_sum, matched_at)

    def pixel_counts(self) -> PixelCounts:
        masks = self.runs.grid.images
        shared = sum_by(self.masks[self.ours], masks // 2, self.shared)
        return PixelCounts(*by_side(sum_by(self.masks, masks, self.sizes)), shared)

    @cached_property
    def partners(self) -> Array:
        """For each instance: the one that it matches, or `NO_PARTNER`."""
        partners = np.full(len(self.sizes), NO_PARTNER)
        ours, theirs = self.ours[self._matches], self.theirs[self._matches]
        partners[ours], partners[theirs] = theirs, ours
        return partners

    @cached_property
    def held(self) -> Array:
        """For each instance: how many of the other side's it covers more than half of."""
        holders = [
            holder[2 * self.shared > self.sizes[covered]]
            for holder, covered in ((self.ours, self.theirs), (self.theirs, self.ours))
        ]
        return np.bincount(np.concatenate(holders), None, len(self.sizes))

    def listing(self) -> Table:
        """A row for each instance, pair by pair. With no partner, the last three are 0."""
        shared, has_partner = np.zeros(len(self.sizes)), self.partners != NO_PARTNER
        for side in (self.ours, self.theirs):
            shared[side[self._matches]] = self.shared[self._matches]
        total = self.sizes + self.sizes[self.partners]
        is_truth, pair = np.divmod(self.masks, self.runs.grid.images // 2)
        columns = {
            "pair": pair,
            "side": np.array(["predicted", "truth"])[is_truth],
            "object": self.numbers,
            "size": self.sizes,
            "partner": self.numbers[self.partners] * has_partner,
            "iou": shared / (total - shared),
            "dice": 2 * shared / total,
        }
        order = np.argsort(pair, kind="stable")
        return Table(columns).map(lambda values: values[order])

    @cached_property
    def _matches_from_a_half(self) -> Array:
        """Rivals are then the two halves of one instance, and the first takes it."""
        matches = np.flatnonzero(self.ious >= 0.5)
        for side in (self.ours, self.theirs):
            if np.bincount(side[matches]).max(initial=0) > 1:
                matches = matches[np.unique(side[matches], return_index=True)[1]]
        return matches

    @cached_property
    def _matches(self) -> Array:
        """The overlaps that are matches: as many as can be, and then with the most IoU."""
        if self.least_iou >= 0.5:
            found = self._matches_from_a_half
            return found.compress(self.ious[found] >= self.least_iou)
        able = np.flatnonzero(self.ious >= self.least_iou)
        ours, theirs = self.ours[able], self.theirs[able]
        is_alone = (np.bincount(ours)[ours] == 1) & (np.bincount(theirs)[theirs] == 1)
        matches, rivals = [able[is_alone]], able[~is_alone]
        for some in np.split(rivals, np.flatnonzero(np.diff(self.masks[self.ours[rivals]])) + 1):
            if len(some):
                matches.append(some[_assigned(self.ours[some], self.theirs[some], self.ious[some])])
        return np.sort(np.concatenate(matches))


def _shared_pixels(runs: Runs, owners: Array, instances: int) -> tuple[Array, Array, Array]:
    """Each predicted and true instance that overlap, in that order, and by how much."""
    truths = runs.grid.images // 2 << runs.grid.shifts[0]
    found, latest = np.empty((len(runs) + 1, 3), np.int64), np.zeros(instances, np.int64)
    found[0] = NO_PARTNER
    owners = owners.astype(np.int32, copy=False)
    count = quickest(_list_overlaps, len(runs))(runs.bounds, owners, truths, latest, found)
    ours, theirs, shared = found[1:count].T
    pairs, entries = np.unique(ours * instances + theirs, return_inverse=True)
    return *np.divmod(pairs, max(instances, 1)), sum_by(entries, len(pairs), shared)


def _list_overlaps(bounds: Array, owners: Array, truths: int, latest: Array, found: Array) -> int:
    """Fill `found` from row 1 with two instances and their shared pixels, and return its length.

    `latest` has each instance's last row, which keeps most rows from repeating.
    """
    other, count = 0, 1
    while other < len(bounds) and bounds[other, 0] < truths:
        other += 1
    for one in range(other):
        start, end, ours = bounds[one, 0] + truths, bounds[one, 1] + truths, owners[one]
        while other < len(bounds) and bounds[other, 0] < end:
            shared, theirs = (
                min(end, bounds[other, 1]) - max(start, bounds[other, 0]),
                owners[other],
            )
            if shared > 0:
                row = latest[ours] if found[latest[ours], 1] == theirs else latest[theirs]
                if found[row, 0] != ours:
                    row, count = count, count + 1
                    found[row, 0], found[row, 1], found[row, 2] = ours, theirs, 0
                found[row, 2] += shared
                latest[ours] = latest[theirs] = row
            if bounds[other, 1] > end:
                break
            other += 1
    return count


def _assigned(ours: Array, theirs: Array, ious: Array) -> Array:
    """Whether each of these overlaps is in the best assignment."""
    from scipy.sparse import csr_array  # type: ignore[import-untyped]
    from scipy.sparse.csgraph import (  # type: ignore[import-untyped]
        min_weight_full_bipartite_matching,
    )

    rows, columns = (np.unique(side, return_inverse=True)[1] for side in (ours, theirs))
    # Each row may take a spare column instead, at a cost that no gain in IoU makes up for.
    each = np.arange(rows.max() + 1)
    costs = np.concatenate([2 - ious, np.full(len(each), len(each) + 2)])
    places = np.block([[rows, each], [columns, columns.max() + 1 + each]]).astype(np.int32)
    taken = min_weight_full_bipartite_matching(csr_array((costs, tuple(places))))[1]
    chosen: Array = taken[rows] == columns
    return chosen
