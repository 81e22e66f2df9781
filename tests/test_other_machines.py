"""Disks, limits and caches that are not like the developer's, imitated."""

import ntpath
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from gpucurve.batch import machine
from gpucurve.files import atomic, targets
from gpucurve.files.naming import Naming
from tests import commands
from tests.commands import files_under, gpucurve, save
from tests.opening import find_images

pytestmark = pytest.mark.usefixtures("here")


def test_a_disk_that_numbers_no_files(monkeypatch):
    for name in ("in/a.png", "in/b/c.png", "in/b/d/e.png", "in/out/f.png"):
        save(name)
    stat = os.stat
    monkeypatch.setattr(os, "stat", lambda *a, **k: os.stat_result((stat(*a, **k)[0], *[0] * 9)))
    groups = find_images(["in"], skip=["in/out"])
    assert [name for group in groups for name in group.names] == ["a.png", "c.png", "e.png"]


@pytest.mark.parametrize("ignores_case", [False, True])
def test_names_that_differ_only_in_case(monkeypatch, ignores_case):
    for name in ("in/A.png", "in/a.tif", "in/b.png"):
        save(name)
    os.mkdir("out")
    if ignores_case:
        exists = os.path.exists
        monkeypatch.setattr(os.path, "exists", lambda path: exists(path.lower()))
    refused = targets.refusals(find_images(["in"]), ["out/"], Naming(False, False).outputs, {})
    assert sorted(refused) == (["in/A.png", "in/a.tif"] if ignores_case else [])
    assert os.listdir("out") == []


def test_a_temporary_file_stays_on_its_drive(monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(os, "path", ntpath)
        temporary = atomic.temporary_for("D:/masks/a.png", "run")
    assert ntpath.dirname(temporary) == "D:/masks"


def test_many_workers_that_are_not_forked():
    """As on Windows and macOS, where everything reaches a worker as a pickle."""
    commands.copies("in", 400)
    spawning = """
import multiprocessing
from gpucurve.batch import pools
pools.process_context = lambda: multiprocessing.get_context("spawn")
"""
    result = gpucurve("segment", "in", "--workers", 2, "--device", "cpu", before=spawning)
    assert (result.status, len(files_under("in_segmented"))) == (0, 400)


@pytest.fixture
def large_machine(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=2**40))
    monkeypatch.setattr(machine, "usable_cores", machine.usable_cores.__wrapped__)
    monkeypatch.setattr(machine, "OWN_GROUPS", Path("own"))
    monkeypatch.setattr(machine, "ALL_GROUPS", Path("groups"))
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)
    return lambda: (machine.usable_cores(), machine.usable_memory.__wrapped__() / 2**30)


@pytest.mark.parametrize(
    ("variables", "limits"),
    [
        ("MEM_PER_NODE=512 CPUS_ON_NODE=8", (8, 0.5)),
        ("MEM_PER_NODE=4G CPUS_ON_NODE=8 CPUS_PER_TASK=2", (2, 4)),
        ("MEM_PER_CPU=1.5gb CPUS_PER_TASK=2", (2, 3)),
        ("MEM_PER_NODE=0 MEM_PER_CPU=UNLIMITED CPUS_PER_TASK=", (64, 1024)),
    ],
)
def test_the_limits_of_slurm(large_machine, monkeypatch, variables, limits):
    for each in variables.split():
        monkeypatch.setenv(*f"SLURM_{each}".split("="))
    assert large_machine() == limits


@pytest.mark.parametrize(
    "files",
    [
        {
            "own": "0::/job/step\n",
            "groups/job/memory.max": 2**31,
            "groups/job/cpu.max": "max 100000",
            "groups/job/step/memory.max": "max",
            "groups/job/step/cpu.max": "250000 100000",
            "groups/other/memory.max": 1,
        },
        {
            "own": "4:memory:/docker/unseen\n2:cpu,cpuacct:/job/step\n0::/\n",
            "groups/memory/memory.limit_in_bytes": 2**31,
            "groups/cpu,cpuacct/job/cpu.cfs_quota_us": 300000,
            "groups/cpu,cpuacct/job/cpu.cfs_period_us": 100000,
            "groups/cpu,cpuacct/job/step/cpu.cfs_quota_us": -1,
            "groups/cpu,cpuacct/job/step/cpu.cfs_period_us": 100000,
        },
        {
            "own": "4:memory:/docker/unseen\n2:cpuacct,cpu:/docker/unseen\n",
            "groups/memory/memory.limit_in_bytes": 2**31,
            "groups/cpu/cpu.cfs_quota_us": 300000,
            "groups/cpu/cpu.cfs_period_us": 100000,
        },
    ],
    ids=["version 2", "version 1", "mounted under another name"],
)
def test_the_limits_of_control_groups(large_machine, files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(str(text))
    assert large_machine() == (3, 2)


def test_folders_nested_1200_deep():
    folder = Path("in")
    for _ in range(1200):
        (folder := folder / "d").parent.mkdir()
    folder.mkdir()
    shutil.copy(save("a.png"), folder)
    try:
        for _ in range(2):
            result = gpucurve("segment", "in")
            assert (result.status, result.column("inside")) == (0, ["3"])
    finally:
        subprocess.run(["rm", "-rf", "in", "in_segmented"], check=True)


def test_more_runs_than_memory_holds():
    result = gpucurve("discover", "--runs", 10**9)
    assert (result.status, "--runs can be at most" in result.err) == (2, True)


class TestNumbaCache:
    def value(self, before=""):
        Path("loop.py").write_text(
            "from gpucurve.core.compiling import jit\nfrom helper import value\n"
            "@jit(allocates=False)\ndef loop(): return value()"
        )
        script = f"{before}\nimport loop\nprint(loop.loop(), len(loop.loop.stats.cache_hits))"
        environment = commands.ENVIRONMENT | {"NUMBA_CACHE_DIR": "cache"}
        command = [sys.executable, "-B", "-c", script]
        return subprocess.check_output(command, env=environment, text=True).split()

    def helper(self, value):
        Path("helper.py").write_text(
            f"from gpucurve.core.compiling import inline\n@inline\ndef value(): return {value}"
        )

    def test_an_edit_to_an_inlined_helper_is_noticed(self):
        self.helper(1)
        assert [self.value(), self.value()] == [["1", "0"], ["1", "1"]]
        self.helper(2)
        assert self.value() == ["2", "0"]

    @pytest.mark.parametrize(("ending", "size"), [("nbi", 0), ("nbc", 50)])
    def test_damage_is_repaired(self, ending, size):
        self.helper(1)
        self.value()
        (path,) = Path("cache").rglob(f"*.{ending}")
        os.truncate(path, size)
        assert [self.value(), self.value()] == [["1", "0"], ["1", "1"]]

    def test_code_for_other_types_is_not_taken(self):
        """As two workers leave it, who have both saved under the first number."""
        Path("loop.py").write_text(
            "from gpucurve.core.compiling import jit\n@jit(allocates=False)\ndef same(x): return x"
        )
        command = [sys.executable, "-B", "-c", "from loop import same; print(same(1), same(1.5))"]
        environment = commands.ENVIRONMENT | {"NUMBA_CACHE_DIR": "cache"}
        subprocess.check_output(command, env=environment)
        first, second = sorted(Path("cache").rglob("*.nbc"))
        second.write_bytes(first.read_bytes())
        assert subprocess.check_output(command, env=environment, text=True) == "1 1.5\n"

    def test_a_full_disk(self):
        self.helper(1)
        full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9, 9))"
        assert self.value(full) == ["1", "0"]
