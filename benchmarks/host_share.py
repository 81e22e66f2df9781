"""The host's processor time for each file of a command whose device step is left out.

A real worker runs the command's own job, with a stand-in for the GPU that replays stored answers.
Loads and answers are pickled and copied, as on their way to the GPU's process. The parent's share
is not in these figures: memory.py gives it.
"""

import pickle
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import folders
import harness

from gpucurve.backends.cpu import CpuBackend
from gpucurve.batch.budget import Budget
from gpucurve.batch.gpu_check import GpuCheck
from gpucurve.batch.job import Answer, Job
from gpucurve.batch.rows import Formatter
from gpucurve.batch.summary import Summary
from gpucurve.batch.worker import InProcess, Setting, Worker
from gpucurve.commands.euler import euler
from gpucurve.commands.segment import segment
from gpucurve.sources.png_load import PngLoad

# The side, the files of a chunk, and the chunks. A chunk holds each distinct file equally often.
FULL, TINY = (1024, 512, 12), (64, 256, 3)


class Replay:
    """Every chunk holds the same pixels, so the first one's answers serve for the others."""

    name = "replay"

    def __init__(self) -> None:
        self._cpu, self._answers, self._turn = InProcess(CpuBackend(use_numba=True)), [], 0
        self.check = GpuCheck()

    def rewind(self) -> None:
        self._turn = 0

    def run(self, operation: Any, load: Any, looks: bool) -> Iterator[Answer]:
        harness.require_agreement("the device must decode", isinstance(load, PngLoad))
        operation, load = pickle.loads(pickle.dumps((operation, load), 5))
        if self._turn == len(self._answers):
            self._answers.append(pickle.dumps(list(self._cpu.run(operation, load, looks)), 5))
        self._turn += 1
        return iter(pickle.loads(self._answers[self._turn - 1]))


def seconds_a_file(job: Job[Any], series: Any, size: int) -> float:
    setting, replay = Setting(Formatter("csv", job.columns), "cuda", use_numba=True), Replay()
    worker = Worker(job, setting, Budget(None), replay)
    series = replace(series, folders=(worker.choose(series.folders[0], 0),))
    times = []
    for start in range(0, len(series), size):
        chunk, before = [series[start : start + size]], time.process_time()
        replay.rewind()
        outcome = worker.run(chunk, on_gpu=True)
        times.append(time.process_time() - before)
        replayed = {name for name, _ in outcome.devices} == {replay.name}
        harness.require_agreement("the replayed chunk", replayed and not outcome.failures)
    harness.require_agreement("the rows", outcome.text == worker.run(chunk, on_gpu=False).text)
    return statistics.median(times[1:]) / size


def run_with(run_job: Callable[..., Summary], command: Any, *arguments: str | Path) -> None:
    """Let the command make its job as ever, and hand it to `run_job`."""
    with (
        mock.patch("gpucurve.commands.euler.run", run_job),
        mock.patch("gpucurve.commands.shared.writing.run", run_job),
    ):
        command.main(list(map(str, arguments)), standalone_mode=False)


def main() -> None:
    options = folders.parser(__doc__).parse_args()
    report, (side, size, chunks) = harness.Report(options), TINY if options.tiny else FULL

    def run_job(name: str, inputs: Any, job: Any, series: Any = (), **_: Any) -> Any:
        (whole,) = series or inputs.series()
        report.add(name, seconds_a_file(job, whole, size), {})
        return Summary()

    with folders.scratch(options) as scratch:
        for form in ("Pillow", "OpenCV"):
            for command, more in ((euler, ()), (segment, ("-o", scratch.output()))):
                if report.wants(name := f"{command.name}, the host's share, {side}² blobs, {form}"):
                    with report.attempt(name):
                        inputs = scratch.made("blobs", side, size * chunks, form)
                        run_with(partial(run_job, name), command, inputs, *more)
    report.finish()


if __name__ == "__main__":
    main()
