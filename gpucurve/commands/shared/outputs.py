"""The images and volumes that operations give. Each holds only pixels, and a worker encodes it in
the way of its input's `Original` just before it writes it.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import imagecodecs
import numpy as np

from gpucurve.batch.devices import Device
from gpucurve.batch.items import Items
from gpucurve.batch.original import BLACK_AND_WHITE, Original, Tones
from gpucurve.batch.results import Files, Output
from gpucurve.core.arrays import Array, namespace
from gpucurve.core.bits import Bits, unpack
from gpucurve.formats.picture import Form
from gpucurve.formats.png_format import GREY, Header
from gpucurve.formats.writing import (
    MOST_IN_PNG,
    encode_indices,
    encode_item,
    encode_mask,
    marked_png,
)
from gpucurve.operations.preview import reduced

# What medical viewers and training code expect of a volume's mask.
_ZERO_AND_ONE = Tones(Form("uint8", 255), (0,), (1,))


def mask_outputs(
    device: Device, items: Items, masks: Bits, bits: int | None = None, are_filled: bool = False
) -> Sequence[Output]:
    """In each input's own values, or with `bits` as white on black in 1 or 8 bits.

    Masks that `are_filled` still show what their inputs did, and so keep a segment's name.
    """
    if items.void is not None and (whole := items.beside.get("whole")):
        masks = (masks & ~items.void) | (whole.masks & items.void)
    if items.png_bits and device.has_codec:
        header = Header(masks.width, masks.height, bits or items.png_bits, GREY)
        return [
            DeflatedMask(header, bytes(each)) for each in device.codec.deflate(masks, header.depth)
        ]
    on_host, depth = device.download(masks), items.depth
    return [Mask(on_host[at : at + depth], bits, are_filled) for at in range(0, len(masks), depth)]


def number_outputs(device: Device, items: Items, numbers: Array, counts: Array) -> list["Numbers"]:
    totals = device.download(counts).tolist()
    return list(map(Numbers, _each(device, items, numbers), totals))


def label_outputs(device: Device, items: Items, labels: Array) -> list["Labels"]:
    if items.void is not None and (whole := items.beside.get("whole")):
        labels = namespace(labels).where(device.backend.unpack(items.void), whole.values, labels)
    return list(map(Labels, _each(device, items, labels)))


def _each(device: Device, items: Items, pixels: Array) -> Array:
    return device.download(pixels).reshape(items.count, -1, *pixels.shape[1:])


@dataclass(frozen=True, slots=True)
class DeflatedMask:
    header: Header
    compressed: bytes

    def encode(self, original: Original, facts: dict[str, Any]) -> Files:
        return [(".png", marked_png(self.header, self.compressed, facts))]

    def decoded(self) -> Array:
        on: Array = imagecodecs.png_decode(marked_png(self.header, self.compressed, {})) != 0
        return on[None]


@dataclass(frozen=True)
class Mask:
    """One image or volume. See `mask_outputs`."""

    mask: Bits
    bits: int | None = None
    is_filled: bool = False

    def encode(self, original: Original, facts: dict[str, Any]) -> Files:
        layout, tones = original.layout, original.tones
        ndim = 3 if layout.stored else layout.ndim
        if original.png_bits:
            return [(".png", encode_mask(self.mask, self.bits or original.png_bits, facts))]
        if self.bits == 1 and ndim == 3 and layout.format not in ("slices", "TIFF"):
            tones = _ZERO_AND_ONE
        elif self.bits:
            tones = BLACK_AND_WHITE
        elif ndim == 2 and not original.ignore and not (layout.header and layout.header.geo_tags):
            tones = tones.in_whole_bytes()
        form = tones.form
        if any(tones.off) or form.palette or form.has_alpha or original.ignore:
            # A grey's alpha is a box's fourth range.
            off = tones.off[:1] * 3 + tones.off[1:] if form.channels == 2 else tones.off
            side = re.split("[<>=]", original.reading)[0]
            facts = facts | original.stated("light" if side == "label" else side, off)
        samples = original.with_void(tones.paint(unpack(self.mask)))
        is_segment = self.is_filled and len(layout.segments) == 1
        if is_segment:
            layout = layout._replace(segments=((layout.segments[0][0], int(tones.on[0])),))
        return encode_item(layout, samples, form, facts, keeps_labels=tones.are_own or is_segment)

    def decoded(self) -> Array:
        return unpack(self.mask)


@dataclass(frozen=True)
class Numbers:
    """The numbers of one item's objects, as (slices, height, width)."""

    numbers: Array
    count: int

    def encode(self, original: Original, facts: dict[str, Any]) -> Files:
        numbers = self.numbers
        if original.layout.ndim == 3:
            numbers = numbers.astype(np.min_scalar_type(self.count), copy=False)
        form = Form("uint16", 65535) if self.count <= MOST_IN_PNG else Form("uint32", None)
        return encode_item(original.layout, numbers, form, facts)


@dataclass(frozen=True)
class Labels:
    """A changed label map, as (slices, height, width)."""

    labels: Array

    def encode(self, original: Original, facts: dict[str, Any]) -> Files:
        form = original.form._replace(has_alpha=False)
        if form.palette or original.ignore:
            facts = facts | original.stated("labels", (original.background,) * 3)
        samples = original.with_void(original.stored(self.labels))
        return encode_item(original.layout, samples, form, facts, keeps_labels=True)


@dataclass(frozen=True)
class Preview:
    """A picture to look at."""

    # From the layers, with masks unpacked, to one image of indices into `colours`.
    draw: Callable[..., Array]
    layers: tuple[Any, ...]
    colours: Array

    def encode(self, original: Original, facts: dict[str, Any]) -> Files:
        indices = self.draw(
            *(unpack(each) if isinstance(each, Bits) else each for each in self.layers)
        )
        image = reduced(indices.reshape(indices.shape[-2:]))
        return [(".png", encode_indices(image, self.colours, facts))]


def previews_of(
    device: Device,
    items: Items,
    draw: Callable[..., Array],
    layers: Sequence[Any],
    colours: Array,
    all_slices: bool = False,
) -> list[Preview]:
    """From masks or arrays on the device. Of a volume, `draw` gets the middle slice, or all."""
    depth, kept = items.depth, items.depth if all_slices else 1
    on_host = [
        device.download(each if all_slices else each[depth // 2 :: depth]) for each in layers
    ]
    return [
        Preview(draw, tuple(layer[at : at + kept] for layer in on_host), colours)
        for at in range(0, items.count * kept, kept)
    ]
