"""The jobs that only count: euler, measure and check."""

from dataclasses import dataclass
from typing import Any

from gpucurve.backends.protocol import Backend
from gpucurve.batch.job import Entry, Job, Row, Setting, rows_of, uploaded
from gpucurve.bits import Bits
from gpucurve.operations.euler import count_euler, count_quads
from gpucurve.operations.jordan import NOWHERE, check_bits
from gpucurve.operations.measure import Measures, measure_bits, measure_label_runs
from gpucurve.runs import Runs

NOT_JORDAN = "not one Jordan curve: {count} ({files})"


@dataclass(frozen=True, kw_only=True)
class EulerJob(Job):
    conn: int
    formula: str | None
    quads: bool

    @property
    def result_columns(self) -> tuple[str, ...]:
        return ("conn", "euler", *(f"q{pattern:04b}" for pattern in range(16 * self.quads)))

    def compute(self, backend: Backend, batch: Bits) -> list[Row]:
        masks = uploaded(backend, batch)
        quads = backend.download(count_quads(backend, masks)).T.tolist() if self.quads else []
        euler = count_euler(backend, masks, self.conn, self.formula)
        return rows_of(backend, self.conn, euler, *quads)


@dataclass(frozen=True, kw_only=True)
class MeasureJob(Job):
    conn: int

    @property
    def result_columns(self) -> tuple[str, ...]:
        return ("label",) * self.per_label + ("conn", *Measures._fields)

    @property
    def fills(self) -> bool:
        return not self.per_label

    def compute(self, backend: Backend, batch: Any) -> list[Any]:
        if not self.per_label:
            masks = uploaded(backend, batch)
            return rows_of(backend, self.conn, *measure_bits(backend, masks, self.conn))
        maps = (Runs.of(backend.upload(values[None])) for values in batch)
        measured = (measure_label_runs(runs, self.conn) for runs in maps)
        return [rows_of(backend, labels, self.conn, *measures) for labels, *measures in measured]

    def finish(self, entry: Entry, result: Any, setting: Setting) -> None:
        entry.results = named(result, entry.data.picture.is_colour) if self.per_label else [result]


@dataclass(frozen=True, kw_only=True)
class CheckJob(Job):
    @property
    def result_columns(self) -> tuple[str, ...]:
        return ("jordan", "curves", "problem", "row", "column")

    @property
    def fills(self) -> bool:
        return True

    @property
    def working_bytes(self) -> int:
        return 2

    def compute(self, backend: Backend, batch: Bits) -> list[Row]:
        found = check_bits(backend, uploaded(backend, batch))
        return rows_of(backend, *found._replace(problem=found.problem.tolist()))

    def finish(self, entry: Entry, result: Row, setting: Setting) -> None:
        jordan, curves, problem, *place = result
        place = [None if at == NOWHERE else at for at in place]
        entry.results = [(jordan, curves, problem or None, *place)]
        entry.notes = () if jordan else (NOT_JORDAN,)


def named(rows: list[Row], as_colours: bool) -> list[Row]:
    """Rows that start with a label."""
    return [(f"#{label:06x}", *rest) for label, *rest in rows] if as_colours else rows
