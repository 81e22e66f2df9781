"""Find a file's own values for off, on and void, in which its outputs are written."""

from functools import lru_cache

import numpy as np

from gpucurve.batch.original import Original, Tones
from gpucurve.core.arrays import Array
from gpucurve.core.pixels import Rule
from gpucurve.formats.picture import Form, Picture
from gpucurve.reading import rules
from gpucurve.reading.images import Reading
from gpucurve.reading.options import ReadingOptions
from gpucurve.reading.rules import Tone
from gpucurve.sources.labels import background_of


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
    return int(value) if value % 1 == 0 else float(f"{value:.7g}")


def _only_void(form: Form, rule: Rule) -> Array | None:
    if len(rule.void) != 1 or form.has_alpha or form.dtype not in ("uint8", "uint16"):
        return None
    low, high = np.array(rule.void[0][: form.channels]).T
    is_stored = (low == high) & (low % 1 == 0) & (low >= 0) & (low <= (form.white or 0))
    return low[None].astype(form.dtype) if is_stored.all() else None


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


def tones_beside_void(picture: Picture, rule: Rule, options: ReadingOptions) -> Tones | None:
    """Black and white in the file's own type, so that a mask which was cut can keep its void.

    Where either is void, the next free value takes its place. None if there is no void to keep.
    """
    form = picture.form
    is_declared = rule.void and (rules.ignored_in(form, options) or form.nodata)
    has_nan = picture.samples.dtype.kind == "f" and np.isnan(picture.samples.min())
    if not (is_declared or has_nan) or form.palette or form.has_alpha or options.name_the_values:
        return None
    white = form.white or 1
    greys = (
        (value,) * form.channels for value in dict.fromkeys([0, white, *range(len(rule.void) + 2)])
    )
    dark, light = sorted([grey for grey in greys if not rules.holds(rule.void, form, grey)][:2])
    return Tones(form, light, dark) if options.foreground == "dark" else Tones(form, dark, light)


def samples_of(picture: Picture) -> Array:
    """(pixels, channels), alpha last."""
    samples = picture.samples
    if picture.form.has_alpha:
        assert picture.alpha is not None
        samples = np.dstack([samples, picture.alpha])
    return samples.reshape(-1, picture.form.channels)
