"""BMP, GIF and JPEG, through Pillow."""

import threading
from collections.abc import Callable

import numpy as np
from PIL import BmpImagePlugin, GifImagePlugin, Image, JpegImagePlugin

from gpucurve.errors import ImageError, library_errors
from gpucurve.formats.opening import ImageFile
from gpucurve.formats.picture import Picture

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
                self._image = _READERS[format_name](path)
            except (SyntaxError, OSError) as error:
                raise ImageError(f"not an image, or a damaged one ({error})") from error
            self.pages = getattr(self._image, "n_frames", 1)
        self.width, self.height = self._image.size
        self.pixel_bits = 8 * len(self._image.getbands())

    def picture(self, page: int = 0) -> Picture:
        with self._lock, library_errors():
            image = self._image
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
        alpha = None if key is None or samples.ndim == 3 else (samples != key) * np.uint8(255)
        palette = None
        if image.mode == "P":
            colours = bytes(image.getpalette() or ())
            palette = np.frombuffer(colours.ljust(768, b"\0"), np.uint8).reshape(256, 3)
        return Picture(samples, 255, alpha, palette, lossy)

    def close(self) -> None:
        self._image.close()
