"""Checks on what callers pass, and the shapes that they get back."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral, Real
from os import PathLike
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from gpucurve.backends.choice import on_its_device
from gpucurve.core.arrays import Array, namespace
from gpucurve.core.backend import Backend
from gpucurve.core.bits import Bits
from gpucurve.core.connectivity import NEIGHBOURS
from gpucurve.core.denormals import is_flushed, is_lost, is_nonzero
from gpucurve.core.errors import OptionError

# The neighbours of a foreground pixel: in an image, and in an image or a volume.
Conn: TypeAlias = Literal[4, 8]
AnyConn: TypeAlias = Literal[4, 8, 6, 26]
# A NumPy or CuPy array, a DLPack tensor, or nested lists.
Images: TypeAlias = Any
# The size of a pixel: one for all axes, or one for each.
Spacing: TypeAlias = float | Sequence[float] | None
# The values of pixels: one, or several.
Values: TypeAlias = float | Sequence[float] | None

# Wide enough for any unit. Far beyond, the powers in areas and moments overflow or vanish.
LEAST_SPACING, MOST_SPACING = 1e-20, 1e20
_AXES = {2: "height, width", 3: "depth, height, width"}


def require_choice(name: str, value: object, choices: Sequence[object]) -> None:
    """Raise OptionError unless the option `name` is one of `choices`."""
    if value not in choices:
        template = "{" + name + "} must be one of {choices}, not {value!r}"
        raise OptionError(template, choices=", ".join(map(str, choices)), value=value)


def require_count(name: str, value: object, least: int) -> None:
    """Raise OptionError unless the option `name` is a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        template = "{" + name + "} must be a whole number of at least {least}, not {value!r}"
        raise OptionError(template, least=least, value=value)


def checked_max_hole(max_hole: int | Literal["all"] | None) -> int | None:
    """The most pixels that a hole may have to be filled, or None for no limit.

    >>> checked_max_hole(4), checked_max_hole("all")
    (4, None)
    """
    if max_hole is None or max_hole == "all":
        return None
    if isinstance(max_hole, bool) or not isinstance(max_hole, Integral) or int(max_hole) < 0:
        template = "{max_hole} must be a whole number of at least 0, or 'all', not {value!r}"
        raise OptionError(template, value=max_hole)
    return int(max_hole)


def checked_conn(conn: int | None, ndim: int) -> int:
    """The connectivity for images (`ndim` 2) or volumes (3). None gives 8 or 26."""
    require_choice("ndim", ndim, (2, 3))
    if conn is None:
        return NEIGHBOURS[ndim][1]
    if ndim == 2 and conn in NEIGHBOURS[3]:
        raise OptionError("{conn} {value} is for volumes; images take 4 or 8", value=conn)
    require_choice("conn", conn, NEIGHBOURS[ndim])
    return int(conn)


def checked_spacing(spacing: Spacing, ndim: int) -> tuple[float, ...] | None:
    """A size for each of `ndim` axes, or None for plain pixels.

    >>> checked_spacing(0.5, 2)
    (0.5, 0.5)
    """
    if spacing is None:
        return None
    sizes = np.atleast_1d(np.asarray(spacing, object)).tolist()
    are_sizes = all(isinstance(size, Real) and not size <= 0 for size in sizes)
    if not are_sizes or len(sizes) not in (1, ndim):
        template = "{spacing} must be one positive size, or one for each of {axes}, not {value!r}"
        raise OptionError(template, axes=_AXES[ndim], value=spacing)
    if not all(LEAST_SPACING <= size <= MOST_SPACING for size in sizes):
        template = "{spacing} must be a size from {least:g} to {most:g}, not {value!r}"
        raise OptionError(template, least=LEAST_SPACING, most=MOST_SPACING, value=spacing)
    return tuple(map(float, sizes * ndim if len(sizes) == 1 else sizes))


def has_value(array: Array, name: str, wanted: Values) -> Array:
    """Where the array has any of the values of the option `name`. NaN may be one.

    >>> has_value(np.array([85, 0, 170]), "ignore", [85, 170]).tolist()
    [True, False, True]
    """
    found: Array = namespace(array).zeros_like(array, bool)
    for value in np.ravel(np.array(wanted, object)):
        if not isinstance(value, Real):
            raise OptionError("{" + name + "} must be a number, or several, not {it!r}", it=wanted)
        if math.isnan(value):
            found |= array != array
        else:
            found |= array == value if value else ~is_nonzero(array)
    return found


def refuse_fractions(values: Array, name: str = "images") -> None:
    """Raise ValueError if masks are probabilities or logits. Floats on a GPU are waited for."""
    if _has_fractions(values):
        _refuse_nan(values, name)
        raise ValueError(
            f"{name} has fractions, and all but exact zeros would be foreground; "
            f"pass `{name} > 0.5`, or for logits `{name} > 0`"
        )


