"""Volumes that are held whole: as masks, as label maps, and as pairs of either."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from gpucurve.batch.items import Entry
from gpucurve.batch.job import Context, Given, Load, Size, Source
from gpucurve.bits import pack
from gpucurve.errors import ImageError
from gpucurve.formats.geometry import Geometry
from gpucurve.formats.picture import Picture
from gpucurve.formats.volumes import Volume, open_volume, require_aligned
from gpucurve.reading.labels import labels_of
from gpucurve.reading.options import ReadingOptions
from gpucurve.reading.tones import BLACK_AND_WHITE
from gpucurve.sources.data import LabelMap, Masks, Pair, Ready
from gpucurve.sources.example_volume import HollowCube
from gpucurve.sources.images import Spacing, failing, is_resumed
from gpucurve.sources.masks import own_tones
from gpucurve.sources.pairs import (
    about_the_truth,
    are_matched_by_colour,
    for_truths,
    require_match,
    truth_of,
)
from gpucurve.sources.volume_reading import Slab, pass_over, thickness_for

ONE_SLICE = "only one slice deep: {count} ({files}); for a stack of files, give their folder"


@dataclass(frozen=True)
class VolumeSource(Source[Given]):
    options: ReadingOptions
    max_pixels: int
    spacing: Spacing = None
    channel: int | None = None
    time: int | None = None
    noun = "volume"

    def open(self, path: str, use_numba: bool | None = None) -> Volume:
        return open_volume(
            path,
            channel=self.channel,
            time=self.time,
            max_pixels=self.max_pixels,
            use_numba=use_numba,
        )

    def size_of(self, path: str) -> Size:
        with self.open(path, use_numba=False) as volume:
            depth, height, width = volume.shape
            return Size(width, depth * height, depth * volume.decoded_bytes)

    @contextmanager
    def opened(self, entry: Entry, context: Context) -> Iterator[Volume]:
        with self.open(entry.location, context.use_numba) as volume:
            depth, entry.height, entry.width = volume.shape
            # The summary fills in what is in braces.
            texts = (note.replace("{", "{{").replace("}", "}}") for note in volume.notes)
            entry.notes += tuple(text + " ({files})" for text in texts)
            if depth == 1:
                entry.notes += (ONE_SLICE,)
            if context.sink:
                entry.digest = volume.digest()
            yield volume

    @contextmanager
    def held(self, entry: Entry, context: Context, copies: int) -> Iterator[Volume]:
        """With the budget for `copies` of its voxels as they are stored, and for the operation."""
        with self.opened(entry, context) as volume:
            voxels = math.prod(volume.shape)
            if voxels > self.max_pixels:
                raise ImageError(
                    "its {voxels} voxels must be held at once, and are over the limit of {limit}",
                    "raise --max-pixels to read it",
                    "--max-pixels",
                    voxels=voxels,
                    limit=self.max_pixels,
                )
            stored = volume.shape[0] * volume.decoded_bytes
            with context.budget.hold(copies * stored + (context.working_bytes + 1 / 2) * voxels):
                yield volume

    def geometry_of(self, volume: Volume) -> Geometry:
        if isinstance(self.spacing, tuple):
            return Geometry(self.spacing)
        if self.spacing == "file" and volume.geometry.spacing is None:
            raise ImageError(
                "its header gives no voxel size", "pass the size as --spacing Z,Y,X", "--spacing"
            )
        return volume.geometry

    def masks_of(
        self, volume: Volume, entry: Entry, threads: int, keeps_values: bool = False
    ) -> Masks:
        geometry = self.geometry_of(volume)
        masks, (rule, shown) = pass_over(volume, self.options, threads, _joined)
        entry.reading = rule.name
        tones = [own_tones(Picture.stack(shown), rule)] if keeps_values else []
        return replace(masks, geometry=geometry, layout=volume.layout, tones=tones)

    def label_map(self, volume: Volume, whole: Picture, as_colours: bool = False) -> LabelMap:
        labels = labels_of(whole, self.options, as_colours)
        pixels, as_colours = labels.values.reshape(volume.shape), as_colours or whole.is_colour
        return LabelMap(pixels, labels, as_colours, self.geometry_of(volume), volume.layout)


@dataclass(frozen=True)
class VolumeMasks(VolumeSource[Masks]):
    keeps_values: bool = False

    def example(self, context: Context) -> Ready[Masks]:
        cube = HollowCube()
        return Ready(Masks(pack(cube.voxels), None, cube.geometry, cube.layout, [BLACK_AND_WHITE]))

    def loads(
        self, entries: list[Entry], context: Context
    ) -> Iterator[tuple[list[Entry], Load[Masks]]]:
        for entry in entries:
            with failing(entry), self.held(entry, context, copies=0) as volume:
                if not is_resumed(entry, context):
                    masks = self.masks_of(volume, entry, context.threads, self.keeps_values)
                    yield [entry], Ready(masks)


class VolumeLabels(VolumeSource[LabelMap]):
    def example(self, context: Context) -> Ready[LabelMap]:
        cube, plain = HollowCube(), VolumeLabels(ReadingOptions(), self.max_pixels)
        return Ready(plain.label_map(cube, _whole(cube, threads=1)))

    def loads(
        self, entries: list[Entry], context: Context
    ) -> Iterator[tuple[list[Entry], Load[LabelMap]]]:
        for entry in entries:
            with failing(entry), self.held(entry, context, copies=3) as volume:
                if not is_resumed(entry, context):
                    entry.reading = "labels"
                    yield [entry], Ready(self.label_map(volume, _whole(volume, context.threads)))


class _VolumePairs(VolumeSource[Given]):
    noun = "pair"
    columns = ("truth", "reading_truth")

    @contextmanager
    def both(
        self, entry: Entry, context: Context, copies: int
    ) -> Iterator[tuple[Volume, Entry, Volume]]:
        truth = truth_of(entry, context)
        with self.held(entry, context, copies) as ours:
            with about_the_truth(entry):
                theirs = self.open(truth.location, context.use_numba)
            with theirs:
                require_aligned(ours, theirs)
                truth.width, truth.height = entry.width, entry.height
                yield ours, truth, theirs

    def shared_geometry(self, ours: Volume, theirs: Volume) -> Geometry:
        """A model's .npy states no spacing, where its truth may."""
        return self.geometry_of(theirs if ours.geometry.spacing is None else ours)


