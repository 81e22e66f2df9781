"""An output that is a folder of slices. Slices of two runs must never pass for one volume."""

import os
import shutil
from collections.abc import Callable, Mapping

from gpucurve.core.errors import ImageError
from gpucurve.files.atomic import discard, make_folder, temporary_for
from gpucurve.files.existing import inspect
from gpucurve.formats.names import is_image_name
from gpucurve.formats.slice_names import are_numbered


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
    old = sorted(filter(is_image_name, os.listdir(folder))) if os.path.lexists(folder) else []
    stale = []
    for name in old:
        path = os.path.join(folder, name)
        if name in slices:
            before_replacing(path)
        elif inspect(path, kind).facts:
            stale.append(path)
        elif are_numbered([name, next(iter(slices))]):
            raise ImageError(
                "{name} in its output folder would pass for a slice", "move it away", name=name
            )

    # A run that is stopped while it writes leaves the folder as it was.
    waiting = temporary_for(folder, run_id)
    try:
        # Made only once, so that the writing fails if a stopped run's parent has cleared it.
        make_folder(waiting)
        for name, data in slices.items():
            with open(os.path.join(waiting, name), "wb") as file:
                file.write(data)
        if not os.path.lexists(folder):
            os.rename(waiting, folder)
            return
        for name in slices:
            shutil.move(os.path.join(waiting, name), os.path.join(folder, name))
        for path in stale:
            os.unlink(path)
    finally:
        discard(waiting)
