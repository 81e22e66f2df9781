"""What a command does with its files. A job is sent to workers, so it holds only options."""

import os
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gpucurve.backends.protocol import Backend
from gpucurve.bits import Bits
from gpucurve.formats.opening import DEFAULT_MAX_PIXELS, ImageFile, open_image, require_one_image
from gpucurve.reading.api import labels_of
from gpucurve.reading.foreground import choose
from gpucurve.reading.options import Reading

# A path, what goes with it (an output or a truth), and why it fails unread. A plain tuple, as
# millions are pickled.
Item: TypeAlias = tuple[str, str | None, str | None]
Row: TypeAlias = tuple[Any, ...]


class Setting(NamedTuple):
    """How workers should run a job."""

    # "cpu", "cuda", or "auto" for CUDA where it works.
    device: str = "cpu"
    # Whether the job is large enough to repay loading Numba.
    compiled: bool = False
    # What relative paths start from, where a worker's own folder may differ.
    base: str = ""


class Entry:
    """One item on its way through a worker."""

    __slots__ = (
        "data",
        "error",
        "height",
        "notes",
        "partner",
        "path",
        "reading",
        "results",
        "source",
        "width",
    )

    def __init__(self, item: Item) -> None:
        self.path, self.partner, self.error = item
        self.width: int | None = None
        self.height: int | None = None
        self.reading: str | None = None
        self.data: Any = None
        # A digest of the file, for jobs that record it.
        self.source: str | None = None
        # The job's own columns of each row.
        self.results: list[Row] | None = None
        # What the summary should count, with places for {count} and {files}.
        self.notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Request(ABC):
    """How to read files, and which columns to give."""

    reading: Reading = field(default_factory=Reading)
    max_pixels: int = DEFAULT_MAX_PIXELS
    per_label: bool = False

    @property
    @abstractmethod
    def result_columns(self) -> tuple[str, ...]: ...

    @property
    def columns(self) -> tuple[str, ...]:
        return ("file", "width", "height", "reading", *self.result_columns, "error")

    def empty_results(self, entry: Entry) -> Row:
        return (None,) * len(self.result_columns)


@dataclass(frozen=True, kw_only=True)
class Job(Request):
    """A request that workers serve in batches: open, load, gather, compute, finish."""

    def gather(self, entries: list[Entry]) -> Any:
        """What `compute` needs of these entries of one size. It may go to another process."""
        if self.per_label:
            return [entry.data.values for entry in entries]
        return stack_masks([entry.data for entry in entries])

    @abstractmethod
    def compute(self, backend: Backend, batch: Any) -> list[Any]:
        """One host result for each entry that was gathered."""

    def finish(self, entry: Entry, result: Any, setting: Setting) -> None:
        entry.results = [result]

    def open(self, entry: Entry, setting: Setting, files: list[ImageFile]) -> None:
        """Read headers. The caller closes whatever is added to `files`."""
        files.append(open_image(located(entry.path, setting), setting.compiled))
        entry.width, entry.height = files[0].width, files[0].height
        require_one_image(files[0], self.max_pixels)

    def load(self, entry: Entry, setting: Setting, files: list[ImageFile]) -> None:
        """Decode into `entry.data`, or set `entry.results` to skip the rest."""
        if self.per_label:
            entry.reading, entry.data = "labels", labels_of(files[0].picture())
        else:
            rule, entry.data = choose(files[0].packed_if_possible(), self.reading)
            entry.reading = rule.reading

    def abandon(self, item: Item) -> None:
        """Clear what a stopped worker may have left of this item."""

    @property
    def working_bytes(self) -> int:
        """About how much memory `compute` and `finish` take for a pixel."""
        return 12 if self.per_label else 0

    @property
    def fills(self) -> bool:
        """Whether `compute` runs the union-find."""
        return False

    def recurrence_seconds(self, width: int, height: int) -> float | None:
        """A guess at one core's time for an image, where finding out could take minutes."""
        return None


def located(path: str, setting: Setting) -> str:
    return os.path.join(setting.base, path) if setting.base else path


def stack_masks(masks: list[Bits]) -> Bits:
    words = masks[0].words if len(masks) == 1 else np.concatenate([mask.words for mask in masks])
    return Bits(words, masks[0].width)


def uploaded(backend: Backend, masks: Bits) -> Bits:
    return Bits(backend.upload(masks.words), masks.width)


def rows_of(backend: Backend, *columns: Any) -> list[Row]:
    """Rows from device arrays, from lists, and from single values that every row shares."""
    lists = [
        backend.download(each).tolist() if hasattr(each, "shape") else each for each in columns
    ]
    count = next(len(each) for each in lists if isinstance(each, list))
    return list(
        zip(*(each if isinstance(each, list) else [each] * count for each in lists), strict=True)
    )
