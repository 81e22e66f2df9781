"""The little that only CuPy can do: allocate, copy, compile and launch."""

import hashlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike

from gpucurve.core.arrays import Array

_PACKAGE = Path(__file__).parents[2]
# Inside the package when installed, and beside it in a checkout.
KERNELS = _PACKAGE / "kernels" if (_PACKAGE / "kernels").is_dir() else _PACKAGE.parent / "kernels"
# Pinned memory spares the driver a second copy. But CuPy rounds it up to a power of two and keeps
# it, and it cannot be swapped out. So larger arrays go without.
LEAST_PINNED_BYTES, MOST_PINNED_BYTES = 2**16, 2**27


class Launcher(Protocol):
    name: str
    xp: Any

    def empty(self, shape: int | tuple[int, ...], dtype: DTypeLike) -> Array: ...

    def upload(self, array: Array) -> Array: ...

    def download(self, array: Array) -> Array: ...

    def launch(
        self, source: str, kernel: str, blocks: int, threads: int, *args: Array | int
    ) -> None:
        """Start `kernel` of kernels/`source`.cu. Arrays are C-contiguous, and ints pass as i64."""


class CupyDevice:
    """One GPU, on CuPy's current stream. It must be the current device while in use."""

    def __init__(self, device_id: int) -> None:
        import cupy

        self.xp = cupy
        properties = cupy.cuda.runtime.getDeviceProperties(device_id)
        self.name: str = properties["name"].decode()

    def empty(self, shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
        array: Array = self.xp.empty(shape, dtype)
        return array

    def upload(self, array: Array) -> Array:
        if isinstance(array, np.ndarray) and array.nbytes > MOST_PINNED_BYTES:
            # `asarray` would pin a copy.
            large = self.xp.empty(array.shape, array.dtype.newbyteorder("="))
            large.set(np.ascontiguousarray(array, large.dtype))
            array = large
        on_device: Array = self.xp.asarray(array, order="C")
        return on_device

    def download(self, array: Array) -> Array:
        import cupyx

        pinned = None
        if LEAST_PINNED_BYTES < array.nbytes <= MOST_PINNED_BYTES:
            # A host that has none left raises this, and not MemoryError.
            with suppress(self.xp.cuda.runtime.CUDARuntimeError):
                pinned = cupyx.empty_pinned(array.shape, array.dtype)
        on_host: Array = self.xp.asnumpy(array, out=pinned)
        return on_host

    def launch(
        self, source: str, kernel: str, blocks: int, threads: int, *args: Array | int
    ) -> None:
        _kernel(source, kernel)((blocks,), (threads,), args)


@cache
def _kernel(source: str, name: str) -> Any:
    import cupy

    # CuPy's disk cache does not see included files, so their hash goes into the options.
    headers = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(KERNELS.glob("*.cuh"))))
    options = ("--std=c++17", f"-I{KERNELS}", f"-DHEADERS_HASH={headers.hexdigest()}")
    return cupy.RawKernel((KERNELS / f"{source}.cu").read_text("utf-8"), name, options)
