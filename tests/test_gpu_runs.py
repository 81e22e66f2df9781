"""Files that a GPU decodes give the CPU's rows and masks, and `auto` goes by what it measures."""

import os
import shutil
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from gpucurve.backends import choice
from gpucurve.backends.png.cuda import CudaPngCodec
from gpucurve.batch import switching
from gpucurve.batch.budget import Budget
from gpucurve.batch.entries import series_of
from gpucurve.batch.gpu_check import GpuMismatch
from gpucurve.batch.gpu_process import Trial
from gpucurve.batch.job import Job
from gpucurve.batch.outcome import Outcome
from gpucurve.batch.results import Shown
from gpucurve.batch.rows import Formatter
from gpucurve.batch.worker import InProcess, Setting, Worker
from gpucurve.commands.measure import Measure
from gpucurve.reading.options import ReadingOptions
from gpucurve.sources.file_source import FileSource
from gpucurve.sources.pictures import Wanted
from tests import png_writer
from tests.commands import EMULATING, LARGE_JOB, files_under, gpucurve, load, save
from tests.opening import find_images

pytestmark = pytest.mark.usefixtures("here")
FILES = 30
COUNTING = """
from gpucurve.backends.png.cuda import CudaPngCodec
decode = CudaPngCodec.decode
def counted(codec, batch):
    with open("decoded", "a") as log:
        log.write("x" * batch.files)
    return decode(codec, batch)
CudaPngCodec.decode = counted
"""


def blobs(seed):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(24, 70)), 2)
    return field > 0.05


def with_palette(labels):
    image = Image.fromarray(labels)
    image.putpalette([0, 0, 0, *range(30, 255)])
    return image


FORMS = {
    "grey": lambda mask: Image.fromarray(mask * np.uint8(255)),
    "bit": Image.fromarray,
    "deep": lambda mask: Image.fromarray(mask * np.uint16(1000)),
    "labels": lambda mask: with_palette(ndimage.label(mask)[0].astype(np.uint8)),
    "red": lambda mask: Image.fromarray(mask[..., None] * np.uint8([200, 0, 0])),
    "soft": lambda mask: (
        Image.fromarray(mask * np.uint8(255))
        .resize((280, 96), Image.Resampling.NEAREST)
        .rotate(9, Image.Resampling.BILINEAR)
    ),
}


def make_folder(form, count=FILES):
    """With files that the GPU must hand back among the sound ones."""
    os.makedirs(f"in/{form}")
    for index in range(count):
        FORMS[form](blobs(index % 40)).save(f"in/{form}/{index}.png")
    data = Path(f"in/{form}/7.png").read_bytes()
    start = data.index(b"IDAT") - 4
    stream = zlib.compress(b"\7" * 100 + os.urandom(30))
    damaged = data[:start] + png_writer.chunk(b"IDAT", stream) + png_writer.chunk(b"IEND", b"")
    Path(f"in/{form}/7.png").write_bytes(damaged)
    save(f"in/{form}/8.bmp", blobs(8))
    os.remove(f"in/{form}/8.png")


@pytest.fixture(params=["emulator", pytest.param("gpu", marks=pytest.mark.gpu)])
def backend(request):
    if request.param == "gpu":
        return choice.open_gpu()
    return request.getfixturevalue("emulated_backend")


def measured(gpu):
    job = Job(
        FileSource(Wanted(ReadingOptions(), label_maps="each")), Measure(8, Shown(label=True))
    )
    setting = Setting(Formatter("csv", job.columns), "cuda", use_numba=True)
    worker = Worker(job, setting, Budget(None), gpu and InProcess(gpu))
    return worker.run(series_of(find_images(["in"]), {}), on_gpu=True)


