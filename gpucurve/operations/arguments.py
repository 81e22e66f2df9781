"""Checks on what callers pass, and the shapes that they get back."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral
from os import PathLike
from typing import Any, Literal, TypeAlias

import numpy as np

from gpucurve.arrays import Array, namespace
from gpucurve.backends.choice import on_its_device
from gpucurve.backends.protocol import Backend
from gpucurve.bits import Bits

Connectivity: TypeAlias = Literal[4, 8]
# A NumPy or CuPy array, a DLPack tensor, or nested lists.
Images: TypeAlias = Any


def require_choice(name: str, value: object, choices: Sequence[object]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}")


def require_count(name: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")


@dataclass(frozen=True)
class Batch:
    """A caller's array as (images, height, width)."""

    backend: Backend
    pixels: Array
    leading: tuple[int, ...]

    def packed(self) -> Bits:
        return self.backend.pack(self.pixels)

    def shaped(self, per_image: Array) -> Array:
        """Give results the caller's leading axes. One image's number becomes a scalar."""
        kept = per_image[:0] if 0 in self.leading else per_image
        result: Array = kept.reshape(self.leading + per_image.shape[1:])[()]
        return result

    def describe(self, index: int) -> str:
        position = tuple(map(int, np.unravel_index(index, self.leading)))
        return f"image {position[0] if len(position) == 1 else position}" if position else "image"


@contextmanager
def as_batch(images: Images, ndim: int | None = None) -> Iterator[Batch]:
    """With `ndim`, the array must have exactly that many axes."""
    if isinstance(images, str | PathLike):
        raise ValueError("expected an array, not a path; gpucurve.read_mask reads one")
    with on_its_device(images) as (backend, array):
        if array.ndim < 2 or 0 in array.shape[-2:] or ndim not in (None, array.ndim):
            expected = {None: "(..., height, width)", 2: "(height, width)"}.get(
                ndim, "(depth, height, width)"
            )
            raise ValueError(f"expected shape {expected} with at least a pixel, not {array.shape}")
        # CuPy's bfloat16 is of kind V.
        if array.dtype.kind not in "biufc" and array.dtype.name != "bfloat16":
            raise ValueError(f"expected numbers or booleans, not {array.dtype}")
        size = array.shape[-2:]
        # A blank stands in for an empty batch, so that no backend meets one.
        pixels = (
            array.reshape(-1, *size) if array.size else namespace(array).zeros((1, *size), bool)
        )
        yield Batch(backend, pixels, array.shape[:-2])
