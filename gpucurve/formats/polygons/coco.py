"""COCO's annotations and results. Run lengths go down each column in turn."""

import json
import os
import re
from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.compiling import quickest
from gpucurve.core.errors import ImageError
from gpucurve.formats.polygons.canvas import Canvas
from gpucurve.formats.polygons.shapes import (
    FARTHEST,
    Annotation,
    Drawn,
    Shape,
    drawn_by,
    reading,
    stated_size,
    to_json,
    whole_number,
)
from gpucurve.operations.polygons.rasterize import Cover, as_ring
from gpucurve.operations.polygons.rings import Rings


def compact(fields: dict[str, Any]) -> dict[str, Any]:
    """For each object of a JSON file as it is parsed. Lists take four times the memory."""
    if "image_id" not in fields:
        return fields
    with suppress(KeyError, TypeError, OverflowError):
        if isinstance(fields["segmentation"], list):
            fields["segmentation"] = [array("d", each) for each in fields["segmentation"]]
    fields.pop("bbox", None)
    return fields


def images(
    document: dict[str, Any], files: Sequence[str]
) -> Iterator[tuple[str, Annotation | ImageError]]:
    """Each image's relative path, and its shapes. Results list none, so `files` may name them."""
    objects = defaultdict(list)
    with reading("the file"):
        for fields in document.get("annotations", ()):
            objects[str(fields.get("image_id"))].append(fields)
        names = {str(each["id"]): str(each["name"]) for each in document.get("categories") or ()}
        listed = [(str(each["id"]), each) for each in document.get("images", ())]
    for file in () if listed else files:
        stem = Path(file).stem
        number = re.search("[0-9]+$", stem)
        key = str(int(number[0])) if number and stem not in objects else stem
        listed.append((key, {"file_name": file}))
    known = dict(listed)
    listed += [(key, {}) for key in objects if key not in known]
    for key, image in listed:
        name = _relative_path(str(image.get("file_name") or image.get("coco_url") or key))
        try:
            if not image and "images" in document:
                raise ImageError("no image has the id that these annotations give")
            yield name, _annotation(image, objects[key], names)
        except ImageError as error:
            yield name, error


def _relative_path(name: str) -> str:
    """One that stays inside the output folder. A name that leads elsewhere loses its folders."""
    *folders, base = re.split(r"[/\\]", re.sub("[\0-\x1f\ud800-\udfff]", "_", name))
    leaves = folders[:1] == [""] or any(each == ".." or ":" in each for each in folders)
    return os.sep.join([each for each in folders if each.strip(".") and not leaves] + [base or "_"])


def _annotation(
    image: dict[str, Any], objects: list[dict[str, Any]], names: Mapping[str, str]
) -> Annotation:
    shapes = []
    for index, fields in enumerate(objects, 1):
        place = f"annotation {fields['id']}" if "id" in fields else f"its result {index}"
        if not fields.get("segmentation"):
            raise ImageError("{place} has no segmentation, and a box is no outline", place=place)
        with reading(place):
            number = whole_number(fields["category_id"])
            name = names.get(str(number), str(number))
            shapes.append(Shape(place, name, number, fields["segmentation"]))
    with reading("its size"):
        size = stated_size(image.get("height"), image.get("width"))
        # A result's run lengths state it too.
        if not size and shapes and isinstance(shapes[0].geometry, dict):
            size = stated_size(*shapes[0].geometry["size"])
    return Annotation("coco", shapes, partial(drawn_by, _draw, True), size)


def _draw(segmentation: Any, canvas: Canvas) -> Drawn:
    from pycocotools import mask

    size = [canvas.height, canvas.width]
    if isinstance(segmentation, dict):
        if segmentation["size"] != size:
            raise ValueError(f"its size is {segmentation['size']}, and the image's {size}")
        return _bounds(segmentation["counts"], canvas), []
    if isinstance(segmentation[0], float | int):
        segmentation = [segmentation]
    # A polygon of two points encloses nothing, and pycocotools would take it for a box.
    flat = [each for each in segmentation if len(each) > 4]
    if not flat or any(len(each) % 2 for each in flat):
        raise ValueError("a polygon is an x and a y for each of three points or more")
    rings = [as_ring(np.asarray(each).reshape(-1, 2), FARTHEST) for each in flat]
    parts = mask.frPyObjects(flat, *size)
    merged = mask.merge(parts) if len(parts) > 1 else parts[0]
    return _bounds(merged["counts"], canvas), [[ring] for ring in rings]


def _bounds(counts: bytes | str | list[int], canvas: Canvas) -> Array:
    if isinstance(counts, bytes | str):
        text = counts.encode() if isinstance(counts, str) else counts
        lengths = np.empty(len(text), np.int64)
        lengths = lengths[: quickest(_expand, len(text))(text, lengths)]
    else:
        lengths = np.array(counts, np.int64).ravel()
    bounds = lengths.cumsum()
    is_whole = len(bounds) and bounds[-1] == canvas.height * canvas.width
    # Taken as unsigned, a negative length is too long.
    if not is_whole or lengths.view(np.uint64).max() > bounds[-1]:
        raise ValueError("its run lengths do not add up to the image")
    return bounds[: len(bounds) // 2 * 2]


def _expand(text: bytes, lengths: Array) -> int:
    """Compressed run lengths, which pycocotools only turns into whole images. Returns how many.

    A letter from "0" on holds five bits of a signed number, and a sixth if more of it follows.
    From the fourth on, a number is the change from the last length but one.
    """
    count = number = shift = 0
    for letter in text:
        code = letter - ord("0")
        number, shift = number + ((code & 31) << shift), shift + 5
        if code < 32:
            number -= (1 << shift) if code >= 16 else 0
            lengths[count] = number + (lengths[count - 2] if count > 2 else 0)
            count, number, shift = count + 1, 0, 0
    return count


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
    cover = Cover.inside(rings._replace(vertices=rings.vertices[:, ::-1]), *size[::-1])
    bounds = np.stack([cover.starts, cover.ends], axis=1).reshape(-1)
    counts = np.trim_zeros(np.diff(bounds, prepend=0, append=size[0] * size[1]), "b")
    packed = mask.frPyObjects({"size": size, "counts": counts}, *size)
    return {"size": size, "counts": packed["counts"].decode()}
