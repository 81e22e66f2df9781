"""Axis-parallel rectangles, and quick random whole numbers to place them with."""

from random import Random
from typing import NamedTuple

import numpy as np


class Rectangle(NamedTuple):
    """Rows `top` to `bottom` and columns `left` to `right`, the ends excluded."""

    top: int
    left: int
    bottom: int
    right: int

    @property
    def pixels(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def turned(self, size: int) -> "Rectangle":
        """This box after a quarter turn of the image, which takes its right side to the top."""
        return Rectangle(size - self.right, self.top, size - self.left, self.bottom)

    def gaps(self, other: "Rectangle") -> tuple[int, int]:
        """The rows and the columns between two boxes; negative where they overlap."""
        return (
            max(other.top - self.bottom, self.top - other.bottom),
            max(other.left - self.right, self.left - other.right),
        )


class Dice:
    """Single draws, which cost far less from `random` than from NumPy."""

    def __init__(self, rng: np.random.Generator) -> None:
        # `random()` is the one method whose sequence Python keeps from version to version.
        self._uniform = Random(int(rng.integers(1 << 62))).random

    def between(self, low: int, high: int) -> int:
        """A whole number from `low` to `high`, both included."""
        return low + int(self._uniform() * (high - low + 1))

    def chance(self, probability: float) -> bool:
        return self._uniform() < probability
