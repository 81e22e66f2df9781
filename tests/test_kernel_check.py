"""`gpucurve info --check`, which holds every kernel against its twin."""

import shutil

import pytest
from click.testing import CliRunner

from gpucurve.backends import choice, kernel_check
from gpucurve.backends.cuda import CudaBackend
from gpucurve.backends.cuda.device import KERNELS
from gpucurve.commands.info import info
from tests.emulator import EmulatedDevice

KERNEL_COUNT = sum(path.read_text("utf-8").count("__global__") for path in KERNELS.iterdir())
pytestmark = pytest.mark.usefixtures("small")


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setattr(kernel_check, "SHAPE", (2, 10, 70))


def check():
    result = CliRunner().invoke(info, ["--check"], catch_exceptions=False)
    table = result.stdout.partition("verdict\n")[2].splitlines()
    rows = (line.split(maxsplit=2) for line in table if "/" in line)
    return result, {name: verdict for name, _, verdict in rows}


@pytest.mark.gpu
def test_every_kernel_is_launched_and_agrees():
    result, verdicts = check()
    assert {name: verdict for name, verdict in verdicts.items() if verdict != "ok"} == {}
    assert (result.exit_code, len(verdicts)) == (0, KERNEL_COUNT)


@pytest.mark.usefixtures("emulated_backend")
def test_the_emulator_launches_every_kernel_and_planted_faults_are_named(tmp_path, monkeypatch):
    shutil.copytree(KERNELS, tmp_path, dirs_exist_ok=True)
    source = tmp_path / "spread.cu"
    source.write_text(source.read_text("utf-8").replace("-(x > 0)", "0"), "utf-8")

    class Failing(EmulatedDevice):
        def launch(self, source, kernel, *arguments):
            if kernel == "sizes":
                raise RuntimeError("too many resources requested")
            super().launch(source, kernel, *arguments)

    monkeypatch.setattr(choice, "open_gpu", lambda: CudaBackend(Failing(tmp_path)))
    result, verdicts = check()
    assert {name: verdict for name, verdict in verdicts.items() if verdict != "ok"} == {
        "spread/spread": "differs from the CPU",
        "tallies/sizes": "RuntimeError: too many resources requested",
    }
    assert (result.exit_code, len(verdicts)) == (1, KERNEL_COUNT)
    assert "failed: spread/spread, tallies/sizes" in result.stderr


def test_without_a_gpu(monkeypatch):
    def refuse():
        raise choice.NoGpuError("no NVIDIA driver is installed")

    monkeypatch.setattr(choice, "open_gpu", refuse)
    result, verdicts = check()
    assert (result.exit_code, verdicts) == (2, {})
    assert result.stderr == "--check needs a GPU, but no NVIDIA driver is installed\n"
