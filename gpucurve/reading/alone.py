"""Temporary."""

import zlib

from gpucurve.formats.picture import Picture
from gpucurve.reading.evidence import facts_of_picture, look_at
from gpucurve.reading.masks import FolderReading, Mask, is_given, mask_from_census
from gpucurve.reading.options import ReadingOptions


def read_alone(picture: Picture, options: ReadingOptions) -> Mask:
    """The mask of a file that is a folder of one."""
    census, facts = facts_of_picture(picture)
    sample = [] if is_given(options) else [look_at(picture, census, facts, options)]
    return mask_from_census(picture, census, facts, FolderReading.of(sample, options))


def digest_of(reading: FolderReading) -> int:
    """The same on every machine for the same reading."""
    return zlib.crc32(_in_order(list(reading.conventions.items())).encode())


def _in_order(value: object) -> str:
    if isinstance(value, list | frozenset):
        return "{" + ",".join(sorted(map(_in_order, value))) + "}"
    if isinstance(value, tuple):
        return "(" + ",".join(map(_in_order, value)) + ")"
    return repr(value)
