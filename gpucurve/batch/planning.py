"""Choose the device and the kind of workers, from a few of the job's files."""

from collections.abc import Sequence
from time import perf_counter
from typing import NamedTuple

import numpy as np

from gpucurve.backends import choice
from gpucurve.backends.cpu import CpuBackend
from gpucurve.batch.devices import MAILBOX_BYTES
from gpucurve.batch.job import Entry, Item, Job, Setting
from gpucurve.batch.pools import GpuProcess, Pool, ProcessPool
from gpucurve.bits import pack
from gpucurve.compiling import numba_works
from gpucurve.formats.opening import ImageFile, open_image

# One core's time to read a file without Numba, and to advance a pixel by a step.
PLAIN_FILE_SECONDS, PLAIN_BYTE_SECONDS = 120e-6, 2e-9
RECURRENCE_PIXEL_SECONDS = 3e-11
NUMBA_LOAD_SECONDS, FORK_SECONDS = 0.35, 0.03
CUDA_START_SECONDS = 0.8
# The GPU's process spends about this long on each file, most of it in copies.
GPU_FILE_SECONDS, GPU_PIXEL_SECONDS = 10e-6, 100e-12
# No method without a recurrence takes longer for a pixel.
SLOWEST_PIXEL_SECONDS = 8e-9


class Plan(NamedTuple):
    setting: Setting
    pool: Pool
    # Why `auto` took the CPU.
    reason: str | None


class _Size(NamedTuple):
    width: int
    height: int
    decoded_bytes: int


def make_plan(
    job: Job, sample: Sequence[Item], count: int, device: str, workers: int, memory: int
) -> Plan:
    """Raises `NoGpuError` if the device is "cuda" and none works."""
    sizes = [size for item in sample if (size := _size_of(job, item))] or [_Size(1, 1, 1)]
    workers = min(workers, count)
    gpu = None
    if device == "cuda":
        choice.require_cupy()
        gpu = GpuProcess(workers)
    plain = count * sum(_plain_seconds(size, job.fills and not gpu) for size in sizes) / len(sizes)
    # Workers that share memory bandwidth speed Pillow up by less than their number.
    compiled = plain / min(workers, 4) > NUMBA_LOAD_SECONDS and numba_works()
    if compiled:
        _load_loops(job)

    reason = None
    if device == "auto":
        try:
            choice.require_cupy()
            if _gpu_repays(job, sample, sizes, count, workers, compiled):
                pool = ProcessPool(workers, memory, GpuProcess(workers))
                return Plan(Setting(device, compiled), pool, None)
            choice.require_driver()
            reason = "this job has too little computing to repay starting CUDA"
        except choice.NoGpuError as error:
            reason = str(error)

    slow = plain > FORK_SECONDS or job.recurrence_seconds(*sizes[0][:2]) is not None
    setting = Setting("cuda" if gpu else "cpu", compiled)
    return Plan(setting, ProcessPool(workers, memory, gpu) if slow or gpu else Pool(), reason)


def _plain_seconds(size: _Size, fills: bool) -> float:
    steps = (size.width + size.height) / 2 * fills
    recurrence = size.width * size.height * steps * RECURRENCE_PIXEL_SECONDS
    return PLAIN_FILE_SECONDS + PLAIN_BYTE_SECONDS * size.decoded_bytes + recurrence


def _size_of(job: Job, item: Item) -> _Size | None:
    try:
        with open_image(item[0]) as file:
            size = _Size(file.width, file.height, file.decoded_bytes)
    except Exception:  # Its row will say why.
        return None
    return size if size.width * size.height <= job.max_pixels else None


def _load_loops(job: Job) -> None:
    """Once, before the workers fork."""
    from gpucurve.backends.cpu import png_loops

    row = np.zeros(2, np.uint8)
    png_loops.unfilter(row, 1, 1, 1, row)
    png_loops.pack_two_tones(row, 1, 1, np.zeros((1, 8), np.uint8))
    if job.fills:
        CpuBackend().fill(pack(np.zeros((1, 1, 1), bool)), np.zeros(1, bool))


def _gpu_repays(
    job: Job, sample: Sequence[Item], sizes: list[_Size], count: int, workers: int, compiled: bool
) -> bool:
    guesses = [job.recurrence_seconds(size.width, size.height) for size in sizes]
    pixels = sum(size.width * size.height for size in sizes) / len(sizes)
    if guesses[0] is not None:
        reading, computing = 0.0, sum(guess or 0 for guess in guesses) / len(sizes)
    elif job.per_label or count * pixels * SLOWEST_PIXEL_SECONDS / workers < CUDA_START_SECONDS:
        # Labels take hundreds of small launches an image, which no GPU makes quick.
        return False
    elif pixels > 8 * MAILBOX_BYTES:
        # Such images reach the GPU through a pipe, which takes longer than filling them.
        return False
    else:
        reading, computing = _time_on_cpu(job, sample, Setting("cpu", compiled))
    on_cpu = count * (reading + computing) / workers
    on_gpu = CUDA_START_SECONDS + count * max(
        reading / workers, GPU_FILE_SECONDS + pixels * GPU_PIXEL_SECONDS
    )
    return on_gpu < on_cpu


def _time_on_cpu(job: Job, sample: Sequence[Item], setting: Setting) -> tuple[float, float]:
    """A file's time in reading and writing, and in computing."""
    reading, computing = [0.0], [0.0]
    for item in sample:
        entry = Entry(item)
        files: list[ImageFile] = []
        try:
            started = perf_counter()
            job.open(entry, setting, files)
            job.load(entry, setting, files)
            loaded = perf_counter()
            if entry.results is None:
                job.compute(CpuBackend(), job.gather([entry]))
            reading.append(loaded - started)
            computing.append(perf_counter() - loaded)
        except Exception:  # Its row will say why.
            continue
        finally:
            for file in files:
                file.close()
        if sum(reading) + sum(computing) > CUDA_START_SECONDS / 10:
            break
    timed = max(len(reading) - 1, 1)
    return sum(reading) / timed, sum(computing) / timed
