from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import chain

import click
import numpy as np

from gpucurve.batch.devices import Device
from gpucurve.batch.job import Job, Operation, Size, Source
from gpucurve.batch.results import Results
from gpucurve.commands.shared import options
from gpucurve.commands.shared.inputs import Inputs
from gpucurve.commands.shared.options import Common
from gpucurve.commands.shared.plot import Plot, PlotFile
from gpucurve.commands.shared.running import collect_rows, exit_with, run_job
from gpucurve.core.errors import OptionError
from gpucurve.files.finding import Group
from gpucurve.operations.volumes.euler_curve import (
    CurveCounter,
    count_curves,
    default_thresholds,
    finite_range,
)
from gpucurve.sources.greys import GreyImage, GreySource
from gpucurve.sources.streams import VolumeStream


@dataclass(frozen=True)
class Sweep(Operation[GreyImage | VolumeStream]):
    conn: int
    # Without thresholds: the range over which types of more than 8 bits are cut.
    thresholds: tuple[float, ...] | None
    ends: tuple[float, float] | None

    @property
    def columns(self) -> tuple[str, ...]:
        if self.conn in (4, 8):
            return ("threshold", "conn", "area", "euler")
        return ("threshold", "depth", "conn", "voxels", "euler")

    @property
    def working_bytes(self) -> float:
        return 16

    def compute(self, device: Device, data: GreyImage | VolumeStream) -> Results:
        backend, slabs = device.backend, data.greys()
        first, stored = next(slabs)
        # An array is compared exactly with the values, as --threshold is.
        thresholds = np.array(self.thresholds or default_thresholds(np.dtype(stored), self.ends))
        if isinstance(data, GreyImage):
            areas, eulers = count_curves(backend, backend.upload(first), thresholds, self.conn)
            area, euler = areas[0], eulers[0]
        else:
            counter = CurveCounter(backend, thresholds, self.conn)
            for slab in chain([first], (values for values, _ in slabs)):
                counter.add(backend.upload(slab))
            area, euler = counter.area, counter.euler
        columns = {"threshold": thresholds.tolist(), "depth": data.shape[0], "conn": self.conn}
        results = Results.of(backend, 1, columns | {"area": area, "voxels": area, "euler": euler})
        results.owners, results.readings = np.zeros(len(thresholds), int), {0: "light"}
        return results


class FindRange(Operation[GreyImage | VolumeStream]):
    """The least and the greatest value of each file that has more than 8 bits."""

    @property
    def columns(self) -> tuple[str, ...]:
        return ("least", "greatest")

    def seconds_without_numba(self, size: Size) -> float:
        return 0

    def compute(self, device: Device, data: GreyImage | VolumeStream) -> Results:
        ends: list[float] = []
        for values, stored in data.greys():
            if np.dtype(stored).itemsize == 1:
                break
            if extremes := finite_range(values):
                ends += extremes
        return Results(1, {"least": min(ends, default=None), "greatest": max(ends, default=None)})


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
    conn, groups = inputs.conn(conn), inputs.find()
    drawing = Plot(PlotFile(plot, "sweep", groups, common)) if plot is not None else None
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
