"""What a folder's values are: two values, labels, or soft."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean, mode
from typing import Literal, NamedTuple, TypeAlias

from gpucurve.formats.picture import Form
from gpucurve.reading import questions
from gpucurve.reading.census import SMALL, Facts
from gpucurve.reading.evidence import Evidence
from gpucurve.reading.kinds import FLAT, Kind
from gpucurve.reading.options import ReadingOptions
from gpucurve.reading.questions import Question
from gpucurve.reading.rules import Colour, luma

Side: TypeAlias = Literal["light", "dark", "alpha", "index"]


class Values(NamedTuple):
    # BLANK, TWO_VALUES, LABELS or SOFT.
    kind: Kind
    question: Question | None = None
    # Of two values, the one that is off and those that are on. Of inks, the paper.
    background: Colour | None = None
    foregrounds: tuple[Colour, ...] = ()
    has_black: bool = False
    # They are labels to keep apart, and not inks or one shape.
    is_label_map: bool = False
    # The labels are only a white shape's rim, or levels just short of white.
    is_one_shape: bool = False
    # Its labels are all under `SMALL`, so a 255 among them may be void.
    has_small_labels: bool = False
    # Soft values, which alone have a scale, are cut at `level`: by luma if they blend two colours.
    scale: float = 0
    level: float = 0
    is_blend: bool = False
    # If so, a file of small values is a faint soft mask, and not a mask of 0 and 1.
    is_mostly_soft: bool = False
    # The facts of sampled files that fit the folder, and of those that do not. A file that has the
    # facts of an odd one gets a close look too.
    usual: tuple[Facts, ...] = ()
    odd: tuple[Facts, ...] = ()


def values_of(
    sample: Sequence[Evidence], options: ReadingOptions, side: Side, is_drawings: bool = False
) -> Values:
    shapes = [each for each in sample if each.kind is not Kind.BLANK]
    votes = Counter(each.kind for each in shapes)
    soft = votes[Kind.SOFT] + votes[Kind.FAINT]
    masks = votes[Kind.TWO_VALUES] + votes[Kind.LABELS] + votes[Kind.SOFT]
    if options.per_label:
        values = _flat_values(sample, options, side)
        values = values._replace(kind=Kind.LABELS, background=None, is_one_shape=False)
    elif votes[Kind.TWO_VALUES] == len(shapes):
        values = _flat_values(sample, options, side)
    elif side == "alpha":
        return _soft_values(shapes, side, is_drawings)._replace(question=None)
    elif shapes[0].form.own:
        values = Values(Kind.LABELS, has_black=True)
    # A tile of a soft mask can look like a photograph, and the reverse is much rarer.
    elif votes[Kind.PHOTOGRAPH] > 3 * masks:
        values = _soft_values(shapes, side, is_drawings)._replace(question=questions.NOT_A_MASK)
    elif soft and soft >= votes[Kind.LABELS] + votes[Kind.EITHER] / 2:
        values = _soft_values(shapes, side, is_drawings)
    else:
        values = _flat_values(sample, options, side)

    is_ink = side == "dark" or values.background is not None
    is_label_map = values.kind is Kind.LABELS and not (is_ink or values.is_one_shape)
    varied = [each for each in shapes if not each.facts.tones]
    odd = tuple(sorted({each.facts for each in varied if contradicts(each, values)}))
    usual = tuple(sorted({each.facts for each in varied if each.facts not in odd}))
    return values._replace(is_label_map=is_label_map, usual=usual, odd=odd)


def contradicts(evidence: Evidence, values: Values) -> bool:
    """Whether a file of three values or more is plainly not of its folder's kind."""
    facts, kind = evidence.facts, evidence.kind
    if kind is Kind.BLANK:
        return False
    if values.is_one_shape and kind in FLAT:
        return not evidence.is_one_shape
    if values.kind is Kind.LABELS:
        return facts.many and facts.strong and kind not in FLAT
    if evidence.scale != values.scale:
        return True
    if kind in (Kind.SOFT, Kind.FAINT):
        return False
    if not values.is_mostly_soft:
        return True
    if kind is Kind.PHOTOGRAPH:
        return facts.grey
    span = max(evidence.brightest) - min(evidence.darkest)
    return kind is Kind.LABELS and span >= values.scale / 4


