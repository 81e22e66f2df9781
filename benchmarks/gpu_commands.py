"""Whole commands beside a GPU: `--device cuda` and `auto` against `cpu`, and `read_masks`.

Start-up is included, and files are in the page cache. Without a GPU, `cuda` is left out.
"""

import os
import re
import statistics
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import cv2
import folders
import harness
import numpy as np
import runs

import gpucurve
from gpucurve.backends import choice

COMMANDS = ("euler", "segment")
# The side, the files of the main rows, of the rows for `auto` alone, and of a training batch.
FULL = 1024, 100_000, (100, 2000, 20_000), 2000
TINY = 64, 100, (2,), 2


@contextmanager
def held_to(cores: int) -> Iterator[None]:
    """Commands inherit this."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:cores])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


class Commands:
    def __init__(self, scratch: folders.Scratch, side: int, repeats: int) -> None:
        self.scratch, self.repeats = scratch, repeats
        self.folder = cache(partial(scratch.made, "blobs", side))

    def run(self, command: str, count: int, device: str) -> runs.Run:
        arguments = (command, self.folder(count), self.scratch, "--device", device)
        each = [runs.ours(*arguments) for _ in range(self.repeats)]
        return each[-1]._replace(seconds=statistics.median(run.seconds for run in each))

    def projected(self, command: str, count: int) -> runs.Run:
        """The CPU's time from a fifth and a fiftieth of the files, so start-up counts once."""
        few, some = (self.run(command, count // part, "cpu") for part in (50, 5))
        a_file = (some.seconds - few.seconds) / (count // 5 - count // 50)
        return some._replace(seconds=some.seconds + a_file * (count - count // 5))

    def compare(
        self, report: harness.Report, command: str, count: int, names: dict[str, str], whole: bool
    ) -> None:
        """`names` has a row's name for each device. The CPU may not get the `whole` folder."""
        cpu = self.run(command, count, "cpu") if whole else self.projected(command, count)
        peer = "cpu" if whole else "cpu, projected from a fifth of the files"
        for device, name in names.items():
            run = self.run(command, count, device)
            same = len(run.results) == count and cpu.results.items() <= run.results.items()
            harness.require_agreement(name, same)
            told = re.findall(r"a second\) on (.*)|workers' time: (.*)", run.summary)
            report.add(name, run.seconds, {peer: cpu.seconds}, on="; ".join(map("".join, told)))


def time_read_masks(report: harness.Report, name: str, folder: Path, has_gpu: bool) -> None:
    paths = sorted(map(str, folder.iterdir()))
    shape = (len(paths), *cv2.imread(paths[0], cv2.IMREAD_GRAYSCALE).shape)
    xp: Any = np
    staged = np.empty(shape, np.uint8)
    if has_gpu:
        import cupy as xp
        import cupyx

        staged = cupyx.empty_pinned(shape, np.uint8)

    def read(index: int) -> None:
        cv2.imread(paths[index], staged[index], cv2.IMREAD_GRAYSCALE)

    def opencv() -> Any:
        # Threads, as imread releases the interpreter, and their pixels need no further copy.
        list(pool.map(read, range(len(paths))))
        return xp.asarray(staged) != 0

    ours = partial(gpucurve.read_masks, folder, device="cuda" if has_gpu else "cpu")
    cv2.setNumThreads(1)
    with ThreadPoolExecutor(harness.cores()) as pool:
        harness.require_agreement(name, xp.array_equal(ours(), opencv()))
        # Fetching a pixel waits for the device.
        seconds, theirs = (
            harness.median_seconds(lambda work=work: bool(work()[-1, -1, -1]), budget=1)
            for work in (ours, opencv)
        )
    report.add(name, seconds, {"OpenCV pool with an upload": theirs})


def main() -> None:
    parser = folders.parser(__doc__)
    parser.add_argument("--repeats", type=int, default=1, help="report the median of this many")
    options = parser.parse_args()
    side, most, smaller, batch = TINY if options.tiny else FULL
    devices = ["cuda", "auto"]
    try:
        choice.require_cupy()
        choice.require_driver()
    except choice.NoGpuError as error:
        print(f"no GPU: {error}")
        devices = ["auto"]
    report, core_counts = harness.Report(options), sorted({harness.cores(), 2}, reverse=True)
    loads = [(most, cores, devices) for cores in core_counts]
    loads += [(count, cores, ["auto"]) for cores in core_counts for count in smaller]

    with folders.scratch(options) as scratch:
        commands, warm = Commands(scratch, side, options.repeats), set()
        for count, cores, wanted in loads:
            for command in COMMANDS:
                size = f"{count}×{side}², {cores} cores"
                names = {device: f"{command} --device {device}, {size}" for device in wanted}
                names = {device: name for device, name in names.items() if report.wants(name)}
                if not names:
                    continue
                with report.attempt(f"{command}, {size}"):
                    if command not in warm:
                        # The first run on a machine compiles, and is not what is timed.
                        for device in ("cpu", devices[0]):
                            runs.ours(command, commands.folder(batch), scratch, "--device", device)
                        warm.add(command)
                    with held_to(cores):
                        commands.compare(report, command, count, names, cores > 2 or count < most)
        for cores in core_counts:
            if report.wants(name := f"read_masks, {batch}×{side}², {cores} cores"):
                with report.attempt(name), held_to(cores):
                    time_read_masks(report, name, commands.folder(batch), "cuda" in devices)
    report.finish()


if __name__ == "__main__":
    main()
