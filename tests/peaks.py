"""What a command takes from the memory budget for one file, beside what it really allocates."""

import os
import tracemalloc
from contextlib import nullcontext, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from gpucurve.batch.planning import Plan
from gpucurve.batch.pools import ThreadPool
from gpucurve.batch.switching import GpuChoice
from gpucurve.batch.worker import Worker
from gpucurve.commands import cli


class Memory(NamedTuple):
    estimate: float
    peak: int


class NotingBudget:
    most = 0

    def hold(self, needed):
        self.most = max(self.most, needed)
        return nullcontext()


def memory_of(*arguments):
    """Runs in this process, with Numba, whose arrays tracemalloc sees as it does NumPy's."""
    budget = NotingBudget()

    def plan(job, setting, *_):
        setting = setting._replace(use_numba=True, device="cpu")
        return Plan(setting, ThreadPool(Worker(job, setting, budget)), GpuChoice(), True)

    with (
        patch("gpucurve.commands.shared.running.make_plan", plan),
        patch("gpucurve.core.process.start_working"),
        open(os.devnull, "w") as nowhere,
        redirect_stdout(nowhere),
    ):
        tracemalloc.start()
        try:
            status = cli.main([*map(str, arguments), "-q"], standalone_mode=False)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert not status
    return Memory(budget.most, peak)


def worst_image(name, side):
    """The images with the most runs, objects, holes or labels for their size."""
    y, x = np.ogrid[:side, :side]
    random = np.random.default_rng(0)
    match name:
        case "noise":
            return random.random((side, side)) < 0.5
        case "checkerboard":
            return (y + x) % 2 == 0
        case "dots":
            return (y % 2 == 0) & (x % 2 == 0)
        case "row":
            return (np.arange(side * side) % 2 == 0)[None]
        case "label noise":
            return random.integers(0, 16, (side, side), np.uint8)
        case "label checkerboard":
            return ((y + x) % 2 + 1).astype(np.uint8)
        case "distinct labels":
            return np.arange(side * side, dtype=np.int32).reshape(side, side)
        case "rings":
            depth = np.minimum(np.minimum(y, side - 1 - y), np.minimum(x, side - 1 - x))
            return (depth + 1).astype(np.uint16)
    raise ValueError(name)
