"""A comparison that turns a picture into a mask."""

import math
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from gpucurve.arrays import Array
from gpucurve.bits import Bits, pack
from gpucurve.formats.picture import Picture, TwoTone, bands, remembered

Plane: TypeAlias = Literal[
    "brightness", "brightest_channel", "darkest_channel", "alpha", "values", "colours"
]


class Rule(NamedTuple):
    # What rows and the summary call it.
    reading: str
    plane: Plane
    test: np.ufunc
    level: float

    def mask(self, image: Picture | TwoTone) -> Bits:
        if isinstance(image, TwoTone):
            first, other = _on_tones(image.tones, self)
            others = image.others
            if first == other:
                others = others ^ others
            return ~others if first else others
        parts = [pack(self.apply(image, band)[None]).words for band in bands(image.samples)]
        return Bits(np.concatenate(parts, axis=1), image.samples.shape[1])

    def apply(self, picture: Picture, rows: slice = slice(None)) -> Array:
        plane = getattr(picture, self.plane)
        if plane is None:
            return np.ones(picture.samples[rows].shape[:2], bool)
        chosen: Array = self.test(plane[rows], self.level)
        if self.plane not in ("alpha", "values") and is_partly_transparent(picture):
            assert picture.alpha is not None
            chosen &= picture.alpha[rows] != 0
        return chosen


class Extent(NamedTuple):
    low: float
    high: float
    # 1, 2, or 3 for three and more.
    levels: int


@remembered
def extent(picture: Picture, name: str) -> Extent:
    plane = getattr(picture, name)
    low, high = plane.min().item(), plane.max().item()
    if low == high:
        return Extent(low, high, 1)
    between = any(((plane[b] != low) & (plane[b] != high)).any() for b in bands(plane))
    return Extent(low, high, 2 + between)


def full_scale(picture: Picture, high: float) -> float:
    """The brightness of white, which for floats and signed numbers follows from the highest."""
    return picture.white or (1 if high <= 1 else 255 if high <= 255 else math.inf)


@remembered
def is_partly_transparent(picture: Picture) -> bool:
    """An alpha that is zero everywhere says nothing about which pixels count."""
    if picture.alpha is None:
        return False
    low, high, _ = extent(picture, "alpha")
    return low == 0 < high


@remembered
def _on_tones(tones: Picture, rule: Rule) -> list[bool]:
    chosen: list[bool] = rule.apply(tones)[0].tolist()
    return chosen
