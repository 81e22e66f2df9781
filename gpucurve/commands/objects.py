from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import click
import numpy as np

from gpucurve.batch.devices import Device
from gpucurve.batch.entries import Series
from gpucurve.batch.items import Items
from gpucurve.batch.job import Job, Operation
from gpucurve.batch.results import Results, Shown
from gpucurve.commands.shared import options
from gpucurve.commands.shared.inputs import Inputs, reads_images
from gpucurve.commands.shared.running import run
from gpucurve.core.errors import Failure, ImageError
from gpucurve.operations.objects.listing import Listing, intensity_columns, list_objects

# One measure of an object, and its part of a row of JSON.
CELL_BYTES = 50


@dataclass(frozen=True)
class ListObjects(Operation[Items]):
    how: Listing
    shown: Shown
    # Of the raw images, or 0 without any.
    channels: int = 0

    @property
    def columns(self) -> tuple[str, ...]:
        return ("object", *self.shown.around(self.how.columns), *intensity_columns(self.channels))

    def working_bytes(self, has_labels: bool) -> float:
        row = CELL_BYTES * (len(self.how.columns) + len(intensity_columns(self.channels)))
        if has_labels:
            return row
        # Where corners join, as they do for conn 8 and the holes of conn 4, dots are the most.
        corners_join = self.how.conn == (4 if self.how.holes else 8)
        return row / 4 if corners_join else row / 2

    def compute(self, device: Device, data: Items) -> Results:
        raw = data.beside["intensity"].values if self.channels else None
        if raw is not None and raw.shape[-1] != self.channels:
            return self._other_channels(data, raw.shape[-1])
        axes = data.geometry.skewed_axes if data.geometry else None
        table = list_objects(
            device.backend, data.pixels, self.how, data.spacing, data.depth, data.void, raw, axes
        )
        results = Results.of(device, data, conn=self.how.conn, **table._asdict())
        for name in intensity_columns(self.channels):
            if not np.isfinite(results.columns[name]).all():
                # JSON has no NaN, so the cell stays empty.
                results.columns[name] = np.ma.masked_invalid(results.columns[name]).tolist()
        return results

    def _other_channels(self, data: Items, channels: int) -> Results:
        cause = "its raw image has {own} channels, and the first has {first}"
        error = ImageError(cause, "measure it in another run", own=channels, first=self.channels)
        failures = dict.fromkeys(range(data.count), Failure.of(error))
        return Results(data.count, dict.fromkeys(self.columns), failures=failures)


def _channels_of_raw_images(inputs: Inputs, series: Sequence[Series]) -> int:
    """Those of the first that can be read, since all rows have the same columns."""
    files = inputs.files("values").as_partner("intensity", inputs.intensity_dataset)
    for path in filter(None, (path for each in series for path in each.partners[0])):
        # The row of an unreadable one will say why.
        with suppress(Exception), files.open(path, use_numba=False) as raw:
            return int(raw.slice_at(0).planes().shape[-1])
    return 1


@click.command()
@options.paths
@options.any_conn
@click.option("--holes", is_flag=True, help="List the holes instead.")
@options.min_size
@click.option(
    "--columns",
    metavar="A,B",
    multiple=True,
    help="Add all, or any of diameter, feret_max, feret_min, solidity, circularity, eccentricity, "
    "orientation and neighbours. Volumes have diameter, sphericity and neighbours.",
)
@click.option(
    "--intensity",
    type=options.INPUT,
    help="Add each object's values in this raw image. A folder of them is paired by name.",
)
@options.dataset_of("intensity", "the raw image's file")
@options.suffix_of("intensity")
@click.option(
    "--plot",
    metavar="FILE",
    help="Draw the distribution of diameters, as .png, .svg or .pdf. Adds their column.",
)
@options.label_maps
@options.spacing
@options.also_volumes
@options.report_file
@reads_images
def objects(
    inputs: Inputs,
    conn: int | None,
    holes: bool,
    min_size: int,
    columns: tuple[str, ...],
    plot: str | None,
) -> int:
    """List each object: its size, holes, place, shape and intensity.

    \b
      gpucurve objects cells/ --min-size 20 --spacing 0.65um -o cells.csv
      gpucurve objects nuclei/ --intensity raw/ --columns all --plot sizes.png
    """
    further = [name for each in columns for name in each.split(",")]
    how = Listing.of(inputs.conn(conn), holes, min_size, further + ["diameter"] * bool(plot))
    series = inputs.series()
    channels = _channels_of_raw_images(inputs, series) if inputs.intensity else 0
    job = Job(inputs.source(), ListObjects(how, inputs.shown, channels))
    if not plot:
        return run(inputs, job, series).status

    from gpucurve.commands.shared.plot import PlotFile
    from gpucurve.commands.shared.size_plot import SizePlot

    sizes = SizePlot(PlotFile(plot, "objects", inputs), job.columns)
    summary = run(inputs, job, series, watch=sizes.add)
    sizes.save("holes" if holes else "objects")
    return summary.status