@pytest.mark.parametrize("form", FORMS)
def test_rows_and_messages_are_those_of_the_cpu(backend, form, monkeypatch):
    make_folder(form)
    decoded, decode = [], CudaPngCodec.decode
    monkeypatch.setattr(
        CudaPngCodec,
        "decode",
        lambda self, batch: decoded.append(batch.files) or decode(self, batch),
    )
    outcome, expected = measured(backend), measured(None)
    assert decoded == [FILES - 1]
    assert (outcome.text, outcome.notes) == (expected.text, [])
    assert [path for path, _ in outcome.failures] == [f"in/{form}/7.png"]
    if form != "soft":
        rows = [line.split(",") for line in outcome.text.decode().splitlines()]
        areas = [int(row[9]) for row in rows if row[0].endswith("/0.png")]
        assert sum(areas) == blobs(0).sum()
        assert len(areas) == (ndimage.label(blobs(0))[1] if form == "labels" else 1)


def test_a_gpu_that_decodes_wrongly_is_caught(backend, monkeypatch):
    make_folder("grey")
    apply = CudaPngCodec.apply

    def shifted(*arguments):
        on, void = apply(*arguments)
        return replace(on, words=on.words >> 1), void

    monkeypatch.setattr(CudaPngCodec, "apply", shifted)
    with pytest.raises(GpuMismatch, match="differ on in/grey/"):
        measured(backend)


@pytest.mark.parametrize("command", ["segment", "clean --min-size 9 --max-hole 4", "label"])
def test_outputs_are_those_of_the_cpu(backend, command):
    make_folder("grey", 200)
    before = LARGE_JOB + COUNTING + (EMULATING if "emulator" in backend.name else "")
    results = {
        device: gpucurve(
            *command.split(), "in", "-o", device, "--device", device, "--workers", 1, before=before
        )
        for device in ("cpu", "cuda")
    }
    assert os.path.getsize("decoded") > 100
    assert "differed" not in results["cuda"].err
    assert results["cuda"].out.replace("cuda/", "cpu/") == results["cpu"].out
    assert files_under("cuda") == files_under("cpu")
    for name in files_under("cpu"):
        assert np.array_equal(load(f"cuda/{name}"), load(f"cpu/{name}"))


def test_pairs_are_decoded_side_by_side(backend):
    for form in ("grey", "bit", "labels"):
        make_folder(form)
    Image.fromarray(blobs(99)).save("in/bit/3.png")
    for index in range(FILES):
        save(f"tiffs/{index}.tif", blobs(index + 1))
    before = LARGE_JOB + COUNTING + (EMULATING if "emulator" in backend.name else "")
    for pair, files in (
        ("in/grey in/bit", 2 * (FILES - 1)),
        ("in/labels in/labels --per-label", 2 * (FILES - 1)),
        ("in/grey tiffs", 0),
    ):
        Path("decoded").write_text("")
        on_cpu, on_gpu = (
            gpucurve("compare", *pair.split(), "--device", device, "--workers", 1, before=before)
            for device in ("cpu", "cuda")
        )
        assert on_gpu.out == on_cpu.out
        assert sum(map(bool, on_gpu.column("error"))) == 1
        assert os.path.getsize("decoded") == files


@pytest.mark.parametrize(
    ("line", "folders"),
    [
        ("measure in/grey --within disc.png", 1),
        ("measure in/grey --within disc.tif", 1),
        ("measure in/grey --within small.png", 0),
        ("objects in/labels --within in/bit", 2),
        ("clean in/labels --within disc.png --min-size 9 -o out", 1),
        ("clean in/grey --within in/bit --min-size 9 -o out", 2),
        ("compare in/labels in/labels --per-label --within in/bit", 3),
    ],
)
def test_files_are_decoded_within_their_masks(backend, line, folders):
    for form in ("grey", "labels"):
        make_folder(form)
    for index, name in enumerate(os.listdir("in/grey")):
        save(f"in/bit/{name}", blobs(50 + index))
    save("disc.png", blobs(99))
    save("disc.tif", blobs(99))
    save("small.png", blobs(99)[1:])
    before = LARGE_JOB + COUNTING + (EMULATING if "emulator" in backend.name else "")
    Path("decoded").write_text("")
    found = []
    for device in ("cpu", "cuda"):
        result = gpucurve(*line.split(), "--device", device, "--workers", 1, before=before)
        outputs = {name: load(f"out/{name}").tolist() for name in files_under("out")}
        found.append((result.out, outputs))
        shutil.rmtree("out", ignore_errors=True)
    assert found[0] == found[1]
    assert folders * (FILES - 1) <= os.path.getsize("decoded") <= folders * FILES


