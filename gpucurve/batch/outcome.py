"""What a worker sends back for a chunk: its rows as text, and what the summary needs."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from gpucurve.batch.entries import Entry, Row
from gpucurve.batch.job import Job
from gpucurve.batch.rows import Formatter
from gpucurve.core.errors import Failure
from gpucurve.core.process import collection_paused


@dataclass
class Outcome:
    items: int = 0
    # The first outcome's heading is the table's.
    heading: bytes = b""
    text: bytes = b""
    # Only for a command that sums its rows up.
    rows: list[Row] = field(default_factory=list)
    # Where outputs are to be joined: each item's name below its PATH, and its part.
    parts: list[tuple[str, str]] = field(default_factory=list)
    failures: list[tuple[str, Failure]] = field(default_factory=list)
    readings: Counter[str] = field(default_factory=Counter)
    truth_readings: Counter[str] = field(default_factory=Counter)
    # A path, and the note on it.
    notes: list[tuple[str, str]] = field(default_factory=list)
    # Each device's name, and who holds it.
    devices: set[tuple[str, str]] = field(default_factory=set)
    on_gpu: bool = False
    # False only if --label has matched nothing so far.
    has_foreground: bool = False
    # What makes the status 1, although no item has failed.
    alarms: list[str] = field(default_factory=list)
    # In "read", "compute" and "write".
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    # The part of those that went into compiling loops, which later tasks are spared.
    compiling: float = 0.0

    @property
    def working_seconds(self) -> float:
        return sum(self.seconds.values()) - self.compiling

    def add(
        self, job: Job[Any], entries: Sequence[Entry], formatter: Formatter, keeps_rows: bool
    ) -> None:
        self.items, self.heading = len(entries), formatter.heading()
        failed = [entry for entry in entries if entry.failure]
        if job.sink:
            for entry in failed:
                job.sink.mention_stale_output(entry)
        if job.sink and job.sink.joined_into:
            for entry in entries:
                if entry.output:
                    self.parts.append((entry.relative + entry.name, entry.output))
                    entry.output = job.sink.joined_into
        with collection_paused():
            if keeps_rows:
                self.rows = list(_rows(job, entries))
            self.text += formatter.lines(self.rows or _rows(job, entries))
        self.failures += [(entry.path, entry.failure) for entry in failed if entry.failure]
        self.notes += [(entry.path, note) for entry in entries for note in entry.notes]
        sound = [entry for entry in entries if not entry.failure] if failed else entries
        self.readings.update([entry.reading for entry in sound if entry.reading])
        self.truth_readings.update([entry.reading_truth for entry in sound if entry.reading_truth])


def _rows(job: Job[Any], entries: Sequence[Entry]) -> Iterator[Row]:
    start_of = attrgetter("path", "width", "height", "reading", *job.source.columns)
    blank = (None,) * len(job.operation.columns)
    for entry in entries:
        start, error = start_of(entry), entry.failure.text if entry.failure else None
        end = (entry.output, error) if job.sink else (error,)
        # An item that failed, or that has no labels or objects, keeps one empty row.
        row = blank
        for row in entry.rows or ():
            yield start + row + end
        if row is blank:
            yield start + blank + end
