"""What every kind of worker does: from a chunk of files to rows and outputs."""

import os
import platform
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from time import perf_counter
from typing import Any, Generic, NamedTuple, Protocol

from gpucurve.backends.cpu import CpuBackend
from gpucurve.batch.budget import Budget
from gpucurve.batch.devices import Device
from gpucurve.batch.entries import Chunk, Entry, Folder
from gpucurve.batch.gpu_check import GpuCheck, GpuFault, GpuMismatch
from gpucurve.batch.job import Answer, Context, Data, Job, Load, Operation, compute
from gpucurve.batch.original import PLAIN
from gpucurve.batch.outcome import Outcome
from gpucurve.batch.results import Output, Results
from gpucurve.batch.rows import Formatter
from gpucurve.batch.sink import Sink
from gpucurve.core.backend import Backend
from gpucurve.core.compiling import compile_side_by_side
from gpucurve.core.errors import ImageError, RunError
from gpucurve.core.process import Compiling
from gpucurve.reading.folder import FolderReading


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
    # Too few to repay the CPU's PNG codec, whose loops are the slowest to compile.
    has_few_files: bool = False


class Computer(Protocol):
    """A device, in this process or in another."""

    check: GpuCheck

    @property
    def name(self) -> str: ...

    def run(self, operation: Operation[Data], load: Load[Data], looks: bool) -> Iterator[Answer]:
        """As `compute`."""


class InProcess:
    def __init__(self, backend: Backend, has_codec: bool = True) -> None:
        self.device, self.name, self.check = Device(backend, has_codec), backend.name, GpuCheck()

    def run(self, operation: Operation[Data], load: Load[Data], looks: bool) -> Iterator[Answer]:
        return compute(operation, load, self.device, looks)


