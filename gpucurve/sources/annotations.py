"""The source of `rasterize`: each image's shapes, as the pixels that they cover."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from os.path import join
from typing import Any, Literal, NamedTuple

import numpy as np
from PIL import ExifTags, Image

from gpucurve.batch.devices import Device
from gpucurve.batch.entries import Entry
from gpucurve.batch.job import Context, Load, Loaded, Operation, Size, Source
from gpucurve.batch.original import Original
from gpucurve.core.arrays import Array
from gpucurve.core.errors import ImageError
from gpucurve.formats.calibration import MapSystem
from gpucurve.formats.opening import open_image, require_size
from gpucurve.formats.picture import Form
from gpucurve.formats.polygons.classes import BACKGROUND, VOID
from gpucurve.formats.polygons.opening import read_annotations
from gpucurve.formats.polygons.shapes import Annotation, Canvas, Shape
from gpucurve.formats.volume import PLAIN_IMAGE, Layout
from gpucurve.operations.polygons.rasterize import Cover
from gpucurve.operations.polygons.rings import Rings
from gpucurve.sources.file_source import failing

# A batch takes each step together, so that the step's code stays in the processor's cache.
BATCH_IMAGES, BATCH_PIXELS = 64, 2**24
# Between a mask's black and white.
MERGED_VOID = 128


class Drawing(NamedTuple):
    """One image's shapes, with the value of each."""

    cover: Cover
    rings: Rings
    values: Array
    # How its map is to be read: "labels", or "light" for a mask.
    reading: str


@dataclass(frozen=True)
class Drawings(Load[list[Drawing]]):
    each: list[Drawing]

    def onto(self, device: Device, operation: Operation[Any]) -> Iterator[Loaded[list[Drawing]]]:
        yield Loaded(range(len(self.each)), self.each)

    def part(self, items: slice) -> "Drawings":
        return Drawings(self.each[items])


