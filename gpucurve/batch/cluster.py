"""A Dask cluster as a pool. Workers run the same task, and read and write the files themselves."""

import ctypes
import logging
import os
import time
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import gpucurve
from gpucurve.batch.pools import Pool
from gpucurve.batch.task import RunError

CONNECT_SECONDS = 10
# For a first worker, and for a new one after the last has gone.
WORKER_SECONDS = 20
# A task costs the scheduler a few milliseconds, so tasks lengthen as workers multiply.
SHORTEST_TASK_SECONDS, TASKS_A_SECOND = 0.5, 100


class ClusterPool(Pool):
    def __init__(self, address: str, paths: Sequence[str]) -> None:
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
        self._paths, self._vetted = list(paths), set[str]()
        self._last_worker_seen, self._last_check = time.monotonic(), 0.0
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
        self.executor = self._client.get_executor(pure=False)

    def check(self) -> None:
        now = time.monotonic()
        if self.workers and now - self._last_check < 1:
            return
        self._last_check = now
        try:
            threads = self._client.sync(
                self._client.scheduler.ncores, callback_timeout=CONNECT_SECONDS
            )
        except Exception as error:
            raise RunError("the scheduler no longer answers") from error
        if threads:
            self.workers, self._last_worker_seen = sum(threads.values()), now
            self.task_seconds = max(SHORTEST_TASK_SECONDS, self.workers / TASKS_A_SECOND)
            self._vet([worker for worker in threads if worker not in self._vetted])
        elif now - self._last_worker_seen > WORKER_SECONDS:
            raise RunError(
                f"the cluster has had no workers for {WORKER_SECONDS} s; start a `dask worker`"
            )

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
        answers = self._client.run(look, self._paths, workers=workers, on_error="ignore")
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
        self._client.run(_keep_freed_memory, workers=list(answers), on_error="ignore")
        self._vetted.update(answers)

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
        self.executor.shutdown(wait=False)
        self._start()

    def stop(self) -> None:
        # The scheduler drops the tasks of a client that leaves.
        self._client.close(timeout=1)


def _keep_freed_memory() -> None:
    """Dask has glibc hand every freed array back at once, which halves a worker's speed."""
    trim_threshold, mmap_threshold = -1, -3
    ctypes.CDLL(None).mallopt(trim_threshold, 2**25)
    ctypes.CDLL(None).mallopt(mmap_threshold, 2**24)
