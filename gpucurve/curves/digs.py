"""Digs curves: a rectangle with up to two rectangular notches cut into each side."""

import numpy as np

from gpucurve.curves.boxes import Dice, Rectangle
from gpucurve.curves.outline import GAP, MARGIN, Masks

NOTCHES_PER_SIDE = 2
POCKET_CHANCE = 0.07
# A pocket shares 2×2 pixels with its notch: the curve passes there twice, corner to corner.
POCKET_OVERLAP = 2


def digs_insides(rng: np.random.Generator, count: int, size: int) -> Masks:
    """Notched rectangles. Some have a pocket, which joins the outside only by a corner."""
    dice = Dice(rng)
    insides = np.zeros((count, size, size), bool)
    for inside in insides:
        top, left, bottom, right = (MARGIN + dice.between(0, size // 6) for _ in range(4))
        block = Rectangle(top, left, size - bottom, size - right)
        cuts: list[Rectangle] = []
        # Always dig into the top side, and turn the block a full circle.
        for _ in range(4):
            for _ in range(NOTCHES_PER_SIDE):
                _dig(dice, block, cuts)
            block, cuts = block.turned(size), [cut.turned(size) for cut in cuts]
        turned = np.rot90(inside, dice.between(0, 3))  # The first side gets the deepest notches.
        turned[block.pixels] = True
        for cut in cuts:
            turned[cut.pixels] = False
    return insides


def _dig(dice: Dice, block: Rectangle, cuts: list[Rectangle]) -> None:
    """Add a notch in the top side to `cuts`, as deep as chance and the earlier cuts allow."""
    width = dice.between(GAP, max(GAP, (block.right - block.left) // 3))
    left = dice.between(block.left + 1, block.right - 1 - width)
    right = left + width
    obstacles = [cut.top for cut in cuts if cut.left <= right and left <= cut.right]
    floor = min(obstacles, default=block.bottom) - 1
    if floor - block.top < GAP:
        return
    notch = Rectangle(block.top, left, dice.between(block.top + GAP, floor), right)
    if dice.chance(POCKET_CHANCE):
        top, left = notch.bottom - POCKET_OVERLAP, notch.right - POCKET_OVERLAP
        height, breadth = (dice.between(GAP, width + 1) for _ in range(2))
        pocket = Rectangle(top, left, top + height, left + breadth)
        within_block = pocket.bottom < block.bottom and pocket.right < block.right
        if within_block and all(max(pocket.gaps(cut)) > 0 for cut in cuts):
            cuts.append(pocket)
    cuts.append(notch)
