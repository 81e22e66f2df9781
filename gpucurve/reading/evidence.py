"""What a close look at one file shows. A folder's reading is chosen from a sample of these."""

from dataclasses import dataclass, replace

import numpy as np

from gpucurve.arrays import Array
from gpucurve.backends.cpu import CpuBackend
from gpucurve.bits import Bits, unpack
from gpucurve.formats.picture import Form, Picture, bands
from gpucurve.operations.enclosing import are_thin
from gpucurve.pixels import Box, Census, Rule
from gpucurve.reading import drawings, rules
from gpucurve.reading.census import SMALL, Facts, Profile, Tone, census_of, facts_of, states_scale
from gpucurve.reading.kinds import Kind, classify, telling_rows
from gpucurve.reading.options import ReadingOptions
from gpucurve.reading.rules import BLACK, Colour, colour_of, luma


@dataclass(kw_only=True)
class Evidence:
    """Of the pixels that are not void. For a file that shows by alpha, it is of the alpha."""

    form: Form
    facts: Facts
    # The file's profile with its void, as a decoder sees it. None for one or two values.
    profile: Profile | None
    kind: Kind
    by_alpha: bool = False
    # Full scale, or 0 where nothing says.
    scale: float = 0
    darkest: Colour = BLACK
    brightest: Colour = BLACK
    # The least and the greatest sample of any colour channel.
    reach: tuple[float, float] = (0, 0)
    # Some sample, which may be an index, is 0.
    has_zero: bool = False
    # The usual luma of the darker and of the brighter pixels, which JPEG's ringing does not move.
    ends: tuple[float, float] = (0, 0)
    # It holds a value from 64 to 254 or above 255. Or it does not, but holds 255 and small labels.
    has_large_labels: bool = False
    has_stray_255: bool = False
    # The shares of all pixels and of the border that are white.
    white: float = 0
    white_border: float = 0
    is_drawing: bool = False
    has_thin_ink: bool = False
    # Soft strokes enclose more than they cover at a quarter, and lose half of that at a half.
    is_outline: bool = False
    breaks_at_half: bool = False
    # What its transparency leaves to be seen is a mask in itself.
    shows_a_mask: bool = False


def facts_of_picture(picture: Picture) -> tuple[Census, Facts]:
    census = census_of(picture)
    return census, facts_of(picture.form, census)[0][0]


def look_at(picture: Picture, census: Census, facts: Facts, options: ReadingOptions) -> Evidence:
    is_asked = options.foreground == "alpha" and picture.alpha is not None
    if is_asked or (options.foreground == "auto" and facts.clear):
        assert picture.alpha is not None
        alpha = Picture(picture.alpha, picture.white)
        plain = ReadingOptions("light", repairs=options.repairs, for_segment=options.for_segment)
        evidence = look_at(alpha, *facts_of_picture(alpha), plain)
        evidence.form, evidence.facts, evidence.by_alpha = picture.form, facts, True
        evidence.profile, evidence.shows_a_mask = None, shows_a_mask(picture, facts)
        return evidence

    whole, profile, void = picture, None if facts.tones else facts.profile, None
    form, boxes = picture.form, rules.void_of(picture.form, options)
    if boxes or picture.samples.dtype.kind == "f":
        void = rules.apply(Rule("", (), void=boxes), picture)[1]
    if void is not None:
        picture = without_void(picture, void)
    if void is not None or (facts.partly_clear and form.has_alpha):
        census, seen = facts_of_picture(replace(picture, alpha=None))
        facts = facts._replace(tones=seen.tones, profile=seen.profile)
    colours = 3 if picture.is_colour else 1
    reach = census.lowest[0, :colours].min().item(), census.highest[0, :colours].max().item()
    evidence = Evidence(form=form, facts=facts, profile=profile, kind=Kind.BLANK, reach=reach)
    evidence.scale = full_scale(form, *reach)
    evidence.has_zero = reach[0] == 0
    evidence.has_large_labels = reach[1] >= SMALL and reach[1] != 255

    if facts.tones:
        tones = shown_tones(form, facts.tones, options)
        if not tones:
            return evidence
        evidence.darkest, evidence.brightest = colour_of(form, tones[0]), colour_of(form, tones[-1])
        if len(tones) == 1:
            return evidence
        evidence.kind = Kind.TWO_VALUES
        white = rules.opposite(other_than(form, tones[1]), "")
    else:
        white = _look_at_values(picture, evidence, options)
        evidence.has_large_labels |= reach[1] == 255 and not facts.profile.stray
    whites = rules.apply(white._replace(void=boxes), whole)[0]
    _look_at_sides(whites, void, evidence, options)
    if evidence.kind is Kind.SOFT and options.for_segment:
        _look_at_strokes(picture, evidence, options)
    return evidence


def full_scale(form: Form, lowest: float, highest: float) -> float:
    if form.white and states_scale(form):
        return form.white
    if lowest < 0 or highest > 255:
        return 0
    return 1.0 if highest < 2 else 255


def shown_tones(form: Form, tones: tuple[Tone, ...], options: ReadingOptions) -> list[Tone]:
    """The different greys, indices or colours that are not void, the darker first."""
    void = rules.void_of(form, options)
    kept = {
        tone[: 3 if form.is_colour else 1] for tone in tones if not rules.holds(void, form, tone)
    }
    return sorted(kept, key=lambda tone: (luma(colour_of(form, tone)), tone))


