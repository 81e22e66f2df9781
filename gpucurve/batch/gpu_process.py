"""One process holds the GPU, and the workers hand it their loads through shared memory.

Threads beside the GPU would be simpler, but 16 of them queue for the interpreter until they are
several times slower than the CPU alone.
"""

import mmap
import os
import pickle
import sys
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from multiprocessing.connection import Connection, wait
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

import gpucurve.core.process as process
from gpucurve.backends import choice
from gpucurve.batch.budget import Budget
from gpucurve.batch.devices import Device
from gpucurve.batch.entries import Chunk
from gpucurve.batch.gpu_check import GpuCheck, GpuFault
from gpucurve.batch.job import Answer, Data, Job, Load, Operation, compute
from gpucurve.batch.worker import InProcess, Setting, Worker
from gpucurve.core.backend import Backend
from gpucurve.core.errors import ImageError

# Larger messages go through the pipe, which is ten times as slow. Only what is used takes memory.
MAILBOX_BYTES = 2**25
# Each has its own stream, so that one's copies and Python overlap another's kernels.
SERVING_THREADS = 4


class Mailbox:
    """One end of a pipe, whose messages pass their arrays through shared memory.

    The two ends take turns, and the memory is the sender's only until its message is received.
    That copies the arrays out, so whoever has a message owns it, and no later one can change it.
    """

    def __init__(self, connection: Connection, memory: Any) -> None:
        self.connection, self._memory = connection, memory

    @classmethod
    def pair(cls, context: Any) -> tuple["Mailbox", "Mailbox"]:
        if sys.platform == "linux":
            memory = mmap.mmap(-1, MAILBOX_BYTES)
        else:
            memory = context.RawArray("B", MAILBOX_BYTES)
        one, other = context.Pipe()
        return cls(one, memory), cls(other, memory)

    def send(self, message: Any) -> None:
        memory, places = np.frombuffer(self._memory, np.uint8), [(0, 0)]

        def is_left_in_pipe(buffer: pickle.PickleBuffer) -> bool:
            data = np.frombuffer(buffer.raw(), np.uint8)
            start = places[-1][1] + -places[-1][1] % 16
            if start + len(data) > len(memory):
                return True
            places.append((start, start + len(data)))
            memory[start : start + len(data)] = data
            return False

        data = pickle.dumps(message, 5, buffer_callback=is_left_in_pipe)
        self.connection.send((data, places[1:]))

    def receive(self) -> Any:
        data, places = self.connection.recv()
        memory = np.frombuffer(self._memory, np.uint8)
        return pickle.loads(data, buffers=[memory[start:stop].copy() for start, stop in places])


class RemoteGpu:
    """A worker's line to the GPU's process."""

    name = "cuda"

    def __init__(self, mailbox: Mailbox, is_required: bool) -> None:
        self._mailbox, self._is_required, self.check = mailbox, is_required, GpuCheck()

    def run(self, operation: Operation[Data], load: Load[Data], looks: bool) -> Iterator[Answer]:
        """The GPU keeps a load while its answers are fetched one by one, to bound their memory."""
        answer = self._ask((operation, load, looks))
        while answer is not None:
            yield answer
            answer = self._ask(None)

    def _ask(self, request: object) -> Answer | None:
        try:
            self._mailbox.send(request)
            reply: tuple[str, Answer | Exception | None] = self._mailbox.receive()
        except (EOFError, OSError) as error:
            if self._is_required:
                # The parent starts both processes anew, as after any death.
                os._exit(1)
            raise GpuFault("the GPU's process died") from error
        self.name, answer = reply
        if isinstance(answer, Exception):
            raise answer
        return answer


class Trial(NamedTuple):
    """Seconds for each item of a few real ones, with the GPU."""

    reading: float
    computing: float


class GpuProcess:
    """Forked at once, before there are threads. It leaves CUDA alone until `start`."""

    def __init__(self, job: Job[Any], setting: Setting, workers: int, context: Any) -> None:
        self._job, self._setting, self._context = job, setting, context
        self.workers, self.is_required = workers, setting.device == "cuda"
        self.fork()

    def fork(self) -> None:
        context = self._context
        ours, served = zip(*(Mailbox.pair(context) for _ in range(self.workers)), strict=True)
        self.lines = [RemoteGpu(mailbox, self.is_required) for mailbox in ours]
        self._control, theirs = context.Pipe()
        arguments = (served, theirs, self._job, self._setting)
        self._process = context.Process(target=_serve, args=arguments, daemon=True)
        with process.signals_held():
            self._process.start()
        # Or the workers would inherit these ends, and never learn that the process has died.
        for mailbox in served:
            mailbox.connection.close()
        theirs.close()
        self.started: float | None = None

    def start(self, sample: Chunk | None = None) -> None:
        """With a `sample`, it first tries that out."""
        self.started = perf_counter()
        self._control.send(sample)

    def has_answered(self) -> bool:
        return bool(self._control.poll())

    def answer(self) -> Trial | None:
        """Waits for CUDA, and raises `NoGpuError` if it does not start."""
        try:
            answer: Trial | choice.NoGpuError | None = self._control.recv()
        except (EOFError, OSError):
            answer = choice.NoGpuError("CUDA crashed as it started")
        if isinstance(answer, choice.NoGpuError):
            self.stop()
            raise answer
        return answer

    def stop(self) -> None:
        # Not joined, as the driver takes tenths of a second to let a process go.
        self._process.kill()


def _serve(
    mailboxes: Sequence[Mailbox], control: Connection, job: Job[Any], setting: Setting
) -> None:
    process.start_child()
    try:
        sample = control.recv()
        choice.sleep_while_waiting()
        backend = choice.open_gpu()
        control.send(None if sample is None else _try_out(job, setting, backend, sample))
    except EOFError:
        return
    except Exception as error:  # Whatever stops the trial, the CPU can do the job.
        control.send(choice.NoGpuError(str(error)))
        return
    shares = [mailboxes[index::SERVING_THREADS] for index in range(SERVING_THREADS)]
    for share in filter(None, shares[1:]):
        threading.Thread(target=_answer, args=(Device(backend), share), daemon=True).start()
    _answer(Device(backend), shares[0])


def _try_out(job: Job[Any], setting: Setting, backend: Backend, sample: Chunk) -> Trial:
    """With nothing written. The first run compiles, and is checked."""
    worker = Worker(replace(job, sink=None), setting, Budget(None), InProcess(backend))
    worker.run(sample, on_gpu=True)
    outcome = worker.run(sample, on_gpu=True)
    return Trial(*(outcome.seconds[stage] / outcome.items for stage in ("read", "compute")))


def _answer(device: Device, mailboxes: Sequence[Mailbox]) -> None:
    choice.use_own_stream()
    by_connection: dict[object, Mailbox] = {mailbox.connection: mailbox for mailbox in mailboxes}
    under_way: dict[object, Iterator[Answer]] = {}
    while True:
        for ready in wait([mailbox.connection for mailbox in mailboxes]):
            answer: Answer | Exception | None
            try:
                if request := by_connection[ready].receive():
                    operation, load, looks = request
                    under_way[ready] = compute(operation, load, device, looks)
                answer = next(under_way[ready], None)
            except EOFError:
                return
            except (ImageError, OSError) as error:
                answer = error
            # CuPy's own errors would make the worker import CuPy.
            except MemoryError:
                answer = MemoryError()
            except Exception as error:
                answer = RuntimeError(str(error))
            by_connection[ready].send((device.backend.name, answer))
