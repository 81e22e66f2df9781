"""labelme's JSON, which its own export draws with Pillow."""

import base64
import io
import math
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from gpucurve.core.arrays import Array
from gpucurve.formats.polygons.shapes import (
    FARTHEST,
    Annotation,
    Canvas,
    Shape,
    reading,
    stated_size,
)
from gpucurve.operations.polygons.rasterize import Cover
from gpucurve.operations.polygons.rings import Rings

LINE_WIDTH, POINT_RADIUS = 10, 5


def annotation(document: dict[str, Any]) -> Annotation:
    shapes = []
    with reading("the file"):
        for index, fields in enumerate(document["shapes"], 1):
            with reading(place := f"shape {index}"):
                group = None if fields.get("group_id") is None else str(fields["group_id"])
                shapes.append(Shape(place, str(fields["label"]), None, fields, group))
        size = stated_size(document.get("imageHeight"), document.get("imageWidth"))
        if not size and document.get("imageData"):
            size = _embedded(document["imageData"]).size[::-1]
    return Annotation("labelme", shapes, _draw, size)


def _embedded(text: str) -> Image.Image:
    return Image.open(io.BytesIO(base64.b64decode(text)), formats=("PNG", "JPEG", "TIFF"))


def _draw(shapes: list[dict[str, Any]], canvas: Canvas) -> tuple[Cover, Rings]:
    bounds = [_bounds(fields, canvas) for fields in shapes]
    rings = [[[each["points"]]] if _kind(each) == "polygon" else [] for each in shapes]
    return Cover.of_bounds(bounds, canvas.height, canvas.width, False), Rings.of(rings)


def _kind(fields: dict[str, Any]) -> Any:
    return fields.get("shape_type") or "polygon"


def _bounds(fields: dict[str, Any], canvas: Canvas) -> Array:
    image = Image.new("L", (canvas.width, canvas.height))
    pen, kind = ImageDraw.Draw(image), _kind(fields)
    ring = Rings.of([[[fields["points"]]]], FARTHEST).vertices[:-1]
    points, (x, y) = [(x, y) for x, y in ring.tolist()], ring[0]
    match kind, len(points):
        case "polygon" | "oriented_rectangle", count if count > 2:
            pen.polygon(points, fill=1, outline=1)
        # Some of labelme's forks store all four corners.
        case "rectangle", 2 | 4:
            pen.rectangle([*ring.min(axis=0), *ring.max(axis=0)], fill=1, outline=1)
        case ("circle", 2) | ("point", 1):
            radius = math.dist(*points) if kind == "circle" else POINT_RADIUS
            pen.ellipse([x - radius, y - radius, x + radius, y + radius], fill=1, outline=1)
        case "line" | "linestrip", _:
            pen.line(points, fill=1, width=LINE_WIDTH, joint="curve")
        case "mask", 2:
            patch = np.asarray(_embedded(fields["mask"])) != 0
            if (ring % 1 == 0).all():
                patch = patch[: int(ring[1, 1] - y) + 1, : int(ring[1, 0] - x) + 1]
            image.paste(Image.fromarray(patch), (round(x), round(y)))
        case _, count:
            raise ValueError(f"labelme draws no {kind!r} of {count} points")
    # Only the shape's own rows are searched.
    _, top, _, bottom = image.getbbox() or (0, 0, 0, 1)
    is_on = np.asarray(image.crop((0, top, canvas.width, bottom))).reshape(-1) != 0
    return np.flatnonzero(np.diff(is_on, prepend=False, append=False)) + top * canvas.width
