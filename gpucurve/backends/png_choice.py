"""Which PNG codec goes with a backend."""

from gpucurve.backends.png_codec import PngCodec
from gpucurve.backends.protocol import Backend


def codec_of(backend: Backend) -> PngCodec:
    """A new codec on the backend's device. The CPU's loads Numba.

    >>> from gpucurve.backends.cpu import CpuBackend
    >>> type(codec_of(CpuBackend())).__name__
    'CpuPngCodec'
    """
    from gpucurve.backends.cuda import CudaBackend

    if isinstance(backend, CudaBackend):
        from gpucurve.backends.cuda.png import CudaPngCodec

        return CudaPngCodec(backend.device)
    from gpucurve.backends.cpu.png import CpuPngCodec

    return CpuPngCodec()
