"""Volumes that are read slab by slab as they are computed, so that depth costs no memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from gpucurve.arrays import Array
from gpucurve.batch.devices import Device
from gpucurve.batch.items import Entry
from gpucurve.batch.job import Context, Load, Loaded
from gpucurve.bits import Bits
from gpucurve.errors import ImageError
from gpucurve.formats.geometry import Geometry
from gpucurve.reading.labels import labels_of
from gpucurve.sources.data import Masks, label_names
from gpucurve.sources.greys import grey_values
from gpucurve.sources.images import failing
from gpucurve.sources.volume_reading import Result, Slab, pass_over, thickness_for
from gpucurve.sources.volumes import VolumeSource

# About the most voxels that an operation takes at once.
SLAB_VOXELS = 2**24
# The slices that a reading is chosen from, and those that are decoded ahead.
HELD_SLICES = 40


@dataclass(frozen=True)
class VolumeStream(Load["VolumeStream"]):
    source: VolumeStreams
    path: str
    shape: tuple[int, int, int]
    geometry: Geometry
    use_numba: bool
    threads: int

    def onto(self, device: Device) -> Loaded[VolumeStream]:
        return Loaded(self)

    def masks(self, thickness: int, use: Callable[[Iterator[Bits]], Result]) -> tuple[Result, str]:
        """What `use` makes of the slabs, and their reading. It may be called twice."""

        def thickened(slabs: Iterator[Slab]) -> Iterator[Bits]:
            waiting: list[Masks] = []
            for slab in slabs:
                waiting.append(Masks(slab.on))
                if len(waiting) * len(waiting[0].bits) >= thickness:
                    yield Masks.joined(waiting).bits
                    waiting = []
            if waiting:
                yield Masks.joined(waiting).bits

        with self.source.open(self.path, self.use_numba) as volume:
            options = self.source.options
            result, reading = pass_over(volume, options, self.threads, lambda s: use(thickened(s)))
        return result, reading.rule.name

    def labels(
        self, thickness: int, use: Callable[[Array], None]
    ) -> Callable[[Array], Array | list[str]]:
        """Give each slab to `use`. Returns what names the labels in rows."""
        backgrounds, as_colours = set(), False
        with self.source.open(self.path, self.use_numba) as volume:
            for picture in volume.slabs(thickness, self.threads):
                labels = labels_of(picture, self.source.options)
                backgrounds.add(labels.background)
                as_colours = picture.is_colour
                use(labels.values.reshape(-1, *self.shape[1:]))
        if len(backgrounds) > 1:
            raise ImageError("only some slices have the palette's black", "save it as grey labels")
        return lambda found: label_names(found, min(backgrounds), as_colours)

    def greys(self) -> Iterator[tuple[Array, str]]:
        """Slabs of values, each with the type in which the file stores them."""
        with self.source.open(self.path, self.use_numba) as volume:
            for picture in volume.slabs(8 * thickness_for(volume), self.threads):
                values, stored = grey_values(picture, self.source.options)
                yield values.reshape(-1, *self.shape[1:]), stored


class VolumeStreams(VolumeSource[VolumeStream]):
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
                with context.budget.hold(context.working_bytes * voxels + held):
                    how = context.use_numba, context.threads
                    yield [entry], VolumeStream(self, entry.location, shape, geometry, *how)