def test_auto_moves_over_in_the_middle_of_a_run(backend):
    make_folder("bit", 4000)
    # Each file is slow on the CPU until the GPU's process has decoded some.
    slow = """
import os, time
from gpucurve.batch import switching
from gpucurve.batch.worker import Worker
switching.LEAST_START_SECONDS, switching.TRIAL_SHARE, switching.TRIAL_SECONDS = 0, 10, 2
run = Worker.run
def slowly(worker, chunk, on_gpu, **more):
    seconds = 0 if on_gpu else 0.03 * sum(map(len, chunk))
    time.sleep(seconds)
    outcome = run(worker, chunk, on_gpu, **more)
    outcome.seconds["read"] += seconds
    return outcome
Worker.run = slowly
"""
    before = slow + (EMULATING if "emulator" in backend.name else "")
    result = gpucurve("euler", "in", "--workers", 1, before=before)
    assert "on cpu and cuda" in result.err
    assert result.out == gpucurve("euler", "in", "--device", "cpu").out


class FakeProcess:
    workers, started, is_stopped = 4, None, False

    def __init__(self, trial):
        self.trial = trial

    def start(self, sample):
        self.started = 0

    def has_answered(self):
        return self.trial is not None

    def answer(self):
        return self.trial

    def stop(self):
        self.is_stopped = True


@pytest.mark.parametrize(
    ("left", "trial", "on_the_gpu", "expected"),
    [
        (1000, Trial(1e-5, 1e-5), 2e-5, switching.TOO_SHORT),
        (10**6, Trial(1e-5, 1e-5), 2e-5, None),
        # Alone it would win, but four workers must share it.
        (10**6, Trial(1e-5, 3e-4), 2e-5, switching.SLOWER),
        (10**6, Trial(1e-5, 1e-5), 2e-3, switching.SLOWER),
        (10**6, None, 2e-5, switching.TOO_SHORT),
    ],
    ids=["short job", "fast", "shared", "slow after all", "never starts"],
)
def test_what_auto_chooses(monkeypatch, left, trial, on_the_gpu, expected):
    process = FakeProcess(trial)
    monkeypatch.setattr(switching, "perf_counter", lambda: 1000)
    chooser = switching.GpuChoice(reason=switching.TOO_SHORT, process=process)
    for _ in range(40):
        outcome = Outcome(items=50, on_gpu=chooser.on_gpu)
        outcome.seconds["read"] = 50 * (on_the_gpu if chooser.on_gpu else 1e-3)
        chooser.observe(outcome, left, list_of)
    assert (chooser.on_gpu, chooser.reason) == (expected is None, expected)
    assert (process.started is None) == (left == 1000)
    assert process.is_stopped == (trial is None or trial.computing > 1e-4)


def test_compiling_does_not_make_the_cpu_look_slow(monkeypatch):
    monkeypatch.setattr(switching, "perf_counter", lambda: 1000)
    chooser = switching.GpuChoice(process=FakeProcess(Trial(1e-3, 1e-4)))
    for compiling in [5] + [0] * 39:
        outcome = Outcome(items=50, compiling=compiling)
        outcome.seconds["read"] = 50 * 1e-3 + compiling
        chooser.observe(outcome, 10**6, list_of)
    assert chooser.reason == switching.SLOWER


def list_of(files):
    return [None] * files
