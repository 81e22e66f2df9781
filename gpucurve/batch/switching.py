"""Whether a run uses the GPU. `auto` starts on the CPU, and moves over if that measures faster."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from time import perf_counter
from typing import TYPE_CHECKING

from gpucurve.backends.choice import NoGpuError
from gpucurve.batch.entries import Chunk
from gpucurve.batch.outcome import Outcome
from gpucurve.batch.worker import Computer

if TYPE_CHECKING:
    from gpucurve.batch.gpu_process import GpuProcess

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
    """Without a `process` the choice is final, and any GPU is the workers' own, as on a cluster.

    With one, a run that is not yet `on_gpu` may try it. Workers never wait for CUDA, and the trial
    runs beside them, so a poor GPU costs little.
    """

    def __init__(
        self, on_gpu: bool = False, reason: str | None = None, process: GpuProcess | None = None
    ) -> None:
        self.on_gpu, self._process = on_gpu, process
        # Why `auto` took the CPU.
        self.reason = reason
        self._is_final = on_gpu
        self._cpu, self._gpu = _Rate(), _Rate()

    def lines(self, workers: int) -> Sequence[Computer | None]:
        return self._process.lines if self._process else [None] * workers

    def observe(self, outcome: Outcome, left: int, sample: Callable[[int], Chunk]) -> None:
        """`left` items are yet to be handed out, and `sample` gives some of them."""
        process, cpu, gpu = self._process, self._cpu, self._gpu
        (gpu if outcome.on_gpu else cpu).add(outcome)
        if process is None or self._is_final or not cpu.items:
            return
        allowed = TRIAL_SHARE * cpu.each * (cpu.items + left)
        if self.on_gpu:
            # Every worker's first task on the GPU includes the check against the CPU.
            if gpu.tasks >= 2 * process.workers and gpu.each > cpu.each:
                self.give_up(SLOWER)
        elif process.started is None:
            is_long = cpu.each * left / process.workers > 2 * LEAST_START_SECONDS
            if is_long and allowed > LEAST_START_SECONDS and cpu.tasks > 4 * process.workers:
                files = min(max(int(TRIAL_SECONDS / cpu.each), 1), MOST_TRIAL_FILES)
                process.start(sample(files))
        elif process.has_answered():
            self._end_trial(self._why_not(process))
        elif perf_counter() - process.started > allowed + COMPILING_SECONDS:
            self._end_trial(TOO_SHORT)

    def give_up(self, reason: str) -> None:
        """For the rest of the run. The process stays, as tasks in flight may be using it."""
        self.on_gpu, self.reason, self._is_final = False, reason, True

    def restart(self) -> None:
        """After the workers were stopped."""
        self.stop()
        if self._process and self._process.is_required:
            self._process.fork()
            self._process.start()
            self._process.answer()
        elif self._process:
            self.give_up(self.reason or "a process died while the GPU was in use")

    def stop(self) -> None:
        if self._process:
            self._process.stop()

    def _why_not(self, process: GpuProcess) -> str | None:
        try:
            trial = process.answer()
        except NoGpuError as error:
            return str(error)
        assert trial is not None
        # The workers share one GPU, and each waits for it. Writing takes them as long as before.
        in_a_worker = trial.reading + trial.computing + self._cpu.writing / self._cpu.items
        is_faster = max(in_a_worker, trial.computing * process.workers) < self._cpu.each
        return None if is_faster else SLOWER

    def _end_trial(self, objection: str | None) -> None:
        if objection is None:
            self.on_gpu, self.reason = True, None
        else:
            self.give_up(objection)
            self.stop()


class _Rate:
    """A worker's time for an item."""

    def __init__(self) -> None:
        self.tasks, self.items, self.seconds, self.writing = 0, 0, 0.0, 0.0

    def add(self, outcome: Outcome) -> None:
        self.tasks += 1
        self.items += outcome.items
        self.seconds += outcome.working_seconds
        self.writing += outcome.seconds["write"]

    @property
    def each(self) -> float:
        return self.seconds / self.items
