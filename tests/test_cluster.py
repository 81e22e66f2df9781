"""A real Dask scheduler and real workers, on loopback."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests import commands, oracles
from tests.commands import copies, files_under, finish, gpucurve, load, save, start, wait_until

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.usefixtures("here")
NOISE = oracles.noise((300, 300), [0.4])[0]
IMPATIENT = (
    "from gpucurve.batch import cluster\ncluster.CONNECT_SECONDS = cluster.WORKER_SECONDS = 2"
)


class Cluster:
    """Its processes have a current folder of their own."""

    def __init__(self, folder):
        self.folder, self.file, self.processes = folder, folder / "scheduler.json", []
        self.scheduler = self.launch(
            "dask_scheduler", "--port", 0, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        )
        wait_until(lambda: self.file.exists() and self.file.read_text().endswith("}"))
        self.client = distributed.Client(scheduler_file=str(self.file), set_as_default=False)

    def launch(self, program, *arguments, before=""):
        script = f"{before}\nfrom distributed.cli.{program} import main\nmain()"
        command = [
            sys.executable,
            "-c",
            script,
            "--host",
            "127.0.0.1",
            "--scheduler-file",
            self.file,
            *arguments,
        ]
        self.processes.append(
            subprocess.Popen(
                list(map(str, command)),
                cwd=self.folder,
                env=commands.ENVIRONMENT,
                stderr=subprocess.DEVNULL,
            )
        )
        return self.processes[-1]

    def add_workers(self, count, before=""):
        options = (
            "--nthreads",
            1,
            "--no-nanny",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        )
        workers = [self.launch("dask_worker", *options, before=before) for _ in range(count)]
        self.client.wait_for_workers(count, timeout=60)
        return workers

    def tasks(self):
        return self.client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))


@pytest.fixture
def cluster(tmp_path_factory):
    running = Cluster(tmp_path_factory.mktemp("cluster"))
    yield running
    running.client.close(timeout=1)
    for process in running.processes:
        process.kill()
        process.wait()


def stuck_on(path):
    """The first worker to open that file leaves its process number beside it, and waits."""
    return f"""
import os, time
from gpucurve.sources.file_source import FileSource
original = FileSource.loads
def loads(source, entries, context):
    flag = os.path.join(context.base, "stuck")
    if any(entry.path == {path!r} for entry in entries) and not os.path.lexists(flag):
        os.symlink(str(os.getpid()), flag)
        time.sleep(600)
    return original(source, entries, context)
