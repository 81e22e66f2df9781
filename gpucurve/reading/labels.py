"""A file as a label map, for --per-label."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.errors import ImageError
from gpucurve.formats.picture import Picture
from gpucurve.reading import rules
from gpucurve.reading.census import facts_of_picture
from gpucurve.reading.convention import palette_style
from gpucurve.reading.evidence import look_at
from gpucurve.reading.kinds import Kind
from gpucurve.reading.options import ReadingOptions


class Labels(NamedTuple):
    # Grey values, palette indices or 0xRRGGBB colours. Background, void and transparent are 0.
    values: Array
    # (height, width) bools, or None if no pixel is void.
    void: Array | None
    picture: Picture
    # The palette index of the background. In `values` it has changed places with index 0.
    background: int = 0

    def stored(self, values: Array) -> Array:
        """The file's own values or indices for computed `values`, with its void where it was.

        They have the form of `picture.values`, so colours are 0xRRGGBB.
        """
        stored = _swapped(values, self.background)
        return stored if self.void is None else np.where(self.void, self.picture.values, stored)


def labels_of(picture: Picture, options: ReadingOptions, as_colours: bool = False) -> Labels:
    """Of the options only `ignore` counts, and `foreground="nonzero"`, which takes any values.

    With `as_colours`, greys and palette indices are given as the colours that they show.
    """
    if picture.lossy:
        raise _refusal("lossy compression blurs labels into other values")
    census, facts = facts_of_picture(picture)
    is_doubtful = facts.many and (facts.strong or facts.grey)
    if is_doubtful and not picture.own and options.foreground != "nonzero":
        kind = look_at(picture, census, facts, replace(options, foreground="light")).kind
        if kind in (Kind.SOFT, Kind.PHOTOGRAPH):
            raise ImageError(
                "it looks like a photograph or a soft mask, and --per-label needs labels",
                "read it without --per-label, or if these are labels add --foreground nonzero",
                "--per-label",
            )

    values = picture.colours if as_colours else picture.values
    background = 0
    if picture.palette is not None and not as_colours:
        background = _background_index(picture)
        values = _swapped(values, background)
    void = rules.void_pixels(picture, options)
    if void is not None:
        values = np.where(void, 0, values)
    if values.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            whole = values.astype(np.int64)
        if not np.array_equal(whole, values):
            raise _refusal("its values are not whole numbers")
        values = whole
    if picture.alpha is not None and facts.partly_clear and not facts.is_bands:
        visible = picture.alpha != 0
        if not visible.any(where=values != 0):
            raise _refusal("only its alpha shows anything")
        values = values * visible
    return Labels(np.ascontiguousarray(values), void, picture, background)


def _background_index(picture: Picture) -> int:
    """Pillow's `quantize` and GIF writers sort a palette, which moves black from index 0."""
    assert picture.palette is not None
    if picture.opacity.startswith(b"\0") or palette_style(picture.form):
        return 0
    candidates = [index for index, alpha in enumerate(picture.opacity) if not alpha]
    candidates += np.flatnonzero(~picture.palette.any(axis=1)).tolist()
    if candidates[:1] == [0]:
        return 0
    used = np.zeros(len(picture.palette), bool)
    used[picture.samples] = True
    return next((index for index in candidates if used[index]), 0)


def _swapped(values: Array, index: int) -> Array:
    if not index:
        return values
    swapped = values.copy()
    swapped[values == index], swapped[values == 0] = 0, index
    return swapped


def _refusal(cause: str) -> ImageError:
    return ImageError(
        cause + ", and --per-label needs labels", "read it without --per-label", "--per-label"
    )
