"""Open an image by its content, whatever its name says, and learn its size before decoding."""

import os

from gpucurve.core.errors import ImageError
from gpucurve.formats import png_format
from gpucurve.formats.input_files import read_start
from gpucurve.formats.names import is_volume_name
from gpucurve.formats.png import PngFile
from gpucurve.formats.volume import FOR_A_VOLUME, ImageFile

DEFAULT_MAX_PIXELS = 2**31
_SIGNATURES = {
    "PNG": (png_format.SIGNATURE,),
    "TIFF": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "JPEG": (b"\xff\xd8\xff",),
    "GIF": (b"GIF87a", b"GIF89a"),
    "BMP": (b"BM",),
}


def format_of(start: bytes) -> str | None:
    for name, signatures in _SIGNATURES.items():
        if start.startswith(signatures):
            return name
    return None


def refuse_placeholder(start: bytes, wanted: str) -> None:
    if not start:
        raise ImageError(f"not {wanted} (empty)")
    if start.startswith(b"version https://git-lfs"):
        raise ImageError(f"not {wanted}, but a Git LFS pointer to one", "run `git lfs pull`")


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
    refuse_placeholder(start, "an image")
    remedy = FOR_A_VOLUME if is_volume_name(os.path.basename(path)) else ""
    raise ImageError("not an image (PNG, TIFF, BMP, GIF or JPEG)", remedy)


def require_size(height: int, width: int, max_pixels: int, what: str = "") -> None:
    if width * height > max_pixels:
        raise ImageError(
            what + "{width}×{height} is over the limit of {limit} pixels",
            "raise --max-pixels to read it",
            "--max-pixels",
            width=width,
            height=height,
            limit=max_pixels,
        )
