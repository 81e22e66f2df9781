import click

from gpucurve.batch.job import Job
from gpucurve.cli import options
from gpucurve.cli.inputs import Inputs
from gpucurve.cli.options import Common
from gpucurve.cli.running import exit_with, run_job
from gpucurve.jobs.euler import Euler
from gpucurve.operations.formulas import FORMULA_NAMES


@click.command()
@options.paths
@options.conn
@click.option(
    "--formula",
    type=click.Choice(FORMULA_NAMES),
    help="Weigh the bit-quads by this formula. All agree.",
)
@click.option("--quads", is_flag=True, help="Add the 16 bit-quad counts, q0000 to q1111.")
@options.report_file
@options.reads_images
def euler(
    common: Common, paths: tuple[str, ...], conn: int, formula: str | None, quads: bool
) -> None:
    """Count objects minus holes in each image.

    \b
      gpucurve euler --conn 8 imgs/
    """
    inputs = Inputs(common, paths)
    exit_with(run_job(Job(inputs.masks(), Euler(conn, formula, quads)), common, inputs.find()))
