"""Each kernel file compiles alone with NVRTC, which needs no GPU, into the code that we intend."""

import ctypes
import functools
import re
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import pytest

from gpucurve.backends.cuda.device import KERNELS
from tests.emulator import require_tool

SOURCES = sorted(path.name for path in KERNELS.glob("*.cu"))
ARCHITECTURES = ["sm_75", "sm_90", "sm_120"]
# The packages of the newest NVRTC, and of the oldest that the extra `cuda12` allows.
NEWEST, OLDEST = "nvidia-cuda-nvrtc", "nvidia-cuda-nvrtc-cu12"

WIDE_ACCESS = r"\.global\S*\.(?:v4\.[ub]32|v2\.[ub]64)\b"
LOCAL_MEMORY = re.compile(r"(\d+) bytes (?:stack frame|spill stores|spill loads)")


class CompileError(Exception):
    pass


class Compiled(NamedTuple):
    ptx: str
    report: str


@functools.cache
def load_nvrtc(package: str) -> ctypes.CDLL | None:
    try:
        files = metadata.files(package) or []
    except metadata.PackageNotFoundError:
        return None
    # NVRTC opens its built-ins by name, which finds them only if they are already loaded.
    loaded = [
        ctypes.CDLL(str(file.locate()))
        for prefix in ("libnvrtc-builtins.so", "libnvrtc.so")
        for file in files
        if file.name.startswith(prefix)
    ]
    return loaded[-1] if loaded else None


def read_output(nvrtc: ctypes.CDLL, program: ctypes.c_void_p, name: str) -> str:
    size = ctypes.c_size_t()
    assert nvrtc[f"nvrtcGet{name}Size"](program, ctypes.byref(size)) == 0
    text = ctypes.create_string_buffer(size.value)
    assert nvrtc[f"nvrtcGet{name}"](program, text) == 0
    return text.value.decode()


@functools.cache
def compile_file(path: Path, architecture: str, package: str = NEWEST) -> Compiled:
    nvrtc, program = load_nvrtc(package), ctypes.c_void_p()
    require_tool(None if nvrtc else f"needs the Linux wheel of {package}")
    source, name = path.read_bytes(), path.name.encode()
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, name, 0, None, None) == 0
    options = [
        "--std=c++17",
        "--device-as-default-execution-space",  # as CuPy passes it
        f"--gpu-architecture={architecture}",
        f"--include-path={KERNELS}",
        "--ptxas-options=--verbose",
    ]
    if package == NEWEST:
        # Where there is a driver, a cached result would come without the report.
        options.append("--no-cache")
    encoded = (ctypes.c_char_p * len(options))(*(option.encode() for option in options))
    try:
        failed = nvrtc.nvrtcCompileProgram(program, len(options), encoded)
        report = read_output(nvrtc, program, "ProgramLog")
        if failed:
            raise CompileError(report)
        return Compiled(read_output(nvrtc, program, "PTX"), report)
    finally:
        nvrtc.nvrtcDestroyProgram(ctypes.byref(program))


def local_bytes(compiled: Compiled) -> int:
    """Stack frames and spills, over all the functions in ptxas's report."""
    sizes = LOCAL_MEMORY.findall(compiled.report)
    assert sizes, f"ptxas did not report on local memory:\n{compiled.report}"
    return sum(map(int, sizes))


def compile_body(folder: Path, body: str) -> Compiled:
    path = folder / "sample.cu"
    path.write_text(f'extern "C" __global__ void sample(unsigned* data) {{ {body} }}')
    return compile_file(path, "sm_75")


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("source", SOURCES)
def test_compiles_without_local_memory(source, architecture):
    compiled = compile_file(KERNELS / source, architecture)
    assert local_bytes(compiled) == 0, compiled.report


# A P100 has no dp4a.
@pytest.mark.parametrize("architecture", ["sm_60", "sm_90"])
@pytest.mark.parametrize("source", SOURCES)
def test_compiles_with_the_oldest_nvrtc(source, architecture):
    assert "release 12.0," in compile_file(KERNELS / source, architecture, OLDEST).ptx


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize(
    ("source", "instruction"),
    [
        *((f"{name}.cu", "ld") for name in ("pack", "bit_quads", "unfilter", "census", "rule")),
        *((f"{name}.cu", "st") for name in ("pack", "inflate", "unfilter")),
    ],
)
def test_bytes_move_16_at_a_time(source, instruction, architecture):
    assert re.search(instruction + WIDE_ACCESS, compile_file(KERNELS / source, architecture).ptx)


def test_broken_source_fails(tmp_path):
    with pytest.raises(CompileError, match="__reduce_add_sync"):
        compile_body(tmp_path, "*data = __reduce_add_sync(~0u, *data);")  # needs sm_80


def test_local_array_and_narrow_accesses_are_noticed(tmp_path):
    body = "unsigned counts[256] = {}; counts[data[0]] = 1; data[0] = counts[data[1]];"
    compiled = compile_body(tmp_path, body)
    assert local_bytes(compiled) >= 1024
    assert not re.search(WIDE_ACCESS, compiled.ptx)
