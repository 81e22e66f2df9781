"""Betti numbers and their errors, and Betti matching (Stucki and others, 2023).

For binary masks, matching needs only components. Each component of the two masks' union that holds
some of both matches one object of each. Two holes match if their last pixels that are background in
both masks are the same pixel.
"""

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.components import NO_PIXEL, Components
from gpucurve.operations.scores.pairs import Pairs, by_side, run_before, within_pairs

# The Betti numbers of images and of volumes.
BETTI_NUMBERS = {2: ("objects", "holes"), 3: ("objects", "tunnels", "cavities")}


def betti_columns(pairs: Pairs, with_matching: bool) -> dict[str, Array]:
    """Each side's Betti numbers, and their errors: whole numbers, one for each pair."""
    names, columns = BETTI_NUMBERS[pairs.conn.ndim], {}
    # Matching comes first, as the counts can use what it finds.
    if with_matching:
        predicted, truth = by_side(pairs.holes[0].count(unmatched_holes(pairs)))
        columns[f"{names[-1]}_matching_error"] = predicted + truth
        joint, _, holds_both = _in_the_union(pairs)
        predicted, truth = by_side(pairs.objects.counts())
        columns["objects_matching_error"] = predicted + truth - 2 * joint.count(holds_both)
    objects, enclosed = pairs.counts
    numbers = {"objects": objects, names[-1]: enclosed, "euler": pairs.euler}
    if "tunnels" in names:
        numbers["tunnels"] = objects + enclosed - pairs.euler
    # As one array, they take a GPU few launches.
    both = namespace(objects).concatenate(list(numbers.values())).reshape(len(numbers), 2, -1)
    ours, theirs = both[:, 0], both[:, 1]
    for ending, rows in (("", ours), ("_truth", theirs), ("_error", abs(ours - theirs))):
        columns |= {name + ending: rows[at] for at, name in enumerate(numbers)}
    return columns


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
