"""For --resume: whether an earlier output holds what has just been computed again."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from gpucurve.core.errors import ImageError
from gpucurve.files.atomic import discard, temporary_for
from gpucurve.formats.items import open_item
from gpucurve.formats.picture import Picture
from gpucurve.formats.volume import Volume

_ATTRIBUTE = "user.gpucurve"
_COMPARED_BYTES = 2**22


def holds(path: str, data: bytes, ndim: int, run_id: str) -> bool:
    """Whether the file has the values and the geometry of `data`, however each is compressed."""
    temporary = temporary_for(path, run_id)
    try:
        with open(temporary, "wb") as file:
            file.write(data)
        with open_item(path, ndim) as old, open_item(temporary, ndim) as new:
            thickness = max(_COMPARED_BYTES // new.decoded_bytes, 1)
            pairs = zip(old.slabs(thickness), new.slabs(thickness), strict=False)
            return _header(old) == _header(new) and all(
                _content(one) == _content(other) for one, other in pairs
            )
    except (ImageError, OSError):
        return False
    finally:
        discard(temporary)


def has_bytes(path: str, data: bytes) -> bool:
    with suppress(OSError):
        return os.path.getsize(path) == len(data) and Path(path).read_bytes() == data
    return False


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


def _header(volume: Volume) -> tuple[Any, ...]:
    layout = volume.layout
    return layout.format, layout.shape, layout.geometry, layout.qform, layout.segments


def _content(picture: Picture) -> tuple[Any, ...]:
    alpha = None if picture.alpha is None else picture.alpha.tobytes()
    return picture.form._replace(own=False, read_as=""), picture.samples.tobytes(), alpha
