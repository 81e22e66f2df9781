from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import click

from gpucurve.batch.devices import Device
from gpucurve.batch.items import Items
from gpucurve.batch.job import Operation, Size
from gpucurve.batch.results import Output, Results, Shown
from gpucurve.commands.shared import options
from gpucurve.commands.shared.inputs import Inputs, reads_images
from gpucurve.commands.shared.outputs import (
    label_outputs,
    mask_outputs,
    number_outputs,
    previews_of,
)
from gpucurve.commands.shared.writing import Destination, changed, writes
from gpucurve.core.backend import Backend
from gpucurve.core.bits import Bits
from gpucurve.core.errors import Failure, ImageError
from gpucurve.operations import preview
from gpucurve.operations.arguments import checked_max_hole
from gpucurve.operations.fill.enclosing import METHODS, Enclosure, enclose
from gpucurve.operations.fill.instances import number_regions
from gpucurve.operations.fill.jordan import explain_faults
from gpucurve.operations.fill.label_filling import fill_labels
from gpucurve.operations.fill.leaks import has_leaks, has_only_dark_lines
from gpucurve.operations.fill.segment import REGIONS, parse_walls, select_region

# One core's time to advance a pixel by a step, or to pass it through a network.
_PIXEL_SECONDS = {"fill": 3e-11, "coloring": 2e-11, "coloring-net": 5e-9, "ray-net": 1e-7}


@dataclass(frozen=True, kw_only=True)
class Segment(Operation[Items]):
    how: Enclosure
    region: str = "filled"
    bits: int | None = None
    instances: bool = False
    previews: bool = False
    # The user has not said which side is on.
    doubts_side: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        own = ["inside", "objects"] if self.instances else ["inside"]
        return Shown(depth=self.how.ndim == 3).around(own)

    @property
    def notes(self) -> Mapping[str, str]:
        remedy = "a larger --close-gaps" if self.how.close_gaps else "--close-gaps"
        remedy += ", and see --preview" if self.how.walls else " or --walls"
        return {
            "open": "thin strokes enclose nothing in {count} ({files}); try " + remedy,
            "dark_lines": "only thin dark lines were filled in {count} ({files}); "
            "if those lines are the outlines, pass --foreground dark",
        }

    def working_bytes(self, has_labels: bool) -> float:
        how = self.how
        if how.close_gaps:
            # In a label map each pixel may be a speck, with bridges as long as they may be.
            return 450 * how.close_gaps if has_labels else 110
        if has_labels:
            return 160
        if self.instances or how.even_odd or how.method.endswith("-net"):
            return 60
        if self.previews:
            return 45
        if how.max_hole is not None or how.ndim == 3:
            return 20
        return 2 if how.walls else 1

    def seconds_without_numba(self, size: Size) -> float:
        how = self.how
        needs_components = how.even_odd or how.max_hole is not None or how.ndim == 3
        if needs_components or self.instances:
            return float("inf")
        if how.method != "fill":
            return 0
        return size.width * size.height * (size.width + size.height) / 2 * _PIXEL_SECONDS["fill"]

    def recurrence_seconds(self, size: Size) -> float:
        if self.how.method in ("fill", "ray"):
            return 0
        steps = 1 if self.how.method == "ray-net" else size.width + size.height
        if self.how.steps is not None:
            steps = min(self.how.steps, steps)
        return size.width * size.height * steps * _PIXEL_SECONDS[self.how.method]

    def compute(self, device: Device, data: Items) -> Results:
        backend, pixels, void, faults = device.backend, data.pixels, data.void, None
        columns: dict[str, Any] = {}
        outputs: Sequence[Output]
        if not isinstance(pixels, Bits):
            labels, conn = fill_labels(backend, pixels, self.how)
            curves, filled = backend.pack(pixels), backend.pack(labels)
            void = self._void_outside(backend, filled, void)
            if void is not None:
                labels = labels * backend.unpack(~void)
            if self.region == "inside":
                labels = labels * (pixels == 0)
            outputs = label_outputs(device, data, labels)
        elif self.instances:
            curves = data.masks
            how = self.how, self.region
            numbers, counts, enclosed = number_regions(backend, curves, *how, void=void)
            filled, conn, columns["objects"] = enclosed.filled, enclosed.conn, counts
            outputs = number_outputs(device, data, numbers, counts)
        else:
            curves = data.masks
            filled, conn, faults, _ = enclose(backend, curves, self.how)
            void = self._void_outside(backend, filled, void)
            masks = _without(select_region(curves, filled, self.region), void)
            outputs = mask_outputs(device, data, masks, self.bits or 1, self.region == "filled")

        columns |= self._hints(backend, curves, filled, conn.number)
        filled = _without(filled, void)
        columns["inside"] = backend.area(filled ^ curves).reshape(data.count, -1).sum(axis=1)
        results = Results.of(device, data, conn=conn.number, **columns)
        results.outputs = outputs
        if self.previews and self.instances:
            draw, colours = preview.instance_indices, preview.INSTANCE_COLOURS
            results.previews = previews_of(device, data, draw, [numbers, curves], colours)
        elif self.previews:
            layers, colours = [curves, filled], preview.COLOURS
            results.previews = previews_of(device, data, preview.preview_indices, layers, colours)
        if faults is not None:
            for index, cause in explain_faults(backend, curves, faults).items():
                error = ImageError("{cause}", "use --method fill", "--method", cause=cause)
                results.failures[index] = Failure.of(error)
        return results

    def _void_outside(self, backend: Backend, filled: Bits, void: Bits | None) -> Bits | None:
        """An unlabelled spot within a shape is part of its inside. All other void is left out."""
        if void is None:
            return None
        plainly = Enclosure(conn=self.how.conn, ndim=self.how.ndim)
        surrounded = enclose(backend, filled & ~void, plainly).filled
        return void & ~(filled & surrounded)

    def _hints(self, backend: Backend, curves: Bits, filled: Bits, conn: Any) -> dict[str, Any]:
        how = self.how
        hints: dict[str, Any] = dict.fromkeys(self.notes, False)
        if how.max_hole is None and how.steps is None and how.ndim == 2:
            area = backend.area(curves)
            # "auto" takes 4 only for Jordan curves, which are closed.
            in_doubt = area * (conn != 4) if how.conn == "auto" else area
            # Within four walls, there is no outside to leak to.
            if len(how.walls) < 4:
                hints["open"] = has_leaks(backend, curves, filled, in_doubt)
            if self.doubts_side:
                hints["dark_lines"] = has_only_dark_lines(backend, curves, area)
        return hints


