"""What sources give and operations take. Arrays are on the device that computes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Generic, Protocol, Self, TypeVar

import numpy as np

from gpucurve.batch.devices import Device
from gpucurve.batch.job import Load, Loaded
from gpucurve.core.arrays import Array
from gpucurve.core.bits import Bits
from gpucurve.formats.geometry import Geometry
from gpucurve.reading.labels import Labels
from gpucurve.reading.tones import Tones

if TYPE_CHECKING:
    from gpucurve.formats.volumes import Layout


class Movable(Protocol):
    def moved_to(self, device: Device) -> Self: ...

    def part(self, items: slice) -> Self: ...


Item = TypeVar("Item", bound=Movable)


@dataclass(frozen=True)
class Masks:
    """Images of one size, or the slices of one volume."""

    bits: Bits
    void: Bits | None = None
    # The size of a pixel, where that was asked for.
    geometry: Geometry | None = None
    # Of a volume.
    layout: Layout | None = None
    # Each item's own values, where they were asked for.
    tones: Sequence[Tones] = ()

    @property
    def items(self) -> int:
        return 1 if self.layout else len(self.bits)

    @property
    def pixels(self) -> Bits:
        return self.bits

    def moved_to(self, device: Device) -> Masks:
        void = None if self.void is None else device.upload(self.void)
        return replace(self, bits=device.upload(self.bits), void=void)

    def part(self, items: slice) -> Masks:
        void = None if self.void is None else self.void[items]
        return replace(self, bits=self.bits[items], void=void, tones=self.tones[items])

    @classmethod
    def joined(cls, parts: Sequence[Masks]) -> Masks:
        """Images of one size and geometry, on the host."""
        if len(parts) == 1:
            return parts[0]
        void = None
        if any(part.void is not None for part in parts):
            void = _joined(
                [part.bits ^ part.bits if part.void is None else part.void for part in parts]
            )
        tones = [each for part in parts for each in part.tones]
        return replace(
            parts[0], bits=_joined([part.bits for part in parts]), void=void, tones=tones
        )


@dataclass(frozen=True)
class LabelMap:
    """One image or volume of labels."""

    # (slices, height, width). Background and void are 0.
    pixels: Array
    # On the host: how the file stores them. A volume's slices lie one below the other.
    stored: Labels
    as_colours: bool
    geometry: Geometry | None = None
    layout: Layout | None = None
    items = 1

    def moved_to(self, device: Device) -> LabelMap:
        return replace(self, pixels=device.backend.upload(self.pixels))

    def part(self, items: slice) -> LabelMap:
        return self

    def on_host(self) -> LabelMap:
        return replace(self, pixels=self.stored.values.reshape(self.pixels.shape))

    def names(self, labels: Array) -> Array | list[str]:
        """What rows call these labels, which are on the host."""
        return label_names(labels, self.stored.background, self.as_colours)


@dataclass(frozen=True)
class Pair(Generic[Item]):
    predicted: Item
    truth: Item

    def moved_to(self, device: Device) -> Pair[Item]:
        return Pair(self.predicted.moved_to(device), self.truth.moved_to(device))

    def part(self, items: slice) -> Pair[Item]:
        return Pair(self.predicted.part(items), self.truth.part(items))


@dataclass(frozen=True)
class Ready(Load[Item]):
    """What the worker has read already."""

    data: Item

    def onto(self, device: Device) -> Loaded[Item]:
        return Loaded(self.data.moved_to(device))

    def part(self, items: slice) -> Ready[Item]:
        return Ready(self.data.part(items))


def label_names(labels: Array, background: int, as_colours: bool) -> Array | list[str]:
    """The file's own values. A palette's `background` index has changed places with 0."""
    if as_colours:
        return [f"#{label:06x}" for label in labels.tolist()]
    return np.where(labels == background, 0, labels) if background else labels


def _joined(parts: Sequence[Bits]) -> Bits:
    return Bits(np.concatenate([part.words for part in parts]), parts[0].width)
