"""Every command gives the CPU's rows and files on a GPU, and a GPU that is wrong is caught."""

import os
import shlex
import shutil
from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pytest
import tifffile
from scipy import ndimage

import gpucurve as library
from gpucurve.backends.png.cuda import CudaPngCodec
from gpucurve.batch import gpu_check
from gpucurve.batch.budget import Budget
from gpucurve.batch.entries import series_of
from gpucurve.batch.job import Job
from gpucurve.batch.rows import Formatter
from gpucurve.batch.worker import InProcess, Setting, Worker
from gpucurve.commands import COMMANDS
from gpucurve.commands.label import Label
from gpucurve.commands.measure import Measure
from gpucurve.reading.options import ReadingOptions
from gpucurve.sources import read_many
from gpucurve.sources.file_source import FileSource
from gpucurve.sources.pictures import Wanted
from tests import oracles
from tests.commands import EMULATING, LARGE_JOB, copies, files_under, gpucurve, load, save
from tests.opening import find_images

pytestmark = pytest.mark.usefixtures("here")
RUNS = [
    "segment masks maps --ignore 255 -o out --preview look",
    "segment masks --instances --close-gaps 1 -o out",
    "euler --conn 8 masks maps --ignore 255",
    "measure masks maps --ignore 255 --within masks/1.png",
    "objects masks maps --ignore 255",
    "label scans -o out",
    "clean maps --ignore 255 --min-size 9 --max-hole 4 -o out",
    "clean masks maps --ignore 255 --within masks/1.png --min-size 9 -o out",
    "clean scans --keep-largest 1 -o out",
    "compare maps maps --per-label --ignore 255 --scores matching --preview look",
    "compare masks masks --within masks/1.png --tile 8",
    "volume scans",
    "sweep maps",
    "check masks",
    "outline masks maps --ignore 255 -o out",
    "objects maps --ignore 255 --columns all --intensity masks",
    "compare masks masks --instances --scores all",
    "outline masks maps --ignore 255 --min-size 3 -o out",
]
WITHOUT_A_DEVICE = {"rasterize", "generate", "discover", "info"}


def field(seed, shape=(24, 70)):
    return ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 2)


def make_inputs():
    for index in range(26):
        save(f"masks/{index}.png", field(index) > 0.05)
        labels = np.uint8([0, 1, 2, 255])[np.digitize(field(index), [0, 0.1, 0.2])]
        save(f"maps/{index}.png", labels if index else labels == 99)
    voxels = np.digitize(field(0, (9, 12, 20)), [0, 0.04]).astype(np.uint8)
    os.mkdir("scans")
    nibabel.save(nibabel.Nifti1Image(voxels.T, np.diag([2.0, 3, 4, 1])), "scans/a.nii")
    space = {"space": "RAS", "space directions": np.eye(3) * 2.5, "space origin": [90.0, 1, 2]}
    nrrd.write("scans/b.nrrd", (voxels > 0).astype(np.uint8), space)


def content(path):
    """Each device deflates masks in its own way."""
    return load(path).tobytes() if path.endswith(".png") else Path(path).read_bytes()


@pytest.fixture(params=["emulator", pytest.param("gpu", marks=pytest.mark.gpu)])
def gpu(request):
    """What makes a command find one."""
    if request.param == "gpu":
        return LARGE_JOB
    request.getfixturevalue("emulated_backend")
    return LARGE_JOB + EMULATING


def test_every_command_is_run():
    assert {line.split()[0] for line in RUNS} == set(COMMANDS) - WITHOUT_A_DEVICE


@pytest.mark.parametrize("line", RUNS)
def test_rows_and_files_are_those_of_the_cpu(gpu, line):
    make_inputs()
    results, files = {}, {}
    for device in ("cpu", "cuda"):
        results[device] = gpucurve(
            *shlex.split(line), "--device", device, "--workers", 1, before=gpu
        )
        written = [name for name in files_under(".") if name.startswith(("out", "look"))]
        files[device] = {name: content(name) for name in written}
        for folder in ("out", "look"):
            shutil.rmtree(folder, ignore_errors=True)
    assert " 0 failed" in results["cuda"].err
    assert "on cuda" in results["cuda"].err
    assert (results["cuda"].status, results["cuda"].out) == results["cpu"][:2]
    assert files["cuda"] == files["cpu"]
    assert bool(files["cpu"]) == ("out" in line or "look" in line)


