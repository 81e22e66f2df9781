"""Tell label maps, soft-edged masks and photographs apart, given three levels or more.

The tests look at runs of in-between values. Labels are flat and repeat along a stroke. Soft edges
change at nearly every pixel, and ramp from one neighbour's value to the other's.
"""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from gpucurve.arrays import Array
from gpucurve.formats.picture import Picture, bands

FEW_LEVELS = 16
SAMPLE_PIXELS, SAMPLE_ROWS = 2**17, 24
# A few levels in blocks larger than this are more often labels than an enlarged edge.
WIDEST_SOFT_BLOCK = 8


class Kind(Enum):
    LABELS = auto()
    SOFT = auto()
    # Soft, with flat shapes below a half.
    MIXED = auto()
    UNCLEAR = auto()


class Shares(NamedTuple):
    """Of the in-between runs, along rows and columns."""

    long: float
    single: float
    ramping: float
    # With the background on both sides.
    alone: float


def classify(picture: Picture, low: float, high: float, background: float) -> Kind:
    """`background` is `low` or `high`, the ends of the picture's brightness."""
    plane = picture.brightness
    # Only two or four bits of grey can be a soft edge in so few levels.
    is_whole = plane.dtype.kind in "iu" and not picture.lossy and high != picture.white
    if is_whole and high - low < FEW_LEVELS / 2:
        return Kind.LABELS

    sample = picture.rows(_sample_rows(plane, low, high))
    narrow = _spans_under_a_quarter(sample, low, high)
    # JPEG overshoots, so the foreground's own level lies well inside the range.
    margins = [1 / 6 if picture.lossy and end != background else 1 / 32 for end in (low, high)]
    span = high - low
    grey = _share_between(plane, low + margins[0] * span, high - margins[1] * span) > 1 / 3
    block = _block_size(sample.brightness)
    small = np.ascontiguousarray(sample.brightness[::block, ::block])
    between = (small > low) & (small < high)
    levels = len(np.unique(small[between])) + 2
    few, runs = levels <= FEW_LEVELS, _shares(small, low, high, background)
    is_blocky = few and block > WIDEST_SOFT_BLOCK

    if runs.long >= 1 / 2 and runs.ramping >= 3 / 4 and few and levels > (7 if narrow else 4):
        # Terraces: nested labels, or a soft mask in a few steps, as a vote gives.
        has_fractions = picture.samples.dtype.kind == "f" and (small % 1).any()
        return Kind.SOFT if has_fractions and not narrow else Kind.UNCLEAR
    if runs.long >= 1 / 2:
        # A posterised photograph has flat patches too, but ragged ones.
        is_labels = narrow or ((few or runs.ramping < 3 / 4) and not (grey and runs.single > 1 / 6))
    elif _coherent_share(small, between) >= 3 / 4:
        is_labels = narrow or (runs.ramping < 1 / 3 and not grey)
    else:
        is_labels = runs.alone >= 3 / 4 and (narrow or block > 1)
    is_labels |= (is_whole and high - low <= FEW_LEVELS) or (is_blocky and runs.ramping < 1 / 3)
    if not picture.lossy and (is_labels or (few and not grey and _has_several_hues(sample))):
        return Kind.LABELS

    # Nested boxes and an enlarged edge both ramp, but an edge is the smaller part of its shape.
    mostly_between = 2 * np.count_nonzero(between) > np.count_nonzero(small != background)
    could_be_labels = (is_blocky and mostly_between) or (block > 1 and levels <= 4)
    if narrow or grey or could_be_labels or (runs.alone >= 3 / 4 and not picture.lossy):
        return Kind.UNCLEAR
    strength = abs(small.astype(np.float32) - background) / (high - low)
    if runs.ramping < 3 / 4 and _is_broadly_grey(strength):
        return Kind.UNCLEAR
    is_grey_scale = plane.dtype == picture.samples.dtype
    return Kind.MIXED if is_grey_scale and not few and _has_faint_plateau(strength) else Kind.SOFT


def _is_broadly_grey(strength: Array) -> bool:
    """As a photograph on a black surround is. An edge's middle tones are a narrow band."""
    middle = (strength > 1 / 8) & (strength < 7 / 8)
    for _ in range(3):
        middle = middle[:-2] & middle[1:-1] & middle[2:]
        middle = middle[:, :-2] & middle[:, 1:-1] & middle[:, 2:]
    return bool(np.count_nonzero(middle) > np.count_nonzero(strength > 1 / 8) / 3)


def _has_faint_plateau(strength: Array) -> bool:
    """Whether one level below a half stands out. Edges and tails spread over all levels."""
    counts = np.histogram(strength[strength > 1 / 16], 15, (1 / 16, 1))[0]
    peak = 1 + (counts[1:6] + counts[2:7]).argmax()
    plateau, rest = counts[peak : peak + 2].sum(), np.delete(counts[:11], [peak, peak + 1]).sum()
    return bool(plateau > rest and plateau > counts[7:].sum() / 10)


def _sample_rows(plane: Array, low: float, high: float) -> Array | slice:
    """Groups of rows, spread over those that have in-between values."""
    if plane.size <= SAMPLE_PIXELS:
        return slice(None)
    rows = [((plane[band] > low) & (plane[band] < high)).any(axis=1) for band in bands(plane)]
    groups = np.unique(np.flatnonzero(np.concatenate(rows)) // SAMPLE_ROWS)
    wanted = max(SAMPLE_PIXELS // (SAMPLE_ROWS * plane.shape[1]), 4)
    chosen = groups[np.unique((np.arange(wanted) * 2 + 1) * len(groups) // (2 * wanted))]
    sample: Array = (chosen[:, None] * SAMPLE_ROWS + np.arange(SAMPLE_ROWS)).ravel()
    return sample[sample < len(plane)]


def _spans_under_a_quarter(sample: Picture, low: float, high: float) -> bool:
    span = high - low
    if (sample.is_colour or sample.palette is not None) and span < (sample.white or 255) / 4:
        # Pure blue is dark, but spans its whole channel.
        span = max(span, *(float(np.ptp(channel)) for channel in np.moveaxis(sample.rgb(), -1, 0)))
    if low < 0:
        return True
    if sample.white is None:
        if not (sample.brightness % 1).any():
            # Whole numbers with no stated scale are soft only as 0 to 255.
            return not 64 <= span <= 255
        return span < (1 if high < 2 else 255) / 4
    return span < sample.white / 4


def _share_between(plane: Array, low: float, high: float) -> float:
    lower, upper = plane.dtype.type(low), plane.dtype.type(high)
    counts = (np.count_nonzero((plane[b] > lower) & (plane[b] <= upper)) for b in bands(plane))
    return float(sum(counts) / plane.size)


def _block_size(plane: Array) -> int:
    """The factor by which the picture was enlarged without smoothing, or 1."""
    across = np.diff(np.flatnonzero((plane[:, 1:] != plane[:, :-1]).any(axis=0)))
    down = np.diff(np.flatnonzero((plane[1:] != plane[:-1]).any(axis=1)))
    # Sampling cuts a few blocks short where groups of rows meet.
    sizes = [int(np.sort(gaps)[len(gaps) // 4]) for gaps in (across, down) if len(gaps)]
    return min(sizes, default=1)


def _shares(plane: Array, low: float, high: float, background: float) -> Shares:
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
        return Shares(1, 0, 0, 1)
    return Shares(*(float(test[between].mean()) for test in tests))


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
