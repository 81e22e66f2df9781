"""Images as the grey values that --threshold would cut."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gpucurve.batch.devices import Device
from gpucurve.batch.items import Entry
from gpucurve.batch.job import Context, Load, Loaded
from gpucurve.core.arrays import Array
from gpucurve.core.bits import unpack
from gpucurve.core.pixels import Rule
from gpucurve.formats.picture import Picture
from gpucurve.reading import rules
from gpucurve.reading.options import ReadingOptions
from gpucurve.sources.images import ImageSource, failing


@dataclass(frozen=True)
class GreyImage(Load["GreyImage"]):
    values: Array
    stored: str

    @property
    def shape(self) -> tuple[int, ...]:
        return (1, *self.values.shape)

    def onto(self, device: Device) -> Loaded[GreyImage]:
        return Loaded(self)

    def greys(self) -> Iterator[tuple[Array, str]]:
        """As a volume's one slab, on the host."""
        yield self.values[None], self.stored


@dataclass(frozen=True)
class GreySource(ImageSource[GreyImage]):
    # For finding the range of deeper files. The others are not decoded.
    skips_bytes: bool = False

    def loads(
        self, entries: list[Entry], context: Context
    ) -> Iterator[tuple[list[Entry], Load[GreyImage]]]:
        for entry in entries:
            with failing(entry), self.opened(entry, context) as file:
                if not (self.skips_bytes and (file.pixel_bits <= 8 or file.pixel_bits == 24)):
                    yield [entry], GreyImage(*grey_values(file.picture(), self.options))


def grey_values(picture: Picture, options: ReadingOptions) -> tuple[Array, str]:
    """Each pixel's brightness, and the samples' type. Void and transparent pixels are NaN."""
    values, hidden = picture.brightness, None
    if boxes := rules.void_of(picture.form, options, False):
        void = rules.apply(Rule("", (), void=boxes), picture)[1]
        hidden = None if void is None else unpack(void)[0]
    if picture.alpha is not None and picture.alpha.any() and not picture.alpha.all():
        hidden = picture.alpha == 0 if hidden is None else hidden | (picture.alpha == 0)
    if hidden is not None:
        values = np.where(hidden, np.nan, values.astype(np.result_type(values, np.float32)))
    return values, picture.form.dtype
