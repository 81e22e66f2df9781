import os

import click

from gpucurve.batch.job import Row
from gpucurve.cli import options
from gpucurve.cli.options import Common
from gpucurve.cli.running import exit_with, images_under, run_job, widest_path
from gpucurve.jobs.compare import CompareJob, pair_by_name, pair_in_order

AVERAGED = ("objects_error", "holes_error", "euler_error", "dice")


@click.command()
@click.argument("predicted", type=click.Path(readable=False), callback=options.require_present)
@click.argument("truth", type=click.Path(readable=False), callback=options.require_present)
@options.conn
@click.option(
    "--pair",
    type=click.Choice(["name", "order"]),
    default="name",
    help="By relative path without the extension, or first with first.",
)
@click.option(
    "--tile",
    type=click.IntRange(1),
    metavar="N",
    help="Average the counts and errors over N×N tiles.",
)
@options.per_label
@options.report_file
@options.reads_images()
def compare(
    common: Common, predicted: str, truth: str, conn: int, pair: str, tile: int | None
) -> None:
    """Score predicted masks: Betti number errors and Dice.

    PREDICTED and TRUTH are two folders or two files. Soft masks are cut at a half, and
    --threshold applies to PREDICTED alone.

    \b
      gpucurve compare predictions/ labels/ --tile 64
    """
    job = CompareJob(conn=conn, tile=tile, **common.request(always_half=True))
    ours, theirs = images_under([predicted], [truth]), images_under([truth], [predicted])
    in_order = pair == "order" or not (os.path.isdir(predicted) or os.path.isdir(truth))
    with options.usage_errors():
        items = (pair_in_order if in_order else pair_by_name)(ours, theirs)

    columns, sums, scored = list(map(job.columns.index, AVERAGED)), [0.0] * len(AVERAGED), 0

    def add_up(rows: list[Row]) -> None:
        nonlocal scored
        for row in rows:
            if row[columns[0]] is not None:
                scored += 1
                sums[:] = (total + row[at] for total, at in zip(sums, columns, strict=True))

    widths = {"truth": widest_path(theirs)}
    summary = run_job(
        job, common, ours + theirs, items.__iter__, count=len(items), widths=widths, watch=add_up
    )
    if scored and not common.quiet:
        means = (f"{name} {total / scored:.6g}" for name, total in zip(AVERAGED, sums, strict=True))
        protocol = f"conn {conn}, " + (f"tile {tile}" if tile else "whole images")
        click.echo(f"mean of {scored:,} ({protocol}): {', '.join(means)}", err=True)
    exit_with(summary)
