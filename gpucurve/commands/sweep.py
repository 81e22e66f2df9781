from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import chain

import click
import numpy as np

from gpucurve.batch.devices import Device
from gpucurve.batch.items import Items
from gpucurve.batch.job import Job, Operation, Size, Source
from gpucurve.batch.results import Results
from gpucurve.commands.shared import options
from gpucurve.commands.shared.inputs import Inputs
from gpucurve.commands.shared.options import Common
from gpucurve.commands.shared.plot import Plot, PlotFile
from gpucurve.commands.shared.running import collect_rows, exit_with
from gpucurve.files.finding import Group
from gpucurve.operations.volumes.euler_curve import (
    CurveCounter,
    count_curves,
    default_thresholds,
    finite_range,
)
from gpucurve.sources.file_source import FileSource
from gpucurve.sources.streams import Slabs

MOST_THRESHOLDS = 2**16
SLAB_VOXELS = 2**24


@dataclass(frozen=True)
class Sweep(Operation[Items | Slabs]):
    conn: int
    # Without thresholds: the range over which types of more than 8 bits are cut.
    thresholds: tuple[float, ...] | None
    ends: tuple[float, float] | None

    @property
    def columns(self) -> tuple[str, ...]:
        if self.conn in (4, 8):
            return ("threshold", "conn", "area", "euler")
        return ("threshold", "depth", "conn", "voxels", "euler")

    def working_bytes(self, has_labels: bool) -> float:
        return 16

    def compute(self, device: Device, data: Items | Slabs) -> Results:
        backend, slabs = device.backend, _slabs_of(data)
        first = next(slabs)
        # An array is compared exactly with the values, as --threshold is.
        levels = self.thresholds or default_thresholds(np.dtype(first.stored_as), self.ends)
        thresholds = np.array(levels)
        if isinstance(data, Items):
            count, depth = data.count, 1
            area, euler = count_curves(backend, data.values, thresholds, self.conn)
        else:
            count, depth, counter = 1, data.shape[0], CurveCounter(backend, thresholds, self.conn)
            for slab in chain([first], slabs):
                counter.add(slab.values)
            area, euler = counter.area, counter.euler
        columns = {"threshold": thresholds.tolist() * count, "depth": depth, "conn": self.conn}
        columns |= {"area": area.ravel(), "voxels": area.ravel(), "euler": euler.ravel()}
        results = Results.of(backend, count, columns)
        results.owners = np.repeat(np.arange(count), len(thresholds))
        return results


class FindRange(Operation[Items | Slabs]):
    """The least and the greatest value of each file that has more than 8 bits."""

    @property
    def columns(self) -> tuple[str, ...]:
        return ("least", "greatest")

    def seconds_without_numba(self, size: Size) -> float:
        return 0

    def compute(self, device: Device, data: Items | Slabs) -> Results:
        count = data.count if isinstance(data, Items) else 1
        ends: list[float] = []
        for slab in _slabs_of(data):
            if np.dtype(slab.stored_as).itemsize > 1:
                ends += finite_range(slab.values) or ()
        # Only the range of the whole run is used, so a batch's serves for each of its images.
        return Results(
            count, {"least": min(ends, default=None), "greatest": max(ends, default=None)}
        )


def _slabs_of(data: Items | Slabs) -> Iterator[Items]:
    if isinstance(data, Items):
        return iter([data])
    thickness = max(SLAB_VOXELS // (data.shape[1] * data.shape[2]), 1)
    return data.of(thickness, thickness)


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
@options.reads_greys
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
    conn, groups = inputs.conn(conn), inputs.find()
    drawing = None
    if plot is not None:
        drawing = Plot(PlotFile(plot, "sweep", inputs.with_partners(groups), common))

    ends = None if thresholds else _range_of(inputs, groups)
    job = Job(_source(inputs, inputs.files("greys")), Sweep(conn, thresholds, ends))
    if drawing is None:
        exit_with(inputs.run(job, groups))
        return
    summary = inputs.run(job, groups, watch=lambda rows: drawing.add(job.columns, rows))
    drawing.save()
    exit_with(summary)


def _source(inputs: Inputs, files: FileSource) -> Source[Items | Slabs]:
    return inputs.streams(files) if inputs.in_3d else inputs.source(files)


def _range_of(inputs: Inputs, groups: Sequence[Group]) -> tuple[float, float] | None:
    """One range for the whole run, so that the curves can be compared."""
    source = _source(inputs, replace(inputs.files("greys"), skips_bytes=True))
    rows = collect_rows(Job(source, FindRange()), inputs.common, inputs.series(groups))
    ends = [
        value for *_, least, greatest, _ in rows for value in (least, greatest) if value is not None
    ]
    return (min(ends), max(ends)) if ends else None
