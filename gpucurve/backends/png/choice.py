"""Which PNG codec goes with a backend."""

from gpucurve.backends.cpu import CpuBackend
from gpucurve.backends.png.codec import PngCodec
from gpucurve.core.backend import Backend


def codec_of(backend: Backend) -> PngCodec:
    """A new codec on the backend's device. The CPU's loads Numba.

    >>> type(codec_of(CpuBackend())).__name__
    'CpuPngCodec'
    """
    if isinstance(backend, CpuBackend):
        from gpucurve.backends.png.cpu import CpuPngCodec

        return CpuPngCodec()
    from gpucurve.backends.cuda import CudaBackend
    from gpucurve.backends.png.cuda import CudaPngCodec

    assert isinstance(backend, CudaBackend)
    return CudaPngCodec(backend.device)
