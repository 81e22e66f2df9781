"""An output that is a folder of slices. Slices of two runs must never pass for one volume."""

import os
import shutil
from collections.abc import Callable, Collection, Mapping

from gpucurve.core.errors import ImageError
from gpucurve.files.atomic import discard, make_folder, temporary_for, write_whole
from gpucurve.files.existing import inspect
from gpucurve.formats.input_files import read_start
from gpucurve.formats.names import is_image_name
from gpucurve.formats.opening import open_image
from gpucurve.formats.slice_names import are_numbered

# Stands in for the first slice while the others are replaced, so that no reader takes the folder.
UNFINISHED = b"gpucurve was stopped while it replaced these slices. Run it again.\n"


def write_slices(
    folder: str,
    slices: Mapping[str, bytes],
    kind: str,
    run_id: str,
    before_replacing: Callable[[str], None],
) -> None:
    """Write each slice under its name, and remove an earlier run's. Other files stay.

    `before_replacing` may raise for a file that is in the way, and then nothing has changed.
    """
    stale = stale_slices(folder, slices, kind)
    for path in (*(os.path.join(folder, name) for name in slices), *stale):
        if os.path.lexists(path) and not _is_unfinished(path):
            before_replacing(path)

    # A run that is stopped while it writes leaves the folder as it was.
    waiting = temporary_for(folder, run_id)
    try:
        # Made only once, so that the writing fails if a stopped run's parent has cleared it.
        make_folder(waiting)
        for name, data in slices.items():
            with open(os.path.join(waiting, name), "wb") as file:
                file.write(data)
        if not os.path.lexists(folder):
            try:
                os.rename(waiting, folder)
                return
            except OSError:
                # Another input's output may have made the folder just now.
                if not os.path.isdir(folder):
                    raise
        first, *others = slices
        write_whole(os.path.join(folder, first), UNFINISHED, run_id)
        for name in others:
            shutil.move(os.path.join(waiting, name), os.path.join(folder, name))
        for path in stale:
            os.unlink(path)
        shutil.move(os.path.join(waiting, first), os.path.join(folder, first))
    finally:
        discard(waiting)


def stale_slices(folder: str, names: Collection[str], kind: str) -> list[str]:
    """An earlier run's slices that are not among `names`. Raises if another file looks like one."""
    stale = []
    for name in sorted(os.listdir(folder)) if os.path.lexists(folder) else ():
        path = os.path.join(folder, name)
        if name in names or not is_image_name(name):
            continue
        if _is_unfinished(path) or _is_own_slice(path, kind):
            stale.append(path)
        elif are_numbered([name, next(iter(names))]):
            raise ImageError(
                "its output folder holds {name}, which would pass for a slice",
                "move it away",
                name=name,
            )
    return stale


def _is_unfinished(path: str) -> bool:
    return os.path.isfile(path) and read_start(path, len(UNFINISHED) + 1) == UNFINISHED


def _is_own_slice(path: str, kind: str) -> bool:
    """One page of a deeper volume. A stack or an image is another input's output."""
    if inspect(path, kind).facts.get("depth", 1) == 1:
        return False
    with open_image(path) as file:
        return file.pages == 1
