"""What a close look at one file shows. A folder's reading is chosen from a sample of these."""

from dataclasses import dataclass, replace

import numpy as np

from gpucurve.backends.cpu import CpuBackend
from gpucurve.core.pixels import Census, Rule
from gpucurve.formats.picture import Form, Picture
from gpucurve.reading import drawings, rules
from gpucurve.reading.census import (
    SMALL,
    Facts,
    census_of,
    facts_of,
    few_tones,
    full_scale,
    reach_of,
)
from gpucurve.reading.kinds import (
    FLAT,
    Kind,
    are_whole,
    classify,
    has_blurred_classes,
    have_cliffs,
    is_one_shape,
    telling_rows,
)
from gpucurve.reading.options import ReadingOptions
from gpucurve.reading.rules import BLACK, Colour, colour_of

# Shares of a larger picture are taken from evenly spaced rows.
COUNTED_PIXELS = 2**20


@dataclass
class Evidence:
    """Of the pixels that are not void. For a file that shows by alpha, it is of the alpha."""

    form: Form
    facts: Facts
    scale: float
    # The least and the greatest stored sample, which may be an index.
    reach: tuple[float, float]
    kind: Kind = Kind.BLANK
    is_all_void: bool = False
    darkest: Colour = BLACK
    brightest: Colour = BLACK
    # Of three values or more: they are whole numbers, stored without loss.
    is_whole: bool = False
    # Its values are flat, as labels are, but belong to one white shape.
    is_one_shape: bool = False
    has_cliffs: bool = False
    has_blurred_classes: bool = False
    has_large_labels: bool = False
    has_stray_255: bool = False
    # The shares of all pixels and of the border that are white.
    white: float = 0
    white_border: float = 0
    # Of a palette of hues with white first: the border's share of black, less that of index 0.
    blacker_border: float = 0
    # Known only for the files of a folder's sample.
    has_hues: bool = False
    is_drawing: bool = False
    # Its soft strokes enclose more than they cover, if they are cut at a quarter.
    is_outline: bool = False
    # Cut at a half, they enclose a tenth less.
    breaks_at_half: bool = False
    by_alpha: bool = False
    # What its transparency leaves to be seen is a mask in itself.
    shows_a_mask: bool = False
    # Some of what it leaves to be seen is black.
    shows_black: bool = False
    # What it leaves to be seen has several flat colours.
    shows_labels: bool = False
    # For messages: some of its values, and the file's name if it was sampled from a folder.
    values: str = ""
    name: str = ""


def look_at(picture: Picture, options: ReadingOptions, census: Census | None = None) -> Evidence:
    """`census` is the picture's, if that has been taken already."""
    form, whole, census = picture.form, picture, census or census_of(picture)
    (facts,) = facts_of(form, census)
    by_alpha = facts.clear if options.foreground == "auto" else options.foreground == "alpha"
    if by_alpha and picture.alpha is not None and not options.per_label:
        plain = replace(options, foreground="light", ignore=("none",))
        evidence = look_at(Picture(picture.alpha, picture.white), plain)
        evidence.form, evidence.facts, evidence.by_alpha = form, facts, True
        sample = _some_rows(picture)
        evidence.shows_a_mask = shows_a_mask(picture, facts)
        evidence.shows_black = bool(np.any(sample.alpha != 0, where=sample.brightness == 0))
        if options.automatic and evidence.kind is Kind.TWO_VALUES and not facts.tones:
            evidence.shows_labels = not evidence.shows_black and _shows_labels(picture, options)
        return evidence

    reach = reach_of(form, census)
    if facts.partly_clear:
        facts = facts._replace(tones=few_tones(picture))
    void = None if facts.tones else rules.void_pixels(picture, options)
    if void is not None:
        # Void is painted over in the darkest other value.
        samples, kept = picture.samples.copy(), ~void
        samples[void] = samples[kept][picture.brightness[kept].argmin()] if kept.any() else 0
        picture = replace(picture, samples=samples)
        reach = samples.min().item(), samples.max().item()
        if shown := few_tones(picture):
            # Two values and a void are a mask.
            facts = facts._replace(tones=shown, has_void=True)
    evidence = Evidence(form, facts, full_scale(form, *reach), reach)
    evidence.has_large_labels = SMALL <= evidence.reach[1] != 255
    evidence.is_all_void = void is not None and bool(void.all())
    if rules.palette_style(form) == "hues on white":
        indices = whole.samples
        border = np.concatenate([indices[0], indices[-1], indices[:, 0], indices[:, -1]])
        is_black = (form.entries()[border, :3] == 0).all(axis=1)
        evidence.blacker_border = float(is_black.mean() - (border == 0).mean())
    if not facts.tones:
        white = _look_at_values(telling_rows(picture), evidence, options)
    else:
        tones = rules.shown_tones(form, facts.tones, options)
        evidence.is_all_void |= not tones
        if tones:
            evidence.darkest = colour_of(form, tones[0])
            evidence.brightest = colour_of(form, tones[-1])
        if len(tones) < 2:
            return evidence
        pair = np.array([tones], form.dtype)
        evidence.values = rules.listed([Picture(pair if form.is_colour else pair[..., 0], None)])
        evidence.kind = Kind.TWO_VALUES
        white = rules.opposite(rules.other_than(tones[1], ""), "")
    if white:
        _look_at_white(whole, white._replace(void=rules.void_of(form, options)), evidence, options)
    if options.for_segment and evidence.kind is Kind.SOFT:
        _look_at_strokes(picture, evidence, options)
    return evidence


