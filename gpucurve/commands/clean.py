from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import click

from gpucurve.batch.devices import Device
from gpucurve.batch.job import Operation
from gpucurve.batch.results import Output, Results
from gpucurve.commands.shared import options
from gpucurve.commands.shared.columns import Shown, results_for
from gpucurve.commands.shared.inputs import Inputs
from gpucurve.commands.shared.options import Common
from gpucurve.commands.shared.outputs import ChangedLabels, MaskInTones, Preview, white_on_black
from gpucurve.commands.shared.running import exit_with
from gpucurve.commands.shared.writing import Destination, changed, changed_conn, writes
from gpucurve.core.arrays import Array
from gpucurve.core.bits import Bits
from gpucurve.operations.objects.clean import Cleaned, Cleaning, clean_bits, clean_label_maps
from gpucurve.operations.preview import CHANGE_COLOURS, change_indices, projected_change_indices
from gpucurve.reading.options import ReadingOptions
from gpucurve.reading.tones import BLACK_AND_WHITE, BLACK_ON_WHITE, INK_ON_PAPER, Tones
from gpucurve.sources.data import LabelMap, Masks


@dataclass(frozen=True)
class Clean(Operation[Masks | LabelMap]):
    conn: int
    how: Cleaning
    reading: ReadingOptions
    per_label: bool
    in_3d: bool
    previews: bool

    @property
    def columns(self) -> tuple[str, ...]:
        return Shown(depth=self.in_3d).around(Cleaned._fields[1:])

    @property
    def working_bytes(self) -> float:
        if self.per_label:
            return 230 if self.how.max_hole else 120
        return 24

    def compute(self, device: Device, data: Masks | LabelMap) -> Results:
        backend = device.backend
        after: Bits | Array
        if isinstance(data, LabelMap):
            after, *counts = clean_label_maps(backend, data.pixels, self.conn, self.how)
            if data.stored.void is not None:
                after[backend.upload(data.stored.void.reshape(after.shape))] = 0
            as_input = not data.stored.picture.own
            outputs: Sequence[Output] = [
                ChangedLabels(backend.download(after), data.on_host(), as_input)
            ]
        else:
            after, *counts = clean_bits(backend, data.bits, self.conn, self.how)
            if data.void is not None:
                after = after & ~data.void
            outputs = self._as_files(device, data, after)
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
                device, data.items, change_indices, layers, CHANGE_COLOURS
            )
        return results

    def _as_files(self, device: Device, data: Masks, cleaned: Bits) -> Sequence[Output]:
        chosen = {own: self._tones_for(own) for own in set(data.tones)}
        depths = set(map(_plain_depth, chosen.values()))
        if data.layout is None and len(depths) == 1 and (depth := depths.pop()):
            return white_on_black(device, cleaned, depth)
        masks = device.download(cleaned)
        void = None if data.void is None else device.download(data.void)
        if data.layout:
            return [MaskInTones(masks, void, data.tones[0], data.layout)]
        outputs: list[Output] = []
        for index, own in enumerate(data.tones):
            one, tones = slice(index, index + 1), chosen[own]
            if depth := _plain_depth(tones):
                outputs += white_on_black(device, cleaned[one], depth)
            else:
                own_void = None if void is None else void[one]
                outputs.append(MaskInTones(masks[one], own_void, tones.in_whole_bytes()))
        return outputs

    def _tones_for(self, own: Tones) -> Tones:
        """An image's own values, unless it would then not read back as it was meant."""
        if self.reading.labels:
            # Or the tiles that hold no other label would differ from the rest.
            return BLACK_AND_WHITE
        if self.reading.foreground == "dark":
            # Soft ink has no values of its own, and must stay dark all the same.
            return BLACK_ON_WHITE if own == BLACK_AND_WHITE else own
        if own.is_dark and own.void is None:
            # It was known for a drawing by its outlines, which may now be filled or gone.
            return INK_ON_PAPER
        return own


def _plain_depth(tones: Tones) -> int | None:
    """1 or 8 for the grey PNG files that the codec writes."""
    form = tones.form
    is_plain = (tones.off, tones.on, tones.void) == ((0,), (form.white,), None)
    if not is_plain or form.palette or form.nodata is not None:
        return None
    return {1: 1, 255: 8}.get(int(form.white or 0))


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
@options.per_label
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
      gpucurve clean organs/ --per-label --keep-largest 1
    """
    inputs, how = Inputs.of(common, paths), Cleaning(**steps)
    if not changed(how):
        raise click.UsageError(
            "say what to clean: --min-size, --max-hole, --keep-largest or --clear-border"
        )
    conn = inputs.conn(conn)
    operation = Clean(
        conn, how, common.reading(), common.per_label, inputs.in_3d, bool(destination.preview)
    )
    source = inputs.masks_or_labels(keeps_values=True)
    exit_with(destination.run(inputs, source, operation, changed(how) | changed_conn(inputs, conn)))
