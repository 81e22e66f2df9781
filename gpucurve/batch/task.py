"""The one task that every kind of worker runs: from a chunk of paths to rows."""

import os
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

from gpucurve.backends.cpu import CpuBackend
from gpucurve.batch import budget
from gpucurve.batch.devices import Computer, InProcess, gpu_for
from gpucurve.batch.job import Entry, Item, Job, Request, Row, Setting
from gpucurve.compiling import numba_is_loaded, numba_works
from gpucurve.errors import ImageError, describe
from gpucurve.formats.opening import ImageFile

# Images wait for company of their size up to this many pixels: a cache's worth on a CPU, and
# enough to hide the launches on a GPU.
CPU_BATCH_PIXELS, GPU_BATCH_PIXELS = 2**22, 2**25
# Decoding takes about this many times a file's pixel bytes.
DECODING_FACTOR = 3
# What needs more memory than this runs alone, under the shared budget.
SMALL_BYTES = 2**26


@dataclass
class Outcome:
    """A chunk's rows, and what the summary needs."""

    rows: list[Row] = field(default_factory=list)
    items: int = 0
    failures: list[tuple[str, str]] = field(default_factory=list)
    readings: Counter[str] = field(default_factory=Counter)
    notes: list[tuple[str, str]] = field(default_factory=list)
    # Each device's name, and who holds it.
    devices: set[tuple[str, str]] = field(default_factory=set)
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))

    def add(self, job: Request, entries: list[Entry]) -> None:
        for entry in entries:
            start = (entry.path, entry.width, entry.height, entry.reading)
            for results in entry.results or [job.empty_results(entry)]:
                self.rows.append((*start, *results, entry.error))
            if entry.error:
                self.failures.append((entry.path, entry.error))
            for note in entry.notes:
                self.notes.append((entry.path, note))
        self.readings.update([each.reading for each in entries if each.reading and not each.error])
        self.items += len(entries)


def run_chunk(job: Job, setting: Setting, items: list[Item]) -> Outcome:
    started = perf_counter()
    worker = _Worker(job, setting._replace(compiled=setting.compiled and numba_works()))
    entries = list(map(Entry, items))
    for entry in entries:
        if not entry.error:
            worker.take(entry)
    worker.flush()
    outcome = worker.outcome
    outcome.add(job, entries)
    outcome.seconds["read"] = perf_counter() - started - sum(outcome.seconds.values())
    return outcome


class _Worker:
    def __init__(self, job: Job, setting: Setting) -> None:
        self.job, self.setting, self.outcome = job, setting, Outcome()
        self.cpu = InProcess(CpuBackend(brief=not (setting.compiled or numba_is_loaded())))
        self.gpu = gpu_for(setting.device)
        self.working_bytes = job.working_bytes
        self.batch_pixels = min(
            GPU_BATCH_PIXELS if self.gpu else CPU_BATCH_PIXELS,
            SMALL_BYTES // self.working_bytes if self.working_bytes else GPU_BATCH_PIXELS,
        )
        self.waiting: dict[tuple[int, int], list[Entry]] = defaultdict(list)
        self.waiting_pixels = 0

    def take(self, entry: Entry) -> None:
        files: list[ImageFile] = []
        try:
            self.job.open(entry, self.setting, files)
            needed = 0
            for file in files:
                needed += DECODING_FACTOR * file.decoded_bytes
                needed += self.working_bytes * file.width * file.height
            if needed <= SMALL_BYTES:
                self._load(entry, files)
            else:
                with budget.shared().hold(needed):
                    self._load(entry, files)
                    self.flush()
        except RunError:
            raise
        except Exception as error:  # Whatever is wrong with one file, the batch goes on.
            entry.error, entry.data = describe(error), None
        finally:
            for file in files:
                file.close()
        if self.waiting_pixels >= self.batch_pixels:
            self.flush()

    def _load(self, entry: Entry, files: list[ImageFile]) -> None:
        self.job.load(entry, self.setting, files)
        if entry.results is None:
            self.waiting[files[0].width, files[0].height].append(entry)
            self.waiting_pixels += files[0].width * files[0].height

    def flush(self) -> None:
        self.waiting_pixels = 0
        while self.waiting:
            _, entries = self.waiting.popitem()
            started = perf_counter()
            results = self._compute(self.gpu or self.cpu, entries)
            computed = perf_counter()
            for entry, result in zip(entries, results, strict=True):
                try:
                    if isinstance(result, Exception):
                        raise result
                    self.job.finish(entry, result, self.setting)
                except (ImageError, OSError, MemoryError) as error:
                    entry.error = describe(error)
                entry.data = None
            self.outcome.seconds["compute"] += computed - started
            self.outcome.seconds["write"] += perf_counter() - computed

    def _compute(self, device: Computer, entries: list[Entry]) -> list[Any]:
        try:
            results = device.compute(self.job, self.job.gather(entries))
        except MemoryError:
            # Leave this block first: its traceback holds the failed attempt's memory.
            pass
        except Exception as error:
            raise RunError(f"{device.name} failed on {entries[0].path}: {error}") from error
        else:
            self.outcome.devices.add((device.name, _holder(device is self.gpu, self.setting)))
            return results

        if half := len(entries) // 2:
            return self._compute(device, entries[:half]) + self._compute(device, entries[half:])
        if device is self.cpu:
            return [MemoryError()]
        if self.setting.device == "auto":
            return self._compute(self.cpu, entries)
        return [ImageError("too large for the GPU's memory; pass --device auto or cpu")]


class RunError(RuntimeError):
    """A device or a cluster has failed. That is not one file's fault, so the run ends."""


def _holder(is_gpu: bool, setting: Setting) -> str:
    """Tells the devices of a cluster apart. Local workers count as one."""
    if not setting.base:
        return ""
    import socket

    return f"{socket.gethostname()}/{os.getenv('CUDA_VISIBLE_DEVICES') if is_gpu else os.getpid()}"
