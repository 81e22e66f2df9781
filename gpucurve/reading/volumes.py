"""One reading for a whole volume, from slices that show its values."""

from collections.abc import Sequence
from dataclasses import replace

from gpucurve.core.errors import ImageError
from gpucurve.formats.picture import Picture
from gpucurve.reading import questions
from gpucurve.reading.census import SMALL
from gpucurve.reading.convention import Convention, convention_of
from gpucurve.reading.evidence import Evidence, look_at
from gpucurve.reading.folder import FolderReading
from gpucurve.reading.images import Reading, read_picture_by, reading_of
from gpucurve.reading.kinds import NEARLY_WHITE, Kind
from gpucurve.reading.options import ReadingOptions

# A solid with a tenth of pores is an ordinary scan.
WHITE_VOLUME = 0.9


def reading_of_volume(slices: Sequence[Picture], options: ReadingOptions) -> Reading:
    """Raises `ImageError` for an open question.

    The slices must include those that hold the lowest and the highest value, and a third value if
    there is one. They must have one form: see `Picture.without_palette` for palettes that differ.
    """
    if len({each.form for each in slices}) > 1:
        raise ImageError("its slices are not stored alike", "save them with one type and palette")
    whole, options = Picture.stack(slices), replace(options, for_segment=False)
    if options.name_the_values:
        return read_picture_by(whole, FolderReading(options, {}))[0]
    evidence = look_at(whole, options)
    if _holds_labels(evidence):
        evidence.kind, evidence.is_one_shape = Kind.LABELS, False
    if options.per_label:
        if _may_be_labels(evidence):
            # The user has answered the question that it would get.
            whole = replace(whole, says_labels=True)
        return read_picture_by(whole, FolderReading(options, {}))[0]
    return reading_of(_convention(evidence, options), options, evidence.form, evidence.facts)


def _convention(whole: Evidence, options: ReadingOptions) -> Convention:
    # Slices through a porous solid look like drawings, so a volume is never read dark unasked.
    whole.is_drawing &= options.foreground == "dark"
    convention = convention_of([whole], options, WHITE_VOLUME)
    if convention.asks_for_side:
        is_0_and_1 = whole.reach in ((0, 1), (1, 1)) and whole.facts.tones
        return convention._replace(question=None) if is_0_and_1 else convention
    if _may_be_labels(whole) and convention.side == "light":
        return convention._replace(question=questions.SOFT_OR_LABELS.about("", whole.values))
    if convention.question is questions.TOO_FAINT and whole.scale == 1:
        # Probabilities say what they are, however faint.
        return convention._replace(question=None, level=1 / 2, is_blend=False)
    return convention


def _holds_labels(volume: Evidence) -> bool:
    """By its header, or as a few small whole numbers, which thin or nested labels are too."""
    if volume.facts.tones or volume.kind is Kind.BLANK:
        return False
    are_few_and_small = not volume.facts.many and 0 <= volume.reach[0] <= volume.reach[1] < SMALL
    return volume.form.says_labels or (volume.is_whole and are_few_and_small)


def _may_be_labels(volume: Evidence) -> bool:
    """Whether it is soft whole numbers that stop short of full scale, as an atlas can seem."""
    is_soft = volume.kind in (Kind.SOFT, Kind.FAINT) and not volume.by_alpha
    return is_soft and volume.is_whole and max(volume.brightest) < volume.scale * NEARLY_WHITE
