from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import click

from gpucurve.batch.devices import Device
from gpucurve.batch.items import Items
from gpucurve.batch.job import Operation
from gpucurve.batch.results import Output, Results
from gpucurve.commands.shared import options
from gpucurve.commands.shared.columns import Shown, results_for
from gpucurve.commands.shared.inputs import Inputs
from gpucurve.commands.shared.options import Common
from gpucurve.commands.shared.outputs import Preview, label_outputs, mask_outputs
from gpucurve.commands.shared.running import exit_with
from gpucurve.commands.shared.writing import Destination, changed, changed_conn, writes
from gpucurve.core.arrays import Array
from gpucurve.core.bits import Bits
from gpucurve.operations.objects.clean import Cleaned, Cleaning, clean_bits, clean_label_maps
from gpucurve.operations.preview import CHANGE_COLOURS, change_indices, projected_change_indices


@dataclass(frozen=True)
class Clean(Operation[Items]):
    conn: int
    how: Cleaning
    in_3d: bool
    previews: bool
    # Judge a label map's objects on its merged mask.
    merges: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        return Shown(depth=self.in_3d).around(Cleaned._fields[1:])

    def working_bytes(self, has_labels: bool) -> float:
        if has_labels:
            return 230 if self.how.max_hole else 120
        return 24

    def compute(self, device: Device, data: Items) -> Results:
        backend = device.backend
        after: Bits | Array
        outputs: Sequence[Output]
        if isinstance(data.pixels, Bits):
            after, *counts = clean_bits(backend, data.pixels, self.conn, self.how)
            outputs = mask_outputs(device, data, after if data.void is None else after & ~data.void)
        else:
            after, *counts = clean_label_maps(backend, data.pixels, self.conn, self.how)
            if data.void is not None:
                after *= backend.unpack(~data.void)
            outputs = label_outputs(device, data, after)
        columns = dict(zip(Cleaned._fields[1:], counts, strict=True))
        results = results_for(device, data, conn=self.conn, **columns)
        results.outputs = outputs
        layers = [data.pixels, after]
        if self.previews and self.in_3d:
            results.previews = [
                Preview.of_all_slices(device, projected_change_indices, layers, CHANGE_COLOURS)
            ]
        elif self.previews:
            results.previews = Preview.each(
                device, data.count, change_indices, layers, CHANGE_COLOURS
            )
        return results


@click.command()
@options.paths
@options.any_conn
@click.option("--clear-border", is_flag=True, help="Drop objects that touch the border.")
@options.min_size
@click.option(
    "--keep-largest", type=click.IntRange(1), metavar="K", help="Keep only the K largest objects."
)
@click.option(
    "--max-hole",
    metavar="N",
    default="0",
    callback=options.parse_max_hole,
    help="Fill holes of at most N pixels, or all.",
)
@options.label_maps
@options.also_volumes
@writes("clean", kind="cleaned mask", ending="cleaned")
@options.reads_images
def clean(
    common: Common, paths: tuple[str, ...], destination: Destination, conn: int | None, **steps: Any
) -> None:
    """Drop specks and fill holes, in the order of the options below.

    Each mask keeps its own values and palette.

    \b
      gpucurve clean predictions/ -o cleaned/ --min-size 50 --max-hole 10
      gpucurve clean organs/ --keep-largest 1
    """
    inputs, how = Inputs.of(common, paths), Cleaning(**steps)
    if not changed(how):
        raise click.UsageError(
            "say what to clean: --min-size, --max-hole, --keep-largest or --clear-border"
        )
    conn = inputs.conn(conn)
    operation = Clean(conn, how, inputs.in_3d, bool(destination.preview), common.merge_labels)
    source = inputs.source(inputs.files(keeps_values=True))
    exit_with(destination.run(inputs, source, operation, changed(how) | changed_conn(inputs, conn)))
