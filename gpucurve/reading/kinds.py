"""Tell label maps, soft masks and photographs apart, given three values or more.

The tests look at runs of in-between values. Labels are flat and repeat along a stroke. Soft edges
change at nearly every pixel, and ramp from one neighbour's value to the other's.
"""

from collections.abc import Iterable
from enum import Enum, auto
from functools import reduce

import numpy as np

from gpucurve.core.arrays import Array, namespace
from gpucurve.formats.picture import Picture, bands
from gpucurve.reading.census import FEW_VALUES

SAMPLE_PIXELS, SAMPLE_ROWS = 2**17, 24
# Rounding and JPEG leave white a few levels short of full scale.
NEARLY_WHITE = 250 / 255
# A trace of a real soft edge can show this many.
CHANCE_CLIFFS = 4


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
    texture = Texture(sample, scale, on_white)
    if are_whole(sample) and not texture.ramps_from_black_to_white():
        if texture.has_faint_terraces():
            return Kind.EITHER
        if texture.has_flat_patches() or texture.has_steady_strokes() or texture.has_several_hues():
            return Kind.LABELS
        if texture.shows_too_little():
            return Kind.EITHER
    if texture.is_faint:
        return Kind.FAINT if scale else Kind.PHOTOGRAPH
    # Whatever a cut at a half would misread is taken for a photograph, and gets a message.
    return Kind.SOFT if texture.has_soft_edges() else Kind.PHOTOGRAPH


