"""Workers on this machine: one thread for a small job, and processes for a larger one."""

import queue
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from typing import Any, TypeAlias, TypeVar

import gpucurve.core.process as process
from gpucurve.batch.budget import Budget
from gpucurve.batch.job import Job
from gpucurve.batch.switching import GpuChoice
from gpucurve.batch.worker import Computer, Setting, Worker

Result = TypeVar("Result")
# It must be picklable, as a `partial` of a method of `Worker` is.
Task: TypeAlias = Callable[[Worker[Any]], Result]


class Pool(ABC):
    workers = 1
    # Long enough to hide the cost of sending a task, and short enough to keep rows flowing.
    task_seconds = 0.05

    @abstractmethod
    def submit(self, task: Task[Result]) -> Future[Result]: ...

    def check(self) -> None:  # noqa: B027
        """Called while waiting. Raises if the wait would never end."""

    def killed_a_worker(self, error: BaseException) -> bool:
        return isinstance(error, BrokenExecutor)

    def recover(self) -> None:  # noqa: B027
        """Drop all work in flight, and be ready for more."""

    @abstractmethod
    def stop(self) -> None:
        """At once."""


class ThreadPool(Pool):
    """A thread cannot be stopped, so the command ends without waiting for it."""

    def __init__(self, worker: Worker[Any]) -> None:
        self._worker, self._thread = worker, ThreadPoolExecutor(1)

    def submit(self, task: Task[Result]) -> Future[Result]:
        return self._thread.submit(task, self._worker)

    def stop(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)


class ProcessPool(Pool):
    """Each process keeps one `Worker`, and a thread of the parent waits for each.

    Python's own pool could give a worker its state only through a global, can miss a worker that
    dies as it answers, and ends at 61 workers on Windows.
    """

    def __init__(
        self, job: Job[Any], setting: Setting, workers: int, memory: int | None, gpu: GpuChoice
    ) -> None:
        self._job, self._setting, self._memory, self._gpu = job, setting, memory, gpu
        self.workers = workers
        self._start()

    def _start(self) -> None:
        context = process_context()
        # A killed worker never returns its share, so each pool has a new budget.
        # It must outlive this call, as spawned workers open its locks by name.
        self._budget = Budget(self._memory, context)
        self._processes = []
        self._idle: queue.SimpleQueue[Any] = queue.SimpleQueue()
        for gpu in self._gpu.lines(self.workers):
            ours, theirs = context.Pipe()
            arguments = (theirs, self._job, self._setting, self._budget, gpu)
            self._processes.append(context.Process(target=_work, args=arguments, daemon=True))
            with process.signals_held():
                self._processes[-1].start()
            theirs.close()
            self._idle.put(ours)
        self._threads = ThreadPoolExecutor(self.workers)

    def submit(self, task: Task[Result]) -> Future[Result]:
        return self._threads.submit(_ask, self._idle, task)

    def check(self) -> None:
        # Others may be waiting for the dead worker's share of the budget.
        if not all(each.is_alive() for each in self._processes):
            raise BrokenExecutor

    def recover(self) -> None:
        self._stop_workers()
        self._threads.shutdown()
        self._gpu.restart()
        self._start()

    def stop(self) -> None:
        self._stop_workers()
        self._gpu.stop()

    def _stop_workers(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for each in self._processes:
            each.kill()
        for each in self._processes:
            each.join()


def process_context() -> Any:
    """Forked workers inherit what the parent has loaded, which is most of the start-up."""
    import multiprocessing

    return multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")


def _ask(idle: queue.SimpleQueue[Any], task: Task[Result]) -> Result:
    connection = idle.get()
    try:
        connection.send(task)
        answer: Result | Exception = connection.recv()
    except (EOFError, OSError) as error:
        raise BrokenExecutor from error
    finally:
        idle.put(connection)
    if isinstance(answer, Exception):
        raise answer
    return answer


def _work(
    connection: Any, job: Job[Any], setting: Setting, budget: Budget, gpu: Computer | None
) -> None:
    process.start_child()
    worker = Worker(job, setting, budget, gpu)
    while True:
        try:
            task = connection.recv()
        except EOFError:
            return
        try:
            connection.send(task(worker))
        except Exception as error:  # The parent raises it.
            connection.send(error)
