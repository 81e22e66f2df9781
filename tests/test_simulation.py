"""The simulated GPU computes as NumPy does, counts rightly, and refuses what a GPU refuses."""

import subprocess
import sys

import numpy as np
import pytest

from gpucurve.backends import choice
from tests.commands import ENVIRONMENT
from tests.emulator import KernelError

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("counting")]
NUMBERS = np.random.default_rng(0).integers(-9, 9, 3000)


def scatter_sums(xp, values):
    sums = xp.zeros(9, values.dtype)
    xp.add.at(sums, abs(values).astype(int) % 9, values)
    return sums


@pytest.mark.parametrize("dtype", [np.int32, np.float32, np.float64])
@pytest.mark.parametrize(
    "function",
    [
        pytest.param(lambda xp, x: x.reshape(3, -1).T * 2, id="elementwise"),
        pytest.param(lambda xp, x: x.reshape(3, -1).max(axis=1), id="reduction"),
        pytest.param(lambda xp, x: xp.cumsum(x), id="scan"),
        pytest.param(lambda xp, x: xp.argsort(x, kind="stable"), id="sort"),
        pytest.param(lambda xp, x: xp.lexsort(x.reshape(2, -1)), id="lexsort"),
        pytest.param(lambda xp, x: xp.bincount(xp.arange(3000) % 7, x), id="weights"),
        scatter_sums,
    ],
)
def test_each_kind_of_kernel_gives_what_numpy_does(cupy, function, dtype):
    values = NUMBERS.astype(dtype)
    assert np.array_equal(function(cupy, cupy.asarray(values)).get(), function(np, values))


def test_launches_and_waits_are_counted(cupy, counting):
    gpu = choice.open_gpu()
    with counting() as queued:
        doubled = 2 * cupy.asarray(NUMBERS)
        gpu.pack(doubled.view(np.uint8).reshape(1, 8, -1))
    assert (queued.launches, queued.waits) == (2, 0)
    for wait in (doubled.get, doubled[0].item, cupy.cuda.Device().synchronize):
        with counting() as counts:
            wait()
        assert (counts.launches, counts.waits) == (0, 1)


def test_an_array_in_host_memory_is_refused():
    with pytest.raises(KernelError, match="host memory"):
        choice.open_gpu().device.launch("pack", "pack", 1, 32, NUMBERS)


def test_a_fork_after_the_first_launch_has_no_gpu():
    script = """
import os
from gpucurve.backends.choice import open_gpu
open_gpu()
os.wait() if os.fork() else open_gpu()
"""
    command = [sys.executable, "-c", script]
    result = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True)
    assert "forked after it started" in result.stderr
