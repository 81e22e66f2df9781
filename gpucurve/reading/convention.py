"""How a folder's files are read: which side is the foreground, and what their values are."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean, mode
from typing import Literal, NamedTuple, TypeAlias

from gpucurve.formats.picture import Form
from gpucurve.reading import questions
from gpucurve.reading.census import SMALL, Facts
from gpucurve.reading.drawings import WHITE_BORDER
from gpucurve.reading.evidence import Evidence
from gpucurve.reading.kinds import FLAT, Kind, are_nearly_white
from gpucurve.reading.options import ReadingOptions
from gpucurve.reading.questions import Question
from gpucurve.reading.rules import BLACK, Colour, luma, mark_to_follow, palette_style

Side: TypeAlias = Literal["light", "dark", "alpha", "index"]


class Convention(NamedTuple):
    """How files that are stored alike are read."""

    side: Side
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
    # The labels are all under `SMALL` and no void is declared, so a 255 gets a question.
    doubts_255: bool = False
    # Soft values, which alone have a scale, are cut at `level`: by luma if they blend two colours.
    scale: float = 0
    level: float = 0
    is_blend: bool = False
    # If so, a file of small values is a faint soft mask, and not a mask of 0 and 1.
    is_mostly_soft: bool = False
    is_drawings: bool = False
    # If so, a drawing on white does not belong, and is read alone.
    is_mostly_black: bool = False
    # It holds both drawings and masks, so each white file is read alone.
    is_mixed: bool = False
    # It is read by alpha and its shapes show black, so an opaque black tile lies within one.
    has_black_shapes: bool = False
    # The facts of sampled files that fit the folder, and of those that do not. A file that has the
    # facts of an odd one gets a close look too.
    usual: tuple[Facts, ...] = ()
    odd: tuple[Facts, ...] = ()

    @property
    def asks_for_side(self) -> bool:
        """Unlike a question about values, no threshold settles this one."""
        return self.question is not None and self.question.option == "--foreground"


def convention_of(sample: Sequence[Evidence], options: ReadingOptions) -> Convention:
    form = sample[0].form
    if marked := mark_to_follow(form, options):
        kind = Kind.LABELS if marked.name == "labels" else Kind.TWO_VALUES
        return Convention("light", kind, is_label_map=kind is Kind.LABELS)
    if options.per_label:
        by_index = palette_style(form) and not _are_on_black(sample)
        return convention_on("index" if by_index else "light", sample, options)
    clear = [each for each in sample if each.by_alpha]
    sample = [each for each in sample if not each.by_alpha]
    shapes = [each for each in sample if each.kind is not Kind.BLANK]
    if options.foreground == "alpha" or len(clear) > len(shapes):
        found = convention_on("alpha", clear, options)._replace(
            is_label_map=any(each.shows_labels for each in clear),
            has_black_shapes=any(each.shows_black for each in clear),
        )
        is_doubtful = options.foreground == "auto" and any(each.shows_a_mask for each in clear)
        return found._replace(question=questions.ALPHA_OR_PICTURE) if is_doubtful else found

    stated = _stated_side(form, options, sample)
    shapes = [each for each in shapes if each.kind is not Kind.PHOTOGRAPH]
    white, border = _white_shares([each for each in sample if each.kind is not Kind.PHOTOGRAPH])
    is_white = bool(shapes) and (white >= options.most_white or border >= WHITE_BORDER)
    drawings = sum(each.is_drawing for each in shapes)
    is_drawings = 2 * drawings > len(shapes) or (drawings > 0 and is_white)
    masks = sum(each.white < 1 / 2 for each in shapes)
    if is_drawings and (stated == "dark" or (not stated and 4 * masks <= len(shapes))):
        return convention_on("dark", sample, options, is_drawings=True)
    if stated:
        found = convention_on(stated, sample, options)
        are_inks = is_drawings and stated == "index"
        return found._replace(is_label_map=False) if are_inks else found

    found = convention_on("light", [each for each in sample if not each.is_drawing], options)
    if is_white and not _explains_white(found):
        found = found._replace(question=questions.WHICH_SIDE)
    return found._replace(is_mostly_black=white < 1 / 2, is_mixed=4 * drawings > len(shapes))


def _explains_white(found: Convention) -> bool:
    """Whether its own question says that the white is a photograph's, void, or the 2 of 1 and 2."""
    asked = found.question.cause if found.question else ""
    if asked == questions.NO_BACKGROUND.cause:
        return found.kind is not Kind.LABELS
    return asked in (questions.NOT_A_MASK.cause, questions.UNDECLARED_VOID.cause)


