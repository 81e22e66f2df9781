import click

from gpucurve.batch.job import Job
from gpucurve.batch.summary import Summary
from gpucurve.cli import options
from gpucurve.cli.inputs import Inputs
from gpucurve.cli.options import Common
from gpucurve.cli.running import exit_with, run_job
from gpucurve.jobs.objects import ListObjects


@click.command()
@options.paths
@options.any_conn
@click.option("--holes", is_flag=True, help="List the holes instead.")
@options.min_size
@options.per_label
@options.spacing
@options.also_volumes
@options.report_file
@options.reads_images
def objects(
    common: Common, paths: tuple[str, ...], conn: int | None, holes: bool, min_size: int
) -> None:
    """List each object: its size, holes, place and shape.

    \b
      gpucurve objects cells/ --min-size 20 --spacing 0.65 -o cells.csv
      gpucurve objects labels/ --per-label --holes
    """
    inputs = Inputs.of(common, paths)
    operation = ListObjects(inputs.conn(conn), holes, min_size, inputs.shown)
    summary = run_job(Job(inputs.masks_or_labels(), operation), common, inputs.find())
    mention_merged_labels(summary, common)
    exit_with(summary)


def mention_merged_labels(summary: Summary, common: Common) -> None:
    """The cells of `segment --instances` touch, so as a mask they are one object."""
    count = summary.readings["labels"]
    if count and not common.per_label and not common.quiet:
        click.echo(
            f"labels that touch count as one object in {count:,}; --per-label keeps them apart",
            err=True,
        )
