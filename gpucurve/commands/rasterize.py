import codecs
import gc
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import click
import numpy as np

from gpucurve.batch.devices import Device
from gpucurve.batch.entries import Series
from gpucurve.batch.job import Operation, Size
from gpucurve.batch.original import Original
from gpucurve.batch.results import Files, Results
from gpucurve.commands.shared import options
from gpucurve.commands.shared.inputs import Inputs, takes_inputs
from gpucurve.commands.shared.outputs import Preview
from gpucurve.commands.shared.writing import Destination, made, writes
from gpucurve.core.arrays import Array
from gpucurve.core.bits import pack, unpack
from gpucurve.core.errors import Failure, ImageError, OptionError, RunError
from gpucurve.files.atomic import new_run_id, write_whole
from gpucurve.files.finding import Group, as_text, identity, walk
from gpucurve.files.pairing import Side, pair_by_name
from gpucurve.formats.names import stem_of
from gpucurve.formats.polygons import classes as tables
from gpucurve.formats.polygons import coco, yolo
from gpucurve.formats.polygons.classes import Classes
from gpucurve.formats.polygons.opening import ENDINGS, read_annotations
from gpucurve.formats.polygons.shapes import Annotation
from gpucurve.formats.writing import encode_item
from gpucurve.operations.polygons.crossings import self_crossings
from gpucurve.operations.polygons.rings import require_libraries
from gpucurve.operations.preview import (
    INSTANCE_COLOURS,
    INSTANCE_RING,
    instance_indices,
    rings_round,
)
from gpucurve.sources.annotations import AnnotationSource, Drawing

# What annotation tools keep among their files.
CLASS_LISTS = ("classes.txt", "labels.txt", "class_names.txt", "label_names.txt", "flags.txt")


@dataclass(frozen=True)
class AnnotationInputs(Inputs):
    """A COCO file counts as a folder of its images. `survey` fills in all but `like`."""

    are_flat = False
    like: str | None = None
    found: list[Group] = field(default_factory=list)
    images: list[Group] = field(default_factory=list)
    # By path: what gives the shapes of each item that has no file of its own.
    contents: dict[str, Callable[[], Annotation]] = field(default_factory=dict)
    failures: dict[str, Failure] = field(default_factory=dict)
    # The name and number of every class that has a shape.
    classes: set[tuple[str, int | None]] = field(default_factory=set)

    def survey(self, skip: Sequence[str], table: str | None, needs_names: bool) -> None:
        """`skip` are the output folders, and `table` the file of --classes."""
        truth: Any = {}
        if self.like and self.like.lower().endswith(".json"):
            truth = read_annotations(self.like)
            if not isinstance(truth, dict) or "images" not in truth:
                raise ImageError("it is not a COCO file that lists images")
        elif self.like:
            self.images.extend(Inputs(paths=[self.like], skip=skip).groups)
        for group in walk(self.paths, skip, ENDINGS):
            names, inner = [], []
            for name in group.names:
                path, read = group.folder + name, None
                if name in CLASS_LISTS or (table and identity(path) == identity(table)):
                    continue
                try:
                    if name.lower().endswith("json" if needs_names else ".json"):
                        read = read_annotations(path, expects_results=bool(truth))
                    if isinstance(read, dict):
                        inner += self._images_in(path, group.relative, truth | read)
                        continue
                except (ImageError, OSError, MemoryError) as error:
                    self.failures[path] = Failure.of(error)
                names.append(name)
                if isinstance(read, Annotation):
                    self.classes.update((shape.name, shape.number) for shape in read.shapes)
            self.found.extend([group._replace(names=names), *inner])
        names = [name for group in self.groups for name in group.names]
        if not names:
            where = ", ".join(self.paths[:3])
            raise RunError(f"no annotations (COCO, labelme, GeoJSON or YOLO) found in {where}")
        are_folders = len(self.paths) == 1 and all(
            map(os.path.isdir, [*self.paths, self.like or ""])
        )
        if are_folders and all(name.lower().endswith(".txt") for name in names):
            self._add_backgrounds(self.paths[0])

    @cached_property
    def walked(self) -> list[Group]:
        return self.found

    @cached_property
    def partners(self) -> dict[str, list[Group]]:
        return {"like": self.images} if self.images else {}

    def series(self, refused: Mapping[str, Failure] | None = None) -> list[Series]:
        series = super().series({**(refused or {}), **self.failures})
        return [
            replace(each, contents=[self.contents.get(each.path + name) for name in each.names])
            for each in series
        ]

    def _images_in(self, path: str, relative: str, document: dict[str, Any]) -> list[Group]:
        groups: list[Group] = []
        names = [group.relative + name for group in self.images for name in group.names]
        used = coco.classes(document)
        self.classes.update(used.values())
        for name, content in coco.images(document, names, used):
            inner = os.path.join(path, name)
            self.contents[inner] = content
            base = os.path.basename(name)
            folder, below = inner.removesuffix(base), relative + name.removesuffix(base)
            if not groups or groups[-1].folder != folder:
                groups.append(Group(folder, below, []))
            groups[-1].names.append(base)
        return groups

    def _add_backgrounds(self, top: str) -> None:
        """YOLO keeps no file for an image with no objects."""
        ours, theirs = (Side.of(each, stem_of, "", "") for each in (self.groups, self.images))
        paired = {match.truth for match in pair_by_name(ours, theirs) if match.predicted}
        paired |= {match.predicted for match in pair_by_name(theirs, ours) if match.truth}
        for index, group in enumerate(theirs.groups):
            names = [stem_of(name) + ".txt" for name in group.names if (index, name) not in paired]
            folder = os.path.join(as_text(top), group.relative)
            self.found.append(Group(folder, group.relative, names))
            self.contents.update({folder + name: partial(yolo.annotation, b"") for name in names})


