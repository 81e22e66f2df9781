"""What the formats of annotations share."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import orjson

from gpucurve.core.arrays import Array
from gpucurve.core.errors import ImageError
from gpucurve.formats.volume import Layout
from gpucurve.operations.polygons.rasterize import Cover
from gpucurve.operations.polygons.rings import Rings

# pycocotools and Pillow walk along each edge, however far from the image it leads.
FARTHEST = 10**6
# Any field of a file may be missing, or of the wrong type.
DAMAGE = (ValueError, TypeError, LookupError, AttributeError, OverflowError, OSError)


class Canvas(NamedTuple):
    """The image that shapes lie on. A GeoTIFF gives the last two."""

    height: int
    width: int
    # A 2×3 matrix from (x, y, 1) in pixels to map coordinates, and the code of their system.
    to_map: Array | None = None
    epsg: int | None = None

    @classmethod
    def of(cls, height: int, width: int, layout: Layout) -> "Canvas":
        return cls(height, width, *(layout.header.georeference() if layout.header else ()))


class Shape(NamedTuple):
    # For messages, such as "line 3".
    place: str
    # Of its class, which is named after its number if it has no name.
    name: str
    # The value in a label map, where the format gives one.
    number: int | None
    # As the file has it.
    geometry: Any
    # Shapes of one class and group are one instance.
    group: Hashable = None


class Annotation(NamedTuple):
    """The shapes of one image."""

    format: str
    shapes: list[Shape]
    # From geometries to their pixels, and to their rings in the pixels' coordinates.
    draw: Callable[[list[Any], Canvas], tuple[Cover, Rings]]
    # The height and width, if the file states them.
    size: tuple[int, int] | None = None
    # The code of the coordinates' system, if the file declares one.
    epsg: int | None = None

    def drawn(self, canvas: Canvas) -> tuple[Cover, Rings]:
        """All at once, which is quick. Only to find a damaged shape is each drawn alone."""
        try:
            return self.draw([shape.geometry for shape in self.shapes], canvas)
        except DAMAGE:
            for shape in self.shapes:
                with reading(shape.place):
                    self.draw([shape.geometry], canvas)
            raise


def to_json(value: Any) -> bytes:
    """orjson writes arrays ten times as fast as Python's own encoder writes lists."""
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


@contextmanager
def reading(place: str) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        if isinstance(error, ImageError):
            raise
        detail = f"it has no {error}" if isinstance(error, KeyError) else error
        raise ImageError("{place} is damaged ({detail})", place=place, detail=detail) from error


def whole_number(value: Any) -> int:
    """Converters write 3 as 3.0 or "3"."""
    if isinstance(value, bool) or not float(value).is_integer() or abs(float(value)) >= 2**63:
        raise ValueError(f"{value!r} is not a whole number")
    return value if isinstance(value, int) else int(float(value))


def stated_size(height: Any, width: Any) -> tuple[int, int] | None:
    size = whole_number(height or 0), whole_number(width or 0)
    return size if min(size) > 0 else None
