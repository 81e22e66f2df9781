"""The census of a picture, and the few facts from a census that a file's rule depends on."""

from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.pixels import Census
from gpucurve.formats.picture import Form, Picture, bands
from gpucurve.reading.rules import Tone

# Four bits' worth. A soft edge of any length has more values.
FEW_VALUES = 16
# Pascal VOC has 21 classes and Cityscapes 34, while instance numbers may really reach 255.
SMALL = 64


class Facts(NamedTuple):
    """What a file's rule depends on. Many files have the same facts, and so share one rule."""

    # The one or two different pixels. Empty if there are more, which the next seven describe.
    tones: tuple[Tone, ...]
    scale: float
    # It has over `FEW_VALUES`.
    many: bool
    # It reaches three quarters of full scale.
    strong: bool
    # Over half of its pixels lie between an eighth and seven eighths, as in a photograph.
    grey: bool
    small: bool
    # It holds 255, and otherwise only values under `SMALL`.
    stray: bool
    # Its values have areas of one order, as numbered cells do. A soft mask crowds at an end.
    even: bool
    # Its alpha shows a shape: some of it is 0, or it varies over one colour.
    clear: bool
    partly_clear: bool
    # Its channels, alpha too, hold only 0 and 1.
    is_bands: bool
    # It has void besides its `tones`.
    has_void: bool = False


def full_scale(form: Form, lowest: float, highest: float) -> float:
    """The type's own, or for floats and wide integers 1 or 255. It is 0 if neither fits."""
    if form.white and form.dtype in ("uint8", "uint16"):
        return form.white
    if lowest < 0 or highest > 255:
        return 0
    return 1.0 if highest < 2 else 255


def census_of(picture: Picture) -> Census:
    """As the batch decoders make it. Other types than PNG's are binned over their full scale."""
    samples, colours = picture.samples, 3 if picture.is_colour else 1
    parts = [np.atleast_3d(samples)]
    if picture.alpha is not None and picture.form.has_alpha:
        parts.append(picture.alpha[..., None])
    planes = [part[..., channel] for part in parts for channel in range(part.shape[2])]
    tones = np.array(_first_tones(planes), samples.dtype)
    pair = tones[[0, 1 if len(tones) == 2 else 0]]
    histogram, coloured = np.zeros(256, np.int64), (tones[:, :colours] != tones[:, :1]).any()
    if len(tones) < 3:
        lowest, highest = pair.min(axis=0), pair.max(axis=0)
    else:
        # Down the columns first, which needs no copy of a channel. These two pass over NaN.
        lowest, highest = (
            np.concatenate([extreme.reduce(extreme.reduce(part)) for part in parts])
            for extreme in (np.fmin, np.fmax)
        )
        coloured = np.False_
        for band in bands(samples):
            first, *others = (np.ascontiguousarray(plane[band]) for plane in planes[:colours])
            coloured |= any((other != first).any() for other in others)
            histogram += _histogram(reduce(np.maximum, others, first), highest[:colours].max())
    fields = len(tones), pair, lowest, highest, coloured, histogram
    return Census(*(np.array([field]) for field in fields))


def few_tones(picture: Picture) -> tuple[Tone, ...]:
    """Its one or two different greys, indices or colours, alpha aside. Empty if there are more."""
    tones = np.array(_first_tones(list(np.moveaxis(np.atleast_3d(picture.samples), 2, 0))))
    return tuple(sorted(map(tuple, tones.tolist()))) if len(tones) < 3 else ()


def _first_tones(planes: list[Array]) -> list[list[float]]:
    """The first three different pixels, or all that there are."""
    tones = [[plane[0, 0] for plane in planes]]
    for band in bands(planes[0]):
        parts = [np.ascontiguousarray(plane[band]).ravel() for plane in planes]
        unlike = []
        # The list grows as the loop goes through it.
        for tone in tones:
            unlike.append(reduce(np.logical_or, map(np.not_equal, parts, tone)))
            is_new = reduce(np.logical_and, unlike)
            if len(unlike) == len(tones) and is_new[at := is_new.argmax()]:
                tones.append([part[at] for part in parts])
            if len(tones) == 3:
                return tones
    return tones


def _histogram(plane: Array, highest: float) -> Array:
    # Pillow counts bytes several times as fast as `bincount`, which widens them first.
    from PIL import Image

    if plane.dtype == np.uint16:
        plane = plane >> 8
    elif plane.dtype != np.uint8:
        plane = np.fmin(np.fmax(plane, 0) * (np.uint8(255) if highest < 2 else 1), np.uint8(255))
    return np.array(Image.fromarray(plane.astype(np.uint8, copy=False)).histogram())


