import click

from gpucurve.batch.job import Job
from gpucurve.cli import options
from gpucurve.cli.inputs import Inputs
from gpucurve.cli.options import Common
from gpucurve.cli.running import exit_with, run_job
from gpucurve.jobs.check import NOT_JORDAN, Check


@click.command()
@options.paths
@options.report_file
@options.reads_images
def check(common: Common, paths: tuple[str, ...]) -> None:
    """Tell whether each image is one digital Jordan curve.

    If it is not, `problem` says why, and `row` and `column` where to look, counted from 0. The
    exit status is then 1.

    \b
      gpucurve check curves/
    """
    inputs = Inputs(common, paths)
    summary = run_job(Job(inputs.masks(), Check()), common, inputs.find())
    exit_with(summary, also_failed=NOT_JORDAN in summary.notes)
