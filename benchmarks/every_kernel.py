"""A pytest plugin that fails the run unless its tests launched every kernel of kernels/."""

import re

import pytest

from gpucurve.backends.cuda.device import KERNELS, CupyDevice
from tests.emulator import EmulatedDevice

KERNEL = re.compile(r"__global__ void\s+(?:__launch_bounds__\(.*?\)\s+)?(\w+)")
MISSED = pytest.StashKey[set[tuple[str, str]]]()


def pytest_configure(config: pytest.Config) -> None:
    files = {path.stem: path.read_text("utf-8") for path in KERNELS.glob("*.cu")}
    missed = {(source, name) for source, text in files.items() for name in KERNEL.findall(text)}
    config.stash[MISSED] = missed
    for kind in (CupyDevice, EmulatedDevice):

        def launch(device, source, kernel, *arguments, real=kind.launch):
            missed.discard((source, kernel))
            real(device, source, kernel, *arguments)

        kind.launch = launch


def pytest_sessionfinish(session: pytest.Session) -> None:
    if missed := session.config.stash[MISSED]:
        print("\nnever launched:", ", ".join(sorted(map("/".join, missed))))
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
    else:
        print("\nevery kernel was launched")
