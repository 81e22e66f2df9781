"""From a file and its folder's reading to a mask: one picture at a time, or by a batch's census."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from gpucurve.backends.cpu import CpuBackend
from gpucurve.core.arrays import Array
from gpucurve.core.backend import Backend
from gpucurve.core.bits import Bits
from gpucurve.core.errors import ImageError
from gpucurve.core.pixels import Census, Rule
from gpucurve.formats.picture import Form, Picture
from gpucurve.operations.fill.enclosing import are_thin
from gpucurve.reading import drawings, questions, rules
from gpucurve.reading.census import facts_of, facts_of_picture, used_indices
from gpucurve.reading.convention import Convention, convention_of, palette_style
from gpucurve.reading.evidence import Evidence, look_at, shows_a_mask
from gpucurve.reading.folder import FolderReading
from gpucurve.reading.following import named_rule, needs_a_look, rule_of
from gpucurve.reading.kinds import Kind
from gpucurve.reading.options import ReadingOptions
from gpucurve.reading.values import contradicts, may_be_void, values_of


class Mask(NamedTuple):
    # One image each. `void` is None if no pixel is.
    bits: Bits
    void: Bits | None
    rule: Rule


def read_alone(picture: Picture, options: ReadingOptions) -> Mask:
    """The mask of a file that is a folder of one. Raises `ImageError` for an open question."""
    census, facts = facts_of_picture(picture)
    if not options.name_the_values:
        evidence = look_at(picture, census, facts, options)
        rule = rule_of(convention_of([evidence], options), options, picture.form, evidence.facts)
    else:
        rule = named_rule(options, picture.form, facts.partly_clear)
        if _miss_label(options, picture.form, census):
            raise questions.NUMBER_FOR_COLOUR.error()
    return Mask(*rules.apply(rule, picture), rule)


def mask_of(picture: Picture, reading: FolderReading) -> Mask:
    """Read one file of a folder. Raises `ImageError` for an open question."""
    options, form, convention = reading.options, picture.form, reading.convention(picture.form)
    if convention is None:
        return read_alone(picture, options)
    census, facts = facts_of_picture(picture)
    shown = facts
    if needs_a_look(convention, options, form, facts):
        evidence = look_at(picture, census, facts, options)
        convention, shown = _adapted(convention, picture, evidence, options), evidence.facts
    rule = rule_of(convention, options, form, shown)
    bits, void = rules.apply(rule, picture)
    if _other_side(CpuBackend(use_numba=False), bits, convention, options)[0]:
        if convention.side == "dark":
            raise questions.BLACK_AMONG_DRAWINGS.error()
        if convention.is_mixed or look_at(picture, census, facts, options).is_drawing:
            return read_alone(picture, options)
    return Mask(bits, void, rule)


def rules_for(reading: FolderReading, form: Form, census: Census) -> list[Rule | None]:
    """The rule for each file of a census, or None for one that `mask_of` must see."""
    if census.lowest.shape[1] != form.channels:
        # A colour key, which no census shows.
        return [None] * len(census.levels)
    options, convention = reading.options, reading.convention(form)
    different, which = facts_of(form, census)
    found = {}
    for first, facts in different.items():
        with suppress(ImageError):
            if options.name_the_values:
                found[first] = named_rule(options, form, facts.partly_clear)
            elif convention and not needs_a_look(convention, options, form, facts):
                found[first] = rule_of(convention, options, form, facts)
    chosen = [found.get(first) for first in which]
    for file in _miss_label(options, form, census):
        chosen[file] = None
    return chosen


def needs_closer_look(backend: Backend, masks: Bits, reading: FolderReading, form: Form) -> Array:
    """Which masks, made by the rules of `rules_for`, may be of the other side than their folder."""
    convention = reading.convention(form)
    if convention is None:
        return np.zeros(len(masks), bool)
    return _other_side(backend, masks, convention, reading.options)


def _adapted(
    convention: Convention, picture: Picture, evidence: Evidence, options: ReadingOptions
) -> Convention:
    """The folder's convention if the file follows it after all, or else the file's own."""
    side, values = convention.side, convention.values
    if side == "alpha" or evidence.by_alpha:
        if evidence.by_alpha or picture.alpha is None or shows_a_mask(picture, evidence.facts):
            return convention_of([evidence], options)
        # It lies wholly within a shape.
        return convention._replace(values=values._replace(kind=Kind.SOFT))
    if values.question:
        return convention
    if evidence.has_stray_255 and not evidence.is_drawing and may_be_void(values, options, side):
        return convention._replace(values=values._replace(question=questions.UNDECLARED_VOID))
    if not contradicts(evidence, values):
        return convention
    if evidence.is_drawing and convention.is_mostly_black:
        return convention_of([evidence], options)
    own = values_of([evidence], options, side, convention.is_drawings)
    if own.kind is Kind.LABELS and values.has_black and side == "light":
        # A tile may lack the background that its folder shows.
        own = own._replace(has_black=True, question=None)
    return convention._replace(values=own)


def _other_side(
    backend: Backend, masks: Bits, convention: Convention, options: ReadingOptions
) -> Array:
    """Which masks may be drawings among masks, or are mostly black among drawings."""
    if convention.is_mixed:
        return drawings.are_paper(*drawings.shares(backend, masks))
    if not convention.is_mostly_black and not (convention.is_drawings and options.automatic):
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
