"""How a file stores its item. It stays with the worker, which names labels and writes by it."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.bits import Bits, unpack
from gpucurve.core.pixels import Rule
from gpucurve.formats.items import PLAIN_IMAGE, Layout
from gpucurve.formats.picture import Form, Picture
from gpucurve.reading import rules
from gpucurve.reading.labels import background_of, swapped
from gpucurve.reading.masks import Reading
from gpucurve.reading.options import ReadingOptions
from gpucurve.reading.stated import Stated
from gpucurve.reading.tones import BLACK_AND_WHITE, BLACK_ON_WHITE, Tones, samples_of, tones_of


class Original(NamedTuple):
    # What rows call its reading.
    reading: str
    form: Form
    layout: Layout = PLAIN_IMAGE
    # Of a mask: the value of its foreground, if that has just one.
    label: float | str | None = None
    # Of a mask: the values in which to write it back.
    tones: Tones = BLACK_AND_WHITE
    # Of a label map: the palette index that has changed places with 0.
    background: int = 0
    # Of a label map: its labels are 0xRRGGBB.
    as_colours: bool = False
    ignore: tuple[float | str, ...] = ()
    # (pixels, channels): the samples of its void in reading order, or one pixel for all of it.
    void: Array | None = None
    # Where the void is, if an output is to have it again.
    void_at: Bits | None = None
    keeps_void: bool = False

    @property
    def png_bits(self) -> int:
        """1 or 8 if a mask goes back into a grey PNG of white on black, and otherwise 0."""
        is_plain = self.layout.is_plain_image and self.void_at is None and not self.ignore
        return self.tones.png_bits if is_plain else 0

    def in_tones(self, own: Tones | None, options: ReadingOptions) -> Original:
        """With a mask's own values, or with black and white where it has several for a side."""
        # With --label, tiles that hold no other label would otherwise differ from the rest.
        if own and not options.labels and not (own.form.has_alpha and self.layout.ndim == 3):
            return self._replace(tones=own, keeps_void=True)
        tones = BLACK_ON_WHITE if options.foreground == "dark" else BLACK_AND_WHITE
        return self._replace(tones=tones, ignore=(), void=None, keeps_void=False)

    @property
    def renames_labels(self) -> bool:
        return self.as_colours or self.background != 0

    def names(self, labels: Array) -> list[int | str]:
        """What rows call these labels: the file's own values."""
        if self.as_colours:
            return [f"#{label:06x}" for label in labels.tolist()]
        return [0 if label == self.background else label for label in labels.tolist()]

    def stored(self, labels: Array) -> Array:
        """The file's own samples for computed labels, with the channels as a last axis."""
        if self.as_colours:
            return labels.astype(">u4")[..., None].view(np.uint8)[..., 1:]
        return swapped(labels, self.background)[..., None]

    def with_void(self, samples: Array) -> Array:
        """With the file's own void where it was."""
        if self.void_at is None or self.void is None:
            return samples
        samples = samples.astype(self.form.dtype)
        samples[unpack(self.void_at)] = self.void[:, : samples.shape[-1]]
        return samples

    def stated(self, name: str, off: tuple[float, ...]) -> dict[str, str]:
        """What an output's mark must say to be read back rightly."""
        return {"read_as": Stated(name, off, self.ignore).text()}


# For an item that was not read from an image, such as one drawn from polygons.
PLAIN = Original("", BLACK_AND_WHITE.form)


@lru_cache(maxsize=4096)
def original_of(
    reading: Reading, form: Form, options: ReadingOptions, as_labels: bool, keeps_values: bool
) -> Original:
    """As far as a census tells: its void is known only if that can have just one value."""
    rule, original = reading.rule, Original(reading.rule.name, form)
    if keeps_values:
        ignore = rules.ignored_in(form, options)
        original = original._replace(ignore=ignore, void=_only_void(form, rule), keeps_void=True)
    if as_labels:
        return original._replace(background=background_of(form, rule), as_colours=form.is_colour)
    label, tones = options.labels[0] if len(options.labels) == 1 else None, None
    pixels = np.array(reading.tones, form.dtype)
    if pixels.ndim == 2 and pixels.shape[1] == form.channels:
        if rule.name in ("light", "index", "nonzero", "labels"):
            label = _label_of(form, pixels, rule)
        tones = tones_of(form, pixels, rule) if keeps_values else None
    original = original._replace(label=label)
    return original.in_tones(tones, options) if keeps_values else original


def void_samples(picture: Picture, void: Array) -> Array:
    """For `Original.void`."""
    samples = samples_of(picture)[void.ravel()]
    # Void may be NaN, which equals nothing.
    is_uniform = (samples.view(np.uint8) == samples[:1].view(np.uint8)).all()
    return samples[:1] if is_uniform else samples


def _label_of(form: Form, pixels: Array, rule: Rule) -> float | str | None:
    picture = Picture(pixels[None, :, :3] if form.is_colour else pixels[None, :, 0], form.white)
    on = rule.apply(picture.samples, pixels[None, :, -1] if form.has_alpha else None)[0]
    if on.sum() != 1 or (form.is_colour and form.dtype != "uint8"):
        return None
    value: float = picture.values[on].item()
    if form.is_colour:
        return f"#{value:06x}"
    return int(value) if value % 1 == 0 else value


def _only_void(form: Form, rule: Rule) -> Array | None:
    if len(rule.void) != 1 or form.has_alpha or form.dtype not in ("uint8", "uint16"):
        return None
    low, high = np.array(rule.void[0][: form.channels]).T
    is_stored = (low == high) & (low % 1 == 0) & (low >= 0) & (low <= (form.white or 0))
    return low[None].astype(form.dtype) if is_stored.all() else None
