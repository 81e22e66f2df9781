"""Find a file's own values for off, on and void, in which its outputs are written."""

from functools import lru_cache

import numpy as np

from gpucurve.batch.original import Original, Tones
from gpucurve.core.arrays import Array
from gpucurve.core.bits import Bits, unpack
from gpucurve.core.pixels import Rule
from gpucurve.formats.picture import Form, Picture
from gpucurve.reading import rules
from gpucurve.reading.images import Reading
from gpucurve.reading.options import ReadingOptions


@lru_cache(maxsize=4096)
def original_of(
    reading: Reading, form: Form, options: ReadingOptions, as_labels: bool, keeps_values: bool
) -> Original:
    """Without seeing the pixels, so the void's samples are known only if it has one value."""
    rule = reading.rule
    original = Original(rule.name, form, few_values=reading.tones, may_be_soft=reading.may_be_soft)
    if keeps_values:
        ignore = rules.ignored_in(form, options)
        original = original._replace(ignore=ignore, void=_only_void(form, rule), keeps_void=True)
    if reading.is_label_map:
        original = original._replace(background=background_of(form, rule))
    if as_labels:
        return original._replace(as_colours=form.is_colour)
    label, tones = options.labels[0] if len(options.labels) == 1 else None, None
    pixels = np.array(reading.tones, form.dtype)
    if pixels.ndim == 2 and pixels.shape[1] == form.channels:
        off, on = _off_and_on(form, pixels, rule)
        if rule.name in ("light", "index", "nonzero", "labels"):
            label = _label_of(form, on)
        tones = _tones_of(form, off, on, options)
    original = original._replace(label=label)
    return original.in_tones(tones, options) if keeps_values else original


def keeps_every_value(rule: Rule) -> bool:
    return rule == rules.nonzero(rule.name)


def background_of(form: Form, rule: Rule) -> int:
    """The palette index that stands for 0, which is the first that is neither on nor void."""
    if not form.palette or keeps_every_value(rule):
        return 0
    on, void = rule.apply(np.arange(256, dtype=np.uint8)[None])
    return int((on if void is None else on | void).argmin())


def void_samples(picture: Picture, void: Bits) -> Array:
    """For `Original.void`."""
    samples = _samples_of(picture)[unpack(void).ravel()]
    # Void may be NaN, which equals nothing.
    is_uniform = (samples.view(np.uint8) == samples[:1].view(np.uint8)).all()
    return samples[:1] if is_uniform else samples


def _off_and_on(form: Form, pixels: Array, rule: Rule) -> tuple[Array, Array]:
    """Those of (pixels, channels) samples that are off, and those that are on. Void is neither."""
    samples = pixels[None, :, :3] if form.is_colour else pixels[None, :, 0]
    on, void = rule.apply(samples, pixels[None, :, -1] if form.has_alpha else None)
    off = ~on if void is None else ~on & ~void
    return pixels[off[0]], pixels[on[0]]


def _label_of(form: Form, on: Array) -> float | str | None:
    """What rows call the foreground, if these different pixels are just one."""
    if len(on) != 1:
        return None
    if form.is_colour:
        return "#" + on[0, :3].tobytes().hex() if form.dtype == "uint8" else None
    value: float = on[0, 0].item()
    return int(value) if value % 1 == 0 else float(f"{value:.7g}")


def _only_void(form: Form, rule: Rule) -> Array | None:
    if len(rule.void) != 1 or form.has_alpha or form.dtype not in ("uint8", "uint16"):
        return None
    low, high = np.array(rule.void[0][: form.channels]).T
    is_stored = (low == high) & (low % 1 == 0) & (low >= 0) & (low <= (form.white or 0))
    return low[None].astype(form.dtype) if is_stored.all() else None


def _tones_of(
    form: Form, off_pixels: Array, on_pixels: Array, options: ReadingOptions
) -> Tones | None:
    """None if either side has several values."""
    sides = off_pixels, on_pixels
    # With --label, tiles that hold no other label would otherwise differ from the rest.
    if options.labels or form.lossy or any((side != side[:1]).any() for side in sides):
        return None
    off, on = (tuple(side[:1].ravel().tolist()) for side in sides)
    # A file that was on all over shows no background, and an empty one needs no foreground.
    black, white = (0,) * form.channels, (form.white or 1,) * form.channels
    off = off or (white if on == black else black)
    return Tones(form, off, on or (white if off == black else black), are_own=True)


def tones_of_picture(picture: Picture, rule: Rule, options: ReadingOptions) -> Tones | None:
    pixels = _samples_of(picture)
    # One pixel of each run shows all that there is.
    differs = np.ones(len(pixels), bool)
    differs[1:] = (pixels[1:] != pixels[:-1]).any(axis=1)
    return _tones_of(picture.form, *_off_and_on(picture.form, pixels[differs], rule), options)


def tones_to_keep_void(picture: Picture, rule: Rule, options: ReadingOptions) -> Tones | None:
    """In the file's own type, so that a cut or picked mask can keep its void.

    They are black, and the first --label or else white. Where black or white is void, the next free
    value takes its place. None if there is no void to keep.
    """
    form = picture.form
    is_declared = rule.void and (rules.ignored_in(form, options) or form.nodata)
    has_nan = picture.samples.dtype.kind == "f" and np.isnan(picture.samples.min())
    if not (is_declared or has_nan):
        return None
    form = form._replace(has_alpha=False, opacity=b"")
    void = rules.void_of(form, options)
    values = [0, form.white or 1, *range(256 if form.palette else len(void) + 2)]
    greys = [(value,) * form.channels for value in dict.fromkeys(values)]
    free = [grey for grey in greys if not rules.holds(void, form, grey)]
    # A palette may lack black or white, and gives its darkest and brightest entry.
    ends = rules.darker_first(form, free if form.palette else free[:2])
    dark, light = ends[0], ends[-1]
    # White might be another class's number. But NaN may be missing from a file's neighbours, which
    # then become black and white.
    if is_declared and (label := _first_label(form, options)) and label != dark:
        return Tones(form, dark, label, are_own=len(options.labels) == 1)
    return Tones(form, light, dark) if rule.name.startswith("dark") else Tones(form, dark, light)


def _first_label(form: Form, options: ReadingOptions) -> rules.Tone | None:
    """If it is a positive grey or index that the file can hold."""
    label = options.labels[0] if options.labels else 0
    if isinstance(label, str) or label <= 0 or form.is_colour:
        return None
    return (label,) if np.array(label).astype(form.dtype) == label else None


def _samples_of(picture: Picture) -> Array:
    """(pixels, channels), alpha last."""
    samples = picture.samples
    if picture.form.has_alpha:
        assert picture.alpha is not None
        samples = np.dstack([samples, picture.alpha])
    return samples.reshape(-1, picture.form.channels)