@dataclass(frozen=True)
class Painted:
    """A map that is painted only as it is written."""

    drawing: Drawing

    def labels(self) -> Array:
        return self.drawing.cover.paint(self.drawing.values)[None]

    def encode(self, original: Original, facts: dict[str, Any]) -> Files:
        if original.ignore:
            facts = facts | original.stated(self.drawing.reading, (0, 0, 0))
        return encode_item(original.layout, self.labels(), original.form, facts, keeps_labels=True)


@dataclass(frozen=True)
class Rasterize(Operation[list[Drawing]]):
    previews: bool
    columns = ("shapes", "overlap", "self_crossing")

    def working_bytes(self, has_labels: bool) -> float:
        return 20 if self.previews else 8

    def seconds_without_numba(self, size: Size) -> float:
        return 0

    def compute(self, device: Device, data: list[Drawing]) -> Results:
        crossings, owners = zip(*(self_crossings(each.rings) for each in data), strict=True)
        columns = {
            "shapes": [len(each.values) for each in data],
            "overlap": [each.cover.overlap() for each in data],
            "self_crossing": [len(set(each)) for each in owners],
        }
        maps = list(map(Painted, data))
        layers = zip(maps, crossings, strict=True) if self.previews else ()
        previews = [Preview(_ringed, each, INSTANCE_COLOURS) for each in layers]
        return Results(len(data), columns, outputs=maps, previews=previews)


def _ringed(painted: Painted, crossings: Array) -> Array:
    labels = painted.labels()
    x, y = np.clip(crossings, 0, np.subtract(labels.shape[:0:-1], 1)).astype(int).T
    spots, indices = np.zeros(labels.shape, bool), instance_indices(labels)
    spots[0, y, x] = True
    indices[unpack(rings_round(pack(spots)))] = INSTANCE_RING
    return indices


