"""A simulated GPU under the real CuPy. tests/emulator/simulate.py runs a command on it.

Device memory is host memory. g++ compiles the kernels that CuPy generates, and those of kernels/ go
to the emulator with all its checks. As on a GPU, float32 denormals are zero, and a scatter to one
place need not keep the last value. docs/design.md says what the simulation cannot see.
"""

import sys

from .counts import counting

# The simulation replaces parts that are private to CuPy. The extra `simulation` pins this version.
CUPY_VERSION = "14.3.0"

__all__ = ["CUPY_VERSION", "counting", "is_simulated"]


def is_simulated() -> bool:
    """Whether `import cupy` gives the simulation in this process."""
    return any(type(finder).__name__ == "SimulatedCupyFinder" for finder in sys.meta_path)