def _without(masks: Bits, void: Bits | None) -> Bits:
    return masks if void is None else masks & ~void


@click.command()
@options.paths
@click.option(
    "--method",
    type=click.Choice(METHODS),
    default="fill",
    help="fill and coloring agree on any image. ray is even-odd, and takes only digital Jordan "
    "curves. The nets are the same as ReLU networks.",
)
@click.option(
    "--conn",
    type=click.Choice(["auto", 4, 8, 6, 26]),
    default="auto",
    help="The curve's connectivity. auto is 4 for digital Jordan curves, else 8, and in 3-D 26.",
)
@click.option(
    "--region",
    type=click.Choice(REGIONS),
    default="filled",
    help="What is white. inside leaves the curve out.",
)
@click.option("--steps", type=int, metavar="K", help="Stop the coloring after exactly K steps.")
@click.option(
    "--close-gaps",
    type=int,
    metavar="R",
    default=0,
    help="Bridge gaps of up to 2R pixels where a stroke ends.",
)
@click.option(
    "--walls",
    metavar="SIDES",
    multiple=True,
    help="Edges that count as curve, as in top,left. All four need --instances.",
)
@click.option(
    "--max-hole",
    metavar="N",
    default="all",
    type=options.parse_max_hole,
    help="Fill only holes of at most N pixels.",
)
@click.option("--instances", is_flag=True, help="Give each enclosed region its own number.")
@click.option(
    "--even-odd", is_flag=True, help="Leave an outline within an outline empty, as a ring."
)
@options.per_label
@click.option(
    "--bits", type=click.Choice([1, 8]), help="Write 1-bit files, or 0/255 grey. [default: 1]"
)
@options.also_volumes
@writes(kind="mask", ending="segmented")
@reads_images
def segment(
    inputs: Inputs,
    destination: Destination,
    region: str,
    walls: tuple[str, ...],
    bits: int | None,
    instances: bool,
    **enclosure: Any,
) -> int:
    """Fill closed curves, and write a mask for each image.

    \b
      gpucurve segment imgs/
      gpucurve segment outlines/ -o masks/ --close-gaps 3 --preview look/
      gpucurve segment membranes/ --foreground dark --instances
    """
    if enclosure["conn"] != "auto":
        inputs.conn(enclosure["conn"])
    enclosure["max_hole"] = checked_max_hole(enclosure["max_hole"])
    how = Enclosure(walls=parse_walls(",".join(walls)), ndim=inputs.ndim, **enclosure)
    of_masks = {
        f"--method {how.method}": how.method != "fill",
        "--bits": bits is not None,
        "--region outside": region == "outside",
    }
    if inputs.per_label:
        _refuse("--per-label", of_masks | {"--instances": instances, "--even-odd": how.even_odd})
    if instances:
        _refuse("--instances", of_masks)
    else:
        how.require_outside()

    operation = Segment(
        how=how,
        region=region,
        bits=bits,
        instances=instances,
        previews=bool(destination.preview),
        doubts_side=inputs.reading().automatic and not inputs.per_label,
    )
    chosen = changed(how)
    if region != "filled":
        chosen["region"] = region
    if bits == 8:
        chosen["bits"] = bits
    if instances:
        chosen["instances"] = True
    repairs = Enclosure(close_gaps=how.close_gaps, walls=how.walls)
    reading: dict[str, Any] = {"repairs": repairs, "for_segment": True}
    if instances:
        # Walls seldom cover more than their cells do.
        reading["most_white"] = 1 / 2
    source = inputs.source(inputs.files("shapes", "merged", inputs.per_label, **reading))
    writes_numbers = instances or inputs.per_label
    return destination.run(inputs, source, operation, chosen, may_need_tiff=writes_numbers).status


def _refuse(option: str, others: dict[str, bool]) -> None:
    for other, is_given in others.items():
        if is_given:
            raise click.UsageError(f"{option} cannot go with {other}")
