"""What every kind of worker does: from a chunk of files to rows and outputs."""

import os
import socket
from collections.abc import Sequence
from contextlib import suppress
from time import perf_counter
from typing import Any, Generic, NamedTuple, Protocol

from gpucurve.backends.cpu import CpuBackend
from gpucurve.batch.budget import Budget
from gpucurve.batch.devices import Device
from gpucurve.batch.items import Chunk, Entry, Folder
from gpucurve.batch.job import Answer, Context, Data, Job, Load, Operation, compute, kept
from gpucurve.batch.outcome import Outcome
from gpucurve.batch.results import Output, Results
from gpucurve.batch.rows import Formatter
from gpucurve.batch.self_check import CHECKED_FILES, answers_agree
from gpucurve.batch.sink import Sink
from gpucurve.core.backend import Backend
from gpucurve.core.errors import Failure, ImageError, RunError
from gpucurve.reading.folder import FolderReading

GPU_DIFFERED = "the GPU's first results differed from the CPU's, so the CPU took over ({files})"


class Setting(NamedTuple):
    """How workers should run a job."""

    formatter: Formatter
    # "cpu", "cuda", or "auto", which lets what is too large for the GPU go to the CPU.
    device: str = "cpu"
    use_numba: bool = False
    # What relative paths start from, where a worker's own folder may differ.
    base: str = ""
    threads: int = 1
    keeps_rows: bool = False


class Computer(Protocol):
    @property
    def name(self) -> str: ...

    def run(self, operation: Operation[Data], load: Load[Data]) -> Answer: ...


class InProcess:
    def __init__(self, backend: Backend, has_codec: bool = True) -> None:
        self.device, self.name = Device(backend, has_codec), backend.name

    def run(self, operation: Operation[Data], load: Load[Data]) -> Answer:
        return compute(operation, load, self.device)