def _stated_side(form: Form, options: ReadingOptions, sample: Sequence[Evidence]) -> Side | None:
    if options.foreground != "auto":
        return "dark" if options.foreground == "dark" else "light"
    # Other programs write ImageJ's ramp too, for a white shape on black.
    if palette_style(form) == "inverted ramp" and _white_shares(sample)[1] >= 1 / 2:
        return "index"
    if options.threshold is not None:
        return "light"
    if palette_style(form) == "hues on white" and not _are_on_black(sample):
        return "index"
    return "light" if form.own or form.says_labels else None


def _are_on_black(sample: Sequence[Evidence]) -> bool:
    """Writers that sort a palette put white first, though it is just one of the classes."""
    return sum(each.blacker_border for each in sample) > 0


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


def convention_on(
    side: Side, sample: Sequence[Evidence], options: ReadingOptions, is_drawings: bool = False
) -> Convention:
    """Given the side, the files vote on whether their values are two, labels, or soft."""
    shapes = [each for each in sample if each.kind is not Kind.BLANK]
    votes = Counter(each.kind for each in shapes)
    soft = votes[Kind.SOFT] + votes[Kind.FAINT]
    masks = votes[Kind.TWO_VALUES] + votes[Kind.LABELS] + votes[Kind.SOFT]
    if options.per_label:
        found = _flat_values(sample, options, side)
        found = found._replace(kind=Kind.LABELS, background=None, is_one_shape=False)
    elif votes[Kind.TWO_VALUES] == len(shapes):
        found = _flat_values(sample, options, side)
    elif side == "alpha":
        return _soft_values(shapes, side, is_drawings)._replace(question=None)
    elif shapes[0].form.own:
        found = Convention(side, Kind.LABELS, has_black=True)
    # A tile of a soft mask can look like a photograph, and the reverse is much rarer.
    elif votes[Kind.PHOTOGRAPH] > 3 * masks:
        found = _soft_values(shapes, side, is_drawings)._replace(question=questions.NOT_A_MASK)
    elif soft and soft >= votes[Kind.LABELS] + votes[Kind.EITHER] / 2:
        found = _soft_values(shapes, side, is_drawings)
    else:
        found = _flat_values(sample, options, side)

    is_ink = side == "dark" or found.background is not None
    is_label_map = found.kind is Kind.LABELS and not (is_ink or found.is_one_shape)
    varied = [each for each in shapes if not each.facts.tones]
    odd = tuple(sorted({each.facts for each in varied if contradicts(each, found)}))
    usual = tuple(sorted({each.facts for each in varied if each.facts not in odd}))
    return found._replace(is_label_map=is_label_map, is_drawings=is_drawings, usual=usual, odd=odd)


def contradicts(evidence: Evidence, folder: Convention) -> bool:
    """Whether a file of three values or more is plainly not of its folder's kind."""
    facts, kind = evidence.facts, evidence.kind
    if kind is Kind.BLANK:
        return False
    if folder.is_one_shape and kind in FLAT:
        return not evidence.is_one_shape
    if folder.kind is Kind.LABELS:
        return facts.many and facts.strong and kind not in FLAT
    if evidence.scale != folder.scale:
        return True
    if kind in (Kind.SOFT, Kind.FAINT):
        return False
    if not folder.is_mostly_soft:
        return True
    if kind is Kind.PHOTOGRAPH:
        # Among probabilities from 0 to 1, a grey tile is one where the model was unsure.
        return facts.grey and folder.scale != 1
    span = max(evidence.brightest) - min(evidence.darkest)
    return evidence.has_cliffs or (kind is Kind.LABELS and span >= folder.scale / 4)


