"""A Dask cluster as a pool. Workers run the same task, and read and write the files themselves."""

import logging
import os
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from functools import cache
from importlib import import_module
from typing import Any

import gpucurve
from gpucurve.backends import choice
from gpucurve.batch.budget import Budget
from gpucurve.batch.job import Job
from gpucurve.batch.pools import Pool, Result, Task
from gpucurve.batch.worker import InProcess, Setting, Worker
from gpucurve.core.compiling import numba_works
from gpucurve.core.errors import RunError
from gpucurve.core.process import keep_freed_memory

CONNECT_SECONDS = 10
# For a first worker, and for a working one after the last has gone, paused or frozen.
WORKER_SECONDS = 20
# A task costs the scheduler a few milliseconds, so tasks lengthen as workers multiply.
SHORTEST_TASK_SECONDS, TASKS_A_SECOND = 0.5, 100


class ClusterPool(Pool):
    def __init__(self, address: str, paths: Sequence[str], job: Job[Any], setting: Setting) -> None:
        """`address` may be a scheduler file. Workers must see each of the absolute `paths`."""
        try:
            self._dask: Any = import_module("distributed")
        except ImportError as error:
            raise RunError(
                '--cluster needs Dask: in gpucurve\'s folder, run pip install ".[cluster]"'
            ) from error
        # Whatever goes wrong is reported below, in one line.
        logging.disable()
        self._client = self._connect(address)
        self._job, self._setting = job, setting
        self._paths, self._vetted = list(paths), set[str]()
        self._last_worker_seen, self._last_check = time.monotonic(), 0.0
        self._last_beats: dict[str, float] = {}
        self.workers = 0
        try:
            while not self.workers:
                self.check()
                time.sleep(0 if self.workers else 0.1)
        except BaseException:
            self._client.close()
            raise
        self._start()

    def _connect(self, address: str) -> Any:
        is_file = os.path.isfile(address)
        if not is_file and ":" not in address:
            raise RunError(f"{address} is neither a scheduler file nor an address with a port")
        where = {"scheduler_file" if is_file else "address": address}
        try:
            return self._dask.Client(**where, timeout=CONNECT_SECONDS, set_as_default=False)
        except Exception as error:  # Timeouts, refusals, bad schemes and bad files all differ.
            if not isinstance(error, OSError):
                raise RunError(f"{address} is not a scheduler's address or file") from error
            raise RunError(
                f"no Dask scheduler answered at {address} within {CONNECT_SECONDS} s"
            ) from error

    def _start(self) -> None:
        # Impure, so that a second run does not get the first one's cached rows.
        self._executor = self._client.get_executor(pure=False)

    def submit(self, task: Task[Result]) -> Future[Result]:
        future: Future[Result] = self._executor.submit(_run, self._job, self._setting, task)
        return future

    def check(self) -> None:
        now = time.monotonic()
        if self.workers and now - self._last_check < 1:
            return
        self._last_check = now
        workers = self._ask_the_scheduler()
        # A frozen worker stays listed for minutes, but its heartbeat stops.
        working = {
            address: worker["nthreads"]
            for address, worker in workers.items()
            if worker["status"] == "running"
            and self._last_beats.get(address) != worker["last_seen"]
        }
        self._last_beats = {address: worker["last_seen"] for address, worker in workers.items()}
        if working:
            self._vet([address for address in working if address not in self._vetted])
            self.workers = sum(worker["nthreads"] for worker in workers.values())
            self._last_worker_seen = now
            self.task_seconds = max(SHORTEST_TASK_SECONDS, self.workers / TASKS_A_SECOND)
        elif now - self._last_worker_seen > WORKER_SECONDS:
            raise _nobody_works([worker["status"] for worker in workers.values()])

    def _ask_the_scheduler(self) -> dict[str, dict[str, Any]]:
        try:
            identity = self._client.sync(
                self._client.scheduler.identity, n_workers=-1, callback_timeout=CONNECT_SECONDS
            )
        except Exception as error:
            raise RunError("the scheduler no longer answers") from error
        return dict(identity["workers"])

    def _vet(self, workers: list[str]) -> None:
        # Nested, so that it travels by value to a worker that cannot import gpucurve.
        def look(paths: list[str]) -> tuple[str | None, list[str]]:
            from os.path import lexists

            try:
                from gpucurve import __version__
            except ImportError:
                return None, []
            return __version__, [path for path in paths if not lexists(path)]

        if not workers:
            return
        answers = self._run_on(workers, look, self._paths)
        if not answers:
            return
        for worker, (version, unseen) in answers.items():
            if version != gpucurve.__version__:
                has = f"has gpucurve {version}" if version else "lacks gpucurve"
                raise RunError(f"worker {worker} {has}; install {gpucurve.__version__} there")
            if unseen:
                raise RunError(
                    f"worker {worker} cannot see {unseen[0]}; "
                    "every node needs the files at the same path"
                )
        # Dask has glibc hand every freed array back at once, which halves a worker's speed.
        self._run_on(list(answers), keep_freed_memory)
        self._vetted.update(answers)

    def _run_on(self, workers: list[str], function: Any, *arguments: Any) -> dict[str, Any]:
        """No answers if a worker is frozen."""
        running = self._client.run(
            function, *arguments, workers=workers, on_error="ignore", asynchronous=True
        )
        try:
            return dict(self._client.sync(lambda: running, callback_timeout=CONNECT_SECONDS))
        except TimeoutError:
            return {}

    def killed_a_worker(self, error: BaseException) -> bool:
        """Dask moves a dead worker's tasks by itself, and gives up on one that kills several."""
        if isinstance(error, self._dask.KilledWorker):
            return True
        # A worker that has just joined, or a lost scheduler, explains more than the task's error.
        if not isinstance(error, RunError):
            self._last_check = 0
            self.check()
        return False

    def recover(self) -> None:
        self._executor.shutdown(wait=False)
        self._start()

    def stop(self) -> None:
        # The scheduler drops the tasks of a client that leaves.
        self._client.close(timeout=1)


def _nobody_works(statuses: list[str]) -> RunError:
    since = f"for {WORKER_SECONDS} s"
    if not statuses:
        return RunError(f"the cluster has had no workers {since}; start a `dask worker`")
    if "paused" in statuses:
        return RunError(f"Dask has paused the workers {since}; raise their --memory-limit")
    return RunError(f"no worker has answered {since}; restart them")


def _run(job: Job[Any], setting: Setting, task: Task[Result]) -> Result:
    gpu = _gpu_of_this_thread(setting.device, threading.get_ident())
    setting = setting._replace(use_numba=numba_works())
    return task(Worker(job, setting, _budget_of_this_process(), gpu))


@cache
def _budget_of_this_process() -> Budget:
    return Budget(None)


@cache
def _gpu_of_this_thread(device: str, thread: int) -> InProcess | None:
    """It outlasts a task, and so remembers what it has been checked on."""
    if device == "cpu":
        return None
    try:
        return InProcess(choice.open_gpu())
    except choice.NoGpuError:
        if device == "cuda":
            raise
        return None
