"""For --resume: whether an earlier output holds what has just been computed again."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from gpucurve.core.errors import ImageError
from gpucurve.files.atomic import discard, temporary_for
from gpucurve.formats.items import open_item
from gpucurve.formats.picture import Picture
from gpucurve.formats.volume import Volume
from gpucurve.reading import rules
from gpucurve.reading.folder import FolderReading
from gpucurve.reading.images import read_picture_by
from gpucurve.reading.options import ReadingOptions
from gpucurve.reading.volumes import reading_of_volume

_ATTRIBUTE = "user.gpucurve"
_COMPARED_BYTES = 2**22


def holds(path: str, data: bytes, ndim: int, run_id: str) -> bool:
    """Whether the file has the values, geometry and reading of `data`, however it is stored."""
    temporary = temporary_for(path, run_id)
    try:
        with open(temporary, "wb") as file:
            file.write(data)
        with open_item(path, ndim) as old, open_item(temporary, ndim) as new:
            thickness = max(_COMPARED_BYTES // new.decoded_bytes, 1)
            pairs = zip(old.slabs(thickness), new.slabs(thickness), strict=False)
            if _header(old) != _header(new):
                return False
            are_marked_alike = True
            for one, other in pairs:
                if _content(one) != _content(other):
                    return False
                are_marked_alike &= one.form == other.form
        readings = zip(_as_read(path, ndim), _as_read(temporary, ndim), strict=True)
        return are_marked_alike or all(one == other for one, other in readings)
    except (ImageError, OSError):
        return False
    finally:
        discard(temporary)


def confirm(path: str, old: dict[str, Any], new: dict[str, Any]) -> None:
    """Record that the output with the `old` mark is right for the `new` one too.

    An extended attribute leaves its bytes and its date alone. Without one, it is compared again.
    """
    if sys.platform == "linux" and old:
        with suppress(OSError):
            os.setxattr(path, _ATTRIBUTE, json.dumps([old, new]).encode())


def confirmed(path: str, facts: dict[str, Any]) -> dict[str, Any]:
    """What `confirm` recorded for a mark with these facts, if anything."""
    if sys.platform == "linux" and facts:
        with suppress(OSError, ValueError, TypeError):
            old, new = json.loads(os.getxattr(path, _ATTRIBUTE))
            return dict(new) if old == facts else {}
    return {}


def _as_read(path: str, ndim: int) -> Iterator[object]:
    """What a later command makes of the file, which its mark has a say in."""
    with open_item(path, ndim) as volume:
        slices = list(volume.slabs(1))
    for options in (ReadingOptions(), ReadingOptions(per_label=True)):
        if ndim == 3:
            reading = reading_of_volume(slices, options)
        else:
            reading, _ = read_picture_by(slices[0], FolderReading(options, {}))
        yield reading.rule.name, reading.is_label_map
        for picture in slices:
            yield [each and each.words.tobytes() for each in rules.apply(reading.rule, picture)]


def _header(volume: Volume) -> tuple[Any, ...]:
    layout = volume.layout
    return layout.format, layout.shape, layout.geometry, layout.qform, layout.segments


def _content(picture: Picture) -> tuple[Any, ...]:
    alpha = None if picture.alpha is None else picture.alpha.tobytes()
    return picture.form._replace(own=False, read_as=""), picture.samples.tobytes(), alpha
