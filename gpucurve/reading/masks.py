"""From a file and its folder's reading to its rule: a picture at a time, or by a census."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gpucurve.backends.cpu import CpuBackend
from gpucurve.core.arrays import Array
from gpucurve.core.backend import Backend
from gpucurve.core.bits import Bits, pack, unpack
from gpucurve.core.errors import ImageError
from gpucurve.core.pixels import Census, Rule
from gpucurve.formats.picture import Form, Picture
from gpucurve.operations.fill.enclosing import are_thin
from gpucurve.reading import drawings, questions, rules
from gpucurve.reading.census import Facts, facts_of, facts_of_picture, used_indices
from gpucurve.reading.convention import Convention, convention_of, palette_style
from gpucurve.reading.evidence import Evidence, look_at, shows_a_mask
from gpucurve.reading.folder import FolderReading
from gpucurve.reading.following import named_rule, needs_a_look, per_label_rule, rule_of
from gpucurve.reading.kinds import Kind
from gpucurve.reading.labels import black_index, black_indices, needs_labels
from gpucurve.reading.options import ReadingOptions
from gpucurve.reading.otsu import otsu_of
from gpucurve.reading.rules import Tone
from gpucurve.reading.values import contradicts, may_be_void, values_of


class Reading(NamedTuple):
    """How one file is read."""

    rule: Rule
    # Whether what the rule turns on is labels, which must not be merged unasked.
    is_label_map: bool = False
    # The file's one or two different pixels, void aside. Empty if it has more.
    tones: tuple[Tone, ...] = ()


def read_picture_by(
    picture: Picture, folder: FolderReading, outside: Array | None = None
) -> tuple[Reading, tuple[Bits, Bits | None] | None]:
    """One file's reading, with what is on and void if that had to be found on the way.

    A file whose way of storing the folder does not show is read alone. Otsu's level leaves out the
    pixels `outside`. Raises `ImageError` for an open question.
    """
    options, form, convention = folder.options, picture.form, folder.convention(picture.form)
    if options.per_label and form.lossy:
        raise needs_labels("lossy compression blurs labels into other values")
    census, facts = facts_of_picture(picture)
    if _miss_label(options, form, census):
        raise questions.NUMBER_FOR_COLOUR.error()
    is_alone, shown = convention is None, facts
    if not options.name_the_values and (
        convention is None or needs_a_look(convention, options, form, facts)
    ):
        evidence = look_at(picture, census, facts, options)
        convention, shown = _adapted(convention, picture, evidence, options), evidence.facts
    if options.per_label:
        _require_visible_labels(picture, facts)
        rule = per_label_rule(convention, options, form, shown, black_index(picture))
        if options.for_segment and _is_on_white(picture, rule):
            raise ImageError(
                "its background is white, and --per-label needs 0 or transparency there"
            )
        return Reading(rule, is_label_map=True), None
    if options.threshold == "otsu":
        assert convention is not None
        level = otsu_of(lambda: [cut_values(picture, options, convention.side, outside)])
        options = replace(options, threshold=level)
    reading = reading_of(convention, options, form, shown)
    if is_alone or convention is None or not _may_be_of_other_side(convention, options):
        return reading, None
    masks = rules.apply(reading.rule, picture)
    if _other_side(CpuBackend(use_numba=False), masks[0], convention, options)[0]:
        if convention.side == "dark":
            raise questions.BLACK_AMONG_DRAWINGS.error()
        if convention.is_mixed or look_at(picture, census, facts, options).is_drawing:
            return read_picture_by(picture, FolderReading(folder.options, {}), outside)
    return reading, masks


def cut_values(
    picture: Picture, options: ReadingOptions, side: str, outside: Array | None
) -> Array:
    """What a threshold is held against, of the pixels that are neither void nor `outside`."""
    values = picture.samples if side == "index" else picture.brightness
    if side == "alpha" and picture.alpha is not None:
        values = picture.alpha
    hidden = [each for each in (rules.void_pixels(picture, options), outside) if each is not None]
    return values[~np.logical_or.reduce(hidden)] if hidden else values


@lru_cache(maxsize=4096)
def reading_of(
    convention: Convention | None, options: ReadingOptions, form: Form, facts: Facts
) -> Reading:
    """Of a file that follows its folder. With no convention, the options name the values."""
    if options.per_label:
        return Reading(per_label_rule(convention, options, form, facts, 0), True, facts.tones)
    if convention is None:
        return Reading(named_rule(options, form, facts.partly_clear), False, facts.tones)
    rule = rule_of(convention, options, form, facts)
    is_label_map = convention.holds_label_maps and rule.name in ("labels", "index")
    return Reading(rule, is_label_map, facts.tones)


def readings_for(folder: FolderReading, form: Form, census: Census) -> list[Reading | None]:
    """The reading of each file of a census, or None for one whose pixels must be seen."""
    options, convention = folder.options, folder.convention(form)
    # No census shows a colour key, or whether labels are hidden by their alpha.
    is_unseen = census.lowest.shape[1] != form.channels
    if options.per_label:
        is_unseen |= form.has_alpha or bool(form.opacity) or black_indices(form) != [0]
        may_be_on_white = bool(form.palette) or census.highest.max() == form.white
        is_unseen |= options.for_segment and may_be_on_white
    if is_unseen or options.threshold == "otsu" or not (convention or options.name_the_values):
        return [None] * len(census.levels)
    different, which = facts_of(form, census)
    if convention and convention.values.kind is Kind.TWO_VALUES:
        _see_through_void(form, census, options, different, which)
    found = {}
    for first, facts in different.items():
        with suppress(ImageError):
            if convention is None or not needs_a_look(convention, options, form, facts):
                found[first] = reading_of(convention, options, form, facts)
    chosen = [found.get(first) for first in which]
    for file in _miss_label(options, form, census):
        chosen[file] = None
    return chosen


def _see_through_void(
    form: Form, census: Census, options: ReadingOptions, facts: dict[int, Facts], which: list[int]
) -> None:
    """Give their two tones to the files of bytes that have only those and void."""
    boxes = rules.void_of(form, options)
    if not boxes or form.dtype != "uint8" or form.channels > 1 or form.opacity:
        return
    is_void = Rule("", boxes).apply(np.arange(256, dtype=np.uint8)[None])[0]
    shown = (census.histogram > 0) & ~is_void
    places: dict[Facts, int] = {}
    for file in np.flatnonzero((census.levels > 2) & (shown.sum(axis=1) <= 2)).tolist():
        tones = tuple((value,) for value in np.flatnonzero(shown[file]).tolist())
        own = facts[which[file]]._replace(tones=tones, has_void=True)
        which[file] = places.setdefault(own, len(which) + len(places))
    facts.update({place: own for own, place in places.items()})


def _require_visible_labels(picture: Picture, facts: Facts) -> None:
    if picture.alpha is not None and facts.partly_clear and not facts.is_bands:
        has_value = picture.values != black_index(picture)
        if not picture.alpha.any(where=has_value):
            raise needs_labels("only its alpha shows anything")


def _is_on_white(picture: Picture, rule: Rule) -> bool:
    """Paper would be one more label, and would fill the ink."""
    if picture.own or not picture.white:
        return False
    is_white = (picture.brightness == picture.white) & unpack(rules.apply(rule, picture)[0])[0]
    if not drawings.are_paper(*drawings.shares(CpuBackend(), pack(is_white[None])))[0]:
        return False
    # 255 round a grey map is the usual mark for pixels to ignore, unless there is only ink.
    ink = picture.brightness[~is_white]
    return picture.is_colour or bool(len(ink) and ink.min() == ink.max())


def needs_closer_look(backend: Backend, masks: Bits, reading: FolderReading, form: Form) -> Array:
    """Which masks, made by `readings_for`, may be of the other side than their folder."""
    convention = reading.convention(form)
    if convention is None:
        return np.zeros(len(masks), bool)
    return _other_side(backend, masks, convention, reading.options)


def _adapted(
    convention: Convention | None, picture: Picture, evidence: Evidence, options: ReadingOptions
) -> Convention:
    """The folder's convention if the file follows it after all, or else the file's own."""
    if options.per_label and is_no_label_map(evidence):
        raise questions.NOT_LABELS.error()
    if convention is None:
        return convention_of([evidence], options)
    side, values = convention.side, convention.values
    if side == "alpha" or evidence.by_alpha:
        if evidence.by_alpha or picture.alpha is None or shows_a_mask(picture, evidence.facts):
            return convention_of([evidence], options)
        # It lies wholly within a shape.
        return convention._replace(values=values._replace(kind=Kind.SOFT))
    if values.question:
        return convention
    is_stray = evidence.has_stray_255 and not evidence.is_drawing
    if is_stray and may_be_void(values, options, evidence.form, side):
        question = questions.UNDECLARED_VOID.about("", evidence.values)
        return convention._replace(values=values._replace(question=question))
    if options.per_label or evidence.facts.tones or not contradicts(evidence, values):
        return convention
    if evidence.is_drawing and convention.is_mostly_black:
        return convention_of([evidence], options)
    own = values_of([evidence], options, side, convention.is_drawings)
    if own.kind is Kind.LABELS and values.has_black and side == "light":
        # A tile may lack the background that its folder shows.
        own = own._replace(has_black=True, question=None)
    return convention._replace(values=own)


def is_no_label_map(evidence: Evidence) -> bool:
    """Whether --per-label would make hundreds of labels of a soft mask or a photograph."""
    facts, is_smooth = evidence.facts, evidence.kind in (Kind.SOFT, Kind.PHOTOGRAPH)
    is_marked = evidence.form.own or evidence.form.says_labels
    return is_smooth and facts.many and (facts.strong or facts.grey) and not is_marked


def _may_be_of_other_side(convention: Convention, options: ReadingOptions) -> bool:
    is_ink = convention.is_drawings and options.automatic
    return convention.is_mixed or convention.is_mostly_black or is_ink


def _other_side(
    backend: Backend, masks: Bits, convention: Convention, options: ReadingOptions
) -> Array:
    """Which masks may be drawings among masks, or are mostly black among drawings."""
    if convention.is_mixed:
        return drawings.are_paper(*drawings.shares(backend, masks))
    if not _may_be_of_other_side(convention, options):
        return np.zeros(len(masks), bool)
    doubtful: Array = backend.download(backend.area(masks)) > masks.height * masks.width / 2
    if convention.is_mostly_black and doubtful.any():
        doubtful &= drawings.are_paper(*drawings.shares(backend, masks))
        if doubtful.any():
            ink = ~masks[backend.upload(np.flatnonzero(doubtful))]
            drawn = drawings.are_outlines(backend, ink, options.repairs)
            if convention.values.kind is Kind.SOFT:
                # Soft ink can be broken in this mask, and closed when it is cut as a drawing's.
                drawn |= are_thin(backend, ink)
            doubtful[doubtful] = backend.download(drawn)
    return doubtful


def _miss_label(options: ReadingOptions, form: Form, census: Census) -> list[int]:
    """The files in which a number as --label would silently select nothing, for their colours."""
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
