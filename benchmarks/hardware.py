"""Prove and time gpucurve on a GPU: the tests, compute-sanitizer, and then the benchmarks.

Writes each step's log, the benchmarks' JSON and summary.json into a folder.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import harness

ROOT = Path(__file__).parents[1]
# The most seconds that each step may take, and one test.
LIMITS = {"tests": 300, "memcheck": 120, "racecheck": 180}
LIMITS |= {"kernels": 180, "png_kernels": 120, "gpu_commands": 300}
TEST_LIMIT = 120
PYTEST = (sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider")
# The first launches every kernel, and the others take the codec down its rarer paths.
SANITIZED = (
    "tests/test_kernel_check.py",
    "tests/test_png_codec.py::test_files_of_libraries",
    "tests/test_png_codec.py::test_masks_come_back",
    "tests/test_png_streams.py::test_each_fault_is_handed_back",
)


def command_of(step: str, folder: Path, options: argparse.Namespace) -> tuple[object, ...]:
    selection = (*PYTEST, *SANITIZED)
    if step == "tests":
        # No signal reaches a test that waits for a kernel, so a thread ends its worker.
        suite = (*PYTEST, f"--timeout={TEST_LIMIT}", "--timeout-method=thread", "--durations=10")
        if options.emulator:
            return (*suite, "--collect-only")
        return (*suite, "--require-gpu", "-n", max(harness.cores() * 3 // 4, 1))
    if step in ("memcheck", "racecheck"):
        if options.emulator:
            # The emulator checks bounds and races by itself.
            return (*selection, "-k", "emulator")
        # CuPy's own kernels, and CUB's, are not ours to check. `nonzero` draws warnings.
        ours = ("--kernel-name-exclude", "kns=cupy_", "--kernel-name-exclude", "kns=cub")
        sanitizer = ("compute-sanitizer", *ours, "--error-exitcode", 1, "--tool", step)
        return (*sanitizer, *selection, "-m", "gpu", "--require-gpu", "--exact-gpu-memory")

    script = (sys.executable, f"benchmarks/{step}.py", "--json", folder / f"{step}.json")
    script += ("--seed", options.seed)
    if options.emulator:
        return (*script, "--tiny") if step == "gpu_commands" else (*script, "--tiny", "--emulator")
    return script


def run_step(command: tuple[object, ...], log: Path, limit: float) -> str:
    with log.open("w") as file:
        try:
            process = subprocess.Popen(
                list(map(str, command)), stdout=file, stderr=file, cwd=ROOT, process_group=0
            )
        except FileNotFoundError as error:
            print(error, file=file)
            return "failed"
    try:
        return "failed" if process.wait(limit) else "passed"
    except subprocess.TimeoutExpired:
        return "timed out"
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", nargs="+", choices=LIMITS, default=list(LIMITS))
    parser.add_argument("--limit", type=float, help="seconds for each step, instead of its own")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--emulator", action="store_true", help="rehearse without a GPU")
    options = parser.parse_args()
    folder = options.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)

    summary = {}
    for step in options.steps:
        start, log = time.perf_counter(), folder / f"{step}.log"
        result = run_step(command_of(step, folder, options), log, options.limit or LIMITS[step])
        seconds, lines = time.perf_counter() - start, log.read_text().splitlines()
        summary[step] = {"result": result, "seconds": seconds}
        if step in ("tests", "memcheck", "racecheck"):
            lines = lines[-3:] if result == "passed" else lines[-20:]
        print(f"{step}: {result} in {seconds:.0f} s", *lines, sep="\n    ", flush=True)
        (folder / "summary.json").write_text(json.dumps(summary, indent=1))
    sys.exit(any(step["result"] != "passed" for step in summary.values()))


if __name__ == "__main__":
    main()
