from dataclasses import replace

import click

from gpucurve.batch.job import Job
from gpucurve.cli import options
from gpucurve.cli.inputs import Inputs
from gpucurve.cli.options import Common
from gpucurve.cli.running import exit_with, run_job
from gpucurve.jobs.volume import MeasureVolume


@click.command()
@options.paths
@click.option(
    "--conn", type=click.Choice([6, 26]), default=26, help="The foreground's connectivity."
)
@options.per_label
@options.spacing
@options.channel
@options.time
@options.report_file
@options.reads_images
def volume(common: Common, paths: tuple[str, ...], conn: int) -> None:
    """Give each volume's Betti numbers, porosity, size and surface.

    A volume is a NIfTI, NRRD, MRC, NumPy or TIFF file, or a folder of numbered slices.

    \b
      gpucurve volume masks/ -o volumes.csv
      gpucurve volume scan/ --threshold 9000 --foreground dark --conn 6
    """
    inputs = Inputs(replace(common, in_3d=True), paths)
    job = Job(inputs.streams(), MeasureVolume(conn, common.per_label))
    exit_with(run_job(job, common, inputs.find()))
