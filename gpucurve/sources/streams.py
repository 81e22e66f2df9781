"""Volumes that are read slab by slab as they are computed, so that depth costs no memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from gpucurve.batch.devices import Device
from gpucurve.batch.items import Entry
from gpucurve.batch.job import Context, Load, Loaded
from gpucurve.batch.rows import printable
from gpucurve.core.arrays import Array
from gpucurve.core.bits import Bits
from gpucurve.core.errors import ImageError
from gpucurve.formats.geometry import Geometry
from gpucurve.formats.picture import Picture
from gpucurve.formats.volumes import Volume
from gpucurve.reading.labels import labels_of
from gpucurve.reading.options import ReadingOptions
from gpucurve.reading.volumes import Others
from gpucurve.sources.data import Masks, label_names
from gpucurve.sources.example_volume import HollowCube
from gpucurve.sources.greys import grey_values
from gpucurve.sources.images import failing
from gpucurve.sources.volume_reading import Result, Slab, pass_over, thickness_for
from gpucurve.sources.volumes import VolumeSource

# About the most voxels of the worst kind that an operation takes at once.
SLAB_VOXELS = 2**22
# The slices that a reading is chosen from, and those that are decoded ahead.
HELD_SLICES = 40
PROGRESS_SECONDS = 0.5
Part = TypeVar("Part")


@dataclass(frozen=True)
class VolumeStream(Load["VolumeStream"]):
    open: Callable[[], Volume]
    options: ReadingOptions
    shape: tuple[int, int, int]
    geometry: Geometry
    threads: int = 1
    # What its progress bar says, if it has one.
    title: str | None = None
    others: Others | None = None

    def onto(self, device: Device) -> Loaded[VolumeStream]:
        return Loaded(self)

    def masks(self, thickness: int, use: Callable[[Iterator[Bits]], Result]) -> tuple[Result, str]:
        """What `use` makes of the slabs, and their reading. It may be called twice."""

        def thickened(slabs: Iterator[Slab]) -> Iterator[Bits]:
            waiting: list[Masks] = []
            for slab in self._watched(slabs, lambda slab: len(slab.on)):
                waiting.append(Masks(slab.on))
                if len(waiting) * len(waiting[0].bits) >= thickness:
                    yield Masks.joined(waiting).bits
                    waiting = []
            if waiting:
                yield Masks.joined(waiting).bits

        with self.open() as volume:
            result, reading = pass_over(
                volume, self.options, self.threads, lambda s: use(thickened(s)), self.others
            )
        return result, reading.rule.name

    def labels(
        self, thickness: int, use: Callable[[Array], None]
    ) -> Callable[[Array], Array | list[str]]:
        """Give each slab to `use`. Returns what names the labels in rows."""
        backgrounds, as_colours = set(), False
        with self.open() as volume:
            for picture in self._pictures(volume, thickness):
                labels = labels_of(picture, self.options)
                backgrounds.add(labels.background)
                as_colours = picture.is_colour
                use(labels.values.reshape(-1, *self.shape[1:]))
        if len(backgrounds) > 1:
            raise ImageError("only some slices have the palette's black", "save it as grey labels")
        return lambda found: label_names(found, min(backgrounds), as_colours)

    def greys(self) -> Iterator[tuple[Array, str]]:
        """Slabs of values, each with the type in which the file stores them."""
        with self.open() as volume:
            for picture in self._pictures(volume, 8 * thickness_for(volume)):
                values, stored = grey_values(picture, self.options)
                yield values.reshape(-1, *self.shape[1:]), stored

    def _pictures(self, volume: Volume, thickness: int) -> Iterator[Picture]:
        pictures = volume.slabs(thickness, self.threads)
        return self._watched(pictures, lambda picture: len(picture.samples) // self.shape[1])

    def _watched(self, slabs: Iterator[Part], depth_of: Callable[[Part], int]) -> Iterator[Part]:
        """A volume that takes long shows its slices on the line of the run's own bar."""
        if self.title is None:
            yield from slabs
            return
        from tqdm import tqdm

        with tqdm(
            desc=self.title,
            total=self.shape[0],
            unit="slice",
            delay=PROGRESS_SECONDS,
            mininterval=PROGRESS_SECONDS,
            position=0,
            leave=False,
            dynamic_ncols=True,
        ) as bar:
            for slab in slabs:
                yield slab
                bar.update(depth_of(slab))


@dataclass(frozen=True)
class VolumeStreams(VolumeSource[VolumeStream]):
    # Whether workers share a terminal with the command, where they can show their slices.
    shows_progress: bool = False

    def example(self, context: Context) -> VolumeStream:
        return VolumeStream(HollowCube, ReadingOptions(), HollowCube.layout.shape, Geometry())

    def loads(
        self, entries: list[Entry], context: Context
    ) -> Iterator[tuple[list[Entry], Load[VolumeStream]]]:
        for entry in entries:
            with failing(entry):
                with self.opened(entry, context) as volume:
                    shape, geometry = volume.shape, self.geometry_of(volume)
                area = shape[1] * shape[2]
                voxels = min(max(SLAB_VOXELS, 2 * area), shape[0] * area)
                held = min(shape[0], HELD_SLICES) * volume.decoded_bytes
                opener = partial(self.open, entry.location, context.use_numba)
                title = printable(entry.name) if self.shows_progress else None
                others = self.neighbours_of(entry, context).stored_as
                stream = VolumeStream(
                    opener, self.options, shape, geometry, context.threads, title, others
                )
                with context.budget.hold(context.working_bytes * voxels + held):
                    yield [entry], stream
