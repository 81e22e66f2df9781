from dataclasses import dataclass

import click

from gpucurve.batch.devices import Device
from gpucurve.batch.items import Items
from gpucurve.batch.job import Operation
from gpucurve.batch.results import Results, Shown
from gpucurve.commands.shared import options
from gpucurve.commands.shared.inputs import Inputs, reads_images
from gpucurve.commands.shared.outputs import number_outputs, previews_of
from gpucurve.commands.shared.writing import Destination, changed_conn, writes
from gpucurve.operations.objects.label import number_objects
from gpucurve.operations.preview import INSTANCE_COLOURS, instance_indices


@dataclass(frozen=True)
class Label(Operation[Items]):
    conn: int
    min_size: int
    in_3d: bool
    previews: bool

    @property
    def columns(self) -> tuple[str, ...]:
        return Shown(depth=self.in_3d).around(["objects"])

    def working_bytes(self, has_labels: bool) -> float:
        if has_labels:
            return 50
        return 24 if self.min_size > 1 else 17

    def compute(self, device: Device, data: Items) -> Results:
        numbers, counts = number_objects(
            device.backend, data.pixels, self.conn, self.min_size, narrow=self.in_3d
        )
        results = Results.of(device, data, conn=self.conn, objects=counts)
        results.outputs = number_outputs(device, data, numbers, counts)
        if self.previews:
            results.previews = previews_of(
                device, data, instance_indices, [numbers], INSTANCE_COLOURS
            )
        return results


@click.command()
@options.paths
@options.any_conn
@options.min_size
@options.label_maps
@options.also_volumes
@writes(kind="label map", ending="labelled")
@reads_images
def label(
    inputs: Inputs,
    destination: Destination,
    conn: int | None,
    min_size: int,
) -> int:
    """Number each object, and write a label map for each image.

    \b
      gpucurve label masks/ -o labels/ --min-size 20 --preview look/
    """
    conn = inputs.conn(conn)
    operation = Label(conn, min_size, inputs.in_3d, bool(destination.preview))
    chosen = changed_conn(inputs, conn)
    if min_size:
        chosen["min_size"] = min_size
    return destination.run(inputs, inputs.source(), operation, chosen).status
