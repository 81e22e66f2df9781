"""YOLO's text: a line for each object, with its class and its vertices as shares of the image."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.errors import ImageError
from gpucurve.formats.polygons.shapes import (
    Annotation,
    Canvas,
    Shape,
    reading,
    to_json,
    whole_number,
)
from gpucurve.operations.polygons.rasterize import Cover
from gpucurve.operations.polygons.rings import Rings


def annotation(data: bytes) -> Annotation:
    with reading("the file"):
        lines = [line.split() for line in data.decode("utf-8-sig").splitlines()]
    # Predictions may end each line with a confidence.
    have_scores = all(len(words) % 2 == 0 for words in lines)
    shapes = []
    for index, words in enumerate(lines, 1):
        if words:
            with reading(place := f"line {index}"):
                shapes.append(_shape(place, words[:-1] if have_scores else words))
    return Annotation("yolo", shapes, _draw)


def _shape(place: str, words: list[str]) -> Shape:
    number, shares = whole_number(words[0]), np.array(words[1:], float)
    if len(shares) == 4:
        raise ImageError("{place} is a box, not a polygon", "export for segmentation", place=place)
    if number < 0 or len(shares) < 6 or len(shares) % 2:
        raise ValueError("a line is a class from 0, and an x and a y for three points or more")
    # Points may lie a little outside. Pixels, and the 2 that marks a keypoint, lie farther.
    if not abs(shares - 0.5).max() < 1.5:
        raise ValueError("its coordinates are not shares of the image, from 0 to 1")
    return Shape(place, str(number), number + 1, shares.reshape(-1, 2))


def _draw(shapes: list[Array], canvas: Canvas) -> tuple[Cover, Rings]:
    rings = Rings.of([[[shares]] for shares in shapes])
    rings = rings._replace(vertices=rings.vertices * (canvas.width, canvas.height))
    return Cover.inside(rings, canvas.height, canvas.width), rings


def encode(rings: Rings, labels: Sequence[int | str], canvas: Canvas) -> bytes:
    """One ring for each object, whose class is its label less 1."""
    size, lines = (canvas.width, canvas.height), []
    # Six places are usual. A long image needs more to keep within a hundredth of a pixel.
    shares = (rings.vertices / size).round(max(6, len(str(max(size))) + 2))
    for (start, stop), label in zip(pairwise(rings.starts), labels, strict=True):
        if isinstance(label, str) or label < 1:
            raise ImageError("YOLO has no class for the label {label}", "see --to", label=label)
        numbers = to_json(shares[start : stop - 1].ravel())[1:-1].replace(b",", b" ")
        lines.append(b"%d %b\n" % (label - 1, numbers))
    return b"".join(lines)
