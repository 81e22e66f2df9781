"""How an image is read, given its folder: from its pixels, or in a batch from its census."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gpucurve.backends.cpu import CpuBackend
from gpucurve.core.arrays import Array
from gpucurve.core.bits import Bits, pack, unpack
from gpucurve.core.errors import ImageError
from gpucurve.core.pixels import Census, Rule
from gpucurve.formats.picture import Form, Picture
from gpucurve.operations.volumes.otsu import otsu_of
from gpucurve.reading import drawings, outliers, questions, rules
from gpucurve.reading.census import Facts, census_of, facts_of, used_indices
from gpucurve.reading.convention import Convention
from gpucurve.reading.evidence import look_at
from gpucurve.reading.file_rules import named_rule, rule_of
from gpucurve.reading.folder import FolderReading
from gpucurve.reading.kinds import Kind, have_cliffs
from gpucurve.reading.options import ReadingOptions
from gpucurve.reading.rules import Tone, palette_style


class Reading(NamedTuple):
    """How one file is read."""

    rule: Rule
    # Whether what the rule turns on is labels, which must not be merged unasked.
    is_label_map: bool = False
    # The file's one or two different pixels, void aside. Empty if it has more.
    tones: tuple[Tone, ...] = ()
    # Its census is that of a soft mask, although options may have taken it for labels.
    may_be_soft: bool = False


def read_picture_by(
    picture: Picture, folder: FolderReading, outside: Array | None = None
) -> tuple[Reading, tuple[Bits, Bits | None] | None]:
    """One file's reading, with what is on and void if that had to be found on the way.

    A file whose way of storing the folder does not show is read alone. Otsu's level leaves out the
    pixels `outside`. Raises `ImageError` for an open question.
    """
    options, form, convention = folder.options, picture.form, folder.convention(picture.form)
    if options.per_label and form.lossy:
        raise questions.LOSSY_PER_LABEL.error()
    census = census_of(picture)
    (facts,) = facts_of(form, census)
    if _miss_label(options, form, census):
        raise questions.NUMBER_FOR_COLOUR.error()
    is_alone, shown = convention is None, facts
    is_faint = outliers.are_faint(convention, options, census)[0]
    has_cliffs = is_faint and have_cliffs(picture.brightness[None])[0]
    if has_cliffs or outliers.needs_a_look(convention, options, form, facts):
        evidence = look_at(picture, options, census)
        convention = outliers.convention_for(convention, picture, evidence, options)
        shown = evidence.facts
    if options.threshold == "otsu":
        assert convention is not None
        level = otsu_of(lambda: [cut_values(picture, options, convention.side, outside)])
        options = replace(options, threshold=level)
    reading = reading_of(convention, options, form, shown)
    if options.per_label:
        _require_labels(picture, facts, reading.rule, options)
    if is_alone or convention is None or options.per_label:
        return reading, None
    masks = rules.apply(reading.rule, picture)
    if outliers.of_other_side(CpuBackend(use_numba=False), masks[0], convention, options)[0]:
        if convention.side == "dark":
            raise questions.BLACK_AMONG_DRAWINGS.error()
        if convention.is_mixed or look_at(picture, options, census).is_drawing:
            return read_picture_by(picture, FolderReading(folder.options, {}), outside)
    return reading, masks


def cut_values(
    picture: Picture, options: ReadingOptions, side: str, outside: Array | None
) -> Array:
    """The values that a threshold cuts, of the pixels that are neither void nor `outside`."""
    values = picture.samples if side == "index" else picture.brightness
    if side == "alpha" and picture.alpha is not None:
        values = picture.alpha
    hidden = [each for each in (rules.void_pixels(picture, options), outside) if each is not None]
    return values[~np.logical_or.reduce(hidden)] if hidden else values


@lru_cache(maxsize=4096)
def reading_of(
    convention: Convention | None, options: ReadingOptions, form: Form, facts: Facts
) -> Reading:
    """Of a file that follows its folder. Only --label and nonzero need no convention."""
    if convention is None:
        rule, has_labels = named_rule(options, form, facts.partly_clear), False
    else:
        rule, has_labels = rule_of(convention, options, form, facts), convention.is_label_map
    may_be_soft = bool(options.labels or options.per_label) and _may_be_soft(facts)
    if options.per_label:
        return Reading(rule._replace(name="labels"), True, facts.tones, may_be_soft)
    has_labels |= bool(facts.tones) and rule.name == "labels"
    return Reading(rule, has_labels and rule.name in ("labels", "index"), facts.tones, may_be_soft)


def _may_be_soft(facts: Facts) -> bool:
    has_fractions = facts.scale == 1 and not facts.tones
    return has_fractions or (facts.strong and bool(facts.scale) and not facts.stray)


def readings_for(folder: FolderReading, form: Form, census: Census) -> list[Reading | None]:
    """The reading of each file of a census, or None for one whose pixels must be seen."""
    options, convention = folder.options, folder.convention(form)
    # No census shows a colour key, labels that their alpha hides, or ink on white.
    is_unseen = census.lowest.shape[1] != form.channels
    if options.per_label:
        is_unseen |= form.has_alpha or bool(form.opacity)
        may_be_on_white = bool(form.palette) or census.highest.max() == form.white
        is_unseen |= options.for_segment and may_be_on_white
    if is_unseen or options.threshold == "otsu":
        return [None] * len(census.levels)
    facts = facts_of(form, census)
    if convention and convention.kind is Kind.TWO_VALUES:
        _see_through_void(form, census, options, facts)
    found = {}
    for each in set(facts):
        with suppress(ImageError):
            if not outliers.needs_a_look(convention, options, form, each):
                found[each] = reading_of(convention, options, form, each)
    chosen = list(map(found.get, facts))
    for file in _miss_label(options, form, census):
        chosen[file] = None
    return chosen


def _see_through_void(
    form: Form, census: Census, options: ReadingOptions, facts: list[Facts]
) -> None:
    """Two values and a void are a mask. For files of one byte a pixel, the histogram shows them."""
    boxes = rules.void_of(form, options)
    if not boxes or form.dtype != "uint8" or form.channels > 1 or form.opacity:
        return
    is_void = Rule("", boxes).apply(np.arange(256, dtype=np.uint8)[None])[0]
    shown = (census.histogram > 0) & ~is_void
    for file in np.flatnonzero((census.levels > 2) & (shown.sum(axis=1) <= 2)).tolist():
        tones = tuple((value,) for value in np.flatnonzero(shown[file]).tolist())
        facts[file] = facts[file]._replace(tones=tones, has_void=True)


def _require_labels(picture: Picture, facts: Facts, rule: Rule, options: ReadingOptions) -> None:
    is_hidden = facts.partly_clear and not facts.is_bands and picture.palette is None
    if is_hidden and not picture.samples[picture.alpha != 0].any():
        raise questions.ONLY_ALPHA.error()
    if options.for_segment and _is_on_white(picture, rule):
        raise ImageError("its background is white, and --per-label needs 0 or transparency there")


def _is_on_white(picture: Picture, rule: Rule) -> bool:
    """Whether it is ink on paper. `segment` would take the paper for a label, and fill it."""
    if picture.own or not picture.white:
        return False
    is_white = (picture.brightness == picture.white) & unpack(rules.apply(rule, picture)[0])[0]
    if not drawings.are_paper(*drawings.shares(CpuBackend(), pack(is_white[None])))[0]:
        return False
    # 255 round a grey map is the usual mark for pixels to ignore, unless there is only ink.
    ink = picture.brightness[~is_white]
    return picture.is_colour or bool(len(ink) and ink.min() == ink.max())


def _miss_label(options: ReadingOptions, form: Form, census: Census) -> list[int]:
    """The files whose labels are colours, so that a number as --label would select nothing."""
    missed: set[int] = set()
    for number in (label for label in options.labels if not isinstance(label, str)):
        missed.update(np.flatnonzero(census.coloured).tolist())
        if form.palette and not palette_style(form):
            used, colours = used_indices(census), form.entries()[:256, :3]
            as_grey, as_index = (colours == number).all(axis=1), np.arange(256) == number
            if not colours[as_index].any():
                shows_grey = used[:, as_grey].any(axis=1) & ~used[:, as_index].any(axis=1)
                missed.update(np.flatnonzero(shows_grey).tolist())
    return list(missed)
