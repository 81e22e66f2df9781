"""Lay two volumes on one grid, where their headers show that flips, swaps and padding do it."""

import math
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.errors import ImageError
from gpucurve.formats.calibration import TiffHeader
from gpucurve.formats.geometry import UNKNOWN, Geometry, Vector, are_same_sizes, converted
from gpucurve.formats.volume import Layout

# NIfTI's quaternions are good to about 0.001.
DIRECTION_TOLERANCE = 2e-3
# In voxels: enough for rounded decimals, but not for a shift by half a voxel.
ORIGIN_TOLERANCE = 0.1
# In degrees: under a pixel across a map of 50,000.
BEARING_TOLERANCE = 1e-3
_TRANSPOSE = "an array's axes must be Z, Y and X, so save one from nibabel as array.T"


@dataclass(frozen=True)
class Move:
    """What puts a (depth, height, width) array on another grid, in this order."""

    # For each of the grid's axes, the array's.
    axes: tuple[int, ...] = (0, 1, 2)
    flipped: tuple[int, ...] = ()
    # Zeros before and after, along each axis. Negative ones crop.
    margins: tuple[tuple[int, int], ...] = ((0, 0), (0, 0), (0, 0))

    def __call__(self, array: Array) -> Array:
        """Any channels are a last axis."""
        turned = np.flip(np.moveaxis(array, self.axes, (0, 1, 2)), self.flipped)
        if self.pads:
            return np.pad(turned, [*self.margins, (0, 0)][: array.ndim])
        return turned[*(slice(-before, after or None) for before, after in self.margins)]

    @property
    def pads(self) -> bool:
        return any(max(each) > 0 for each in self.margins)

    def undone(self) -> "Move":
        axes = tuple(self.axes.index(axis) for axis in range(3))
        flipped = tuple(sorted(self.axes[axis] for axis in self.flipped))
        margins = [self.margins[axis][:: -1 if axis in self.flipped else 1] for axis in axes]
        return Move(axes, flipped, _pairs(-np.array(margins)))


def alignment(
    ours: Layout, theirs: Layout, ignore_geometry: bool = False, may_pad: bool = False
) -> Move:
    """What puts theirs on our grid. Ours may be a part of theirs, and with `may_pad` the reverse.

    Only what both headers state is compared. Raises an `ImageError` that says what differs.
    """
    if ours.stored and theirs.stored:
        ours, theirs = _as_sheet(ours), _as_sheet(theirs)
    if not ignore_geometry and ours.shape == theirs.shape[::-1] and _may_be_reversed(ours, theirs):
        cause = "the array is in Fortran order, as nibabel's are, so its axes may be reversed"
        remedy = f"{_TRANSPOSE}, or if they are right pass --ignore-geometry"
        raise ImageError(cause, remedy, "--ignore-geometry")
    if states_geometry(ours) and states_geometry(theirs) and not ignore_geometry:
        return _by_either_transform(ours, theirs, may_pad)
    _require_same_shape(ours, theirs)
    return Move()


def require_same_place(one: TiffHeader | None, other: TiffHeader | None) -> None:
    """Of two GeoTIFFs. Each is placed by a pixel's corner or its centre, so near will do."""
    if not (one and other and one.geo_tags and other.geo_tags):
        return
    if one.system().may_differ_from(other.system()):
        raise _differs("coordinate systems", str(one.system()), str(other.system()))
    ours, theirs = one.stated, other.stated
    if not (ours.origin and theirs.origin and ours.spacing and theirs.spacing):
        own_points, other_points = one.tie_points(), other.tie_points()
        are_placed = (own_points or ours.origin) and (other_points or theirs.origin)
        if are_placed and own_points != other_points:
            raise _differs(
                "control points", *(f"{each[3:5]}…" for each in (own_points, other_points))
            )
        return
    if not are_same_sizes(ours.spacing, theirs.spacing):
        raise _differs("spacings", _spacing(ours), _spacing(theirs))
    if math.dist(ours.origin, theirs.origin) > 0.99 * max(ours.spacing):
        raise _differs("origins", _origin(ours), _origin(theirs))
    (own, _), (turned, _) = one.georeference(), other.georeference()
    if own is not None and turned is not None:
        first, second = (np.degrees(np.arctan2(*each[:, :2])) for each in (own, turned))
        if np.abs((first - second + 180) % 360 - 180).max() > BEARING_TOLERANCE:
            raise _differs("orientations", _bearings(first), _bearings(second))


def _bearings(degrees: Array) -> str:
    return "axes at ({:.6g}°, {:.6g}°) from north".format(*degrees % 360)


def _as_sheet(image: Layout) -> Layout:
    """An image in a format for volumes, with its place in space."""
    assert image.stored
    thin = image.stored.shape.index(1)
    geometry, *qform = (
        each.as_sheet(thin) for each in (image.stored.geometry, *image.stored.qform)
    )
    return image._replace(geometry=geometry, qform=tuple(qform), stored=None)


def states_geometry(layout: Layout) -> bool:
    """Voxels of size 1, with no unit and no place, are what programs write for none."""
    geometry = (_as_sheet(layout) if layout.stored else layout).geometry
    is_default = geometry.unit == UNKNOWN and set(geometry.spacing or ()) == {1}
    return geometry.spacing is not None and not (is_default and geometry.origin is None)


