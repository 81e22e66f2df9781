"""The census of a picture, and the few facts from a census that a reading goes by."""

from functools import lru_cache, reduce
from typing import NamedTuple, TypeAlias

import numpy as np

from gpucurve.arrays import Array
from gpucurve.formats.picture import Form, Picture, bands
from gpucurve.pixels import Census

FEW_LEVELS = 16
# Labels under this are small, and a 255 among them may be void.
SMALL = 64
# One pixel's stored samples.
Tone: TypeAlias = tuple[float, ...]


class Profile(NamedTuple):
    """The outline of a histogram. A file whose profile is new to its folder gets a closer look."""

    # It has more than a few values.
    many: bool = False
    # It reaches three quarters of full scale.
    strong: bool = False
    # Over half of its pixels lie between an eighth and seven eighths, as in a photograph.
    grey: bool = False
    # Its values are all under 64.
    small: bool = False
    # It holds 255, and may hold nothing else above 63.
    stray: bool = False
    # Where the type states no scale: 1 or 255 if the values stay within that. Otherwise 0.
    scale: int = 0


class Facts(NamedTuple):
    """What a file's rule depends on. The files of a folder have few different ones."""

    # The one or two different pixels. Empty if there are more.
    tones: tuple[Tone, ...]
    # Of a file with more.
    profile: Profile
    # Its alpha shows a shape: some of it is 0, or it varies over one colour.
    clear: bool
    # Some pixels are transparent and some are not.
    partly_clear: bool
    # Its channels, alpha too, hold only 0 and 1.
    is_bands: bool


def census_of(picture: Picture) -> Census:
    """The census of one picture, as the batch decoders make it.

    Types that PNG lacks have their histogram over 0 to 1 if they stay under 2, or else 0 to 255.
    """
    samples = picture.samples
    planes = [samples[..., n] for n in range(3)] if picture.is_colour else [samples]
    colours = len(planes)
    if picture.form.has_alpha:
        assert picture.alpha is not None
        planes.append(picture.alpha)

    tones: list[list[float]] = []
    lowest, highest, coloured = [], [], False
    for band in bands(samples):
        parts = [plane[band] for plane in planes]
        if picture.is_colour:
            parts = [np.ascontiguousarray(part) for part in parts]
            coloured = coloured or bool(((parts[0] != parts[1]) | (parts[0] != parts[2])).any())
        lowest.append([np.fmin.reduce(part, axis=None) for part in parts])
        highest.append([np.fmax.reduce(part, axis=None) for part in parts])
        if len(tones) < 3:
            _add_tones(tones, parts)

    most = np.fmax.reduce(np.array(highest, samples.dtype))
    histogram = np.zeros(256, np.int64)
    if len(tones) == 3:
        for band in bands(samples):
            brightest = reduce(np.maximum, [plane[band] for plane in planes[:colours]])
            histogram += _histogram(brightest, most[:colours].max())
    return Census(
        np.array([len(tones)]),
        np.array([[tones[0], tones[1 if len(tones) == 2 else 0]]], samples.dtype),
        np.fmin.reduce(np.array(lowest, samples.dtype))[None],
        most[None],
        np.array([coloured]),
        histogram[None],
    )


def _add_tones(tones: list[list[float]], planes: list[Array]) -> None:
    """Add the pixels that are new, up to three in all."""
    if not tones:
        tones.append([plane[0, 0] for plane in planes])
    new = None
    for tone in tones:
        pairs = zip(planes, tone, strict=True)
        differs = reduce(np.logical_or, [plane != value for plane, value in pairs])
        new = differs if new is None else np.logical_and(new, differs, out=new)
        if tone is tones[-1] and len(tones) < 3:
            row, column = divmod(int(new.argmax()), new.shape[1])
            if not new[row, column]:
                return
            tones.append([plane[row, column] for plane in planes])
        if len(tones) == 3:
            return


def _histogram(plane: Array, highest: float) -> Array:
    if plane.dtype == np.uint16:
        plane = plane >> 8
    elif plane.dtype != np.uint8:
        # `fmax` also turns NaN into 0.
        plane = np.fmin(np.fmax(plane, 0) * (np.uint8(255) if highest < 2 else 1), np.uint8(255))
    # Pillow counts bytes several times as fast as `bincount`, which widens them first.
    from PIL import Image

    return np.array(Image.fromarray(plane.astype(np.uint8, copy=False)).histogram())