class Worker(Generic[Data]):
    """Serves one thread."""

    def __init__(
        self, job: Job[Data], setting: Setting, budget: Budget, gpu: Computer | None = None
    ) -> None:
        self._job, self._setting, self._gpu = job, setting, gpu
        self._cpu = InProcess(CpuBackend(use_numba=setting.use_numba), setting.use_numba)
        self._checked: set[str] = set()
        self._outcome = Outcome()
        self._context = Context(
            cpu=self._cpu.device,
            use_numba=setting.use_numba,
            on_gpu=False,
            budget=budget,
            working_bytes=job.operation.working_bytes,
            sink=job.sink,
            base=setting.base,
            threads=setting.threads,
        )

    def choose(self, folder: Folder, side: int) -> FolderReading:
        return self._job.source.choose(folder, side, self._context)

    def warm_up(self) -> None:
        """Let Numba load the job's loops once, before the workers fork."""
        example = self._job.source.example(self._context)
        if example:
            self._cpu.run(self._job.operation, example)

    def run(self, chunk: Chunk, on_gpu: bool) -> Outcome:
        started, job, setting = perf_counter(), self._job, self._setting
        self._outcome = outcome = Outcome(on_gpu=on_gpu and self._gpu is not None)
        entries = [entry for series in chunk for entry in series.entries(setting.base)]
        unread = [entry for entry in entries if not entry.failure]
        for some, load in job.source.loads(unread, self._context._replace(on_gpu=outcome.on_gpu)):
            self._serve(self._gpu if on_gpu and self._gpu else self._cpu, some, load)
            # The next image must not be read beside this one.
            del load

        if job.sink:
            for entry in entries:
                if entry.failure:
                    job.sink.mention_stale_output(entry, setting.base)
        outcome.add(job, entries, setting.formatter, setting.keeps_rows)
        outcome.seconds["read"] = perf_counter() - started - sum(outcome.seconds.values())
        return outcome

    def _serve(self, computer: Computer, entries: list[Entry], load: Load[Data]) -> None:
        try:
            answer = self._compute(computer, entries, load)
        except (ImageError, OSError) as error:  # A volume is read as it is computed.
            for entry in entries:
                entry.failure = Failure.of(error)
            return
        if answer is None:
            self._serve_with_less_memory(computer, entries, load)
            return
        if computer is self._gpu and not self._passes_check(load, answer):
            self._gpu, self._outcome.on_gpu = None, False
            entries[0].notes += (GPU_DIFFERED,)
            self._serve(self._cpu, entries, load)
            return

        self._outcome.devices.add((computer.name, self._holder(computer)))
        entries = kept(entries, answer.readings)
        if answer.results is not None:
            started = perf_counter()
            self._finish(entries, answer.results)
            self._outcome.seconds["write"] += perf_counter() - started

    def _compute(self, computer: Computer, entries: list[Entry], load: Load[Data]) -> Answer | None:
        """None if memory ran out. The error is dropped here, as it holds the attempt's arrays."""
        started = perf_counter()
        try:
            return computer.run(self._job.operation, load)
        except MemoryError:
            return None
        except (ImageError, OSError, RunError):
            raise
        except Exception as error:
            raise RunError(f"{computer.name} failed on {entries[0].path}: {error}") from error
        finally:
            self._outcome.seconds["compute"] += perf_counter() - started

    def _serve_with_less_memory(
        self, computer: Computer, entries: list[Entry], load: Load[Data]
    ) -> None:
        if half := len(entries) // 2:
            for part in (slice(None, half), slice(half, None)):
                self._serve(computer, entries[part], load.part(part))
        elif computer is self._cpu:
            entries[0].failure = Failure.of(MemoryError())
        elif self._setting.device == "auto":
            self._serve(self._cpu, entries, load)
        else:
            error = ImageError("too large for the GPU's memory", "pass --device auto or cpu")
            entries[0].failure = Failure.of(error)

    def _passes_check(self, load: Load[Data], answer: Answer) -> bool:
        """The first files of each kind that the GPU decodes are also read on the CPU."""
        if not load.decodes or load.decodes in self._checked:
            return True
        with suppress(MemoryError):
            expected = self._cpu.run(self._job.operation, load.part(slice(CHECKED_FILES)))
            if not answers_agree(answer, expected, self._job.operation.columns):
                return False
            self._checked.add(load.decodes)
        return True

    def _finish(self, entries: Sequence[Entry], results: Results) -> None:
        operation, sink = self._job.operation, self._job.sink
        if results.owners is None:
            for entry, row in zip(entries, results.one_row_each(operation.columns), strict=True):
                entry.rows = (row,)
        else:
            for entry, rows in zip(entries, results.rows_by_item(operation.columns), strict=True):
                entry.rows = rows
        for item, failure in results.failures.items():
            entries[item].failure, entries[item].rows = failure, None
        for item, reading in results.readings.items():
            entries[item].reading = reading
        for name, note in operation.notes.items():
            for entry, (applies,) in zip(entries, results.one_row_each([name]), strict=True):
                if applies:
                    entry.notes += (note,)
        if sink:
            self._write(sink, entries, results)

    def _write(self, sink: Sink, entries: Sequence[Entry], results: Results) -> None:
        names, encoded = (*sink.columns, *sink.notes), []
        previews: Sequence[Output | None] = results.previews or [None] * len(entries)
        made = zip(entries, results.one_row_each(names), results.outputs, previews, strict=True)
        # Encoding comes first for all: between system calls, Python runs from a cold cache.
        for entry, row, output, preview in made:
            if not entry.failure:
                facts = sink.facts_of(entry, dict(zip(names, row, strict=True)))
                try:
                    encoded.append((entry, facts, output.encode(facts), preview))
                except (ImageError, MemoryError) as error:
                    entry.fail(error)
        for entry, facts, files, preview in encoded:
            try:
                sink.write(entry, self._setting.base, facts, files, preview)
            except (ImageError, MemoryError) as error:
                entry.fail(error)

    def _holder(self, computer: Computer) -> str:
        """Tells the devices of a cluster apart. Local workers count as one."""
        if not self._setting.base:
            return ""
        place: Any = os.getpid() if computer is self._cpu else os.getenv("CUDA_VISIBLE_DEVICES")
        return f"{socket.gethostname()}/{place}"