def _flat_values(sample: Sequence[Evidence], options: ReadingOptions, side: Side) -> Values:
    flat = [each for each in sample if each.kind in (Kind.TWO_VALUES, *FLAT)]
    has_black = any(max(each.darkest) <= 0 for each in sample)
    if not flat:
        return Values(Kind.BLANK, has_black=has_black and options.per_label)
    form, is_labels = flat[0].form, any(each.kind in FLAT for each in flat)
    values = Values(
        Kind.LABELS if is_labels else Kind.TWO_VALUES,
        has_black=has_black,
        is_one_shape=is_labels and all(each.is_one_shape for each in flat if each.kind in FLAT),
        has_small_labels=not any(each.has_large_labels for each in flat),
    )
    has_zero = values.has_black or any(form.palette and each.reach[0] == 0 for each in sample)
    darks, brights = {each.darkest for each in flat}, {each.brightest for each in flat}
    paper = mode(each.brightest for each in flat)

    if not is_labels:
        off, on = (paper, darks) if side == "dark" else (min(sorted(darks), key=luma), brights)
        values = values._replace(background=off, foregrounds=tuple(sorted(on)))
    is_on_paper = is_labels and fmean(each.white for each in flat) > 1 / 2
    if is_on_paper and (side == "dark" or (options.foreground == "light" and not has_zero)):
        values, has_zero = values._replace(background=paper), True

    stray = next((each for each in flat if each.has_stray_255), None)
    if stray and may_be_void(values, options, form, side):
        return values._replace(question=questions.UNDECLARED_VOID.about(stray.name, stray.values))
    are_small = all(each.reach[0] >= 1 and each.reach[1] < SMALL for each in flat)
    needs_zero = is_labels or (are_small and options.foreground == "auto" and not form.own)
    needs_zero &= not (is_labels and options.for_instances)
    if needs_zero and not has_zero and side != "index" and not options.per_label:
        first = flat[0]
        return values._replace(question=questions.NO_BACKGROUND.about(first.name, first.values))
    return values


def may_be_void(values: Values, options: ReadingOptions, form: Form, side: Side) -> bool:
    """Whether a 255 among small labels needs a question."""
    return values.has_small_labels and not (options.ignore or form.own) and side != "dark"


def _soft_values(shapes: Sequence[Evidence], side: Side, is_drawings: bool) -> Values:
    soft = [each for each in shapes if each.kind is Kind.SOFT] or shapes
    scale = mode(each.scale for each in soft)
    darks, brights = [each.darkest for each in soft], [each.brightest for each in soft]
    is_dark = side in ("dark", "index")
    # A blend's background is a colour or a grey of its own, and not white or black.
    if is_dark:
        is_strong = is_drawings or min(map(min, darks)) < scale / 4
        is_blend = not is_drawings and max(map(min, brights)) < scale * 7 / 8
    else:
        is_strong = max(map(max, brights)) > scale * 3 / 4
        is_blend = min(map(max, darks)) > scale / 8
    is_strong &= any(each.kind is not Kind.FAINT for each in soft)

    low = min(map(luma, darks)) if is_blend else 0
    high = max(map(luma, brights)) if is_blend or side == "alpha" else scale
    are_outlines = 2 * sum(each.is_outline for each in soft) >= len(soft)
    would_break = are_outlines and any(each.breaks_at_half for each in soft)
    step = (high - low) / (4 if is_drawings or would_break else 2)
    level = high - step if is_dark else low + step
    unsure = sum(each.kind not in (Kind.TWO_VALUES, Kind.LABELS) for each in shapes)
    return Values(
        Kind.SOFT,
        None if is_strong else questions.TOO_FAINT,
        scale=scale,
        level=float(f"{level:.6g}") if "float" in soft[0].form.dtype else int(level),
        is_blend=is_blend,
        is_mostly_soft=2 * unsure > len(shapes),
    )
