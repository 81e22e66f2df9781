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
# The share of labelled voxels that may be nearly black or white. By chance it is a sixteenth.
MOST_LABELS_AT_ENDS = 1 / 6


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
    may_be_labels = _may_be_labels(evidence, whole)
    if options.per_label:
        if may_be_labels:
            # The user has answered the question that it would get.
            whole = replace(whole, says_labels=True)
        return read_picture_by(whole, FolderReading(options, {}))[0]
    convention = _convention(evidence, options, may_be_labels)
    return reading_of(convention, options, evidence.form, evidence.facts)


def _convention(whole: Evidence, options: ReadingOptions, may_be_labels: bool) -> Convention:
    # Slices through a porous solid look like drawings, so a volume is never read dark unasked.
    whole.is_drawing &= options.foreground == "dark"
    convention = convention_of([whole], replace(options, most_white=WHITE_VOLUME))
    if convention.asks_for_side:
        is_0_and_1 = whole.reach in ((0, 1), (1, 1)) and whole.facts.tones
        return convention._replace(question=None) if is_0_and_1 else convention
    if may_be_labels and convention.side == "light":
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


def _may_be_labels(volume: Evidence, slices: Picture) -> bool:
    """A thin atlas can seem soft. But it stops short of full scale, or has flat parcels at
    every level, where a soft mask is flat only near black and white.
    """
    if volume.kind not in (Kind.SOFT, Kind.FAINT) or volume.by_alpha or not volume.is_whole:
        return False
    if max(volume.brightest) < volume.scale * NEARLY_WHITE:
        return True
    plane = slices.brightness / volume.scale
    are_neighbours = (plane[:, 1:] > 0) & (plane[:, :-1] > 0)
    are_equal = are_neighbours & (plane[:, 1:] == plane[:, :-1])
    is_crowded = (abs(plane[plane > 0] - 1 / 2) > 15 / 32).mean() > MOST_LABELS_AT_ENDS
    return bool(3 * are_equal.sum() > are_neighbours.sum() and not is_crowded)
