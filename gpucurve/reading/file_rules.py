"""The rule for one file, given its folder's convention and the facts of its census."""

import math

from gpucurve.core.errors import ImageError
from gpucurve.core.pixels import Box, Rule
from gpucurve.formats.picture import Form
from gpucurve.reading import questions, rules
from gpucurve.reading.census import SMALL, Facts, full_scale
from gpucurve.reading.convention import Convention, are_classes
from gpucurve.reading.kinds import Kind
from gpucurve.reading.options import ReadingOptions
from gpucurve.reading.rules import BLACK, Tone, colour_of, luma, mark_to_follow, palette_style


def rule_of(convention: Convention, options: ReadingOptions, form: Form, facts: Facts) -> Rule:
    """The rule for a file that follows its folder. Raises `ImageError` for an open question."""
    side = convention.side
    if options.foreground == "alpha" and not (form.has_alpha or form.opacity):
        raise questions.NO_ALPHA.error()
    tones = rules.shown_tones(form, facts.tones, options)
    if stated := mark_to_follow(form, options):
        rule = rules.other_than(stated.off, stated.name)
    elif options.threshold is not None and not convention.asks_for_side:
        assert not isinstance(options.threshold, str)
        rule = _threshold_rule(convention, form, options.threshold)
    elif question := convention.question:
        if options.for_instances or (options.for_segment and question.option == "--threshold"):
            # Objects and strokes are all that is not 0. There, --per-label would mean classes.
            remedy = question.remedy.replace("--per-label", "--foreground nonzero")
            question = question._replace(remedy=remedy)
        raise question.error()
    elif side == "alpha" and _is_an_empty_mask(convention, options, form, facts):
        rule = rules.constant(False, "light")
    elif side == "alpha":
        rule = _alpha_rule(convention, options, form, facts)
    elif options.per_label and form.palette and facts.partly_clear:
        # The transparent index is the background, even where that is not 0.
        rule = rules.constant(True, "labels")
    elif facts.tones and not tones:
        rule = rules.constant(False, side)
    elif convention.kind is Kind.SOFT and not _is_a_dim_mask(convention, form, tones):
        rule = rules.cut(form, convention.level, side != "light", convention.is_blend)
    elif tones and side != "index":
        rule = _rule_of_tones(convention, options, form, tones)
    else:
        rule = _labels_rule(convention, form)
    if facts.partly_clear and side != "alpha" and not facts.is_bands:
        rule = rules.visible(form, rule)
    is_flat = convention.kind is not Kind.SOFT and options.threshold is None
    void = rules.void_of(form, options, is_flat)
    # Looking for void takes a pass, which is spared where the census shows none.
    shows_void = facts.has_void or any(rules.holds(void, form, tone) for tone in facts.tones)
    return rule._replace(void=void) if shows_void or not facts.tones else rule


def _threshold_rule(convention: Convention, form: Form, level: float) -> Rule:
    rules.require_in_scale(form, "--threshold", level)
    scale = convention.scale
    if 0 < level < 1 < scale:
        raise ImageError(
            "the images are soft, from 0 to {scale}, and --threshold is in those units",
            f"pass --threshold {int(level * scale)}",
            "--threshold",
            scale=scale,
        )
    if convention.side == "alpha":
        return rules.alpha_above(form, level)
    if convention.side == "index":
        return Rule(f"index>{level:.15g}", (Box((-math.inf, level)),), inverted=True)
    return rules.cut(form, level, convention.side == "dark", by_luma=True)


def _is_an_empty_mask(
    convention: Convention, options: ReadingOptions, form: Form, facts: Facts
) -> bool:
    """Whether it is background all over, although it is opaque and its folder is read by alpha."""
    if options.foreground != "auto" or facts.clear or len(facts.tones) != 1:
        return False
    if palette_style(form) == "hues on white" and not form.opacity:
        return facts.tones[0] == (0,)
    return colour_of(form, facts.tones[0]) == BLACK and not convention.has_black_shapes


def _alpha_rule(convention: Convention, options: ReadingOptions, form: Form, facts: Facts) -> Rule:
    if facts.is_bands and options.foreground == "auto" and not convention.is_label_map:
        return rules.other_than((0, 0, 0, 0), "nonzero")
    if convention.kind is Kind.SOFT and (convention.is_mostly_soft or not facts.tones):
        return rules.alpha_above(form, convention.level)
    alphas = {form.entries()[int(t[0]), 3].item() if form.palette else t[-1] for t in facts.tones}
    level = min(alphas) if len(alphas) == 2 else (convention.background or BLACK)[0]
    rule = rules.alpha_above(form, level)
    # Black cannot be a label, as it would be 0.
    is_black = any(colour_of(form, tone) == BLACK and tone[-1] > level for tone in facts.tones)
    is_labels = convention.is_label_map and (form.palette or not is_black)
    return rule._replace(name="labels" if is_labels else "alpha")


