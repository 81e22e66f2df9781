import click

from gpucurve.batch.job import Job
from gpucurve.cli import options
from gpucurve.cli.inputs import Inputs
from gpucurve.cli.options import Common
from gpucurve.cli.running import exit_with, run_job
from gpucurve.jobs.measure import Measure


@click.command()
@options.paths
@options.conn
@options.per_label
@options.spacing
@options.report_file
@options.reads_images
def measure(common: Common, paths: tuple[str, ...], conn: int) -> None:
    """Give objects, holes, Euler number, area and perimeter.

    \b
      gpucurve measure --per-label cells/ -o cells.csv
    """
    inputs = Inputs(common, paths)
    job = Job(inputs.masks_or_labels(), Measure(conn, inputs.shown))
    exit_with(run_job(job, common, inputs.find()))
