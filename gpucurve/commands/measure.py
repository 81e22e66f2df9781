from dataclasses import dataclass

import click

from gpucurve.batch.devices import Device
from gpucurve.batch.job import Job, Operation
from gpucurve.batch.results import Results
from gpucurve.commands.shared import options
from gpucurve.commands.shared.columns import Shown, results_for, spacing_of
from gpucurve.commands.shared.inputs import Inputs
from gpucurve.commands.shared.options import Common
from gpucurve.commands.shared.running import exit_with, run_job
from gpucurve.operations.objects.measure import Measures, measure_bits, measure_label_maps
from gpucurve.sources.data import LabelMap, Masks


@dataclass(frozen=True)
class Measure(Operation[Masks | LabelMap]):
    conn: int
    shown: Shown = Shown()  # noqa: RUF009

    @property
    def columns(self) -> tuple[str, ...]:
        return self.shown.around(Measures._fields)

    @property
    def working_bytes(self) -> float:
        return 160 if self.shown.label else 2

    def compute(self, device: Device, data: Masks | LabelMap) -> Results:
        backend, spacing = device.backend, spacing_of(data)
        if isinstance(data, LabelMap):
            columns = measure_label_maps(backend, data.pixels, self.conn, spacing)._asdict()
        else:
            columns = measure_bits(backend, data.bits, self.conn, spacing)._asdict()
        return results_for(device, data, conn=self.conn, **columns)


@click.command()
@options.paths
@options.conn
@options.per_label
@options.spacing
@options.report_file
@options.reads_images
def measure(common: Common, paths: tuple[str, ...], conn: int) -> None:
    """Give objects, holes, Euler number, area and perimeter.

    \b
      gpucurve measure --per-label cells/ -o cells.csv
    """
    inputs = Inputs(common, paths)
    job = Job(inputs.masks_or_labels(), Measure(conn, inputs.shown))
    exit_with(run_job(job, common, inputs.find()))
