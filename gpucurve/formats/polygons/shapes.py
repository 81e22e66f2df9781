"""What the formats of annotations share."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.errors import ImageError
from gpucurve.formats.polygons.canvas import Canvas
from gpucurve.operations.polygons.rasterize import Cover
from gpucurve.operations.polygons.rings import Polygon, Rings

Made = TypeVar("Made")
# Of one shape: the positions at which its stretches start and end by turns, and its polygons.
Drawn: TypeAlias = tuple[Array, list[Polygon]]
# pycocotools and Pillow walk along each edge, however far from the image it leads.
FARTHEST = 10**6


class Shape(NamedTuple):
    # For messages, such as "line 3".
    place: str
    # Of its class. The number is the value in a label map, where the format gives one. A class
    # that has only a number has that of the file as its name.
    name: str
    number: int | None
    # As the file has it.
    geometry: Any
    # Shapes of one class and group are one instance.
    group: Hashable = None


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

    @property
    def classes(self) -> set[tuple[str, int | None]]:
        return {(shape.name, shape.number) for shape in self.shapes}


def to_json(value: Any) -> bytes:
    """orjson writes arrays ten times as fast as Python's own encoder writes lists."""
    import orjson

    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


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


def drawn_by(
    draw: Callable[[Any, Canvas], Drawn], by_columns: bool, shapes: list[Shape], canvas: Canvas
) -> tuple[Cover, Rings]:
    """For a format whose own library draws each shape."""
    drawn = each_geometry(shapes, lambda geometry: draw(geometry, canvas))
    owners = np.repeat(np.arange(len(drawn)), [len(bounds) // 2 for bounds, _ in drawn])
    bounds = np.concatenate([np.empty(0, np.int64), *(bounds for bounds, _ in drawn)])
    cover = Cover(canvas.height, canvas.width, owners, bounds[::2], bounds[1::2], by_columns)
    return cover, Rings.of([polygons for _, polygons in drawn])
