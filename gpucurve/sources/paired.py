"""Each item beside its partner from another source: a truth, a raw image, or a region's mask."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from gpucurve.batch.budget import Budget
from gpucurve.batch.entries import Entry, Folder
from gpucurve.batch.items import Items
from gpucurve.batch.job import Context, Load, Size
from gpucurve.batch.original import PLAIN
from gpucurve.core.bits import Bits
from gpucurve.core.errors import ImageError
from gpucurve.reading.folder import FolderReading
from gpucurve.sources.file_source import FileSource, ItemSource, Piece, failing
from gpucurve.sources.fitting import Member, fitted
from gpucurve.sources.label_matching import Names, Values
from gpucurve.sources.png_load import PngFiles, PngLoad
from gpucurve.sources.png_pairs import PngPairs, PngsWithin
from gpucurve.sources.truths import Truths, may_be_coloured_unlike

Role = Literal["truth", "intensity", "within"]
_NOUNS = {"truth": "truth", "intensity": "raw image", "within": "mask for --within"}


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
        if self.role == "truth" and any(map(may_be_coloured_unlike, entries, partners)):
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
        truths = Truths(self.files, self.second, self.ignores_geometry, self.names, self.sought)
        for index, entry in enumerate(entries):
            partner = partners[entry.partners[self.side - 1]]
            with failing(entry):
                self._require_read(partner)
                one, other = Member.of(ours, index, entry), Member.of(*places[partner], partner)
                if self.role == "truth":
                    one, other = truths.aligned(entry, one, partner, other, context, outside)
                else:
                    how = self.role, self.ignores_geometry, self.files.spacing
                    one, other = fitted(one, other, *how)
                entry.height, entry.width = one.shape[1:]
                # `batches` joins what is alike, though it came in different batches.
                alike[id(one.items), id(other.items), one.geometry].append((entry, one, other))
        for group in alike.values():
            kept, ones, others = zip(*group, strict=True)
            first = replace(_picked(ones), geometry=ones[0].geometry)
            yield list(kept), self._with(first, _picked(others))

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


def _picked(sides: Sequence[Member]) -> Items:
    """These members of one batch, in this order. Neighbours need no copy."""
    items, places = sides[0].items, [side.place for side in sides]
    start, stop = places[0], places[0] + len(places)
    if places == list(range(start, stop)):
        return items.part(slice(start, stop))
    return items.picked(np.array(places))
