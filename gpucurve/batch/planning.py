"""Choose the kind of workers, and whether to load Numba, from the headers of a few files."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from gpucurve.backends import choice
from gpucurve.batch.budget import Budget
from gpucurve.batch.job import Job, Size
from gpucurve.batch.machine import usable_cores
from gpucurve.batch.pools import Pool, ProcessPool, ThreadPool, process_context
from gpucurve.batch.switching import TOO_SHORT, GpuChoice
from gpucurve.batch.worker import Setting, Worker
from gpucurve.core.compiling import repays_numba

if TYPE_CHECKING:
    from gpucurve.batch.gpu_process import GpuProcess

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
    sizes = _sizes_of(job, sample)
    scale = count / len(sizes)
    reading = scale * sum(
        PLAIN_FILE_SECONDS + PLAIN_BYTE_SECONDS * size.decoded_bytes for size in sizes
    )
    recurrence = scale * sum(map(job.operation.recurrence_seconds, sizes))
    without_numba = reading + scale * sum(map(job.operation.seconds_without_numba, sizes))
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
    reason = (_why_no_gpu() or TOO_SHORT) if setting.device == "auto" else None
    gpu = GpuChoice(reason=reason)
    if is_tiny:
        return Plan(setting, ThreadPool(here), gpu, is_tiny)

    may_choose, started = reason == TOO_SHORT, None
    is_long = recurrence / processes > LONG_RECURRENCE_SECONDS
    if setting.device == "cuda" or (may_choose and is_long):
        choice.require_cupy()
        # CUDA starts while Numba loads.
        started = _gpu_process(job, setting, processes)
        started.start()
    if use_numba:
        here.warm_up(cores)
    if started:
        try:
            started.answer()
            gpu = GpuChoice(on_gpu=True, process=started)
        except choice.NoGpuError as error:
            if started.is_required:
                raise
            gpu.give_up(str(error))
    elif may_choose:
        gpu = GpuChoice(reason=reason, process=_gpu_process(job, setting, processes))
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


def _gpu_process(job: Job[Any], setting: Setting, workers: int) -> "GpuProcess":
    from gpucurve.batch.gpu_process import GpuProcess

    return GpuProcess(job, setting, workers, process_context())


def _sizes_of(job: Job[Any], paths: Sequence[str]) -> list[Size]:
    sizes = []
    for path in paths:
        with suppress(Exception):  # Its row will say why.
            sizes.append(job.source.size_of(path))
    return sizes or [Size(1, 1, 1)]