class Texture:
    """How the values between a picture's darkest and brightest lie."""

    def __init__(self, sample: Picture, scale: float, on_white: bool) -> None:
        self._sample, self._scale = sample, scale
        block = _block_size(sample.brightness)
        self._plane = plane = np.ascontiguousarray(sample.brightness[::block, ::block])
        low, high = sample.brightness.min().item(), sample.brightness.max().item()
        self._between = (plane > low) & (plane < high)
        self._levels = len(np.unique(plane[self._between])) + 2
        self._has_few = self._levels <= FEW_VALUES
        background = high if on_white else low
        self._long_runs, self._ramping_runs, lone_runs = _run_shares(plane, low, high, background)
        self._ramps, self._is_specks = self._ramping_runs >= 3 / 4, lone_runs >= 3 / 4
        # A few boxes look like an enlarged picture too, whose blocks would be single pixels.
        self._has_boxes = block >= 3 and self._has_few and not self._ramps
        self._strength, span = _strength(sample, scale, block, on_white)
        self.is_faint = not scale or span < scale / 4
        # JPEG rings round both of its true levels.
        least, most = (1 / 16, 5 / 6) if sample.lossy else (1 / 32, 31 / 32)
        self._is_grey = ((self._strength > least) & (self._strength < most)).mean() > 2 / 5

    def ramps_from_black_to_white(self) -> bool:
        """As a model's edges do. Its sure regions round to flat patches, which are no labels."""
        white = self._scale * NEARLY_WHITE
        if self._has_few or not 0 < white <= self._plane.max():
            return False
        return self._ramps or _run_shares(self._plane, self._scale - white, white, 0)[1] >= 3 / 4

    def has_faint_terraces(self) -> bool:
        """As small labels that lie within each other have, and a faint soft map too."""
        return self._long_runs >= 1 / 2 and self._has_few and self._ramps and self.is_faint

    def has_flat_patches(self) -> bool:
        """As classes and cells have. A slow ramp's many steps are flat too, but lie in order."""
        is_flat = self._long_runs >= 1 / 2 or self._has_boxes
        return is_flat and (self._has_few or not self._ramps)

    def has_steady_strokes(self) -> bool:
        """As labelled outlines have: thin lines, which keep their value along their length."""
        if self._ramping_runs >= 1 / 3 or self._is_grey:
            return False
        around = _neighbourhood(self._plane, self._plane.min())
        equal = np.array([each == self._plane for each in around]).sum(axis=0, dtype=np.uint8)
        return bool((equal[self._between] >= 3).mean() >= 3 / 4)

    def has_several_hues(self) -> bool:
        """As classes of single pixels have. A soft edge blends two colours, along one line."""
        if not self._has_few or self._is_grey or (rgb := self._sample.rgb()).ndim < 3:
            return False
        firsts = np.unique(self._sample.brightness, return_index=True)[1]
        colours = rgb.reshape(-1, 3)[firsts].astype(float)
        direction = colours[-1] - colours[0]
        off_line = np.abs(np.cross(colours - colours[0], direction)).max()
        return bool(off_line > np.abs(direction).max() ** 2 / 16)

    def shows_too_little(self) -> bool:
        """Four values, or small ones that form no slope: noisy labels, or a trace of an edge."""
        has_no_slope = self._is_specks or (self._has_few and not self._ramps)
        return self._levels <= 4 or (self.is_faint and has_no_slope)

    def has_soft_edges(self) -> bool:
        """As anti-aliased shapes and probabilities have, and photographs do not."""
        if self._is_specks:
            return False
        if self._is_grey or (not self._ramps and self._is_broadly_grey()):
            # A dense probability map is mostly grey too.
            return self._ramping_runs >= 2 / 3 and self._has_both_ends() and self._slopes_evenly()
        return self._has_few or not self._has_faint_plateau() or self._slopes_evenly()

    def _has_both_ends(self) -> bool:
        """Whether it is nearly black and nearly white in places, which are a fair part of it."""
        dark = (self._plane < self._scale / 4).mean()
        bright = (self._plane > self._scale * 3 / 4).mean()
        return bool(dark and bright and dark + bright > 1 / 6)

    def _slopes_evenly(self) -> bool:
        """A soft mask's middle tones all lie on slopes. A photograph's are flat, but for edges."""
        strength = self._strength
        down = strength[2:, 1:-1] - strength[:-2, 1:-1]
        across = strength[1:-1, 2:] - strength[1:-1, :-2]
        middle = _is_middle(strength[1:-1, 1:-1])
        slopes = np.hypot(down[middle], across[middle])
        return bool(len(slopes) and np.median(slopes) > slopes.mean() * 7 / 8)

    def _is_broadly_grey(self) -> bool:
        """As a photograph on a black surround is. An edge's middle tones are a narrow band."""
        middle = _is_middle(self._strength)
        for _ in range(2):
            middle = reduce(np.logical_and, _neighbourhood(middle))
        return bool(np.count_nonzero(middle) > np.count_nonzero(self._strength > 1 / 8) / 3)

    def _has_faint_plateau(self) -> bool:
        """As a blurred label map has: a level below a half stands out, which a cut would lose."""
        counts = np.histogram(self._strength[self._strength > 1 / 16], 15, (1 / 16, 1))[0]
        peak = 1 + (counts[1:6] + counts[2:7]).argmax()
        plateau = counts[peak : peak + 2].sum()
        return bool(plateau > counts[:11].sum() / 2 and plateau > counts[7:].sum() / 10)


def _is_middle(strength: Array) -> Array:
    return (strength > 1 / 8) & (strength < 7 / 8)


def are_whole(sample: Picture) -> bool:
    is_float = sample.samples.dtype.kind == "f"
    return not sample.lossy and not (is_float and (sample.samples % 1).any())


def are_nearly_white(values: Iterable[float], scale: float) -> bool:
    """Within a few levels of full scale, or of an 8-bit white that was widened to 16 bits.

    Sixteen bits have room for a thousand numbered cells above `NEARLY_WHITE`.
    """
    return all(
        scale * NEARLY_WHITE <= value <= scale
        and (scale - value <= FEW_VALUES or value % 256 == 0 or value % 257 == 0)
        for value in values
    )


