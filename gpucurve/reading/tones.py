"""A mask's own values for off, on and void, so that a changed mask can be written in them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.pixels import Rule
from gpucurve.formats.picture import Form, Picture

# One pixel's stored samples, alpha last.
Tone = tuple[float, ...]
# The readings that merge several labels without being asked to.
MERGING = ("labels", "index")


class Tones(NamedTuple):
    form: Form
    off: Tone
    on: Tone
    void: Tone | None = None
    is_dark: bool = False

    @classmethod
    def of(cls, form: Form, pixels: Array, rule: Rule) -> Tones | None:
        """From (pixels, channels) samples. None if off, on or void has several values."""
        samples = pixels[None, :, :3] if form.is_colour else pixels[None, :, 0]
        on, void = rule.apply(samples, pixels[None, :, -1] if form.has_alpha else None)
        void = np.zeros_like(on) if void is None else void
        found: list[Tone | None] = []
        for side in (~on & ~void, on, void):
            chosen = pixels[side[0]]
            # Void may be NaN, which equals nothing.
            if side is not void and (chosen != chosen[:1]).any():
                return None
            found.append(tuple(chosen[0].tolist()) if len(chosen) else None)
        if form.lossy:
            return None
        off, on_tone, void_tone = found
        # A file that was on all over shows no background, and an empty one needs no foreground.
        black, white = (0,) * form.channels, (form.white or 1,) * form.channels
        if off is None:
            off = white if on_tone == black else black
        on_tone = on_tone or (white if off == black else black)
        return cls(form, off, on_tone, void_tone, rule.name.startswith("dark"))

    @classmethod
    def of_picture(cls, picture: Picture, rule: Rule) -> Tones | None:
        planes = [picture.samples]
        if picture.form.has_alpha:
            assert picture.alpha is not None
            planes.append(picture.alpha)
        pixels = np.dstack(planes).reshape(-1, picture.form.channels)
        # One pixel of each run shows all that there is.
        differs = np.ones(len(pixels), bool)
        differs[1:] = (pixels[1:] != pixels[:-1]).any(axis=1)
        return cls.of(picture.form, pixels[differs], rule)

    @property
    def is_white_on_black(self) -> bool:
        """As gpucurve's own masks are."""
        is_plain = not (self.form.palette or self.form.has_alpha or self.void)
        return is_plain and not any(self.off)

    def in_whole_bytes(self) -> Tones:
        """Greys of 1, 2 or 4 bits as 8, so that white stays white."""
        if self.form.dtype != "uint8" or self.form.white not in (1, 3, 15):
            return self
        factor = 255 // self.form.white

        def scaled(tone: Tone) -> Tone:
            return tuple(factor * sample for sample in tone)

        void = None if self.void is None else scaled(self.void)
        form = self.form._replace(white=255)
        return self._replace(form=form, off=scaled(self.off), on=scaled(self.on), void=void)

    def paint(self, on: Array, void: Array | None) -> Array:
        """The samples for bool masks, with the channels as a last axis."""
        # Looking them up in a table would take eight bytes a pixel for the indices.
        off_tone, on_tone = np.array(self.off, self.form.dtype), np.array(self.on, self.form.dtype)
        if off_tone.any() or off_tone.dtype.kind == "f":
            samples = np.where(on[..., None], on_tone, off_tone)
        else:
            samples = np.multiply(on.view(np.uint8)[..., None], on_tone, dtype=on_tone.dtype)
        if void is not None and self.void is not None:
            samples[void] = self.void
        return samples


BLACK_AND_WHITE = Tones(Form("uint8", 255), (0,), (255,))
BLACK_ON_WHITE = Tones(Form("uint8", 255), (255,), (0,), is_dark=True)
# It looks the same, but says which side is on: a palette that has a hue, and white at index 0, is
# read by index. The red is never used.
_PAPER_INK_AND_RED = bytes([255, 255, 255, 0, 0, 0, 255, 0, 0])
INK_ON_PAPER = Tones(Form("uint8", 255, palette=_PAPER_INK_AND_RED), (0,), (1,), is_dark=True)
