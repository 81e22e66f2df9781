"""A decoded file, with its values as they were stored, and the form in which it stores them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.errors import ImageError
from gpucurve.core.pixels import LUMA

BAND_PIXELS = 2**17
# A grey value times this is its colour, as 0xRRGGBB.
GREY = 0x010101
# As a share of the largest value: the error of floats that were once stored in 16 bits.
FLOAT_ERROR, MOST_FLOAT_ERROR = 2**-15, 0.01


class Form(NamedTuple):
    """All that a file says about its samples. The fields mean what `Picture`'s do."""

    # NumPy's name for the samples' type.
    dtype: str
    white: float | None
    is_colour: bool = False
    # Each pixel has an alpha of its own. A palette's is in `opacity` instead.
    has_alpha: bool = False
    palette: bytes = b""
    opacity: bytes = b""
    lossy: bool = False
    own: bool = False
    nodata: float | None = None
    read_as: str = ""
    says_labels: bool = False

    @property
    def channels(self) -> int:
        colours = 3 if self.is_colour else 1
        return colours + 1 if self.has_alpha else colours

    def entries(self) -> Array:
        """The palette as (entries, 4): red, green, blue and alpha."""
        colours = np.frombuffer(self.palette, np.uint8).reshape(-1, 3)
        alpha = np.frombuffer(self.opacity.ljust(len(colours), b"\xff"), np.uint8)
        return np.column_stack([colours, alpha])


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
    # The value that a GeoTIFF declares to be void.
    nodata: float | None = None
    # The alpha of the palette's first entries, from which `alpha` then comes.
    opacity: bytes = b""
    # How to read it, by the mark of an output that is still as gpucurve wrote it.
    read_as: str = ""
    # Its header says that the values are labels.
    says_labels: bool = False

    @classmethod
    def indexed(cls, indices: Array, palette: bytes, opacity: bytes) -> Picture:
        """A picture of 8-bit indices. `palette` holds three bytes for each colour."""
        table = np.frombuffer(full_palette(palette), np.uint8).reshape(256, 3)
        alpha = None
        if opacity:
            alpha = np.frombuffer(opacity[:256].ljust(256, b"\xff"), np.uint8).take(indices)
        return cls(indices, 255, alpha, table, opacity=opacity[:256])

    @property
    def is_colour(self) -> bool:
        return self.samples.ndim == 3

    @cached_property
    def form(self) -> Form:
        return Form(
            self.samples.dtype.name,
            self.white,
            self.is_colour,
            self.alpha is not None and self.palette is None,
            b"" if self.palette is None else self.palette.tobytes(),
            self.opacity,
            self.lossy,
            self.own,
            self.nodata,
            self.read_as,
            self.says_labels,
        )

    @cached_property
    def brightness(self) -> Array:
        """The grey value, or a colour's luma on the same scale."""
        if self.palette is not None:
            return _luma(self.palette[None]).take(self.samples)
        return _luma(self.samples) if self.is_colour else self.samples

    @cached_property
    def colours(self) -> Array:
        """Each pixel as 0xRRGGBB."""
        table = self.samples if self.palette is None else self.palette[None]
        if table.dtype != np.uint8:
            raise ImageError(
                "colour labels need 8 bits a channel", "pass --threshold", "--threshold"
            )
        if table.ndim == 2:
            return table * np.uint32(GREY * int(255 // (self.white or 255)))
        red, green, blue = np.moveaxis(table, -1, 0)
        packed: Array = red.astype(np.uint32) << 16 | green.astype(np.uint32) << 8 | blue
        return packed if self.palette is None else packed[0].take(self.samples)

    @property
    def values(self) -> Array:
        """What a label is: the grey value, the palette index or the colour."""
        return self.colours if self.is_colour else self.samples

    def planes(self) -> Array:
        """(height, width, channels) plain values. What is called alpha is often a fourth band."""
        if self.palette is None:
            planes = np.atleast_3d(self.samples)
            return planes if self.alpha is None else np.dstack([planes, self.alpha])
        colours = self.rgb()
        if np.ptp(colours, axis=-1).any():
            cause = "has a palette of colours, so its values may be the indices or the colours"
            raise ImageError(cause, "save it as a TIFF, or as grey or RGB")
        return colours[..., :1]

    def rgb(self) -> Array:
        return self.samples if self.palette is None else self.palette.take(self.samples, axis=0)

    def without_palette(self) -> Picture:
        """The same colours, stored in each pixel."""
        return replace(self, samples=self.rgb(), palette=None, opacity=b"")

    def rows(self, chosen: slice | Array) -> Picture:
        alpha = None if self.alpha is None else self.alpha[chosen]
        return replace(self, samples=self.samples[chosen], alpha=alpha)

    @classmethod
    def stack(cls, pictures: Sequence[Picture]) -> Picture:
        """Pictures of one width and form, one below the other."""
        alphas = [each.alpha for each in pictures if each.alpha is not None]
        return replace(
            pictures[0],
            samples=np.concatenate([each.samples for each in pictures]),
            alpha=np.concatenate(alphas) if alphas else None,
        )


def true_values(slices: Array, scaling: tuple[float, float] | None = None) -> Array:
    """Stored values times a header's slope, plus its intercept. The first axis is the slices'.

    A slice whose values are all within a rounding error of whole numbers becomes those numbers, so
    that labels stay labels after a program has saved them by way of floats.

    >>> true_values(np.uint8([[0, 128, 255], [0, 100, 255]]), (2 / 255, 0))[:, 1]
    array([1.       , 0.7843138], dtype=float32)
    """
    # This is how IMOD stores unsigned bytes, and ImageJ signed words.
    if scaling and (slices.dtype.name, scaling) in (("int8", (1, 128)), ("uint16", (1, -32768))):
        other = np.dtype(np.uint8 if slices.itemsize == 1 else np.int16)
        return np.asarray(slices.view(other) ^ other.type(scaling[1]))
    error = 0.0
    if scaling:
        slope, intercept = scaling
        if slices.dtype.kind != "f" and abs(slope) < 1:
            error = abs(slope) / 2
        slices = np.multiply(slices, slope, dtype=np.result_type(slices, np.float32))
        slices += intercept
    if slices.dtype.kind != "f":
        return slices
    rows = slices.reshape(len(slices), -1)
    with np.errstate(invalid="ignore"):
        # A few values show that most greys are not whole.
        if (_farthest_from_whole(rows[:, ::101]) > error + MOST_FLOAT_ERROR).all():
            return slices
        farthest = _farthest_from_whole(rows)
        if not farthest.any():
            return slices
        whole = np.rint(rows) + 0
        largest = np.fmax.reduce(np.abs(whole), axis=1)
        is_whole = farthest <= error + np.minimum(largest * FLOAT_ERROR, MOST_FLOAT_ERROR)
    return np.where(is_whole[:, None], whole, rows).reshape(slices.shape)


def _farthest_from_whole(rows: Array) -> Array:
    """For each row. NaN is void, and does not count."""
    distances = np.rint(rows)
    distances -= rows
    farthest: Array = np.fmax.reduce(np.abs(distances, out=distances), axis=1, initial=0)
    return farthest


def full_palette(palette: bytes) -> bytes:
    """All 256 colours, of which those that the file lacks are black."""
    return palette[:768].ljust(768, b"\0")


def bands(plane: Array) -> Iterator[slice]:
    """Rows in groups, so that temporaries stay small beside a huge scan."""
    step = max(BAND_PIXELS // plane.shape[1], 1)
    return (slice(top, top + step) for top in range(0, len(plane), step))


def _luma(rgb: Array) -> Array:
    red, green, blue = np.moveaxis(rgb, -1, 0)
    if np.array_equal(red, green) and np.array_equal(red, blue):
        return np.ascontiguousarray(red)
    exact = np.float32 if rgb.itemsize == 1 else np.float64
    luma: Array = (red * exact(LUMA[0]) + green * exact(LUMA[1]) + blue * exact(LUMA[2])) / 1000
    return luma
