"""How a file stores its item. It stays with the worker, which names labels and writes by it."""

from __future__ import annotations

import json
from typing import NamedTuple

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.bits import Bits, unpack
from gpucurve.formats.picture import Form
from gpucurve.formats.volume import PLAIN_IMAGE, Layout
from gpucurve.reading.options import ReadingOptions
from gpucurve.reading.rules import Stated, Tone


class Tones(NamedTuple):
    """A mask's own values for off and on, so that a changed mask can be written in them."""

    form: Form
    off: Tone
    on: Tone
    # They mean what they did in the input, so its names for them still hold.
    are_own: bool = False

    @property
    def png_bits(self) -> int:
        """1 or 8 if a grey PNG of white on black holds them, and otherwise 0."""
        form = self.form
        if (self.off, self.on) != ((0,), (form.white,)) or form.palette or form.nodata is not None:
            return 0
        return {1: 1, 255: 8}.get(int(form.white or 0), 0)

    def paint(self, on: Array) -> Array:
        """The samples for bool masks, with the channels as a last axis."""
        # Looking them up in a table would take eight bytes a pixel for the indices.
        off_tone, on_tone = np.array(self.off, self.form.dtype), np.array(self.on, self.form.dtype)
        if off_tone.any() or off_tone.dtype.kind == "f":
            return np.where(on[..., None], on_tone, off_tone)
        samples: Array = np.multiply(on.view(np.uint8)[..., None], on_tone, dtype=on_tone.dtype)
        return samples

    def in_whole_bytes(self) -> Tones:
        """Greys of 1, 2 or 4 bits as 8, so that white stays white."""
        if self.form.dtype != "uint8" or self.form.white not in (1, 3, 15):
            return self
        factor = 255 // self.form.white
        off, on = (tuple(factor * sample for sample in tone) for tone in (self.off, self.on))
        return self._replace(form=self.form._replace(white=255), off=off, on=on)


BLACK_AND_WHITE = Tones(Form("uint8", 255), (0,), (255,))
BLACK_ON_WHITE = Tones(Form("uint8", 255), (255,), (0,))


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
    reading_truth: str | None = None
    # For telling a mask from labels: its values if it has at most two, and as in `Reading`.
    few_values: tuple[Tone, ...] = ()
    may_be_soft: bool = False

    def beside_truth(self, truth: Original) -> Original:
        """Of a pair, whose labels the truth names."""
        return truth._replace(reading=self.reading, reading_truth=truth.reading)

    @property
    def png_bits(self) -> int:
        """1 or 8 if a mask goes back into a grey PNG of white on black, and otherwise 0."""
        is_plain = self.layout.is_plain_image and self.void_at is None and not self.ignore
        return self.tones.png_bits if is_plain else 0

    def in_tones(self, own: Tones | None, options: ReadingOptions) -> Original:
        """With a mask's own values, or with black and white where it has several for a side."""
        if own:
            return self._replace(tones=own, keeps_void=True)
        tones = BLACK_ON_WHITE if options.foreground == "dark" else BLACK_AND_WHITE
        return self._replace(tones=tones, ignore=(), void=None, keeps_void=False)

    @property
    def renames_labels(self) -> bool:
        return self.as_colours or self.background != 0

    def names(self, labels: Array) -> list[int | str]:
        """What rows call these labels: the file's own values."""
        if self.as_colours:
            return [each if isinstance(each, str) else f"#{each:06x}" for each in labels.tolist()]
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
        return {"read_as": json.dumps(Stated(name, off, self.ignore), separators=(",", ":"))}


# For an item that was not read from an image, such as one drawn from polygons.
PLAIN = Original("", BLACK_AND_WHITE.form)


def swapped(values: Array, index: int) -> Array:
    """With this palette index and 0 in each other's places."""
    if not index:
        return values
    changed = values.copy()
    changed[values == index], changed[values == 0] = 0, index
    return changed
