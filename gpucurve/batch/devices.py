"""A backend together with its PNG codec."""

from functools import cached_property
from typing import TYPE_CHECKING

from gpucurve.core.backend import Backend
from gpucurve.core.bits import Bits

if TYPE_CHECKING:
    from gpucurve.backends.png.codec import PngCodec


class Device:
    """For one thread, as the codec keeps buffers."""

    def __init__(self, backend: Backend, has_codec: bool = True) -> None:
        # The CPU's codec needs Numba, which a small job does not load.
        self.backend, self.has_codec = backend, has_codec

    @cached_property
    def codec(self) -> "PngCodec":
        from gpucurve.backends.png.choice import codec_of

        return codec_of(self.backend)

    def upload(self, masks: Bits) -> Bits:
        return Bits(self.backend.upload(masks.words), masks.width)

    def download(self, masks: Bits) -> Bits:
        return Bits(self.backend.download(masks.words), masks.width)
