"""Run a command, and every Python that it starts, with the real CuPy on a simulated GPU.

python -m tests.emulator.simulate pytest -m gpu
python -m tests.emulator.simulate python -m gpucurve euler examples --device cuda
"""

import os
import platform
import sys
from importlib import metadata
from pathlib import Path

from .simulation import CUPY_VERSION
from .simulation.build import build_driver
from .tools import missing_tool

ROOT = Path(__file__).parents[2]
STARTUP = Path(__file__).parent / "simulation" / "startup"


def why_not() -> str | None:
    if platform.machine() != "x86_64":
        return "the simulation needs x86-64"
    if [each.version for each in metadata.distributions(name="cupy-cuda13x")][:1] != [CUPY_VERSION]:
        return f'the simulation needs CuPy {CUPY_VERSION}: pip install -e ".[simulation]"'
    return missing_tool()


def put_first(variable: str, *folders: Path) -> None:
    rest = filter(None, [os.getenv(variable)])
    os.environ[variable] = os.pathsep.join([*map(str, folders), *rest])


def main(command: list[str]) -> None:
    if reason := why_not() if command else __doc__:
        sys.exit(reason)
    put_first("PATH", Path(sys.executable).parent)
    put_first("PYTHONPATH", STARTUP, ROOT)
    put_first("LD_LIBRARY_PATH", build_driver())
    # CUB comes as machine code for a GPU. Without it, CuPy generates kernels of its own.
    os.environ["CUPY_ACCELERATORS"] = ""
    os.execvp(command[0], command)


if __name__ == "__main__":
    main(sys.argv[1:])
