"""Time whole commands, start-up included, beside scripts that use every core.

Files are in the page cache, and each run writes to a new folder. The results must agree.
"""

import csv
import io
import itertools
import os
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import families
import folders
import harness
import numpy as np
from PIL import Image

from gpucurve.curves import KINDS

PEERS = Path(__file__).with_name("peers.py")
# The column of ours that equals the peer's first result.
CHECKED = {
    "euler": "euler",
    "volume": "euler",
    "measure": "objects",
    "compare": "objects_error",
    "check": "jordan",
}
OPENCV = {"segment": ["flood_fill_pool"], "euler": ["contours_euler_pool"]}
OPENCV |= {"measure": ["measure_pool"], "compare": ["compare_pool"], "check": ["jordan_pool"]}
OPENCV_ON_DENSE = OPENCV | {"euler": ["histogram_euler_pool"], "measure": ["measure_labelled_pool"]}
FORMS = (
    "1-bit",
    "16-bit",
    "palette",
    "RGB",
    "RGBA",
    "interlaced",
    "labels",
    "palette labels",
    "soft",
)


class Load(NamedTuple):
    family: str
    side: int
    count: int
    form: str
    peers: dict[str, list[str]]


def pick(peers: dict[str, list[str]], *more: str) -> dict[str, list[str]]:
    return {command: peers[command] for command in ("segment", "euler", *more)}


def loads() -> Iterator[Load]:
    yield Load("blobs", 1024, 5000, "Pillow", pick(OPENCV, "measure", "compare"))
    yield Load("blobs", 1024, 5000, "OpenCV", pick(OPENCV))
    yield Load("outlines", 1024, 5000, "Pillow", pick(OPENCV, "check"))
    yield Load("blobs", 256, 30_000, "Pillow", pick(OPENCV, "measure", "compare"))
    yield Load("blobs", 256, 30_000, "OpenCV", pick(OPENCV))
    yield Load("blobs", 32, 200_000, "Pillow", pick(OPENCV))
    yield Load("blobs", 8192, 100, "Pillow", pick(OPENCV))
    yield Load("vessels", 1024, 3000, "Pillow", pick(OPENCV))
    for family, form in itertools.product(("mazes", "noise-50"), ("Pillow", "1-bit")):
        yield Load(family, 1024, 2000, form, pick(OPENCV_ON_DENSE))
    for form in FORMS:
        yield Load("blobs", 1024, 10_000 if form == "1-bit" else 4000, form, pick(OPENCV))
    usual = {"segment": ["scipy_fill"], "euler": ["skimage_euler"]}
    yield Load("blobs", 1024, 2000, "Pillow", {key: [f"{usual[key][0]}_pool"] for key in usual})
    yield Load("blobs", 256, 10, "Pillow", usual)
    yield Load("pores", 512, 512, "Pillow", {"volume": ["skimage_volume"]})


def gpu_loads() -> Iterator[Load]:
    yield Load("blobs", 1024, 100_000, "Pillow", pick(OPENCV))
    for count in (100, 10_000):
        yield Load("blobs", 1024, count, "Pillow", {"segment": [], "euler": []})
    for count in (1000, 20_000):
        yield Load("mazes", 1024, count, "1-bit", {"segment": [], "measure": []})
    for count in (16, 1000):
        yield Load("outlines", 1024, count, "Pillow", {"segment --method coloring": []})


def prepare(load: Load, folder: Path, seed: int) -> Path:
    if load.family != "pores":
        return folders.write_folder(folder, *load[:4], seed)
    folder.mkdir()
    for index, plane in enumerate(families.pores(load.side, seed)):
        (folder / f"{index:04}.png").write_bytes(folders.encode(plane, load.form))
    return folder


class Runs:
    """Runs commands on one folder, and reduces each result to something comparable."""

    def __init__(self, command: str, inputs: Path, scratch: Path) -> None:
        self.command, *self.options = command.split()
        self.inputs, self.scratch, self.summary = inputs, scratch, ""

    def ours(self, device: str) -> tuple[float, list[Any]]:
        output = Path(tempfile.mkdtemp(dir=self.scratch))
        partner = {"segment": ["-o", output], "compare": [self.inputs]}.get(self.command, [])
        arguments = (self.command, self.inputs, *partner, *self.options, "--device", device)
        seconds, result = self._timed(*folders.GPUCURVE, *arguments)
        self.summary = result.stderr
        if self.command == "segment":
            return seconds, self._masks(output)
        rows = sorted(csv.DictReader(io.StringIO(result.stdout)), key=lambda row: row["file"])
        return seconds, [float(row[CHECKED[self.command]].replace("true", "1")) for row in rows]

    def theirs(self, peer: str) -> tuple[float, list[Any]]:
        output = Path(tempfile.mkdtemp(dir=self.scratch))
        partner = {"segment": [output], "compare": [self.inputs]}.get(self.command, [])
        seconds, result = self._timed(sys.executable, PEERS, peer, self.inputs, *partner)
        if self.command == "segment":
            return seconds, self._masks(output)
        return seconds, [float(line.rpartition(",")[2]) for line in result.stdout.splitlines()]

    def _timed(self, *command: object) -> tuple[float, Any]:
        folders.settle(self.inputs)
        start = time.perf_counter()
        result = folders.run(*command)
        return time.perf_counter() - start, result

    def _masks(self, output: Path) -> list[Any]:
        paths = sorted(output.iterdir())
        return [len(paths), *(np.packbits(Image.open(path)).tobytes() for path in paths[:16])]