def _may_be_reversed(*sides: Layout) -> bool:
    has_header = any(each.geometry.spacing for each in sides)
    return has_header and any(each.is_fortran for each in sides)


def _require_same_shape(ours: Layout, theirs: Layout, remedy: str = "resample one") -> None:
    if ours.shape != theirs.shape:
        remedy += ", as even --ignore-geometry needs one shape"
        if ours.shape == theirs.shape[::-1]:
            remedy = _TRANSPOSE
        raise _differs("shapes", _product(ours.shape), _product(theirs.shape), remedy)


def _by_either_transform(ours: Layout, theirs: Layout, may_pad: bool) -> Move:
    """A NIfTI file has two, and programs differ in which they copy."""
    found, errors = set(), []
    for first, second in product([ours.geometry, *ours.qform], [theirs.geometry, *theirs.qform]):
        sides = ours._replace(geometry=first), theirs._replace(geometry=second)
        try:
            found.add(_move(*sides, may_pad))
        except ImageError as error:
            errors.append(error)
        if not errors and found == {Move()}:
            break
    if len(found) > 1:
        raise _differs("qform and sform", "one has the voxels in the same order", "one does not")
    if not found:
        raise errors[0]
    return found.pop()


def _move(ours: Layout, theirs: Layout, may_pad: bool) -> Move:
    first, second = ours.geometry, theirs.geometry
    sizes, other = (np.array(each.sform_spacing or each.spacing, float) for each in (first, second))
    other *= converted(1, second.unit, first.unit)
    # MRC's x, y and z say nothing about a patient's left and right.
    is_placed = first.is_anatomical == second.is_anatomical
    if not (first.orientation and second.orientation and is_placed):
        if not are_same_sizes(sizes, other):
            raise _differs("spacings", _spacing(first), _spacing(second))
        _require_same_shape(ours, theirs)
        return Move()

    own, turned = np.array(first.orientation), np.array(second.orientation)
    cosines = own @ turned.T
    axes = np.abs(cosines).argmax(axis=1)
    is_flipped = cosines[range(3), axes] < 0
    steps = turned[axes] * np.where(is_flipped, -1, 1)[:, None]
    if len(set(axes)) < 3 or np.abs(steps - own).max() > DIRECTION_TOLERANCE:
        raise _differs("orientations", _directions(own), _directions(turned))
    if not are_same_sizes(sizes, other[axes]):
        raise _differs("spacings", _spacing(first), _spacing(second))
    turn = Move(tuple(axes.tolist()), tuple(np.flatnonzero(is_flipped).tolist()))
    shape = np.array(theirs.shape)[axes]
    if not (first.origin and second.origin):
        _require_same_shape(ours, theirs._replace(shape=tuple(shape.tolist())))
        return turn

    steps *= other[axes, None]
    corner = np.multiply(second.origin, converted(1, second.unit, first.unit))
    corner -= ((shape - 1) * is_flipped) @ steps
    # Where our first voxel lies among theirs.
    place = np.linalg.lstsq(steps.T, first.origin - corner)[0]
    before = np.rint(place)
    margins = np.column_stack([-before, before + ours.shape - shape])
    if math.dist(place, before) <= ORIGIN_TOLERANCE:
        if (margins <= 0).all() or ((margins >= 0).all() and may_pad):
            return replace(turn, margins=_pairs(margins))
        if (margins >= 0).all():
            _require_same_shape(ours, theirs, "the second is a part of the first, so crop that too")
    if sorted(ours.shape) != sorted(theirs.shape):
        _require_same_shape(ours, theirs)
    if turn != Move():
        # They do not overlap once turned, and the turn is the likelier mistake.
        raise _differs("orientations", _directions(own), _directions(turned))
    raise _differs("origins", _origin(first), _origin(second))


def _pairs(margins: Array) -> tuple[tuple[int, int], ...]:
    return tuple((int(before), int(after)) for before, after in margins)


def _differs(what: str, one: str, other: str, remedy: str = "") -> ImageError:
    remedy = remedy or "resample one, or pass --ignore-geometry to pair them voxel by voxel"
    kind = f"the {what} differ: {{one}} and {{other}}"
    return ImageError(kind, remedy, "--ignore-geometry", one=one, other=other)


def _product(sizes: Vector) -> str:
    return "×".join(f"{size:g}" for size in sizes)


def _spacing(geometry: Geometry) -> str:
    text = _with_unit(_product(geometry.sform_spacing or geometry.spacing or ()), geometry)
    return f"{text} by the sform" if geometry.sform_spacing else text


def _origin(geometry: Geometry) -> str:
    places = ", ".join(f"{place:z.7g}" for place in geometry.origin or ())
    return _with_unit(f"({places})", geometry)


def _with_unit(text: str, geometry: Geometry) -> str:
    return text if geometry.unit == UNKNOWN else f"{text} {geometry.unit}"


def _directions(orientation: Array) -> str:
    """Such as "LPS": where the width, the height and the depth run to, as viewers name it."""
    letters, least_cosine = "", 1.0
    for direction in orientation[::-1]:
        axis = int(np.abs(direction).argmax())
        letters += "RAS"[axis] if direction[axis] > 0 else "LPI"[axis]
        least_cosine = min(least_cosine, abs(direction[axis]))
    tilt = np.degrees(np.arccos(least_cosine))
    return letters if tilt < 0.05 else f"{letters} tilted by {tilt:.1f}°"