def facts_of(form: Form, census: Census) -> tuple[list[Facts], list[int]]:
    """The different facts in a census, and which of them each file has."""
    files, channels = census.lowest.shape
    has_more = census.levels > 2
    flags = np.zeros((files, len(Profile._fields) + 3), np.uint8)
    if has_more.any():
        flags[:, :-3] = _profiles(form, census) * has_more[:, None]
    if form.has_alpha or form.opacity:
        flags[:, -3:] = _transparency(form, census)
    tones = np.where(has_more[:, None], 0, census.tones.reshape(files, -1))
    keys = np.hstack([has_more[:, None].view(np.uint8), flags, tones.view(np.uint8)])

    numbers: dict[bytes, int] = {}
    rows = keys.view(f"V{keys.shape[1]}").ravel().tolist()
    which = [numbers.setdefault(row, len(numbers)) for row in rows]
    found = []
    for key in numbers:
        *profile, clear, partly_clear, is_bands = key[1 : 1 + flags.shape[1]]
        pair = np.frombuffer(key, tones.dtype, offset=1 + flags.shape[1]).reshape(2, channels)
        distinct = () if key[0] else tuple(sorted(set(map(tuple, pair.tolist()))))
        outline = Profile._make([*map(bool, profile[:-1]), profile[-1]])
        found.append(Facts(distinct, outline, bool(clear), bool(partly_clear), bool(is_bands)))
    return found, which


def _profiles(form: Form, census: Census) -> Array:
    """(files, fields of `Profile`)."""
    colours = 3 if form.is_colour else 1
    lowest, highest = (
        census.lowest[:, :colours].min(axis=1),
        census.highest[:, :colours].max(axis=1),
    )
    # One product sums the pixels of each zone, and another the values that occur in it.
    zones = _zones(form)
    counts = census.histogram.astype(np.float32)
    pixels, values = counts @ zones, np.minimum(counts, 1, out=counts) @ zones
    total, strong, middle, large = range(4)
    stray = (highest == 255) & ~census.coloured & (values[:, large] == 0)
    scale = np.zeros(len(highest), np.uint8)
    if not states_scale(form):
        scale[(lowest >= 0) & (highest <= 255)] = 255
        scale[(lowest >= 0) & (highest < 2)] = 1
    return np.column_stack(
        [
            values[:, total] > FEW_LEVELS,
            values[:, strong] > 0,
            2 * pixels[:, middle] > pixels[:, total],
            highest < SMALL,
            stray,
            scale,
        ]
    )


@lru_cache
def _zones(form: Form) -> Array:
    """(256, 4): which bins count at all, as strong, as middle tones, and as large labels."""
    bins = np.arange(256)
    share = bins / 255
    if form.palette:
        share = form.entries()[:256, :3].max(axis=1) / 255
    elif form.white and states_scale(form):
        share = bins * (257 if form.dtype == "uint16" else 1) / form.white
    zones = [bins >= 0, share > 3 / 4, abs(share - 1 / 2) < 3 / 8, (bins >= SMALL) & (bins < 255)]
    return np.column_stack(zones).astype(np.float32)


def _transparency(form: Form, census: Census) -> Array:
    """(files, 3): `clear`, `partly_clear` and `is_bands`."""
    lowest, highest = census.lowest, census.highest
    if form.opacity:
        used = census.histogram > 0
        np.put_along_axis(used, census.tones[..., 0].astype(np.intp), True, axis=1)
        entries = form.entries().T
        lowest = np.where(used[:, None], entries, np.uint8(255)).min(axis=2)
        highest = np.where(used[:, None], entries, np.uint8(0)).max(axis=2)
    varies = lowest != highest
    has_zero = lowest[:, -1] == 0
    clear = has_zero | (varies[:, -1] & ~varies[:, :-1].any(axis=1))
    is_bands = (highest <= 1).all(axis=1) & ((form.white or 1) > 1)
    return np.column_stack([clear, has_zero & varies[:, -1], is_bands])


def states_scale(form: Form) -> bool:
    """Whether the type says what full scale is. Floats and wide integers leave it to the values."""
    return form.dtype in ("uint8", "uint16")
