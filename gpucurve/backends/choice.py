"""Which backend takes an array, and whether there is a GPU that works."""

from __future__ import annotations

import ctypes
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from typing import Any, Final

import numpy as np

from gpucurve.backends.cpu import CpuBackend
from gpucurve.core.arrays import Array
from gpucurve.core.backend import Backend

INSTALL_HINT = (
    "install gpucurve's extra cuda13, or cuda12 if the NVIDIA driver is older than 580 or the GPU "
    "older than Turing, as a V100 or a P100 is"
)
_DLPACK_CPU, _DLPACK_CUDA, _DLPACK_CUDA_MANAGED = 1, 2, 13

# Takes arrays in host memory.
host_backend: Final[Backend] = CpuBackend()


class NoGpuError(RuntimeError):
    """Says why CUDA cannot be used."""


def require_cupy() -> None:
    """The part of `open_gpu` that costs nothing."""
    if find_spec("cupy") is None:
        raise NoGpuError("CuPy is not installed")


def require_driver() -> None:
    """Quicker than `open_gpu`, for saying why a job that needs no GPU did not get one."""
    _driver()


def _driver() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError as error:
        raise NoGpuError("no NVIDIA driver is installed") from error


def open_gpu() -> Backend:
    """The backend of CuPy's current device, once a kernel has really run there."""
    require_cupy()
    try:
        with warnings.catch_warnings(action="ignore"):
            import cupy

            backend = _cuda_backend(cupy.cuda.Device().id)
            probe = backend.pack(backend.upload(np.array([[[1, 0, 7]]], np.uint8)))
            answer = backend.download(probe.words).item()
    except Exception as error:  # The driver, NVRTC and the loader each have errors of their own.
        lines = [line for line in str(error).splitlines() if any(map(str.isalpha, line))]
        cause = lines[0].strip() if lines else type(error).__name__
        raise NoGpuError(f"CUDA does not start: {cause}") from error
    if answer != 0b101:
        raise NoGpuError("a test kernel gave a wrong result")
    return backend


def use_own_stream() -> None:
    """For the calling thread, so that its copies overlap the kernels of others."""
    import cupy

    cupy.cuda.Stream.ptds.use()


def sleep_while_waiting() -> None:
    """Before CUDA starts. Otherwise a thread that waits for the GPU keeps a core busy."""
    blocking_sync = 4
    with suppress(NoGpuError):
        driver = _driver()
        driver.cuInit(0)
        driver.cuDevicePrimaryCtxSetFlags_v2(0, blocking_sync)


@cache
def _cuda_backend(device_id: int) -> Backend:
    from gpucurve.backends.cuda import CudaBackend
    from gpucurve.backends.cuda.device import CupyDevice

    return CudaBackend(CupyDevice(device_id))


@contextmanager
def on_its_device(data: Any) -> Iterator[tuple[Backend, Array]]:
    """The data as a NumPy or CuPy array, with the backend of the device that holds it."""
    foreign = not isinstance(data, np.ndarray) and hasattr(data, "__dlpack_device__")
    if getattr(data, "requires_grad", False):
        data = data.detach()
    # Under a mask, zeros are background and NaN is void or refused, so neither misleads.
    is_masked = hasattr(data, "filled") and np.ma.is_masked(data)
    if is_masked and np.nan_to_num(data.data[data.mask]).any():
        raise ValueError(
            "the values under an array's mask would count; pass its `filled(0)`, or where a "
            "function takes void, `astype(float).filled(np.nan)`"
        )
    kind, device_id = data.__dlpack_device__() if foreign else (_DLPACK_CPU, 0)
    # Numba's and PyCUDA's arrays have only this older interface.
    has_interface = not foreign and hasattr(data, "__cuda_array_interface__")
    if kind not in (_DLPACK_CUDA, _DLPACK_CUDA_MANAGED) and not has_interface:
        dlpack_only = foreign and not hasattr(data, "__array__")
        yield host_backend, np.from_dlpack(data) if dlpack_only else np.asarray(data)
        return

    try:
        import cupy
    except ImportError as error:
        raise ImportError(f"arrays on a GPU need CuPy: {INSTALL_HINT}") from error
    if has_interface:
        address = data.__cuda_array_interface__["data"][0]
        device_id = cupy.cuda.runtime.pointerGetAttributes(address).device if address else None
        device_id = cupy.cuda.Device(device_id).id
    with cupy.cuda.Device(device_id):
        if isinstance(data, cupy.ndarray):
            yield _cuda_backend(device_id), data
            return
        try:
            yield (
                _cuda_backend(device_id),
                cupy.asarray(data) if has_interface else cupy.from_dlpack(data),
            )
        finally:
            # The tensor's owner may reuse its memory on another stream as soon as we return.
            cupy.cuda.get_current_stream().synchronize()
