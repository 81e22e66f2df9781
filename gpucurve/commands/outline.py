import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import click

from gpucurve.batch.devices import Device
from gpucurve.batch.items import Items
from gpucurve.batch.job import Operation
from gpucurve.batch.original import Original
from gpucurve.batch.results import Files, Results
from gpucurve.commands.shared import options
from gpucurve.commands.shared.inputs import Inputs, reads_images
from gpucurve.commands.shared.writing import Destination, changed, writes
from gpucurve.core.arrays import Array
from gpucurve.core.bits import Bits
from gpucurve.core.errors import RunError
from gpucurve.files.atomic import new_run_id, replacing
from gpucurve.files.existing import inspect
from gpucurve.formats.marks import MARK_ENDING, make_mark, marked_json
from gpucurve.formats.polygons import coco, geojson, yolo
from gpucurve.formats.polygons.shapes import Canvas, to_json
from gpucurve.operations.polygons.outlines import (
    find_objects,
    require_distance,
    simplified,
    single_rings,
    valid_rings,
)
from gpucurve.operations.polygons.rings import Rings, require_libraries

ENDINGS = {"geojson": ".geojson", "coco": ".json", "yolo": ".txt"}
COCO_FILE = "annotations.json"


@dataclass(frozen=True)
class Traced:
    """One image's objects."""

    to: str
    size: tuple[int, int]
    exact: Rings
    simpler: Rings
    areas: Array
    # None for a mask.
    labels: Array | None

    def encode(self, original: Original, facts: dict[str, Any]) -> Files:
        canvas, labels = Canvas.of(*self.size, original.layout), self._labels(original)
        if self.to == "yolo":
            text = yolo.encode(self.simpler, labels, canvas)
            return [(".txt", text), (MARK_ENDING, make_mark(text, facts))]
        areas = self.areas.tolist()
        if self.to == "coco":
            pieces = [to_json(coco.part(self.exact, self.simpler, labels, areas, canvas))[:-1]]
        else:
            pieces = geojson.collection(self.simpler, labels, areas, canvas)
        return [(ENDINGS[self.to], b"".join(marked_json(pieces, facts)))]

    def _labels(self, original: Original) -> Sequence[int | str]:
        if self.labels is not None:
            return original.names(self.labels.astype(int))
        # A white mask is the first class of COCO and YOLO, and not their 255th.
        is_white = original.label == original.form.white and self.to != "geojson"
        label = original.label if isinstance(original.label, int) and not is_white else 1
        return [label] * len(self.areas)


@dataclass(frozen=True)
class Outline(Operation[Items]):
    to: str = "geojson"
    conn: int = 8
    min_size: int = 0
    simplify: float = 0
    columns = ("conn", "objects", "holes", "vertices")

    def working_bytes(self, has_labels: bool) -> float:
        return 300

    def compute(self, device: Device, data: Items) -> Results:
        rows, outputs = [], []
        for index in range(data.count):
            pixels = data.pixels[index : index + 1]
            objects = find_objects(device.backend, pixels, self.conn, self.min_size)
            if self.to == "yolo":
                exact = simpler = single_rings(objects, self.simplify)
            else:
                exact = valid_rings(objects)
                simpler = simplified(exact, self.simplify)
            labels = None if isinstance(pixels, Bits) else device.download(objects.labels())
            areas, size = device.download(objects.sizes()), pixels.shape[1:]
            outputs.append(Traced(self.to, size, exact, simpler, areas, labels))
            # As `objects` counts them, whichever way the format splits its rings.
            holes = len(objects) - int(objects.outlines()[0].sum())
            rows.append(
                (self.conn, len(objects), holes, len(simpler.vertices) - len(simpler.owners))
            )
        columns = dict(zip(self.columns, map(list, zip(*rows, strict=True)), strict=True))
        return Results(data.count, columns, outputs=outputs)


@click.command()
@options.paths
@click.option("--to", type=click.Choice(list(ENDINGS)), default="geojson", help="The format.")
@options.conn
@options.min_size
@click.option(
    "--simplify",
    type=click.FloatRange(0),
    metavar="D",
    default=0,
    help="Drop vertices, moving no edge by more than D pixels.",
)
@options.label_maps
@writes(kind="file of outlines", ending="outlines", previews=False)
@reads_images
def outline(inputs: Inputs, destination: Destination, **chosen: Any) -> int:
    """Trace each object, with its holes, as a polygon in GeoJSON, COCO or YOLO.

    \b
      gpucurve outline masks/ -o shapes/ --min-size 20 --simplify 1
    """
    operation = Outline(**chosen)
    is_coco = operation.to == "coco"
    require_libraries("outline", *["pycocotools"] * is_coco)
    require_distance(operation.simplify)
    folder = destination.folders(inputs)[0]
    if folder[:-1].lower().endswith(tuple(ENDINGS.values())) and not os.path.isdir(folder):
        raise click.UsageError(f"-o takes a folder, not {destination.output!r}")
    joined = folder + COCO_FILE
    is_in_the_way = is_coco and os.path.lexists(joined) and not inputs.overwrite
    if is_in_the_way and not inspect(joined, destination.kind).replaceable:
        raise RunError(f"{joined} is not as `outline` wrote it; pass --overwrite")
    destination = replace(
        destination, file_ending=ENDINGS[operation.to], joined_into=COCO_FILE if is_coco else None
    )
    summary = destination.run(inputs, inputs.source(), operation, changed(operation), False)
    if summary.parts:
        with replacing(joined, new_run_id()) as file:
            file.writelines(marked_json(coco.joined(summary.parts), {"kind": destination.kind}))
    return summary.status
