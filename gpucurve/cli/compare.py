import os

import click

from gpucurve.batch.items import Row, series_of_pairs
from gpucurve.batch.job import Job, Source
from gpucurve.cli import options
from gpucurve.cli.inputs import Inputs
from gpucurve.cli.options import Common
from gpucurve.cli.running import exit_with, run_job, widest_path
from gpucurve.files.pairing import pair_by_name, pair_in_order
from gpucurve.jobs.compare import Compare
from gpucurve.sources.data import LabelMap, Masks, Pair
from gpucurve.sources.pairs import LabelPairs, MaskPairs

AVERAGED = ("objects_error", "holes_error", "euler_error", "dice")


@click.command()
@click.argument("predicted", type=click.Path(readable=False), callback=options.require_present)
@click.argument("truth", type=click.Path(readable=False), callback=options.require_present)
@options.any_conn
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
@options.reads_images
def compare(
    common: Common, predicted: str, truth: str, conn: int | None, pair: str, tile: int | None
) -> None:
    """Score predicted masks: Betti number errors and Dice.

    PREDICTED and TRUTH are two folders or two files. Soft masks are cut at a half, and
    --threshold applies to PREDICTED alone.

    \b
      gpucurve compare predictions/ labels/ --tile 64
    """
    inputs = Inputs(common, [predicted])
    conn = inputs.conn(conn)
    job = Job(_source(inputs), Compare(conn, tile, inputs.shown._replace(unit=False)))
    ours, theirs = inputs.find([truth]), Inputs(inputs.common, [truth]).find([predicted])
    if pair == "order" or not (os.path.isdir(predicted) or os.path.isdir(truth)):
        matches = pair_in_order(ours, theirs)
    else:
        matches = pair_by_name(ours, theirs, inputs.stem_of)

    columns, sums, scored = list(map(job.columns.index, AVERAGED)), [0.0] * len(AVERAGED), 0

    def add_up(rows: list[Row]) -> None:
        nonlocal scored
        for row in rows:
            if row[columns[0]] is not None:
                scored += 1
                sums[:] = (total + row[at] for total, at in zip(sums, columns, strict=True))

    series, widths = series_of_pairs(matches, ours, theirs), {"truth": widest_path(theirs)}
    summary = run_job(job, common, ours + theirs, series, widths=widths, watch=add_up)
    if scored and not common.quiet:
        means = (f"{name} {total / scored:.6g}" for name, total in zip(AVERAGED, sums, strict=True))
        protocol = f"conn {conn}, " + (f"tile {tile}" if tile else "whole images")
        click.echo(f"mean of {scored:,} ({protocol}): {', '.join(means)}", err=True)
    exit_with(summary)


def _source(inputs: Inputs) -> Source[Pair[Masks] | Pair[LabelMap]]:
    if not inputs.in_3d:
        return LabelPairs(inputs.labels()) if inputs.common.per_label else MaskPairs(inputs.masks())
    from gpucurve.sources.volumes import VolumeLabelPairs, VolumeMaskPairs

    if inputs.common.per_label:
        return VolumeLabelPairs(**inputs.of_volumes())
    return VolumeMaskPairs(**inputs.of_volumes())
