import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import chain

import click
import numpy as np

from gpucurve.batch.devices import Device
from gpucurve.batch.items import Items
from gpucurve.batch.job import Job, Operation, Size, Source
from gpucurve.batch.results import Results, Shown
from gpucurve.commands.shared import options
from gpucurve.commands.shared.inputs import Inputs, reads_greys
from gpucurve.commands.shared.plot import PlotFile
from gpucurve.commands.shared.running import collect_rows, run
from gpucurve.commands.shared.sweep_plot import MOST_NAMED, SweepPlot
from gpucurve.core.errors import OptionError
from gpucurve.operations.volumes.euler_curve import (
    BOUNDARY,
    count_curve_of_slabs,
    count_curves,
    curve_columns,
)
from gpucurve.operations.volumes.otsu import otsu_of
from gpucurve.operations.volumes.thresholds import default_thresholds, range_of
from gpucurve.reading.rules import as_stored
from gpucurve.sources.file_source import FileSource
from gpucurve.sources.streams import Slabs

MOST_THRESHOLDS = 2**16
SLAB_VOXELS = 2**24
# A plot's mark is found from about this many of an item's values.
OTSU_SAMPLE = 2**22


@dataclass(frozen=True)
class Sweep(Operation[Items | Slabs]):
    conn: int
    shown: Shown
    has_boundary: bool
    # Without thresholds: the range over which types of more than 8 bits are cut.
    thresholds: tuple[float, ...] | None
    ends: tuple[float, float] | None

    @property
    def columns(self) -> tuple[str, ...]:
        if self.shown.depth:
            own = ["depth", "conn", "voxels", "euler", *["unit", "surface"] * self.has_boundary]
        else:
            own = ["conn", *["unit"] * self.shown.unit, "area", "euler"]
            own += ["perimeter"] * self.has_boundary
        return ("threshold", *own)

    def working_bytes(self, has_labels: bool) -> float:
        return 16

    def compute(self, device: Device, data: Items | Slabs) -> Results:
        backend, slabs = device.backend, _slabs_of(data)
        first = next(slabs)
        levels = self.thresholds or default_thresholds(np.dtype(first.stored_as), self.ends)
        thresholds = np.array([as_stored(first.stored_as, level) for level in levels])
        if isinstance(data, Items):
            depth, spacing = 1, data.spacing or (1.0, 1.0)
            counts = count_curves(
                backend, data.values, thresholds, self.conn, crossings=self.has_boundary
            )
        else:
            depth, spacing = data.shape[0], data.geometry.spacing or (1.0, 1.0, 1.0)
            values = (slab.values for slab in chain([first], slabs))
            counts = count_curve_of_slabs(backend, values, thresholds, self.conn, self.has_boundary)
        count, unit = len(counts), data.geometry.unit_of_figures if data.geometry else None
        columns = curve_columns(backend.download(counts), spacing).map(np.ravel)._asdict()
        columns |= {"threshold": np.array(levels).tolist() * count, "voxels": columns["area"]}
        if isinstance(data, Items) and data.spacing:
            columns["area"] = columns["area"] * math.prod(spacing)
        columns |= {"depth": depth, "conn": self.conn, "unit": unit}
        return Results(count, columns, np.repeat(np.arange(count), len(thresholds)))


@dataclass(frozen=True)
class FirstLook(Operation[Items | Slabs]):
    """The range of each file that has more than 8 bits, and perhaps every file's Otsu level."""

    finds_otsu: bool
    columns = ("least", "greatest", "otsu")

    def seconds_without_numba(self, size: Size) -> float:
        return 0

    def compute(self, device: Device, data: Items | Slabs) -> Results:
        count = data.count if isinstance(data, Items) else 1
        voxels = data.size // count if isinstance(data, Items) else math.prod(data.shape)
        ends: list[float] = []
        samples: list[list[np.ndarray]] = [[] for _ in range(count)]
        for slab in _slabs_of(data):
            if np.dtype(slab.stored_as).itemsize > 1:
                ends += range_of(slab.values) or ()
            if self.finds_otsu:
                # An odd step does not keep to the same few columns.
                taken = slab.values.reshape(count, -1)[:, :: voxels // OTSU_SAMPLE | 1]
                for sample, values in zip(samples, taken, strict=True):
                    sample.append(values[np.isfinite(values)].astype(slab.stored_as))
        # Only the range of the whole run is used, so a batch's serves for each of its images.
        columns = {"least": min(ends, default=None), "greatest": max(ends, default=None)}
        levels = [otsu_of(sample.copy) if sample else None for sample in samples]
        return Results(count, {**columns, "otsu": levels})


def _slabs_of(data: Items | Slabs) -> Iterator[Items]:
    if isinstance(data, Items):
        return iter([data])
    thickness = max(SLAB_VOXELS // (data.shape[1] * data.shape[2]), 1)
    return data.of(thickness, thickness)


def _parse_thresholds(text: str) -> tuple[float, ...]:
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
    type=_parse_thresholds,
    help="STOP is left out. [default: every 8-bit value, or 256 levels over all files' range]",
)
@click.option(
    "--columns",
    type=click.Choice([*BOUNDARY.values(), "all"]),
    help="Also give the perimeter, or of volumes the surface.",
)
@click.option(
    "--plot",
    type=options.OUTPUT_FILE,
    help="Also draw the curves into this .png, .svg or .pdf.",
)
@options.spacing
@options.also_volumes
@options.report_file
@reads_greys
def sweep(
    inputs: Inputs,
    conn: int | None,
    thresholds: tuple[float, ...] | None,
    columns: str | None,
    plot: str | None,
) -> int:
    """Give the area and Euler number above every threshold of grey images.

    \b
      gpucurve sweep scans/ --plot curves.png
      gpucurve sweep ct.nrrd --thresholds 2000:12000:100 --columns surface
    """
    conn, groups = inputs.conn(conn), inputs.groups
    if columns not in (None, "all", BOUNDARY[inputs.ndim]):
        raise OptionError("{columns} is perimeter for images, and surface for volumes")
    file = None if plot is None else PlotFile(plot, "sweep", inputs)
    finds_otsu = file is not None and sum(len(group.names) for group in groups) <= MOST_NAMED
    ends, levels = None, dict[str, float]()
    if finds_otsu or not thresholds:
        ends, levels = _first_look(inputs, finds_otsu)

    operation = Sweep(conn, inputs.shown, columns is not None, thresholds, ends)
    job = Job(_source(inputs, inputs.files("greys")), operation)
    if file is None:
        return run(inputs, job).status
    drawing = SweepPlot(job.columns, levels)
    summary = run(inputs, job, watch=drawing.add)
    drawing.save(file)
    return summary.status


def _source(inputs: Inputs, files: FileSource) -> Source[Items | Slabs]:
    return inputs.streams(files) if inputs.in_3d else inputs.source(files)


def _first_look(
    inputs: Inputs, finds_otsu: bool
) -> tuple[tuple[float, float] | None, dict[str, float]]:
    """One range for the whole run, so that the curves can be compared, and Otsu's level by path."""
    source = _source(inputs, replace(inputs.files("greys"), skips_bytes=not finds_otsu))
    rows = collect_rows(inputs, Job(source, FirstLook(finds_otsu)))
    ends = [value for row in rows for value in row[-4:-2] if value is not None]
    levels = {row[0]: row[-2] for row in rows if row[-2] is not None}
    return (min(ends), max(ends)) if ends else None, levels
