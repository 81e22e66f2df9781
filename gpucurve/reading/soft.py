"""Where to cut a soft-edged mask."""

import math

import numpy as np

from gpucurve.backends.cpu import CpuBackend
from gpucurve.backends.cpu.bit_quads import area
from gpucurve.errors import ImageError
from gpucurve.formats.picture import Picture
from gpucurve.operations.enclosing import are_thin
from gpucurve.reading.options import Reading
from gpucurve.reading.paper import encloses_more_than_it_covers
from gpucurve.reading.rules import Plane, Rule, extent, full_scale

WIDEST_SOFT_STROKE = 12


def soft_rule(picture: Picture, reading: Reading, side: str, is_ink: bool) -> Rule:
    plane, dark = strongest_plane(picture, side), side == "dark"
    low, high = _range(picture, plane, side, reading.always_half)
    half, generous, strict = (
        cut(side, plane, low, high, 1 - share if dark else share) for share in (0.5, 0.25, 0.75)
    )
    if reading.always_half or is_ink:
        return half if reading.always_half else generous
    strokes = generous.mask(picture)
    is_faint = area(strict.mask(picture))[0] < area(strokes)[0] * 2 / 3
    # A blurred blob is faint too, but neither narrow nor hollow.
    if is_faint and are_thin(CpuBackend(), strokes, WIDEST_SOFT_STROKE)[0]:
        return generous
    is_outline = (is_faint or dark) and encloses_more_than_it_covers(strokes, reading.repairs)
    return generous if is_outline else half


def cut(side: str, plane: Plane, low: float, high: float, share: float) -> Rule:
    level = low + share * (high - low)
    level = math.floor(level) if isinstance(low, int) else float(f"{level:.6g}")
    return comparison(side, plane, level)


def comparison(side: str, plane: Plane, level: float) -> Rule:
    if side == "dark":
        return Rule(f"dark<={level:.15g}", plane, np.less_equal, level)
    return Rule(f"{side}>{level:.15g}", plane, np.greater, level)


def is_probability(picture: Picture, plane: Plane) -> bool:
    low, high, _ = extent(picture, plane)
    return picture.samples.dtype.kind == "f" and low >= 0 and high <= 1


def strongest_plane(picture: Picture, side: str) -> Plane:
    """By luma, blue on black and yellow on white would be too faint beside other colours."""
    if side == "alpha":
        return "alpha"
    if picture.brightness.dtype != picture.samples.dtype:
        plane: Plane = "darkest_channel" if side == "dark" else "brightest_channel"
        low, high, _ = extent(picture, plane)
        scale = full_scale(picture, high)
        if high > scale * 7 / 8 if side == "dark" else low < scale / 8:
            return plane
    return "brightness"


def _range(picture: Picture, plane: Plane, side: str, whole_scale: bool) -> tuple[float, float]:
    low, high, _ = extent(picture, plane)
    if side == "light" and is_probability(picture, plane):
        if high <= 0.5 and not whole_scale:
            raise ImageError("it looks like probabilities that stay under a half; pass --threshold")
        return 0.0, 1.0
    if whole_scale and side == "light" and picture.white and low < picture.white / 2:
        return 0, picture.white
    return low, high
