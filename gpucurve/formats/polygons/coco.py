"""COCO's annotations and results. Run lengths go down each column in turn."""

from array import array
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.errors import ImageError
from gpucurve.formats.polygons.shapes import (
    Annotation,
    Canvas,
    Shape,
    cover_of,
    each_geometry,
    reading,
    stated_size,
    whole_number,
)
from gpucurve.operations.polygons.rasterize import Cover, as_ring
from gpucurve.operations.polygons.rings import Polygon, Rings

# pycocotools walks each edge in fifths of a pixel, however far it leads.
FARTHEST = 10**6


def compact(fields: dict[str, Any]) -> dict[str, Any]:
    """For each object of a JSON file as it is parsed. Lists take four times the memory."""
    if "image_id" not in fields:
        return fields
    with suppress(KeyError, TypeError, OverflowError):
        if isinstance(fields["segmentation"], list):
            fields["segmentation"] = [array("d", each) for each in fields["segmentation"]]
    fields.pop("bbox", None)
    return fields


def annotation(
    image: dict[str, Any], objects: list[dict[str, Any]], names: Mapping[str, str]
) -> Annotation:
    """`names` are the categories', by their ids."""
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
        sizes = [each.geometry["size"] for each in shapes if isinstance(each.geometry, dict)]
        size = stated_size(image.get("height"), image.get("width"))
        return Annotation(
            "coco", shapes, _draw, size or (stated_size(*sizes[0]) if sizes else None)
        )


def _draw(shapes: list[Shape], canvas: Canvas) -> tuple[Cover, Rings]:
    from pycocotools import mask

    size = [canvas.height, canvas.width]

    def trace(segmentation: Any) -> tuple[Array, list[Polygon]]:
        if isinstance(segmentation, dict):
            if segmentation["size"] != size:
                raise ValueError(f"its size is {segmentation['size']}, and the image's {size}")
            return _bounds(segmentation["counts"], canvas), []
        # COCO's own files have a few polygons of two points, which enclose nothing.
        flat = [each for each in segmentation if len(each) > 4]
        if not flat or any(len(each) % 2 for each in flat):
            raise ValueError("a polygon is an x and a y for each of three points or more")
        rings = [as_ring(np.reshape(each, (-1, 2)), FARTHEST) for each in flat]
        merged = mask.merge(mask.frPyObjects(flat, *size))
        return _bounds(merged["counts"].decode(), canvas), [[ring] for ring in rings]

    traced = each_geometry(shapes, trace)
    bounds, polygons = [each[0] for each in traced], [each[1] for each in traced]
    return cover_of(bounds, canvas, "F"), Rings.of(polygons)


def _bounds(counts: str | list[int], canvas: Canvas) -> Array:
    lengths = _expanded(counts) if isinstance(counts, str) else np.array(counts, np.int64)
    bounds = lengths.cumsum()
    if not len(bounds) or lengths.min() < 0 or bounds[-1] != canvas.height * canvas.width:
        raise ValueError("its run lengths do not add up to the image")
    return bounds[: len(bounds) // 2 * 2]


def _expanded(text: str) -> Array:
    """Compressed run lengths, which pycocotools only turns into whole images, unchecked.

    A letter from "0" on holds five bits of a signed number, and a sixth if more of it follows.
    From the fourth on, a number is the change from the last length but one.
    """
    codes = np.frombuffer(text.encode("ascii"), np.uint8).astype(np.int64) - ord("0")
    is_last = codes < 32
    firsts = np.flatnonzero(np.concatenate([[True], is_last[:-1]]))
    places = np.arange(len(codes)) - firsts[is_last.cumsum() - is_last]
    digits = (codes & 31) - 32 * (is_last & (codes >= 16))
    lengths: Array = np.add.reduceat(digits << 5 * places, firsts)
    lengths[1::2], lengths[2::2] = lengths[1::2].cumsum(), lengths[2::2].cumsum()
    return lengths


def segmentation_of(exact: list[Any], simpler: list[Any], canvas: Canvas) -> Any:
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
