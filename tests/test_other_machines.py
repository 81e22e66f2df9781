"""Disks, limits and caches that are not like the developer's, imitated."""

import ntpath
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gpucurve.batch import machine
from gpucurve.files import atomic, finding, targets
from gpucurve.files.naming import Naming
from tests import commands
from tests.commands import files_under, gpucurve, save

pytestmark = pytest.mark.usefixtures("here")


def test_a_disk_that_numbers_no_files(monkeypatch):
    for name in ("in/a.png", "in/b/c.png", "in/b/d/e.png", "in/out/f.png"):
        save(name)
    stat = os.stat
    monkeypatch.setattr(os, "stat", lambda *a, **k: os.stat_result((stat(*a, **k)[0], *[0] * 9)))
    groups = finding.find_images(["in"], skip=["in/out"])
    assert [name for group in groups for name in group.names] == ["a.png", "c.png", "e.png"]


@pytest.mark.parametrize("ignores_case", [False, True])
def test_names_that_differ_only_in_case(monkeypatch, ignores_case):
    for name in ("in/A.png", "in/a.tif", "in/b.png"):
        save(name)
    os.mkdir("out")
    if ignores_case:
        exists = os.path.exists
        monkeypatch.setattr(os.path, "exists", lambda path: exists(path.lower()))
    refused = targets.refusals(
        finding.find_images(["in"]), ["out/"], Naming(False, False).outputs, {}
    )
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


def test_the_limits_of_a_container_and_of_slurm(monkeypatch):
    Path("memory.max").write_text(str(2**30))
    monkeypatch.setattr(machine, "MEMORY_LIMITS", ["memory.max", "missing"])
    assert machine.usable_memory.__wrapped__() == 2**30
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "300")
    assert machine.usable_memory.__wrapped__() == 300 * 2**20
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "1")
    assert machine.usable_cores.__wrapped__() == 1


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

    def test_a_full_disk(self):
        self.helper(1)
        full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9, 9))"
        assert self.value(full) == ["1", "0"]
