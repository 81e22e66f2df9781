"""From a decoded picture to what an operation takes: a mask, labels, greys or plain values."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from gpucurve.batch.items import Items
from gpucurve.batch.original import Original
from gpucurve.core.bits import Bits, pack, unpack
from gpucurve.core.pixels import Rule
from gpucurve.formats.picture import Form, Picture
from gpucurve.reading import rules
from gpucurve.reading.images import Reading
from gpucurve.reading.options import ReadingOptions
from gpucurve.reading.questions import Question
from gpucurve.sources.labels import labels_of
from gpucurve.sources.originals import (
    original_of,
    tones_beside_void,
    tones_of_picture,
    void_samples,
)


@dataclass(frozen=True)
class Wanted:
    """What a command wants of each file."""

    options: ReadingOptions
    # "shapes" are masks or label maps. "greys" are what a threshold would cut, and "values" are
    # the samples as they are.
    kind: Literal["shapes", "greys", "values"] = "shapes"
    # For a label map, unless --per-label is given: take each label alone, merge them, or ask.
    label_maps: Literal["each", "merged"] | Question = "merged"
    # Whether outputs are written in the file's own values.
    keeps_values: bool = False

    def takes_labels(self, reading: Reading) -> bool:
        return reading.is_label_map and (self.options.per_label or self.label_maps == "each")

    def question_for(self, reading: Reading) -> Question | None:
        asks = reading.is_label_map and not self.options.per_label
        return self.label_maps if asks and isinstance(self.label_maps, Question) else None

    def original(self, reading: Reading, form: Form) -> Original:
        """As far as the form and the reading tell."""
        as_labels = self.takes_labels(reading)
        return original_of(reading, form, self.options, as_labels, self.keeps_values)

    def original_shown_by(self, reading: Reading, picture: Picture) -> Original:
        """From a picture that shows all of the file's values. Raises for an open question."""
        if question := self.question_for(reading):
            raise question.about("", rules.listed([picture])).error()
        original = self.original(reading, picture.form)
        if not self.keeps_values or self.takes_labels(reading):
            return original
        original = original._replace(ignore=rules.ignored_in(picture.form, self.options))
        tones = tones_of_picture(picture, reading.rule)
        tones = tones or tones_beside_void(picture, reading.rule, self.options)
        return original.in_tones(tones, self.options)


def shapes_of(
    picture: Picture,
    rule: Rule,
    as_labels: bool,
    slices: int = 1,
    masks: tuple[Bits, Bits | None] | None = None,
) -> Items:
    """Of `slices` that lie one below the other. `masks` are the rule's, if already made."""
    pixels: Bits | np.ndarray
    if as_labels:
        labels, void = labels_of(picture, rule)
        pixels = labels.reshape(slices, -1, labels.shape[1])
    else:
        on, void = masks or rules.apply(rule, picture)
        pixels = _as_slices(on, slices)
    return Items(pixels, void=None if void is None else _as_slices(void, slices))


def greys_of(picture: Picture, options: ReadingOptions, slices: int = 1) -> Items:
    """Each pixel's brightness. Void and transparent pixels are NaN."""
    values, hidden = picture.brightness, None
    items = Items(values.reshape(slices, -1, values.shape[1]), stored_as=picture.form.dtype)
    if boxes := rules.void_of(picture.form, options, False):
        hidden = rules.apply(Rule("", (), void=boxes), picture)[1]
    if picture.alpha is not None and picture.alpha.any() and not picture.alpha.all():
        clear = pack(picture.alpha[None] == 0)
        hidden = clear if hidden is None else hidden | clear
    return items if hidden is None else items.without(_as_slices(hidden, slices))


def values_of(picture: Picture, slices: int = 1) -> Items:
    """With the channels as a last axis. A palette of greys is one channel, as its greys."""
    values = picture.rgb()
    if picture.palette is not None and not np.ptp(picture.palette, axis=1).any():
        values = values[..., 0]
    values = np.atleast_3d(values)
    return Items(values.reshape(slices, -1, *values.shape[1:]), stored_as=values.dtype.name)


def void_of(picture: Picture, items: Items) -> np.ndarray | None:
    """For `Original.void`."""
    return None if items.void is None else void_samples(picture, unpack(items.void))


def _as_slices(tall: Bits, slices: int) -> Bits:
    return Bits(tall.words.reshape(slices, -1, tall.words.shape[-1]), tall.width)
