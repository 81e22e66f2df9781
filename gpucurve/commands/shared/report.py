"""Where rows, failures, the progress bar and the summary go."""

import logging
import sys
import time
from contextlib import nullcontext
from typing import IO, Any

import click

from gpucurve.batch.outcome import Outcome
from gpucurve.batch.summary import Summary

_STARTED = time.perf_counter()
# libpng's remarks on sound files would land among the failures.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


def progress_bar(total: int, unit: str, quiet: bool) -> Any:
    """For a `with` block. It gives None unless a terminal will show it, which spares tqdm."""
    if quiet or not sys.stderr.isatty():
        return nullcontext()
    from tqdm import tqdm

    return tqdm(total=total, unit=unit, leave=False, dynamic_ncols=True)


def show_outcome(outcome: Outcome, summary: Summary, file: IO[bytes], bar: Any) -> None:
    """Write its rows and its failures, and add it to the summary and the bar."""
    text = outcome.text if summary.items else outcome.heading + outcome.text
    failures = summary.add(outcome)
    is_bar_in_the_way = bar is not None and (failures or file.isatty())
    with bar.external_write_mode(file=sys.stderr) if is_bar_in_the_way else nullcontext():
        file.write(text)
        file.flush()
        for line in failures:
            click.echo(line, err=True)
    if bar is not None:
        bar.update(outcome.items)


def show_summary(summary: Summary, noun: str, reason: str | None, quiet: bool) -> None:
    lines = list(summary.unlisted_failures())
    if not quiet:
        lines += summary.closing(noun, time.perf_counter() - _STARTED, reason)
    for line in lines:
        click.echo(line, err=True)
