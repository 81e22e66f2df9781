"""Tell label maps, soft masks and photographs apart, given three values or more.

The tests look at runs of in-between values. Labels are flat and repeat along a stroke. Soft edges
change at nearly every pixel, and ramp from one neighbour's value to the other's.
"""

from enum import Enum, auto
from functools import reduce
from typing import NamedTuple

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.formats.picture import Picture, bands
from gpucurve.reading.census import FEW_VALUES

SAMPLE_PIXELS, SAMPLE_ROWS = 2**17, 24
# Rounding and JPEG leave white a few levels short of full scale.
NEARLY_WHITE = 250 / 255


class Kind(Enum):
    BLANK = auto()
    TWO_VALUES = auto()
    LABELS = auto()
    SOFT = auto()
    # Soft, within a quarter of full scale.
    FAINT = auto()
    # A few values that could be labels, or a trace of a soft edge. Its folder decides.
    EITHER = auto()
    PHOTOGRAPH = auto()


FLAT = (Kind.LABELS, Kind.EITHER)


class RunShares(NamedTuple):
    """Shares of the runs of in-between values, along rows and columns."""

    long: float
    single: float
    ramping: float
    # With the background on both sides.
    alone: float


def telling_rows(picture: Picture) -> Picture:
    """A part of a large picture: groups of rows, spread over those with three values or more."""
    height, width = picture.samples.shape[:2]
    if height * width <= SAMPLE_PIXELS:
        return picture
    lows, highs, has_more = [], [], []
    for band in bands(picture.samples):
        plane = picture.rows(band).brightness
        lows.append(plane.min(axis=1, keepdims=True))
        highs.append(plane.max(axis=1, keepdims=True))
        has_more.append(((plane > lows[-1]) & (plane < highs[-1])).any(axis=1))
    low, high = np.concatenate(lows)[:, 0], np.concatenate(highs)[:, 0]
    telling = np.concatenate(has_more)
    for end in (low, high):
        telling |= (end > low.min()) & (end < high.max())
    groups = np.unique(np.flatnonzero(telling) // SAMPLE_ROWS)
    wanted = max(SAMPLE_PIXELS // (SAMPLE_ROWS * width), 4)
    if len(groups) > wanted:
        groups = groups[(np.arange(wanted) * 2 + 1) * len(groups) // (2 * wanted)]
    rows = (groups[:, None] * SAMPLE_ROWS + np.arange(SAMPLE_ROWS)).ravel()
    # The sample keeps the picture's darkest and brightest value.
    return picture.rows(np.union1d(rows[rows < height], [low.argmin(), high.argmax()]))


def classify(sample: Picture, scale: float, on_white: bool) -> Kind:
    """`scale` is full scale, or 0 if nothing states it."""
    block = _block_size(sample.brightness)
    plane = np.ascontiguousarray(sample.brightness[::block, ::block])
    low, high = sample.brightness.min().item(), sample.brightness.max().item()
    between = (plane > low) & (plane < high)
    levels = len(np.unique(plane[between])) + 2
    runs = _runs(plane, low, high, high if on_white else low)
    few, ramps = levels <= FEW_VALUES, runs.ramping >= 3 / 4

    strength, span = _strength(sample, scale, block, on_white)
    narrow = not scale or span < scale / 4
    # JPEG rings round both of its true levels.
    least, most = (1 / 16, 5 / 6) if sample.lossy else (1 / 32, 31 / 32)
    grey = ((strength > least) & (strength < most)).mean() > 2 / 5

    # Only exact whole numbers can be labels.
    if are_whole(sample):
        if runs.long >= 1 / 2:
            # Nested small labels look like the terraces of a faint map.
            if few and ramps and narrow:
                return Kind.EITHER
            # A posterised photograph has flat patches too, but ragged ones.
            is_ragged = grey and runs.single > 1 / 6
            if not is_ragged and (few or not ramps):
                return Kind.LABELS
        # Thin strokes have short runs, but keep their value along their length.
        elif runs.ramping < 1 / 3 and not grey and _coherent_share(plane, between) >= 3 / 4:
            return Kind.LABELS
        if few and not grey and _has_several_hues(sample):
            return Kind.LABELS
        if levels <= 4 or (narrow and ((few and not ramps) or runs.alone >= 3 / 4)):
            return Kind.EITHER
    if narrow:
        return Kind.FAINT if scale else Kind.PHOTOGRAPH
    # Whatever a cut at a half would misread is taken for a photograph, and gets a message.
    if runs.alone >= 3 / 4:
        return Kind.PHOTOGRAPH
    is_doubtful = grey or (not ramps and _is_broadly_grey(strength))
    if is_doubtful and not (runs.ramping >= 2 / 3 and _has_both_ends(plane, scale)):
        return Kind.PHOTOGRAPH
    if is_doubtful or (not few and _has_faint_plateau(strength)):
        return Kind.SOFT if _slopes_evenly(strength) else Kind.PHOTOGRAPH
    return Kind.SOFT


def are_whole(sample: Picture) -> bool:
    is_float = sample.samples.dtype.kind == "f"
    return not sample.lossy and not (is_float and (sample.samples % 1).any())


def is_one_shape(sample: Picture, scale: float) -> bool:
    """Whether the in-between values are all but white, or the rim that resizing left."""
    plane = sample.brightness
    low, high = plane.min(), plane.max()
    between = (plane > low) & (plane < high)
    if not 0 <= low < scale * 3 / 4 < high or not between.any():
        return False
    if plane[between].min() >= scale * NEARLY_WHITE:
        return True
    beside_both = _is_beside(plane == low) & _is_beside(plane == high)
    # A corner, or a neck between two shapes, may lack one of the two.
    return bool(beside_both[between].mean() >= 9 / 10)


def _is_beside(pixels: Array) -> Array:
    padded = np.pad(pixels, 1)
    rows = padded[:-2] | padded[1:-1] | padded[2:]
    beside: Array = rows[:, :-2] | rows[:, 1:-1] | rows[:, 2:]
    return beside


def _has_both_ends(plane: Array, scale: float) -> bool:
    """Whether it is nearly black and nearly white in places, which make up a fair part of it."""
    dark, bright = (plane < scale / 4).mean(), (plane > scale * 3 / 4).mean()
    return bool(dark and bright and dark + bright > 1 / 6)


def _slopes_evenly(strength: Array) -> bool:
    """A soft mask's middle tones all lie on slopes. A picture's are flat, but for a few edges."""
    inner = strength[1:-1, 1:-1]
    down = strength[2:, 1:-1] - strength[:-2, 1:-1]
    across = strength[1:-1, 2:] - strength[1:-1, :-2]
    middle = (inner > 1 / 8) & (inner < 7 / 8)
    slopes = np.hypot(down[middle], across[middle])
    return bool(len(slopes) and np.median(slopes) > slopes.mean() * 7 / 8)


def _strength(sample: Picture, scale: float, block: int, on_white: bool) -> tuple[Array, float]:
    """Each pixel's distance from the background, from 0 to 1, and the range that this spans."""
    plane = sample.rgb()[::block, ::block]
    if plane.ndim == 3:
        # Pure blue is dark, but spans its whole channel. On a colour, JPEG keeps luma best.
        plane = reduce(np.minimum if on_white else np.maximum, np.moveaxis(plane, -1, 0))
        if not on_white and np.median(plane[plane <= plane.mean()]) > scale / 8:
            plane = sample.brightness[::block, ::block]
    plane = plane.astype(np.float32)
    low, high = float(plane.min()), float(plane.max())
    if low == high:
        return np.zeros_like(plane), 0
    dark, bright = low, high
    if sample.lossy:
        # JPEG overshoots both of its true levels.
        is_bright = plane > (low + high) / 2
        dark = float(np.quantile(plane[~is_bright], 1 / 4))
        bright = float(np.quantile(plane[is_bright], 3 / 4))
    return abs(plane - (bright if on_white else dark)) / np.float32(bright - dark), high - low


def _is_broadly_grey(strength: Array) -> bool:
    """As a photograph on a black surround is. An edge's middle tones are a narrow band."""
    middle = (strength > 1 / 8) & (strength < 7 / 8)
    for _ in range(2):
        middle = middle[:-2] & middle[1:-1] & middle[2:]
        middle = middle[:, :-2] & middle[:, 1:-1] & middle[:, 2:]
    return bool(np.count_nonzero(middle) > np.count_nonzero(strength > 1 / 8) / 3)


def _has_faint_plateau(strength: Array) -> bool:
    """Whether one level below a half stands out. Edges and tails spread over all levels."""
    counts = np.histogram(strength[strength > 1 / 16], 15, (1 / 16, 1))[0]
    peak = 1 + (counts[1:6] + counts[2:7]).argmax()
    plateau, rest = counts[peak : peak + 2].sum(), np.delete(counts[:11], [peak, peak + 1]).sum()
    return bool(plateau > rest and plateau > counts[7:].sum() / 10)


def _block_size(plane: Array) -> int:
    """The factor by which the picture was enlarged without smoothing, or 1."""
    across = np.diff(np.flatnonzero((plane[:, 1:] != plane[:, :-1]).any(axis=0)))
    down = np.diff(np.flatnonzero((plane[1:] != plane[:-1]).any(axis=1)))
    # Sampling cuts a few blocks short where groups of rows meet.
    sizes = [int(np.sort(gaps)[len(gaps) // 4]) for gaps in (across, down) if len(gaps)]
    return min(sizes, default=1)


def _runs(plane: Array, low: float, high: float, background: float) -> RunShares:
    flat = np.concatenate([plane.ravel(), plane.T.ravel()])
    starts = np.flatnonzero(flat[1:] != flat[:-1]) + 1
    values = flat[np.concatenate([[0], starts])]
    before, value, after = values[:-2], values[1:-1], values[2:]
    between = (value > low) & (value < high)
    tests = (
        np.diff(starts) >= 3,
        np.diff(starts) == 1,
        (before < value) == (value < after),
        (before == background) & (after == background),
    )
    if not between.any():
        return RunShares(1, 0, 0, 1)
    return RunShares(*(float(test[between].mean()) for test in tests))


def _coherent_share(plane: Array, between: Array) -> float:
    """Of the in-between pixels, those that a line of their own value passes through."""
    height, width = plane.shape
    padded = np.pad(plane, 1, constant_values=plane.min())
    equal = np.zeros(plane.shape, np.uint8)
    for y, x in np.ndindex(3, 3):
        equal += padded[y : y + height, x : x + width] == plane
    return float((equal[between] >= 3).mean())


def _has_several_hues(sample: Picture) -> bool:
    """A soft edge blends two colours, so its colours lie on a line."""
    rgb = sample.rgb()
    if rgb.ndim < 3:
        return False
    firsts = np.unique(sample.brightness, return_index=True)[1]
    colours = rgb.reshape(-1, 3)[firsts].astype(float)
    direction = colours[-1] - colours[0]
    off_line = np.abs(np.cross(colours - colours[0], direction)).max()
    return bool(off_line > np.abs(direction).max() ** 2 / 16)
