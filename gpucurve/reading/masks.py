"""From a file and its folder's reading to a mask: one picture at a time, or by a batch's census."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gpucurve.arrays import Array
from gpucurve.backends.cpu import CpuBackend
from gpucurve.backends.protocol import Backend
from gpucurve.bits import Bits
from gpucurve.errors import ImageError
from gpucurve.formats.picture import Form, Picture
from gpucurve.operations.enclosing import are_thin
from gpucurve.pixels import Census, Rule
from gpucurve.reading import drawings, questions, rules
from gpucurve.reading.census import Facts, facts_of
from gpucurve.reading.convention import (
    FLAT,
    Convention,
    contradicts,
    convention_of,
    palette_style,
    values_of,
)
from gpucurve.reading.evidence import (
    Evidence,
    facts_of_picture,
    look_at,
    shows_a_mask,
    without_void,
)
from gpucurve.reading.following import given_rule, may_be_void, needs_a_look, rule_of
from gpucurve.reading.kinds import Kind
from gpucurve.reading.options import ReadingOptions


class FolderReading(NamedTuple):
    """How the files of one folder are read. It is small, and can be pickled."""

    options: ReadingOptions
    # One for each way of storing that the sample showed. Any other file is read alone.
    conventions: dict[Form, Convention]

    @classmethod
    def of(cls, sample: Sequence[Evidence], options: ReadingOptions) -> "FolderReading":
        groups: dict[Form, list[Evidence]] = {}
        for each in sample:
            groups.setdefault(storage_of(each.form), []).append(each)
        return cls(options, {key: convention_of(group, options) for key, group in groups.items()})


class Mask(NamedTuple):
    # One image each. `void` is None if no pixel is.
    bits: Bits
    void: Bits | None
    rule: Rule
    # "light" or "dark" if neither the options nor the file said which side is on. Otherwise "".
    guessed_side: str = ""
    # "two values" (or one), "soft", "labels" for a label map whose labels were merged unasked, or
    # "chosen" for more than two values under --label or --foreground nonzero.
    values: str = "two values"


@lru_cache
def storage_of(form: Form) -> Form:
    """What files must share to be stored alike. Their palettes may differ."""
    palette = (palette_style(form) or "palette").encode() if form.palette else b""
    return form._replace(palette=palette, opacity=b"", nodata=None)


def is_given(options: ReadingOptions) -> bool:
    """Whether the options leave nothing to the folder."""
    return bool(options.labels) or options.foreground == "nonzero"


def rules_for(reading: FolderReading, form: Form, census: Census) -> list[Rule | None]:
    """The rule for each file of a census, or None for one that `mask_of` must see."""
    if census.lowest.shape[1] != form.channels:
        # A colour key, which no census shows.
        return [None] * len(census.levels)
    different, which = facts_of(form, census)
    options, convention = reading.options, reading.conventions.get(storage_of(form))
    found: list[Rule | None] = []
    for facts in different:
        try:
            if is_given(options):
                found.append(given_rule(options, form, facts.partly_clear))
            elif convention is None or needs_a_look(convention, options, form, facts):
                found.append(None)
            else:
                found.append(rule_of(convention, options, form, facts))
        except ImageError:
            found.append(None)
    chosen = [found[index] for index in which]
    if options.labels:
        for index in np.flatnonzero(_miss_label(options, form, census)):
            chosen[index] = None
    return chosen


def needs_closer_look(backend: Backend, masks: Bits, reading: FolderReading, form: Form) -> Array:
    """Which masks, made by the rules of `rules_for`, may be of the other side than their folder."""
    convention = reading.conventions.get(storage_of(form))
    return _other_side(backend, masks, convention, reading.options)


def guessed_side(reading: FolderReading, form: Form) -> str:
    """`Mask.guessed_side` of the files that follow their folder."""
    convention = reading.conventions.get(storage_of(form))
    return convention.side if convention and convention.is_guess else ""


def mask_of(picture: Picture, reading: FolderReading) -> Mask:
    """Read one file of a folder. Raises `ImageError` for a question that the files leave open."""
    return mask_from_census(picture, *facts_of_picture(picture), reading)


def mask_from_census(
    picture: Picture,
    census: Census,
    facts: Facts,
    reading: FolderReading,
    evidence: Evidence | None = None,
) -> Mask:
    """`mask_of`, spared what a sample has already found out."""
    options, form = reading.options, picture.form
    if is_given(options):
        rule = given_rule(options, form, facts.partly_clear)
        if options.labels and _miss_label(options, form, census)[0]:
            raise ImageError(
                "--label is a number, but the labels of this file are colours",
                "pass --label '#rrggbb'",
                "--label",
            )
        return Mask(
            *rules.apply(rule, picture), rule, "", "two values" if facts.tones else "chosen"
        )

    convention = reading.conventions.get(storage_of(form))
    if convention is None or needs_a_look(convention, options, form, facts):
        evidence = evidence or look_at(picture, census, facts, options)
        convention, facts = _adapted(convention, picture, evidence, options), evidence.facts
    rule = rule_of(convention, options, form, facts)
    bits, void = rules.apply(rule, picture)

    is_settled = evidence and not evidence.is_drawing and convention.side == "light"
    may_differ = convention.is_mixed or not is_settled
    if may_differ and _other_side(CpuBackend(use_numba=False), bits, convention, options)[0]:
        if convention.side == "dark":
            raise questions.BLACK_AMONG_DRAWINGS.error()
        evidence = evidence or look_at(picture, census, facts, options)
        if evidence.is_drawing or convention.is_mixed:
            convention = convention_of([evidence], options)
            rule = rule_of(convention, options, form, evidence.facts)
            bits, void = rules.apply(rule, picture)

    values = "two values"
    if not facts.tones:
        if convention.values.kind is Kind.SOFT or options.threshold is not None:
            values = "soft"
        elif void is None or not facts_of_picture(without_void(picture, void))[1].tones:
            values = "labels"
    return Mask(bits, void, rule, convention.side if convention.is_guess else "", values)


def _adapted(
    convention: Convention | None, picture: Picture, evidence: Evidence, options: ReadingOptions
) -> Convention:
    """The folder's convention if the file follows it after all, or else the file's own."""
    if convention is None or (evidence.by_alpha and convention.side != "alpha"):
        return convention_of([evidence], options)
    if convention.side == "alpha":
        if evidence.by_alpha or picture.alpha is None or shows_a_mask(picture, evidence.facts):
            return convention_of([evidence], options)
        return convention._replace(values=convention.values._replace(kind=Kind.SOFT))
    if convention.question or convention.values.question:
        return convention
    is_stray = evidence.has_stray_255 and evidence.kind in FLAT and not evidence.is_drawing
    if is_stray and may_be_void(convention, options, picture.form):
        raise questions.UNDECLARED_VOID.error()
    if not contradicts(evidence, convention.values):
        return convention
    if evidence.is_drawing and (convention.is_mostly_black or convention.is_mixed):
        return convention_of([evidence], options)
    values = values_of([evidence], options, convention.side, convention.is_drawings)
    if values.kind is Kind.LABELS and convention.values.has_black and convention.side == "light":
        # A tile may lack the background that its folder shows.
        values = values._replace(has_black=True, question=None)
    return convention._replace(values=values)


def _other_side(
    backend: Backend, masks: Bits, convention: Convention | None, options: ReadingOptions
) -> Array:
    doubtful = np.zeros(len(masks), bool)
    if convention is None or not convention.is_guess:
        return doubtful
    if convention.side == "dark":
        doubtful = 2 * backend.download(backend.area(masks)) > masks.height * masks.width
    elif convention.is_mostly_black or convention.is_mixed:
        doubtful = drawings.are_paper(*drawings.shares(backend, masks))
        if doubtful.any() and not convention.is_mixed:
            # Soft ink can be broken in this mask, and closed when it is cut as a drawing's.
            ink = ~masks[backend.upload(np.flatnonzero(doubtful))]
            drawn = drawings.are_outlines(backend, ink, options.repairs)
            if convention.values.kind is Kind.SOFT:
                drawn |= are_thin(backend, ink)
            doubtful[doubtful] = backend.download(drawn)
    return doubtful


def _miss_label(options: ReadingOptions, form: Form, census: Census) -> Array:
    """The files in which a number as --label would silently select nothing, for their colours."""
    numbers = [label for label in options.labels if not isinstance(label, str)]
    missed = np.zeros(len(census.levels), bool)
    if numbers and form.is_colour:
        missed |= census.coloured
    elif numbers and form.palette:
        used = census.histogram > 0
        np.put_along_axis(used, np.minimum(census.tones[..., 0], 255).astype(np.intp), True, axis=1)
        colours = form.entries()[:256, :3]
        for number in numbers:
            as_grey, as_index = (colours == number).all(axis=1), np.arange(256) == number
            if number and as_grey.any() and not colours[as_index].any():
                missed |= used[:, as_grey].any(axis=1) & ~used[:, as_index].any(axis=1)
    return missed
