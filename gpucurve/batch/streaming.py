"""Keep a pool busy with chunks of items, and give their outcomes back in order."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, wait
from itertools import islice

from gpucurve.batch.job import Entry, Item, Job, Setting
from gpucurve.batch.pools import Pool
from gpucurve.batch.task import Outcome, run_chunk

TASKS_PER_WORKER = 4
LARGEST_CHUNK = 1024
CHECK_SECONDS = 0.2


class Stream:
    def __init__(self, job: Job, setting: Setting, pool: Pool) -> None:
        self._job, self._setting, self._pool = job, setting, pool
        self._flying: deque[tuple[list[Item], Future[Outcome]]] = deque()

    def outcomes(self, items: Iterator[Item], count: int) -> Generator[Outcome, None, None]:
        """Closing this stops the pool, and clears what its workers left half done."""
        size = 1
        try:
            while count or self._flying:
                while count and len(self._flying) < TASKS_PER_WORKER * self._pool.workers:
                    # Chunks shrink towards the end, so that all workers finish together.
                    chunk = list(islice(items, min(size, count // (2 * self._pool.workers) + 1)))
                    count -= len(chunk)
                    self._submit(chunk)
                for outcome in self._next():
                    if seconds := sum(outcome.seconds.values()):
                        fitting = self._pool.task_seconds * outcome.items / seconds
                        size = int(min(max(fitting, 1), 16 * outcome.items, LARGEST_CHUNK))
                    yield outcome
        finally:
            self._pool.stop()
            self._abandon()

    def _submit(self, chunk: list[Item]) -> None:
        future: Future[Outcome]
        try:
            future = self._pool.executor.submit(run_chunk, self._job, self._setting, chunk)
        except RuntimeError as error:  # A worker has died since the last wait.
            future = Future()
            future.set_exception(error)
        self._flying.append((chunk, future))

    def _next(self) -> Iterator[Outcome]:
        outcome = self._oldest()
        if outcome:
            yield outcome
            return
        # Any chunk in flight may have killed the worker, so each runs again with no other.
        for chunk in self._recover():
            yield from self._alone(chunk)

    def _alone(self, chunk: list[Item]) -> Iterator[Outcome]:
        self._submit(chunk)
        outcome = self._oldest()
        if not outcome:
            self._recover()
            if half := len(chunk) // 2:
                yield from self._alone(chunk[:half])
                yield from self._alone(chunk[half:])
                return
            outcome = Outcome()
            cause = "its worker died, perhaps for lack of memory"
            outcome.add(self._job, [Entry((*chunk[0][:2], cause))])
        yield outcome

    def _oldest(self) -> Outcome | None:
        """None if a worker died."""
        future = self._flying[0][1]
        try:
            while not wait([future], CHECK_SECONDS).done:
                self._pool.check()
            outcome = future.result()
        except Exception as error:
            if self._pool.killed_a_worker(error):
                return None
            raise
        self._flying.popleft()
        return outcome

    def _recover(self) -> list[list[Item]]:
        chunks = [chunk for chunk, _ in self._flying]
        self._pool.recover()
        self._abandon()
        return chunks

    def _abandon(self) -> None:
        while self._flying:
            for item in self._flying.popleft()[0]:
                self._job.abandon(item)
