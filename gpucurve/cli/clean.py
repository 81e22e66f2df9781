from typing import Any

import click

from gpucurve.cli import options
from gpucurve.cli.inputs import Inputs
from gpucurve.cli.options import Common
from gpucurve.cli.running import exit_with
from gpucurve.cli.writing import Destination, changed, changed_conn, writes
from gpucurve.jobs.clean import Clean
from gpucurve.operations.clean import Cleaning


@click.command()
@options.paths
@options.any_conn
@click.option("--clear-border", is_flag=True, help="Drop objects that touch the border.")
@options.min_size
@click.option(
    "--keep-largest", type=click.IntRange(1), metavar="K", help="Keep only the K largest objects."
)
@click.option(
    "--max-hole",
    metavar="N",
    default="0",
    callback=options.parse_max_hole,
    help="Fill holes of at most N pixels, or all.",
)
@options.per_label
@options.also_volumes
@writes("clean", kind="cleaned mask", ending="cleaned")
@options.reads_images
def clean(
    common: Common, paths: tuple[str, ...], destination: Destination, conn: int | None, **steps: Any
) -> None:
    """Drop specks and fill holes, in the order of the options below.

    Each mask keeps its own values and palette.

    \b
      gpucurve clean predictions/ -o cleaned/ --min-size 50 --max-hole 10
      gpucurve clean organs/ --per-label --keep-largest 1
    """
    inputs, how = Inputs.of(common, paths), Cleaning(**steps)
    if not changed(how):
        raise click.UsageError(
            "say what to clean: --min-size, --max-hole, --keep-largest or --clear-border"
        )
    conn = inputs.conn(conn)
    operation = Clean(
        conn, how, common.reading(), common.per_label, inputs.in_3d, bool(destination.preview)
    )
    source = inputs.masks_or_labels(keeps_values=True)
    exit_with(destination.run(inputs, source, operation, changed(how) | changed_conn(inputs, conn)))