def other_than(form: Form, tone: Tone, name: str = "") -> Rule:
    box = rules.near((tone[0], tone[1], tone[2])) if form.is_colour else Box((tone[0],) * 2)
    return Rule(name, (box,), inverted=True)


def shows_a_mask(picture: Picture, facts: Facts) -> bool:
    """Whether the opaque pixels are a picture on black, or in black and white."""
    assert picture.alpha is not None
    if facts.is_bands:
        return False
    step = max(picture.alpha.size // 2**22, 1)
    sample = picture.rows(slice(None, None, step))
    assert sample.alpha is not None
    shown = sample.brightness[sample.alpha >= sample.alpha.max() / 2]
    low, high = shown.min().item(), shown.max().item()
    if low == 0 < high and ((shown == 0).mean() > 1 / 4 or ((shown == 0) | (shown == high)).all()):
        return True
    scale = full_scale(picture.form, low, high)
    black, white = (shown <= scale / 6).mean(), (shown >= scale * 5 / 6).mean()
    return bool(black and white and black + white > 2 / 3)


def without_void(picture: Picture, void: Bits) -> Picture:
    """The picture with its void painted over in its lowest other value."""
    samples = picture.samples.copy()
    lows = []
    for band in bands(samples):
        kept = samples[band][~_rows(void, band)]
        if len(kept):
            lows.append(kept[kept.reshape(len(kept), -1).max(axis=1).argmin()])
    for band in bands(samples):
        samples[band][_rows(void, band)] = min(lows, key=np.max, default=0)
    return replace(picture, samples=samples)


def _rows(bits: Bits, band: slice) -> Array:
    rows: Array = unpack(Bits(bits.words[:, band], bits.width))[0]
    return rows


def _look_at_values(picture: Picture, evidence: Evidence, options: ReadingOptions) -> Rule:
    """Fill in what three values or more show, and give the rule for what is white."""
    form, sample = picture.form, telling_rows(picture)
    plane, colours = sample.brightness.ravel(), sample.rgb().reshape(sample.brightness.size, -1)
    if not np.isfinite(plane).all():
        evidence.kind = Kind.PHOTOGRAPH
        return rules.constant(False, "")
    darkest, brightest = (
        np.resize(colours[at], 3).tolist() for at in (plane.argmin(), plane.argmax())
    )
    evidence.darkest, evidence.brightest = tuple(darkest), tuple(brightest)
    if form.palette:
        evidence.reach = colours.min().item(), colours.max().item()
    is_bright = plane > (luma(evidence.darkest) + luma(evidence.brightest)) / 2
    if is_bright.any() and not is_bright.all():
        evidence.ends = float(np.median(plane[~is_bright])), float(np.median(plane[is_bright]))
    has_white = evidence.scale and min(evidence.brightest) > evidence.scale * 3 / 4
    on_white = bool((has_white or options.foreground == "dark") and is_bright.mean() > 1 / 2)
    evidence.kind = classify(sample, evidence.scale, on_white)
    if evidence.facts.profile.stray:
        values = sample.samples
        evidence.has_stray_255 = bool(0 < values[values != 255].max() < SMALL)
    if not has_white:
        return rules.constant(False, "")
    if evidence.kind in (Kind.LABELS, Kind.EITHER):
        return rules.opposite(rules.all_but(form, evidence.brightest, ""), "")
    return rules.opposite(rules.any_channel_up_to(form, evidence.scale * 3 / 4), "")


def _look_at_sides(
    whites: Bits, void: Bits | None, evidence: Evidence, options: ReadingOptions
) -> None:
    backend = CpuBackend(use_numba=False)
    overall, on_border = drawings.shares(backend, whites)
    evidence.white, evidence.white_border = float(overall[0]), float(on_border[0])
    may_be_dark = options.foreground != "light" and options.threshold is None
    if may_be_dark and drawings.are_paper(overall, on_border)[0]:
        ink = ~whites if void is None else ~(whites | void)
        evidence.is_drawing = bool(drawings.are_outlines(backend, ink, options.repairs)[0])
        evidence.has_thin_ink = bool(are_thin(backend, ink)[0])
        if evidence.is_drawing and evidence.kind in (Kind.PHOTOGRAPH, Kind.FAINT):
            evidence.kind = Kind.SOFT


def _look_at_strokes(picture: Picture, evidence: Evidence, options: ReadingOptions) -> None:
    backend, scale = CpuBackend(use_numba=False), evidence.scale
    if options.foreground == "dark":
        cuts = [rules.any_channel_up_to(picture.form, scale * share) for share in (3 / 4, 1 / 2)]
    else:
        cuts = [rules.any_channel_above(picture.form, scale * share) for share in (1 / 4, 1 / 2)]
    quarter, half = (rules.apply(cut, picture)[0] for cut in cuts)
    inside = drawings.enclosed(backend, quarter, options.repairs)[0]
    evidence.is_outline = bool(inside > backend.area(quarter)[0])
    if evidence.is_outline:
        left = drawings.enclosed(backend, half, options.repairs)[0]
        evidence.breaks_at_half = bool(left < inside * 0.9)