FileSource.loads = loads
"""


def test_polygons_go_there_and_back(cluster):
    cluster.add_workers(1)
    copies("in", 3)
    save("in/deep/ring.png")
    for command in ("outline in --to coco -o shapes", "rasterize shapes --like in -o back"):
        assert gpucurve(*command.split(), "--cluster", cluster.file).status == 0
    assert files_under("back") == files_under("in")
    assert (load("back/deep/ring.png") == commands.RING).all()


def test_every_command_equals_a_local_run(cluster):
    cluster.add_workers(2)
    copies("in", 60, NOISE)
    save("in/deep/ring.png")
    Path("in/empty.png").touch()
    for command in ("euler in --quads", "measure in", "check in", "compare in in"):
        remote = gpucurve(*command.split(), "--cluster", cluster.file)
        assert remote[:2] == gpucurve(*command.split())[:2]

    options = ("segment", "in", "-o", "out", "--device", "cpu")
    remote = gpucurve(*options, "--cluster", cluster.client.scheduler.address)
    masks = {name: Path("out", name).read_bytes() for name in files_under("out")}
    assert "2 × cpu" in remote.err
    assert "earlier run: 61" in gpucurve(*options, "--resume", "--cluster", cluster.file).err
    assert remote[:2] == gpucurve(*options)[:2]
    assert masks == {name: Path("out", name).read_bytes() for name in files_under("out")}


def test_a_killed_worker_loses_no_row_and_doubles_none(cluster):
    cluster.add_workers(2, stuck_on("in/101.png"))
    copies("in", 3000, NOISE)
    process = start("segment", "in", "-o", "out", "--cluster", cluster.file)
    wait_until(lambda: os.path.lexists("stuck"))
    # Eight are in flight, and the scheduler forgets finished ones a moment later.
    wait_until(lambda: cluster.tasks() <= 8)
    os.kill(int(os.readlink("stuck")), signal.SIGKILL)
    result = finish(process)
    assert result.status == 0
    assert result.column("file") == [f"in/{index}.png" for index in range(3000)]
    assert len(files_under("out")) == 3000
    assert np.array_equal(load("out/101.png"), oracles.fill(NOISE, 8))


@pytest.mark.parametrize("event", ["Ctrl-C", "scheduler dies", "last worker dies"])
def test_a_run_that_cannot_go_on(cluster, event):
    (worker,) = cluster.add_workers(1, stuck_on("in/0.png"))
    copies("in", 50)
    process = start("euler", "in", "--cluster", cluster.file, before=IMPATIENT)
    wait_until(lambda: os.path.lexists("stuck"))
    if event == "Ctrl-C":
        assert cluster.tasks()
        process.send_signal(signal.SIGINT)
        assert finish(process).status == 130
        wait_until(lambda: not cluster.tasks())
    else:
        (cluster.scheduler if event == "scheduler dies" else worker).kill()
        result = finish(process)
        assert result.status == 2
        assert ("no longer answers" if event == "scheduler dies" else "no workers") in result.err


@pytest.mark.parametrize("trouble", ["paused", "frozen", "frozen later"])
def test_workers_that_will_never_work(cluster, trouble):
    (worker,) = cluster.add_workers(1, stuck_on("in/0.png"))
    copies("in", 50)
    if trouble == "paused":
        cluster.client.run(
            lambda dask_worker: setattr(dask_worker.memory_manager, "memory_limit", 10**6)
        )
    if trouble == "frozen":
        worker.send_signal(signal.SIGSTOP)
    process = start("euler", "in", "--cluster", cluster.file, before=IMPATIENT)
    if trouble == "frozen later":
        wait_until(lambda: os.path.lexists("stuck"))
        worker.send_signal(signal.SIGSTOP)
    result = finish(process)
    assert result.status == 2
    assert ("--memory-limit" if trouble == "paused" else "no worker has answered") in result.err


@pytest.mark.parametrize(
    ("before", "message"),
    [
        (None, "no workers for 2 s"),
        ("import sys; sys.modules['gpucurve'] = None", "lacks gpucurve"),
        ("import gpucurve; gpucurve.__version__ = '9.9'", "has gpucurve 9.9"),
        ("import sys; sys.modules['cupy'] = None", "--device cuda: CuPy is not installed"),
    ],
)
def test_unfit_workers(cluster, before, message):
    if before:
        cluster.add_workers(1, before)
    result = gpucurve(
        "euler", save("a.png"), "--device", "cuda", "--cluster", cluster.file, before=IMPATIENT
    )
    assert (result.status, result.out) == (2, "")
    assert message in result.err


@pytest.mark.skipif(sys.platform != "linux", reason="uses /proc")
def test_paths_that_workers_cannot_see(cluster):
    cluster.add_workers(1)
    save("in/a.png")
    result = gpucurve("euler", "/proc/self/cwd/in", "--cluster", cluster.file)
    assert result.status == 2
    assert "cannot see /proc/self/cwd/in/a.png" in result.err


def test_no_scheduler():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        result = gpucurve("euler", save("a.png"), "--cluster", address, before=IMPATIENT)
    assert result.status == 2
    assert f"no Dask scheduler answered at {address}" in result.err
    assert "scheduler file" in gpucurve("euler", "a.png", "--cluster", "missing.json").err


def test_without_the_extra():
    before = "import sys; sys.modules['distributed'] = None"
    result = gpucurve("euler", save("a.png"), "--cluster", "127.0.0.1:1", before=before)
    assert result.status == 2
    assert ".[cluster]" in result.err
