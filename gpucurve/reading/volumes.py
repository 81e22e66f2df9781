"""One rule for a whole volume, by the questions that a folder is asked."""

from collections.abc import Sequence
from dataclasses import replace

from gpucurve.errors import ImageError
from gpucurve.formats.picture import Picture
from gpucurve.pixels import Rule
from gpucurve.reading.census import facts_of_picture
from gpucurve.reading.convention import convention_of
from gpucurve.reading.evidence import look_at
from gpucurve.reading.following import rule_of
from gpucurve.reading.masks import read_alone
from gpucurve.reading.options import ReadingOptions
from gpucurve.reading.values import values_of

# A solid with a tenth of pores is an ordinary scan.
WHITE_VOLUME = 0.9


def rule_for_volume(slices: Sequence[Picture], options: ReadingOptions) -> Rule:
    """The rule for every slice, from some of them. Raises `ImageError` for an open question.

    The slices must include those that hold the lowest and the highest value, and a third value if
    there is one. They must have one form: see `Picture.without_palette` for palettes that differ.
    """
    if len({each.form for each in slices}) > 1:
        raise ImageError("its slices are not stored alike", "save them with one type and palette")
    whole = Picture.stack(slices)
    if options.name_the_values:
        return read_alone(whole, options).rule
    options = replace(options, for_segment=False)
    # The slices vote on the side, but their values are those of one picture.
    evidence = look_at(whole, *facts_of_picture(whole), options)
    sample = [look_at(each, *facts_of_picture(each), options) for each in slices]
    convention = convention_of([evidence] if evidence.by_alpha else sample, options, WHITE_VOLUME)
    values = values_of([evidence], options, convention.side, convention.is_drawings)
    return rule_of(convention._replace(values=values), options, whole.form, evidence.facts)
