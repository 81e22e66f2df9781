"""Compile a .cu file and the emulator's runtime into a shared library, cached by content."""

import functools
import re
from pathlib import Path

from .compiler import cached, compiler_version, digest, gxx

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
    key = digest([runtime.name, unit, *flags], [source, *headers])

    def build(library: Path) -> None:
        compiled, includes = library.with_suffix(".o"), [f"-I{NATIVE}", f"-I{source.parent}"]
        gxx(*flags, *includes, "-c", "-xc++", "-", "-o", compiled, stdin=unit)
        gxx("-shared", "-Wl,-z,defs", compiled, runtime, "-o", library)

    return cached(f"{source.stem}-{key}.so", build)


def _translation_unit(source: Path) -> str:
    """The untouched source, between the CUDA built-ins and an entry point for each kernel."""
    lines = [f'#include "{name}"' for name in ("builtins.h", "entry.h", source.name)]
    for kernel in KERNEL_DECLARATION.finditer(source.read_text(encoding="utf-8")):
        lines.append(f"EXPORT_KERNEL({kernel['name']}, {kernel['bounds'] or ''})")
    return "\n".join(lines) + "\n"


@functools.cache
def _build_runtime() -> Path:
    flags = [*COMMON_FLAGS, *RUNTIME_FLAGS]
    key = digest([compiler_version(), *flags], sorted(NATIVE.iterdir()))
    # As one unit, so that the checks are inlined into the hooks.
    unit = "".join(f'#include "{path.name}"\n' for path in sorted(NATIVE.glob("*.cpp")))
    return cached(
        f"runtime-{key}.o",
        lambda path: gxx(*flags, f"-I{NATIVE}", "-c", "-xc++", "-", "-o", path, stdin=unit),
    )
