from dataclasses import dataclass, replace

import click
import numpy as np

from gpucurve.batch.devices import Device
from gpucurve.batch.job import Job, Operation
from gpucurve.batch.results import Results
from gpucurve.commands.shared import options
from gpucurve.commands.shared.inputs import Inputs, reads_images
from gpucurve.commands.shared.running import run
from gpucurve.operations.volumes.counter import VolumeCounter
from gpucurve.operations.volumes.totals import VolumeColumns
from gpucurve.sources.streams import Slabs


@dataclass(frozen=True)
class MeasureVolume(Operation[Slabs]):
    conn: int

    @property
    def columns(self) -> tuple[str, ...]:
        fields = VolumeColumns.names()[1:]
        in_units = fields.index("volume")
        return ("label", "depth", "conn", *fields[:in_units], "unit", *fields[in_units:])

    def working_bytes(self, has_labels: bool) -> float:
        return 150 if has_labels else 90

    def compute(self, device: Device, data: Slabs) -> Results:
        counter, has_labels = VolumeCounter(device.backend, self.conn), False
        thickness = counter.thickness(*data.shape[1:])
        for slab in data.of(thickness, max(thickness // 4, 1)):
            counter.add(slab.pixels, slab.void, data.mask_label)
            has_labels |= slab.has_labels
        columns = counter.table(data.geometry.spacing, data.geometry.skewed_axes)._asdict()
        owners = np.zeros(len(columns["label"]), int)
        if not has_labels:
            # The worker knows a mask's own value.
            del columns["label"]
        shared = {"depth": data.shape[0], "conn": self.conn, "unit": data.geometry.unit_of_figures}
        return Results(1, shared | columns, owners)


@click.command()
@options.paths
@click.option(
    "--conn", type=click.Choice([6, 26]), default=26, help="The foreground's connectivity."
)
@options.label_maps
@options.spacing
@options.report_file
@reads_images
def volume(inputs: Inputs, conn: int) -> int:
    """Give each volume's Betti numbers, porosity, size and surface.

    A volume is a NIfTI, NRRD, MRC, NumPy or TIFF file, or a folder of numbered slices.

    \b
      gpucurve volume masks/ -o volumes.csv
      gpucurve volume scan/ --threshold 9000 --foreground dark --conn 6
    """
    inputs = replace(inputs, in_3d=True)
    return run(inputs, Job(inputs.streams(), MeasureVolume(conn))).status
