"""Where rows, failures, the progress bar and the summary go."""

import logging
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import IO, Any

import click

from gpucurve.batch.outcome import Outcome
from gpucurve.batch.rows import Formatter
from gpucurve.batch.summary import Summary
from gpucurve.commands.shared.options import Common
from gpucurve.commands.shared.tables import formatter_for, open_table
from gpucurve.files.finding import Group

_STARTED = time.perf_counter()
# libpng's remarks on sound files would land among the failures.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


class Report:
    def __init__(self, file: IO[bytes], formatter: Formatter, quiet: bool) -> None:
        self._file, self._quiet = file, quiet
        self.formatter, self.summary = formatter, Summary()
        self._bar: Any = None

    def show_progress(self, total: int, unit: str) -> None:
        self._bar = progress_bar(total, unit, self._quiet)

    def add(self, outcome: Outcome) -> None:
        text = outcome.text if self.summary.items else outcome.heading + outcome.text
        failures = self.summary.add(outcome)
        with self._bar_lifted(bool(failures) or self._file.isatty()):
            self._file.write(text)
            self._file.flush()
            for line in failures:
                click.echo(line, err=True)
        if self._bar is not None:
            self._bar.update(outcome.items)

    def close_bar(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def finish(self, noun: str, reason: str | None) -> None:
        self.close_bar()
        lines = list(self.summary.unlisted_failures())
        if not self._quiet:
            lines += self.summary.closing(noun, time.perf_counter() - _STARTED, reason)
        for line in lines:
            click.echo(line, err=True)

    def _bar_lifted(self, needed: bool) -> AbstractContextManager[Any]:
        if not needed or self._bar is None:
            return nullcontext()
        lifted: AbstractContextManager[Any] = self._bar.external_write_mode(file=sys.stderr)
        return lifted


def progress_bar(total: int, unit: str, quiet: bool) -> Any:
    """None unless a terminal will show it, which spares importing tqdm."""
    if quiet or not sys.stderr.isatty():
        return None
    from tqdm import tqdm

    return tqdm(total=total, unit=unit, leave=False, dynamic_ncols=True)


@contextmanager
def open_report(
    common: Common, columns: tuple[str, ...], widths: dict[str, int], inputs: Sequence[Group]
) -> Iterator[Report]:
    with open_table(common.report_file, inputs, common.overwrite) as file:
        formatter = formatter_for(file, common.report_file, common.format_name, columns, widths)
        report = Report(file, formatter, common.quiet)
        try:
            yield report
        except SystemExit:
            report.close_bar()
            if not common.quiet:
                with suppress(OSError):  # After SIGHUP there is no terminal.
                    click.echo(f"stopped with {report.summary.items:,} done", err=True)
            raise
        finally:
            report.close_bar()
