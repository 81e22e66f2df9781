"""A folder whose images are the slices."""

import os
from typing import NamedTuple

from gpucurve.core.compiling import repays_numba
from gpucurve.core.errors import ImageError
from gpucurve.formats.calibration import TiffHeader
from gpucurve.formats.geometry import Geometry
from gpucurve.formats.opening import ImageFile, open_image, require_size
from gpucurve.formats.picture import Picture
from gpucurve.formats.slice_names import in_sequence
from gpucurve.formats.volumes.slices import Slices
from gpucurve.formats.volumes.volume import Layout

# About what our PNG loops save over Pillow's.
SECONDS_SAVED_PER_BYTE = 2.5e-9


class FolderHeader(NamedTuple):
    names: list[str]
    tiff: TiffHeader | None


class SliceFolder(Slices):
    def __init__(self, path: str, images: list[str], max_pixels: int, use_numba: bool | None):
        self._names, odd = in_sequence(images)
        self.paths = [os.path.join(path, name) for name in self._names]
        self._max_pixels, self._use_numba = max_pixels, False
        if odd:
            self.notes = (f"{odd} is not named like the slices, and is left out",)
        with self._naming(0), self._open(0) as first:
            header = first.header
        shape = (len(self._names), first.height, first.width)
        geometry = header.geometry(3) if header else Geometry()
        self.layout = Layout("slices", shape, geometry, FolderHeader(self._names, header))
        self.decoded_bytes = first.decoded_bytes
        if use_numba is None:
            use_numba = repays_numba(shape[0] * self.decoded_bytes * SECONDS_SAVED_PER_BYTE)
        self._use_numba = use_numba
        self._learn_form()

    def _open(self, index: int) -> ImageFile:
        file = open_image(self.paths[index], self._use_numba)
        try:
            require_size(file.height, file.width, self._max_pixels)
            if file.pages > 1:
                raise ImageError(
                    "has {count} pages", "move it away from the slices", count=file.pages
                )
        except ImageError:
            file.close()
            raise
        return file

    def _decode(self, index: int) -> Picture:
        with self._open(index) as file:
            return file.picture()

    def _name(self, index: int) -> str:
        return f"slice {self._names[index]}"
