"""The few slices of a volume that show what its values are, picked as it is read."""

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.pixels import Rule
from gpucurve.formats.picture import Picture

SAMPLED_SLICES, SAMPLED_PIXELS = 12, 2**22


class Witnesses:
    """An evenly spaced sample, and the slices that show the volume's extreme and further values."""

    def __init__(self, shape: tuple[int, int, int]) -> None:
        depth, self._height, width = shape
        wanted = min(max(SAMPLED_PIXELS // (self._height * width), 3), SAMPLED_SLICES)
        self.sample = {(2 * part + 1) * depth // (2 * wanted) for part in range(wanted)}
        # By why each is kept.
        self._kept: dict[object, tuple[int, Picture]] = {}
        self._lowest, self._highest = np.inf, -np.inf
        # The first three different ones.
        self._values: list[float] = []

    def add(self, start: int, slab: Picture) -> bool:
        """Returns whether the slab is one value all over."""
        plane = slab.brightness if slab.is_colour else slab.samples
        slices = plane.reshape(len(plane) // self._height, -1)

        def keep(why: object, index: int) -> None:
            rows = np.arange(self._height) + index * self._height
            self._kept[why] = start + index, slab.rows(rows)

        for index in self.sample.intersection(range(start, start + len(slices))):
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
        is_plain = not (slab.is_colour or slab.alpha is not None or are_nan.any())
        return bool(is_plain and low == high)

    def slices(self) -> list[Picture]:
        return [picture for _, picture in sorted(dict(self._kept.values()).items())]

    @property
    def levels(self) -> int:
        """1, 2, or 3 for three and more different values."""
        return len(self._values)

    def seen(self) -> tuple[float, ...]:
        """The one or two values so far, or else their range and a third."""
        return (self._lowest, self._highest, *self._values[2:])

    def are_read_alike(self, one: Rule, other: Rule, seen: tuple[float, ...]) -> bool:
        """Whether two rules agree on every value that the volume could hold when it had `seen`."""
        if one[1:] == other[1:]:
            return True
        first = self.slices()[0]
        if first.is_colour or first.alpha is not None:
            return False
        values = np.array(seen, first.samples.dtype)
        if len(seen) > 2:
            if values.dtype.kind == "f" or seen[1] - seen[0] > 2**20:
                return False
            values = np.arange(int(seen[0]), int(seen[1]) + 1).astype(values.dtype)
        (on, void), (other_on, other_void) = one.apply(values[None]), other.apply(values[None])
        voids = [np.zeros_like(on) if each is None else each for each in (void, other_void)]
        return np.array_equal(on, other_on) and np.array_equal(voids[0], voids[1])


def _is_0_or_255(values: Array, low: float, high: float) -> bool:
    """As signed bytes these are 0 and -1, so two quick passes show that there is no other."""
    if values.dtype != np.uint8 or (low, high) != (0, 255):
        return False
    signed = values.view(np.int8)
    return bool(signed.min() == -1 and signed.max() <= 0)
