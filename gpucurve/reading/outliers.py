"""Notice a file that does not fit its folder, such as a photograph or a drawing among masks."""

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.backend import Backend
from gpucurve.core.bits import Bits
from gpucurve.core.pixels import Census
from gpucurve.formats.picture import Form, Picture
from gpucurve.operations.fill.leaks import are_thin
from gpucurve.reading import drawings, questions, rules
from gpucurve.reading.census import Facts
from gpucurve.reading.convention import Convention, contradicts, convention_of, convention_on
from gpucurve.reading.evidence import Evidence, shows_a_mask
from gpucurve.reading.kinds import Kind
from gpucurve.reading.options import ReadingOptions


def needs_a_look(
    convention: Convention | None, options: ReadingOptions, form: Form, facts: Facts
) -> bool:
    """Whether its pixels must be examined: it may not fit its folder, or it has no folder."""
    if convention is None:
        return not options.name_the_values
    if form.own and convention.kind is Kind.LABELS:
        return False
    if options.per_label:
        if _may_be_smooth(facts) and facts not in convention.usual:
            return True
        return facts.stray and convention.doubts_255
    if options.foreground == "auto" and facts.clear != (convention.side == "alpha"):
        return facts.clear or len(facts.tones) != 1
    if facts.tones or options.threshold is not None:
        return False
    if convention.side == "alpha" or convention.is_one_shape:
        # No census tells labels from a cut-out picture, or from a shape with a rim.
        return convention.kind is not Kind.SOFT
    is_stray = facts.stray and not rules.holds(rules.void_of(form, options), form, (255,) * 3)
    if is_stray and convention.doubts_255:
        return True
    if facts in convention.usual or facts in convention.odd:
        return facts in convention.odd
    if convention.kind is Kind.LABELS:
        return facts.many and facts.strong
    is_plausible = (facts.many and not facts.even) or (facts.small and convention.is_mostly_soft)
    return facts.scale != convention.scale or facts.grey or not is_plausible


def are_faint(convention: Convention | None, options: ReadingOptions, census: Census) -> Array:
    """Which files of a soft folder may be label maps, by their census. Their cliffs will tell."""
    if not convention or convention.kind is not Kind.SOFT or options.threshold is not None:
        return np.zeros(len(census.levels), bool)
    are: Array = (census.levels > 2) & (census.highest[:, 0] < convention.scale / 4)
    return are


def _may_be_smooth(facts: Facts) -> bool:
    return facts.many and (facts.strong or facts.grey)


def convention_for(
    convention: Convention | None, picture: Picture, evidence: Evidence, options: ReadingOptions
) -> Convention:
    """The folder's convention if the file fits it after all, or else the file's own."""
    is_smooth = evidence.kind in (Kind.SOFT, Kind.PHOTOGRAPH) and _may_be_smooth(evidence.facts)
    if options.per_label and is_smooth and not (evidence.form.own or evidence.form.says_labels):
        # It would give hundreds of labels.
        raise questions.NOT_LABELS.error()
    if convention is None:
        return convention_of([evidence], options)
    if convention.side == "alpha" or evidence.by_alpha:
        if evidence.by_alpha or picture.alpha is None or shows_a_mask(picture, evidence.facts):
            return convention_of([evidence], options)
        # It lies wholly within a shape.
        return convention if convention.is_label_map else convention._replace(kind=Kind.SOFT)
    if convention.question:
        return convention
    if convention.doubts_255 and evidence.has_stray_255 and not evidence.is_drawing:
        return convention._replace(question=questions.UNDECLARED_VOID.about("", evidence.values))
    if options.per_label or evidence.facts.tones or not contradicts(evidence, convention):
        return convention
    if evidence.is_drawing and convention.is_mostly_black:
        return convention_of([evidence], options)
    own = convention_on(convention.side, [evidence], options, convention.is_drawings)
    if own.kind is Kind.LABELS and convention.has_black and convention.side == "light":
        # A tile may lack the background that its folder shows.
        own = own._replace(has_black=True, question=None)
    return own._replace(is_mostly_black=convention.is_mostly_black, is_mixed=convention.is_mixed)


def of_other_side(
    backend: Backend, masks: Bits, convention: Convention | None, options: ReadingOptions
) -> Array:
    """Which masks may be drawings among masks, or are mostly black among drawings."""
    if convention and convention.is_mixed:
        return drawings.are_paper(*drawings.shares(backend, masks))
    is_ink = convention and convention.is_drawings and options.automatic
    if convention is None or not (is_ink or convention.is_mostly_black):
        return np.zeros(len(masks), bool)
    doubtful: Array = backend.download(backend.area(masks)) > masks.height * masks.width / 2
    if convention.is_mostly_black and doubtful.any():
        doubtful &= drawings.are_paper(*drawings.shares(backend, masks))
        if doubtful.any():
            ink = ~masks[backend.upload(np.flatnonzero(doubtful))]
            drawn = drawings.are_outlines(backend, ink, options.repairs)
            if convention.kind is Kind.SOFT:
                # Soft ink can be broken in this mask, and closed when it is cut as a drawing's.
                drawn |= are_thin(backend, ink)
            doubtful[doubtful] = backend.download(drawn)
    return doubtful