def time_command(name: str, runs: Runs, peers: list[str], options: Any) -> tuple[float, dict, dict]:
    contenders = {"auto": runs.ours} | dict.fromkeys(peers, runs.theirs)
    contenders |= dict.fromkeys(("cpu", "cuda") if options.gpu else (), runs.ours)
    times: dict[str, list[float]] = {key: [] for key in contenders}
    expected, notes = None, {}
    for _ in range(options.repeats):
        for key, contender in contenders.items():
            seconds, result = contender(key)
            expected = expected or result
            harness.require_agreement(f"{name}, {key}", result == expected)
            times[key].append(seconds)
            if options.gpu and key not in peers:
                shares = re.findall(r"workers' time: (.*)", runs.summary)
                took = "cuda" if " on cuda" in runs.summary else "cpu"
                notes[key] = f"{statistics.median(times[key]):.2f} s on {took} ({''.join(shares)})"
    medians = {key: statistics.median(each) for key, each in times.items()}
    return medians["auto"], {peer: medians[peer] for peer in peers}, notes


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--folder", type=Path, help="use your own flat folder of 0/255 PNGs")
    parser.add_argument("--repeats", type=int, default=3, help="report the median of this many")
    parser.add_argument("--gpu", action="store_true", help="also time --device cpu and cuda")
    options = parser.parse_args()
    report = harness.Report(options)
    chosen = list(gpu_loads() if options.gpu else loads())
    if options.tiny:
        chosen = [
            load._replace(side=128, count=128 if load.family == "pores" else 4) for load in chosen
        ]
    if options.folder:
        chosen = [Load("yours", 0, len(os.listdir(options.folder)), "", pick(OPENCV))]

    # The first run on a machine compiles, and is not what is timed.
    with tempfile.TemporaryDirectory() as scratch:
        warm = folders.write_folder(
            Path(scratch, "in"), "blobs", 1024, 4 if options.tiny else 800, "Pillow", 0
        )
        for device in ("cpu", "cuda")[: 1 + options.gpu]:
            for command in ("segment", "euler", "measure", "segment --method coloring --steps 1"):
                Runs(command, warm, Path(scratch)).ours(device)

    with tempfile.TemporaryDirectory() as scratch:
        time_loads(chosen, options, report, Path(scratch))
        if not (options.gpu or options.folder):
            time_peerless(options, report, Path(scratch))


def time_peerless(options: Any, report: harness.Report, scratch: Path) -> None:
    count = 10 if options.tiny else 100_000
    commands = {"discover": ("discover",), "discover --conn 26": ("discover", "--conn", 26)}
    for kind in KINDS:
        arguments = ("generate", scratch / kind, "--kind", kind, "--count", count)
        commands[f"generate, {count}×42² {kind}"] = arguments
    for name, arguments in commands.items():
        if re.search(options.only, name):
            run = partial(folders.run, *folders.GPUCURVE, *arguments, "--seed", options.seed)
            report.add(name, harness.wall_seconds(run), {})


def time_loads(chosen: list[Load], options: Any, report: harness.Report, scratch: Path) -> None:
    """Nothing is deleted meanwhile, as ext4 is slow to make files just after that."""
    for index, load in enumerate(chosen):
        size = f"{load.count}×{load.side}² {load.family}, {load.form}"
        size = f"{load.count} of yours" if options.folder else size
        wanted = [each for each in load.peers if re.search(options.only, f"{each}, {size}")]
        if not wanted:
            continue
        folders.ENVIRONMENT["SOFT_MASKS"] = "1" * (load.form == "soft")
        inputs = options.folder or prepare(load, scratch / str(index), options.seed)
        for command in wanted:
            name, runs = f"{command}, {size}", Runs(command, inputs, scratch)
            seconds, times, notes = time_command(name, runs, load.peers[command], options)
            report.add(name, seconds, times, **notes)


if __name__ == "__main__":
    main()