def are_classes(form: Form, foregrounds: Iterable[Colour]) -> bool:
    """Whether files of one foreground each show several classes. 1 and white are just "on"."""
    whole = {each for each in foregrounds if not any(value % 1 for value in each)}
    tops = 1, 255, form.white or 65535
    on = {each for each in whole for top in tops if are_nearly_white(each, top)}
    return len(whole - on) + bool(on) > 1 and not form.lossy


def _foregrounds_of_tiles(sample: Sequence[Evidence]) -> set[Colour]:
    """Of files with one or two values. Small ones count even in a tile that has no background."""
    pairs = [each for each in sample if each.kind is Kind.TWO_VALUES]
    found = {each.brightest for each in pairs if each.darkest == BLACK}
    # Among masks of 0 and 255, a dim tile of one value is more likely an empty one.
    tiles = sample if all(max(each) < SMALL for each in found) else pairs
    for tile in tiles:
        if min(tile.darkest) > 0 and max(tile.brightest) < SMALL:
            found |= {tile.darkest, tile.brightest}
    return found


def _flat_values(sample: Sequence[Evidence], options: ReadingOptions, side: Side) -> Convention:
    flat = [each for each in sample if each.kind in (Kind.TWO_VALUES, *FLAT)]
    has_black = any(max(each.darkest) <= 0 for each in sample)
    if not flat:
        return Convention(side, Kind.BLANK, has_black=has_black and options.per_label)
    form, is_labels = flat[0].form, any(each.kind in FLAT for each in flat)
    is_one_shape = is_labels and all(each.is_one_shape for each in flat if each.kind in FLAT)
    if not is_labels and side == "index":
        is_labels = len({each.reach[1] for each in flat}) > 1
    elif not is_labels and side == "light" and has_black:
        is_labels = are_classes(form, _foregrounds_of_tiles(sample))
    has_small_labels = not any(each.has_large_labels for each in flat)
    found = Convention(
        side,
        Kind.LABELS if is_labels else Kind.TWO_VALUES,
        has_black=has_black,
        is_one_shape=is_one_shape,
        doubts_255=has_small_labels and not (options.ignore or form.own) and side != "dark",
    )
    has_zero = found.has_black or any(form.palette and each.reach[0] == 0 for each in sample)
    darks, brights = {each.darkest for each in flat}, {each.brightest for each in flat}
    paper = mode(each.brightest for each in flat)

    if not is_labels:
        off, on = (paper, darks) if side == "dark" else (min(sorted(darks), key=luma), brights)
        found = found._replace(background=off, foregrounds=tuple(sorted(on)))
    is_on_paper = is_labels and fmean(each.white for each in flat) > 1 / 2
    if is_on_paper and (side == "dark" or (options.foreground == "light" and not has_zero)):
        found, has_zero = found._replace(background=paper), True

    stray = next((each for each in flat if each.has_stray_255), None)
    if stray and found.doubts_255:
        return found._replace(question=questions.UNDECLARED_VOID.about(stray.name, stray.values))
    are_small = all(each.reach[0] >= 1 and each.reach[1] < SMALL for each in flat)
    needs_zero = is_labels or (are_small and options.foreground == "auto" and not form.own)
    # Numbered cells may fill their image. Of coloured ones, one colour may be the background.
    needs_zero &= not (is_labels and options.for_instances and not form.is_colour)
    if needs_zero and not has_zero and side != "index" and not options.per_label:
        first = flat[0]
        return found._replace(question=questions.NO_BACKGROUND.about(first.name, first.values))
    return found


def _soft_values(shapes: Sequence[Evidence], side: Side, is_drawings: bool) -> Convention:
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
    question = None if is_strong else questions.TOO_FAINT
    if 4 * sum(each.has_blurred_classes for each in soft) >= len(soft):
        question = questions.BLURRED_CLASSES
    return Convention(
        side,
        Kind.SOFT,
        question,
        scale=scale,
        level=float(f"{level:.6g}") if "float" in soft[0].form.dtype else int(level),
        is_blend=is_blend,
        is_mostly_soft=2 * unsure > len(shapes),
    )
