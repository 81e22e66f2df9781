"""Whether two volumes can be compared voxel by voxel."""

import numpy as np

from gpucurve.errors import ImageError
from gpucurve.formats.geometry import UNKNOWN, Geometry, Vector, converted
from gpucurve.formats.volumes.volume import Layout, Volume

# Headers hold 32-bit numbers or a few decimals, and NIfTI's quaternions are good to about 0.001.
SPACING_TOLERANCE, DIRECTION_TOLERANCE = 1e-3, 2e-3
_RESAMPLE = "resample one onto the other's grid"


def require_aligned(one: Volume | Layout, other: Volume | Layout) -> None:
    """Raise an `ImageError` that says whether shape, spacing or orientation differs.

    What one of the two does not state is no difference.
    """
    first, second = one.geometry, other.geometry
    if one.shape != other.shape:
        raise _differs("shapes", _product(one.shape), _product(other.shape))
    # A turned volume's spacing differs too, but that is not the cause.
    if first.orientation and second.orientation:
        turn = np.abs(np.subtract(first.orientation, second.orientation)).max()
        if turn > DIRECTION_TOLERANCE:
            raise _differs(
                "orientations", _directions(first.orientation), _directions(second.orientation)
            )
    if first.spacing and second.spacing:
        sizes = [converted(size, second.unit, first.unit) for size in second.spacing]
        if not np.allclose(first.spacing, sizes, rtol=SPACING_TOLERANCE, atol=0):
            raise _differs("spacings", _spacing(first), _spacing(second))


def _differs(what: str, one: str, other: str) -> ImageError:
    return ImageError(f"the {what} differ: {{one}} and {{other}}", _RESAMPLE, one=one, other=other)


def _product(sizes: Vector) -> str:
    return "×".join(f"{size:g}" for size in sizes)


def _spacing(geometry: Geometry) -> str:
    sizes = _product(geometry.spacing or ())
    return sizes if geometry.unit == UNKNOWN else f"{sizes} {geometry.unit}"


def _directions(orientation: tuple[Vector, ...]) -> str:
    """Such as "LPS": where the width, the height and the depth run to, as viewers name it."""
    letters, least_cosine = "", 1.0
    for direction in reversed(orientation):
        axis = int(np.abs(direction).argmax())
        letters += "RAS"[axis] if direction[axis] > 0 else "LPI"[axis]
        least_cosine = min(least_cosine, abs(direction[axis]))
    tilt = np.degrees(np.arccos(least_cosine))
    return letters if tilt < 0.05 else f"{letters} tilted by {tilt:.1f}°"
