"""Put a prediction on its truth's grid and labels, or refuse a pair whose score would mislead."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from gpucurve.batch.entries import Entry
from gpucurve.batch.items import Items
from gpucurve.batch.job import Context
from gpucurve.core.bits import Bits, pack
from gpucurve.core.errors import ImageError
from gpucurve.reading.folder import Colouring, FolderReading
from gpucurve.reading.options import ReadingOptions
from gpucurve.sources.file_source import FileSource
from gpucurve.sources.fitting import Member, fitted
from gpucurve.sources.label_matching import (
    Names,
    Values,
    are_matched_by_colour,
    find_sorted,
    matched,
    namesakes,
)
from gpucurve.sources.pair_doubts import may_be_mask_for, may_hide_the_truth, require_same_side
from gpucurve.sources.pictures import Wanted

_ALL_LABELS = Wanted(ReadingOptions("nonzero", ignore=("none",), per_label=True))
_AS_IT_LOOKS = Wanted(ReadingOptions(ignore=("none",)))


@dataclass(frozen=True)
class Truths:
    """The two sides of `compare`. The other fields are as in `Paired`."""

    predictions: FileSource
    truths: FileSource
    ignores_geometry: bool
    names: Names
    sought: Values

    def aligned(
        self,
        entry: Entry,
        ours: Member,
        truth: Entry,
        theirs: Member,
        context: Context,
        outside: Callable[[Entry], Bits] | None,
    ) -> tuple[Member, Member]:
        """The prediction and its truth, ready to be scored. Raises `ImageError`."""
        again = self._by_truths_values(entry, truth, context)
        if again:
            ours = again
        how = self.ignores_geometry, self.predictions.spacing
        ignored = self._ignored_mask(entry, ours, context)
        missed = None if again or ignored else self._missed_mask(entry, ours, context)
        if mask := ignored or missed:
            mask = mask.without(outside(entry)) if outside else mask
            sides = fitted(ours._replace(items=mask, place=0), theirs, "truth", *how)
            _require_in_void(*sides, is_missed=bool(missed))
        ours, theirs = fitted(ours, theirs, "truth", *how)
        self._require_comparable(ours, theirs)

        by_colour = bool(again and theirs.original.form.palette)
        folders = _colouring_of(entry), _colouring_of(truth)
        ours, theirs = matched(ours, theirs, self.names, by_colour, folders)
        entry.was_read_as(ours.original.beside_truth(theirs.original))
        entry.notes += tuple(f"of a truth: {note}" for note in truth.notes)
        return ours, theirs

    def _require_comparable(self, one: Member, other: Member) -> None:
        options, ours, truth = self.truths.wanted.options, one.original, other.original
        are_merged = (
            isinstance(one.items.pixels, Bits) and ours.reading == truth.reading == "labels"
        )
        differ = ours.form.palette == truth.form.palette and ours.background != truth.background
        if (are_merged and differ) or (truth.background and truth.background in self.sought):
            raise ImageError(
                "its palette has black at index {index}, so that or index 0 may be the background",
                "pass --foreground nonzero if it is index 0, or name the classes with --label",
                "--foreground",
                index=ours.background or truth.background,
            )
        if may_hide_the_truth(truth, self.sought, options):
            raise ImageError(
                "its truth has only black and white, so none of the labels that are asked for",
                "name 255 among them, or pass --ignore 255 if it is void",
                "--ignore",
            )
        if self.predictions.wanted.options.foreground == options.foreground:
            require_same_side(ours, truth)

    def _missed_mask(self, entry: Entry, ours: Member, context: Context) -> Items | None:
        """The foreground of a prediction, if it is a mask in which labels are sought in vain."""
        if may_be_mask_for(
            ours.original, self.sought, self.predictions.selection.channel is not None
        ):
            with suppress(ImageError):
                mask = _read(self.predictions, entry, _AS_IT_LOOKS, context)
                return mask.items if mask.original.reading.startswith("light") else None
        return None

    def _ignored_mask(self, entry: Entry, ours: Member, context: Context) -> Items | None:
        """The non-zero pixels of a prediction, if --ignore has made void of them all."""
        if ours.items.void is None or not self.predictions.wanted.options.ignore:
            return None
        alone = ours.alone
        if alone.void is None or not alone.have_only_void()[0]:
            return None
        values = _read(self.predictions, entry, _ALL_LABELS, context).items.values
        on = pack((values != 0) & (values != ours.original.form.nodata))
        return None if (on & ~alone.void).words.any() else Items(on)

    def _by_truths_values(self, entry: Entry, truth: Entry, context: Context) -> Member | None:
        """A prediction read again, if it has other numbers for what --label and --ignore name."""
        files, wanted = self.predictions, self.predictions.wanted
        if not wanted.named:
            return None
        assert entry.original is not None
        assert truth.original is not None
        own = partial(namesakes, entry.original, truth.original)
        if own(wanted.named) == wanted.named:
            return None
        if truth.original.form.palette:
            if entry.original.form.is_colour and not wanted.options.per_label:
                return None
            sides = (files, entry), (self.truths, truth)
            if not are_matched_by_colour(*(_read(*each, _ALL_LABELS, context) for each in sides)):
                return None
        given = wanted.options
        options = replace(given, labels=own(given.labels), ignore=own(given.ignore))
        wanted = replace(wanted, options=options, truths_void=own(wanted.truths_void))
        return _read(files, entry, wanted, context)


def may_be_coloured_unlike(entry: Entry, truth: Entry) -> bool:
    """Whether their folders say that even files which are stored alike must be `aligned`."""
    own, wanted = _colouring_of(entry), _colouring_of(truth)
    return own.has_hues != wanted.has_hues or any(find_sorted(own.indices, wanted.indices))


def _colouring_of(entry: Entry) -> Colouring:
    folder = entry.folders[0] if entry.folders else None
    return folder.colouring if isinstance(folder, FolderReading) else Colouring()


def _read(source: FileSource, entry: Entry, wanted: Wanted, context: Context) -> Member:
    """An entry's file by itself, in another way. Raises `ImageError`."""
    alone = Entry("", entry.path, entry.location, ())
    found = [items for _, items in replace(source, wanted=wanted).pieces([alone], context)]
    if failure := alone.failure:
        raise ImageError("{cause}", failure.remedy, failure.option, cause=failure.cause)
    assert isinstance(found[0], Items)
    return Member.of(found[0], 0, alone)


def _require_in_void(mask: Member, truth: Member, is_missed: bool) -> None:
    """A mask of 0 and 255 must not be scored as empty, as 255 is void or is not asked for."""
    on, void = mask.alone.masks, truth.alone.void
    if not (on if void is None else on & ~void).words.any():
        return
    if is_missed:
        cause = "it is a mask, and its foreground is none of the labels that are asked for"
        remedy = "pass --threshold to cut it, with --label for the truth's foreground"
        raise ImageError(cause, remedy, "--threshold")
    cause = "its only non-zero value is one that --ignore makes void"
    remedy = "drop --per-label and --group to score a mask, or save it with the truth's values"
    if void is not None and truth.alone.have_only_void()[0]:
        cause += ", as is its truth's"
        remedy = f"give --ignore only the value of void; if it has that, {remedy}"
    raise ImageError(cause, remedy, "--per-label")
