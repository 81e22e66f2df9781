from dataclasses import dataclass

import click

from gpucurve.batch.devices import Device
from gpucurve.batch.job import Operation
from gpucurve.batch.results import Results
from gpucurve.commands.objects import mention_merged_labels
from gpucurve.commands.shared import options
from gpucurve.commands.shared.columns import Shown, results_for
from gpucurve.commands.shared.inputs import Inputs
from gpucurve.commands.shared.options import Common
from gpucurve.commands.shared.outputs import Numbers, Preview
from gpucurve.commands.shared.running import exit_with
from gpucurve.commands.shared.writing import Destination, changed_conn, writes
from gpucurve.core.arrays import Array
from gpucurve.operations.objects.label import number_objects
from gpucurve.operations.preview import INSTANCE_COLOURS, instance_indices
from gpucurve.sources.data import LabelMap, Masks


@dataclass(frozen=True)
class Label(Operation[Masks | LabelMap]):
    conn: int
    min_size: int
    per_label: bool
    in_3d: bool
    previews: bool

    @property
    def columns(self) -> tuple[str, ...]:
        return Shown(depth=self.in_3d).around(["objects"])

    @property
    def working_bytes(self) -> float:
        if self.per_label:
            return 100
        return 24 if self.min_size > 1 else 17

    def compute(self, device: Device, data: Masks | LabelMap) -> Results:
        numbers, counts = number_objects(
            device.backend, data.pixels, self.conn, self.min_size, narrow=self.in_3d
        )
        results = results_for(device, data, conn=self.conn, objects=counts)
        results.outputs = numbered_outputs(device, data, numbers, counts)
        if self.previews:
            results.previews = Preview.each(
                device, data.items, instance_indices, [numbers], INSTANCE_COLOURS
            )
        return results


def numbered_outputs(
    device: Device, data: Masks | LabelMap, numbers: Array, counts: Array
) -> list[Numbers]:
    on_host = device.backend.download(numbers).reshape(data.items, -1, *numbers.shape[1:])
    totals = device.backend.download(counts).tolist()
    return [Numbers(*each, data.layout) for each in zip(on_host, totals, strict=True)]


@click.command()
@options.paths
@options.any_conn
@options.min_size
@options.per_label
@options.also_volumes
@writes("label", kind="label map", ending="labelled")
@options.reads_images
def label(
    common: Common,
    paths: tuple[str, ...],
    destination: Destination,
    conn: int | None,
    min_size: int,
) -> None:
    """Number each object, and write a label map for each image.

    \b
      gpucurve label masks/ -o labels/ --min-size 20 --preview look/
    """
    inputs = Inputs.of(common, paths)
    conn = inputs.conn(conn)
    operation = Label(conn, min_size, common.per_label, inputs.in_3d, bool(destination.preview))
    chosen = changed_conn(inputs, conn)
    if min_size:
        chosen["min_size"] = min_size
    summary = destination.run(inputs, inputs.masks_or_labels(), operation, chosen)
    mention_merged_labels(summary, common)
    exit_with(summary)
