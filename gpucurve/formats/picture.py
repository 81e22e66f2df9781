"""A decoded file, with its values as they were stored."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce, wraps
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

import numpy as np

from gpucurve.arrays import Array
from gpucurve.bits import Bits
from gpucurve.errors import ImageError

BAND_PIXELS = 2**20
LUMA = (299, 587, 114)


@dataclass(frozen=True, eq=False)
class Picture:
    # (height, width) grey values or palette indices, or (height, width, 3) colours.
    samples: Array
    # The brightness of white. None where the type does not say, as for floats.
    white: float | None
    alpha: Array | None = None
    # (256 or more, 3) colours of 8 bits.
    palette: Array | None = None
    lossy: bool = False
    # gpucurve wrote it, so white is the foreground however much there is.
    own: bool = False
    memo: dict[object, Any] = field(default_factory=dict, init=False)

    @property
    def is_colour(self) -> bool:
        return self.samples.ndim == 3

    @cached_property
    def brightness(self) -> Array:
        """The grey value, or a colour's luma on the same scale."""
        if self.palette is not None:
            return _luma(self.palette[None]).take(self.samples)
        return _luma(self.samples) if self.is_colour else self.samples

    @cached_property
    def brightest_channel(self) -> Array:
        return np.asarray(reduce(np.maximum, np.moveaxis(self.rgb(), -1, 0)))

    @cached_property
    def darkest_channel(self) -> Array:
        return np.asarray(reduce(np.minimum, np.moveaxis(self.rgb(), -1, 0)))

    @cached_property
    def colours(self) -> Array:
        """Each pixel as 0xRRGGBB."""
        table = self.samples if self.palette is None else self.palette[None]
        if table.dtype != np.uint8:
            raise ImageError("colour labels need 8 bits a channel; pass --threshold")
        if table.ndim == 2:
            return table * np.uint32(0x010101 * int(255 // (self.white or 255)))
        red, green, blue = np.moveaxis(table, -1, 0)
        packed: Array = red.astype(np.uint32) << 16 | green.astype(np.uint32) << 8 | blue
        return packed if self.palette is None else packed[0].take(self.samples)

    @property
    def values(self) -> Array:
        """What a label is: the grey value, the palette index or the colour."""
        return self.colours if self.is_colour else self.samples

    def rgb(self) -> Array:
        return self.samples if self.palette is None else self.palette.take(self.samples, axis=0)

    def rows(self, chosen: slice | Array) -> Picture:
        alpha = None if self.alpha is None else self.alpha[chosen]
        return replace(self, samples=self.samples[chosen], alpha=alpha)

    @classmethod
    def stack(cls, pictures: Sequence[Picture]) -> Picture:
        """Pictures of one width and form, one below the other."""
        first = pictures[0]
        shared = all(np.array_equal(each.palette, first.palette) for each in pictures)  # type: ignore[arg-type]
        samples = np.concatenate([each.samples if shared else each.rgb() for each in pictures])
        alphas = [
            np.full(each.samples.shape[:2], 255, np.uint8) if each.alpha is None else each.alpha
            for each in pictures
        ]
        alpha = None if all(each.alpha is None for each in pictures) else np.concatenate(alphas)
        return replace(
            first, samples=samples, alpha=alpha, palette=first.palette if shared else None
        )


class TwoTone(NamedTuple):
    """A picture of at most two pixel values, which the decoder has already packed."""

    # One row of two pixels: the first pixel's value, and the other value.
    tones: Picture
    others: Bits


def bands(plane: Array) -> Iterator[slice]:
    """Rows in groups, so that temporaries stay small beside a huge scan."""
    step = max(BAND_PIXELS // plane.shape[1], 1)
    return (slice(top, top + step) for top in range(0, len(plane), step))


Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def remembered(
    function: Callable[Concatenate[Picture, Arguments], Result],
) -> Callable[Concatenate[Picture, Arguments], Result]:
    """Keep the result with the picture. Files of the same two tones share one picture."""

    @wraps(function)
    def remembering(picture: Picture, *args: Any) -> Any:
        key = (function, *args)
        try:
            return picture.memo[key]
        except KeyError:
            result = picture.memo[key] = function(picture, *args)  # type: ignore[call-arg]
            return result

    return remembering  # type: ignore[return-value]


def _luma(rgb: Array) -> Array:
    red, green, blue = np.moveaxis(rgb, -1, 0)
    if np.array_equal(red, green) and np.array_equal(red, blue):
        return np.ascontiguousarray(red)
    exact = np.float32 if rgb.itemsize == 1 else np.float64
    luma: Array = (red * exact(LUMA[0]) + green * exact(LUMA[1]) + blue * exact(LUMA[2])) / 1000
    return luma
