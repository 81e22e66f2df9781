"""COCO's annotations and results. Run lengths go down each column in turn."""

import json
import os
import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.compiling import quickest
from gpucurve.core.errors import ImageError
from gpucurve.formats.polygons.shapes import (
    DAMAGE,
    FARTHEST,
    Annotation,
    Canvas,
    Shape,
    reading,
    stated_size,
    to_json,
    whole_number,
)
from gpucurve.operations.polygons.rasterize import Cover
from gpucurve.operations.polygons.rings import Rings

_NEEDED = ("id", "image_id", "category_id", "segmentation")
_NOT_WHOLE = "its run lengths do not add up to the image"


def compact(fields: dict[str, Any]) -> dict[str, Any]:
    """A JSON parser's hook that keeps vertices in arrays, as lists take four times the memory."""
    if "image_id" not in fields or "segmentation" not in fields:
        return fields
    if isinstance(fields["segmentation"], list):
        with suppress(TypeError, OverflowError):
            fields["segmentation"] = [array("d", each) for each in fields["segmentation"]]
    return {key: fields[key] for key in _NEEDED if key in fields}


def classes(document: dict[str, Any]) -> dict[str, tuple[str, int]]:
    """The name and number of each category that is used, by its id as text."""
    with reading("the file"):
        names = {str(each["id"]): each.get("name") for each in document.get("categories") or ()}
        used = {str(fields.get("category_id")) for fields in document.get("annotations", ())}
    found = {}
    for key in used:
        with suppress(*DAMAGE):
            number = whole_number(key)
            found[key] = str(names.get(str(number)) or number), number
    return found


def images(
    document: dict[str, Any], files: Sequence[str], used: Mapping[str, tuple[str, int]]
) -> Iterator[tuple[str, Callable[[], Annotation]]]:
    """Each image's relative path, and a call that gives its shapes in a worker.

    Results list no images, so `files` may name them. `used` is from `classes`.
    """
    objects = defaultdict(list)
    with reading("the file"):
        for fields in document.get("annotations", ()):
            objects[str(fields.get("image_id"))].append(fields)
        listed = [(str(each["id"]), each) for each in document.get("images", ())]
    for file in () if listed else files:
        stem = Path(file).stem
        number = re.search("[0-9]+$", stem)
        key = str(int(number[0])) if number and stem not in objects else stem
        listed.append((key, {"file_name": file}))
    known = dict(listed)
    for key, image in listed + [(key, {}) for key in objects if key not in known]:
        name = _relative_path(str(image.get("file_name") or image.get("coco_url") or key))
        is_unknown = not image and "images" in document
        yield name, partial(_annotation, None if is_unknown else image, objects[key], used)


def _relative_path(name: str) -> str:
    """One that stays inside the output folder. A name that leads elsewhere loses its folders."""
    *folders, base = re.split(r"[/\\]", re.sub("[\0-\x1f\ud800-\udfff]", "_", name))
    leaves = folders[:1] == [""] or any(each == ".." or ":" in each for each in folders)
    return os.sep.join([each for each in folders if each.strip(".") and not leaves] + [base or "_"])


def _annotation(
    image: dict[str, Any] | None, objects: list[Any], used: Mapping[str, tuple[str, int]]
) -> Annotation:
    if image is None:
        raise ImageError("no image has the id that these annotations give")
    shapes = []
    for index, fields in enumerate(objects, 1):
        place = f"annotation {fields['id']}" if "id" in fields else f"its result {index}"
        if not fields.get("segmentation"):
            raise ImageError("{place} has no segmentation, and a box is no outline", place=place)
        if not (category := used.get(str(fields.get("category_id")))):
            raise ImageError("{place} has no whole number as its category_id", place=place)
        shapes.append(Shape(place, *category, fields["segmentation"]))
    with reading("its size"):
        size = stated_size(image.get("height"), image.get("width"))
        # A result's run lengths state it too.
        if not size and shapes and isinstance(shapes[0].geometry, dict):
            size = stated_size(*shapes[0].geometry["size"])
    return Annotation("coco", shapes, _draw, size)


def _draw(segmentations: list[Any], canvas: Canvas) -> tuple[Cover, Rings]:
    from pycocotools import mask

    polygons, size = list(map(_polygons, segmentations)), [canvas.height, canvas.width]
    rings = Rings.of([[[flat.reshape(-1, 2)] for flat in own] for own in polygons], FARTHEST)
    bounds = []
    for runs, own in zip(segmentations, polygons, strict=True):
        if own:
            parts = mask.frPyObjects(own, *size)
            runs = mask.merge(parts) if len(parts) > 1 else parts[0]
        elif runs["size"] != size:
            raise ValueError(f"its size is {runs['size']}, and the image's {size}")
        elif isinstance(runs["counts"], list):
            # pycocotools does not check them.
            if sum(map(abs, runs["counts"])) != canvas.height * canvas.width:
                raise ValueError(_NOT_WHOLE)
            runs = mask.frPyObjects(runs, *size)
        text = runs["counts"] if isinstance(runs["counts"], bytes) else runs["counts"].encode()
        ends = np.empty(len(text), np.int64)
        if not (count := quickest(_expand, len(text))(text, canvas.height * canvas.width, ends)):
            raise ValueError(_NOT_WHOLE)
        bounds.append(ends[: count - count % 2])
    return Cover.of_bounds(bounds, canvas.height, canvas.width, True), rings


