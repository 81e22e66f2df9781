"""Betti matching (Stucki and others, 2023) of binary masks, which needs only their components.

Objects: each component of the two masks' union that holds some of both matches one of each.
Holes: two match if their last pixels that are background in both masks are the same pixel.
"""

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.components import NO_PIXEL, Components
from gpucurve.operations.scores.sides import Sides, run_before


def matching_errors(sides: Sides) -> tuple[Array, Array]:
    """For each pair: the objects of either side that have no match, and the holes or cavities."""
    joint, _, is_shared = _in_the_union(sides)
    objects, holes = (ours + theirs for ours, theirs in zip(*sides.counts, strict=True))
    matched_holes = sides.holes[0].parts.count(_are_among(*_hole_keys(sides)))
    return objects - 2 * joint.count(is_shared), holes - 2 * matched_holes


def unmatched_holes(sides: Sides) -> list[Array]:
    """For each side, a bool for each part of its `holes`."""
    keys = _hole_keys(sides)
    return [
        holes.enclosed & ~_are_among(own, others)
        for holes, own, others in zip(sides.holes, keys, reversed(keys), strict=True)
    ]


def unmatched_objects(sides: Sides) -> list[Array]:
    """For each side, a bool for each object. Of several that could match, the largest does."""
    _, homes, is_shared = _in_the_union(sides)
    xp, unmatched = namespace(is_shared), []
    for parts, home in zip(sides.objects, homes, strict=True):
        by_size = xp.argsort(-parts.sizes(), kind="stable")
        held, largest = xp.unique(home[by_size], return_index=True)
        is_unmatched = xp.ones(len(parts), bool)
        is_unmatched[by_size[largest]] = ~is_shared[held]
        unmatched.append(is_unmatched)
    return unmatched


def _in_the_union(sides: Sides) -> tuple[Components, list[Array], Array]:
    """Its components, the one that each side's objects lie in, and whether each holds both."""
    joint = Components.of_runs(sides.backend, sides.either, sides.conn)
    owners = joint.joined.owners
    homes = [owners[run_before(joint.runs, parts.first_pixels())] for parts in sides.objects]
    holds = namespace(owners).zeros((2, len(joint)), bool)
    holds[0][homes[0]] = holds[1][homes[1]] = True
    return joint, homes, holds[0] & holds[1]


def _hole_keys(sides: Sides) -> list[Array]:
    """The pixel by which each hole matches. It has none if the other mask covers it."""
    return [
        namespace(pixels).where(holes.enclosed, pixels, NO_PIXEL)
        for holes, pixels in zip(sides.holes, sides.last_shared_pixels(), strict=True)
    ]


def _are_among(keys: Array, others: Array) -> Array:
    # This takes fewer calls than `isin`, and most images have few holes.
    xp = namespace(keys)
    ordered = xp.sort(xp.concatenate([others, xp.full(1, NO_PIXEL)]))
    nearest = ordered[xp.searchsorted(ordered, keys, side="right") - 1]
    found: Array = (nearest == keys) & (keys != NO_PIXEL)
    return found
