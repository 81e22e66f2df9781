"""What the formats of annotations share."""

import json
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.errors import ImageError, damaged
from gpucurve.operations.polygons.rasterize import Cover
from gpucurve.operations.polygons.rings import Rings

Made = TypeVar("Made")


class Shape(NamedTuple):
    # For messages, such as "line 3".
    place: str
    # Of its class. The number is the value in a label map, where the format gives one.
    name: str
    number: int | None
    # As the file has it.
    geometry: Any
    # Shapes of one class and group are one instance.
    group: Hashable = None


class Canvas(NamedTuple):
    height: int
    width: int
    # A 2×3 matrix from (x, y, 1) in pixels to map coordinates.
    to_map: Array | None = None


class Annotation(NamedTuple):
    """The shapes of one image."""

    format: str
    shapes: list[Shape]
    # Gives their pixels, and their rings in the pixels' coordinates.
    draw: Callable[[list[Shape], Canvas], tuple[Cover, Rings]]
    # The height and width, if the file states them.
    size: tuple[int, int] | None = None
    # Points and lines, which enclose nothing and are not among the shapes.
    left_out: int = 0


def load_json(path: str, object_hook: Callable[[dict[str, Any]], Any]) -> Any:
    with open(path, "rb") as file:
        try:
            return json.loads(file.read(), object_hook=object_hook)
        except (ValueError, RecursionError) as error:
            raise damaged(error) from error


@contextmanager
def reading(place: str) -> Iterator[None]:
    """Any field of a file may be missing, or of the wrong type."""
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, OSError) as error:
        if isinstance(error, ImageError):
            raise
        detail = f"it has no {error}" if isinstance(error, KeyError) else error
        raise ImageError("{place} is damaged ({detail})", place=place, detail=detail) from error


def each_geometry(shapes: Sequence[Shape], make: Callable[[Any], Made]) -> list[Made]:
    made = []
    for shape in shapes:
        with reading(shape.place):
            made.append(make(shape.geometry))
    return made


def whole_number(value: Any) -> int:
    """Converters write 3 as 3.0 or "3"."""
    if isinstance(value, bool) or not float(value).is_integer() or abs(float(value)) >= 2**63:
        raise ValueError(f"{value!r} is not a whole number")
    return value if isinstance(value, int) else int(float(value))


def stated_size(height: Any, width: Any) -> tuple[int, int] | None:
    size = whole_number(height or 0), whole_number(width or 0)
    return size if min(size) > 0 else None


def cover_of(bounds: Sequence[Array], canvas: Canvas, order: str = "C") -> Cover:
    """From each shape's positions, at which its stretches start and end by turns."""
    owners = np.repeat(np.arange(len(bounds)), [len(each) // 2 for each in bounds])
    joined = np.concatenate([np.empty(0, np.int64), *bounds])
    return Cover.of(canvas.height, canvas.width, owners, joined, order)
