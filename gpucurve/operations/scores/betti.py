"""Betti numbers and their errors, and Betti matching (Stucki and others, 2023).

For binary masks, matching needs only components. Each component of the two masks' union that holds
some of both matches one object of each. Two holes match if their last pixels that are background in
both masks are the same pixel.
"""

from functools import cached_property

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.components import NO_PIXEL, Components
from gpucurve.core.table import Columns, column
from gpucurve.operations.scores.pairs import Pairs, by_side, run_before, within_pairs

# The Betti numbers of images and of volumes.
BETTI_NUMBERS = {2: ("objects", "holes"), 3: ("objects", "tunnels", "cavities")}


class BettiColumns(Columns):
    """Whole numbers, one for each pair."""

    def __init__(self, pairs: Pairs) -> None:
        self.pairs = pairs

    @column
    def objects(self) -> Array:
        return by_side(self.pairs.counts[0])[0]

    @column
    def objects_truth(self) -> Array:
        return by_side(self.pairs.counts[0])[1]

    @column
    def holes(self) -> Array:
        return by_side(self.pairs.counts[1])[0]

    @column
    def holes_truth(self) -> Array:
        return by_side(self.pairs.counts[1])[1]

    @column
    def tunnels(self) -> Array:
        return by_side(self._tunnels)[0]

    @column
    def tunnels_truth(self) -> Array:
        return by_side(self._tunnels)[1]

    @column
    def objects_error(self) -> Array:
        return _error(self.pairs.counts[0])

    @column
    def holes_error(self) -> Array:
        return _error(self.pairs.counts[1])

    @column
    def tunnels_error(self) -> Array:
        return _error(self._tunnels)

    @column
    def euler_error(self) -> Array:
        return _error(self.pairs.euler)

    @column
    def objects_matching_error(self) -> Array:
        joint, _, holds_both = _in_the_union(self.pairs)
        predicted, truth = by_side(self.pairs.counts[0])
        errors: Array = predicted + truth - 2 * joint.count(holds_both)
        return errors

    @column
    def holes_matching_error(self) -> Array:
        predicted, truth = by_side(self.pairs.holes[0].count(unmatched_holes(self.pairs)))
        return predicted + truth

    # A volume's cavities are found as an image's holes are.
    cavities = column(holes.func)
    cavities_truth = column(holes_truth.func)
    cavities_error = column(holes_error.func)
    cavities_matching_error = column(holes_matching_error.func)

    @cached_property
    def _tunnels(self) -> Array:
        objects, cavities = self.pairs.counts
        tunnels: Array = objects + cavities - self.pairs.euler
        return tunnels


def unmatched_holes(pairs: Pairs) -> Array:
    """A bool for each part of `pairs.holes`. One that the other mask covers has no match."""
    is_hole = pairs.holes[1]
    xp = namespace(is_hole)
    pixels = xp.where(is_hole, pairs.last_free_pixels(), NO_PIXEL)
    # No two holes of one side share a pixel, so one that occurs twice is a match.
    ordered = xp.sort(pixels)
    times = xp.searchsorted(ordered, pixels, side="right") - xp.searchsorted(ordered, pixels)
    unmatched: Array = is_hole & ((times == 1) | (pixels == NO_PIXEL))
    return unmatched


def unmatched_objects(pairs: Pairs) -> Array:
    """A bool for each of `pairs.objects`. Of several that could match, the largest does."""
    _, homes, holds_both = _in_the_union(pairs)
    xp = namespace(homes)
    by_size = xp.argsort(-pairs.objects.sizes(), kind="stable")
    held, largest = xp.unique(homes[by_size], return_index=True)
    unmatched: Array = xp.ones(len(homes), bool)
    unmatched[by_size[largest]] = ~holds_both[held // 2]
    return unmatched


def _in_the_union(pairs: Pairs) -> tuple[Components, Array, Array]:
    """The union's components, each object's home, and whether each component holds both sides.

    A home is twice the component that the object lies in, plus 1 for a truth's.
    """
    joint = Components.of_runs(pairs.backend, pairs.either, pairs.conn)
    firsts = pairs.objects.first_pixels()
    laid = within_pairs(pairs.runs.grid, firsts)
    homes = 2 * joint.joined.owners[run_before(joint.runs, laid)].astype("int64") + (laid != firsts)
    holds = namespace(homes).zeros(2 * len(joint), bool)
    holds[homes] = True
    return joint, homes, holds[::2] & holds[1::2]


def _error(counts: Array) -> Array:
    predicted, truth = by_side(counts)
    return abs(predicted - truth)
