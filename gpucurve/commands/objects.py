from dataclasses import dataclass

import click

from gpucurve.batch.devices import Device
from gpucurve.batch.items import Items
from gpucurve.batch.job import Job, Operation
from gpucurve.batch.results import Results
from gpucurve.commands.shared import options
from gpucurve.commands.shared.columns import Shown, results_for
from gpucurve.commands.shared.inputs import Inputs
from gpucurve.commands.shared.options import Common
from gpucurve.commands.shared.running import exit_with
from gpucurve.operations.objects.listing import list_objects
from gpucurve.operations.objects.object_tables import Objects, VolumeObjects

# An object's measures, and its row as JSON with a path of about 80 characters.
ROW_BYTES = 600


@dataclass(frozen=True)
class ListObjects(Operation[Items]):
    conn: int
    holes: bool
    min_size: int
    shown: Shown

    @property
    def columns(self) -> tuple[str, ...]:
        _, number, *measures = (VolumeObjects if self.shown.depth else Objects)._fields
        return (number, *self.shown.around(measures))

    def working_bytes(self, has_labels: bool) -> float:
        if has_labels:
            return ROW_BYTES
        # Where corners join, as they do for conn 8 and the holes of conn 4, dots are the most.
        corners_join = self.conn == (4 if self.holes else 8)
        return ROW_BYTES / 4 if corners_join else ROW_BYTES / 2

    def compute(self, device: Device, data: Items) -> Results:
        table = list_objects(
            device.backend, data.pixels, self.conn, self.holes, self.min_size, data.spacing
        )
        columns = {name: each for name, each in table._asdict().items() if each is not None}
        return results_for(device, data, conn=self.conn, **columns)


@click.command()
@options.paths
@options.any_conn
@click.option("--holes", is_flag=True, help="List the holes instead.")
@options.min_size
@options.label_maps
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
      gpucurve objects labels/ --holes
    """
    inputs = Inputs.of(common, paths)
    operation = ListObjects(inputs.conn(conn), holes, min_size, inputs.shown)
    exit_with(inputs.run(Job(inputs.source(), operation)))