def _is_a_dim_mask(convention: Convention, form: Form, tones: list[Tone]) -> bool:
    """Whether it is a mask such as 0 and 1, in a folder where soft files are the minority."""
    if not tones or convention.is_mostly_soft:
        return False
    brightest = colour_of(form, tones[-1])
    return luma(brightest) <= convention.level and (len(tones) == 2 or brightest == (1, 1, 1))


def _labels_rule(convention: Convention, form: Form) -> Rule:
    side = convention.side
    if side == "index":
        return rules.nonzero("index")
    if convention.kind is Kind.LABELS and convention.background:
        ink = rules.all_but(form, convention.background, "dark")
        return ink if side == "dark" else rules.opposite(ink, "light")
    # Pillow and GIF writers move black from index 0, and it is still the background.
    is_first_clear = form.opacity.startswith(b"\0")
    by_colour = convention.has_black and any(form.palette[:3]) and not is_first_clear
    name = "nonzero" if convention.is_one_shape else "labels"
    labels = rules.all_but(form, BLACK, name) if by_colour else rules.nonzero(name)
    return rules.opposite(labels, "dark") if side == "dark" else labels


def _rule_of_tones(
    convention: Convention, options: ReadingOptions, form: Form, tones: list[Tone]
) -> Rule:
    """Of a file with one or two values, the darker first."""
    side = convention.side
    off = tones[-1] if side == "dark" else tones[0]
    colour = colour_of(form, off)
    is_label = convention.kind is Kind.LABELS or colour in convention.foregrounds
    has_stray_255 = min(tones[-1]) == 255 and 0 < max(tones[0]) < SMALL
    if is_label and has_stray_255 and convention.doubts_255:
        raise questions.UNDECLARED_VOID.about("", f"{max(tones[0]):g}, 255").error()
    # A file may show a class that its folder's sample lacked.
    is_on_black = side == "light" and len(tones) == 2 and colour == convention.background == BLACK
    shown = *convention.foregrounds, colour_of(form, tones[-1])
    if convention.kind is Kind.LABELS or (is_on_black and are_classes(form, shown)):
        return _labels_rule(convention, form)
    if colour != convention.background:
        are_small = min(colour) >= 1 and max(colour_of(form, tones[-1])) < SMALL
        # A tile may lie within the labels, and lack its folder's background.
        if are_small and convention.has_black and side == "light" and len(tones) == 2:
            return _labels_rule(convention, form)
        if is_label or (are_small and convention.has_black):
            return rules.constant(True, side)
        if len(tones) == 1:
            is_light = _is_light(convention, options, form, off)
            return rules.constant(is_light == (side == "light"), side)
    return rules.other_than(off, side)


def _is_light(convention: Convention, options: ReadingOptions, form: Form, tone: Tone) -> bool:
    """Of a file of one colour, which is neither the background nor a foreground of its folder."""
    colour = colour_of(form, tone)
    scale = full_scale(form, min(colour), max(colour))
    if colour == (1, 1, 1) or min(colour) > scale * 3 / 4 > 0:
        return True
    if form.palette and (tone == (0,) or not any(form.palette[:3])):
        return tone != (0,)
    if max(colour) <= 0 or scale == 1:
        # Black, or a constant probability.
        return luma(colour) > 1 / 2
    if convention.has_black or form.own or options.foreground != "auto":
        return True
    raise questions.ONE_COLOUR.error()


def named_rule(options: ReadingOptions, form: Form, partly_clear: bool) -> Rule:
    """The rule of --label or of --foreground nonzero, which leave nothing to choose."""
    if options.labels and form.lossy and options.tolerance is None:
        raise questions.LOSSY_LABEL.error()
    boxes: tuple[Box, ...] = ()
    for label in options.labels:
        if not isinstance(label, str):
            rules.require_in_scale(form, "--label", label)
        boxes += rules.boxes_of(form, label, options.tolerance or 0)
    names = [each.lower() if isinstance(each, str) else f"{each:.15g}" for each in options.labels]
    rule = Rule("label=" + "+".join(names), boxes) if names else rules.nonzero("nonzero")
    if partly_clear:
        rule = rules.visible(form, rule)
    # A label that is asked for is not void, whatever the file declares.
    return rule._replace(void=tuple(b for b in rules.void_of(form, options) if b not in boxes))
