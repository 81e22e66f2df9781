"""Keep a pool busy with chunks of items, and give their outcomes back in order."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from typing import Any

from gpucurve.batch.chunking import Chunker
from gpucurve.batch.entries import Chunk, Series
from gpucurve.batch.gpu_check import GpuFault, GpuMismatch
from gpucurve.batch.job import Job
from gpucurve.batch.outcome import Outcome
from gpucurve.batch.planning import Plan
from gpucurve.batch.pools import Result
from gpucurve.batch.worker import Worker
from gpucurve.core.errors import Failure, RunError

TASKS_PER_WORKER = 4
LARGEST_CHUNK = 1024
# A GPU gains from large batches, so its tasks are longer.
GPU_TASK_SECONDS = 0.25
CHECK_SECONDS = 0.2
DIED = "its worker died, perhaps for lack of memory"
READ_ALONE = "a sampled file killed its worker, so each file is read alone in {files}"


class _WorkerDied(Exception):
    pass


class Stream:
    def __init__(self, job: Job[Any], plan: Plan, series: Iterable[Series]) -> None:
        self._job, self._setting, self._pool, self._gpu = job, plan.setting, plan.pool, plan.gpu
        self._size = LARGEST_CHUNK if plan.is_tiny else 1
        self._label_column = job.source.label_column if "label" in job.columns else True
        # The first and the last item that a GPU has answered for, and how many.
        self._from_gpu, self._gpu_items, self._resumes = ["", ""], 0, True
        self._is_tiny, self._gpu_chunk = plan.is_tiny, plan.gpu_chunk
        self._chunker = Chunker(series, plan.pool, self._result)
        self._flying: deque[tuple[Chunk, Future[Outcome]]] = deque()

    def outcomes(self) -> Generator[Outcome, None, None]:
        """Closing this stops the pool, and clears what its workers left half done."""
        try:
            while self._chunker.left or self._flying:
                try:
                    try:
                        self._settle_label_column()
                        self._fill_the_pool()
                        outcome = self._oldest()
                        yield outcome
                        self._adapt(outcome)
                    except GpuFault as fault:
                        yield from self._leave_the_gpu(fault)
                except _WorkerDied:
                    yield from self._recover()
        finally:
            self._pool.stop()
            self._abandon()

    def _settle_label_column(self) -> None:
        """By a survey of the folders. A lone item's worker decides, and so reads it only once."""
        if self._label_column is None and self._chunker.left > 1:
            # Should a sampled file kill its worker, the run goes on as one of masks.
            self._label_column = False
            self._label_column = self._chunker.finds_label_maps()

    def _leave_the_gpu(self, fault: GpuFault) -> Iterator[Outcome]:
        """The CPU does every task in flight again, and keeps no output that those wrote."""
        redo = ""
        if isinstance(fault, GpuMismatch) and self._gpu_items:
            first, last = self._from_gpu
            redo = (
                f"{fault}, so do not trust the {self._gpu_items:,} that it did from {first} to "
                f"{last}; redo them with --device cpu, and without --resume"
            )
        if self._setting.device != "auto":
            raise RunError(redo or f"{fault}; pass --device cpu") from fault
        self._gpu.give_up(str(fault))
        self._resumes = False
        if redo:
            yield Outcome(alarms=[redo])
        for _, future in self._flying:
            with suppress(GpuFault):
                self._result(future)
        for _ in range(len(self._flying)):
            self._submit(self._flying.popleft()[0])

    def _fill_the_pool(self) -> None:
        while self._chunker.left and len(self._flying) < TASKS_PER_WORKER * self._pool.workers:
            self._submit(self._chunker.take(self._next_size()))

    def _next_size(self) -> int:
        if self._is_tiny:
            return self._size
        # Chunks shrink towards the end, so that all workers finish together.
        share = self._chunker.left // (2 * self._pool.workers) + 1
        return max(min(self._size, share), self._gpu_chunk if self._gpu.on_gpu else 1)

    def _adapt(self, outcome: Outcome) -> None:
        self._gpu.observe(outcome, self._chunker.left, self._chunker.peek)
        if (seconds := outcome.working_seconds) > 0:
            wanted = max(self._pool.task_seconds, GPU_TASK_SECONDS if self._gpu.on_gpu else 0)
            fitting = wanted * outcome.items / seconds
            self._size = int(min(max(fitting, 1), 16 * outcome.items, LARGEST_CHUNK))

    def _submit(self, chunk: Chunk) -> None:
        task = partial(
            Worker.run,
            chunk=chunk,
            on_gpu=self._gpu.on_gpu,
            label_column=self._label_column,
            resumes=self._resumes,
        )
        self._flying.append((chunk, self._pool.submit(task)))

    def _oldest(self) -> Outcome:
        outcome = self._result(self._flying[0][1])
        chunk, _ = self._flying.popleft()
        if outcome.on_gpu:
            first, last = chunk[0].path + chunk[0].names[0], chunk[-1].path + chunk[-1].names[-1]
            self._from_gpu = [self._from_gpu[0] or first, last]
            self._gpu_items += outcome.items
        return outcome

    def _result(self, future: Future[Result]) -> Result:
        try:
            while not wait([future], CHECK_SECONDS).done:
                self._pool.check()
            return future.result()
        except Exception as error:
            if self._pool.killed_a_worker(error):
                raise _WorkerDied from error
            raise

    def _recover(self) -> Iterator[Outcome]:
        """Any task in flight may have killed the worker, so each runs again with no other."""
        for chunk in self._restart():
            yield from self._alone(chunk)
        for is_last_try in (False, True):
            try:
                self._chunker.peek(self._next_size(), ahead=False)
                return
            except _WorkerDied as error:
                if is_last_try:
                    raise RunError("the workers keep dying") from error
                self._restart()
                yield Outcome(notes=[(self._chunker.read_alone(), READ_ALONE)])

    def _alone(self, chunk: Chunk) -> Iterator[Outcome]:
        self._submit(chunk)
        try:
            yield self._oldest()
        except _WorkerDied:
            self._restart()
            if sum(map(len, chunk)) == 1:
                yield self._lost(chunk[0])
                return
            halves = [chunk[: len(chunk) // 2], chunk[len(chunk) // 2 :]]
            if len(chunk) == 1:
                middle = len(chunk[0]) // 2
                halves = [[chunk[0][:middle]], [chunk[0][middle:]]]
            for half in halves:
                yield from self._alone(half)

    def _lost(self, series: Series) -> Outcome:
        (entry,) = series.entries("")
        entry.failure, outcome = Failure(DIED, DIED), Outcome()
        formatter = self._setting.formatter.with_label(bool(self._label_column))
        outcome.add(self._job, [entry], formatter, keeps_rows=False)
        return outcome

    def _restart(self) -> list[Chunk]:
        chunks = [chunk for chunk, _ in self._flying]
        self._pool.recover()
        self._chunker.forget_questions()
        self._abandon()
        return chunks

    def _abandon(self) -> None:
        while self._flying:
            chunk, _ = self._flying.popleft()
            if self._job.sink:
                for entry in (entry for series in chunk for entry in series.entries("")):
                    self._job.sink.abandon(entry)
