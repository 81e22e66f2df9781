"""Compile a .cu file and the emulator's runtime into a shared library, cached by content."""

import functools
import hashlib
import os
import re
import subprocess
import tempfile
from pathlib import Path

from .errors import KernelError

NATIVE = Path(__file__).parent / "native"

COMMON_FLAGS = [
    "-std=c++17",
    "-fPIC",
    # Keep each library's symbols to itself: several builds of one kernel share a process.
    "-fvisibility=hidden",
    "-fno-gnu-unique",
    "-fno-exceptions",
]
RUNTIME_FLAGS = [
    "-O2",
    "-U_FORTIFY_SOURCE",  # a fortified longjmp refuses to jump to another stack
    "-fno-ipa-icf",  # a hook that is merged into its twin sees the wrong caller
]
KERNEL_FLAGS = [
    "-O1",
    "-g1",
    "-gdwarf-4",  # from version 5, some releases of addr2line name the wrong file
    "-nostdinc",  # NVRTC has no standard headers either
    "-fno-strict-aliasing",
    "-Werror=return-type",
    # The sanitizers only plant calls. Their libraries are not linked: hooks.cpp answers instead.
    "-fsanitize=thread,alignment,bounds-strict,shift-exponent",
    "-fsanitize=signed-integer-overflow,integer-divide-by-zero",
    "-fsanitize-coverage=trace-pc",
    "--param=tsan-instrument-func-entry-exit=0",
]

KERNEL_DECLARATION = re.compile(
    r'^extern\s+"C"\s+__global__\s+void\s+'
    r"(?:__launch_bounds__\((?P<bounds>[^{;]*?)\)\s*)?(?P<name>\w+)\s*\(",
    re.MULTILINE,
)


def build_library(source: Path, arch: int) -> Path:
    """The library that holds the kernels of `source`, compiled for `__CUDA_ARCH__ == arch`."""
    runtime = _build_runtime()
    flags = [*COMMON_FLAGS, *KERNEL_FLAGS, f"-D__CUDA_ARCH__={arch}"]
    unit = _translation_unit(source)
    headers = sorted(source.parent.glob("*.cuh"))
    key = _digest([runtime.name, unit, *flags], [source, *headers])
    library = _cache_folder() / f"{source.stem}-{key}.so"
    if not library.exists():
        with tempfile.TemporaryDirectory(dir=library.parent) as scratch:
            compiled, linked = Path(scratch, "kernels.o"), Path(scratch, "kernels.so")
            includes = [f"-I{NATIVE}", f"-I{source.parent}"]
            _gxx(*flags, *includes, "-c", "-xc++", "-", "-o", compiled, stdin=unit)
            _gxx("-shared", "-Wl,-z,defs", compiled, runtime, "-o", linked)
            linked.replace(library)  # atomic, so parallel test processes never see half a file
    return library


def _translation_unit(source: Path) -> str:
    """The untouched source, between the CUDA built-ins and an entry point for each kernel."""
    lines = [f'#include "{name}"' for name in ("builtins.h", "entry.h", source.name)]
    for kernel in KERNEL_DECLARATION.finditer(source.read_text(encoding="utf-8")):
        lines.append(f"EXPORT_KERNEL({kernel['name']}, {kernel['bounds'] or ''})")
    return "\n".join(lines) + "\n"


@functools.cache
def _build_runtime() -> Path:
    flags = [*COMMON_FLAGS, *RUNTIME_FLAGS]
    key = _digest([_gxx("--version"), _gxx("-dumpmachine"), *flags], sorted(NATIVE.iterdir()))
    runtime = _cache_folder() / f"runtime-{key}.o"
    if not runtime.exists():
        # As one unit, so that the checks are inlined into the hooks.
        unit = "".join(f'#include "{path.name}"\n' for path in sorted(NATIVE.glob("*.cpp")))
        with tempfile.TemporaryDirectory(dir=runtime.parent) as scratch:
            compiled = Path(scratch, "runtime.o")
            _gxx(*flags, f"-I{NATIVE}", "-c", "-xc++", "-", "-o", compiled, stdin=unit)
            compiled.replace(runtime)
    return runtime


def _cache_folder() -> Path:
    folder = Path(tempfile.gettempdir(), f"gpucurve-emulator-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise PermissionError(f"{folder} belongs to another user; set TMPDIR to a folder of yours")
    return folder


def _digest(settings: list[str], files: list[Path]) -> str:
    contents = [(path.name, path.read_bytes()) for path in files]
    return hashlib.sha256(repr((settings, contents)).encode()).hexdigest()[:24]


def _gxx(*arguments: str | Path, stdin: str = "") -> str:
    result = subprocess.run(["g++", *arguments], input=stdin, capture_output=True, text=True)
    if result.returncode != 0:
        raise KernelError(f"g++ failed:\n{result.stderr}")
    return result.stdout