class VolumeMaskPairs(_VolumePairs[Pair[Masks]]):
    def loads(
        self, entries: list[Entry], context: Context
    ) -> Iterator[tuple[list[Entry], Load[Pair[Masks]]]]:
        of_ours = replace(self, spacing=None)
        of_truth = replace(of_ours, options=for_truths(self.options))
        for entry in entries:
            with failing(entry), self.both(entry, context, copies=0) as (ours, truth, theirs):
                geometry = self.shared_geometry(ours, theirs)
                predicted = of_ours.masks_of(ours, entry, context.threads)
                with about_the_truth(entry):
                    true = of_truth.masks_of(theirs, truth, context.threads)
                require_match(entry, truth)
                yield [entry], Ready(Pair(replace(predicted, geometry=geometry), true))


class VolumeLabelPairs(_VolumePairs[Pair[LabelMap]]):
    def loads(
        self, entries: list[Entry], context: Context
    ) -> Iterator[tuple[list[Entry], Load[Pair[LabelMap]]]]:
        plain = replace(self, spacing=None)
        for entry in entries:
            with failing(entry), self.both(entry, context, copies=5) as (ours, _, theirs):
                geometry, picture = (
                    self.shared_geometry(ours, theirs),
                    _whole(ours, context.threads),
                )
                with about_the_truth(entry):
                    their_picture = _whole(theirs, context.threads)
                as_colours = are_matched_by_colour(picture, their_picture)
                predicted = plain.label_map(ours, picture, as_colours)
                with about_the_truth(entry):
                    true = plain.label_map(theirs, their_picture, as_colours)
                entry.reading = entry.reading_truth = "labels"
                yield [entry], Ready(Pair(replace(predicted, geometry=geometry), true))


def _joined(slabs: Iterator[Slab]) -> Masks:
    return Masks.joined([Masks(*slab) for slab in slabs])


def _whole(volume: Volume, threads: int) -> Picture:
    """All slices, one below the other."""
    slabs = volume.slabs(thickness_for(volume), threads)
    first = next(slabs)
    if first.alpha is not None:
        return Picture.stack([first, *slabs])
    # Filling one array takes half the memory of joining the slabs.
    rows = volume.shape[0] * volume.shape[1]
    samples, end = np.empty((rows, *first.samples.shape[1:]), first.samples.dtype), 0
    for slab in chain([first], slabs):
        samples[end : (end := end + len(slab.samples))] = slab.samples
    return replace(first, samples=samples)
