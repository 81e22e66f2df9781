"""The devices on which one body of tests runs."""

from functools import cache

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from gpucurve.backends import choice, cpu
from gpucurve.backends.cuda import CudaBackend
from tests.emulator import EmulatedDevice, missing_tool, require_tool, simulation

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# The tests marked gpu that the simulation skips. Before adding one, try making it smaller there.
NEED_HARDWARE = {
    "test_a_batch_of_over_2_to_the_32_pixels": "it takes 20 GiB",
    "test_auto_takes_the_gpu_only_when_it_repays": "only large images repay",
    "test_label_and_clean_do_not_wait": "it keeps a stream busy",
    "test_torch_tensors_on_any_stream": "it keeps a stream busy",
}


@cache
def why_no_gpu():
    try:
        choice.open_gpu()
    except choice.NoGpuError as error:
        return str(error)
    return None


def pytest_addoption(parser):
    parser.addoption("--require-gpu", action="store_true", help="fail, not skip, without a GPU")
    parser.addoption(
        "--exact-gpu-memory", action="store_true", help="no pool, so that a sanitizer sees bounds"
    )


def pytest_configure(config):
    if config.getoption("--exact-gpu-memory"):
        import cupy

        cupy.cuda.set_allocator(None)
    config.addinivalue_line("markers", "gpu: needs a CUDA GPU, real or simulated")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and simulation.is_simulated():
        name = item.originalname
        if name in NEED_HARDWARE:
            pytest.skip(f"{name} needs a real GPU: {NEED_HARDWARE[name]}")
    if item.get_closest_marker("gpu") and (reason := why_no_gpu()):
        (pytest.fail if item.config.getoption("--require-gpu") else pytest.skip)(reason)


class OnDevice:
    """Calls a function with its arrays on one device, and brings the results back."""

    def __init__(self, name, upload=np.asarray):
        self.name, self.upload = name, upload

    def __call__(self, function, *arguments, **options):
        moved = [self.upload(each) if isinstance(each, np.ndarray) else each for each in arguments]
        return self.download(function(*moved, **options))

    def download(self, result):
        if isinstance(result, tuple):
            parts = map(self.download, result)
            return result._make(parts) if hasattr(result, "_make") else tuple(parts)
        return result.get() if hasattr(result, "__cuda_array_interface__") else result


@pytest.fixture
def cupy():
    import cupy

    yield cupy
    cupy.get_default_memory_pool().free_all_blocks()


@pytest.fixture
def counting():
    """`with counting() as counts` gives `counts.launches` and `counts.waits`. Mark the test gpu."""
    if not simulation.is_simulated():
        pytest.skip("only the simulated GPU counts launches and waits")
    return simulation.counting


@pytest.fixture
def emulated_backend():
    require_tool(missing_tool())
    # Threads run in a seeded random order, and are preempted at memory accesses.
    return CudaBackend(EmulatedDevice(schedule=2))


DEVICES = ["cpu", "emulator", pytest.param("gpu", marks=pytest.mark.gpu)]


@pytest.fixture(params=DEVICES)
def run(request, monkeypatch):
    return on_device(request, monkeypatch)


def on_device(request, monkeypatch):
    """The device "numpy" is a CPU where Numba cannot be imported."""
    if request.param == "gpu":
        import cupy

        return OnDevice("gpu", cupy.asarray)
    if request.param == "numpy":
        monkeypatch.setattr(cpu, "numba_works", lambda: False)
    if request.param == "emulator":
        monkeypatch.setattr(choice, "host_backend", request.getfixturevalue("emulated_backend"))
    return OnDevice(request.param)


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty current folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path
