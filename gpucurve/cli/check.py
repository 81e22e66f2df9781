import click

from gpucurve.cli import options
from gpucurve.cli.options import Common
from gpucurve.cli.running import exit_with, run_on_paths
from gpucurve.jobs.counts import NOT_JORDAN, CheckJob


@click.command()
@options.paths
@options.report_file
@options.reads_images()
def check(common: Common, paths: tuple[str, ...]) -> None:
    """Tell whether each image is one digital Jordan curve.

    If it is not, `problem` says why, and `row` and `column` where to look, counted from 0. The
    exit status is then 1.

    \b
      gpucurve check curves/
    """
    summary = run_on_paths(CheckJob(**common.request()), paths, common)
    exit_with(summary, also_failed=NOT_JORDAN in summary.notes)