@contextmanager
def _errors_of(subject: str) -> Iterator[None]:
    """A file that every item needs ends the command if it cannot be read."""
    try:
        yield
    except ImageError as error:
        raise RunError(f"{subject}: {error}") from error


def _updated_table(path: str, given: Classes, inputs: AnnotationInputs) -> Classes:
    """The output folder's classes, with this run's. Earlier maps there must keep their meaning."""
    data = Path(path).read_bytes() if os.path.exists(path) else tables.HEADING
    is_ours = data.removeprefix(codecs.BOM_UTF8).splitlines()[:1] == [tables.HEADING]
    old = tables.decode(data) if is_ours or given or not inputs.overwrite else []
    new = given or [(name, id_) for name, id_ in inputs.classes if id_ and name != str(id_)]
    names, values = {name for name, _ in new}, {value for _, value in new}
    kept = [each for each in old if each in new or (each[0] not in names and each[1] not in values)]
    table = [*dict.fromkeys(kept + new)]
    if not given:
        taken = {value for _, value in table} | {number or 0 for _, number in inputs.classes}
        unnumbered = {name for name, number in inputs.classes if number is None}
        table += tables.numbered(sorted(unnumbered - dict(table).keys()), taken)
    if table != old:
        if not inputs.overwrite and (kept != old or not is_ours):
            raise RunError(
                f"{path} holds other classes; name another folder with -o, "
                "keep its values with --classes, or pass --overwrite"
            )
        # With a category 0, a format's own numbers must yet give way to --classes.
        must_change = not given and any(number == 0 for _, number in inputs.classes)
        lasting = [each for each in table if not (must_change and each in new and each not in old)]
        if lasting != old:
            write_whole(path, tables.encode(lasting), new_run_id())
    return table


@contextmanager
def _unless_alone(table: str) -> Iterator[None]:
    """A new table that explains no map would only bind the next run."""
    is_new, folder = not os.path.lexists(table), os.path.dirname(table)
    with made([folder]):
        try:
            yield
        finally:
            if is_new and os.listdir(folder) == [os.path.basename(table)]:
                os.unlink(table)


@click.command()
@options.paths
@click.option(
    "--like",
    type=options.INPUT,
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
@writes(kind="map of shapes", ending="rasterized")
@options.running  # With no --device, as painting is quicker than sending the shapes to a GPU.
@takes_inputs
def rasterize(
    inputs: Inputs,
    destination: Destination,
    like: str | None,
    instances: bool,
    classes: str | None,
) -> int:
    """Paint COCO, labelme, GeoJSON or YOLO annotations into a label map for each image.

    \b
      gpucurve rasterize instances.json -o maps/ --preview look/
      gpucurve rasterize labels/ --like images/ -o maps/
    """
    if instances and inputs.merge_labels:
        raise OptionError("{instances} cannot go with {merge_labels}")
    require_libraries("rasterize", "pycocotools", "shapely")
    with _errors_of(f"--classes {classes}"):
        given = tables.decode(Path(classes).read_bytes()) if classes else []
        if classes and not given:
            raise ImageError("it names no class")
    # Parsed JSON is millions of lists and no garbage. Collecting often would double the time.
    gc.set_threshold(10**6)
    inputs = AnnotationInputs(**vars(inputs), like=like)
    folders, by_class = destination.folders(inputs), not (instances or inputs.merge_labels)
    with _errors_of(f"--like {like}"):
        inputs.survey(folders, classes, needs_names=by_class and not given)
    with _unless_alone(path := folders[0] + "classes.csv"):
        with _errors_of(path):
            table = _updated_table(path, given, inputs) if by_class else given
        source = AnnotationSource(
            "classes" if by_class else "instances" if instances else "merged",
            dict(given or table),
            are_given=bool(given),
            max_pixels=inputs.max_pixels,
        )
        operation, chosen = Rasterize(bool(destination.preview)), {"instances": True}
        return destination.run(inputs, source, operation, chosen if instances else {}).status
