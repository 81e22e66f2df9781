import gc
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import click

from gpucurve.backends import choice
from gpucurve.batch.job import Entry
from gpucurve.batch.pools import usable_cores
from gpucurve.batch.task import Outcome
from gpucurve.cli import options
from gpucurve.cli.options import Common
from gpucurve.cli.output import open_report
from gpucurve.cli.running import exit_with, images_under, run_errors
from gpucurve.errors import describe
from gpucurve.files.finding import as_text
from gpucurve.jobs.volume import Helpers, VolumeJob


@click.command()
@options.paths
@click.option(
    "--conn", type=click.Choice([6, 26]), default=26, help="The foreground's connectivity."
)
@options.per_label
@options.report_file
@options.reads_images(batches=False)
def volume(common: Common, paths: tuple[str, ...], conn: int) -> None:
    """Give the 3-D Euler number of stacks of slices.

    Each PATH is one volume: a folder of numbered slices, or a multi-page TIFF.

    \b
      gpucurve volume --conn 6 scan/ stack.tif
    """
    job, names = (
        VolumeJob(conn=conn, **common.request(always_half=True)),
        list(map(_as_name, paths)),
    )
    workers, widths = common.workers or usable_cores(), {"file": max(map(len, names))}
    with open_report(common, job.columns, widths, images_under(paths)) as report, run_errors():
        backend = choice.open_gpu() if common.device == "cuda" else choice.host_backend
        gc.enable()
        threads = ThreadPoolExecutor(workers)
        helpers = Helpers(backend, threads, workers, partial(report.progress, unit="slice"))
        for name in names:
            entry, outcome = Entry((name, None, None)), Outcome(devices={(backend.name, "")})
            try:
                job.count(entry, helpers)
            except Exception as error:  # Whatever is wrong with one volume, the others go on.
                entry.error = describe(error)
            outcome.add(job, [entry])
            report.add(outcome)
        reason = "reading the slices is nearly all the work" if common.device == "auto" else None
        report.finish("volume", reason)
    exit_with(report.summary)


def _as_name(path: str) -> str:
    """A folder called 007 or 1-2 must not become a number or a date in a spreadsheet."""
    looks_numeric = os.path.isdir(path) and not any(map(str.isalpha, path.lower().replace("e", "")))
    return os.path.join(os.curdir, path) if looks_numeric and path[0].isdigit() else as_text(path)