@dataclass(frozen=True)
class AnnotationSource(Source[list[Drawing]]):
    values_of: Literal["classes", "instances", "merged"]
    classes: Mapping[str, int]
    # Whether the classes are the user's, and so count before a format's own numbers.
    are_given: bool
    max_pixels: int

    def size_of(self, path: str) -> Size:
        """A guess, as only reading a whole file would tell."""
        return Size(1024, 1024, 2**20)

    def loads(
        self, entries: list[Entry], context: Context
    ) -> Iterator[tuple[list[Entry], Drawings]]:
        batch: dict[Entry, Drawing] = {}
        sizes = []
        for entry in entries:
            with failing(entry):
                drawing = self._read(entry, context.base)
                if not (context.sink and context.sink.resumes(entry)):
                    batch[entry] = drawing
                    sizes.append(drawing.cover.height * drawing.cover.width)
            is_full = len(batch) == BATCH_IMAGES or sum(sizes) > BATCH_PIXELS
            if batch and (is_full or entry is entries[-1]):
                # Only one map at a time is painted.
                with context.budget.hold(max(sizes) * context.working_bytes(True)):
                    yield list(batch), Drawings(list(batch.values()))
                batch, sizes = {}, []

    def _read(self, entry: Entry, base: str) -> Drawing:
        annotation = entry.content() if entry.content else read_annotations(entry.location)
        if not isinstance(annotation, Annotation):
            raise ImageError("a COCO file's name must end in .json")
        like = join(base, entry.partners[0]) if entry.partners and entry.partners[0] else None
        (entry.height, entry.width), layout = _size_and_layout(annotation.size, like)
        require_size(entry.height, entry.width, self.max_pixels)
        canvas = Canvas.of(entry.height, entry.width, layout)
        declared = MapSystem(annotation.epsg)
        if layout.header and declared.may_differ_from(system := layout.header.system()):
            kind, remedy = "its coordinates are in {own}", f"reproject them to the map's, {system}"
            raise ImageError(kind, remedy, own=str(declared))
        cover, rings = annotation.drawn(canvas)
        _require_on_grid(rings, cover, canvas)

        void = self._void(len(annotation.shapes))
        values = self._values(annotation.shapes, void)
        # Its mark says that a map of several values is one of labels, and whether any is void.
        ignore: tuple[float | str, ...] = ("none",) if len(set(values) - {0}) > 1 else ()
        if void and any(each.name == VOID for each in annotation.shapes):
            ignore = (void,)
        least = np.uint16 if self.values_of == "instances" else np.uint8
        ends = map(np.min_scalar_type, (min(values, default=0), max(values, default=0)))
        stored = np.array(values, np.result_type(least, *ends))
        form = Form(stored.dtype.name, np.iinfo(stored.dtype).max)
        entry.was_read_as(Original(annotation.format, form, layout, ignore=ignore))
        # Only this image's shapes count, so --resume keeps the other maps of an edited COCO file.
        parts = (cover.owners, cover.starts, cover.ends, rings.vertices)
        told = repr((values, canvas[:2], layout.header, ignore)).encode()
        entry.digest = hashlib.sha256(b"".join([told, *map(np.ndarray.tobytes, parts)])).hexdigest()
        return Drawing(cover, rings, stored, "light" if self.values_of == "merged" else "labels")

    def _void(self, shapes: int) -> int:
        """A value that no class or instance has. The user's classes may make it background."""
        if self.values_of == "classes" or self.classes.get(VOID) == 0:
            taken = self.classes.values()
            return self.classes.get(VOID, max(2**16 - 1, max(taken) + 1) if 255 in taken else 255)
        return MERGED_VOID if self.values_of == "merged" else max(2**16 - 1, shapes)

    def _values(self, shapes: list[Shape], void: int) -> list[int]:
        numbers: dict[object, int] = {}
        values = []
        for index, shape in enumerate(shapes):
            instance = index if shape.group is None else (shape.name, shape.group)
            if shape.name == VOID:
                values.append(void)
            elif self.classes.get(shape.name, 0 if shape.name == BACKGROUND else -1) == 0:
                values.append(0)
            elif self.values_of == "classes":
                values.append(self._class_of(shape))
            elif self.values_of == "merged":
                values.append(255)
            else:
                values.append(numbers.setdefault(instance, len(numbers) + 1))
        return values

    def _class_of(self, shape: Shape) -> int:
        if shape.name in self.classes and (self.are_given or shape.number is None):
            return self.classes[shape.name]
        if shape.number is None or (self.are_given and not shape.name.isdecimal()):
            kind = "{place} is of the class {name!r}, which has no value"
            remedy = "add it to --classes"
        elif shape.number == 0:
            kind = "{place} is of category 0, which is the background's value"
            remedy = "number the classes with --classes"
        else:
            return shape.number
        raise ImageError(kind, remedy, "--classes", place=shape.place, name=shape.name)


def _size_and_layout(
    stated: tuple[int, int] | None, like: str | None
) -> tuple[tuple[int, int], Layout]:
    if like is None:
        if stated is None:
            raise ImageError("it does not give its image's size", "name that with --like", "--like")
        return stated, PLAIN_IMAGE
    try:
        with open_image(like) as file:
            stored, layout = (file.height, file.width), file.layout
    except (ImageError, OSError) as error:
        raise ImageError("cannot read {like}: {error}", like=like, error=error) from error
    upright = stored
    if like.lower().endswith((".jpg", ".jpeg")):
        # Annotation tools show a photograph upright, however the camera stored it.
        with Image.open(like) as photograph:
            if photograph.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8):
                upright = stored[::-1]
    if stated not in (None, stored, upright):
        raise ImageError("it is for an image of another size than {like}", like=like)
    return stated or upright, layout


def _require_on_grid(rings: Rings, cover: Cover, canvas: Canvas) -> None:
    """Some shapes may miss the image. If all do, or all lie within a pixel, the units are wrong."""
    if not len(rings.vertices) or (cover.starts < cover.ends).any():
        return
    low, high = rings.vertices.min(axis=0), rings.vertices.max(axis=0)
    misses = (high < 0).any() or (low > (canvas.width, canvas.height)).any()
    if misses or (canvas.to_map is None and (high - low <= 1).all()):
        system = f"EPSG:{canvas.epsg}" if canvas.epsg else "that of its GeoTIFF"
        raise ImageError(
            "its coordinates cannot be on the image's grid",
            "they must be pixels, unless --like names a GeoTIFF"
            if canvas.to_map is None
            else f"reproject them to the map's system, {system}",
        )
