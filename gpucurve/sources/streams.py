"""Volumes that are read slab by slab as they are computed, so that depth costs no memory."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from gpucurve.batch.devices import Device
from gpucurve.batch.entries import Entry
from gpucurve.batch.items import Content, Items
from gpucurve.batch.job import Context, Load, Loaded, Operation, Size, Source
from gpucurve.batch.original import Original
from gpucurve.batch.rows import printable
from gpucurve.core.bits import Bits
from gpucurve.formats.geometry import Geometry
from gpucurve.formats.volume import PLAIN_IMAGE, Volume
from gpucurve.sources.file_source import ItemSource, failing
from gpucurve.sources.paired import Paired
from gpucurve.sources.pictures import Wanted
from gpucurve.sources.volume_reader import HELD_BYTES, VolumeReader

# About the most voxels of the worst kind that an operation takes at once.
SLAB_VOXELS = 2**22
# The slices that a reading is chosen from, and those that are decoded ahead.
HELD_SLICES = 40
PROGRESS_SECONDS = 0.5


class Slabs:
    """What a streaming operation takes: one volume, which it goes through once."""

    def __init__(
        self, parts: Iterator[Items], shape: tuple[int, ...], geometry: Geometry, device: Device
    ) -> None:
        self._parts, self._device = parts, device
        self.shape, self.geometry = shape, geometry
        # If a mask turns out to be a label map, its earlier slabs hold this label.
        self.mask_label = 1

    def of(self, mask_slices: int, array_slices: int) -> Iterator[Items]:
        """On the device, each about as thick as is asked for masks, and for labels or greys."""
        waiting: list[Items] = []
        depth = 0
        for slab in self._parts:
            if waiting and slab.kind != waiting[0].kind:
                yield self._joined(waiting)
                depth = 0
            waiting.append(slab)
            depth += slab.depth
            if depth >= (mask_slices if isinstance(slab.pixels, Bits) else array_slices):
                yield self._joined(waiting)
                depth = 0
        if waiting:
            yield self._joined(waiting)

    def _joined(self, waiting: list[Items]) -> Items:
        slab = replace(Items.joined(waiting), count=1)
        waiting.clear()
        return slab.moved_to(self._device)


@dataclass(frozen=True)
class VolumeLoad(Load[Slabs]):
    """The process that computes opens the file, so the voxels pass through no pipe."""

    open: Callable[[], Volume]
    wanted: Wanted
    shape: tuple[int, int, int]
    geometry: Geometry
    threads: int = 1
    outside: Bits | None = None
    # What its progress bar says, if it has one.
    title: str | None = None

    @property
    def kind(self) -> Hashable:
        return self.wanted.kind, (self.shape[1] * self.shape[2]).bit_length() // 4

    def onto(self, device: Device, operation: Operation[Any]) -> Iterator[Loaded[Slabs]]:
        originals: list[Original] = []
        content = Content()

        def parts(volume: Volume) -> Iterator[Items]:
            nonlocal content
            reader, front = VolumeReader(volume, self.wanted, self.threads, self.outside), 0
            for slab in self._watched(reader.slabs()):
                if self.outside is not None:
                    slab = slab.without(self.outside[front : front + slab.depth])
                if not all(content):
                    content |= slab.content()
                slabs.mask_label, front = reader.mask_label, front + slab.depth
                yield slab
            # Only outputs need a header, and the GPU's process should send none back.
            originals.append(reader.original._replace(layout=PLAIN_IMAGE))

        with self.open() as volume:
            slabs = Slabs(parts(volume), self.shape, self.geometry, device)
            yield Loaded([0], slabs, originals, lambda: content)

    def _watched(self, slabs: Iterator[Items]) -> Iterator[Items]:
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
                bar.update(slab.depth)


@dataclass(frozen=True)
class ExampleLoad(Load[Slabs]):
    items: Items

    def onto(self, device: Device, operation: Operation[Any]) -> Iterator[Loaded[Slabs]]:
        yield Loaded([0], Slabs(iter([self.items]), self.items.pixels.shape, Geometry(), device))


@dataclass(frozen=True)
class Streamed(Source[Slabs]):
    """The volumes of a source, which may be paired with masks to stay within."""

    source: ItemSource
    # Whether workers share a terminal with the command, where they can show their slices.
    shows_progress: bool = False

    @property
    def noun(self) -> str:
        return self.source.noun

    @property
    def picking_option(self) -> str:
        return self.source.picking_option

    def size_of(self, path: str) -> Size:
        return self.source.size_of(path)

    def values_in(self, paths: Sequence[str]) -> str:
        return self.source.values_in(paths)

    def example(self, context: Context) -> ExampleLoad:
        return ExampleLoad(self.source.files.example_items())

    def loads(
        self, entries: list[Entry], context: Context
    ) -> Iterator[tuple[list[Entry], Load[Slabs]]]:
        files = self.source.files
        for entry in entries:
            with failing(entry):
                with files.opened(entry, context) as volume:
                    shape, geometry = volume.shape, files.geometry_of(volume) or Geometry()
                    if files.passes_over(entry, volume, context):
                        continue
                outside = None
                if isinstance(self.source, Paired):
                    outside = self.source.outside_of(entry, context)
                opener = partial(files.open, entry.location, context.use_numba)
                title = printable(entry.name) if self.shows_progress else None
                load = VolumeLoad(
                    opener, files.wanted, shape, geometry, context.threads, outside, title
                )
                area, stored = shape[1] * shape[2], shape[0] * volume.decoded_bytes
                voxels = min(max(SLAB_VOXELS, 2 * area), shape[0] * area)
                held = min(stored, HELD_SLICES * volume.decoded_bytes) + min(stored, HELD_BYTES)
                with context.budget.hold(context.working_bytes(True) * voxels + held):
                    yield [entry], load
