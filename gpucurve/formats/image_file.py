"""An open image, whose size is known before it is decoded."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gpucurve.core.errors import ImageError
from gpucurve.formats.calibration import TiffHeader
from gpucurve.formats.picture import Picture
from gpucurve.formats.volume import PLAIN_IMAGE, Selection, Volume

FOR_A_VOLUME = "for a volume pass --3d, or use `gpucurve volume` where there is no such option"


class ImageFile(Volume):
    """As a volume, it is its first page."""

    pages = 1
    # Only a TIFF has one. Another format's resolution is a size for printing.
    header: TiffHeader | None = None
    # Which of red, green and blue to read alone.
    colour: int | None = None

    def set_size(self, height: int, width: int, pixel_bits: int) -> None:
        self.height, self.width = height, width
        self.decoded_bytes = width * height * max(pixel_bits // 8, 1)
        self.layout = PLAIN_IMAGE._replace(shape=(1, height, width))

    @abstractmethod
    def picture(self, page: int = 0) -> Picture: ...

    def slabs(self, thickness: int, threads: int = 1) -> Iterator[Picture]:
        yield self.slice_at(0)

    def slice_at(self, index: int) -> Picture:
        picture = self.picture()
        if self.colour is None:
            return picture
        planes = np.atleast_3d(picture.samples)
        plane = planes[..., Selection(self.colour).indices({"C": planes.shape[2]})["C"]]
        return replace(picture, samples=np.ascontiguousarray(plane))


def several_pages(count: int) -> ImageError:
    return ImageError(
        "has {count} pages", f"save each as a file, or {FOR_A_VOLUME}", "--3d", count=count
    )
