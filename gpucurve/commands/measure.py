from dataclasses import dataclass

import click

from gpucurve.batch.devices import Device
from gpucurve.batch.items import Items
from gpucurve.batch.job import Job, Operation
from gpucurve.batch.results import Results, Shown
from gpucurve.commands.shared import options
from gpucurve.commands.shared.inputs import Inputs, reads_images
from gpucurve.commands.shared.running import run
from gpucurve.core.bits import Bits
from gpucurve.operations.objects.measure import COLUMNS, measure_bits, measure_label_maps


@dataclass(frozen=True)
class Measure(Operation[Items]):
    conn: int
    shown: Shown = Shown()  # noqa: RUF009

    @property
    def columns(self) -> tuple[str, ...]:
        return self.shown.around(COLUMNS)

    def working_bytes(self, has_labels: bool) -> float:
        return 160 if has_labels else 2

    def compute(self, device: Device, data: Items) -> Results:
        backend, pixels = device.backend, data.pixels
        if isinstance(pixels, Bits):
            table = measure_bits(backend, pixels, self.conn, data.spacing)
        else:
            table = measure_label_maps(backend, pixels, self.conn, data.spacing)
        return Results.of(device, data, conn=self.conn, **table._asdict())


@click.command()
@options.paths
@options.conn
@options.label_maps
@options.spacing
@options.report_file
@reads_images
def measure(inputs: Inputs, conn: int) -> int:
    """Give objects, holes, Euler number, area and perimeter.

    \b
      gpucurve measure cells/ -o cells.csv
    """
    return run(inputs, Job(inputs.source(), Measure(conn, inputs.shown))).status
