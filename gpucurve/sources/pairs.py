"""Predictions beside their truths."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gpucurve.batch.budget import Budget
from gpucurve.batch.items import Entry, Folder
from gpucurve.batch.job import Context, Load, Size, Source
from gpucurve.core.errors import Failure, ImageError
from gpucurve.formats.geometry import Geometry
from gpucurve.formats.picture import Picture
from gpucurve.reading.folder import FolderReading
from gpucurve.reading.options import ReadingOptions
from gpucurve.sources.data import Item, LabelMap, Masks, Pair, Ready
from gpucurve.sources.images import ImageSource, failing
from gpucurve.sources.labels import LabelSource
from gpucurve.sources.masks import MaskSource


class PairSource(Source[Pair[Item]]):
    noun = "pair"
    columns = ("truth", "reading_truth")


@dataclass(frozen=True)
class MaskPairs(PairSource[Masks]):
    predicted: MaskSource
    reads_folders = True

    @cached_property
    def ours(self) -> MaskSource:
        # A pair has one spacing, which either file may state.
        return replace(self.predicted, spacing=None)

    @cached_property
    def truth(self) -> MaskSource:
        return replace(self.ours, options=for_truths(self.predicted.options))

    def size_of(self, path: str) -> Size:
        size = self.predicted.size_of(path)
        return size._replace(decoded_bytes=2 * size.decoded_bytes)

    def choose(self, folder: Folder, side: int, context: Context) -> FolderReading:
        return (self.predicted, self.truth)[side].choose(folder, side, context)

    def example(self, context: Context) -> Load[Pair[Masks]]:
        masks = self.predicted.example(context).data
        return Ready(Pair(masks, masks))

    def loads(
        self, entries: list[Entry], context: Context
    ) -> Iterator[tuple[list[Entry], Load[Pair[Masks]]]]:
        context = context._replace(on_gpu=False)
        # The prediction holds the budget for both, and waiting for more could never end.
        beside = context._replace(budget=Budget(None))
        readings: dict[int, FolderReading] = {}
        for some, ours in self.ours.batches(entries, context):
            assert isinstance(ours, Masks)
            truths = [self._truth_of(entry, readings, beside) for entry in some]
            places: dict[Entry, tuple[Masks, int]] = {}
            for read, piece in self.truth.pieces(truths, beside):
                assert isinstance(piece, Masks)
                places |= {truth: (piece, index) for index, truth in enumerate(read)}
            alike: dict[Geometry | None, list[int]] = defaultdict(list)
            for index, (entry, truth) in enumerate(zip(some, truths, strict=True)):
                with failing(entry):
                    require_match(entry, truth)
                    geometry = _shared_geometry(self.predicted, entry, truth)
                    alike[geometry].append(index)
            for geometry, kept in alike.items():
                predicted = replace(_picked([(ours, index) for index in kept]), geometry=geometry)
                theirs = _picked([places[truths[index]] for index in kept])
                yield [some[index] for index in kept], Ready(Pair(predicted, theirs))

    def _truth_of(
        self, entry: Entry, readings: dict[int, FolderReading], context: Context
    ) -> Entry:
        folder = entry.folders[1]
        if isinstance(folder, Folder) and len(folder.names) > 1:
            if id(folder) not in readings:
                readings[id(folder)] = self.choose(folder, 1, context)
            folder = readings[id(folder)]
        return truth_of(entry, context, folder)


@dataclass(frozen=True)
class LabelPairs(PairSource[LabelMap]):
    labels: LabelSource

    def size_of(self, path: str) -> Size:
        return self.labels.size_of(path)

    def loads(
        self, entries: list[Entry], context: Context
    ) -> Iterator[tuple[list[Entry], Load[Pair[LabelMap]]]]:
        beside = context._replace(budget=Budget(None))
        for entry in entries:
            with failing(entry), self.labels.opened(entry, context) as file:
                truth = truth_of(entry, context)
                entry.reading = truth.reading = "labels"
                picture = file.picture()
                with about_the_truth(entry), self.labels.opened(truth, beside) as other:
                    their_picture = other.picture()
                require_match(entry, truth)
                geometry = _shared_geometry(self.labels, entry, truth)
                as_colours = are_matched_by_colour(picture, their_picture)
                ours = self.labels.label_map(picture, geometry, as_colours)
                with about_the_truth(entry):
                    theirs = self.labels.label_map(their_picture, None, as_colours)
                yield [entry], Ready(Pair(ours, theirs))


def for_truths(options: ReadingOptions) -> ReadingOptions:
    """--threshold is for a model's output."""
    return replace(options, threshold=None)


