"""One memory budget for all the workers of a run, so that large images take turns."""

import math
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from gpucurve.batch.machine import usable_memory

MOST_DEFAULT_BYTES = 4 * 2**30
SHARES = 64
# Batches of small images are kept within this, and need not wait.
SMALL_BYTES = 2**26


class Budget:
    """Works between threads, or with a multiprocessing context between the processes it starts."""

    def __init__(self, total: int | None, context: Any = threading) -> None:
        self._total = total
        self._turn, self._free = context.Lock(), context.Semaphore(SHARES)

    def hold(self, needed: float) -> AbstractContextManager[None]:
        """What exceeds the whole budget runs alone."""
        if needed <= min(SMALL_BYTES, (self._total or MOST_DEFAULT_BYTES) // SHARES):
            return nullcontext()
        total = self._total or min(usable_memory() // 2, MOST_DEFAULT_BYTES)
        return self._holding(min(math.ceil(SHARES * needed / total), SHARES))

    @contextmanager
    def _holding(self, shares: int) -> Iterator[None]:
        # One at a time, or two workers could each hold half and wait for the rest.
        with self._turn:
            for _ in range(shares):
                self._free.acquire()
        try:
            yield
        finally:
            for _ in range(shares):
                self._free.release()
