import os
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

import click

from gpucurve.batch.job import Job, Source
from gpucurve.cli import options
from gpucurve.cli.inputs import Inputs
from gpucurve.cli.options import Common
from gpucurve.cli.plot import Plot
from gpucurve.cli.running import collect_rows, exit_with, run_job
from gpucurve.errors import OptionError
from gpucurve.files.finding import Group
from gpucurve.jobs.sweep import FindRange, Sweep
from gpucurve.sources.greys import GreyImage, GreySource
from gpucurve.sources.streams import VolumeStream

MOST_THRESHOLDS = 2**16


def _parse_thresholds(
    ctx: click.Context, option: click.Parameter, text: str | None
) -> tuple[float, ...] | None:
    if text is None:
        return None
    try:
        # In decimals, 0:1:0.1 has 0.3 and not 0.30000000000000004.
        start, stop, step = map(Decimal, text.split(":"))
        steps = (stop - start) / step
        is_sound = step > 0 and 0 < steps <= MOST_THRESHOLDS
    except (ValueError, ArithmeticError):
        is_sound = False
    if not is_sound:
        raise click.BadParameter(
            f"must be START:STOP:STEP, rising in up to {MOST_THRESHOLDS} steps"
        )
    levels = (start + index * step for index in range(int(steps) + 1))
    are_whole = max(-start, stop, step) < 2**63 and start % 1 == 0 and step % 1 == 0
    number = int if are_whole else float
    return tuple(number(level) for level in levels if level < stop)


@click.command()
@options.paths
@options.any_conn
@click.option(
    "--thresholds",
    metavar="START:STOP:STEP",
    callback=_parse_thresholds,
    help="STOP is left out. [default: every 8-bit value, or 256 levels over all files' range]",
)
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, readable=False),
    help="Also draw the curves into this .png, .svg or .pdf.",
)
@options.also_volumes
@options.report_file
@options.reads_images
def sweep(
    common: Common,
    paths: tuple[str, ...],
    conn: int | None,
    thresholds: tuple[float, ...] | None,
    plot: str | None,
) -> None:
    """Give the area and Euler number above every threshold of grey images.

    \b
      gpucurve sweep scans/ --plot curves.png
      gpucurve sweep ct.nrrd --thresholds 2000:12000:100
    """
    inputs = Inputs.of(common, paths)
    if not common.reading().automatic:
        raise OptionError(
            "sweep tries every threshold, and takes no {foreground}, {threshold} or {label}"
        )
    if plot and os.path.realpath(plot) == os.path.realpath(common.report_file or "-"):
        raise OptionError("{plot} needs a file other than that of the rows; see -o")
    conn, groups = inputs.conn(conn), inputs.find()
    drawing = Plot(plot, groups, common.overwrite) if plot is not None else None
    source: Source[GreyImage | VolumeStream] = GreySource(common.reading(), common.max_pixels)
    if inputs.in_3d:
        source = inputs.streams()

    ends = None if thresholds else _range_of(source, common, groups)
    job = Job(source, Sweep(conn, thresholds, ends))
    if drawing is None:
        exit_with(run_job(job, common, groups))
        return
    summary = run_job(job, common, groups, watch=lambda rows: drawing.add(job.columns, rows))
    drawing.save()
    exit_with(summary)


def _range_of(
    source: Source[GreyImage | VolumeStream], common: Common, groups: Sequence[Group]
) -> tuple[float, float] | None:
    """One range for the whole run, so that the curves can be compared."""
    if isinstance(source, GreySource):
        source = replace(source, skips_bytes=True)
    rows = collect_rows(Job(source, FindRange()), common, groups)
    ends = [
        value for *_, least, greatest, _ in rows for value in (least, greatest) if value is not None
    ]
    return (min(ends), max(ends)) if ends else None
