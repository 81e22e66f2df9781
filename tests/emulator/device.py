"""A stand-in for the class through which the CUDA backend reaches the GPU."""

from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from .build import build_library
from .library import Library

KERNELS = Path(__file__).parents[2] / "kernels"
POISON = 0xA5


class EmulatedDevice:
    """A device whose arrays are NumPy arrays.

    `arch` is the value of `__CUDA_ARCH__`. `schedule` orders the blocks and their threads: 0 is
    forward, 1 is reversed, and a larger number seeds a random order in which threads also lose
    their turn at memory accesses. A block that executes more than `step_budget` basic blocks of
    code counts as an endless loop. Both may be changed between launches.
    """

    name = "emulator"
    xp = np

    def __init__(self, kernels: Path = KERNELS, arch: int = 900, schedule: int = 0) -> None:
        self.schedule = schedule
        self.step_budget = 500_000_000
        self._kernels = kernels
        self._arch = arch
        self._libraries: dict[str, Library] = {}

    def empty(self, shape: int | tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
        """An array of garbage, so that output which a kernel never writes shows."""
        array = np.empty(shape, dtype)
        array.reshape(-1).view(np.uint8).fill(POISON)
        return array

    def upload(self, array: np.ndarray) -> np.ndarray:
        return np.array(array, order="C")

    def download(self, array: np.ndarray) -> np.ndarray:
        return np.array(array, order="C")

    def launch(self, source: str, kernel: str, blocks: int, threads: int, *args: object) -> None:
        """Run `kernel` of the file `source`.cu to its end."""
        if source not in self._libraries:
            path = build_library(self._kernels / f"{source}.cu", self._arch)
            self._libraries[source] = Library(path)
        self._libraries[source].launch(
            kernel, blocks, threads, args, schedule=self.schedule, step_budget=self.step_budget
        )
