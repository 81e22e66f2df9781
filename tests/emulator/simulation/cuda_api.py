"""The calls that CuPy makes to CUDA's runtime and driver, answered on the host.

Any other call fails as it does on a machine with no GPU.
"""

import ctypes
import os
import re
import traceback
from collections.abc import Callable
from types import ModuleType

from ..device import POISON
from . import kernels
from .counts import note_wait

MEMORY_BYTES = 2**32
ALIGNMENT = 512
DEVICE_TO_HOST = 2
# cudaDeviceAttr: threads in a block, lanes in a warp, multiprocessors, and compute capability 9.0.
ATTRIBUTES = {1: 1024, 10: 32, 16: 132, 75: 9, 76: 0}
C_TYPES = {
    "PyObject *": ctypes.py_object,
    "int": ctypes.c_int,
    "unsigned int": ctypes.c_uint,
    "size_t": ctypes.c_size_t,
    "intptr_t": ctypes.c_ssize_t,
}

_libc = ctypes.CDLL(None)
_libc.aligned_alloc.restype = ctypes.c_void_p
_libc.aligned_alloc.argtypes = (ctypes.c_size_t, ctypes.c_size_t)


def allocate(size: int, flags: int = 0) -> int:
    """Garbage, so that memory which nothing has written shows."""
    address = _libc.aligned_alloc(ALIGNMENT, size + -size % ALIGNMENT)
    if not address:
        raise MemoryError(f"the host has no {size} bytes for the simulated GPU")
    return ctypes.memset(address, POISON, size)


def free(address: int) -> None:
    _libc.free(ctypes.c_void_p(address))


def fill(address: int, value: int, size: int, stream: int = 0) -> None:
    ctypes.memset(address, value, size)


def copy_later(target: int, source: int, size: int, kind: int, stream: int) -> None:
    ctypes.memmove(target, source, size)


def copy(target: int, source: int, size: int, kind: int) -> None:
    ctypes.memmove(target, source, size)
    if kind == DEVICE_TO_HOST:
        note_wait()


def wait(*_: object) -> None:
    note_wait()


def always(result: object) -> Callable[..., object]:
    return lambda *_: result


RUNTIME = {
    "malloc": allocate,
    "hostAlloc": allocate,
    "free": free,
    "freeHost": free,
    "memset": fill,
    "memsetAsync": fill,
    "memcpy": copy,
    "memcpyAsync": copy_later,
    "memGetInfo": always((MEMORY_BYTES, MEMORY_BYTES)),
    # There is one device.
    "_ensure_context": always(None),
    "getDeviceCount": always(1),
    "getDevice": always(0),
    "setDevice": always(None),
    "getDeviceProperties": always({"name": b"simulation", "warpSize": 32}),
    "deviceGetAttribute": lambda attribute, device: ATTRIBUTES.get(attribute, 0),
    "driverGetVersion": always(13000),
    "runtimeGetVersion": always(13000),
    "pointerGetMemoryType": always(0),
    # Work is done as it is queued, so streams and events are only names, and always finished.
    **dict.fromkeys(("deviceSynchronize", "streamSynchronize", "eventSynchronize"), wait),
    **dict.fromkeys(("streamCreate", "streamCreateWithFlags"), always(100)),
    **dict.fromkeys(("streamCreateWithPriority", "eventCreateWithFlags"), always(100)),
    **dict.fromkeys(("streamQuery", "eventQuery", "streamIsCapturing"), always(0)),
    **dict.fromkeys(("streamDestroy", "eventDestroy"), always(None)),
    **dict.fromkeys(("streamWaitEvent", "eventRecord"), always(None)),
}
# A module holds one kernel, and the handle of both is the number that `kernels` gave it.
DRIVER = {
    "moduleLoadData": int,
    "moduleGetFunction": lambda module, name: module,
    "moduleUnload": always(None),
    "launchKernel": kernels.launch_generated,
}


def install() -> None:
    from cupy_backends.cuda.api import driver, runtime

    for module, functions in ((runtime, RUNTIME), (driver, DRIVER)):
        for name, function in functions.items():
            _replace(module, name, function)


def _replace(module: ModuleType, name: str, function: Callable[..., object]) -> None:
    """For Python, and for Cython, which calls through a capsule named by the C signature."""
    setattr(module, name, function)
    capsule = module.__pyx_capi__[name]
    result, parameters = re.search(r'"(.+?) ?\((.*)\)"', repr(capsule)).groups()
    # Cython's own parameters come last, so a C function may ignore them.
    declared = parameters.partition("int __pyx_skip_dispatch")[0].split(", ")
    types = [C_TYPES[each] for each in declared if each not in ("", "void")]

    def call_or_exit(*arguments: object) -> object:
        try:
            return function(*arguments)
        except Exception:  # No exception passes through C, and CuPy would go on with garbage.
            traceback.print_exc()
            os.abort()

    callback = ctypes.PYFUNCTYPE(C_TYPES[result], *types)(call_or_exit)
    # Never freed, as CuPy frees memory until the interpreter ends.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(callback))
    ctypes.pythonapi.PyCapsule_SetPointer(ctypes.py_object(capsule), callback)
