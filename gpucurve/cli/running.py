"""From a command's paths and job to its rows and exit status."""

import gc
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice

import click

from gpucurve.backends.choice import INSTALL_HINT, NoGpuError
from gpucurve.batch import budget
from gpucurve.batch.job import Item, Job, Row, Setting
from gpucurve.batch.planning import Plan, make_plan
from gpucurve.batch.pools import usable_cores
from gpucurve.batch.rows import printable
from gpucurve.batch.streaming import Stream
from gpucurve.batch.summary import Summary
from gpucurve.batch.task import RunError
from gpucurve.cli.options import Common
from gpucurve.cli.output import open_report
from gpucurve.files.finding import Group, find_images

SAMPLED_FILES = 8


class CannotRun(click.ClickException):
    exit_code = 2


@contextmanager
def run_errors() -> Iterator[None]:
    try:
        yield
    except NoGpuError as error:
        raise CannotRun(f"--device cuda: {error}; {INSTALL_HINT}") from error
    except RunError as error:
        raise CannotRun(printable(str(error))) from error


def images_under(paths: Sequence[str], skip: Sequence[str] = ()) -> list[Group]:
    groups = find_images(paths, skip)
    if not groups:
        where = printable(", ".join(paths))
        raise CannotRun(f"no images (PNG, TIFF, BMP, GIF or JPEG) found in {where}")
    return groups


def plain_items(groups: Sequence[Group]) -> Iterator[Item]:
    return ((each.folder + name, None, each.error) for each in groups for name in each.names)


def widest_path(groups: Sequence[Group]) -> int:
    return max(len(group.folder) + max(map(len, group.names)) for group in groups)


def run_on_paths(job: Job, paths: Sequence[str], common: Common) -> Summary:
    groups = images_under(paths)
    return run_job(job, common, groups, lambda: plain_items(groups))


def run_job(
    job: Job,
    common: Common,
    inputs: Sequence[Group],
    items: Callable[[], Iterator[Item]],
    *,
    count: int | None = None,
    widths: dict[str, int] | None = None,
    output_folders: Sequence[str] = (),
    watch: Callable[[list[Row]], None] | None = None,
) -> Summary:
    """`items` makes the items anew at each call, as a list of millions would be large."""
    count = count or sum(len(group.names) for group in inputs)
    widths = {"file": widest_path(inputs), **(widths or {})}
    with open_report(common, job.columns, widths, inputs) as report, run_errors():
        sample = list(islice(items(), 0, None, -(-count // SAMPLED_FILES)))
        plan = _plan(job, common, sample, count, output_folders)
        gc.freeze()
        gc.enable()
        stream = Stream(job, plan.setting, plan.pool)
        with closing(stream.outcomes(items(), count)) as outcomes:
            report.progress(0, count, "image")
            for outcome in outcomes:
                report.add(outcome)
                report.progress(report.summary.items, count, "image")
                if watch:
                    watch(outcome.rows)
        report.finish("image", plan.reason)
    return report.summary


def exit_with(summary: Summary, also_failed: bool = False) -> None:
    click.get_current_context().exit(1 if summary.causes or also_failed else 0)


def _plan(
    job: Job, common: Common, sample: list[Item], count: int, output_folders: Sequence[str]
) -> Plan:
    if common.cluster is None:
        memory = common.memory * 2**20 if common.memory else budget.default_bytes()
        return make_plan(
            job, sample, count, common.device, common.workers or usable_cores(), memory
        )
    if common.workers or common.memory:
        raise click.UsageError("with --cluster, `dask worker` sets the workers and their memory")

    from gpucurve.batch.cluster import ClusterPool

    paths = [*output_folders, *(path for item in sample for path in item[:2] if path)]
    base = os.getcwd()
    present = [os.path.join(base, path) for path in paths if os.path.lexists(path)]
    return Plan(Setting(common.device, True, base), ClusterPool(common.cluster, present), None)
