"""An open image, whose size is known before it is decoded."""

import hashlib
from abc import ABC, abstractmethod
from typing import Self

from gpucurve.core.errors import ImageError
from gpucurve.formats.calibration import TiffHeader
from gpucurve.formats.picture import Picture

FOR_A_VOLUME = "for a volume pass --3d, or use `gpucurve volume` where there is no such option"


class ImageFile(ABC):
    path: str
    width: int
    height: int
    pixel_bits: int
    pages = 1
    # Only a TIFF has one. Another format's resolution is a size for printing.
    header: TiffHeader | None = None

    @abstractmethod
    def picture(self, page: int = 0) -> Picture: ...

    @property
    def decoded_bytes(self) -> int:
        return self.width * self.height * max(self.pixel_bits // 8, 1)

    def digest(self) -> str:
        with open(self.path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def close(self) -> None:  # noqa: B027
        """Most kinds hold nothing open."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def several_pages(count: int) -> ImageError:
    return ImageError(
        "has {count} pages", f"save each as a file, or {FOR_A_VOLUME}", "--3d", count=count
    )
