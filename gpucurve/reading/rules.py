"""The rules that a reading is made of, and the mask that a rule gives.

A rule for a palette is first written for its colours. `on_indices` then puts it on stored samples.
"""

import json
import math
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.bits import Bits, pack, unpack
from gpucurve.core.errors import ImageError
from gpucurve.core.pixels import LUMA, Box, Rule
from gpucurve.formats.picture import Form, Picture, bands
from gpucurve.reading.options import ReadingOptions

# The colour of void in Pascal VOC, and in the many data sets that took its palette.
CREAM = "#e0e0c0"
BLACK = (0, 0, 0)
MOST_LISTED = 10
INVERTED_RAMP = bytes(grey for grey in range(255, -1, -1) for _ in range(3))
# Red, green and blue, on the file's own scale.
Colour = tuple[float, float, float]
# One pixel's stored samples, alpha last.
Tone = tuple[float, ...]


class Stated(NamedTuple):
    """What an output's mark says about reading it, so that it needs no option and no guess."""

    # "light" or "dark" for a mask, or "labels".
    name: str
    # The stored samples of the background.
    off: Tone
    ignore: tuple[float | str, ...]


@lru_cache
def stated_in(form: Form) -> Stated | None:
    """None if the file has no mark, or one that this version cannot read."""
    try:
        name, off, ignore = json.loads(form.read_as)
        return Stated(str(name), tuple(map(float, off)), tuple(ignore))
    except (ValueError, TypeError):
        return None


def mark_to_follow(form: Form, options: ReadingOptions) -> Stated | None:
    """An output is read as its mark says, unless the options ask for something else."""
    stated = stated_in(form) if options.automatic else None
    return None if stated and options.per_label and stated.name != "labels" else stated


def palette_style(form: Form) -> str:
    """Whether the palette says that index 0 is the background, although it is white."""
    if form.palette == INVERTED_RAMP:
        return "inverted ramp"
    has_hues = not form.palette[0::3] == form.palette[1::3] == form.palette[2::3]
    return "hues on white" if has_hues and form.palette.startswith(b"\xff\xff\xff") else ""


def apply(rule: Rule, picture: Picture) -> tuple[Bits, Bits | None]:
    """What is on, and what is void if anything is."""
    on, void = [], []
    alpha = picture.alpha if picture.form.has_alpha else None
    for band in bands(picture.samples):
        is_on, is_void = rule.apply(picture.samples[band], None if alpha is None else alpha[band])
        on.append(pack(is_on[None]).words)
        void.append(np.zeros_like(on[-1]) if is_void is None else pack(is_void[None]).words)
    width = picture.samples.shape[1]
    has_void = any(words.any() for words in void)
    return Bits(np.hstack(on), width), Bits(np.hstack(void), width) if has_void else None


def colour_of(form: Form, tone: Tone) -> Colour:
    if form.palette:
        red, green, blue = form.palette[3 * int(tone[0]) : 3 * int(tone[0]) + 3]
        return red, green, blue
    return (tone[0], tone[1], tone[2]) if form.is_colour else (tone[0], tone[0], tone[0])


def luma(colour: Colour) -> float:
    return sum(weight * value for weight, value in zip(LUMA, colour, strict=True)) / 1000


def as_stored(dtype: str, value: float) -> float:
    """As NumPy compares: a 0.6 that is stored in 32 bits equals 0.6, and is not above it."""
    if dtype not in ("float16", "float32") or abs(value) > float(np.finfo(dtype).max):
        return value
    return float(np.dtype(dtype).type(value))


def cut(form: Form, level: float, is_dark: bool, by_luma: bool = False) -> Rule:
    """Above a level, or at or below it. In any channel, so that blue counts as yellow does."""
    by_luma = by_luma and (form.is_colour or bool(form.palette))
    edge = round(level * 1000, 6) if by_luma else as_stored(form.dtype, level)
    off = (math.nextafter(edge, math.inf), math.inf) if is_dark else (-math.inf, edge)
    name = f"dark<={level:.15g}" if is_dark else f"light>{level:.15g}"
    box = Box(weighted=off) if by_luma else Box(off, off, off)
    return on_indices(form, Rule(name, (box,), inverted=True))


def alpha_above(form: Form, level: float) -> Rule:
    box = Box(alpha=(-math.inf, level))
    return on_indices(form, Rule(f"alpha>{level:.15g}", (box,), inverted=True))


def all_but(form: Form, colour: Colour, name: str) -> Rule:
    return on_indices(form, other_than(colour, name))


def nonzero(name: str) -> Rule:
    """Of stored values, and so of a palette's indices."""
    return other_than(BLACK, name)


def other_than(tone: Tone, name: str) -> Rule:
    return Rule(name, (Box(*((value, value) for value in tone)),), inverted=True)


def constant(is_on: bool, name: str) -> Rule:
    return Rule(name, (Box(),), inverted=not is_on)


def opposite(rule: Rule, name: str) -> Rule:
    return rule._replace(name=name, inverted=not rule.inverted)


