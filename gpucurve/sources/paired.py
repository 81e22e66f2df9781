"""Each item beside its partner from another source: a truth, a raw image, or a region's mask."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from gpucurve.batch.budget import Budget
from gpucurve.batch.entries import Entry, Folder
from gpucurve.batch.items import Items
from gpucurve.batch.job import Context, Load, Size
from gpucurve.batch.original import PLAIN
from gpucurve.core.bits import Bits, pack
from gpucurve.core.errors import ImageError
from gpucurve.reading.folder import FolderReading
from gpucurve.reading.options import ReadingOptions
from gpucurve.sources.file_source import FileSource, ItemSource, Piece, failing
from gpucurve.sources.fitting import Member, fitted
from gpucurve.sources.label_matching import (
    Indices,
    Names,
    Sorted,
    Values,
    are_matched_by_colour,
    find_sorted,
    matched,
    may_be_mask_for,
    may_hide_the_truth,
    namesakes,
    require_same_side,
)
from gpucurve.sources.pictures import Wanted
from gpucurve.sources.png_load import PngFiles, PngLoad
from gpucurve.sources.png_pairs import PngPairs, PngsWithin

Role = Literal["truth", "intensity", "within"]
_NOUNS = {"truth": "truth", "intensity": "raw image", "within": "mask for --within"}
_ALL_LABELS = Wanted(ReadingOptions("nonzero", ignore=("none",), per_label=True))
_AS_IT_LOOKS = Wanted(ReadingOptions(ignore=("none",)))


@dataclass(frozen=True)
class Paired(ItemSource):
    """The partners come `beside` the items, by their role. A mask to stay within becomes void."""

    first: ItemSource
    second: FileSource
    role: Role
    ignores_geometry: bool = False
    names: Names = Names.EITHER
    # The labels that --label and --group pick from a prediction.
    sought: Values = ()

    @property
    def files(self) -> FileSource:
        return self.first.files

    @property
    def side(self) -> int:
        """The place of its partners' folder in `Entry.folders`."""
        return self.first.side + 1 if isinstance(self.first, Paired) else 1

    @property
    def reads_folders(self) -> bool:
        return self.first.reads_folders or self.second.reads_folders

    @property
    def noun(self) -> str:
        return "pair" if self.role == "truth" else self.first.noun

    @property
    def columns(self) -> tuple[str, ...]:
        return ("truth", "reading_truth") if self.role == "truth" else self.first.columns

    @property
    def label_column(self) -> bool | None:
        return True if self.role == "truth" else self.first.label_column

    @property
    def picking_option(self) -> str:
        return self.second.picking_option or self.first.picking_option

    def size_of(self, path: str) -> Size:
        size = self.first.size_of(path)
        return size._replace(decoded_bytes=2 * size.decoded_bytes)

    def values_in(self, paths: Sequence[str]) -> str:
        return self.first.values_in(paths)

    def choose(self, folder: Folder, side: int, context: Context) -> FolderReading:
        return (self.second if side == self.side else self.first).choose(folder, side, context)

    def example_items(self) -> Items:
        return self._with(self.first.example_items(), self.second.example_items())

    def pieces(self, entries: list[Entry], context: Context) -> Iterator[Piece]:
        # The first item holds memory for both. A partner that asked for more could deadlock.
        beside = context._replace(budget=Budget(None), on_gpu=False, sink=None, outside=None)
        # Raw images are measured on the host, and take it far longer than their masks.
        decodes_on_gpu = self.role != "intensity" and self.files.spacing != "file"
        context = context._replace(on_gpu=context.on_gpu and decodes_on_gpu)
        if self.role == "within":
            context = context._replace(outside=partial(self.outside_of, context=beside))
            if context.sink:
                self._note_digests(entries, beside)
        readings: dict[int, FolderReading] = {}
        for some, ours in self.first.batches(entries, context):
            if not isinstance(ours, Items):
                if pairs := self._as_files(some, ours, readings, beside):
                    yield some, pairs
                else:
                    yield from self.pieces(some, context._replace(on_gpu=False))
                continue
            # Many items may have one partner, such as a field of view.
            partners: dict[str | None, Entry] = {}
            for entry in some:
                if (path := entry.partners[self.side - 1]) not in partners:
                    partners[path] = self._partner_of(entry, readings, beside)
            places: dict[Entry, tuple[Items, int]] = {}
            for read, theirs in self.second.pieces(list(partners.values()), beside):
                assert isinstance(theirs, Items)
                places |= {partner: (theirs, index) for index, partner in enumerate(read)}
            yield from self._joined(some, ours, partners, places, beside, context.outside)

    def _as_files(
        self,
        entries: list[Entry],
        ours: Load[Items],
        readings: dict[int, FolderReading],
        context: Context,
    ) -> PngFiles | None:
        """None unless the partners, of their size, are one batch of PNG files too, or one mask."""
        assert isinstance(ours, PngFiles)
        partners = [self._partner_of(entry, readings, context) for entry in entries]
        is_shared = self.role == "within" and len({each.path for each in partners}) == 1
        if is_shared:
            del partners[1:]
        if self.role == "truth" and any(map(any, map(_sorted_palettes, entries, partners))):
            return None
        read, theirs = next(self.second.pieces(partners, context._replace(on_gpu=True)), ([], None))
        size = entries[0].height, entries[0].width
        if read != partners or theirs is None:
            return None
        if isinstance(theirs, PngLoad):
            fits = (theirs.batch.height, theirs.batch.width) == size
        else:
            assert isinstance(theirs, Items)
            is_plain = Member.of(theirs, 0, read[0]).layout.is_plain_image
            fits = is_shared and is_plain and theirs.pixels.shape == (1, *size)
        if not fits:
            return None
        if self.role == "within":
            return PngsWithin(ours, theirs, self.files.wanted.keeps_values)
        assert isinstance(ours, PngLoad)
        assert isinstance(theirs, PngLoad)
        return PngPairs(ours, theirs, self.sought)

    def outside_of(self, entry: Entry, context: Context) -> Bits:
        """What the mask of --within leaves out of one item, for Otsu's level and for streams."""
        partner = self._partner_of(entry, {}, context)
        found = [items for _, items in self.second.pieces([partner], context)]
        self._require_read(partner)
        assert isinstance(found[0], Items)
        with self.files.open(entry.location, context.use_numba) as volume:
            # Only its grid matters.
            blank = Items(np.broadcast_to(False, volume.shape))
            ours = Member(blank, 0, PLAIN._replace(layout=volume.layout))
        theirs = Member.of(found[0], 0, partner)
        _, inside = fitted(ours, theirs, self.role, self.ignores_geometry, self.files.spacing)
        return ~inside.items.masks

    def _joined(
        self,
        entries: list[Entry],
        ours: Items,
        partners: dict[str | None, Entry],
        places: dict[Entry, tuple[Items, int]],
        context: Context,
        outside: Callable[[Entry], Bits] | None,
    ) -> Iterator[Piece]:
        alike: dict[object, list[tuple[Entry, Member, Member]]] = defaultdict(list)
        for index, entry in enumerate(entries):
            partner = partners[entry.partners[self.side - 1]]
            with failing(entry):
                self._require_read(partner)
                one, other = Member.of(ours, index, entry), Member.of(*places[partner], partner)
                again = self._by_truths_values(entry, partner, context)
                if again:
                    one = again
                how = self.role, self.ignores_geometry, self.files.spacing
                ignored = self._ignored_mask(entry, one, context)
                missed = None if again or ignored else self._missed_mask(entry, one, context)
                if mask := ignored or missed:
                    mask = mask.without(outside(entry)) if outside else mask
                    sides = fitted(one._replace(items=mask, place=0), other, *how)
                    _require_in_void(*sides, is_missed=bool(missed))
                one, other = fitted(one, other, *how)
                if self.role == "truth":
                    self._require_comparable(one, other)
                    by_colour = bool(again and other.original.form.palette)
                    are_sorted = _sorted_palettes(entry, partner)
                    one, other = matched(one, other, self.names, by_colour, are_sorted)
                    entry.was_read_as(one.original.beside_truth(other.original))
                    entry.notes += tuple(f"of a truth: {note}" for note in partner.notes)
                entry.height, entry.width = one.shape[1:]
                # `batches` joins what is alike, though it came in different batches.
                alike[id(one.items), id(other.items), one.geometry].append((entry, one, other))
        for group in alike.values():
            kept, ones, others = zip(*group, strict=True)
            first = replace(_picked(ones), geometry=ones[0].geometry)
            yield list(kept), self._with(first, _picked(others))

    def _require_comparable(self, one: Member, other: Member) -> None:
        options, ours, truth = self.second.wanted.options, one.original, other.original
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
        if self.files.wanted.options.foreground == options.foreground:
            require_same_side(ours, truth)

    def _missed_mask(self, entry: Entry, ours: Member, context: Context) -> Items | None:
        """The foreground of a prediction, if it is a mask in which labels are sought in vain."""
        if may_be_mask_for(ours.original, self.sought, self.files.selection.channel is not None):
            with suppress(ImageError):
                mask = _read(self.files, entry, _AS_IT_LOOKS, context)
                return mask.items if mask.original.reading.startswith("light") else None
        return None

    def _ignored_mask(self, entry: Entry, ours: Member, context: Context) -> Items | None:
        """The non-zero pixels of a prediction, if --ignore has made void of them all."""
        if self.role != "truth" or ours.items.void is None or not self.files.wanted.options.ignore:
            return None
        alone = ours.alone
        if alone.void is None or not alone.have_only_void()[0]:
            return None
        values = _read(self.files, entry, _ALL_LABELS, context).items.values
        on = pack((values != 0) & (values != ours.original.form.nodata))
        return None if (on & ~alone.void).words.any() else Items(on)

    def _by_truths_values(self, entry: Entry, truth: Entry, context: Context) -> Member | None:
        """A prediction read again, if it has other numbers for what --label and --ignore name."""
        files, wanted = self.files, self.files.wanted
        if self.role != "truth" or not wanted.named:
            return None
        assert entry.original is not None
        assert truth.original is not None
        own = partial(namesakes, entry.original, truth.original)
        if own(wanted.named) == wanted.named:
            return None
        if truth.original.form.palette:
            if entry.original.form.is_colour and not wanted.options.per_label:
                return None
            sides = (files, entry), (self.second, truth)
            if not are_matched_by_colour(*(_read(*each, _ALL_LABELS, context) for each in sides)):
                return None
        given = wanted.options
        options = replace(given, labels=own(given.labels), ignore=own(given.ignore))
        wanted = replace(wanted, options=options, truths_void=own(wanted.truths_void))
        return _read(files, entry, wanted, context)

    def _with(self, ours: Items, theirs: Items) -> Items:
        if self.role == "within":
            return ours.within(theirs.masks, self.files.wanted.keeps_values)
        return replace(ours, beside={**ours.beside, self.role: theirs})

    def _partner_of(
        self, entry: Entry, readings: dict[int, FolderReading], context: Context
    ) -> Entry:
        path = entry.partners[self.side - 1]
        assert path is not None
        folder = entry.folders[self.side] if entry.folders else None
        if id(folder) not in readings:
            readings[id(folder)] = self.second.reading_of(folder, context)
        return Entry("", path, os.path.join(context.base, path), (readings[id(folder)],))

    def _note_digests(self, entries: list[Entry], context: Context) -> None:
        """So that --resume notices another mask."""
        digests: dict[str, str] = {}
        for entry in entries:
            path = os.path.join(context.base, entry.partners[self.side - 1] or "")
            if path not in digests:
                try:
                    with self.second.open(path, use_numba=False) as volume:
                        digests[path] = volume.digest()
                except (ImageError, OSError):  # Reading it will say why.
                    digests[path] = "unread"
            entry.within_digest = digests[path]

    def _require_read(self, partner: Entry) -> None:
        if failure := partner.failure:
            remedy = failure.remedy
            if failure.option == "--threshold":
                remedy = "save it as a mask" + (", or pass --label" if self.role == "truth" else "")
            elif failure.option == "--foreground" and self.role == "truth":
                remedy = remedy.replace("--foreground", "--truth-foreground")
            kind = f"its {_NOUNS[self.role]} {{path}}: {{cause}}"
            error = ImageError(kind, remedy, path=partner.path, cause=failure.cause)
            error.kind += failure.kind
            raise error


def _sorted_palettes(entry: Entry, truth: Entry) -> Sorted:
    folders = (side.folders[0] if side.folders else None for side in (entry, truth))
    none: Indices = frozenset()
    return find_sorted(
        *(one.indices if isinstance(one, FolderReading) else none for one in folders)
    )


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


def _picked(sides: Sequence[Member]) -> Items:
    """These members of one batch, in this order. Neighbours need no copy."""
    items, places = sides[0].items, [side.place for side in sides]
    start, stop = places[0], places[0] + len(places)
    if places == list(range(start, stop)):
        return items.part(slice(start, stop))
    return items.picked(np.array(places))