def truth_of(entry: Entry, context: Context, *folders: Folder | FolderReading) -> Entry:
    assert entry.truth is not None
    return Entry("", entry.truth, os.path.join(context.base, entry.truth), folders)


@contextmanager
def about_the_truth(entry: Entry) -> Iterator[None]:
    try:
        yield
    except (ImageError, OSError) as error:
        raise _of_truth(entry, Failure.of(error)) from error


def require_match(entry: Entry, truth: Entry) -> None:
    if truth.failure:
        raise _of_truth(entry, truth.failure)
    if (truth.width, truth.height) != (entry.width, entry.height):
        raise ImageError(
            "its size is {ours}, but the truth's is {theirs}",
            ours=f"{entry.width}×{entry.height}",
            theirs=f"{truth.width}×{truth.height}",
        )
    assert entry.reading
    assert truth.reading
    sides = {name.partition(">")[0].partition("<")[0] for name in (entry.reading, truth.reading)}
    if sides == {"light", "dark"}:
        raise ImageError(
            "it reads as {ours}, but its truth as {theirs}",
            "pass --foreground light or --foreground dark to read both one way",
            "--foreground",
            ours=entry.reading,
            theirs=truth.reading,
        )
    entry.reading_truth = truth.reading


def are_matched_by_colour(ours: Picture, theirs: Picture) -> bool:
    """Else by value. Palettes that differ match by index, unless a writer has sorted one."""
    if ours.is_colour != theirs.is_colour:
        coloured, plain = (ours, theirs) if ours.is_colour else (theirs, ours)
        if plain.palette is None and np.ptp(coloured.samples, axis=-1).any():
            raise ImageError("one map's labels are colours and the other's numbers, so none match")
        return True
    if ours.palette is None or theirs.palette is None:
        return False
    if np.array_equal(ours.palette, theirs.palette):
        return False
    # A colour that both use under different indices shows that the indices mean nothing.
    ours_at, theirs_at = (
        {each.palette[index].tobytes(): index for index in np.unique(each.samples).tolist()}  # type: ignore[index]
        for each in (ours, theirs)
    )
    return any(theirs_at.get(colour, index) != index for colour, index in ours_at.items())


def _shared_geometry(source: ImageSource[Any], entry: Entry, truth: Entry) -> Geometry | None:
    """A model's PNG states no pixel size, where its truth may. Two that do must agree."""
    if source.spacing != "file":
        return source.geometry_of(entry.location)
    from gpucurve.formats.calibration import calibration_at
    from gpucurve.formats.volumes import Layout, require_aligned

    stating = [each.location for each in (entry, truth) if calibration_at(each.location)]
    found = [source.geometry_of(path) for path in stating or [entry.location]]
    layouts = [Layout("TIFF", (1, 1, 1), each) for each in found if each]
    require_aligned(layouts[0], layouts[-1])
    return found[0]


def _of_truth(entry: Entry, failure: Failure) -> ImageError:
    remedy = failure.remedy
    if failure.option == "--threshold":
        remedy = "save it as a mask, or pass --label"
    error = ImageError("its truth {path}: {cause}", remedy, path=entry.truth, cause=failure.cause)
    error.kind += failure.kind
    return error


def _picked(places: list[tuple[Masks, int]]) -> Masks:
    """These images of these batches, in this order."""
    runs: list[tuple[Masks, int, int]] = []
    for masks, index in places:
        if runs and runs[-1][0] is masks and runs[-1][2] == index:
            runs[-1] = (masks, runs[-1][1], index + 1)
        else:
            runs.append((masks, index, index + 1))
    return Masks.joined([masks.part(slice(start, stop)) for masks, start, stop in runs])
