"""What goes to standard error: each failure's cause, and the closing summary."""

from collections import Counter
from collections.abc import Iterator

from gpucurve.batch.outcome import Outcome
from gpucurve.batch.rows import printable

LISTED_PER_CAUSE, NAMED_PER_NOTE, LISTED_READINGS = 10, 3, 8


class Summary:
    def __init__(self) -> None:
        self.items, self.has_foreground = 0, False
        self.alarms: list[str] = []
        self.parts: list[tuple[str, str]] = []
        self.causes: Counter[str] = Counter()
        self.notes: Counter[str] = Counter()
        self._last_of_cause: dict[str, str] = {}
        self._named: dict[str, list[str]] = {}
        self.readings: Counter[str] = Counter()
        self._truth_readings: Counter[str] = Counter()
        self._devices: set[tuple[str, str]] = set()
        self._seconds: dict[str, float] = dict.fromkeys(("read", "compute", "write"), 0.0)

    def add(self, outcome: Outcome) -> list[str]:
        """The failures to show now."""
        self.items += outcome.items
        self.has_foreground |= outcome.has_foreground
        self.alarms += outcome.alarms
        self.parts += outcome.parts
        self.readings += outcome.readings
        self._truth_readings += outcome.truth_readings
        self._devices |= outcome.devices
        for stage, seconds in outcome.seconds.items():
            self._seconds[stage] += seconds
        for path, note in outcome.notes:
            self.notes[note] += 1
            if self.notes[note] <= NAMED_PER_NOTE:
                self._named.setdefault(note, []).append(path)

        lines = []
        for path, failure in outcome.failures:
            error, cause = failure.text, failure.kind
            self.causes[cause] += 1
            self._last_of_cause[cause] = error
            if self.causes[cause] <= LISTED_PER_CAUSE:
                lines.append(printable(f"{path}: {error}"))
        return lines

    @property
    def status(self) -> int:
        """For the command to exit with."""
        return 1 if self.causes or self.alarms else 0

    def unlisted_failures(self) -> Iterator[str]:
        for cause, count in self.causes.items():
            if count > LISTED_PER_CAUSE:
                example = printable(self._last_of_cause[cause])
                yield f"and {count - LISTED_PER_CAUSE:,} more, {count:,} in all, like: {example}"
        yield from map(printable, self.alarms)

    def closing(self, noun: str, seconds: float, reason: str | None) -> Iterator[str]:
        holders = Counter(name for name, holder in self._devices if holder)
        names = sorted({name for name, _ in self._devices}) or ["cpu"]
        devices = " and ".join(f"{holders[each]} × {each}" if holders else each for each in names)
        nouns = noun if self.items == 1 else f"{noun}s"
        yield (
            f"{self.items:,} {nouns}, {self.causes.total():,} failed, in "
            f"{seconds:.2f} s ({self.items / seconds:,.0f} a second) on {devices}"
            + (f" ({reason})" if reason else "")
        )
        if self._truth_readings:
            yield f"predictions read as: {_listed(self.readings)}"
            yield f"truths read as: {_listed(self._truth_readings)}"
        elif self.readings:
            yield f"read as: {_listed(self.readings)}"
        if (total := sum(self._seconds.values())) > 1 and self._seconds["compute"]:
            shares = (f"{stage} {each / total:.0%}" for stage, each in self._seconds.items())
            yield "workers' time: " + ", ".join(shares)
        for note, count in self.notes.items():
            named = ", ".join(self._named[note]) + (", ..." if count > NAMED_PER_NOTE else "")
            yield printable(note.format(count=f"{count:,}", files=named))


def _listed(readings: Counter[str]) -> str:
    counts = readings.most_common(LISTED_READINGS)
    if rest := readings.total() - sum(count for _, count in counts):
        counts.append(("others", rest))
    return ", ".join(f"{name} {count:,}" for name, count in counts)
