"""From an inside to its curve. Every family draws the inside first, so it is never inferred."""

import numpy as np
from numpy.typing import NDArray

Masks = NDArray[np.bool_]

# An inside keeps this far from the image's edge: one pixel for the curve, one for the border.
MARGIN = 2
# The narrowest gap between two parts of an inside: curve, outside, curve.
GAP = 3


def grow(masks: Masks) -> Masks:
    """Dilate (N, H, W) masks by a 3×3 square."""
    tall = masks.copy()
    tall[:, 1:] |= masks[:, :-1]
    tall[:, :-1] |= masks[:, 1:]
    grown = tall.copy()
    grown[:, :, 1:] |= tall[:, :, :-1]
    grown[:, :, :-1] |= tall[:, :, 1:]
    return grown


def outline(insides: Masks) -> Masks:
    """The pixels that touch an inside by an edge or a corner."""
    return grow(insides) ^ insides
