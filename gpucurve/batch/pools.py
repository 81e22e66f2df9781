"""Executors on this machine, with the little more that streaming needs."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from multiprocessing.connection import Connection
from multiprocessing.context import BaseContext
from typing import Any

from gpucurve.backends.choice import NoGpuError
from gpucurve.batch import budget, devices
from gpucurve.batch.devices import Elsewhere, Mailbox


class Pool:
    """One thread, which is all that a small job needs."""

    # Long enough to hide the cost of sending a task, and short enough to keep rows flowing.
    task_seconds = 0.05
    workers = 1

    def __init__(self) -> None:
        self.executor: Executor = ThreadPoolExecutor(1)

    def check(self) -> None:
        """Called while waiting. Raises if the wait would never end."""

    def killed_a_worker(self, error: BaseException) -> bool:
        return isinstance(error, BrokenExecutor)

    def recover(self) -> None:
        """Drop all work in flight, and be ready for more."""

    def stop(self) -> None:
        """At once. Threads cannot be stopped, so the command ends without waiting for them."""
        self.executor.shutdown(wait=False, cancel_futures=True)


class GpuProcess:
    """Starts at once, so that CUDA comes up while the parent does other things."""

    def __init__(self, workers: int) -> None:
        context: Any = _context()
        self.mailboxes, served = zip(*(Mailbox.pair(context) for _ in range(workers)), strict=True)
        self._greeting, theirs = context.Pipe(duplex=False)
        self._process = context.Process(target=_serve, args=(served, theirs), daemon=True)
        with _signals_held():
            self._process.start()

    @cached_property
    def name(self) -> str:
        """Waits for CUDA, and raises `NoGpuError` if it does not start."""
        try:
            answer: str | NoGpuError = self._greeting.recv()
        except EOFError:
            answer = NoGpuError("CUDA crashed as it started")
        if isinstance(answer, NoGpuError):
            self._process.kill()
            self._process.join()
            raise answer
        return answer


class ProcessPool(Pool):
    """Workers read and write. With `gpu` they hand their batches over, and never start CUDA.

    Threads beside the GPU would be simpler, but 16 of them queue for the interpreter until they
    are several times slower than the CPU alone.
    """

    def __init__(self, workers: int, memory: int, gpu: GpuProcess | None = None) -> None:
        self.workers, self._memory, self._gpu = workers, memory, gpu
        if gpu:
            # Waiting for the GPU counts as a task's time, and must not shrink its batches.
            self.task_seconds = 0.25
        self._start()

    def _start(self) -> None:
        from concurrent.futures import ProcessPoolExecutor

        context, gpu = _context(), self._gpu
        lines = [Elsewhere(gpu.name, mailbox) for mailbox in gpu.mailboxes] if gpu else []
        # A killed worker never returns its share, so each pool has a new budget.
        shared = (budget.Budget(self._memory, context), lines, context.Value("i"))
        self.executor = ProcessPoolExecutor(self.workers, context, _start_worker, shared)
        # Start the workers now, while this process has no other thread.
        with _signals_held():
            for _ in range(self.workers):
                self.executor.submit(int)
        self._processes = multiprocessing.active_children()

    def check(self) -> None:
        # The executor can miss a worker that dies halfway through sending a result.
        if not all(process.is_alive() for process in self._processes):
            raise BrokenExecutor

    def recover(self) -> None:
        self.stop()
        self._gpu = GpuProcess(self.workers) if self._gpu else None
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


@contextmanager
def _signals_held() -> Iterator[None]:
    """Ctrl-C must not land in a fork's hooks, or in a child that still has the parent's handler."""
    _hold_signals(True)
    try:
        yield
    finally:
        _hold_signals(False)


def _hold_signals(held: bool) -> None:
    if sys.platform != "win32":
        how = signal.SIG_BLOCK if held else signal.SIG_UNBLOCK
        signal.pthread_sigmask(how, (signal.SIGINT, signal.SIGTERM))


def _start_worker(shared: budget.Budget, lines: list[Elsewhere], taken: Any) -> None:
    _follow_parent()
    budget.install(shared)
    if lines:
        with taken.get_lock():
            devices.lend(lines[taken.value])
            taken.value += 1


def _serve(mailboxes: Sequence[Mailbox], greeting: Connection) -> None:
    _follow_parent()
    devices.serve(mailboxes, greeting)


def _follow_parent() -> None:
    """The parent decides what a signal means, and no child outlives it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _hold_signals(False)
    # Collecting would walk all that was inherited, and so copy its pages.
    gc.freeze()
    gc.enable()
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