class Worker(Generic[Data]):
    """Serves one thread."""

    def __init__(
        self, job: Job[Data], setting: Setting, budget: Budget, gpu: Computer | None = None
    ) -> None:
        self._job, self._setting, self._gpu, self._sink = job, setting, gpu, job.sink
        has_codec = setting.use_numba and not setting.has_few_files
        self._cpu = InProcess(CpuBackend(use_numba=setting.use_numba), has_codec)
        self._outcome, self._met_labels = Outcome(), False
        self._seeks_foreground = bool(job.source.picking_option)
        self._context = Context(
            cpu=self._cpu.device,
            use_numba=has_codec,
            on_gpu=False,
            budget=budget,
            working_bytes=job.operation.working_bytes,
            sink=job.sink,
            base=setting.base,
            threads=setting.threads,
        )

    def choose(self, folder: Folder, side: int) -> FolderReading:
        return self._job.source.choose(folder, side, self._context)

    def warm_up(self, cores: int) -> None:
        """Let Numba load or compile the job's loops once, before the workers fork."""
        job, calls = self._job, list[Callable[[], object]]()
        if example := job.source.example(self._context):
            # The codec's loops are among the other calls, and must not be compiled twice.
            plain = InProcess(self._cpu.device.backend, has_codec=False)
            calls.append(lambda: list(plain.run(job.operation, example, False)))
        if self._cpu.device.has_codec and job.source.reads_folders:
            from gpucurve.backends.png.cpu import first_calls

            calls += first_calls(writes=job.sink is not None)
        compile_side_by_side(calls, cores)

    def run(
        self, chunk: Chunk, on_gpu: bool, label_column: bool | None = True, resumes: bool = True
    ) -> Outcome:
        """With a `label_column` of None, the rows have one if the chunk holds a label map.

        Raises `GpuFault`, after which nothing of the chunk counts.
        """
        started, job, setting = perf_counter(), self._job, self._setting
        compiled = Compiling.seconds
        self._outcome = outcome = Outcome(on_gpu=on_gpu and self._gpu is not None)
        self._sink = job.sink if resumes or not job.sink else replace(job.sink, resume=False)
        entries = [entry for series in chunk for entry in series.entries(setting.base)]
        unread, self._met_labels = [entry for entry in entries if not entry.failure], False
        context = self._context._replace(
            on_gpu=outcome.on_gpu, sink=self._sink, expects_masks=label_column is False
        )
        for some, load in job.source.loads(unread, context):
            self._serve(self._gpu if on_gpu and self._gpu else self._cpu, some, load)
            # The next image must not be read beside this one.
            del load
        shows_label = self._met_labels if label_column is None else label_column
        outcome.add(job, entries, setting.formatter.with_label(shows_label), setting.keeps_rows)
        outcome.has_foreground = not self._seeks_foreground
        outcome.seconds["read"] = perf_counter() - started - sum(outcome.seconds.values())
        outcome.compiling = Compiling.seconds - compiled
        return outcome

    def _serve(self, computer: Computer, entries: list[Entry], load: Load[Data]) -> None:
        done = 0
        try:
            for answer in self._answers(computer, entries, load):
                done, started = answer.which[-1] + 1, perf_counter()
                self._finish([entries[place] for place in answer.which], answer)
                self._outcome.seconds["write"] += perf_counter() - started
            return
        except (ImageError, OSError) as error:  # A volume is read as it is computed.
            for entry in entries[done:]:
                entry.fail(error)
            return
        except MemoryError:
            # Only after this block is the error dropped, and with it the attempt's arrays.
            rest = slice(done, None)
        if entries[rest]:
            self._serve_with_less_memory(computer, entries[rest], load.part(rest))

    def _answers(
        self, computer: Computer, entries: list[Entry], load: Load[Data]
    ) -> Iterator[Answer]:
        """Those of a GPU have passed its check."""
        operation, is_gpu = self._job.operation, computer is not self._cpu
        answers = computer.run(operation, load, self._seeks_foreground)
        while True:
            started = perf_counter()
            try:
                answer = next(answers, None)
            except (ImageError, OSError, MemoryError, RunError):
                raise
            except Exception as error:
                fault = GpuFault if is_gpu else RunError
                raise fault(f"{computer.name} failed on {entries[0].path}: {error}") from error
            finally:
                self._outcome.seconds["compute"] += perf_counter() - started
            if answer is None:
                return
            if is_gpu:
                wrong = computer.check.first_wrong(operation, load, answer, self._cpu.device)
                if wrong is not None:
                    raise GpuMismatch(f"the GPU and the CPU differ on {entries[wrong].path}")
            self._outcome.devices.add((computer.name, self._holder(computer)))
            yield answer

    def _serve_with_less_memory(
        self, computer: Computer, entries: list[Entry], load: Load[Data]
    ) -> None:
        if half := len(entries) // 2:
            for part in (slice(None, half), slice(half, None)):
                self._serve(computer, entries[part], load.part(part))
        elif computer is self._cpu:
            entries[0].fail(MemoryError())
        elif self._setting.device == "auto":
            self._serve(self._cpu, entries, load)
        else:
            error = ImageError("too large for the GPU's memory", "pass --device auto or cpu")
            entries[0].fail(error)

    def _finish(self, entries: Sequence[Entry], answer: Answer) -> None:
        operation, results = self._job.operation, answer.results
        self._seeks_foreground &= not answer.content.has_foreground
        for entry, original in zip(entries, answer.originals, strict=False):
            entry.was_read_as(original)
        originals = [entry.original or PLAIN for entry in entries]
        if "label" in operation.columns:
            self._met_labels |= "label" in results.columns
            results.name_labels(originals)
        for entry, rows in zip(entries, results.rows_by_item(operation.columns), strict=True):
            entry.rows = rows
        for item, failure in results.failures.items():
            entries[item].failure, entries[item].rows = failure, None
        for name, note in operation.notes.items():
            for entry, (applies,) in zip(entries, results.one_row_each([name]), strict=True):
                if applies:
                    entry.notes += (note,)
        if self._sink:
            self._write(self._sink, entries, results)

    def _write(self, sink: Sink, entries: Sequence[Entry], results: Results) -> None:
        names, encoded = (*sink.columns, *sink.notes), []
        previews: Sequence[Output | None] = results.previews or [None] * len(entries)
        made = zip(entries, results.one_row_each(names), results.outputs, previews, strict=True)
        # All are encoded before any is written, as Python runs slower just after a system call.
        for entry, row, output, preview in made:
            if not entry.failure:
                facts = sink.facts_of(entry, dict(zip(names, row, strict=True)))
                try:
                    files = output.encode(entry.original or PLAIN, facts)
                    encoded.append((entry, facts, files, preview))
                except (ImageError, MemoryError) as error:
                    entry.fail(error)
        for entry, facts, files, preview in encoded:
            try:
                sink.write(entry, facts, files, preview)
            except (ImageError, MemoryError) as error:
                entry.fail(error)

    def _holder(self, computer: Computer) -> str:
        """Tells the devices of a cluster apart. Local workers count as one."""
        if not self._setting.base:
            return ""
        place: Any = os.getpid() if computer is self._cpu else os.getenv("CUDA_VISIBLE_DEVICES")
        return f"{platform.node()}/{place}"
