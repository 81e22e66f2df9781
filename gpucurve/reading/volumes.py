"""One rule for a whole volume, by the questions that a folder is asked."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from gpucurve.core.errors import ImageError
from gpucurve.core.pixels import Rule
from gpucurve.formats.picture import Form, Picture
from gpucurve.reading import questions
from gpucurve.reading.census import facts_of_picture
from gpucurve.reading.convention import convention_of
from gpucurve.reading.evidence import Evidence, look_at
from gpucurve.reading.following import rule_of
from gpucurve.reading.kinds import Kind
from gpucurve.reading.masks import read_alone
from gpucurve.reading.options import ReadingOptions
from gpucurve.reading.values import Side, Values, contradicts, values_of

# A solid with a tenth of pores is an ordinary scan.
WHITE_VOLUME = 0.9
# A faint map looks like these only by chance.
PLAIN = (Kind.TWO_VALUES, Kind.LABELS)
# Gives what the folder's other volumes of one form show. Each costs a pass when it is taken.
Others = Callable[[Form], Iterable[Evidence]]


def rule_for_volume(
    slices: Sequence[Picture], options: ReadingOptions, others: Others | None = None
) -> Rule:
    """The rule for every slice, from some of them. Raises `ImageError` for an open question.

    The slices must include those that hold the lowest and the highest value, and a third value if
    there is one. They must have one form: see `Picture.without_palette` for palettes that differ.
    """
    if options.name_the_values:
        return read_alone(_stacked(slices), options).rule
    options = replace(options, for_segment=False)
    # The slices vote on the side, but their values are those of one picture.
    evidence = look_at_slices(slices, options)
    sample = [look_at(each, *facts_of_picture(each), options) for each in slices]
    convention = convention_of([evidence] if evidence.by_alpha else sample, options, WHITE_VOLUME)
    values = values_of([evidence], options, convention.side, convention.is_drawings)
    if others and not convention.is_drawings and _is_in_doubt(evidence, options):
        values = _folder_values(evidence, others, options, convention.side) or values
    return rule_of(convention._replace(values=values), options, evidence.form, evidence.facts)


def look_at_slices(slices: Sequence[Picture], options: ReadingOptions) -> Evidence:
    whole = _stacked(slices)
    return look_at(whole, *facts_of_picture(whole), options)


def _stacked(slices: Sequence[Picture]) -> Picture:
    if len({each.form for each in slices}) > 1:
        raise ImageError("its slices are not stored alike", "save them with one type and palette")
    return Picture.stack(slices)


def _is_in_doubt(own: Evidence, options: ReadingOptions) -> bool:
    """Whether it could be a faint map. One that is all 0 is read one way in any folder."""
    # Only a threshold that is a fraction depends on the kind: soft bytes refuse it.
    if own.by_alpha or (options.threshold is not None and not 0 < options.threshold < 1):
        return False
    span = max(own.brightest) - min(own.darkest)
    return max(own.brightest) > 0 and span <= own.scale * 3 / 4


def _folder_values(
    own: Evidence, others: Others, options: ReadingOptions, side: Side
) -> Values | None:
    """None if the volume is to be read alone."""
    sample = [own]
    for other in others(own.form):
        if other.kind is Kind.BLANK or other.by_alpha:
            continue
        sample.append(other)
        # Most folders hold masks of 0 and 1 or labels, and must not pay for the whole sample.
        if all(each.kind in PLAIN for each in sample):
            return None
    values = values_of(sample, options, side)
    if not own.facts.tones and contradicts(own, values):
        return None
    # Grey scans often lie beside their masks, and a question about them is not the mask's.
    is_too_faint = values.question is questions.TOO_FAINT and own.kind not in PLAIN
    return values if values.question is None or is_too_faint else None
