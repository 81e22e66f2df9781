from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import click
import numpy as np

from gpucurve.batch.devices import Device
from gpucurve.batch.job import Job, Operation
from gpucurve.batch.results import Results
from gpucurve.commands.shared import options
from gpucurve.commands.shared.inputs import Inputs
from gpucurve.commands.shared.options import Common
from gpucurve.commands.shared.running import exit_with, run_job
from gpucurve.core.bits import Bits
from gpucurve.core.table import Table
from gpucurve.operations.volumes.counter import VolumeCounter
from gpucurve.operations.volumes.totals import VolumeColumns
from gpucurve.sources.streams import VolumeStream


@dataclass(frozen=True)
class MeasureVolume(Operation[VolumeStream]):
    conn: int
    per_label: bool

    @property
    def columns(self) -> tuple[str, ...]:
        fields = VolumeColumns.names()[1:]
        in_units = fields.index("volume")
        own = ("depth", "conn", *fields[:in_units], "unit", *fields[in_units:])
        return ("label", *own) if self.per_label else own

    @property
    def working_bytes(self) -> float:
        return 120 if self.per_label else 60

    def compute(self, device: Device, data: VolumeStream) -> Results:
        shared = {"depth": data.shape[0], "conn": self.conn, "unit": data.geometry.unit}
        if self.per_label:
            return self._each_label(device, data, shared)

        def count(slabs: Iterator[Bits]) -> Table:
            counter = VolumeCounter(device.backend, self.conn)
            for slab in slabs:
                counter.add(device.upload(slab))
            return counter.table(data.geometry.spacing)

        thickness = VolumeCounter(device.backend, self.conn).thickness(*data.shape[1:])
        measures, reading = data.masks(thickness, count)
        columns = {name: value.item() for name, value in measures._asdict().items()}
        return Results(1, shared | columns, readings={0: reading})

    def _each_label(self, device: Device, data: VolumeStream, shared: dict[str, Any]) -> Results:
        counter = VolumeCounter(device.backend, self.conn)
        thickness = max(counter.thickness(*data.shape[1:]) // 4, 1)
        names = data.labels(thickness, lambda slab: counter.add(device.backend.upload(slab)))
        measures = counter.table(data.geometry.spacing)
        labels = measures.label
        columns = shared | measures._asdict() | {"label": names(labels)}
        return Results(1, columns, np.zeros(len(labels), int), readings={0: "labels"})


@click.command()
@options.paths
@click.option(
    "--conn", type=click.Choice([6, 26]), default=26, help="The foreground's connectivity."
)
@options.per_label
@options.spacing
@options.channel
@options.time
@options.report_file
@options.reads_images
def volume(common: Common, paths: tuple[str, ...], conn: int) -> None:
    """Give each volume's Betti numbers, porosity, size and surface.

    A volume is a NIfTI, NRRD, MRC, NumPy or TIFF file, or a folder of numbered slices.

    \b
      gpucurve volume masks/ -o volumes.csv
      gpucurve volume scan/ --threshold 9000 --foreground dark --conn 6
    """
    inputs = Inputs(replace(common, in_3d=True), paths)
    job = Job(inputs.streams(), MeasureVolume(conn, common.per_label))
    exit_with(run_job(job, common, inputs.find()))
