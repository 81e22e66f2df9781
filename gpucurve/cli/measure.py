import click

from gpucurve.cli import options
from gpucurve.cli.options import Common
from gpucurve.cli.running import exit_with, run_on_paths
from gpucurve.jobs.counts import MeasureJob


@click.command()
@options.paths
@options.conn
@options.per_label
@options.report_file
@options.reads_images()
def measure(common: Common, paths: tuple[str, ...], conn: int) -> None:
    """Give objects, holes, Euler number, area and perimeter.

    \b
      gpucurve measure --per-label cells/ -o cells.csv
    """
    exit_with(run_on_paths(MeasureJob(conn=conn, **common.request()), paths, common))