def facts_of(form: Form, census: Census) -> list[Facts]:
    """Each file's facts, which are built only once for all the files that share them.

    A census of several files is of a type that states its scale, as PNG's do.
    """
    has_more, colours = census.levels[:, None] > 2, 3 if form.is_colour else 1
    flags = np.zeros((len(has_more), 9), bool)
    if has_more.any():
        # One product sums the pixels of each zone, and another the values that occur in it.
        counts, zones = census.histogram.astype(np.float32), _zones(form)
        pixels, _, middle_pixels, _ = (counts @ zones).T
        values, strong, _, large = (np.sign(counts) @ zones).T
        highest = census.highest[:, :colours].max(axis=1)
        stray = (highest == 255) & ~census.coloured & (large == 0)
        shape = [values > FEW_VALUES, strong > 0, 2 * middle_pixels > pixels, highest < SMALL]
        flags[:, :6] = np.array([*shape, stray, _are_even(counts)]).T & has_more
    if form.has_alpha or form.opacity:
        flags[:, 6:] = _transparency(form, census)

    tones = np.where(has_more, 0, census.tones.reshape(len(flags), -1))
    keys = np.concatenate([each.view(np.uint8) for each in (has_more, flags, tones)], axis=1)
    firsts: dict[bytes, int] = {}
    rows = keys.view(f"V{keys.shape[1]}").ravel().tolist()
    which = [firsts.setdefault(row, file) for file, row in enumerate(rows)]
    found = {}
    for file in firsts.values():
        pair = [] if has_more[file, 0] else census.tones[file].tolist()
        scale = full_scale(form, *reach_of(form, census, file))
        found[file] = Facts(tuple(sorted(set(map(tuple, pair)))), scale, *flags[file].tolist())
    return [found[first] for first in which]


def reach_of(form: Form, census: Census, file: int = 0) -> tuple[float, float]:
    """The least and the greatest stored sample, alpha aside."""
    colours = slice(3 if form.is_colour else 1)
    return min(census.lowest[file].tolist()[colours]), max(census.highest[file].tolist()[colours])


def used_indices(census: Census) -> Array:
    """(files, 256): the entries of its palette that each file uses."""
    used = census.histogram > 0
    np.put_along_axis(used, np.minimum(census.tones[..., 0], 255).astype(np.intp), True, axis=1)
    return used


@lru_cache
def _zones(form: Form) -> Array:
    """(256, 4): which bins count at all, as strong, as middle tones, and as large labels."""
    bins = np.arange(256)
    share = bins * (257 if form.dtype == "uint16" else 1) / full_scale(form, 0, 255)
    if form.palette:
        share = form.entries()[:256, :3].max(axis=1) / 255
    zones = [bins >= 0, share > 3 / 4, abs(share - 1 / 2) < 3 / 8, (bins >= SMALL) & (bins < 255)]
    return np.column_stack(zones).astype(np.float32)


def _are_even(counts: Array) -> Array:
    """Whether the lowest and highest values but 0 have under three times the median area."""
    areas = counts[:, 1:]
    used = areas > 0
    lowest, highest = used.argmax(axis=1), 254 - used[:, ::-1].argmax(axis=1)
    # Rounding can leave a soft plateau one level short of the highest.
    ends = np.take_along_axis(areas, np.column_stack([lowest, highest - 1, highest]), axis=1)
    comparable = 3 * areas > ends.max(axis=1, keepdims=True)
    are: Array = 2 * comparable.sum(axis=1) > used.sum(axis=1)
    return are


def _transparency(form: Form, census: Census) -> Array:
    """(files, 3): `clear`, `partly_clear` and `is_bands`."""
    lowest, highest = census.lowest, census.highest
    if form.opacity:
        used, entries = used_indices(census)[:, None], form.entries().T
        lowest = np.where(used, entries, np.uint8(255)).min(axis=2)
        highest = np.where(used, entries, np.uint8(0)).max(axis=2)
    varies, has_zero = lowest != highest, lowest[:, -1] == 0
    clear = has_zero | (varies[:, -1] & ~varies[:, :-1].any(axis=1))
    is_bands = (highest <= 1).all(axis=1) & ((form.white or 1) > 1)
    return np.column_stack([clear, has_zero & varies[:, -1], is_bands])
