"""The rule for one file, given its folder's convention and the facts of its census."""

import math
from functools import lru_cache

from gpucurve.errors import ImageError
from gpucurve.formats.picture import Form
from gpucurve.pixels import Box, Rule
from gpucurve.reading import questions, rules
from gpucurve.reading.census import SMALL, Facts, Tone, states_scale
from gpucurve.reading.convention import Convention, Values
from gpucurve.reading.evidence import full_scale, other_than, shown_tones
from gpucurve.reading.kinds import Kind
from gpucurve.reading.options import ReadingOptions
from gpucurve.reading.rules import BLACK, colour_of, luma


def needs_a_look(convention: Convention, options: ReadingOptions, form: Form, facts: Facts) -> bool:
    """Whether the census leaves open that the file contradicts its folder."""
    if options.foreground == "auto" and facts.clear != (convention.side == "alpha"):
        return facts.clear or len(facts.tones) != 1
    if facts.tones or options.threshold is not None:
        return False
    values, profile = convention.values, facts.profile
    if convention.side == "alpha":
        return values.kind is not Kind.SOFT
    if profile in values.dissenting or (profile.stray and may_be_void(convention, options, form)):
        return True
    if profile in values.following:
        return False
    if values.kind is Kind.LABELS:
        return profile.many and profile.strong
    if not states_scale(form):
        return True
    if values.kind is Kind.SOFT:
        return profile.grey or not (profile.many or (profile.small and values.is_mostly_soft))
    is_on_black = convention.side == "light" and values.has_black and not form.palette
    return not (is_on_black and profile.small and not profile.many)


def may_be_void(convention: Convention, options: ReadingOptions, form: Form) -> bool:
    """Whether a 255 among small labels needs a question."""
    if options.ignore is not None or convention.side == "dark" or form.own:
        return False
    is_declared = rules.holds(rules.void_of(form, options), form, (255, 255, 255))
    return convention.values.has_small_labels and not is_declared


@lru_cache(maxsize=4096)
def rule_of(convention: Convention, options: ReadingOptions, form: Form, facts: Facts) -> Rule:
    """The rule for a file that follows its folder. Raises `ImageError` for an open question."""
    side, values = convention.side, convention.values
    if options.foreground == "alpha" and not (form.has_alpha or form.opacity):
        raise questions.NO_ALPHA.error()
    if convention.question:
        raise convention.question.error()
    if options.threshold is not None:
        rule = _threshold_rule(convention, form, options.threshold)
    elif values.question:
        raise values.question.error()
    elif side == "alpha":
        rule = _alpha_rule(values, options, form, facts)
    elif facts.tones:
        rule = _rule_of_tones(convention, options, form, shown_tones(form, facts.tones, options))
    elif values.kind is Kind.SOFT:
        rule = _soft_rule(convention, form)
    else:
        rule = _labels_rule(convention, form)
    if facts.partly_clear and side != "alpha":
        rule = rules.visible(form, rule)
    is_flat = values.kind is not Kind.SOFT and options.threshold is None
    void = rules.void_of(form, options, is_flat or bool(facts.tones))
    if facts.tones and not any(rules.holds(void, form, tone) for tone in facts.tones):
        return rule
    return rule._replace(void=void)


def _threshold_rule(convention: Convention, form: Form, level: float) -> Rule:
    rules.require_in_scale(form, "--threshold", level)
    scale = convention.values.scale
    if 0 < level < 1 < scale and convention.values.kind is Kind.SOFT:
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
    return rules.darker(form, level) if convention.side == "dark" else rules.brighter(form, level)


def _alpha_rule(values: Values, options: ReadingOptions, form: Form, facts: Facts) -> Rule:
    if facts.is_bands and options.foreground == "auto":
        return Rule("nonzero", (Box((0, 0), (0, 0), (0, 0), (0, 0)),), inverted=True)
    if values.kind is Kind.SOFT and (values.is_mostly_soft or not facts.tones):
        return rules.alpha_above(form, values.level)
    alphas = {rules.alpha_of(form, tone) for tone in facts.tones}
    level = min(alphas) if len(alphas) == 2 else values.background[0]
    return rules.alpha_above(form, level)._replace(name="alpha")


