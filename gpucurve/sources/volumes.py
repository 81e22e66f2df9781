"""Volumes that are held whole: as masks or as label maps."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain

import numpy as np

from gpucurve.batch.items import Entry, Folder
from gpucurve.batch.job import Context, Given, Load, Size, Source
from gpucurve.core.bits import pack
from gpucurve.core.errors import ImageError
from gpucurve.formats.geometry import Geometry
from gpucurve.formats.picture import Picture
from gpucurve.formats.volumes import Volume, open_volume
from gpucurve.reading.labels import labels_of
from gpucurve.reading.options import ReadingOptions
from gpucurve.reading.tones import BLACK_AND_WHITE
from gpucurve.sources.data import LabelMap, Masks, Ready
from gpucurve.sources.example_volume import HollowCube
from gpucurve.sources.images import Spacing, failing, is_resumed
from gpucurve.sources.masks import own_tones
from gpucurve.sources.volume_neighbours import Neighbours, Seen, sample_of
from gpucurve.sources.volume_reading import Slab, pass_over, thickness_for

ONE_SLICE = "only one slice deep: {count} ({files}); for a stack of files, give their folder"
NO_DEPTH = "its header gives a voxel's width and height, but no depth"
# In place of the digest of a folder's reading. No entry has it beforehand, so --resume reads again.
FOLLOWS_FOLDER = 1
# Bytes for each voxel: of a mask and its copies at one bit, and of an output's numbers.
PACKED, NUMBERED = 1 / 2, 5
FULL_WORD = np.uint64(2**64 - 1)


@dataclass(frozen=True)
class VolumeSource(Source[Given]):
    options: ReadingOptions
    max_pixels: int
    spacing: Spacing = None
    channel: int | None = None
    time: int | None = None
    noun = "volume"
    reads_folders = True

    def choose(self, folder: Folder, side: int, context: Context) -> Folder:  # type: ignore[override]
        """Nothing is read yet, as few volumes need their neighbours."""
        return sample_of(folder)

    @cached_property
    def _seen(self) -> Seen:
        return {}

    def neighbours_of(self, entry: Entry, context: Context) -> Neighbours:
        folder = entry.folders[0] if entry.folders else Folder("", [])
        assert isinstance(folder, Folder)
        opener = partial(self.open, use_numba=context.use_numba)
        return Neighbours(entry.location, folder, context.base, opener, self.options, self._seen)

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
            entry.notes += self.notes_on(volume)
            if depth == 1:
                entry.notes += (ONE_SLICE,)
            if context.sink:
                entry.digest = volume.digest()
            yield volume

    def notes_on(self, volume: Volume) -> tuple[str, ...]:
        notes = list(volume.notes)
        if self.spacing is None and volume.geometry.lacks_depth:
            notes.append(f"{NO_DEPTH}, so none is used; --spacing Z,Y,X gives all three")
        if not isinstance(self.spacing, tuple) and volume.geometry.sform_spacing:
            notes.append("its sform and its pixdim give different voxel sizes, and pixdim is used")
        # The summary fills in what is in braces.
        return tuple(note.replace("{", "{{").replace("}", "}}") + " ({files})" for note in notes)

    @contextmanager
    def held(self, entry: Entry, context: Context, copies: int) -> Iterator[Volume]:
        """With the budget for `copies` of its voxels as they are stored, and for the operation."""
        with self.opened(entry, context) as volume:
            voxels, stored = self.voxels_to_hold(volume), volume.shape[0] * volume.decoded_bytes
            with context.budget.hold(copies * stored + (context.working_bytes + PACKED) * voxels):
                yield volume

    def voxels_to_hold(self, volume: Volume) -> int:
        voxels = math.prod(volume.shape)
        if voxels > self.max_pixels:
            raise ImageError(
                "its {voxels} voxels must be held at once, and are over the limit of {limit}",
                "raise --max-pixels to read it",
                "--max-pixels",
                voxels=voxels,
                limit=self.max_pixels,
            )
        return voxels

    def geometry_of(self, volume: Volume) -> Geometry:
        if isinstance(self.spacing, tuple):
            return Geometry(self.spacing)
        if self.spacing == "file" and volume.geometry.spacing is None:
            cause = NO_DEPTH if volume.geometry.lacks_depth else "its header gives no voxel size"
            raise ImageError(cause, "pass the size as --spacing Z,Y,X", "--spacing")
        return volume.geometry

    def masks_of(
        self, volume: Volume, entry: Entry, context: Context, keeps_values: bool = False
    ) -> Masks:
        geometry, neighbours = self.geometry_of(volume), self.neighbours_of(entry, context)
        masks, (rule, shown) = pass_over(
            volume, self.options, context.threads, _joined, neighbours.stored_as
        )
        entry.reading = rule.name
        if neighbours.showed_soft:
            entry.folder_digest = FOLLOWS_FOLDER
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
            with failing(entry), self.opened(entry, context) as volume:
                voxels = self.voxels_to_hold(volume)
                if is_resumed(entry, context):
                    continue
                with context.budget.hold(PACKED * voxels):
                    masks = self.masks_of(volume, entry, context, self.keeps_values)
                    needed = _bytes_for(masks, volume, context)
                with context.budget.hold(needed):
                    yield [entry], Ready(masks)


class VolumeLabels(VolumeSource[LabelMap]):
    def example(self, context: Context) -> Ready[LabelMap]:
        cube, plain = HollowCube(), VolumeLabels(ReadingOptions(), self.max_pixels)
        return Ready(plain.label_map(cube, all_slices(cube, threads=1)))

    def loads(
        self, entries: list[Entry], context: Context
    ) -> Iterator[tuple[list[Entry], Load[LabelMap]]]:
        for entry in entries:
            with failing(entry), self.held(entry, context, copies=3) as volume:
                if not is_resumed(entry, context):
                    entry.reading = "labels"
                    whole = all_slices(volume, context.threads)
                    yield [entry], Ready(self.label_map(volume, whole))
                    del whole


def _bytes_for(masks: Masks, volume: Volume, context: Context) -> float:
    """Operations work on runs. A budget for the worst mask would let few scans run at once."""
    (depth, height, width), words = volume.shape, masks.bits.words
    voxels = depth * height * width
    # Each word that is neither blank nor full counts as if all its voxels differed, and each row
    # as two voxels.
    mixed = int(np.count_nonzero(words) - np.count_nonzero(words == FULL_WORD))
    working = context.working_bytes * min(64 * mixed + 2 * depth * height, voxels)
    output = NUMBERED * voxels + 2 * depth * volume.decoded_bytes if context.sink else 0
    return PACKED * voxels + working + output


def _joined(slabs: Iterator[Slab]) -> Masks:
    return Masks.joined([Masks(*slab) for slab in slabs])


def all_slices(volume: Volume, threads: int) -> Picture:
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
