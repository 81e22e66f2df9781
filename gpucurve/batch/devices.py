"""A backend together with its PNG codec."""

from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from gpucurve.core.arrays import Array
from gpucurve.core.backend import Backend
from gpucurve.core.bits import Bits

if TYPE_CHECKING:
    from gpucurve.backends.png.codec import PngCodec

Pixels = TypeVar("Pixels", Bits, Array)


class Device:
    """For one thread, as the codec keeps buffers."""

    def __init__(self, backend: Backend, has_codec: bool = True) -> None:
        # The CPU's codec needs Numba, which a small job does not load.
        self.backend, self.has_codec = backend, has_codec

    @cached_property
    def codec(self) -> "PngCodec":
        from gpucurve.backends.png.choice import codec_of

        return codec_of(self.backend)

    def upload(self, pixels: Pixels) -> Pixels:
        if isinstance(pixels, Bits):
            return Bits(self.backend.upload(pixels.words), pixels.width)
        return self.backend.upload(pixels)

    def download(self, pixels: Pixels) -> Pixels:
        if isinstance(pixels, Bits):
            return Bits(self.backend.download(pixels.words), pixels.width)
        return self.backend.download(pixels)
