"""The three questions of docs/reading.md, put to a sample of files that are stored alike."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean, mode
from typing import Literal, NamedTuple, TypeAlias

from gpucurve.formats.picture import Form
from gpucurve.reading import questions
from gpucurve.reading.census import SMALL, Profile
from gpucurve.reading.drawings import WHITE_BORDER
from gpucurve.reading.evidence import Evidence
from gpucurve.reading.kinds import Kind
from gpucurve.reading.options import ReadingOptions
from gpucurve.reading.questions import Question
from gpucurve.reading.rules import BLACK, Colour, luma

# Membranes are 76 to 80% white. Black text, plants and tracings are 85 to 94%.
WHITE_FOLDER = 0.85
INVERTED_RAMP = bytes(grey for grey in range(255, -1, -1) for _ in range(3))
FLAT = (Kind.LABELS, Kind.EITHER)
Side: TypeAlias = Literal["light", "dark", "alpha", "index"]


class Values(NamedTuple):
    """The answer to "What are the values?"."""

    # BLANK, TWO_VALUES, LABELS or SOFT.
    kind: Kind
    question: Question | None = None
    scale: float = 0
    # The colour that is off, and those that are on in files of two values.
    background: Colour = BLACK
    foregrounds: frozenset[Colour] = frozenset()
    # Some file uses black, so black and not a palette's index 0 is the background.
    has_black: bool = False
    # No label lies between 63 and 255.
    has_small_labels: bool = False
    # Where soft values are cut, and whether by luma, as a blend of two colours is.
    level: float = 0
    is_blend: bool = False
    # So a file of small values is faint, and no mask of its own.
    is_mostly_soft: bool = False
    # Profiles that the sample showed to follow the folder, and not to.
    following: frozenset[Profile] = frozenset()
    dissenting: frozenset[Profile] = frozenset()


class Convention(NamedTuple):
    side: Side
    values: Values
    question: Question | None = None
    # The side was neither given nor stated by the files.
    is_guess: bool = False
    is_drawings: bool = False
    # So a drawing plainly does not belong.
    is_mostly_black: bool = False
    # It holds both drawings and masks, so each white file is read alone.
    is_mixed: bool = False


def convention_of(
    sample: Sequence[Evidence], options: ReadingOptions, white_folder: float = WHITE_FOLDER
) -> Convention:
    stated = _stated_side(sample, options)
    if stated == "alpha":
        sample = [each for each in sample if each.by_alpha]
        shows_masks = any(each.shows_a_mask for each in sample) and options.foreground == "auto"
        question = questions.ALPHA_OR_PICTURE if shows_masks else None
        return Convention(stated, values_of(sample, options, stated), question)

    sample = [each for each in sample if not each.by_alpha]
    shapes = [each for each in sample if each.kind not in (Kind.BLANK, Kind.PHOTOGRAPH)]
    drawings = [each for each in shapes if each.is_drawing]
    white, white_border = _white_shares(sample, shapes)
    is_white = bool(shapes) and (white >= white_folder or white_border >= WHITE_BORDER)
    is_drawings = 2 * len(drawings) > len(shapes) or (bool(drawings) and is_white)
    masks = sum(each.white < 1 / 2 for each in shapes)
    if stated:
        is_drawings = is_drawings and stated == "dark"
        values = values_of(sample, options, stated, is_drawings)
        return Convention(stated, values, is_drawings=is_drawings)
    if is_drawings and 4 * masks <= len(shapes):
        values = values_of(sample, options, "dark", is_drawings)
        return Convention("dark", values, is_guess=True, is_drawings=True)

    values = values_of([each for each in sample if not each.is_drawing], options, "light")
    question = None
    # Of 1 and 2, the brighter is hardly white, and a photograph or void may be white too.
    is_beside_the_point = values.question in (questions.NOT_A_MASK, questions.UNDECLARED_VOID) or (
        values.question is questions.NO_BACKGROUND and values.kind is Kind.TWO_VALUES
    )
    if is_white and not is_beside_the_point:
        has_strokes = 2 * sum(each.has_thin_ink for each in shapes) > len(shapes)
        question = questions.OPEN_STROKES if has_strokes else questions.WHICH_SIDE
    is_mixed = 4 * len(drawings) > len(shapes)
    return Convention(
        "light", values, question, is_guess=True, is_mostly_black=white < 1 / 2, is_mixed=is_mixed
    )


def palette_style(form: Form) -> str:
    """Whether the palette says that index 0 is the background, although it is white."""
    if form.palette == INVERTED_RAMP:
        return "inverted ramp"
    has_hues = not form.palette[0::3] == form.palette[1::3] == form.palette[2::3]
    return "hues on white" if has_hues and form.palette.startswith(b"\xff\xff\xff") else ""


def _stated_side(sample: Sequence[Evidence], options: ReadingOptions) -> Side | None:
    """Do the options or the files say?"""
    match options.foreground:
        case "light" | "dark" | "alpha":
            return options.foreground
    form = sample[0].form
    clear = sum(each.by_alpha for each in sample)
    if clear > sum(not each.by_alpha and each.kind is not Kind.BLANK for each in sample):
        return "alpha"
    if palette_style(form) == "inverted ramp":
        # Other programs write ImageJ's ramp too, for a white shape on black.
        shapes = [each for each in sample if each.kind is not Kind.BLANK]
        if _white_shares(sample, shapes)[1] >= 1 / 2:
            return "index"
    if palette_style(form) == "hues on white" and options.threshold is None:
        return "index"
    return "light" if form.own or options.threshold is not None else None


def _white_shares(sample: Sequence[Evidence], shapes: Sequence[Evidence]) -> tuple[float, float]:
    """Of all pixels and of the borders. A blank file is white if it has the others' white."""
    whites = {each.brightest for each in shapes if each.kind is Kind.TWO_VALUES}
    shares = [(each.white, each.white_border) for each in shapes]
    for each in sample:
        if each.kind is Kind.BLANK:
            is_white = each.brightest in whites or min(each.brightest) > each.scale * 3 / 4 > 0
            shares.append((1, 1) if is_white else (0, 0))
    if not shares:
        return 0, 0
    return fmean(overall for overall, _ in shares), fmean(border for _, border in shares)


