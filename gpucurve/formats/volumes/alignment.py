"""Whether two volumes can be compared voxel by voxel."""

import math

import numpy as np

from gpucurve.core.errors import ImageError
from gpucurve.formats.geometry import UNKNOWN, Geometry, Vector, are_same_sizes, converted
from gpucurve.formats.volumes.volume import Layout, Volume

# NIfTI's quaternions are good to about 0.001.
DIRECTION_TOLERANCE = 2e-3
# In voxels. It allows for rounded decimals, and not for a corner in place of a centre.
ORIGIN_TOLERANCE = 0.1
_RESAMPLE = "resample one onto the other's grid"


def require_aligned(one: Volume | Layout, other: Volume | Layout) -> None:
    """Raise an `ImageError` that says whether shape, spacing, orientation or origin differs.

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
    _require_same_spacing("spacings", first, second)
    placed = (each._replace(spacing=each.sform_spacing or each.spacing) for each in (first, second))
    _require_same_spacing("voxel sizes by the sform", *placed)
    if first.origin and second.origin:
        origin = [converted(place, second.unit, first.unit) for place in second.origin]
        if math.dist(first.origin, origin) > ORIGIN_TOLERANCE * min(first.spacing or [1]):
            raise _differs("origins", _origin(first), _origin(second))


def _require_same_spacing(what: str, first: Geometry, second: Geometry) -> None:
    if first.spacing and second.spacing:
        sizes = [converted(size, second.unit, first.unit) for size in second.spacing]
        if not are_same_sizes(first.spacing, sizes):
            raise _differs(what, _spacing(first), _spacing(second))


def _differs(what: str, one: str, other: str) -> ImageError:
    return ImageError(f"the {what} differ: {{one}} and {{other}}", _RESAMPLE, one=one, other=other)


def _product(sizes: Vector) -> str:
    return "×".join(f"{size:g}" for size in sizes)


def _spacing(geometry: Geometry) -> str:
    return _with_unit(_product(geometry.spacing or ()), geometry)


def _origin(geometry: Geometry) -> str:
    places = ", ".join(f"{place:zg}" for place in geometry.origin or ())
    return _with_unit(f"({places})", geometry)


def _with_unit(text: str, geometry: Geometry) -> str:
    return text if geometry.unit == UNKNOWN else f"{text} {geometry.unit}"


def _directions(orientation: tuple[Vector, ...]) -> str:
    """Such as "LPS": where the width, the height and the depth run to, as viewers name it."""
    letters, least_cosine = "", 1.0
    for direction in reversed(orientation):
        axis = int(np.abs(direction).argmax())
        letters += "RAS"[axis] if direction[axis] > 0 else "LPI"[axis]
        least_cosine = min(least_cosine, abs(direction[axis]))
    tilt = np.degrees(np.arccos(least_cosine))
    return letters if tilt < 0.05 else f"{letters} tilted by {tilt:.1f}°"
