"""Whether a run uses the GPU. `auto` starts on the CPU, and moves over if that measures faster."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

from gpucurve.backends.choice import NoGpuError
from gpucurve.batch.budget import Budget
from gpucurve.batch.entries import Chunk
from gpucurve.batch.gpu_process import GpuProcess, RemoteGpu, Trial
from gpucurve.batch.job import Job
from gpucurve.batch.outcome import Outcome
from gpucurve.batch.worker import InProcess, Setting, Worker
from gpucurve.core.backend import Backend

# Trying the GPU takes one core, and is given up when it has had this share of the job's time.
TRIAL_SHARE = 0.08
# CUDA starts nowhere in less, so a job that ends or a share that runs out sooner does not try.
LEAST_START_SECONDS = 1.0
# The first trial on a machine also compiles the kernels. Cut short, it would never get done.
COMPILING_SECONDS = 60
# The trial's files would take one core this long.
TRIAL_SECONDS, MOST_TRIAL_FILES = 0.25, 512
TOO_SHORT = "this job is too short to repay starting CUDA"
SLOWER = "the GPU measured no faster on these files"


class GpuChoice:
    """A choice that is made beforehand. Without a process, any GPU is the workers' own."""

    def __init__(self, on_gpu: bool = False, reason: str | None = None) -> None:
        self.on_gpu = on_gpu
        # Why `auto` took the CPU.
        self.reason = reason

    def lines(self, workers: int) -> Sequence[RemoteGpu | None]:
        return [None] * workers

    def observe(self, outcome: Outcome, left: int, sample: Callable[[int], Chunk]) -> None:
        """`left` items are yet to be handed out, and `sample` gives some of them."""

    def give_up(self, reason: str) -> None:
        """For the rest of the run."""
        self.on_gpu, self.reason = False, reason

    def restart(self) -> None:
        """After the workers were stopped."""

    def stop(self) -> None:
        """At once."""


class WithGpu(GpuChoice):
    """The GPU from the first file on. CUDA starts while the parent does other things."""

    def __init__(self, job: Job[Any], setting: Setting, workers: int, context: Any) -> None:
        super().__init__(on_gpu=True)
        self._is_required = setting.device == "cuda"
        self._fork = partial(GpuProcess, workers, context, partial(_try_out, job, setting))
        self._process = self._fork()
        self._begin()

    def _begin(self) -> None:
        self._process.start()

    def wait(self) -> None:
        """Raises `NoGpuError` if CUDA does not start."""
        self._process.answer()

    def lines(self, workers: int) -> Sequence[RemoteGpu | None]:
        return [RemoteGpu(mailbox, self._is_required) for mailbox in self._process.mailboxes]

    def restart(self) -> None:
        self.stop()
        if not self._is_required:
            self.give_up(self.reason or "a process died while the GPU was in use")
            return
        self._process = self._fork()
        self._begin()
        self.wait()

    def stop(self) -> None:
        self._process.stop()


class MeasuredChoice(WithGpu):
    """Workers never wait for CUDA, and the trial runs beside them, so a poor GPU costs little."""

    def __init__(self, job: Job[Any], setting: Setting, workers: int, context: Any) -> None:
        self._workers, self._is_settled = workers, False
        self._cpu, self._gpu = _Rate(), _Rate()
        super().__init__(job, setting, workers, context)

    def _begin(self) -> None:
        self.on_gpu, self.reason = False, TOO_SHORT

    def give_up(self, reason: str) -> None:
        self._settle_on_cpu(reason, in_use=True)

    def observe(self, outcome: Outcome, left: int, sample: Callable[[int], Chunk]) -> None:
        (self._gpu if outcome.on_gpu else self._cpu).add(outcome)
        if self._is_settled or not self._cpu.items:
            return
        allowed = TRIAL_SHARE * self._cpu.each * (self._cpu.items + left)
        if self.on_gpu:
            # Every worker's first task on the GPU includes the check against the CPU.
            if self._gpu.tasks >= 2 * self._workers and self._gpu.each > self._cpu.each:
                self._settle_on_cpu(SLOWER, in_use=True)
        elif self._process.started is None:
            is_long = self._cpu.each * left / self._workers > 2 * LEAST_START_SECONDS
            if is_long and allowed > LEAST_START_SECONDS and self._cpu.tasks > 4 * self._workers:
                files = min(max(int(TRIAL_SECONDS / self._cpu.each), 1), MOST_TRIAL_FILES)
                self._process.start(sample(files))
        elif self._process.has_answered():
            self._judge()
        elif perf_counter() - self._process.started > allowed + COMPILING_SECONDS:
            self._settle_on_cpu(TOO_SHORT)

    def _judge(self) -> None:
        try:
            trial = self._process.answer()
        except NoGpuError as error:
            self._settle_on_cpu(str(error))
            return
        assert trial is not None
        # The workers share one GPU, and each waits for it. Writing takes them as long as before.
        in_a_worker = trial.reading + trial.computing + self._cpu.writing / self._cpu.items
        if max(in_a_worker, trial.computing * self._workers) < self._cpu.each:
            self.on_gpu, self.reason = True, None
        else:
            self._settle_on_cpu(SLOWER)

    def _settle_on_cpu(self, reason: str, in_use: bool = False) -> None:
        self.on_gpu, self.reason, self._is_settled = False, reason, True
        if not in_use:
            self.stop()


class _Rate:
    """A worker's time for an item."""

    def __init__(self) -> None:
        self.tasks, self.items, self.seconds, self.writing = 0, 0, 0.0, 0.0

    def add(self, outcome: Outcome) -> None:
        self.tasks += 1
        self.items += outcome.items
        self.seconds += sum(outcome.seconds.values())
        self.writing += outcome.seconds["write"]

    @property
    def each(self) -> float:
        return self.seconds / self.items


def _try_out(job: Job[Any], setting: Setting, backend: Backend, sample: Chunk) -> Trial:
    """In the GPU's process, with nothing written. The first run compiles, and is checked."""
    worker = Worker(replace(job, sink=None), setting, Budget(None), InProcess(backend))
    worker.run(sample, on_gpu=True)
    outcome = worker.run(sample, on_gpu=True)
    return Trial(*(outcome.seconds[stage] / outcome.items for stage in ("read", "compute")))
