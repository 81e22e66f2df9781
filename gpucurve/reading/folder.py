"""Choose one reading for the files of a folder, from a sample of them."""

import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from gpucurve.core.errors import ImageError
from gpucurve.formats.picture import Form, Picture
from gpucurve.reading.convention import Convention, convention_of
from gpucurve.reading.evidence import Evidence, look_at, shows_hues
from gpucurve.reading.kinds import Kind
from gpucurve.reading.options import ReadingOptions
from gpucurve.reading.rules import BLACK, palette_style

# The sample grows until this many files are not blank, so a small folder is looked at whole.
SMALL_FOLDER = 24
# It stops sooner if all so far are plain, as the rest of the sample could not outvote them.
ENOUGH_PLAIN = 8
# Most tiles of a sparse data set are blank.
MOST_SAMPLED = 480
# Of huge scans, three that are not blank will do.
ENOUGH_PIXELS, FEWEST_SAMPLED = 2**28, 3
# Raise it when the same file and options come to give another output. --resume then makes each
# output again, and keeps the old one only if it is the same.
EDITION = 3
# Steps of this size never keep to one column of a grid of tiles.
_GOLDEN_RATIO = (5**0.5 - 1) / 2


class Colouring(NamedTuple):
    """The colours of a folder's sample, by which its labels are matched with another folder's."""

    # Whether its label maps show any colour that is no grey. None if there was no sample.
    has_hues: bool | None = None
    # Each colour that its palettes show, with each index that it has there.
    indices: frozenset[tuple[bytes, int]] = frozenset()


class FolderReading(NamedTuple):
    """How the files of one folder are read. It is small, and can be pickled."""

    options: ReadingOptions
    # One for each way of storing that the sample showed. Any other file is read alone.
    conventions: dict[Form, Convention]
    colouring: Colouring = Colouring()

    def convention(self, form: Form) -> Convention | None:
        return self.conventions.get(_storage_of(form))

    @property
    def holds_label_maps(self) -> bool:
        """Files that get a question have no labels to show, and do not count."""
        return any(each.is_label_map and not each.question for each in self.conventions.values())


def choose_reading(
    paths: Sequence[str], options: ReadingOptions, read: Callable[[str], Picture]
) -> FolderReading:
    """The reading of these files of one folder, in any order. Faulty files are left out."""
    groups: dict[Form, list[Evidence]] = {}
    if not options.name_the_values:
        for each in _sample(sorted(paths), options, read):
            groups.setdefault(_storage_of(each.form), []).append(each)
    conventions = {form: convention_of(group, options) for form, group in groups.items()}
    sample = [each for group in groups.values() for each in group]
    reading = FolderReading(options, conventions)
    has_hues = reading.holds_label_maps and any(each.has_hues for each in sample)
    return reading._replace(colouring=Colouring(has_hues, frozenset(_indices_of_colours(sample))))


def _indices_of_colours(sample: Sequence[Evidence]) -> Iterator[tuple[bytes, int]]:
    for each in sample:
        palette, count = each.form.palette, int(each.reach[1]) + 1 if each.form.palette else 0
        # Of entries with one colour, the first counts. Black is the background wherever it is.
        indices = {palette[3 * at : 3 * at + 3]: at for at in reversed(range(count))}
        indices.pop(bytes(BLACK), None)
        yield from indices.items()


def digest_of(reading: FolderReading) -> int:
    """The same on every machine for the same reading."""
    return zlib.crc32("".join(sorted(map(repr, reading.conventions.items()))).encode(), EDITION)


@lru_cache
def _storage_of(form: Form) -> Form:
    """What files must share to be stored alike. Their palettes may differ."""
    palette = (palette_style(form) or "palette").encode() if form.palette else b""
    return form._replace(palette=palette, opacity=b"", nodata=None)


def _sample(
    paths: Sequence[str], options: ReadingOptions, read: Callable[[str], Picture]
) -> Iterator[Evidence]:
    shapes, pixels, are_plain = 0, 0, len(paths) > SMALL_FOLDER
    for index in _spread_order(len(paths)):
        try:
            picture = read(paths[index])
            evidence = look_at(picture, options)
        except (ImageError, OSError, MemoryError):
            continue
        evidence.name = os.path.basename(paths[index])
        evidence.has_hues = shows_hues(picture)
        pixels += picture.samples.size
        del picture
        if evidence.is_all_void:
            # It would pass for black, and so for the background that the others may lack.
            continue
        yield evidence
        if evidence.kind is not Kind.BLANK:
            shapes += 1
            are_plain = are_plain and _is_plain(evidence)
        wanted = ENOUGH_PLAIN if are_plain else SMALL_FOLDER
        if shapes >= (FEWEST_SAMPLED if pixels > ENOUGH_PIXELS else wanted):
            return


def _is_plain(evidence: Evidence) -> bool:
    """White on mostly black. Not 0 and 1 in a byte, which may be the first of several labels."""
    ends = evidence.darkest, evidence.brightest
    is_black_and_white = ends == (BLACK, (evidence.form.white,) * 3)
    return evidence.kind is Kind.TWO_VALUES and is_black_and_white and evidence.white < 1 / 2


def _spread_order(count: int) -> list[int]:
    """An order in which to sample files, so that they are evenly spread wherever it stops."""
    steps = range(min(MOST_SAMPLED, 3 * count))
    spread = [int(count * ((1 / 2 + step * _GOLDEN_RATIO) % 1)) for step in steps]
    return list(dict.fromkeys([*spread, *range(min(count, MOST_SAMPLED))]))[:MOST_SAMPLED]
