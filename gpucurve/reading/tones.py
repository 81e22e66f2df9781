"""A mask's own values for off, on and void, so that a changed mask can be written in them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpucurve.arrays import Array
from gpucurve.formats.picture import Form, Picture
from gpucurve.pixels import Rule

# One pixel's stored samples, alpha last.
Tone = tuple[float, ...]
# The readings that merge several labels without being asked to.
MERGING = ("labels", "index")


class Tones(NamedTuple):
    form: Form
    off: Tone
    on: Tone
    void: Tone | None = None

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
        return cls(form, off, on_tone or (white if off == black else black), void_tone)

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
        return is_plain and sum(self.off) < sum(self.on)

    def paint(self, on: Array, void: Array | None) -> Array:
        """The samples for bool masks, with the channels as a last axis."""
        # Looking them up in a table would take eight bytes a pixel for the indices.
        off_tone, on_tone = np.array([self.off, self.on], self.form.dtype)
        samples: Array
        if off_tone.any() or off_tone.dtype.kind == "f":
            samples = np.where(on[..., None], on_tone, off_tone)
        else:
            samples = np.multiply(on.view(np.uint8)[..., None], on_tone, dtype=on_tone.dtype)
        if void is not None and self.void is not None:
            samples[void] = self.void
        return samples


BLACK_AND_WHITE = Tones(Form("uint8", 255), (0,), (255,))
