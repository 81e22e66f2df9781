"""From a decoded picture to what an operation takes: a mask, labels, greys or plain values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from gpucurve.batch.items import Items
from gpucurve.batch.original import Original, swapped
from gpucurve.core.arrays import Array
from gpucurve.core.bits import Bits, pack, unpack
from gpucurve.core.errors import ImageError
from gpucurve.core.pixels import Rule
from gpucurve.formats.picture import Form, Picture
from gpucurve.reading import questions, rules
from gpucurve.reading.folder import FolderReading, choose_reading
from gpucurve.reading.images import Reading, read_picture_by
from gpucurve.reading.options import ReadingOptions
from gpucurve.reading.questions import Question
from gpucurve.reading.volumes import reading_of_volume
from gpucurve.sources import originals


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
    # Of a prediction: what its truth ignores. That is void here only in a map of classes, as it may
    # be a mask's foreground, a probability, or an object's number.
    truths_void: tuple[float | str, ...] = ()

    @property
    def named(self) -> tuple[float | str, ...]:
        """The values that the options name."""
        return *self.options.labels, *self.options.ignore, *self.truths_void

    def folder_reading(self, paths: Sequence[str], read: Callable[[str], Picture]) -> FolderReading:
        folder = choose_reading(paths, self.options, read)
        asked = [each.question.cause for each in folder.conventions.values() if each.question]
        options = self.read_again_by(folder.holds_label_maps, asked)
        return choose_reading(paths, options, read) if options else folder

    def volume_reading(self, slices: Sequence[Picture]) -> Reading:
        try:
            reading = reading_of_volume(slices, self.options)
            options = self.read_again_by(reading.is_label_map)
        except ImageError as error:
            if not (options := self.read_again_by(asked=[error.kind])):
                raise
        return reading_of_volume(slices, options) if options else reading

    def read_again_by(
        self, is_label_map: bool = False, asked: Sequence[str] = ()
    ) -> ReadingOptions | None:
        """For a prediction that has turned out to be a label map, or has raised these questions."""
        void, are_objects = self.truths_void, self.options.for_instances
        if void and questions.UNDECLARED_VOID.cause in asked:
            return replace(self.options, ignore=("none",) if are_objects else void)
        # Beside large values, 255 may be the top of a soft mask of few levels.
        void = tuple(value for value in void if value != 255 and is_label_map and not are_objects)
        return replace(self.options, ignore=void) if void else None

    def takes_labels(self, reading: Reading) -> bool:
        return reading.is_label_map and (self.options.per_label or self.label_maps == "each")

    def question_for(self, reading: Reading) -> Question | None:
        asks = reading.is_label_map and not self.options.per_label
        return self.label_maps if asks and isinstance(self.label_maps, Question) else None

    def as_they_are(self, picture: Picture, slices: int = 1) -> tuple[Items, Original]:
        """Greys or plain values, which need no reading."""
        is_greys = self.kind == "greys"
        items = _greys_of(picture, self.options, slices) if is_greys else values_of(picture, slices)
        return items, Original("light", picture.form)

    def original(self, reading: Reading, form: Form) -> Original:
        """As far as the form and the reading tell."""
        as_labels = self.takes_labels(reading)
        return originals.original_of(reading, form, self.options, as_labels, self.keeps_values)

    def original_shown_by(self, reading: Reading, picture: Picture, ndim: int = 2) -> Original:
        """From a picture that shows all of the file's values. Raises for an open question."""
        if question := self.question_for(reading):
            raise question.about("", rules.listed([picture])).error()
        original = self.original(reading, picture.form)
        if not self.keeps_values or self.takes_labels(reading):
            return original
        original = original._replace(ignore=rules.ignored_in(picture.form, self.options))
        # The output of a volume has no alpha, which may be all that tells its two tones apart.
        loses_alpha = ndim == 3 and picture.form.has_alpha
        how = picture, reading.rule, self.options
        tones = None if loses_alpha else originals.tones_of_picture(*how)
        tones = tones or originals.tones_to_keep_void(*how)
        return original.in_tones(tones, self.options)


def read_image(
    picture: Picture, folder: FolderReading, wanted: Wanted, outside: Array | None = None
) -> tuple[Items, Original]:
    """Otsu's level leaves out the pixels `outside`. Raises `ImageError` for an open question."""
    if wanted.kind != "shapes":
        return wanted.as_they_are(picture)
    try:
        reading, masks = read_picture_by(picture, folder, outside)
        options = None if folder.options.ignore else wanted.read_again_by(reading.is_label_map)
    except ImageError as error:
        if not (options := wanted.read_again_by(asked=[error.kind])):
            raise
    if options:
        reading, masks = read_picture_by(picture, FolderReading(options, {}), outside)
    original = wanted.original_shown_by(reading, picture)
    items = shapes_of(picture, reading.rule, wanted.takes_labels(reading), masks=masks)
    if original.keeps_void and items.void is not None:
        void = originals.void_samples(picture, items.void)
        original = original._replace(void=void, void_at=items.void)
    return items, original


def shapes_of(
    picture: Picture,
    rule: Rule,
    as_labels: bool,
    slices: int = 1,
    masks: tuple[Bits, Bits | None] | None = None,
) -> Items:
    """Of `slices` that lie one below the other. `masks` are the rule's, if already made."""
    pixels: Bits | Array
    if as_labels:
        labels, void = labels_of(picture, rule)
        pixels = labels.reshape(slices, -1, labels.shape[1])
    else:
        on, void = masks or rules.apply(rule, picture)
        pixels = _as_slices(on, slices)
    void = None if void is None else _as_slices(void, slices)
    return Items(pixels, void=void, as_colours=as_labels and picture.is_colour)


def labels_of(picture: Picture, rule: Rule) -> tuple[Array, Bits | None]:
    """Grey values, palette indices or 0xRRGGBB colours, with 0 where the rule is off; and void.

    A palette's index 0 changes places with `background_of` it.
    """
    values, void = swapped(picture.values, originals.background_of(picture.form, rule)), None
    if not originals.keeps_every_value(rule) or values.dtype.kind == "f":
        on, void = rules.apply(rule, picture)
        values = np.where(unpack(on)[0], values, 0)
    if values.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            whole = values.astype(np.int32 if abs(values).max() < 2**31 else np.int64)
        if not np.array_equal(whole, values):
            raise questions.FRACTIONS.error()
        values = whole
    return np.ascontiguousarray(values), void


def _greys_of(picture: Picture, options: ReadingOptions, slices: int) -> Items:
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
    """With the channels as a last axis, and NaN where the file has no data."""
    values = picture.planes()
    if picture.nodata is not None:
        values = np.where(values == picture.nodata, np.nan, values)
    return Items(values.reshape(slices, -1, *values.shape[1:]), stored_as=values.dtype.name)


def _as_slices(tall: Bits, slices: int) -> Bits:
    return Bits(tall.words.reshape(slices, -1, tall.words.shape[-1]), tall.width)
