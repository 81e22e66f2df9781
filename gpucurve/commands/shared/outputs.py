"""The images and volumes that operations give. A worker encodes each just before it writes it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gpucurve.batch.devices import Device
from gpucurve.batch.results import Files, Output
from gpucurve.core.arrays import Array
from gpucurve.core.bits import Bits, unpack
from gpucurve.files.marks import AS_INPUT
from gpucurve.formats.picture import Form
from gpucurve.formats.png_format import GREY, Header
from gpucurve.formats.writing import encode_labels, encode_mask, encode_samples, marked_png
from gpucurve.reading.tones import BLACK_AND_WHITE, Tones
from gpucurve.sources.data import LabelMap

if TYPE_CHECKING:
    from gpucurve.formats.volumes import Layout

MOST_IN_PNG = 65535


class DeflatedMask(NamedTuple):
    header: Header
    compressed: bytes

    def encode(self, facts: dict[str, Any]) -> Files:
        return [(".png", marked_png(self.header, self.compressed, facts))]


@dataclass(frozen=True)
class PlainMask:
    """For a small job, which has no codec."""

    mask: Bits
    depth: int

    def encode(self, facts: dict[str, Any]) -> Files:
        return [(".png", encode_mask(self.mask, self.depth, facts))]


def white_on_black(device: Device, masks: Bits, depth: int) -> Sequence[Output]:
    """Each image as a grey PNG of 1 or 8 bits."""
    if not device.has_codec:
        return [PlainMask(masks[index : index + 1], depth) for index in range(len(masks))]
    header = Header(masks.width, masks.height, depth, GREY)
    return [DeflatedMask(header, bytes(each)) for each in device.codec.deflate(masks, depth)]


@dataclass(frozen=True)
class MaskInTones:
    """One image or volume, in the values that its input had."""

    mask: Bits
    void: Bits | None = None
    tones: Tones = BLACK_AND_WHITE
    layout: "Layout | None" = None

    def encode(self, facts: dict[str, Any]) -> Files:
        void = None if self.void is None else unpack(self.void)
        samples, form = self.tones.paint(unpack(self.mask), void), self.tones.form
        if not self.tones.is_white_on_black:
            facts = facts | {AS_INPUT: True}
        if self.layout is None:
            return _image(samples[0], form, facts)
        if form.has_alpha:
            return MaskInTones(self.mask, layout=self.layout).encode(facts)
        values = samples[..., 0]
        if form.is_colour:
            values = samples @ np.array([2**16, 2**8, 1], np.uint32)
        return _volume(self.layout, values, form, form.is_colour, facts)


@dataclass(frozen=True)
class Numbers:
    """The numbers of one image's or volume's objects, as (slices, height, width)."""

    numbers: Array
    count: int
    layout: "Layout | None" = None

    def encode(self, facts: dict[str, Any]) -> Files:
        if self.layout is not None:
            from gpucurve.formats.volumes import encode_volume

            narrow = self.numbers.astype(np.min_scalar_type(self.count), copy=False)
            return encode_volume(self.layout, narrow, None, facts)
        form = Form("uint16", 65535) if self.count <= MOST_IN_PNG else Form("uint32", None)
        return _image(self.numbers[0, ..., None], form, facts, are_checked=True)


@dataclass(frozen=True)
class ChangedLabels:
    """A label map, stored as its input `like` was."""

    labels: Array
    like: LabelMap
    # Whether it is to be read as its input is, and so may have a background other than 0.
    as_input: bool = False

    def encode(self, facts: dict[str, Any]) -> Files:
        source = self.like.stored
        values, form = source.stored(self.labels.reshape(source.values.shape)), source.picture.form
        if self.as_input or source.void is not None or source.background:
            facts = facts | {AS_INPUT: True}
        if self.like.layout is not None:
            values = values.reshape(self.labels.shape)
            if not self.like.as_colours:
                values = values.astype(form.dtype, copy=False)
            return _volume(self.like.layout, values, form, self.like.as_colours, facts)
        if self.like.as_colours:
            return [(".png", encode_labels(values, None, True, facts))]
        return _image(values[..., None], form._replace(has_alpha=False), facts)


@dataclass(frozen=True)
class Preview:
    """A picture to look at. Of a volume, `each` shows the middle slice."""

    # From (slices, height, width) arrays to one image of indices into `colours`.
    draw: Callable[..., Array]
    layers: tuple[Bits | Array, ...]
    colours: Array

    @classmethod
    def each(
        cls,
        device: Device,
        items: int,
        draw: Callable[..., Array],
        layers: Sequence[Bits | Array],
        colours: Array,
    ) -> list["Preview"]:
        depth = len(layers[0]) // items
        shown = [layer[depth // 2 :: depth] for layer in layers]
        on_host = cls.of_all_slices(device, draw, shown, colours).layers
        return [
            cls(draw, tuple(layer[index : index + 1] for layer in on_host), colours)
            for index in range(items)
        ]

    @classmethod
    def of_all_slices(
        cls,
        device: Device,
        draw: Callable[..., Array],
        layers: Sequence[Bits | Array],
        colours: Array,
    ) -> "Preview":
        on_host = tuple(
            device.download(each) if isinstance(each, Bits) else device.backend.download(each)
            for each in layers
        )
        return cls(draw, on_host, colours)

    def encode(self, facts: dict[str, Any]) -> Files:
        arrays = [unpack(each) if isinstance(each, Bits) else each for each in self.layers]
        return [(".png", encode_labels(self.draw(*arrays)[0], self.colours, False, facts))]


def _image(samples: Array, form: Form, facts: dict[str, Any], are_checked: bool = False) -> Files:
    """A PNG, or a TIFF for what a PNG cannot hold. `are_checked` says that the form fits."""
    if form.dtype not in ("uint8", "uint16") and form.nodata is None and not are_checked:
        is_whole = samples.dtype.kind != "f" or np.array_equal(samples, np.rint(samples))
        if is_whole and samples.min() >= 0 and samples.max() <= MOST_IN_PNG:
            form = form._replace(dtype="uint16")
    if form.dtype in ("uint8", "uint16") and form.nodata is None:
        return [(".png", encode_samples(samples, form, facts))]
    from gpucurve.formats.volumes import encode_image_tiff

    return [(".tif", encode_image_tiff(samples.astype(form.dtype), facts, form.nodata))]


def _volume(
    layout: "Layout", values: Array, form: Form, as_colours: bool, facts: dict[str, Any]
) -> Files:
    from gpucurve.formats.volumes import encode_volume

    palette = form.entries()[:, :3] if form.palette else None
    return encode_volume(layout, values, palette, facts, as_colours=as_colours, keeps_labels=True)
