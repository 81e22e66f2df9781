import codecs
import os
from dataclasses import dataclass, replace
from pathlib import Path

import click
import numpy as np

from gpucurve.batch.devices import Device
from gpucurve.batch.job import Operation, Size
from gpucurve.batch.results import Results
from gpucurve.batch.rows import printable
from gpucurve.commands.shared import options
from gpucurve.commands.shared.annotation_inputs import AnnotationInputs
from gpucurve.commands.shared.options import Common
from gpucurve.commands.shared.outputs import Labels, Preview
from gpucurve.commands.shared.running import CannotRun, cannot_run, exit_with
from gpucurve.commands.shared.writing import Destination, writes
from gpucurve.core.arrays import Array
from gpucurve.core.bits import pack, unpack
from gpucurve.core.errors import ImageError, OptionError
from gpucurve.files.atomic import new_run_id, write_whole
from gpucurve.formats.polygons import classes as tables
from gpucurve.formats.polygons.classes import Classes
from gpucurve.operations.polygons.crossings import self_crossings
from gpucurve.operations.polygons.rings import require_libraries
from gpucurve.operations.preview import (
    INSTANCE_COLOURS,
    INSTANCE_RING,
    instance_indices,
    rings_round,
)
from gpucurve.sources.annotations import AnnotationSource, Drawing


@dataclass(frozen=True)
class Rasterize(Operation[Drawing]):
    previews: bool
    columns = ("shapes", "overlap", "self_crossing")

    def working_bytes(self, has_labels: bool) -> float:
        return 20 if self.previews else 8

    def seconds_without_numba(self, size: Size) -> float:
        return 0

    def compute(self, device: Device, data: Drawing) -> Results:
        labels = data.cover.paint(data.values)[None]
        crossings, owners = self_crossings(data.rings)
        row = len(data.values), data.cover.overlap(), len(set(owners))
        results = Results(1, dict(zip(self.columns, row, strict=True)), outputs=[Labels(labels)])
        if self.previews:
            results.previews = [Preview(_ringed, (labels, crossings), INSTANCE_COLOURS)]
        return results


def _ringed(labels: Array, crossings: Array) -> Array:
    x, y = np.clip(crossings, 0, np.subtract(labels.shape[:0:-1], 1)).astype(int).T
    spots, indices = np.zeros(labels.shape, bool), instance_indices(labels)
    spots[0, y, x] = True
    indices[unpack(rings_round(pack(spots)))] = INSTANCE_RING
    return indices


def _updated_table(path: str, given: Classes, inputs: AnnotationInputs) -> Classes:
    """The output folder's classes, with this run's. Earlier maps there must keep their meaning."""
    data = Path(path).read_bytes() if os.path.exists(path) else tables.HEADING
    is_ours = data.removeprefix(codecs.BOM_UTF8).splitlines()[:1] == [tables.HEADING]
    old = tables.decode(data) if is_ours or given or not inputs.common.overwrite else []
    new = given or [(name, id_) for name, id_ in inputs.classes if id_ and name != str(id_)]
    names, values = {name for name, _ in new}, {value for _, value in new}
    kept = [each for each in old if each in new or (each[0] not in names and each[1] not in values)]
    table = [*dict.fromkeys(kept + new)]
    if not given:
        taken = {value for _, value in table} | {number or 0 for _, number in inputs.classes}
        unnumbered = {name for name, number in inputs.classes if number is None}
        table += tables.numbered(sorted(unnumbered - dict(table).keys()), taken)
    if table != old:
        if not inputs.common.overwrite and (kept != old or not is_ours):
            raise CannotRun(
                f"{printable(path)} holds other classes; name another folder with -o, "
                "keep its values with --classes, or pass --overwrite"
            )
        write_whole(path, tables.encode(table), new_run_id())
    return table


@click.command()
@options.paths
@click.option(
    "--like",
    type=click.Path(readable=False),
    callback=options.require_present,
    help="The images, paired by name, that give the size and georeference. For COCO's results, "
    "their truth's JSON.",
)
@click.option("--instances", is_flag=True, help="Number the shapes, in place of their classes.")
@click.option("--merge-labels", is_flag=True, help="Make all shapes one mask, white on black.")
@click.option(
    "--classes",
    type=click.Path(exists=True, dir_okay=False),
    help="The classes' values: a table of label and name, or a name a line.",
)
@writes("rasterize", kind="map of shapes", ending="rasterized")
@options.runs
def rasterize(
    common: Common,
    paths: tuple[str, ...],
    destination: Destination,
    like: str | None,
    instances: bool,
    classes: str | None,
) -> None:
    """Paint COCO, labelme, GeoJSON or YOLO annotations into a label map for each image.

    \b
      gpucurve rasterize instances.json -o maps/ --preview look/
      gpucurve rasterize labels/ --like images/ -o maps/
    """
    if instances and common.merge_labels:
        raise OptionError("{instances} cannot go with {merge_labels}")
    with cannot_run("", ImportError):
        require_libraries("rasterize", "pycocotools", "shapely")
    with cannot_run(f"--classes {classes}: ", ImageError):
        given = tables.decode(Path(classes).read_bytes()) if classes else []
        if classes and not given:
            raise ImageError("it names no class")
    # Painting takes less time than sending the shapes to a GPU would.
    inputs = AnnotationInputs(replace(common, device="cpu"), paths, like=like)
    folders, by_class = destination.folders(inputs), not (instances or common.merge_labels)
    with cannot_run(f"--like {like}: ", ImageError):
        inputs.survey(folders, classes, needs_names=by_class and not given)
    table = given
    if by_class:
        with cannot_run(f"{folders[0]}classes.csv: ", ImageError):
            table = _updated_table(folders[0] + "classes.csv", given, inputs)
    source = AnnotationSource(
        "classes" if by_class else "instances" if instances else "merged",
        dict(given or table),
        are_given=bool(given),
        max_pixels=common.max_pixels,
    )
    operation = Rasterize(bool(destination.preview))
    exit_with(destination.run(inputs, source, operation, {"instances": True} if instances else {}))