def is_one_shape(sample: Picture, scale: float) -> bool:
    """Whether the in-between values are all but white, or the rim that resizing left."""
    plane = sample.brightness
    low, high = plane.min(), plane.max()
    between = (plane > low) & (plane < high)
    if not 0 <= low < scale * 3 / 4 < high or not between.any():
        return False
    if plane[between].min() >= scale * NEARLY_WHITE:
        values = set(plane[between].tolist())
        # Rounding leaves specks, or terraces within a shape. Cells are flat, and each has a rim.
        on_rim = reduce(np.logical_or, _neighbourhood(plane == low)) & (plane > low)
        are_flat = _run_shares(plane, low, high, low)[0] >= 1 / 2
        are_cells = are_flat and len(np.unique(plane[on_rim])) >= 3
        return are_nearly_white(values, scale) and not are_cells
    by_low, by_high = (reduce(np.logical_or, _neighbourhood(plane == end)) for end in (low, high))
    # A corner, or a neck between two shapes, may lack one of the two.
    return bool((by_low & by_high)[between].mean() >= 9 / 10)


def has_blurred_classes(sample: Picture, scale: float) -> bool:
    """As the JPEG of a label map on black has: a grey plateau, or patches of several hues."""
    colours = np.atleast_3d(sample.rgb()) / np.float32(scale)
    strength = colours.max(axis=2)
    around, shown = np.array(_neighbourhood(strength)), np.count_nonzero(strength > 1 / 8)
    is_flat = (np.ptp(around, axis=0) < 1 / 8) & (strength > 1 / 8)
    counts = np.histogram(strength[is_flat], 16, (0, 1))[0]
    eighths = counts[:-1] + counts[1:]
    plateaus = eighths[2:-3] > np.maximum(shown / 10, 3 * (eighths[:-5] + eighths[4:-1]))
    if plateaus.any() and strength.max() > 7 / 8:
        return True
    hues = colours[is_flat] / strength[is_flat, None]
    is_unlike = abs(hues - np.median(hues, axis=0)).max(axis=1) > 1 / 3 if len(hues) else False
    return bool(np.count_nonzero(is_unlike) > shown / 20)


def have_cliffs(planes: Array, step: float = 1) -> Array:
    """For each image: whether flat patches meet with a leap, as labels do.

    A faint soft mask has flat patches too, but they are terraces, each one `step` above the next.
    """
    left, right = planes[..., :-1], planes[..., 1:]
    changes = left != right
    leaps = namespace(planes).maximum(left, right) - namespace(planes).minimum(left, right) > step
    cliffs = leaps[..., 1:-1] & ~changes[..., :-2] & ~changes[..., 2:]
    have: Array = _count(cliffs) > CHANCE_CLIFFS + _count(changes) / 10
    return have


def _count(flags: Array) -> Array:
    if isinstance(flags, np.ndarray):
        return np.array(list(map(np.count_nonzero, flags)))
    return flags.sum(axis=(1, 2))


def _neighbourhood(plane: Array, outside: float = 0) -> list[Array]:
    """Nine shifted views, which give each pixel itself and its eight neighbours."""
    padded, (height, width) = np.pad(plane, 1, constant_values=outside), plane.shape
    return [padded[y : y + height, x : x + width] for y, x in np.ndindex(3, 3)]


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


def _block_size(plane: Array) -> int:
    """The factor by which the picture was enlarged without smoothing, or 1."""
    across = np.diff(np.flatnonzero((plane[:, 1:] != plane[:, :-1]).any(axis=0)))
    down = np.diff(np.flatnonzero((plane[1:] != plane[:-1]).any(axis=1)))
    # Sampling cuts a few blocks short where groups of rows meet.
    sizes = [int(np.sort(gaps)[len(gaps) // 4]) for gaps in (across, down) if len(gaps)]
    return min(sizes, default=1)


def _run_shares(plane: Array, low: float, high: float, background: float) -> list[float]:
    """Of the runs of in-between values: the shares that are long, on a ramp, and isolated."""
    flat = np.concatenate([plane.ravel(), plane.T.ravel()])
    starts = np.flatnonzero(flat[1:] != flat[:-1]) + 1
    values = flat[np.concatenate([[0], starts])]
    before, value, after = values[:-2], values[1:-1], values[2:]
    between = (value > low) & (value < high)
    tests = (
        np.diff(starts) >= 3,
        (before < value) == (value < after),
        (before == background) & (after == background),
    )
    return [float(test[between].mean()) for test in tests] if between.any() else [1, 0, 1]
