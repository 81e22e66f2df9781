"""A job joins a source, an operation and perhaps a sink. It holds only options, so it can travel.

    source ── loads ──▶ device ── data ──▶ operation ── results ──▶ rows, and files by the sink

`Data` is what the source gives and the operation takes: a batch of masks, a label map, a pair.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from gpucurve.batch.budget import Budget
from gpucurve.batch.devices import Device
from gpucurve.batch.items import Entry, Folder
from gpucurve.batch.results import Results
from gpucurve.batch.sink import Sink
from gpucurve.reading.folder import FolderReading

Data = TypeVar("Data")
Given = TypeVar("Given", covariant=True)
Taken = TypeVar("Taken", contravariant=True)


class Size(NamedTuple):
    """An item as its header tells it. A volume's slices lie one below the other."""

    width: int
    height: int
    decoded_bytes: int


class Context(NamedTuple):
    """What a worker offers its source."""

    cpu: Device
    use_numba: bool
    on_gpu: bool
    budget: Budget
    # What the operation takes for each pixel.
    working_bytes: float = 0
    sink: Sink | None = None
    # What relative paths start from, where a worker's own folder may differ.
    base: str = ""
    # How many threads one item may use, where there are fewer items than cores.
    threads: int = 1


@dataclass(frozen=True)
class Loaded(Generic[Given]):
    # None if no item was kept.
    data: Given | None
    # Where the device decoded the files: each item's reading, or None if it was handed back.
    readings: list[str | None] | None = None
    # And the first few masks, on the host, for the worker to check.
    proof: bytes = b""


def kept(entries: list[Entry], readings: list[str | None] | None) -> list[Entry]:
    """Note the readings that a device found. The source reads the other entries again, alone."""
    if readings is None:
        return entries
    for entry, reading in zip(entries, readings, strict=True):
        entry.reading = reading
    return [entry for entry in entries if entry.reading]


class Load(ABC, Generic[Given]):
    """Items that are computed together, in a form that can go to the GPU's process."""

    @property
    def decodes(self) -> str:
        """The kind of file that the device decodes, if any. Each is checked against the CPU."""
        return ""

    @abstractmethod
    def onto(self, device: Device) -> Loaded[Given]: ...

    def part(self, items: slice) -> Load[Given]:
        """Some of the items. A load of one is never split."""
        return self


class Source(ABC, Generic[Given]):
    # What the summary calls an item.
    noun = "image"
    # Fields of `Entry` that each row shows after `reading`.
    columns: tuple[str, ...] = ()
    reads_folders = False

    @abstractmethod
    def loads(
        self, entries: list[Entry], context: Context
    ) -> Iterator[tuple[list[Entry], Load[Given]]]:
        """Read the entries that are not done. Each load is finished before the next is asked for.

        A file that cannot be read gets its `failure`, and the others go on.
        """

    @abstractmethod
    def size_of(self, path: str) -> Size:
        """Raises for a file that will fail."""

    def choose(self, folder: Folder, side: int, context: Context) -> FolderReading:
        """The one reading of a folder, if the source `reads_folders`. Side 1 is the truths'."""
        raise NotImplementedError

    def example(self, context: Context) -> Load[Given] | None:
        """A tiny load, which makes Numba load the loops that the job will need."""
        return None


class Operation(ABC, Generic[Taken]):
    @property
    def working_bytes(self) -> float:
        """About how much memory it takes for a pixel of the worst image, its output included."""
        return 0

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]: ...

    @property
    def notes(self) -> Mapping[str, str]:
        """Further true-or-false columns of the results, each with what the summary says of them."""
        return {}

    @abstractmethod
    def compute(self, device: Device, data: Taken) -> Results:
        """Results on the host, from data on the device."""

    def seconds_without_numba(self, size: Size) -> float:
        """A guess at one core's time for an item. Infinite if it needs Numba."""
        return float("inf")

    def recurrence_seconds(self, size: Size) -> float:
        """A guess at one core's time for an item, where finding out could take minutes. Else 0."""
        return 0


@dataclass(frozen=True)
class Job(Generic[Data]):
    source: Source[Data]
    operation: Operation[Data]
    sink: Sink | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        output = ("output",) if self.sink else ()
        start = ("file", "width", "height", "reading", *self.source.columns)
        return (*start, *self.operation.columns, *output, "error")


class Answer(NamedTuple):
    """What a device made of a load. `results` are for the items that it kept."""

    results: Results | None
    readings: list[str | None] | None
    proof: bytes


def compute(operation: Operation[Data], load: Load[Data], device: Device) -> Answer:
    loaded = load.onto(device)
    results = None if loaded.data is None else operation.compute(device, loaded.data)
    return Answer(results, loaded.readings, loaded.proof)
