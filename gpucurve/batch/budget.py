"""One memory budget for all the workers of a run, so that large images take turns."""

import multiprocessing
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.context import BaseContext
from pathlib import Path

from gpucurve.arrays import ceil_div

DEFAULT_BYTES = 4 * 2**30
SHARES = 64


def default_bytes() -> int:
    limits = [2 * DEFAULT_BYTES]
    with suppress(AttributeError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits) // 2


class Budget:
    """Works between threads, and between the processes that are started with it."""

    def __init__(self, total: int, context: BaseContext) -> None:
        self._share = ceil_div(total, SHARES)
        self._turn, self._free = context.Lock(), context.Semaphore(SHARES)

    @contextmanager
    def hold(self, needed: int) -> Iterator[None]:
        """What exceeds the whole budget runs alone."""
        shares = min(ceil_div(needed, self._share), SHARES)
        # One at a time, or two workers could each hold half and wait for the rest.
        with self._turn:
            for _ in range(shares):
                self._free.acquire()
        try:
            yield
        finally:
            for _ in range(shares):
                self._free.release()


_shared: list[Budget] = []


def install(budget: Budget) -> None:
    _shared[:] = [budget]


def shared() -> Budget:
    """A cluster's worker is given none, and makes its own."""
    if not _shared:
        install(Budget(default_bytes(), multiprocessing.get_context()))
    return _shared[0]
