"""Executors on this machine, with the little more that streaming needs."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor
from multiprocessing.context import BaseContext

from gpucurve.batch import budget


class Pool:
    """Threads, which is what a GPU's one process uses, and a small job."""

    # Long enough to hide the cost of sending a task, and short enough to keep rows flowing.
    task_seconds = 0.05

    def __init__(
        self, workers: int, memory: int, on_start: Callable[[], None] | None = None
    ) -> None:
        self.workers = workers
        budget.install(budget.Budget(memory, _context()))
        self.executor: Executor = ThreadPoolExecutor(workers, initializer=on_start)

    def check(self) -> None:
        """Called while waiting. Raises if the wait would never end."""

    def killed_a_worker(self, error: BaseException) -> bool:
        return isinstance(error, BrokenExecutor)

    def recover(self) -> None:
        """Drop all work in flight, and be ready for more."""

    def stop(self) -> None:
        """At once. Threads cannot be stopped, so the command ends without waiting for them."""
        self.executor.shutdown(wait=False, cancel_futures=True)


class ProcessPool(Pool):
    def __init__(self, workers: int, memory: int) -> None:
        self.workers, self._memory = workers, memory
        self._start()

    def _start(self) -> None:
        from concurrent.futures import ProcessPoolExecutor

        # A killed worker never returns its share, so each pool has a new budget.
        shared = budget.Budget(self._memory, _context())
        self.executor = ProcessPoolExecutor(self.workers, _context(), _start_worker, (shared,))
        others = set(multiprocessing.active_children())
        # Start the workers now, while this process has no other thread.
        for _ in range(self.workers):
            self.executor.submit(int)
        self._processes = set(multiprocessing.active_children()) - others

    def check(self) -> None:
        # The executor can miss a worker that dies halfway through sending a result.
        if not all(process.is_alive() for process in self._processes):
            raise BrokenExecutor

    def recover(self) -> None:
        self.stop()
        self._start()

    def stop(self) -> None:
        processes = multiprocessing.active_children()
        for process in processes:
            process.kill()
        for process in processes:
            process.join()
        self.executor.shutdown(wait=False)


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _context() -> BaseContext:
    """Forked workers inherit what the parent has loaded, which is most of the start-up."""
    return multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")


def _start_worker(shared: budget.Budget) -> None:
    # The parent decides what a signal means.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    budget.install(shared)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