def _soft_rule(convention: Convention, form: Form) -> Rule:
    level = convention.values.level
    if convention.side == "light":
        cut = rules.brighter if convention.values.is_blend else rules.any_channel_above
    else:
        cut = rules.darker if convention.values.is_blend else rules.any_channel_up_to
    return cut(form, level)


def _labels_rule(convention: Convention, form: Form) -> Rule:
    side, values = convention.side, convention.values
    if side == "index":
        return rules.nonzero("index")
    if side == "dark" and values.background != BLACK:
        return rules.all_but(form, values.background, "dark")
    if values.kind is Kind.LABELS and values.foregrounds:
        return rules.opposite(rules.all_but(form, min(values.foregrounds), ""), "light")
    # Palettes go by index, unless black has another index than 0.
    if values.has_black and any(form.palette[:3]):
        rule = rules.all_but(form, BLACK, "labels")
    else:
        rule = rules.nonzero("labels")
    return rules.opposite(rule, "dark") if side == "dark" else rule


def _rule_of_tones(
    convention: Convention, options: ReadingOptions, form: Form, tones: list[Tone]
) -> Rule:
    """Of a file with one or two values, the darker first, or with none but void."""
    side, values = convention.side, convention.values
    if not tones:
        return rules.constant(False, side)
    colours = [colour_of(form, tone) for tone in tones]
    if values.kind is Kind.SOFT:
        is_cut = luma(colours[0]) <= values.level < luma(colours[-1])
        is_blank = len(tones) == 1 and colours[0] != (1, 1, 1)
        if values.is_mostly_soft or is_cut or is_blank or luma(colours[0]) > values.level:
            return _soft_rule(convention, form)
    is_label = values.kind is Kind.LABELS or colours[0] in values.foregrounds
    is_stray = is_label and min(tones[-1]) == 255 and 0 < max(tones[0]) < SMALL
    if is_stray and may_be_void(convention, options, form):
        raise questions.UNDECLARED_VOID.error()
    if values.kind is Kind.LABELS or (side == "index" and values.kind is not Kind.SOFT):
        return _labels_rule(convention, form)

    is_dark = side != "light"
    off = tones[-1] if is_dark else tones[0]
    colour = colour_of(form, off)
    if colour != values.background or not values.foregrounds:
        is_small_label = min(colour) >= 1 and max(colours[-1]) < SMALL and not form.palette
        if colour in values.foregrounds or (is_small_label and values.has_black and not is_dark):
            return rules.constant(True, side)
        if len(tones) == 1:
            return rules.constant(_is_light(values, options, form, off) != is_dark, side)
    return other_than(form, off, side)


def _is_light(values: Values, options: ReadingOptions, form: Form, tone: Tone) -> bool:
    """Of a blank file, whose colour its folder does not show."""
    colour = colour_of(form, tone)
    scale = full_scale(form, min(colour), max(colour))
    if colour == (1, 1, 1) or (scale and min(colour) > scale * 3 / 4):
        return True
    if form.palette and not any(form.palette[:3]):
        return tone != (0,)
    if max(colour) <= 0 or (form.palette and tone == (0,)):
        return False
    if scale == 1:
        # A constant probability.
        return luma(colour) > 1 / 2
    if values.has_black or form.own or options.foreground != "auto":
        return True
    raise questions.ONE_COLOUR.error()


@lru_cache(maxsize=4096)
def given_rule(options: ReadingOptions, form: Form, partly_clear: bool) -> Rule:
    """The rule of --label or of --foreground nonzero, which leave nothing to choose."""
    void = rules.void_of(form, options)
    rule = rules.nonzero("nonzero")
    if options.labels:
        if form.lossy and options.tolerance is None:
            raise ImageError(
                "lossy compression blurs a label into other values",
                "pass --label '#rrggbb' with --tolerance, or --threshold",
                "--tolerance",
            )
        boxes: tuple[Box, ...] = ()
        for label in options.labels:
            if not isinstance(label, str):
                rules.require_in_scale(form, "--label", label)
            boxes += rules.boxes_of(form, label, options.tolerance or 0)
        names = [
            each.lower() if isinstance(each, str) else f"{each:.15g}" for each in options.labels
        ]
        rule = Rule("label=" + "+".join(names), boxes)
        # A label that is asked for is not void, whatever the file declares.
        void = tuple(box for box in void if box not in boxes)
    if partly_clear and not (form.palette and rule.name == "nonzero"):
        rule = rules.visible(form, rule)
    return rule._replace(void=void)