def test_a_prediction_in_the_ignored_value_is_refused(gpu):
    make_inputs()
    run = ("compare", "masks", "maps", "--per-label", "--ignore", 255, "--workers", 1)
    save("masks/3.png", load("maps/3.png") == 255)
    save("masks/4.png", load("maps/4.png"))
    result = gpucurve(*run, "--device", "cuda", before=gpu)
    assert {row["file"] for row in result.rows if row["dice"]} == {"masks/3.png", "masks/4.png"}
    assert result.out == gpucurve(*run, "--device", "cpu").out


def test_a_label_is_not_sought_in_a_mask(gpu):
    make_inputs()
    run = ("compare", "masks", "maps", "--label", 1, "--ignore", 255, "--workers", 1)
    save("masks/4.png", load("maps/4.png") % 255)
    result = gpucurve(*run, "--device", "cuda", before=gpu)
    assert {row["file"] for row in result.rows if row["dice"]} == {"masks/4.png"}
    assert result.out == gpucurve(*run, "--device", "cpu").out


def test_a_white_truth_is_not_empty_under_a_small_label(gpu):
    for index in range(20):
        save(f"ours/{index}.png", np.uint8(field(index) > 0))
        save(f"truths/{index}.png", np.uint8(field(index) > 0) * (255 if index == 7 else 1))
    run = ("compare", "ours", "truths", "--label", 1, "--workers", 1)
    result = gpucurve(*run, "--device", "cuda", before=gpu)
    assert [row["file"] for row in result.rows if row["dice"] != "1.0"] == ["ours/7.png"]
    assert "its truth has only black and white" in result.out
    assert result.out == gpucurve(*run, "--device", "cpu").out