def visible(form: Form, rule: Rule) -> Rule:
    """The same rule, under which no transparent pixel is on."""
    if form.palette:
        is_on = rule.apply(np.arange(256, dtype=np.uint8)[None])[0][0]
        return Rule(rule.name, _ranges(is_on & (form.entries()[:, 3] != 0)))
    if rule.inverted:
        return rule._replace(boxes=(*rule.boxes, Box(alpha=(0, 0))))
    shown = (math.nextafter(0, 1), math.inf)
    return rule._replace(boxes=tuple(box._replace(alpha=shown) for box in rule.boxes))


def on_indices(form: Form, rule: Rule) -> Rule:
    if not form.palette:
        return rule
    entries = form.entries()[None]
    return Rule(rule.name, _ranges(rule.apply(entries[..., :3], entries[..., 3])[0][0]))


def _ranges(chosen: Array) -> tuple[Box, ...]:
    edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).tolist()
    return tuple(
        Box((start, stop - 1)) for start, stop in zip(edges[::2], edges[1::2], strict=True)
    )


def boxes_of(form: Form, value: float | str, tolerance: float = 0) -> tuple[Box, ...]:
    """The pixels that have a value, a palette index, or a colour given as "#rrggbb"."""
    if not isinstance(value, str):
        value = as_stored(form.dtype, value)
        exactly = value, value
        return (Box(exactly) if form.palette else Box(exactly, exactly, exactly),)
    scale = (form.white or 255) / 255
    colour = [round(each * scale, 9) for each in bytes.fromhex(value[1:])]
    box = Box(*((each - tolerance * scale, each + tolerance * scale) for each in colour))
    if form.is_colour or form.palette:
        return on_indices(form, Rule("", (box,))).boxes
    # A grey must be near all three channels.
    low, high = max(ends[0] for ends in box[:3]), min(ends[1] for ends in box[:3])
    return (Box((low, high)),) if low <= high else ()


def ignored_in(form: Form, options: ReadingOptions) -> tuple[float | str, ...]:
    """What the user ignores, and what was ignored when gpucurve wrote the file."""
    stated = stated_in(form)
    earlier = stated.ignore if stated else ()
    if ("none",) in (options.ignore, earlier):
        return options.ignore or earlier
    return tuple(dict.fromkeys((*options.ignore, *earlier)))


def void_of(form: Form, options: ReadingOptions, is_flat: bool = True) -> tuple[Box, ...]:
    """Cream is void only among flat colours, as a soft edge can pass through it by chance."""
    ignored = ignored_in(form, options)
    if ignored == ("none",):
        return ()
    void = tuple(box for value in ignored for box in boxes_of(form, value))
    # A nodata of 0 is the background, which `compare` must not leave out.
    if form.nodata:
        void += boxes_of(form, form.nodata)
    if is_flat and not form.lossy:
        void += boxes_of(form, CREAM)
    return void


def holds(boxes: tuple[Box, ...], form: Form, tone: Tone) -> bool:
    """Whether one pixel's grey, index or colour lies in any of the boxes."""
    samples = tone[: 3 if form.is_colour else 1]
    return any(
        all(low <= value <= high for value, (low, high) in zip(samples, box, strict=False))
        for box in boxes
    )


def shown_tones(form: Form, tones: tuple[Tone, ...], options: ReadingOptions) -> list[Tone]:
    """The different greys, indices or colours that are not void, the darker first."""
    void, colours = void_of(form, options), 3 if form.is_colour else 1
    return darker_first(form, {tone[:colours] for tone in tones if not holds(void, form, tone)})


def darker_first(form: Form, tones: Iterable[Tone]) -> list[Tone]:
    return sorted(tones, key=lambda tone: (luma(colour_of(form, tone)), tone))


def void_pixels(picture: Picture, options: ReadingOptions) -> Array | None:
    """(height, width) bools, or None if no pixel is void."""
    boxes = void_of(picture.form, options)
    if not boxes and picture.samples.dtype.kind != "f":
        return None
    void = apply(Rule("", (), void=boxes), picture)[1]
    return None if void is None else unpack(void)[0]


def listed(pictures: Iterable[Picture]) -> str:
    """The least few of their values, and the greatest, for a message."""
    values: set[float] = set()
    as_colours = False
    for picture in pictures:
        as_colours = picture.is_colour and picture.samples.dtype == np.uint8
        plane = (picture.values if as_colours else picture.samples).ravel()
        # One pixel of each run shows all that there is.
        found = np.sort(np.append(plane[1:][plane[1:] != plane[:-1]], plane[0]))
        # Without repeats or NaN. `np.unique` would add its imports to every run's start.
        found = found[np.append(found[1:] != found[:-1], True) & (found == found)]
        values.update(found[:MOST_LISTED].tolist(), found[-1:].tolist())
    names = [f"#{int(each):06x}" if as_colours else f"{each:.7g}" for each in sorted(values)]
    if len(names) > MOST_LISTED:
        names[MOST_LISTED - 1 : -1] = ["..."]
    return ", ".join(names)


def require_in_scale(form: Form, option: str, level: float) -> None:
    """A value meant for deeper files would silently select nothing."""
    if form.white and level > max(form.white, len(form.palette) // 3 - 1):
        raise ImageError(
            "its values end at {white}, which is below {given}",
            f"pass {option} in the file's own units",
            option,
            white=form.white,
            given=f"{option} {level:.15g}",
        )
