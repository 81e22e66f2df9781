"""Compile the kernels that CuPy generates, and what they need in order to run on the host."""

import functools
import re
from importlib.util import find_spec
from pathlib import Path

from ..build import NATIVE, RUNTIME_FLAGS
from ..compiler import cached, compiler_version, digest, gxx
from . import CUPY_VERSION

OWN = Path(__file__).parent / "native"
FLAGS = ["-std=c++17", "-fPIC", "-fno-exceptions", "-fno-gnu-unique", f"-I{OWN}", f"-I{NATIVE}"]
# The tests need over a thousand kernels, on small arrays, so these favour the time to compile.
GENERATED_FLAGS = [
    "-O0",
    "-pipe",
    "-w",
    "-fpermissive",
    # Together they drop the many functions of CuPy's headers that a kernel does not call.
    "-fwhole-program",
    "-ftoplevel-reorder",
]
# The size comes with the launch. This is the most that a GPU gives without being asked.
SHARED_BYTES = 48 * 1024
DRIVER = """
extern "C" int cuInit(unsigned) { return 0; }
extern "C" int cuDevicePrimaryCtxSetFlags_v2(int, unsigned) { return 0; }
"""


def build_generated(source: str, name: str) -> Path:
    """A library whose `simulation_entry` calls the kernel `name`."""
    sized = rf"__shared__ \1 \2[{SHARED_BYTES} / sizeof(\1)];"
    unit = re.sub(r"extern __shared__ ([^;]+) (\w+)\[\];", sized, source)
    unit += f"\nEXPORT_GENERATED({name})\n"

    def build(library: Path) -> None:
        # The prelude's folder comes first, so that g++ finds it precompiled.
        flags = [f"-I{_precompile_prelude()}", *_generated_flags(), "-include", "prelude.h"]
        linking = ["-shared", "-nostdlib", "-Wl,-z,undefs", build_launcher(), "-lgcc"]
        gxx(*flags, "-xc++", "-", "-xnone", *linking, "-o", library, stdin=unit)

    return cached(f"{name[:60]}-{digest([_key(), unit])}.so", build)


def build_launcher() -> Path:
    """One library with the emulator's fibers, for all the generated kernels."""
    # The kernels find the C and maths libraries through this one.
    flags = [*FLAGS, *RUNTIME_FLAGS, "-shared", "-Wl,-Bsymbolic-functions,--no-as-needed"]
    return cached(f"launcher-{_key()}.so", lambda path: gxx(*flags, OWN / "launch.cpp", "-o", path))


def build_driver() -> Path:
    """A folder with a stand-in for NVIDIA's driver, which gpucurve looks for before CuPy does."""

    def build(folder: Path) -> None:
        folder.mkdir()
        gxx("-shared", "-fPIC", "-xc++", "-", "-o", folder / "libcuda.so.1", stdin=DRIVER)

    return cached(f"driver-{digest([DRIVER])}", build)


def _precompile_prelude() -> Path:
    def build(folder: Path) -> None:
        folder.mkdir()
        gxx(*_generated_flags(), "-xc++-header", OWN / "prelude.h", "-o", folder / "prelude.h.gch")

    return cached(f"prelude-{_key()}", build)


def _generated_flags() -> list[str]:
    headers = Path(find_spec("cupy").origin).parent / "_core" / "include"
    return [*FLAGS, *GENERATED_FLAGS, f"-I{headers}"]


@functools.cache
def _key() -> str:
    own = (path for path in OWN.rglob("*") if path.is_file())
    used = [*NATIVE.glob("*.h"), NATIVE / "scheduler.cpp", NATIVE / "collectives.cpp"]
    return digest([compiler_version(), CUPY_VERSION], sorted([Path(__file__), *own, *used]))
