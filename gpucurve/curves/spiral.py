"""Spiral curves: the outline of a widened, self-avoiding, axis-parallel walk."""

import numpy as np

from gpucurve.curves.boxes import Dice, Rectangle
from gpucurve.curves.outline import GAP, MARGIN, Masks

# At this size the curve runs 2 or 3 pixels from the walk. Other sizes scale that.
USUAL_SIZE = 42
MIN_LEGS = 4
# Turning the same way on most corners is what winds the walk up.
SAME_TURN_CHANCE = 0.85


def spiral_insides(rng: np.random.Generator, count: int, size: int) -> Masks:
    """Widened walks, less those that are stuck within their first legs."""
    dice = Dice(rng)
    insides = np.zeros((count, size, size), bool)
    long_enough = np.zeros(count, bool)
    for index, inside in enumerate(insides):
        legs = _walk(dice, size)
        long_enough[index] = len(legs) >= MIN_LEGS
        canvas = inside.T if dice.chance(0.5) else inside
        canvas = np.rot90(canvas, dice.between(0, 3))
        for leg in legs:
            canvas[leg.pixels] = True
    return insides[long_enough]


def _walk(dice: Dice, size: int) -> list[Rectangle]:
    """The legs of one walk. Each is laid to the right; the image turns under the walker."""
    width = dice.between(max(1, 3 * size // USUAL_SIZE), max(2, 5 * size // USUAL_SIZE))
    top, left = (MARGIN + dice.between(0, size // 4) for _ in range(2))
    head = Rectangle(top, left, top + width, left + width)
    shortest = width + GAP
    legs: list[Rectangle] = []
    while (room := _room_ahead(head, legs, size)) >= shortest:
        length = dice.between(max(shortest, 2 * room // 3), room)
        legs.append(head._replace(right=head.right + length))
        head = legs[-1]._replace(left=head.left + length)
        if not dice.chance(SAME_TURN_CHANCE) or _room_below(head, legs, size) < shortest:
            head, *legs = (_flipped(box, size) for box in (head, *legs))
        head, *legs = (box.turned(size) for box in (head, *legs))
    return legs


def _flipped(box: Rectangle, size: int) -> Rectangle:
    return Rectangle(size - box.bottom, box.left, size - box.top, box.right)


def _room_below(head: Rectangle, legs: list[Rectangle], size: int) -> int:
    return _room_ahead(head.turned(size), [leg.turned(size) for leg in legs], size)


def _room_ahead(head: Rectangle, legs: list[Rectangle], size: int) -> int:
    """How far the head can move to the right and keep clear of the edge and earlier legs."""
    walls = [leg.left - GAP for leg in legs if leg.right > head.right and head.gaps(leg)[0] < GAP]
    return min(walls, default=size - MARGIN) - head.right
