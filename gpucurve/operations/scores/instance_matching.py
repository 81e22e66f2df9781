"""Instances matched one to one by their IoU, and the splits and merges among them.

The device finds the instances and their overlaps. That is a short table, with an entry for each two
that overlap, and the rest is done with it on the host.
"""

from functools import cached_property

import numpy as np

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.components import Components
from gpucurve.core.label_planes import group_labels
from gpucurve.core.runs import sum_by
from gpucurve.core.table import Table
from gpucurve.operations.scores.counts import AP_THRESHOLDS, InstanceCounts
from gpucurve.operations.scores.pairs import by_side, overlaps

NO_PARTNER = -1


def numbered_instances(parts: Components) -> tuple[Components, Array]:
    """From the parts of label maps: the instances, and each one's label.

    A map of one value is a mask, whose instances are its parts, numbered from 1.
    """
    xp, images, labels = namespace(parts.runs.bounds), parts.images(), parts.labels()
    values_each = sum_by(group_labels(images, labels)[1], parts.runs.grid.images)
    numbers = xp.where(values_each[images] == 1, parts.numbers(), labels)
    groups, _, numbers = group_labels(images, numbers)
    return parts.grouped(groups, len(numbers)), numbers


class InstanceMatching:
    """Of the instances of both sides, with the `numbers` that rows call them by.

    Attributes
    ----------
    masks, sizes
        For each instance, the predicted ones first: its mask, and its pixels.
    ours, theirs, shared, ious
        For each predicted and true instance that overlap.
    """

    def __init__(self, instances: Components, numbers: Array, least_iou: float) -> None:
        self.instances, self.least_iou = instances, least_iou
        download = instances.backend.download
        self.masks, self.sizes = download(instances.images()), download(instances.sizes())
        self.numbers = download(numbers)
        self.ours, self.theirs, self.shared = map(download, _shared_pixels(instances))
        self.ious = self.shared / (self.sizes[self.ours] + self.sizes[self.theirs] - self.shared)

    @cached_property
    def counts(self) -> InstanceCounts:
        """For each pair."""
        masks = self.instances.runs.grid.images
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
        ious, has_partner = np.zeros(len(self.sizes)), self.partners != NO_PARTNER
        ious[self.ours[self._matches]] = ious[self.theirs[self._matches]] = self.ious[self._matches]
        is_truth, pair = np.divmod(self.masks, self.instances.runs.grid.images // 2)
        columns = {
            "pair": pair,
            "side": np.array(["predicted", "truth"])[is_truth],
            "object": self.numbers,
            "size": self.sizes,
            "partner": self.numbers[self.partners] * has_partner,
            "iou": ious,
            "dice": 2 * ious / (1 + ious),
        }
        order = np.argsort(pair, kind="stable")
        return Table(columns).map(lambda values: values[order])

    @cached_property
    def _matches_from_a_half(self) -> Array:
        """Rivals are then the two halves of one instance, and the first takes it."""
        matches = np.flatnonzero(self.ious >= 0.5)
        for side in (self.ours, self.theirs):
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


def _shared_pixels(instances: Components) -> tuple[Array, Array, Array]:
    """Each predicted and true instance that overlap, in that order, and by how much."""
    xp, owners = namespace(instances.runs.bounds), instances.joined.owners
    one, other, lengths = overlaps(instances.runs)
    meet = xp.flatnonzero(lengths > 0)
    one, other = owners.take(one.take(meet)), owners.take(other.take(meet))
    entries, ours, theirs = group_labels(xp.minimum(one, other), xp.maximum(one, other))
    return ours, theirs, sum_by(entries, len(ours), lengths.take(meet))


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
