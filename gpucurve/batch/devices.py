"""Where a worker's batches are computed: in its own process, or in the one that holds the GPU."""

import os
import pickle
import threading
from collections.abc import Sequence
from functools import cache
from multiprocessing.connection import Connection, wait
from multiprocessing.context import BaseContext
from typing import Any, Protocol

import numpy as np

from gpucurve.backends import choice
from gpucurve.backends.protocol import Backend
from gpucurve.batch.job import Job

# Larger messages go through the pipe, which is ten times as slow.
MAILBOX_BYTES = 2**23
# Each has its own stream, so that one's copies overlap another's kernels.
SERVING_THREADS = 2


class Computer(Protocol):
    @property
    def name(self) -> str: ...

    def compute(self, job: Job, batch: Any) -> list[Any]: ...


class InProcess:
    def __init__(self, backend: Backend) -> None:
        self._backend, self.name = backend, backend.name

    def compute(self, job: Job, batch: Any) -> list[Any]:
        return job.compute(self._backend, batch)


class Mailbox:
    """One end of a pipe, whose messages keep their arrays in shared memory."""

    def __init__(self, connection: Connection, memory: Any) -> None:
        self.connection, self._memory = connection, memory

    @classmethod
    def pair(cls, context: BaseContext) -> tuple["Mailbox", "Mailbox"]:
        memory, (one, other) = context.RawArray("B", MAILBOX_BYTES), context.Pipe()
        return cls(one, memory), cls(other, memory)

    def send(self, message: Any) -> None:
        memory, ends = np.frombuffer(self._memory, np.uint8), [0]

        def is_left_in_pipe(buffer: pickle.PickleBuffer) -> bool:
            data = np.frombuffer(buffer.raw(), np.uint8)
            # Odd sizes would leave the next array unaligned.
            if len(data) % 8 or ends[-1] + len(data) > len(memory):
                return True
            ends.append(ends[-1] + len(data))
            memory[ends[-2] : ends[-1]] = data
            return False

        self.connection.send((pickle.dumps(message, 5, buffer_callback=is_left_in_pipe), ends))

    def receive(self, copy: bool) -> Any:
        """Without `copy`, the arrays last only until the next `send`."""
        data, ends = self.connection.recv()
        memory = np.frombuffer(self._memory, np.uint8, ends[-1])
        return pickle.loads(data, buffers=np.split(memory.copy() if copy else memory, ends[1:-1]))


class Elsewhere:
    """A worker's line to the GPU's process."""

    def __init__(self, name: str, mailbox: Mailbox) -> None:
        self.name, self._mailbox = name, mailbox

    def compute(self, job: Job, batch: Any) -> list[Any]:
        try:
            self._mailbox.send((job, batch))
            answer: list[Any] | Exception = self._mailbox.receive(copy=True)
        except (EOFError, OSError):
            # The GPU's process has died. The parent starts both anew, as after any death.
            os._exit(1)
        if isinstance(answer, Exception):
            raise answer
        return answer


def serve(mailboxes: Sequence[Mailbox], greeting: Connection) -> None:
    """The GPU's process. Sends the device's name or a `NoGpuError`, then answers for ever."""
    try:
        backend = choice.open_gpu()
    except choice.NoGpuError as error:
        greeting.send(error)
        return
    greeting.send(backend.name)
    shares = [mailboxes[index::SERVING_THREADS] for index in range(SERVING_THREADS)]
    for share in filter(None, shares[1:]):
        threading.Thread(target=_answer, args=(backend, share), daemon=True).start()
    _answer(backend, shares[0])


def _answer(backend: Backend, mailboxes: Sequence[Mailbox]) -> None:
    choice.use_own_stream()
    by_connection = {mailbox.connection: mailbox for mailbox in mailboxes}
    while True:
        for ready in wait(list(by_connection)):
            mailbox = by_connection[ready]  # type: ignore[index]
            answer: list[Any] | Exception
            try:
                job, batch = mailbox.receive(copy=False)
                answer = job.compute(backend, batch)
            except EOFError:
                return
            # CuPy's own errors would make the worker import CuPy.
            except MemoryError:
                answer = MemoryError()
            except Exception as error:
                answer = RuntimeError(str(error))
            mailbox.send(answer)


_lent: list[Computer] = []


def lend(gpu: Computer) -> None:
    _lent[:] = [gpu]


@cache
def gpu_for(device: str) -> Computer | None:
    """A local worker has been lent its GPU. A cluster's worker opens its own."""
    if device == "cpu":
        return None
    try:
        return _lent[0] if _lent else InProcess(choice.open_gpu())
    except choice.NoGpuError:
        if device == "cuda":
            raise
        return None
