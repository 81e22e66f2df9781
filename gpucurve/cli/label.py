import click

from gpucurve.cli import options
from gpucurve.cli.inputs import Inputs
from gpucurve.cli.objects import mention_merged_labels
from gpucurve.cli.options import Common
from gpucurve.cli.running import exit_with
from gpucurve.cli.writing import Destination, changed_conn, writes
from gpucurve.jobs.label import Label


@click.command()
@options.paths
@options.any_conn
@options.min_size
@options.per_label
@options.also_volumes
@writes("label", kind="label map", ending="labelled")
@options.reads_images
def label(
    common: Common,
    paths: tuple[str, ...],
    destination: Destination,
    conn: int | None,
    min_size: int,
) -> None:
    """Number each object, and write a label map for each image.

    \b
      gpucurve label masks/ -o labels/ --min-size 20 --preview look/
    """
    inputs = Inputs.of(common, paths)
    conn = inputs.conn(conn)
    operation = Label(conn, min_size, common.per_label, inputs.in_3d, bool(destination.preview))
    chosen = changed_conn(inputs, conn)
    if min_size:
        chosen["min_size"] = min_size
    summary = destination.run(inputs, inputs.masks_or_labels(), operation, chosen)
    mention_merged_labels(summary, common)
    exit_with(summary)
