"""Run a command or a peer's script on a folder, and reduce its result to something comparable."""

import compileall
import csv
import io
import os
import subprocess
import sys
import time
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import harness
import numpy as np
from folders import Scratch
from PIL import Image

import gpucurve

# As pip does. A checkout that may not write bytecode would compile itself at every start.
compileall.compile_dir(Path(gpucurve.__file__).parent, quiet=1)

# With -P the current folder cannot hide a checkout in PYTHONPATH.
GPUCURVE = (sys.executable, "-P", "-m", "gpucurve")
PEER_SCRIPTS = (sys.executable, Path(__file__).with_name("peer_scripts.py"))
# Taken now, as starting a Dask cluster changes how malloc works in every later child.
ENVIRONMENT = dict(os.environ)
WRITERS = ("segment", "label", "clean")
# The column of ours that equals a peer's result. A file's rows are added up.
CHECKED = {"euler": "euler", "volume": "objects", "measure": "objects", "objects": "area"}
CHECKED |= {"compare": "objects_error", "check": "jordan", "sweep": "euler"}
# Of the files written, the first few are opened, and then one in this many.
OPENED_FIRST, OPENED_EVERY = 4, 997


class Run(NamedTuple):
    seconds: float
    # By the file's name.
    results: dict[str, Any]
    summary: str


def call(*command: object) -> subprocess.CompletedProcess[str]:
    result = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=ENVIRONMENT
    )
    if result.returncode:
        raise RuntimeError(f"{' '.join(result.args)} failed:\n{result.stderr[-2000:]}")
    return result


def ours(command: str, inputs: Path, scratch: Scratch, *more: object) -> Run:
    """`command` may have options of its own."""
    name, *options = command.split()
    if name in WRITERS:
        output = scratch.output()
        seconds, result = _timed(inputs, *GPUCURVE, name, inputs, "-o", output, *options, *more)
        return Run(seconds, _written(name, output), result.stderr)
    paths = (inputs, inputs) if name == "compare" else (inputs,)
    seconds, result = _timed(inputs, *GPUCURVE, name, *paths, *options, *more)
    totals: dict[str, int] = {}
    for row in csv.DictReader(io.StringIO(result.stdout)):
        value = {"true": 1, "false": 0, "": 0}.get(row[CHECKED[name]], row[CHECKED[name]])
        file = os.path.basename(row["file"])
        totals[file] = totals.get(file, 0) + int(value)
    return Run(seconds, totals, result.stderr)


def theirs(command: str, peer: str, inputs: Path, scratch: Scratch, *more: object) -> Run:
    name = command.split()[0]
    if name in WRITERS:
        output = scratch.output()
        seconds, _ = _timed(inputs, *PEER_SCRIPTS, peer, inputs, "--output", output, *more)
        return Run(seconds, _written(name, output), "")
    seconds, result = _timed(inputs, *PEER_SCRIPTS, peer, inputs, *more)
    totals: dict[str, int] = {}
    for file, value, *_ in csv.reader(io.StringIO(result.stdout)):
        totals[file] = totals.get(file, 0) + int(float(value))
    return Run(seconds, totals, "")


def floor_seconds(command: str, inputs: Path, scratch: Scratch) -> float:
    """Of a pool that only reads, inflates and writes."""
    output = ("--output", scratch.output()) if command.split()[0] in WRITERS else ()
    return _timed(inputs, *PEER_SCRIPTS, "floor", inputs, *output)[0]


def require_same(name: str, one: Run, other: Run) -> None:
    harness.require_agreement(name, one.results and one.results == other.results)


def _timed(inputs: Path, *command: object) -> tuple[float, subprocess.CompletedProcess[str]]:
    # No earlier run's writes are left pending.
    os.sync()
    # A virtual machine drops idle pages, and the first to run would pay for the disk.
    for path in inputs.iterdir():
        path.read_bytes()
    start = time.perf_counter()
    result = call(*command)
    return time.perf_counter() - start, result


def _written(command: str, output: Path) -> dict[str, Any]:
    names = sorted(os.listdir(output))
    results: dict[str, Any] = dict.fromkeys(names)
    for name in {*names[:OPENED_FIRST], *names[::OPENED_EVERY]}:
        if name.endswith(".png"):
            pixels = np.asarray(Image.open(output / name))
        else:
            import nibabel

            pixels = np.asarray(nibabel.load(output / name).dataobj)
        kept = in_first_pixels_order(pixels) if command == "label" else pixels != 0
        results[name] = pixels.shape, zlib.crc32(kept.tobytes())
    return results


def in_first_pixels_order(labels: np.ndarray) -> np.ndarray:
    """Libraries number the same objects in different orders."""
    values, firsts = np.unique(labels[labels != 0], return_index=True)
    numbers = np.zeros(int(labels.max()) + 1, np.int32)
    numbers[values[np.argsort(firsts)]] = np.arange(1, len(values) + 1)
    return numbers[labels]