def shows_a_mask(picture: Picture, facts: Facts) -> bool:
    """Whether the opaque pixels are a picture on black, or in black and white."""
    sample = _some_rows(picture)
    if sample.alpha is None or facts.is_bands:
        return False
    shown = sample.brightness[sample.alpha >= sample.alpha.max() / 2]
    low, high = shown.min().item(), shown.max().item()
    if low == 0 < high and ((shown == 0).mean() > 1 / 4 or ((shown == 0) | (shown == high)).all()):
        return True
    scale = full_scale(picture.form, low, high)
    black, white = (shown <= scale / 6).mean(), (shown >= scale * 5 / 6).mean()
    return bool(black and white and black + white > 2 / 3)


def _shows_labels(picture: Picture, options: ReadingOptions) -> bool:
    """Whether it would be a label map if black took the place of its transparency."""
    colours = picture.rgb().copy()
    colours[picture.alpha == 0] = 0
    evidence = look_at(Picture(colours, picture.white), options)
    return evidence.kind in FLAT and not evidence.is_one_shape


def shows_hues(picture: Picture) -> bool:
    rgb = _some_rows(picture).rgb()
    return rgb.ndim == 3 and bool((rgb[..., 1:3] != rgb[..., :1]).any())


def _some_rows(picture: Picture) -> Picture:
    height, width = picture.samples.shape[:2]
    count = max(COUNTED_PIXELS // width, 2)
    return picture.rows(np.linspace(0, height - 1, count, dtype=int)) if count < height else picture


def _look_at_values(sample: Picture, evidence: Evidence, options: ReadingOptions) -> Rule | None:
    """Fill in what three values or more show, and give the rule for what is white, if any is."""
    form, plane, scale = sample.form, sample.brightness, evidence.scale
    if not np.isfinite(evidence.reach).all():
        evidence.kind = Kind.PHOTOGRAPH
        return None
    pixels = sample.samples.reshape(plane.size, -1)
    low, high = plane.argmin(), plane.argmax()
    evidence.darkest = colour_of(form, pixels[low].tolist())
    evidence.brightest = colour_of(form, pixels[high].tolist())
    if evidence.reach[0] == evidence.reach[1]:
        return None
    if evidence.reach[1] == 255:
        next_highest = pixels[pixels != 255].max(initial=0) if evidence.facts.stray else SMALL
        evidence.has_large_labels = bool(next_highest >= SMALL)
        evidence.has_stray_255 = bool(0 < next_highest < SMALL)

    is_bright = (plane > plane.flat[low] / 2 + plane.flat[high] / 2).mean() > 1 / 2
    has_white = min(evidence.brightest) > scale * 3 / 4 > 0
    is_on_white = bool(has_white and is_bright)
    evidence.kind = classify(sample, scale, is_on_white)
    if evidence.has_stray_255 and evidence.kind is Kind.SOFT and are_whole(sample):
        # No soft edge leaps from under a quarter straight to white.
        evidence.kind = Kind.EITHER
    evidence.is_one_shape = has_white and evidence.kind in FLAT and is_one_shape(sample, scale)
    if evidence.kind in FLAT and plane.flat[high] < scale / 4:
        step = np.diff(np.sort(plane, axis=None, kind="stable"))
        evidence.has_cliffs = bool(
            have_cliffs(plane[None], step[step > 0].min(initial=scale // 4))[0]
        )
    is_on_black = max(evidence.darkest) < scale / 8 and not is_on_white
    if sample.lossy and evidence.kind is Kind.SOFT and is_on_black and not options.for_segment:
        evidence.has_blurred_classes = has_blurred_classes(sample, scale)
    evidence.values, evidence.is_whole = rules.listed([sample]), are_whole(sample)
    if not has_white:
        return None
    if evidence.kind in FLAT:
        return rules.opposite(rules.all_but(form, evidence.brightest, ""), "")
    return rules.opposite(rules.cut(form, scale * 3 / 4, is_dark=True), "")


def _look_at_white(
    picture: Picture, white: Rule, evidence: Evidence, options: ReadingOptions
) -> None:
    is_white = white.apply(_some_rows(picture).samples)[0]
    height, width = picture.samples.shape[:2]
    ends = np.count_nonzero(is_white[0]) + np.count_nonzero(is_white[-1])
    sides = np.count_nonzero(is_white[:, 0]) + np.count_nonzero(is_white[:, -1])
    evidence.white = int(np.count_nonzero(is_white)) / is_white.size
    evidence.white_border = float(ends + sides * height / len(is_white)) / (2 * (width + height))
    if drawings.are_paper(evidence.white, evidence.white_border):
        ink = rules.apply(rules.opposite(white, ""), picture)[0]
        backend = CpuBackend(use_numba=False)
        evidence.is_drawing = bool(drawings.are_outlines(backend, ink, options.repairs)[0])
        if evidence.is_drawing and evidence.kind in (Kind.PHOTOGRAPH, Kind.FAINT):
            evidence.kind = Kind.SOFT


def _look_at_strokes(picture: Picture, evidence: Evidence, options: ReadingOptions) -> None:
    backend, is_dark = CpuBackend(use_numba=False), options.foreground == "dark"

    def enclosed_and_covered(share: float) -> tuple[int, int]:
        cut = rules.cut(picture.form, evidence.scale * share, is_dark)
        strokes = rules.apply(cut, picture)[0]
        return drawings.enclosed(backend, strokes, options.repairs)[0], backend.area(strokes)[0]

    inside, covered = enclosed_and_covered(3 / 4 if is_dark else 1 / 4)
    evidence.is_outline = inside > covered
    evidence.breaks_at_half = evidence.is_outline and enclosed_and_covered(1 / 2)[0] < inside * 0.9
