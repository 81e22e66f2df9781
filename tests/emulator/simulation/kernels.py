"""Run the three kinds of GPU code on the host: CuPy's generated kernels, its sorts, and ours."""

import ctypes
import functools
import os
import re
import threading
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ..device import EmulatedDevice
from ..errors import KernelError
from .build import build_generated, build_launcher
from .counts import note_launch

WAITS_FOR_OTHER_THREADS = re.compile(r"__syncthreads|__syncwarp|_sync\(")
# The host would flush doubles too, which a GPU never does. So it flushes only in these kernels.
HAS_FLOAT32_ARRAY = re.compile(r"CArray<(float|(thrust::)?complex<float>|bfloat16) ?,")


class Generated(NamedTuple):
    name: str
    entry: Any
    needs_fibers: bool
    flushes_denormals: bool


# By handle, which is never 0.
_generated: dict[int, Generated] = {}
# The launcher keeps its state in globals.
_lock = threading.Lock()


def install(cupy: ModuleType) -> None:
    cupy.cuda.compiler._compile_module_with_cache = compile_generated
    thrust = cupy.cuda.thrust
    thrust.sort, thrust.argsort, thrust.lexsort = sort, argsort, lexsort
    cupy.RawKernel = RawKernel


def compile_generated(source: str, *_: object, **__: object) -> Any:
    from cupy.cuda.function import Module

    name = re.findall(r"__global__\s+void\s+(\w+)\s*\(", source)[-1]
    _launcher()
    entry = ctypes.CDLL(str(build_generated(source, name))).simulation_entry
    needs = (bool(each.search(source)) for each in (WAITS_FOR_OTHER_THREADS, HAS_FLOAT32_ARRAY))
    kernel, module = Generated(name, entry, *needs), Module()
    _generated[id(kernel)] = kernel
    module.load(str(id(kernel)).encode())
    return module


def launch_generated(handle: int, *launch: int) -> None:
    """Takes the arguments of cuLaunchKernel."""
    kernel, grid, block, parameters = _generated[handle], launch[:3], launch[3:6], launch[8]
    if grid[1:] + block[1:] != (1, 1, 1, 1):
        raise KernelError(f"{kernel.name}: only grids and blocks of one dimension are simulated")
    note_launch()
    needs = kernel.needs_fibers, kernel.flushes_denormals
    with _lock:
        fault = _launcher()(kernel.entry, ctypes.c_void_p(parameters), grid[0], block[0], *needs)
    if fault:
        raise KernelError(f"{kernel.name}: {fault.decode()}")


@functools.cache
def _launcher() -> Any:
    launch = ctypes.CDLL(str(build_launcher())).simulation_launch
    launch.restype = ctypes.c_char_p
    return launch


def sort(dtype: DTypeLike, data: int, keys: int, shape: list[int], descending=False) -> None:
    """Thrust's sorts come as machine code for a GPU, so NumPy's stand in."""
    _note_sort(descending)
    _host_view(data, shape, dtype).sort(kind="stable")


def argsort(
    dtype: DTypeLike, order: int, data: int, keys: int, shape: list[int], descending=False
) -> None:
    _note_sort(descending)
    _host_view(order, shape, np.intp)[...] = _host_view(data, shape, dtype).argsort(kind="stable")


def lexsort(dtype: DTypeLike, order: int, keys: int, count: int, length: int) -> None:
    note_launch()
    _host_view(order, [length], np.intp)[...] = np.lexsort(_host_view(keys, [count, length], dtype))


def _note_sort(descending: bool) -> None:
    if descending:
        raise NotImplementedError("a descending sort is not simulated")
    note_launch()


class RawKernel:
    """A kernel of a .cu file in the folder that the options name with -I, on the emulator."""

    started_in: int | None = None

    def __init__(self, code: str, name: str, options: tuple[str, ...] = ()) -> None:
        folders = [Path(option[2:]) for option in options if option.startswith("-I")]
        files = (path for folder in folders for path in folder.glob("*.cu"))
        self._file = next((path for path in files if path.read_text("utf-8") == code), None)
        if self._file is None:
            raise KernelError(f"{name}: only kernels from files are simulated")
        self._name = name

    def __call__(self, grid: tuple[int], block: tuple[int], args: tuple[object, ...]) -> None:
        RawKernel.started_in = RawKernel.started_in or os.getpid()
        if RawKernel.started_in != os.getpid():
            raise KernelError("CUDA does not work in a process that was forked after it started")
        note_launch()
        on_host = [self._on_host(argument) for argument in args]
        _emulator(self._file.parent).launch(self._file.stem, self._name, *grid, *block, *on_host)

    def _on_host(self, argument: Any) -> object:
        if isinstance(argument, np.ndarray):
            raise KernelError(f"{self._name}: an array in host memory is passed")
        if not hasattr(argument, "__cuda_array_interface__"):
            return argument
        return _host_view(argument.data.ptr, argument.shape, argument.dtype, argument.strides)


_emulator = functools.cache(EmulatedDevice)


def _host_view(address: int, shape: Any, dtype: DTypeLike, strides: Any = None) -> np.ndarray:
    if not address:
        return np.empty(shape, dtype)
    layout = {"shape": tuple(shape), "strides": strides, "typestr": f"V{np.dtype(dtype).itemsize}"}
    interface = {"version": 3, "data": (address, False), **layout}
    return np.asarray(SimpleNamespace(__array_interface__=interface)).view(dtype)
