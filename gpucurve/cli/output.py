"""Where rows, failures, the progress bar and the summary go."""

import logging
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import IO, Any

import click

from gpucurve.batch.rows import make_formatter, printable
from gpucurve.batch.summary import Summary
from gpucurve.batch.task import Outcome
from gpucurve.cli.options import Common
from gpucurve.errors import describe
from gpucurve.files.atomic import discard, new_run_id, temporary_for
from gpucurve.files.finding import EXTENSIONS, Group
from gpucurve.files.targets import Inputs
from gpucurve.formats.opening import format_of, read_start

_STARTED = time.perf_counter()
# libpng's remarks on sound files would land among the failures.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


class Report:
    def __init__(
        self, common: Common, file: IO[bytes], columns: Sequence[str], widths: dict[str, int]
    ) -> None:
        self._file, self._quiet, self.summary = file, common.quiet, Summary()
        name = common.format_name or default_format(file, common.report_file)
        self._heading, self._lines = make_formatter(name, columns, widths)
        self._bar: Any = None

    def progress(self, done: int, total: int, unit: str) -> None:
        if self._bar is None:
            self._bar = progress_bar(total, unit, self._quiet)
        if self._bar is not None:
            self._bar.total = total
            self._bar.update(done - self._bar.n)

    def add(self, outcome: Outcome) -> None:
        failures = self.summary.add(outcome)
        text, self._heading = self._heading + self._lines(outcome.rows), ""
        with self._bar_lifted(bool(failures) or self._file.isatty()):
            # Names that are not UTF-8 go out as the bytes that they were.
            self._file.write(text.encode(errors="surrogateescape"))
            self._file.flush()
            for line in failures:
                click.echo(line, err=True)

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


def default_format(file: IO[Any], path: str | None = None) -> str:
    if path and path.lower().endswith((".jsonl", ".json")):
        return "jsonl"
    return "table" if file.isatty() else "csv"


@contextmanager
def open_report(
    common: Common, columns: Sequence[str], widths: dict[str, int], inputs: Sequence[Group]
) -> Iterator[Report]:
    with _destination(common, inputs) as file:
        report = Report(common, file, columns, widths)
        try:
            yield report
        except SystemExit:
            report.close_bar()
            if not common.quiet:
                click.echo(f"stopped with {report.summary.items:,} done", err=True)
            raise
        finally:
            report.close_bar()


@contextmanager
def _destination(common: Common, inputs: Sequence[Group]) -> Iterator[IO[bytes]]:
    path = common.report_file
    if path in (None, "-"):
        yield sys.stdout.buffer
        return
    if not path:
        raise click.UsageError("-o needs a file's name")
    if os.path.exists(path) and not os.path.isfile(path):
        with open(path, "wb") as device:
            yield device
        return

    target = os.path.realpath(path)
    if target in Inputs(inputs):
        raise click.UsageError(f"-o {printable(path)} is an input, which is never replaced")
    if not common.overwrite and _is_image(target):
        raise click.UsageError(f"-o {printable(path)} is an image; pass --overwrite to replace it")
    temporary = temporary_for(target, new_run_id())
    try:
        file = open(temporary, "wb")  # noqa: SIM115
    except OSError as error:
        raise click.UsageError(f"cannot write {printable(path)}: {describe(error)}") from error
    try:
        with file:
            with suppress(FileNotFoundError):
                os.chmod(temporary, os.stat(target).st_mode)
            yield file
        os.replace(temporary, target)
    finally:
        discard(temporary)


def _is_image(path: str) -> bool:
    return os.path.exists(path) and (
        path.lower().endswith(EXTENSIONS) or format_of(read_start(path)) is not None
    )
