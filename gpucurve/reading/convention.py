"""Which side of a folder's files is foreground: light, dark, alpha, or all but index 0."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from gpucurve.formats.picture import Form
from gpucurve.reading import questions
from gpucurve.reading.drawings import WHITE_BORDER
from gpucurve.reading.evidence import Evidence
from gpucurve.reading.kinds import Kind
from gpucurve.reading.options import ReadingOptions
from gpucurve.reading.questions import Question
from gpucurve.reading.rules import Stated, stated_in
from gpucurve.reading.values import Side, Values, values_of

# Membranes are 76 to 80% white. Black text, plants and tracings are 85 to 94%.
WHITE_FOLDER = 0.85
INVERTED_RAMP = bytes(grey for grey in range(255, -1, -1) for _ in range(3))


class Convention(NamedTuple):
    """How files that are stored alike are read."""

    side: Side
    values: Values
    # About the side, which only --foreground settles. `values` may have a question of its own.
    question: Question | None = None
    is_drawings: bool = False
    # If so, a drawing on white does not belong, and is read alone.
    is_mostly_black: bool = False
    # It holds both drawings and masks, so each white file is read alone.
    is_mixed: bool = False
    # It is read by alpha and its shapes show black, so an opaque black tile lies within one.
    has_black_shapes: bool = False


def convention_of(
    sample: Sequence[Evidence], options: ReadingOptions, white_folder: float = WHITE_FOLDER
) -> Convention:
    form = sample[0].form
    if marked := mark_to_follow(form, options):
        kind = Kind.LABELS if marked.name == "labels" else Kind.TWO_VALUES
        return Convention("light", Values(kind, is_label_map=kind is Kind.LABELS))
    if options.per_label:
        side: Side = "index" if palette_style(form) else "light"
        return Convention(side, values_of(sample, options, side))
    clear = [each for each in sample if each.by_alpha]
    sample = [each for each in sample if not each.by_alpha]
    shapes = [each for each in sample if each.kind is not Kind.BLANK]
    if options.foreground == "alpha" or len(clear) > len(shapes):
        is_doubtful = options.foreground == "auto" and any(each.shows_a_mask for each in clear)
        question = questions.ALPHA_OR_PICTURE if is_doubtful else None
        values, is_black = values_of(clear, options, "alpha"), any(e.shows_black for e in clear)
        values = values._replace(is_label_map=any(each.shows_labels for each in clear))
        return Convention("alpha", values, question, has_black_shapes=is_black)

    stated = _stated_side(form, options, _white_shares(sample)[1])
    shapes = [each for each in shapes if each.kind is not Kind.PHOTOGRAPH]
    white, border = _white_shares([each for each in sample if each.kind is not Kind.PHOTOGRAPH])
    is_white = bool(shapes) and (white >= white_folder or border >= WHITE_BORDER)
    drawings = sum(each.is_drawing for each in shapes)
    is_drawings = 2 * drawings > len(shapes) or (drawings > 0 and is_white)
    masks = sum(each.white < 1 / 2 for each in shapes)
    if is_drawings and (stated == "dark" or (not stated and 4 * masks <= len(shapes))):
        return Convention("dark", values_of(sample, options, "dark", True), is_drawings=True)
    if stated:
        values = values_of(sample, options, stated)
        are_inks = is_drawings and stated == "index"
        return Convention(stated, values._replace(is_label_map=False) if are_inks else values)

    values = values_of([each for each in sample if not each.is_drawing], options, "light")
    # These come first: the white may be a photograph's, or void, or just the 2 of labels 1 and 2.
    asked = values.question.cause if values.question else ""
    is_beside_the_point = asked in (questions.NOT_A_MASK.cause, questions.UNDECLARED_VOID.cause)
    is_beside_the_point |= asked == questions.NO_BACKGROUND.cause and values.kind is not Kind.LABELS
    question = questions.WHICH_SIDE if is_white and not is_beside_the_point else None
    is_mixed = 4 * drawings > len(shapes)
    return Convention("light", values, question, is_mostly_black=white < 1 / 2, is_mixed=is_mixed)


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


def _stated_side(form: Form, options: ReadingOptions, white_border: float) -> Side | None:
    if options.foreground != "auto":
        return "dark" if options.foreground == "dark" else "light"
    # Other programs write ImageJ's ramp too, for a white shape on black.
    if palette_style(form) == "inverted ramp" and white_border >= 1 / 2:
        return "index"
    if options.threshold is not None:
        return "light"
    if palette_style(form) == "hues on white":
        return "index"
    return "light" if form.own or form.says_labels else None


def _white_shares(sample: Sequence[Evidence]) -> tuple[float, float]:
    """Of all pixels and of the borders. A blank file is white if it has the others' white."""
    whites = {each.brightest for each in sample if each.kind is Kind.TWO_VALUES}
    shares: list[tuple[float, float]] = []
    for each in sample:
        is_white = each.brightest in whites or min(each.brightest) > each.scale * 3 / 4 > 0
        is_white_blank = each.kind is Kind.BLANK and is_white
        shares.append((1, 1) if is_white_blank else (each.white, each.white_border))
    overall, border = zip(*shares or [(0, 0)], strict=True)
    return fmean(overall), fmean(border)
