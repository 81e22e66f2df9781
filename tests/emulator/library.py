"""Call the kernels of a compiled library, and turn their faults into exceptions."""

import ctypes
import subprocess
import threading
from pathlib import Path

from .arguments import Argument, Parameter, convert_argument
from .build import NATIVE
from .errors import KernelError

MAX_BLOCKS = 2**31 - 1

# The runtime keeps its state in globals, and ctypes releases the GIL.
_RUNTIME_LOCK = threading.Lock()


class Kernel(ctypes.Structure):
    """Mirrors `Kernel` in native/runtime.h."""

    _fields_ = (
        ("call", ctypes.c_void_p),
        ("parameters", ctypes.POINTER(Parameter)),
        ("parameter_count", ctypes.c_int),
        ("max_threads", ctypes.c_int),
    )


class Launch(ctypes.Structure):
    """Mirrors `Launch` in native/runtime.h."""

    _fields_ = (
        ("kernel", ctypes.POINTER(Kernel)),
        ("arguments", ctypes.POINTER(Argument)),
        ("blocks", ctypes.c_uint),
        ("threads", ctypes.c_uint),
        ("schedule", ctypes.c_uint64),
        ("step_budget", ctypes.c_int64),
        ("fault_offset", ctypes.c_uint64),
        ("fault", ctypes.c_char * 256),
    )


class Library:
    """The kernels of one .cu file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._handle = ctypes.CDLL(str(path))
        self._handle.emulator_launch.restype = None

    def launch(
        self, name: str, blocks: int, threads: int, args: tuple, *, schedule: int, step_budget: int
    ) -> None:
        kernel = self._find(name)
        if not 1 <= blocks <= MAX_BLOCKS:
            raise KernelError(f"{name}: a grid has 1 to {MAX_BLOCKS} blocks, not {blocks}")
        if not 1 <= threads <= kernel.max_threads:
            raise KernelError(f"{name}: takes 1 to {kernel.max_threads} threads, not {threads}")
        if len(args) != kernel.parameter_count:
            raise KernelError(f"{name}: takes {kernel.parameter_count} arguments, not {len(args)}")
        arguments = (Argument * len(args))()
        for i, value in enumerate(args):
            arguments[i] = convert_argument(value, kernel.parameters[i], f"{name}: argument {i}")

        launch = Launch(ctypes.pointer(kernel), arguments, blocks, threads, schedule, step_budget)
        with _RUNTIME_LOCK:
            self._handle.emulator_launch(ctypes.byref(launch))
        if launch.fault:
            place = self._source_lines(launch.fault_offset)
            raise KernelError(f"{name}: {launch.fault.decode()} at {place}, schedule {schedule}")

    def _find(self, name: str) -> Kernel:
        try:
            return Kernel.in_dll(self._handle, f"emulator_kernel_{name}")
        except ValueError:
            raise KernelError(f'{name}: no extern "C" kernel has this name') from None

    def _source_lines(self, offset: int) -> str:
        """The line that holds an instruction, then the lines that called it."""
        command = ["addr2line", "--inlines", "--basenames", "-e", self._path, hex(offset)]
        frames = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        places = [frame.split()[0] for frame in frames.splitlines()]
        in_kernel = [place for place in places if not (NATIVE / place.split(":")[0]).exists()]
        return " from ".join(in_kernel)