def test_small_labels_among_soft_masks_are_not_cut(gpu):
    for index in range(30):
        soft = ndimage.gaussian_filter(255.0 * (field(index) > 0), 1.5).astype(np.uint8)
        save(f"soft/{index}.png", soft // 8 if index == 7 else soft)
    save("soft/9.png", np.uint8([0, 9, 30])[np.digitize(field(9), [0, 0.001])] * (field(3) > 0))
    result = gpucurve("measure", "soft", "--workers", 1, "--device", "cuda", before=gpu)
    rows = {row["file"]: row for row in result.rows}
    assert rows["soft/7.png"]["area"] == "0" != rows["soft/9.png"]["area"]
    assert result.out == gpucurve("measure", "soft", "--device", "cpu").out


# `auto` takes the GPU from the first file on, which after so many images starts to lose pixels.
FAULTY = """
from gpucurve.batch import gpu_check, planning
planning.LONG_RECURRENCE_SECONDS = planning.FORK_SECONDS = -1
upload, seen = CudaBackend.upload, 0
def faulty(backend, array):
    global seen
    if array.ndim == 3:
        seen += len(array)
        if seen > {sound}:
            {fault}
    return upload(backend, array)
CudaBackend.upload = faulty
gpu_check.SPOT_CHECK_SHARE = 1000
"""
WRONG = "array = array & array >> 1"


@pytest.mark.usefixtures("emulated_backend")
class TestAFaultyGpu:
    def run(self, *arguments, sound=0, fault=WRONG):
        before = EMULATING + FAULTY.format(sound=sound, fault=fault)
        return gpucurve(*arguments, "--workers", 2, before=before)

    @pytest.fixture(autouse=True)
    def tiffs(self, here):
        """The first are blank, and show no fault."""
        os.mkdir("in")
        for index in range(60):
            tifffile.imwrite(
                f"in/{index}.tif", (field(index) > 0.05 + (index < 30)) * np.uint8(255)
            )

    @pytest.mark.parametrize("command", ["measure in", "compare in in"])
    def test_auto_redoes_its_work_on_the_cpu(self, command):
        result = self.run(*command.split())
        assert result.out == gpucurve(*command.split(), "--device", "cpu").out
        assert "the GPU and the CPU differ on in/3" in result.err

    @pytest.mark.parametrize(
        "fault", ["raise ValueError('bad launch')", "__import__('os')._exit(9)"]
    )
    def test_auto_outlives_an_error(self, fault):
        result = self.run("measure", "in", sound=40, fault=fault)
        assert (result.status, result.out) == (0, gpucurve("measure", "in", "--device", "cpu").out)
        assert "bad launch" in result.err or "the GPU's process died" in result.err

    def test_cuda_stops(self):
        result = self.run("measure", "in", "--device", "cuda")
        assert result.status == 2
        assert "the GPU and the CPU differ" in result.err
        assert set(result.column("area")) <= {"0"}

    def test_a_spot_check_says_what_to_redo(self):
        for index in range(1500):
            save(f"many/{index}.bmp")
        result = self.run("measure", "many", sound=1000)
        assert result.status == 1
        assert "from many/0.bmp to many/" in result.err
        last = int(result.err.partition(" to many/")[2].partition(".")[0])
        assert set(result.column("area")[last + 1 :]) == {"12"}


def on_the_emulator(backend, operation):
    job = Job(FileSource(Wanted(ReadingOptions())), operation)
    setting = Setting(Formatter("csv", job.columns), "cuda", use_numba=True)
    worker = Worker(job, setting, Budget(None), InProcess(backend))
    return worker.run(series_of(find_images(["in"]), {}), on_gpu=True)


@pytest.mark.parametrize(("share", "checks"), [(1000, 2 + 9), (0, 2)])
def test_one_in_a_hundred_is_checked_if_there_is_time(emulated_backend, monkeypatch, share, checks):
    copies("in", 1000, oracles.noise((5, 5), [0.4])[0])
    repeated, compute = [], gpu_check.compute
    monkeypatch.setattr(gpu_check, "SPOT_CHECK_SHARE", share)
    monkeypatch.setattr(gpu_check, "compute", lambda *each: repeated.append(1) or compute(*each))
    monkeypatch.setattr("gpucurve.batch.job.GPU_ROOM", 100 * 25 * 2)
    on_the_emulator(emulated_backend, Measure(8))
    assert len(repeated) == checks


def test_all_are_decoded_at_once_however_few_the_operation_takes(emulated_backend, monkeypatch):
    copies("in", 40, field(0) > 0.05)
    decoded, computed, decode, compute = [], [], CudaPngCodec.decode, Label.compute
    monkeypatch.setattr("gpucurve.batch.job.GPU_ROOM", 10 * 24 * 70 * 17)
    monkeypatch.setattr(
        CudaPngCodec, "decode", lambda *each: decoded.append(each[1].files) or decode(*each)
    )
    monkeypatch.setattr(
        Label, "compute", lambda *each: computed.append(each[2].count) or compute(*each)
    )
    on_the_emulator(emulated_backend, Label(8, 0, False, False))
    assert decoded == [40]
    assert [count for count in computed if count > 1] == [10] * 4


def test_read_masks_checks_too(emulated_backend, monkeypatch):
    copies("in", 30, field(0) > 0.05)
    monkeypatch.setattr(read_many, "open_gpu", lambda: emulated_backend)
    monkeypatch.setattr(read_many, "SECONDS_A_FILE", 1)
    assert (library.read_masks("in", "cuda") == (field(0) > 0.05)).all()
    apply = CudaPngCodec.apply
    monkeypatch.setattr(CudaPngCodec, "apply", lambda *each: (apply(*each)[0].widened(), None))
    with pytest.raises(RuntimeError, match="the GPU and the CPU differ on in/29"):
        library.read_masks("in", "cuda")
