"""From the paths of `rasterize` to its images, of which a COCO file has many."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from gpucurve.batch.entries import Series, series_of, with_partners
from gpucurve.batch.rows import printable
from gpucurve.commands.shared.inputs import Inputs
from gpucurve.commands.shared.partners import is_one_item, partners_by_name
from gpucurve.commands.shared.running import CannotRun
from gpucurve.core.errors import Failure, ImageError
from gpucurve.files.finding import Group, as_text, identity, walk
from gpucurve.files.pairing import Side, pair_by_name
from gpucurve.formats.names import stem_of
from gpucurve.formats.polygons import coco, yolo
from gpucurve.formats.polygons.opening import ENDINGS, read_annotations
from gpucurve.formats.polygons.shapes import Annotation

# What annotation tools keep among their files.
CLASS_LISTS = ("classes.txt", "labels.txt", "class_names.txt", "label_names.txt")


@dataclass(frozen=True)
class AnnotationInputs(Inputs):
    """A COCO file counts as a folder of its images. `survey` fills in all but `like`."""

    like: str | None = None
    groups: list[Group] = field(default_factory=list)
    images: list[Group] = field(default_factory=list)
    # By path: the items that are read already, and those that have failed.
    contents: dict[str, Annotation] = field(default_factory=dict)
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
            self.images.extend(Inputs(self.common, [self.like]).find(skip))
        for group in walk(self.paths, skip, ENDINGS):
            names, inner = [], []
            for name in group.names:
                path, read = group.folder + name, None
                if name in CLASS_LISTS or (table and identity(path) == identity(table)):
                    continue
                try:
                    if name.lower().endswith("json" if needs_names else ".json"):
                        read = read_annotations(path)
                    if isinstance(read, dict):
                        inner += self._images_in(path, group.relative, truth | read)
                        continue
                except (ImageError, OSError, MemoryError) as error:
                    self.failures[path] = Failure.of(error)
                names.append(name)
                self.classes.update(read.classes if isinstance(read, Annotation) else ())
            self.groups.extend([group._replace(names=names), *inner])
        names = [name for group in self.groups for name in group.names]
        if not names:
            where = printable(", ".join(self.paths[:3]))
            raise CannotRun(f"no annotations (COCO, labelme, GeoJSON or YOLO) found in {where}")
        are_folders = len(self.paths) == 1 and all(
            map(os.path.isdir, [*self.paths, self.like or ""])
        )
        if are_folders and all(name.lower().endswith(".txt") for name in names):
            self._add_backgrounds(self.paths[0])

    def walk(self, skip: Sequence[str] = ()) -> list[Group]:
        return self.groups

    def with_partners(self, groups: Sequence[Group]) -> list[Group]:
        return [*groups, *self.images]

    def series(
        self, groups: Sequence[Group], refused: Mapping[str, Failure] | None = None
    ) -> list[Series]:
        series = series_of(groups, {**(refused or {}), **self.failures})
        if self.like and self.images:
            ours, theirs = (Side.of(each, stem_of, "", "") for each in (groups, self.images))
            serves_all = is_one_item(self.like, theirs) and len(ours.keys) == 1
            series = with_partners(series, partners_by_name(ours, theirs, "--like", serves_all))
        return [
            replace(each, contents=[self.contents.get(each.path + name) for name in each.names])
            for each in series
        ]

    def _images_in(self, path: str, relative: str, document: dict[str, Any]) -> list[Group]:
        groups: list[Group] = []
        names = [group.relative + name for group in self.images for name in group.names]
        for name, content in coco.images(document, names):
            inner = os.path.join(path, name)
            if isinstance(content, ImageError):
                self.failures[inner] = Failure.of(content)
            else:
                self.contents[inner] = content
                self.classes.update(content.classes)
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
            self.groups.append(Group(folder, group.relative, names))
            self.contents.update({folder + name: yolo.annotation(b"") for name in names})
