"""Open an image by its content, whatever its name says, and learn its size before decoding."""

import hashlib
import os
from abc import ABC, abstractmethod
from typing import Self

from gpucurve.errors import ImageError
from gpucurve.formats import png, png_format
from gpucurve.formats.picture import Picture, TwoTone

DEFAULT_MAX_PIXELS = 2**31
_FIRST_READ = 2**16
# Without the second flag, opening a named pipe would wait for ever.
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
_SIGNATURES = {
    "PNG": (png_format.SIGNATURE,),
    "TIFF": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "JPEG": (b"\xff\xd8\xff",),
    "GIF": (b"GIF87a", b"GIF89a"),
    "BMP": (b"BM",),
}


class ImageFile(ABC):
    path: str
    width: int
    height: int
    pixel_bits: int
    pages = 1

    @abstractmethod
    def picture(self, page: int = 0) -> Picture: ...

    def packed_if_possible(self, page: int = 0) -> Picture | TwoTone:
        return self.picture(page)

    @property
    def decoded_bytes(self) -> int:
        return self.width * self.height * max(self.pixel_bits // 8, 1)

    def digest(self) -> str:
        with open(self.path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def require_slices(self) -> None:  # noqa: B027
        """Raise unless the pages are the slices of one volume."""

    def close(self) -> None:  # noqa: B027
        """Most kinds hold nothing open."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


class PngFile(ImageFile):
    def __init__(self, path: str, start: bytes, compiled: bool) -> None:
        self.path, self._data, self._compiled = path, start, compiled
        self._whole = len(start) < _FIRST_READ
        self._header = header = png_format.read_header(start)
        self.width, self.height, self.pixel_bits = header.width, header.height, header.pixel_bits

    def picture(self, page: int = 0) -> Picture:
        picture = self._decode(packed=False)
        assert isinstance(picture, Picture)
        return picture

    def packed_if_possible(self, page: int = 0) -> Picture | TwoTone:
        return self._decode(packed=True)

    def digest(self) -> str:
        return hashlib.sha256(self._read()).hexdigest()

    def _read(self) -> bytes:
        if not self._whole:
            with open(self.path, "rb", buffering=0) as file:
                data = file.read()
            if not data.startswith(self._data):
                raise ImageError("the file changed while it was read")
            self._data, self._whole = data, True
        return self._data

    def _decode(self, packed: bool) -> Picture | TwoTone:
        contents = png_format.read_contents(self._read())
        if contents.frames > 1:
            raise several_pages(contents.frames)
        return png.decode(self._data, self._header, contents, self._compiled, packed)


def read_start(path: str) -> bytes:
    descriptor = os.open(path, _READ_FLAGS)
    try:
        return os.read(descriptor, _FIRST_READ)
    finally:
        os.close(descriptor)


def format_of(start: bytes) -> str | None:
    for name, signatures in _SIGNATURES.items():
        if start.startswith(signatures):
            return name
    return None


def open_image(path: str, compiled: bool = False) -> ImageFile:
    """`compiled` reads PNG with the Numba loops, which repay their loading in large jobs."""
    start = read_start(path)
    name = format_of(start)
    if name == "PNG":
        return PngFile(path, start, compiled)
    if name == "TIFF":
        from gpucurve.formats.tiff import TiffFile

        return TiffFile(path)
    if name:
        from gpucurve.formats.other_formats import PillowFile

        return PillowFile(path, name)
    raise ImageError(
        "not an image (PNG, TIFF, BMP, GIF or JPEG)" if start else "not an image (empty)"
    )


def require_size(file: ImageFile, max_pixels: int) -> None:
    if file.width * file.height > max_pixels:
        raise ImageError(
            f"{file.width}×{file.height} is over the limit of {max_pixels} pixels; "
            "raise --max-pixels to read it"
        )


def require_one_image(file: ImageFile, max_pixels: int) -> None:
    require_size(file, max_pixels)
    if file.pages > 1:
        raise several_pages(file.pages)


def several_pages(count: int) -> ImageError:
    return ImageError(
        f"has {count} pages; save each as a file, or give a TIFF stack to `gpucurve volume`"
    )
