"""Choose the kind of workers, and whether to load Numba, from the headers of a few files."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

from gpucurve.backends import choice
from gpucurve.batch.budget import Budget
from gpucurve.batch.job import Job, Size
from gpucurve.batch.machine import usable_cores
from gpucurve.batch.pools import Pool, ProcessPool, ThreadPool, process_context
from gpucurve.batch.switching import TOO_SHORT, GpuChoice, MeasuredChoice, WithGpu
from gpucurve.batch.worker import Setting, Worker
from gpucurve.core.compiling import repays_numba

# One core's time to read a file without Numba, and to start the workers.
PLAIN_FILE_SECONDS, PLAIN_BYTE_SECONDS, FORK_SECONDS = 120e-6, 2e-9, 0.03
# With less reading than this for each worker, the compiled PNG codec saves no time worth having.
CODEC_SECONDS = 0.05
# A GPU is hundreds of times as fast at the recurrences, so this much of them needs no trial.
LONG_RECURRENCE_SECONDS = 2.0
# A GPU decodes hundreds of PNG files in the time of one, so it is given this many at once.
GPU_FILES, GPU_PIXELS = 256, 2**28


class Plan(NamedTuple):
    setting: Setting
    pool: Pool
    gpu: GpuChoice
    # The whole job is one short task.
    is_tiny: bool = False
    # The fewest items in a task for the GPU.
    gpu_chunk: int = 1


def make_plan(
    job: Job[Any],
    setting: Setting,
    sample: Sequence[str],
    count: int,
    workers: int | None,
    memory: int | None,
) -> Plan:
    """Raises `NoGpuError` if the device is "cuda" and none works."""
    sizes = [size for path in sample if (size := _size_of(job, path))] or [Size(1, 1, 1)]
    reading = count * fmean(
        PLAIN_FILE_SECONDS + PLAIN_BYTE_SECONDS * size.decoded_bytes for size in sizes
    )
    recurrence = count * fmean(map(job.operation.recurrence_seconds, sizes))
    without_numba = reading + count * fmean(map(job.operation.seconds_without_numba, sizes))
    is_tiny = reading < FORK_SECONDS and not recurrence and setting.device != "cuda"
    # A thread cannot be stopped, and would go on filling a folder of slices that is being cleared.
    if job.sink and job.sink.naming.in_3d:
        is_tiny = False
    if is_tiny and not repays_numba(without_numba):
        is_tiny = without_numba < FORK_SECONDS

    cores = 1 if is_tiny else workers or usable_cores()
    processes = min(cores, count)
    # Workers that share memory bandwidth speed Pillow up by less than their number.
    use_numba = repays_numba(without_numba / min(processes, 4))
    has_few_files = reading / processes < CODEC_SECONDS
    setting = setting._replace(
        use_numba=use_numba, threads=cores // processes, has_few_files=has_few_files
    )
    here = Worker(job, setting, Budget(memory))
    if is_tiny:
        reason = (_why_no_gpu() or TOO_SHORT) if setting.device == "auto" else None
        return Plan(setting, ThreadPool(here), GpuChoice(reason=reason), is_tiny)

    reason = _why_no_gpu() if setting.device == "auto" else None
    gpu = GpuChoice(reason=reason)
    may_choose = setting.device == "auto" and reason is None
    if setting.device == "cuda" or (
        may_choose and recurrence / processes > LONG_RECURRENCE_SECONDS
    ):
        choice.require_cupy()
        gpu = WithGpu(job, setting, processes, process_context())
    if use_numba:
        here.warm_up(cores)
    if isinstance(gpu, WithGpu):
        try:
            gpu.wait()
        except choice.NoGpuError as error:
            if setting.device == "cuda":
                raise
            gpu = GpuChoice(reason=str(error))
    elif may_choose:
        gpu = MeasuredChoice(job, setting, processes, process_context())
    gpu_chunk = 1
    if 2 * sum(path.lower().endswith(".png") for path in sample) > len(sample):
        largest = max(size.width * size.height for size in sizes)
        gpu_chunk = min(max(GPU_PIXELS // largest, 1), GPU_FILES)
    pool = ProcessPool(job, setting, processes, memory, gpu)
    return Plan(setting, pool, gpu, gpu_chunk=gpu_chunk)


def _why_no_gpu() -> str | None:
    """As far as can be told without starting CUDA."""
    try:
        choice.require_cupy()
        choice.require_driver()
    except choice.NoGpuError as error:
        return str(error)
    return None


def _size_of(job: Job[Any], path: str) -> Size | None:
    try:
        return job.source.size_of(path)
    except Exception:  # Its row will say why.
        return None