def values_of(
    sample: Sequence[Evidence], options: ReadingOptions, side: Side, is_drawings: bool = False
) -> Values:
    shapes = [each for each in sample if each.kind is not Kind.BLANK]
    if not shapes:
        return Values(Kind.BLANK)
    kind, question = _vote(shapes, side)
    if kind is Kind.SOFT:
        values = _soft_values(shapes, options, side, is_drawings)
    else:
        values = _flat_values(sample, options, side, kind)
    values = values._replace(question=question or values.question)

    if kind is Kind.TWO_VALUES and not values.has_black:
        return values
    files = Counter(each.profile for each in shapes if each.profile)
    dissent = Counter(each.profile for each in shapes if contradicts(each, values))
    dissenting = frozenset(each for each in files if 8 * dissent[each] > files[each])
    return values._replace(following=frozenset(files) - dissenting, dissenting=dissenting)


def _vote(shapes: Sequence[Evidence], side: Side) -> tuple[Kind, Question | None]:
    votes = Counter(each.kind for each in shapes)
    if side == "alpha" or shapes[0].form.own:
        kind = Kind.SOFT if side == "alpha" else Kind.LABELS
        return Kind.TWO_VALUES if votes[Kind.TWO_VALUES] == len(shapes) else kind, None
    soft, photographs = votes[Kind.SOFT] + votes[Kind.FAINT], votes[Kind.PHOTOGRAPH]
    masks = votes[Kind.TWO_VALUES] + votes[Kind.LABELS] + votes[Kind.SOFT]
    # A tile of a soft mask can look like a photograph, and the reverse is much rarer.
    if photographs > 3 * masks:
        return Kind.SOFT, questions.NOT_A_MASK
    if soft and soft >= votes[Kind.LABELS] + votes[Kind.EITHER] / 2:
        return Kind.SOFT, None
    return Kind.LABELS if votes[Kind.LABELS] or votes[Kind.EITHER] else Kind.TWO_VALUES, None


