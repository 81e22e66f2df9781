"""Prove and time the kernels on a GPU: the tests, compute-sanitizer, and kernels.py.

Writes each log, kernels.json and summary.json into a folder, and prints a short table.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
PYTEST = (sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider")
# Between them these launch every kernel, at every kind of width and alignment.
SANITIZED = (
    "tests/test_euler.py",
    "tests/test_segment.py",
    "tests/test_arrays.py",
    "tests/test_repairs.py",
)
SANITIZED_CASES = "(word_edges or strided or ray or steps_across or max_hole or parts) and not net"


def steps(folder: Path, emulator: bool) -> dict[str, tuple[object, ...]]:
    timing = (sys.executable, "benchmarks/kernels.py", "--json", folder / "kernels.json")
    if emulator:
        # The emulator checks bounds and races by itself.
        tests = (*PYTEST, *SANITIZED, "-k", f"emulator and {SANITIZED_CASES}")
        return {"tests": tests, "benchmark": (*timing, "--emulator", "--tiny")}
    on_gpu = (*PYTEST, "-m", "gpu", "--require-gpu")
    sanitized = (*on_gpu, "--exact-gpu-memory", *SANITIZED, "-k", SANITIZED_CASES)
    # CuPy's own `nonzero` draws racecheck warnings.
    ours = ("--kernel-name-exclude", "kns=cupy_")
    sanitizer = ("compute-sanitizer", *ours, "--error-exitcode", "1", "--tool")
    return {
        "tests": (*on_gpu, "-n", "4"),
        "memcheck": (*sanitizer, "memcheck", *sanitized),
        "racecheck": (*sanitizer, "racecheck", *sanitized),
        "benchmark": timing,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--emulator", action="store_true", help="rehearse without a GPU")
    options = parser.parse_args()
    folder = options.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)

    summary = {}
    for name, command in steps(folder, options.emulator).items():
        start, log = time.perf_counter(), folder / f"{name}.log"
        with log.open("w") as file:
            try:
                status = subprocess.call(
                    list(map(str, command)), stdout=file, stderr=file, cwd=ROOT
                )
            except FileNotFoundError as error:
                status = 1
                print(error, file=file)
        seconds, lines = time.perf_counter() - start, log.read_text().splitlines()
        summary[name] = {"passed": status == 0, "seconds": seconds}
        print(f"{name:10} {'FAILED' if status else 'passed'} in {seconds:.0f} s", flush=True)
        for line in lines if name == "benchmark" else lines[-2:]:
            print(f"    {line}")
        (folder / "summary.json").write_text(json.dumps(summary, indent=1))
    sys.exit(not all(step["passed"] for step in summary.values()))


if __name__ == "__main__":
    main()
