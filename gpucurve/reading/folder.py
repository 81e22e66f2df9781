"""Choose one reading for the files of a folder, from a sample of them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpucurve.errors import ImageError
from gpucurve.formats.opening import read_picture
from gpucurve.formats.picture import Picture
from gpucurve.pixels import Census
from gpucurve.reading.census import Facts
from gpucurve.reading.evidence import Evidence, facts_of_picture, look_at
from gpucurve.reading.kinds import Kind
from gpucurve.reading.masks import FolderReading as FolderReading
from gpucurve.reading.masks import Mask, is_given, mask_from_census
from gpucurve.reading.options import ReadingOptions

# The sample grows until this many files are not blank, so a small folder is looked at whole.
SMALL_FOLDER = 24
# Most tiles of a sparse data set are blank.
MOST_SAMPLED = 480
# Of huge scans, three that are not blank will do.
ENOUGH_PIXELS, FEWEST_SAMPLED = 2**28, 3
# `read_folder` decodes again what does not fit in this.
KEPT_BYTES = 2**27
_GOLDEN_RATIO = (5**0.5 - 1) / 2
_FAULTS = (ImageError, OSError, MemoryError)


class _Decoded(NamedTuple):
    picture: Picture
    census: Census
    facts: Facts


def choose_reading(
    paths: Sequence[str], options: ReadingOptions, max_pixels: int, use_numba: bool
) -> FolderReading:
    """The reading of these files of one folder, in any order. Faulty files are left out."""
    sample = [evidence for _, _, evidence in _sample(paths, options, max_pixels, use_numba)]
    return FolderReading.of(sample, options)


def read_folder(
    paths: Sequence[str], options: ReadingOptions, max_pixels: int, use_numba: bool
) -> Iterator[Mask | Exception]:
    """Each file's mask or error, in order, under the reading that `choose_reading` gives.

    Sampled files are decoded only once, as far as `KEPT_BYTES` holds them.
    """
    sample, kept, room = [], {}, KEPT_BYTES
    for path, decoded, evidence in _sample(paths, options, max_pixels, use_numba):
        sample.append(evidence)
        room -= decoded.picture.samples.nbytes
        if room >= 0 or len(paths) == 1:
            kept[path] = decoded, evidence
        del decoded
    reading = FolderReading.of(sample, options)
    for path in paths:
        result: Mask | Exception
        try:
            if path in kept:
                result = mask_from_census(*kept[path][0], reading, kept.pop(path)[1])
            else:
                result = mask_from_census(*_decode(path, max_pixels, use_numba), reading)
        except _FAULTS as error:
            result = error
        yield result


def spread_order(count: int) -> list[int]:
    """Indices of which any first few are evenly spaced, and in step with no row of tiles."""
    steps = range(min(MOST_SAMPLED, 3 * count))
    spread = [int(count * ((1 / 2 + step * _GOLDEN_RATIO) % 1)) for step in steps]
    return list(dict.fromkeys([*spread, *range(min(count, MOST_SAMPLED))]))[:MOST_SAMPLED]


def _sample(
    paths: Sequence[str], options: ReadingOptions, max_pixels: int, use_numba: bool
) -> Iterator[tuple[str, _Decoded, Evidence]]:
    if is_given(options):
        return
    paths, shapes, pixels = sorted(paths), 0, 0
    for index in spread_order(len(paths)):
        try:
            decoded = _decode(paths[index], max_pixels, use_numba)
            evidence = look_at(*decoded, options)
        except _FAULTS:
            continue
        pixels += decoded.picture.samples.size
        yield paths[index], decoded, evidence
        del decoded
        if evidence.kind is not Kind.BLANK:
            shapes += 1
        if shapes == SMALL_FOLDER or (shapes >= FEWEST_SAMPLED and pixels > ENOUGH_PIXELS):
            return


def _decode(path: str, max_pixels: int, use_numba: bool) -> _Decoded:
    picture = read_picture(path, max_pixels, use_numba)
    return _Decoded(picture, *facts_of_picture(picture))
