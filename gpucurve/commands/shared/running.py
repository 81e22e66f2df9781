"""From a command's paths and job to its rows and exit status."""

import os
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from itertools import accumulate
from os.path import lexists
from typing import Any

import click

import gpucurve.core.process as process
from gpucurve.backends.choice import INSTALL_HINT, NoGpuError
from gpucurve.batch.entries import Entry, Row, Series
from gpucurve.batch.job import Job
from gpucurve.batch.outcome import Outcome
from gpucurve.batch.planning import Plan, make_plan
from gpucurve.batch.rows import Formatter
from gpucurve.batch.sink import RESUMED
from gpucurve.batch.streaming import Stream
from gpucurve.batch.summary import Summary
from gpucurve.batch.switching import GpuChoice
from gpucurve.batch.worker import Setting
from gpucurve.commands.shared.inputs import Inputs
from gpucurve.commands.shared.report import progress_bar, show_outcome, show_summary
from gpucurve.commands.shared.tables import formatter_for, open_table
from gpucurve.core.arrays import ceil_div
from gpucurve.core.errors import RunError
from gpucurve.files.finding import Group

SAMPLED_FILES = 8


def widest_path(groups: Sequence[Group]) -> int:
    return max(len(group.folder) + max(map(len, group.names)) for group in groups)


def run(
    inputs: Inputs,
    job: Job[Any],
    series: Sequence[Series] = (),
    *,
    read: Sequence[Group] = (),
    widths: dict[str, int] | None = None,
    watch: Callable[[list[Row]], None] | None = None,
) -> Summary:
    """`series` and `read` are by default the inputs' own. `watch` is shown all rows, whole."""
    series, read = series or inputs.series(), read or inputs.read
    widths = {"file": widest_path(read), **(widths or {})}
    summary, noun = Summary(), job.source.noun
    with open_table(inputs.report_file, read, inputs.overwrite) as file:
        formatter = formatter_for(file, inputs.report_file, inputs.format_name, job.columns, widths)
        setting = Setting(formatter, inputs.device, keeps_rows=watch is not None)
        try:
            with (
                _started(inputs, job, setting, series) as (outcomes, gpu),
                progress_bar(sum(map(len, series)), noun, inputs.quiet) as bar,
            ):
                for outcome in outcomes:
                    show_outcome(outcome, summary, file, bar)
                    if watch:
                        watch(outcome.rows)
        except SystemExit:
            if not inputs.quiet:
                with suppress(OSError):  # After SIGHUP there is no terminal.
                    click.echo(f"stopped with {summary.items:,} done", err=True)
            raise
        show_summary(summary, noun, gpu.reason, inputs.quiet)
        _mention_missed_values(job, summary, series)
    return summary


def collect_rows(inputs: Inputs, job: Job[Any]) -> list[Row]:
    """For a first pass over the inputs, on the CPU, which shows nothing."""
    setting = Setting(Formatter("csv", job.columns), "cpu", keeps_rows=True)
    with _started(inputs, job, setting, inputs.series()) as (outcomes, _):
        return [row for outcome in outcomes for row in outcome.rows]


@contextmanager
def _started(
    inputs: Inputs, job: Job[Any], setting: Setting, series: Sequence[Series]
) -> Iterator[tuple[Iterator[Outcome], GpuChoice]]:
    if not job.source.reads_folders:
        series = [replace(each, folders=()) for each in series]
    if not inputs.quiet:
        process.allow_a_notice()
    try:
        plan = _plan(inputs, job, setting, series)
        process.start_working()
        with closing(Stream(job, plan, series).outcomes()) as outcomes:
            yield outcomes, plan.gpu
    except NoGpuError as error:
        raise RunError(f"--device cuda: {error}; {INSTALL_HINT}") from error


def _mention_missed_values(job: Job[Any], summary: Summary, series: Sequence[Series]) -> None:
    has_computed = summary.items > summary.causes.total()
    if has_computed and not summary.has_foreground and not summary.notes[RESUMED]:
        values = job.source.values_in([entry.path for entry in _sample_of(series)])
        option = job.source.picking_option
        click.echo(f"{option} matched nothing; some values in these files are {values}", err=True)


def _sample_of(series: Sequence[Series]) -> list[Entry]:
    """A few evenly spaced items."""
    starts, sample = [0, *accumulate(map(len, series))], []
    for index in range(0, starts[-1], ceil_div(starts[-1], SAMPLED_FILES)):
        at = bisect_right(starts, index) - 1
        sample += series[at][index - starts[at] : index - starts[at] + 1].entries("")
    return sample


def _plan(inputs: Inputs, job: Job[Any], setting: Setting, series: Sequence[Series]) -> Plan:
    sample = _sample_of(series)
    paths = [entry.path for entry in sample]
    if inputs.cluster is None:
        memory = inputs.memory * 2**20 if inputs.memory else None
        return make_plan(job, setting, paths, sum(map(len, series)), inputs.workers, memory)
    if inputs.workers or inputs.memory:
        raise click.UsageError("with --cluster, `dask worker` sets the workers and their memory")

    from gpucurve.batch.cluster import ClusterPool

    setting = setting._replace(base=os.getcwd())
    needed = [*paths, *(path for entry in sample for path in entry.partners)]
    if job.sink:
        needed = [job.sink.folder, job.sink.preview_folder, *needed]
        job = replace(job, sink=replace(job.sink, base=setting.base))
    present = [os.path.join(setting.base, path) for path in needed if path and lexists(path)]
    pool = ClusterPool(inputs.cluster, present, job, setting)
    return Plan(setting, pool, GpuChoice(on_gpu=setting.device != "cpu"))
