"""A mask's own values for off and on, so that a changed mask can be written in them."""

from typing import NamedTuple

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.pixels import Rule
from gpucurve.formats.picture import Form, Picture
from gpucurve.reading.rules import Tone


class Tones(NamedTuple):
    form: Form
    off: Tone
    on: Tone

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

    def in_whole_bytes(self) -> "Tones":
        """Greys of 1, 2 or 4 bits as 8, so that white stays white."""
        if self.form.dtype != "uint8" or self.form.white not in (1, 3, 15):
            return self
        factor = 255 // self.form.white
        off, on = (tuple(factor * sample for sample in tone) for tone in (self.off, self.on))
        return Tones(self.form._replace(white=255), off, on)


BLACK_AND_WHITE = Tones(Form("uint8", 255), (0,), (255,))
BLACK_ON_WHITE = Tones(Form("uint8", 255), (255,), (0,))


def tones_of(form: Form, pixels: Array, rule: Rule) -> Tones | None:
    """From (pixels, channels) samples. None if off or on has several values."""
    samples = pixels[None, :, :3] if form.is_colour else pixels[None, :, 0]
    on, void = rule.apply(samples, pixels[None, :, -1] if form.has_alpha else None)
    found: list[Tone | None] = []
    for side in (~on if void is None else ~on & ~void, on):
        chosen = pixels[side[0]]
        if form.lossy or (chosen != chosen[:1]).any():
            return None
        found.append(tuple(chosen[0].tolist()) if len(chosen) else None)
    off, on_tone = found
    # A file that was on all over shows no background, and an empty one needs no foreground.
    black, white = (0,) * form.channels, (form.white or 1,) * form.channels
    if off is None:
        off = white if on_tone == black else black
    return Tones(form, off, on_tone or (white if off == black else black))


def tones_of_picture(picture: Picture, rule: Rule) -> Tones | None:
    pixels = samples_of(picture)
    # One pixel of each run shows all that there is.
    differs = np.ones(len(pixels), bool)
    differs[1:] = (pixels[1:] != pixels[:-1]).any(axis=1)
    return tones_of(picture.form, pixels[differs], rule)


def samples_of(picture: Picture) -> Array:
    """(pixels, channels), alpha last."""
    samples = picture.samples
    if picture.form.has_alpha:
        assert picture.alpha is not None
        samples = np.dstack([samples, picture.alpha])
    return samples.reshape(-1, picture.form.channels)