def _polygons(segmentation: Any) -> list[Array]:
    """Each one's x and y by turns. Run lengths have none."""
    if isinstance(segmentation, dict):
        return []
    if isinstance(segmentation[0], float | int):
        segmentation = [segmentation]
    # A polygon of two points encloses nothing, and pycocotools would take it for a box.
    flat = [np.asarray(each, float) for each in segmentation if len(each) > 4]
    if not flat or any(len(each) % 2 for each in flat):
        raise ValueError("a polygon is an x and a y for each of three points or more")
    return flat


def _expand(text: bytes, pixels: int, ends: Array) -> int:
    """Where compressed runs end. Returns how many there are, or 0 unless they fill the image.

    pycocotools only turns them into whole images. A letter from "0" on holds five bits of a signed
    number, and a sixth if more follows. The fourth number on is the change from two runs before.
    """
    count = number = shift = end = last = last_but_one = 0
    for letter in text:
        code = letter - ord("0")
        number, shift = number + ((code & 31) << shift), shift + 5
        if code < 32:
            number -= (1 << shift) if code >= 16 else 0
            last_but_one, last = last, number + (last_but_one if count > 2 else 0)
            if not 0 <= last <= pixels - end:
                return 0
            ends[count] = end = end + last
            count, number, shift = count + 1, 0, 0
    return count if end == pixels else 0


def part(
    exact: Rings, simpler: Rings, labels: Sequence[int | str], areas: Sequence[int], canvas: Canvas
) -> dict[str, Any]:
    """What `joined` needs of one image. A label may be a colour, as "#rrggbb"."""
    firsts = exact.starts[np.searchsorted(exact.owners, np.arange(len(areas)))]
    low, high = (each.reduceat(exact.vertices, firsts) for each in (np.minimum, np.maximum))
    polygons = zip(exact.polygons(len(areas)), simpler.polygons(len(areas)), strict=True)
    # As text, which `joined` need not parse.
    objects = [
        to_json({"area": area, "bbox": box, "segmentation": _segmentation(*each, canvas)}).decode()
        for area, box, each in zip(areas, np.hstack([low, high - low]), polygons, strict=True)
    ]
    return {"height": canvas.height, "width": canvas.width, "labels": labels, "objects": objects}


def joined(parts: Sequence[tuple[str, str]]) -> Iterator[bytes]:
    """A document without its closing brace, from each image's name and the path of its `part`."""
    listed, categories, count = [], {}, 0
    yield b'{"info":{},"licenses":[],"annotations":['
    for image, (name, path) in enumerate(parts, 1):
        fields = json.loads(Path(path).read_bytes())
        size = {side: fields[side] for side in ("height", "width")}
        listed.append({"id": image, "file_name": name.replace(os.sep, "/"), **size})
        for label, text in zip(fields["labels"], fields["objects"], strict=True):
            category = int(label[1:], 16) if isinstance(label, str) else label
            categories[category], count = str(label), count + 1
            ids = f'"id":{count},"image_id":{image},"category_id":{category},"iscrowd":0'
            yield f"{',' if count > 1 else ''}\n{{{ids},{text[1:]}".encode()
    named = [{"id": number, "name": categories[number]} for number in sorted(categories)]
    yield f'],\n"images":{json.dumps(listed)},\n"categories":{json.dumps(named)}'.encode()


def _segmentation(exact: list[Any], simpler: list[Any], canvas: Canvas) -> Any:
    """One object's polygons, or its run lengths if it has a hole, which a polygon cannot hold."""
    if all(len(polygon) == 1 for polygon in exact):
        return [rim[:-1].reshape(-1) for (rim,) in simpler]
    from pycocotools import mask

    rings, size = Rings.of([exact]), [canvas.height, canvas.width]
    cover = Cover.inside(
        rings._replace(vertices=rings.vertices[:, ::-1]), canvas.width, canvas.height
    )
    bounds = np.stack([cover.starts, cover.ends], axis=1).reshape(-1)
    counts = np.trim_zeros(np.diff(bounds, prepend=0, append=size[0] * size[1]), "b")
    packed = mask.frPyObjects({"size": size, "counts": counts}, *size)
    return {"size": size, "counts": packed["counts"].decode()}