def _refuse_nan(values: Array, name: str) -> None:
    if (values != values).any():
        raise ValueError(
            f"{name} has NaN; pass `np.nan_to_num({name})`, or where a function takes void, "
            "`ignore=np.nan`"
        )


def _has_fractions(values: Array) -> bool:
    if values.dtype.kind not in "fV":
        return False
    is_fraction = namespace(values).rint(values) != values
    if is_flushed(values):
        is_fraction |= is_lost(values)
    return bool(is_fraction.any())


class Batch(NamedTuple):
    """A caller's array, as a batch of images or of volumes."""

    backend: Backend
    array: Array
    # The caller's batch axes, and the shape of one image or volume in `array`.
    leading: tuple[int, ...]
    size: tuple[int, ...]
    # Whether `array` has the caller's axes in reverse.
    transposed: bool = False

    @property
    def pixels(self) -> Array:
        """Shape (slices, height, width)."""
        return self.array.reshape(-1, *self.size[-2:])

    @property
    def depth(self) -> int | None:
        """The slices in each volume, or None for images."""
        return self.size[0] if len(self.size) == 3 else None

    def packed(self, name: str = "images") -> Bits:
        """The array as masks. An error calls it `name`."""
        refuse_fractions(self.array, name)
        # Merging the leading axes of other layouts would copy every pixel.
        return self.backend.pack(self.array if self.array.ndim > 2 else self.pixels)

    def masks(self) -> Bits | Array:
        """For the primitives that can read unpacked pixels, which saves a GPU a pass."""
        if not self.array.flags.c_contiguous:
            return self.packed()
        refuse_fractions(self.array)
        return self.pixels

    def label_maps(self, name: str = "labels") -> Array:
        """`pixels`, whose values are labels."""
        if self.array.dtype.kind == "c" or self.array.itemsize > 8:
            raise ValueError(
                f"labels must be real numbers of up to 64 bits, not {self.array.dtype}"
            )
        if _has_fractions(self.array):
            _refuse_nan(self.array, name)
            raise ValueError(
                f"{name} has fractions, and each value would be a label; pass `{name}.round()`, "
                f"or for probabilities `{name} > 0.5` or their `argmax`"
            )
        return self.pixels

    def shaped(self, per_image: Array) -> Array:
        """Give results the caller's leading axes. One image's number becomes a scalar."""
        kept = per_image[:0] if 0 in self.leading else per_image
        result: Array = kept.reshape(self.leading + per_image.shape[1:])[()]
        return result

    def like_input(self, pixels: Array) -> Array:
        """Give (slices, height, width) the shape of the caller's array."""
        result = (pixels[:0] if 0 in self.leading else pixels).reshape(self.leading + self.size)
        return result.T if self.transposed else result

    def describe(self, index: int) -> str:
        position = tuple(map(int, np.unravel_index(index, self.leading)))
        return f"image {position[0] if len(position) == 1 else position}" if position else "image"


@contextmanager
def as_batch(
    images: Images, ndim: int | None = None, *, item_axes: int = 2, either_way: bool = False
) -> Iterator[Batch]:
    """Check an array, and make its device the current one.

    Parameters
    ----------
    ndim
        The array must have exactly this many axes.
    item_axes
        2 for a batch of images, and 3 for a batch of volumes.
    either_way
        The work gives the same with the axes reversed, so Fortran order can be read as it lies.
    """
    if isinstance(images, str | PathLike):
        raise ValueError("expected an array, not a path; gpucurve.read_mask reads one")
    with on_its_device(images) as (backend, array):
        leading, size = array.shape[:-item_axes], array.shape[-item_axes:]
        if array.ndim < item_axes or 0 in size or ndim not in (None, array.ndim):
            expected = _AXES[ndim] if ndim else f"..., {_AXES[item_axes]}"
            raise ValueError(
                f"expected shape ({expected}) with at least a pixel, not {array.shape}"
            )
        # CuPy's bfloat16 is of kind V.
        if array.dtype.kind not in "biufc" and array.dtype.name != "bfloat16":
            raise ValueError(f"expected numbers or booleans, not {array.dtype}")
        if not array.size:
            # A blank stands in for an empty batch, so that no backend meets one.
            array = namespace(array).zeros((1, *size), array.dtype)
        if either_way and not leading and array.flags.f_contiguous and not array.flags.c_contiguous:
            yield Batch(backend, array.T, leading, size[::-1], transposed=True)
        else:
            yield Batch(backend, array, leading, size)