def contradicts(evidence: Evidence, values: Values) -> bool:
    """Whether a file of three values or more is plainly not of its folder's kind."""
    profile, kind = evidence.facts.profile, evidence.kind
    if kind in (Kind.BLANK, Kind.TWO_VALUES):
        return False
    if values.kind is Kind.LABELS:
        return profile.many and profile.strong and kind in (Kind.SOFT, Kind.PHOTOGRAPH)
    if values.kind is not Kind.SOFT or evidence.scale != values.scale:
        return True
    if kind in (Kind.SOFT, Kind.FAINT):
        return False
    if not values.is_mostly_soft:
        return True
    if kind is Kind.PHOTOGRAPH:
        return profile.grey
    return kind is Kind.LABELS and evidence.reach[1] - evidence.reach[0] >= values.scale / 4


def _flat_values(
    sample: Sequence[Evidence], options: ReadingOptions, side: Side, kind: Kind
) -> Values:
    flat = [each for each in sample if each.kind in (Kind.TWO_VALUES, *FLAT)]
    pairs = [each for each in flat if each.kind is Kind.TWO_VALUES]
    if not flat:
        return Values(Kind.BLANK)
    form = flat[0].form
    has_black = any(each.darkest == BLACK or each.reach[0] < 0 for each in sample)
    values = Values(kind, scale=flat[0].scale, has_black=has_black)
    values = values._replace(has_small_labels=not any(each.has_large_labels for each in flat))
    paper = mode(each.brightest for each in flat)
    is_on_paper = fmean(each.white for each in flat) > 1 / 2

    if kind is Kind.TWO_VALUES:
        if side in ("dark", "index"):
            background, foregrounds = paper, {each.darkest for each in pairs}
        else:
            background = min((each.darkest for each in pairs), key=luma)
            foregrounds = {each.brightest for each in pairs}
        values = values._replace(background=background, foregrounds=frozenset(foregrounds))
    elif side == "dark" and is_on_paper:
        return values._replace(background=paper)

    if form.own:
        return values
    may_be_void = side != "dark" and options.ignore is None and values.has_small_labels
    if may_be_void and any(each.has_stray_255 for each in flat):
        return values._replace(question=questions.UNDECLARED_VOID)
    if has_black or (form.palette and any(each.has_zero for each in sample)) or side == "index":
        return values
    if kind is Kind.LABELS and options.foreground == "light" and is_on_paper:
        return values._replace(foregrounds=frozenset([paper]))
    are_small = all(each.reach[0] >= 1 and each.reach[1] < SMALL for each in flat)
    if kind is Kind.LABELS or (are_small and options.foreground == "auto"):
        question = questions.NO_BLACK if form.is_colour else questions.NO_BACKGROUND
        return values._replace(question=question)
    return values


def _soft_values(
    shapes: Sequence[Evidence], options: ReadingOptions, side: Side, is_drawings: bool
) -> Values:
    unsure = [each for each in shapes if each.kind not in (Kind.TWO_VALUES, Kind.LABELS)]
    soft = [each for each in shapes if each.kind is Kind.SOFT] or shapes
    scale = mode(each.scale for each in soft)
    is_mostly_soft = 2 * len(unsure) > len(shapes)
    is_dark = side in ("dark", "index")

    outlines = [each for each in soft if each.is_outline]
    breaks = 2 * len(outlines) >= len(soft) and any(each.breaks_at_half for each in outlines)
    share = 1 / 4 if is_drawings or breaks else 1 / 2
    low, high = 0.0, scale
    widest = max(soft, key=lambda each: each.ends[1] - each.ends[0])
    is_blend = False
    if side == "alpha":
        high = max(each.reach[1] for each in soft)
    elif not is_drawings:
        # The background is a colour or a grey of its own, and not black or white.
        if is_dark:
            is_blend = max(min(each.brightest) for each in soft) < scale * 7 / 8
        else:
            is_blend = min(max(each.darkest) for each in soft) > scale / 8
        if is_blend:
            low, high = widest.ends
    level = high - share * (high - low) if is_dark else low + share * (high - low)
    level = float(f"{level:.6g}") if "float" in soft[0].form.dtype else int(level)

    if is_dark:
        is_strong = is_drawings or min(each.reach[0] for each in soft) < scale / 4
    else:
        is_strong = max(each.reach[1] for each in soft) > scale * 3 / 4
    is_strong &= any(each.kind is not Kind.FAINT for each in soft)
    question = None if is_strong or side == "alpha" else questions.TOO_FAINT
    return Values(
        Kind.SOFT, question, scale, level=level, is_blend=is_blend, is_mostly_soft=is_mostly_soft
    )
