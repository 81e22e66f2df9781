"""Pass over a volume under one rule, although only the whole pass can show which rule is right."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple, TypeVar

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.bits import Bits
from gpucurve.core.errors import ImageError
from gpucurve.core.pixels import Rule
from gpucurve.formats.picture import Picture
from gpucurve.formats.volumes import Volume
from gpucurve.reading import rules
from gpucurve.reading.options import ReadingOptions
from gpucurve.reading.volumes import Others, rule_for_volume

SAMPLED_SLICES, SAMPLED_PIXELS = 12, 2**22
# A slab of this size stays in the processor's cache while it is looked at and packed.
SLAB_BYTES = 2**21
Result = TypeVar("Result")


class Slab(NamedTuple):
    """Consecutive slices, on the host."""

    on: Bits
    void: Bits | None


class Reading(NamedTuple):
    rule: Rule
    # The slices that it was chosen from, which show the volume's values.
    shown: list[Picture]


def pass_over(
    volume: Volume,
    options: ReadingOptions,
    threads: int,
    use: Callable[[Iterator[Slab]], Result],
    others: Others | None = None,
) -> tuple[Result, Reading]:
    """Guess the rule, and call `use` a second time only if the whole volume disagrees."""
    height, sample = volume.shape[1], _sampled_indices(volume)
    witnesses = _Witnesses(height, sample)
    guess, guessed_from = rules.nonzero("nonzero"), None
    if volume.random_access or not options.automatic:
        for index in sorted(sample) if volume.random_access else [0]:
            witnesses.add(index, volume.slice_at(index))
        with suppress(ImageError):
            guess = rule_for_volume(witnesses.slices(), options, others)
            guessed_from = witnesses.indices()

    def slabs(rule: Rule, watch: bool) -> Iterator[Slab]:
        start = 0
        for picture in volume.slabs(thickness_for(volume), threads):
            if watch:
                witnesses.add(start, picture)
            slices = len(picture.samples) // height
            on, void = rules.apply(rule, picture)
            yield Slab(as_slices(on, slices), as_slices(void, slices) if void else None)
            start += slices

    result = use(slabs(guess, watch=True))
    shown, rule = witnesses.slices(), guess
    if witnesses.indices() != guessed_from:
        rule = rule_for_volume(shown, options, others)
    if not witnesses.are_read_alike(rule, guess):
        del result
        result = use(slabs(rule, watch=False))
    return result, Reading(rule, shown)


def telling_slices(volume: Volume) -> list[Picture]:
    """Those that a rule would be chosen from, by a pass that makes no mask."""
    witnesses, start = _Witnesses(volume.shape[1], _sampled_indices(volume)), 0
    for picture in volume.slabs(thickness_for(volume)):
        witnesses.add(start, picture)
        start += len(picture.samples) // volume.shape[1]
    return witnesses.slices()


def _sampled_indices(volume: Volume) -> set[int]:
    depth, height, width = volume.shape
    wanted = min(max(SAMPLED_PIXELS // (height * width), 3), SAMPLED_SLICES)
    return {(2 * part + 1) * depth // (2 * wanted) for part in range(wanted)}


def thickness_for(volume: Volume) -> int:
    return max(SLAB_BYTES // volume.decoded_bytes, 1)


def as_slices(tall: Bits, slices: int) -> Bits:
    return Bits(tall.words.reshape(slices, -1, tall.words.shape[-1]), tall.width)


class _Witnesses:
    """An evenly spaced sample, and the slices that show the volume's extreme and further values."""

    def __init__(self, height: int, sample: set[int]) -> None:
        self._height, self._sample = height, sample
        # By why each is kept.
        self._kept: dict[object, tuple[int, Picture]] = {}
        self._lowest, self._highest = np.inf, -np.inf
        # The first three different ones.
        self._values: list[float] = []

    def add(self, start: int, slab: Picture) -> None:
        plane = slab.brightness if slab.is_colour else slab.samples
        slices = plane.reshape(len(plane) // self._height, -1)

        def keep(why: object, index: int) -> None:
            rows = np.arange(self._height) + index * self._height
            self._kept[why] = start + index, slab.rows(rows)

        for index in self._sample.intersection(range(start, start + len(slices))):
            if ("sample", index) not in self._kept:
                keep(("sample", index), index - start)
        highs = slices.max(axis=1)
        # Nothing unsigned lies below 0, which spares most masks a pass.
        knows_lowest = self._lowest == 0 and plane.dtype.kind == "u"
        lows = np.zeros_like(highs) if knows_lowest else slices.min(axis=1)
        if (are_nan := lows != lows).any():
            if "NaN" not in self._kept:
                keep("NaN", int(are_nan.argmax()))
            lows = np.fmin.reduce(slices, axis=1, initial=np.inf)
            highs = np.fmax.reduce(slices, axis=1, initial=-np.inf)
        low, high = lows.min().item(), highs.max().item()
        for value, index in ((low, lows.argmin()), (high, highs.argmax())):
            if len(self._values) < 3 and value not in self._values:
                self._values.append(value)
                keep(("value", len(self._values)), int(index))
        if low < self._lowest:
            self._lowest = low
            keep("lowest", int(lows.argmin()))
        if high > self._highest:
            self._highest = high
            keep("highest", int(highs.argmax()))
        has_room_between = high > low if plane.dtype.kind == "f" else high - low > 1
        if len(self._values) < 3 and has_room_between and not _is_0_or_255(slices, low, high):
            between = slices != low
            between &= slices != high
            if between.any():
                index, at = np.unravel_index(between.argmax(), between.shape)
                self._values.append(slices[index, at].item())
                keep("between", int(index))
        if slab.alpha is not None and "clear" not in self._kept and not slab.alpha.all():
            keep("clear", int(slab.alpha.argmin()) // slices.shape[1])

    def indices(self) -> set[int]:
        return {index for index, _ in self._kept.values()}

    def slices(self) -> list[Picture]:
        return [picture for _, picture in sorted(dict(self._kept.values()).items())]

    def are_read_alike(self, one: Rule, other: Rule) -> bool:
        """Whether two rules agree on every value that the volume can hold."""
        if one[1:] == other[1:]:
            return True
        first = self.slices()[0]
        if first.is_colour or first.alpha is not None or "NaN" in self._kept:
            return False
        values = np.array(self._values, first.samples.dtype)
        if len(values) > 2:
            if values.dtype.kind == "f" or self._highest - self._lowest > 2**20:
                return False
            values = np.arange(int(self._lowest), int(self._highest) + 1).astype(values.dtype)
        (on, void), (other_on, other_void) = one.apply(values[None]), other.apply(values[None])
        has_void = any(each is not None and each.any() for each in (void, other_void))
        return np.array_equal(on, other_on) and not has_void


def _is_0_or_255(values: Array, low: float, high: float) -> bool:
    """As signed bytes these are 0 and -1, so two quick passes show that there is no other."""
    if values.dtype != np.uint8 or (low, high) != (0, 255):
        return False
    signed = values.view(np.int8)
    return bool(signed.min() == -1 and signed.max() <= 0)
