"""Choosing a device, and what a worker does when its GPU or memory runs short."""

import multiprocessing
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from gpucurve.batch import budget
from gpucurve.batch.entries import series_of
from gpucurve.batch.job import Job
from gpucurve.batch.rows import Formatter
from gpucurve.batch.worker import InProcess, Setting, Worker
from gpucurve.commands.measure import Measure
from gpucurve.reading.options import ReadingOptions
from gpucurve.sources.file_source import FileSource
from gpucurve.sources.pictures import Wanted
from tests import commands, oracles
from tests.commands import copies, gpucurve, save
from tests.opening import find_images

pytestmark = pytest.mark.usefixtures("here")
NO_CUPY = "import sys; sys.modules['cupy'] = None"
BROKEN_CUPY = "import sys; sys.path.insert(0, 'broken')"
# Makes `auto` take the GPU from the first file on.
EAGER = """
from gpucurve.backends import choice
from gpucurve.batch import planning
choice.require_driver, planning.LONG_RECURRENCE_SECONDS = int, -1
"""


@pytest.mark.parametrize(
    ("before", "why"), [(NO_CUPY, "CuPy is not installed"), (BROKEN_CUPY, "libnvrtc")]
)
def test_without_a_working_gpu(before, why):
    os.mkdir("broken")
    Path("broken/cupy.py").write_text("raise OSError('libnvrtc.so: cannot open')")
    fallen_back = gpucurve("segment", save("a.png"), "--method", "coloring", before=before + EAGER)
    assert (fallen_back.status, fallen_back.column("inside")) == (0, ["3"])
    assert "on cpu" in fallen_back.err
    assert why in fallen_back.err
    assert why in gpucurve("info", before=before).out

    refused = gpucurve("euler", "a.png", "--device", "cuda", before=before)
    assert (refused.status, refused.out) == (2, "")
    assert why in refused.err
    assert "cuda13" in refused.err


@pytest.mark.usefixtures("emulated_backend")
@pytest.mark.parametrize("crashes", [False, True])
def test_one_process_computes_for_all_workers(crashes):
    emulating = f"""
import os
from gpucurve.backends import choice
from gpucurve.backends.cuda import CudaBackend
from gpucurve.batch import gpu_process
from tests.emulator import EmulatedDevice
class Backend(CudaBackend):
    def fill(self, *arguments):
        if {crashes} and os.path.getsize("opened") == 1:
            os.kill(os.getpid(), 9)
        return super().fill(*arguments)
def open_gpu():
    with open("opened", "a") as log:
        log.write("x")
    return Backend(EmulatedDevice())
choice.open_gpu, choice.require_cupy, choice.use_own_stream = open_gpu, int, int
gpu_process.MAILBOX_BYTES = 2000
"""
    images = [oracles.noise((20 + index % 2 * 200, 70), [0.45], index)[0] for index in range(40)]
    for index, image in enumerate(images):
        save(f"in/{index}.png", image)
    result = gpucurve("segment", "in", "--device", "cuda", "--workers", 3, before=emulating)
    assert "0 failed" in result.err
    assert "on cuda (emulator)" in result.err
    assert Path("opened").read_text() == "x" * (1 + crashes)
    for index, image in enumerate(images):
        assert (commands.load(f"in_segmented/{index}.png") == oracles.fill(image, 8)).all()


@pytest.mark.gpu
def test_auto_takes_the_gpu_only_when_it_repays():
    copies("in", 8, oracles.noise((4000, 4000), [0.2])[0])
    assert "on cuda" in gpucurve("segment", "in", "--method", "coloring", "--workers", 2).err
    assert "on cpu" in gpucurve("euler", "in").err
    assert "cuda" in gpucurve("info").out


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["auto", "cuda"])
def test_a_gpu_that_really_runs_out(device):
    small, large = oracles.noise((500, 500), [0.4])[0], oracles.noise((3000, 3000), [0.4])[0]
    for index in range(200):
        save(f"in/{index}.tif", small)
    save("in/large.png", large)
    limited = commands.ENVIRONMENT | {"CUPY_GPU_MEMORY_LIMIT": str(3 * 10**6)}
    result = gpucurve(
        "measure", "in", "--device", device, "--workers", 1, before=EAGER, env=limited
    )
    last = str(oracles.holes(large, 8)) if device == "auto" else ""
    assert result.column("holes") == [str(oracles.holes(small, 8))] * 200 + [last]


@pytest.mark.parametrize("device", ["auto", "cuda"])
def test_batches_split_until_they_fit(emulated_backend, monkeypatch, device):
    images = [*oracles.noise((20, 20), [0.4] * 9), oracles.noise((90, 90), [0.4])[0]]
    for index, image in enumerate(images):
        save(f"in/{index}.png", image)
    uploads = []

    def upload(words):
        if words.size > 60:
            raise MemoryError
        uploads.append(len(words))
        return words

    monkeypatch.setattr(emulated_backend, "upload", upload)
    job = Job(FileSource(Wanted(ReadingOptions())), Measure(8))
    setting = Setting(Formatter("csv", job.columns), device, keeps_rows=True)
    worker = Worker(job, setting, budget.Budget(None), InProcess(emulated_backend))
    outcome = worker.run(series_of(find_images(["in"]), {}), on_gpu=True)
    holes, expected = (
        [row[job.columns.index("holes")] for row in outcome.rows],
        [oracles.holes(each, 8) for each in images],
    )
    assert uploads == [2, 2, 2, 3]
    assert holes == (expected if device == "auto" else [*expected[:-1], None])
    assert len(outcome.devices) == (2 if device == "auto" else 1)


def test_large_images_take_turns():
    shared, inside, company = budget.Budget(1000, multiprocessing.get_context()), [], []
    both_small = threading.Barrier(2, timeout=60)

    def work(needed):
        with shared.hold(needed):
            inside.append(needed)
            if needed == 400:
                both_small.wait()
            company.append(sum(inside))
            both_small.wait() if needed == 400 else time.sleep(0.01)
            inside.remove(needed)

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(work, [400, 400]))
        list(threads.map(work, [600, 5000, 600, 600]))
    assert sorted(company) == [600, 600, 600, 800, 800, 5000]
