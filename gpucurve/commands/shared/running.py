"""From a command's paths and job to its rows and exit status."""

import os
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import accumulate
from typing import Any

import click

import gpucurve.core.process as process
from gpucurve.backends.choice import INSTALL_HINT, NoGpuError
from gpucurve.batch.entries import Entry, Row, Series
from gpucurve.batch.job import Job
from gpucurve.batch.planning import Plan, make_plan
from gpucurve.batch.rows import Formatter, printable
from gpucurve.batch.sink import RESUMED
from gpucurve.batch.streaming import Stream
from gpucurve.batch.summary import Summary
from gpucurve.batch.switching import GpuChoice
from gpucurve.batch.worker import Setting
from gpucurve.commands.shared.options import Common
from gpucurve.commands.shared.report import open_report
from gpucurve.core.arrays import ceil_div
from gpucurve.core.errors import RunError
from gpucurve.files.finding import Group

SAMPLED_FILES = 8


class CannotRun(click.ClickException):
    exit_code = 2


@contextmanager
def cannot_run(subject: str, kind: type[Exception]) -> Iterator[None]:
    """An error of this kind ends the command, with a message that `subject` begins."""
    try:
        yield
    except kind as error:
        raise CannotRun(printable(f"{subject}{error}")) from error


def widest_path(groups: Sequence[Group]) -> int:
    return max(len(group.folder) + max(map(len, group.names)) for group in groups)


def run_job(
    job: Job[Any],
    common: Common,
    inputs: Sequence[Group],
    series: Sequence[Series],
    *,
    widths: dict[str, int] | None = None,
    watch: Callable[[list[Row]], None] | None = None,
) -> Summary:
    """`inputs` are all that it reads. `watch` is shown all rows, as in `job.columns`."""
    series = _for_source(job, series)
    widths = {"file": widest_path(inputs), **(widths or {})}
    with open_report(common, job.columns, widths, inputs) as report, _run_errors():
        setting = Setting(report.formatter, common.device, keeps_rows=watch is not None)
        plan = _plan(job, common, setting, series)
        process.start_working()
        with closing(Stream(job, plan, series).outcomes()) as outcomes:
            report.show_progress(sum(map(len, series)), job.source.noun)
            for outcome in outcomes:
                report.add(outcome)
                if watch:
                    watch(outcome.rows)
        report.finish(job.source.noun, plan.gpu.reason)
        _mention_missed_labels(job, report.summary, series)
    return report.summary


def collect_rows(job: Job[Any], common: Common, series: Sequence[Series]) -> list[Row]:
    """For a first pass over the inputs, which shows nothing."""
    series = _for_source(job, series)
    setting = Setting(Formatter("csv", job.columns), "cpu", keeps_rows=True)
    with _run_errors():
        plan = _plan(job, replace(common, device="cpu"), setting, series)
        process.start_working()
        with closing(Stream(job, plan, series).outcomes()) as outcomes:
            return [row for outcome in outcomes for row in outcome.rows]


def exit_with(summary: Summary, also_failed: bool = False) -> None:
    click.get_current_context().exit(1 if summary.causes or summary.alarms or also_failed else 0)


def _for_source(job: Job[Any], series: Sequence[Series]) -> Sequence[Series]:
    return series if job.source.reads_folders else [replace(each, folders=()) for each in series]


def _mention_missed_labels(job: Job[Any], summary: Summary, series: Sequence[Series]) -> None:
    has_computed = summary.items > summary.causes.total()
    if has_computed and not summary.has_foreground and not summary.notes[RESUMED]:
        values = job.source.values_in([entry.path for entry in _sample_of(series)])
        click.echo(f"--label matched nothing; some values in these files are {values}", err=True)


def _sample_of(series: Sequence[Series]) -> list[Entry]:
    """A few evenly spaced items."""
    starts, sample = [0, *accumulate(map(len, series))], []
    for index in range(0, starts[-1], ceil_div(starts[-1], SAMPLED_FILES)):
        at = bisect_right(starts, index) - 1
        sample += series[at][index - starts[at] : index - starts[at] + 1].entries("")
    return sample


@contextmanager
def _run_errors() -> Iterator[None]:
    try:
        yield
    except NoGpuError as error:
        raise CannotRun(f"--device cuda: {error}; {INSTALL_HINT}") from error
    except RunError as error:
        raise CannotRun(printable(str(error))) from error


def _plan(job: Job[Any], common: Common, setting: Setting, series: Sequence[Series]) -> Plan:
    if not common.quiet:
        process.allow_a_notice()
    sample = _sample_of(series)
    paths = [entry.path for entry in sample]
    if common.cluster is None:
        memory = common.memory * 2**20 if common.memory else None
        return make_plan(job, setting, paths, sum(map(len, series)), common.workers, memory)
    if common.workers or common.memory:
        raise click.UsageError("with --cluster, `dask worker` sets the workers and their memory")

    from gpucurve.batch.cluster import ClusterPool

    folders = [job.sink.folder, job.sink.preview_folder] if job.sink else []
    setting = setting._replace(base=os.getcwd())
    needed = filter(
        None, [*folders, *paths, *(path for entry in sample for path in entry.partners)]
    )
    present = [os.path.join(setting.base, path) for path in needed if os.path.lexists(path)]
    pool = ClusterPool(common.cluster, present, job, setting)
    return Plan(setting, pool, GpuChoice(on_gpu=common.device != "cpu"))
