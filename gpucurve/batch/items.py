"""What an operation computes on. It holds pixels and their size, and nothing else of a file."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, cast

import numpy as np

from gpucurve.batch.devices import Device
from gpucurve.core.arrays import Array, ceil_div, namespace
from gpucurve.core.bits import WORD, Bits, unpack, words_in_row
from gpucurve.formats.geometry import Geometry

# What an operation takes for each pixel of a label map, however plain that is.
PLAIN_LABEL_BYTES = 16
# The host's, or a device's.
Unpack = Callable[[Bits], Array]


class Content(NamedTuple):
    """Whether some pixel is on, and whether some image is not one value all over."""

    has_foreground: bool = False
    has_shapes: bool = False

    def __or__(self, other: Content) -> Content:
        return Content(*(ours or theirs for ours, theirs in zip(self, other, strict=True)))


@dataclass(frozen=True)
class Items:
    """Images or volumes of one size. An image is a volume one slice deep."""

    # (slices of all items, height, width): masks as `Bits`, or an array of labels or greys. Plain
    # values have their channels as a fourth axis. Void is off, 0, or among greys NaN.
    pixels: Bits | Array
    count: int = 1
    void: Bits | None = None
    geometry: Geometry | None = None
    # 1 or 8 if outputs of masks are grey PNG files, which the device can deflate. Otherwise 0.
    png_bits: int = 0
    # Of greys and plain values: the type in which the files store them.
    stored_as: str = ""
    # The same items of other sources, by their role: "truth" or "intensity". Or "whole": these
    # items before --within made void of a part, which outputs in their values keep.
    beside: Mapping[str, Items] = field(default_factory=dict)
    # Of label maps: the labels are 0xRRGGBB.
    as_colours: bool = False

    @property
    def depth(self) -> int:
        return len(self.pixels) // self.count

    @property
    def size(self) -> int:
        """The pixels of all items."""
        return math.prod(self.pixels.shape[:3])

    @property
    def nbytes(self) -> int:
        own = self.pixels.words if isinstance(self.pixels, Bits) else self.pixels
        return own.nbytes + sum(each.nbytes for each in self.beside.values())

    @property
    def spacing(self) -> tuple[float, ...] | None:
        return self.geometry.spacing if self.geometry else None

    @property
    def masks(self) -> Bits:
        """For an operation whose source gives only masks."""
        assert isinstance(self.pixels, Bits)
        return self.pixels

    @property
    def values(self) -> Array:
        """For one whose source gives no masks."""
        assert not isinstance(self.pixels, Bits)
        return self.pixels

    @property
    def kind(self) -> tuple[object, ...]:
        """Items of one kind take the same way through an operation."""
        pixels = self.pixels
        form = () if isinstance(pixels, Bits) else (pixels.dtype.name, pixels.shape[3:])
        beside = (each.kind for each in self.beside.values())
        return *form, self.stored_as, self.as_colours, *beside

    @property
    def has_labels(self) -> bool:
        is_own = not (isinstance(self.pixels, Bits) or self.stored_as)
        return is_own or any(each.has_labels for each in self.beside.values())

    def moved_to(self, device: Device) -> Items:
        """Plain values stay on the host, where their statistics are taken."""
        moving = {role: each for role, each in self.beside.items() if not each.stored_as}
        moved = replace(self, beside=moving)._changed(device.upload, self.count)
        return replace(moved, beside={**self.beside, **moved.beside})

    def part(self, items: slice) -> Items:
        start, stop, _ = items.indices(self.count)
        slices = slice(start * self.depth, stop * self.depth)
        return self._changed(lambda pixels: pixels[slices], stop - start)

    def picked(self, images: Array) -> Items:
        """The images with these indices, which are on their device."""
        return self._changed(lambda pixels: pixels[images], len(images))

    def _changed(self, change: Callable[..., Bits | Array], count: int) -> Items:
        void = None if self.void is None else change(self.void)
        assert void is None or isinstance(void, Bits)
        beside = {role: each._changed(change, count) for role, each in self.beside.items()}
        return replace(self, pixels=change(self.pixels), count=count, void=void, beside=beside)

    @classmethod
    def joined(cls, parts: Sequence[Items]) -> Items:
        """Of one size, kind and geometry, on the host."""
        if len(parts) == 1:
            return parts[0]
        void = None
        if any(part.void is not None for part in parts):
            void = _joined([part.void or blank_like(part.pixels) for part in parts])
        assert void is None or isinstance(void, Bits)
        beside = {role: cls.joined([p.beside[role] for p in parts]) for role in parts[0].beside}
        pixels, count = _joined([part.pixels for part in parts]), sum(p.count for p in parts)
        return replace(parts[0], pixels=pixels, count=count, void=void, beside=beside)

    def within(self, inside: Bits, keeps_whole: bool, unpack: Unpack = unpack) -> Items:
        items = self.without(~inside, unpack)
        return replace(items, beside={"whole": self}) if keeps_whole else items

    def without(self, outside: Bits, unpack: Unpack = unpack) -> Items:
        """With these pixels void too. Plain values stay as they are, and greys are on the host."""
        pixels = self.pixels
        if isinstance(pixels, Bits):
            pixels = pixels & ~outside
        elif not self.stored_as:
            pixels = pixels * unpack(~outside)
        elif pixels.ndim == 3:
            greys = pixels.astype(np.result_type(pixels, np.float32))
            pixels = np.where(unpack(outside), np.nan, greys)
        void = outside if self.void is None else self.void | outside
        beside = {role: each.without(outside, unpack) for role, each in self.beside.items()}
        return replace(self, pixels=pixels, void=void, beside=beside)

    def bytes_for(self, worst_pixel: float) -> float:
        """What an operation takes for these, given what it takes for the worst pixel of all.

        Operations work on runs. Label maps, and the masks of volumes, have far fewer than pixels.
        """
        sides = [each.pixels for each in (self, *self.beside.values()) if not each.stored_as]
        if not self.has_labels and (self.depth == 1 or not sides):
            return worst_pixel * self.size
        busy = min(sum(map(_busy_pixels, sides)), self.size)
        return worst_pixel * busy + (PLAIN_LABEL_BYTES if self.has_labels else 0) * self.size

    def parts(self, worst_pixel: float, room: float) -> Iterator[slice]:
        """As few as let an operation stay within about `room` bytes."""
        if self.count == 1 or worst_pixel * self.size <= room:
            return even_parts(self.count, self.count)
        return even_parts(self.count, max(int(self.count * room / self.bytes_for(worst_pixel)), 1))

    def have_only_void(self) -> Array:
        """For each item, on its device: whether it has void, and no pixel that is on."""
        assert self.void is not None
        pixels = self.pixels.words if isinstance(self.pixels, Bits) else self.pixels
        on, void = (each.reshape(self.count, -1).any(axis=1) for each in (pixels, self.void.words))
        return cast(Array, void & ~on)

    def content(self) -> Content:
        pixels = self.pixels
        if isinstance(pixels, Bits):
            items = pixels.words.reshape(self.count, -1)
            has_on, has_off = items.any(axis=1), (~pixels).words.reshape(items.shape).any(axis=1)
            content = Content(bool(has_on.any()), bool((has_on & has_off).any()))
        else:
            items = pixels.reshape(self.count, -1)
            content = Content(bool(items.any()), bool((items != items[:, :1]).any()))
        for each in self.beside.values():
            content |= Content() if each.stored_as else each.content()
        return content


def even_parts(count: int, most: int) -> Iterator[slice]:
    """The fewest slices of at most `most`, all of nearly one size."""
    parts = ceil_div(count, most)
    size = ceil_div(count, parts)
    return (slice(start, start + size) for start in range(0, count, size))


def _busy_pixels(pixels: Bits | Array) -> int:
    """Two for each run and each row. A word of a mask that is not blank or full counts whole."""
    slices, height, _ = pixels.shape
    if isinstance(pixels, Bits):
        words = pixels.words
        busy = 64 * namespace(words).count_nonzero(words + np.uint64(1) > 1)
    else:
        flat = pixels.reshape(-1)
        busy = 2 * namespace(flat).count_nonzero(flat[1:] != flat[:-1])
    return int(busy + 2 * slices * height)


def blank_like(pixels: Bits | Array) -> Bits:
    slices, height, width = pixels.shape[:3]
    return Bits(np.zeros((slices, height, words_in_row(width)), WORD), width)


def _joined(parts: Sequence[Bits | Array]) -> Bits | Array:
    words = [part.words for part in parts if isinstance(part, Bits)]
    if words:
        return Bits(np.concatenate(words), parts[0].shape[2])
    return np.concatenate(parts)  # type: ignore[arg-type]
