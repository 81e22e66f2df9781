"""BMP, GIF and JPEG, through Pillow."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from imagecodecs import deflate_crc32
from PIL import BmpImagePlugin, GifImagePlugin, Image, ImagePalette, JpegImagePlugin

from gpucurve.core.errors import ImageError, library_errors
from gpucurve.formats.input_files import read_start
from gpucurve.formats.marks import how_to_read, mark_after
from gpucurve.formats.picture import Picture
from gpucurve.formats.volume import ImageFile

# These classes skip `Image.open`'s size limit, in whose place stands --max-pixels.
_READERS: dict[str, Callable[[str], Image.Image]] = {
    "BMP": BmpImagePlugin.BmpImageFile,
    "GIF": GifImagePlugin.GifImageFile,
    "JPEG": JpegImagePlugin.JpegImageFile,
}


class PillowFile(ImageFile):
    def __init__(self, path: str, format_name: str) -> None:
        self.path, self._lock = path, threading.Lock()
        with library_errors():
            try:
                self.file = _READERS[format_name](path)
            except (SyntaxError, OSError) as error:
                raise ImageError("not an image, or a damaged one") from error
            self.pages = getattr(self.file, "n_frames", 1)
            if format_name == "BMP":
                _keep_indices(self.file)
                self.mark = mark_after(path, int.from_bytes(read_start(path, 6)[2:], "little"))
        self.set_size(self.file.height, self.file.width, 8 * len(self.file.getbands()))

    def picture(self, page: int = 0) -> Picture:
        picture = self._decoded(page)
        own, read_as = how_to_read(
            self.mark, lambda stated: stated == deflate_crc32(picture.samples.tobytes())
        )
        return replace(picture, own=own, read_as=read_as)

    def _decoded(self, page: int) -> Picture:
        with self._lock, library_errors("its pixels do not decode"):
            image = self.file
            image.seek(page)
            image.load()
            lossy, key = image.format == "JPEG", image.info.get("transparency")
            if image.mode not in ("1", "L", "P", "RGB", "RGBA"):
                image = image.convert("RGB")
            samples = np.asarray(image)

        if image.mode == "1":
            return Picture(samples.view(np.uint8) >> 7, 1)
        if image.mode == "RGBA":
            return Picture(samples[..., :3], 255, samples[..., 3])
        if image.mode == "P":
            opacity = b"" if key is None else b"\xff" * key + b"\0"
            picture = Picture.indexed(samples, bytes(image.getpalette() or ()), opacity)
            if image.format == "GIF" and _has_packed_labels(picture):
                return Picture(picture.brightness, 255, picture.alpha)
            return picture
        alpha = None if key is None or samples.ndim == 3 else (samples != key) * np.uint8(255)
        return Picture(samples, 255, alpha, lossy=lossy)


def _has_packed_labels(picture: Picture) -> bool:
    """A GIF stores greys as a palette of those in use. Ones too dark to see are the labels."""
    entries = picture.form.entries()[:, :3]
    between = entries[(entries > 0) & (entries < 255)]
    return bool((entries == entries[:, :1]).all() and len(between) and between.max() < 64)


def _keep_indices(image: Any) -> None:
    """Pillow takes any BMP whose palette is black and white for 1-bit, whatever its depth."""
    image.fp.seek(14)
    header = image.fp.read(16)
    # The oldest header has 12 bytes, and keeps its depth earlier.
    depth = header[10] if header[0] == 12 else header[14]
    if image.mode == "1" and depth > 1:
        tile = image.tile[0]
        image._mode = "P"
        image.palette = ImagePalette.raw("RGB", b"\0\0\0\xff\xff\xff")
        image.tile = [tile._replace(args=("P;4" if depth == 4 else "P", *tile.args[1:]))]
