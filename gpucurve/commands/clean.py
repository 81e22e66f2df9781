from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import click

from gpucurve.batch.devices import Device
from gpucurve.batch.items import Items
from gpucurve.batch.job import Operation
from gpucurve.batch.results import Output, Results, Shown
from gpucurve.commands.shared import options
from gpucurve.commands.shared.inputs import Inputs, reads_images
from gpucurve.commands.shared.outputs import label_outputs, mask_outputs, previews_of
from gpucurve.commands.shared.writing import Destination, changed, changed_conn, writes
from gpucurve.core.bits import Bits
from gpucurve.core.errors import ImageError, OptionError
from gpucurve.formats.picture import GREY
from gpucurve.operations.objects.clean import (
    COUNTS,
    Cleaning,
    clean_bits,
    clean_label_maps,
    clean_merged_labels,
)
from gpucurve.operations.preview import CHANGE_COLOURS, change_indices, projected_change_indices


@dataclass(frozen=True)
class Clean(Operation[Items]):
    conn: int
    how: Cleaning
    in_3d: bool
    previews: bool
    # Judge a label map's objects on its merged mask.
    merges: bool = False
    # The only labels to clean, as values or "#rrggbb".
    picked: tuple[float | str, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        return Shown(depth=self.in_3d).around(COUNTS)

    def working_bytes(self, has_labels: bool) -> float:
        if has_labels:
            return 230 if self.how.max_hole else 120
        return 24

    def compute(self, device: Device, data: Items) -> Results:
        pixels, shared = data.pixels, (self.conn, self.how, data.depth, data.void)
        outputs: Sequence[Output]
        if isinstance(pixels, Bits):
            after, *counts = clean_bits(device.backend, pixels, *shared)
            outputs = mask_outputs(device, data, after)
        else:
            if self.merges:
                after, *counts = clean_merged_labels(device.backend, pixels, *shared)
            else:
                picked = self._picked_values(data.as_colours)
                after, *counts = clean_label_maps(device.backend, pixels, *shared, picked)
            outputs = label_outputs(device, data, after)
        columns = dict(zip(COUNTS, counts, strict=True))
        results = Results.of(device, data, conn=self.conn, **columns)
        results.outputs = outputs
        if self.previews:
            draw = projected_change_indices if self.in_3d else change_indices
            results.previews = previews_of(
                device, data, draw, [pixels, after], CHANGE_COLOURS, all_slices=True
            )
        return results

    def _picked_values(self, as_colours: bool) -> list[float] | None:
        colours = [int(each[1:], 16) for each in self.picked if isinstance(each, str)]
        if colours and not as_colours:
            raise ImageError("its labels are numbers, not colours", "give --label a number")
        # Among colours, a number is that grey.
        factor = GREY if as_colours else 1
        numbers = [each * factor for each in self.picked if not isinstance(each, str)]
        return colours + numbers or None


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
    type=options.parse_max_hole,
    help="Fill holes of at most N pixels, or all.",
)
@options.label_maps
@options.also_volumes
@writes(kind="cleaned mask", ending="cleaned")
@reads_images
def clean(inputs: Inputs, destination: Destination, conn: int | None, **steps: Any) -> int:
    """Drop specks and fill holes, in the order of the options below.

    Each mask keeps its own values and palette.

    \b
      gpucurve clean predictions/ -o cleaned/ --min-size 50 --max-hole 10
      gpucurve clean organs/ --keep-largest 1
    """
    how = Cleaning(**steps)
    if not changed(how):
        raise click.UsageError(
            "say what to clean: --min-size, --max-hole, --keep-largest or --clear-border"
        )
    conn = inputs.conn(conn)
    picked = inputs.reading().labels if inputs.per_label else ()
    reading: dict[str, Any] = {}
    if picked:
        if 0 in picked or inputs.tolerance is not None:
            raise OptionError("with {per_label}, clean takes neither {label} 0 nor {tolerance}")
        # All labels are read, since the others stay. A 255 that is picked is surely no void.
        reading = {"labels": (), "ignore": inputs.ignore or ("none",) * (255 in picked)}
    previews = bool(destination.preview)
    operation = Clean(conn, how, inputs.in_3d, previews, inputs.merge_labels, picked)
    source = inputs.source(inputs.files(keeps_values=True, **reading))
    chosen = changed(how) | changed_conn(inputs, conn)
    return destination.run(inputs, source, operation, chosen).status
