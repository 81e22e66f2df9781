"""A job joins a source, an operation and perhaps a sink. It holds only options, so it can travel.

    source ── loads ──▶ device ── items ──▶ operation ── results ──▶ rows, and files by the sink

A device gets only pixels. What else is known of a file stays in its `Entry`, with the worker.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from gpucurve.batch.budget import SMALL_BYTES, Budget
from gpucurve.batch.devices import Device
from gpucurve.batch.entries import Entry, Folder
from gpucurve.batch.items import Content, Items
from gpucurve.batch.original import Original
from gpucurve.batch.results import Results
from gpucurve.batch.sink import Sink
from gpucurve.core.bits import Bits
from gpucurve.reading.folder import FolderReading

# What a source gives and an operation takes: `Items`, unless it is a stream of them.
Data = TypeVar("Data")
Given = TypeVar("Given", covariant=True)
Taken = TypeVar("Taken", contravariant=True)
# What an operation may take at once for small items. A GPU's memory is not the workers'.
CPU_ROOM, GPU_ROOM = SMALL_BYTES, 2**30


class Size(NamedTuple):
    """An item as its header tells it. A volume's slices lie one below the other."""

    width: int
    height: int
    decoded_bytes: int


class Context(NamedTuple):
    """What a worker offers its source."""

    cpu: Device
    # Whether PNG files are read by the compiled loops, and not by the library.
    use_numba: bool
    on_gpu: bool
    budget: Budget
    # The operation's `working_bytes`.
    working_bytes: Callable[[bool], float] = lambda has_labels: 0
    sink: Sink | None = None
    # What relative paths start from, where a worker's own folder may differ.
    base: str = ""
    # How many threads one item may use, where there are fewer items than cores.
    threads: int = 1
    # The rows have no `label` column, as the folders that were sampled hold only masks.
    expects_masks: bool = False
    # Gives the pixels of an item that lie outside the mask of --within.
    outside: Callable[[Entry], Bits] | None = None


class Loaded(NamedTuple, Generic[Given]):
    """Some of a load's items, on the device."""

    # Their places in the load, in rising order.
    which: Sequence[int]
    data: Given
    # One for each, where the device read the files. A stream's is there once it has been read.
    originals: Sequence[Original] = ()
    # To be called after the operation.
    content: Callable[[], Content] = lambda: Content(True, True)


class Load(ABC, Generic[Given]):
    """Items that go to a device together, in a form that can travel to the GPU's process."""

    @property
    def kind(self) -> Hashable:
        """A GPU is checked on each kind of load before it is trusted with it."""
        return type(self).__name__

    @abstractmethod
    def onto(self, device: Device, operation: Operation[Any]) -> Iterator[Loaded[Given]]:
        """In parts that the operation can take. An item in none is handed back to the source."""

    def part(self, items: slice) -> Load[Given]:
        """Some of the items. A load of one is never split."""
        return self


@dataclass(frozen=True)
class Ready(Load[Items]):
    """What the worker has read already."""

    items: Items

    @property
    def kind(self) -> Hashable:
        # Kernels take other ways through items that span many blocks.
        size = self.items.size // self.items.count
        return self.items.kind, self.items.void is None, size.bit_length() // 4

    def onto(self, device: Device, operation: Operation[Any]) -> Iterator[Loaded[Items]]:
        for part in parts_for(operation, self.items, device):
            items = self.items.part(part)
            yield Loaded(range(self.items.count)[part], items.moved_to(device), (), items.content)

    def part(self, items: slice) -> Ready:
        return Ready(self.items.part(items))


def parts_for(operation: Operation[Any], items: Items, device: Device) -> Iterator[slice]:
    room = CPU_ROOM if device.backend.name == "cpu" else GPU_ROOM
    return items.parts(operation.working_bytes(items.has_labels), room)


class Source(ABC, Generic[Given]):
    @property
    def reads_folders(self) -> bool:
        """Whether the files of a folder share a reading, which `choose` gives."""
        return False

    @property
    def noun(self) -> str:
        """What the summary calls an item."""
        return "image"

    @property
    def columns(self) -> tuple[str, ...]:
        """Fields of `Entry` that each row shows after `reading`."""
        return ()

    @property
    def label_column(self) -> bool | None:
        """Whether rows show an operation's `label`. None leaves it to what the folders hold."""
        return True

    @property
    def picking_option(self) -> str:
        """The option by which the user has named values, which may be in no file."""
        return ""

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

    def values_in(self, paths: Sequence[str]) -> str:
        """Some of the values of these files, for a message."""
        return ""

    def choose(self, folder: Folder, side: int, context: Context) -> FolderReading:
        """The one reading of a folder, if the source `reads_folders`. Partners' sides follow 0."""
        raise NotImplementedError

    def example(self, context: Context) -> Load[Given] | None:
        """A tiny load, which makes Numba load the loops that the job will need."""
        return None


class Operation(ABC, Generic[Taken]):
    def working_bytes(self, has_labels: bool) -> float:
        """About how much memory it takes for a pixel of the worst item, its output included."""
        return 0

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]:
        """The worker fills in `label` for masks, and leaves it out if there are only those."""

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
    """What a device made of one `Loaded`."""

    which: Sequence[int]
    originals: Sequence[Original]
    results: Results
    content: Content


def compute(
    operation: Operation[Data], load: Load[Data], device: Device, looks: bool = False
) -> Iterator[Answer]:
    """With `looks`, each answer also says what its pixels hold, which takes a pass over them."""
    for loaded in load.onto(device, operation):
        results = operation.compute(device, loaded.data)
        content = loaded.content() if looks else Content()
        yield Answer(loaded.which, loaded.originals, results, content)
