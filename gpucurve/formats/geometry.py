"""Where the pixels of a file lie in the world, as far as its header says."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.errors import damaged

UNKNOWN = "unknown"
METRES = {
    "m": 1.0,
    "cm": 1e-2,
    "mm": 1e-3,
    "um": 1e-6,
    "nm": 1e-9,
    "angstrom": 1e-10,
    "inch": 0.0254,
}
_SPELLINGS = {
    "m": ("meter", "metre"),
    "cm": ("centimeter", "centimetre"),
    "mm": ("millimeter", "millimetre"),
    # Case folding makes the micro sign a Greek mu. ImageJ writes it as an escape.
    "um": ("\N{GREEK SMALL LETTER MU}m", "\\u00b5m", "micron", "micrometer", "micrometre"),
    "nm": ("nanometer", "nanometre"),
    "angstrom": ("å", "\\u00c5", "\\u212b", "ångström"),
    "inch": ("in",),
    # A spreadsheet would take "true" and "false" for values, so they are no units.
    UNKNOWN: ("pixel", "px", "voxel", "none", "true", "false"),
}
_LONGEST_UNIT = 20
# Headers hold 32-bit numbers or a few decimals.
SPACING_TOLERANCE = 1e-3
# Past this, in any unit, a header is at fault, and volumes would overflow.
LARGEST_SIZE = 1e30

Vector = tuple[float, ...]


class Geometry(NamedTuple):
    """Axes are in the array's order: (depth, height, width), or (height, width) for an image."""

    # A pixel's size along each axis, in `unit`.
    spacing: Vector | None = None
    unit: str = UNKNOWN
    # For each axis, the unit vector along which it runs: to the right, to the front, and up.
    orientation: tuple[Vector, ...] | None = None
    # The first voxel's position along those three, in `unit`.
    origin: Vector | None = None
    # The sizes that a NIfTI file's sform gives, if they are not those of `spacing`.
    sform_spacing: Vector | None = None
    # There is no `spacing`, although the header gives the height and the width.
    lacks_depth: bool = False
    # A voxel's volume over the product of its sizes, which is less than 1 if its axes are tilted.
    skew: float = 1.0
    # The three directions are a patient's, and not merely x, y and z.
    is_anatomical: bool = False
    # If it lacks the depth: the geometry of one slice, with a depth made up.
    sheet: "Geometry | None" = None

    @property
    def unit_of_figures(self) -> str:
        """Without a spacing they are in pixels, whatever unit the header names."""
        return self.unit if self.spacing else UNKNOWN

    @property
    def skewed_axes(self) -> tuple[Vector, ...] | None:
        """The orientation, if its axes are not square to each other."""
        return self.orientation if self.skew < 1 else None

    @property
    def square_spacing(self) -> Vector | None:
        """Each size square to the later axes, so that their product is a tilted voxel's volume."""
        if not self.spacing or not self.skewed_axes:
            return self.spacing
        heights = abs(np.linalg.qr(np.transpose(self.skewed_axes[::-1])).R.diagonal())
        return tuple((heights[::-1] * self.spacing).tolist())

    @classmethod
    def placed(
        cls, steps: Array, origin: Iterable[float] | None, unit: str, is_anatomical: bool = False
    ) -> "Geometry":
        """`steps` lead from a voxel to the next along the depth, the height and the width.

        >>> Geometry.placed(np.array([[0, 3, 4], [0, 1, 0], [2, 0, 0]]), None, "mm").skew
        0.8
        """
        lengths = [math.hypot(*step) for step in steps.tolist()]
        sized = cls.of_sizes([float(f"{length:.12g}") for length in lengths], unit)
        if sized.sheet and (normal := np.cross(steps[2], steps[1])).any():
            whole = np.array([normal / math.hypot(*normal), *steps[1:]])
            return sized._replace(sheet=cls.placed(whole, origin, unit, is_anatomical))
        if sized.spacing is None:
            return sized
        directions = steps / np.array(lengths)[:, None]
        skew = round(abs(float(np.linalg.det(directions))), 12)
        corner = () if origin is None else tuple(map(float, origin))
        return sized._replace(
            orientation=tuple(map(tuple, directions.tolist())),
            origin=corner if corner and math.isfinite(sum(corner)) else None,
            skew=skew if 0 < skew < 1 - 1e-6 else 1.0,
            is_anatomical=is_anatomical,
        )

    @classmethod
    def of_sizes(cls, sizes: Sequence[float], unit: str) -> "Geometry":
        """From a header's depth, height and width, which it may have left 0 or NaN."""
        spacing, of_slice = sizes_or_none(sizes), sizes_or_none(sizes[1:])
        if spacing or not of_slice:
            return cls(spacing, unit)
        return cls(None, unit, lacks_depth=True, sheet=cls((1.0, *of_slice), unit))

    def as_sheet(self, thin: int) -> "Geometry":
        """With the axis `thin` first. Its size means nothing, and so becomes a pixel's."""
        whole = self.sheet if self.sheet and thin == 0 else self
        if whole.spacing is None:
            return Geometry(unit=self.unit)
        sizes = np.delete(whole.spacing, thin)
        if whole.orientation is None:
            return Geometry((float(sizes.min()), *sizes.tolist()), whole.unit)
        down, across = np.delete(whole.orientation, thin, 0)
        steps = np.array([np.cross(across, down) * sizes.min(), down * sizes[0], across * sizes[1]])
        return self.placed(steps, whole.origin, whole.unit, whole.is_anatomical)

    def of_image(self) -> "Geometry":
        """Of a sheet. The height is square to the rows, so a sheared pixel has its true area."""
        spacing = self.spacing and (self.spacing[1] * self.skew, self.spacing[2])
        return Geometry(spacing, self.unit)


def unit_named(text: object) -> str:
    """One spelling for each unit. Only a word passes, since the name goes into tables.

    >>> [unit_named(text) for text in ("µm", "Microns", "mil", "=1+1", None)]
    ['um', 'um', 'mil', 'unknown', 'unknown']
    """
    word = str(text).strip()
    for unit, others in _SPELLINGS.items():
        if word.casefold() == unit or word.casefold().removesuffix("s") in others:
            return unit
    return word if word.isalpha() and len(word) <= _LONGEST_UNIT else UNKNOWN


def converted(size: float, unit: str, to: str) -> float:
    """The size in another unit, or as it is unless both units are known."""
    if unit != to and unit in METRES and to in METRES:
        return size * METRES[unit] / METRES[to]
    return size


def sizes_or_none(sizes: Iterable[float]) -> Vector | None:
    """Headers say that they have no spacing with zeros or NaN."""
    # By way of its text, a 32-bit 0.8 stays 0.8 and does not become 0.800000012.
    spacing = tuple(abs(float(str(size))) for size in sizes)
    return spacing if all(0 < size < math.inf for size in spacing) else None


def are_same_sizes(one: Sequence[float] | Array, other: Sequence[float] | Array) -> bool:
    return np.allclose(one, other, rtol=SPACING_TOLERANCE, atol=0)


def require_sound(geometry: Geometry) -> None:
    for size in geometry.spacing or ():
        if not 1 / LARGEST_SIZE < size < LARGEST_SIZE:
            raise damaged(f"its header gives a spacing of {size:g}")
