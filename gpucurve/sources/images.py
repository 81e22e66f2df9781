"""What all sources of 2-D images share: opening a file within the limits, and its pixel size."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal, TypeAlias

from gpucurve.batch.items import Entry
from gpucurve.batch.job import Context, Given, Size, Source
from gpucurve.core.errors import Failure, RunError
from gpucurve.formats.geometry import Geometry
from gpucurve.formats.opening import DEFAULT_MAX_PIXELS, ImageFile, open_image, require_one_image
from gpucurve.reading.options import ReadingOptions

# A size for each axis, or the file's own.
Spacing: TypeAlias = tuple[float, ...] | Literal["file"] | None
# Decoding takes about this many times a file's pixel bytes, and this much for each row.
DECODING_FACTOR, ROW_BYTES = 3, 80


@dataclass(frozen=True)
class ImageSource(Source[Given]):
    options: ReadingOptions
    max_pixels: int = DEFAULT_MAX_PIXELS
    spacing: Spacing = None

    def size_of(self, path: str) -> Size:
        with open_image(path) as file:
            require_one_image(file, self.max_pixels)
            return Size(file.width, file.height, file.decoded_bytes)

    @contextmanager
    def opened(self, entry: Entry, context: Context) -> Iterator[ImageFile]:
        """The entry's file, with its share of the memory budget."""
        with open_image(entry.location, context.use_numba) as file:
            entry.width, entry.height = file.width, file.height
            require_one_image(file, self.max_pixels)
            if context.sink:
                entry.digest = file.digest()
            # Each row takes whole words, which a narrow image does not fill.
            working = context.working_bytes * file.width * file.height + ROW_BYTES * file.height
            with context.budget.hold(DECODING_FACTOR * file.decoded_bytes + working):
                yield file

    def geometry_of(self, path: str) -> Geometry | None:
        if self.spacing == "file":
            from gpucurve.formats.calibration import spacing_of

            return spacing_of(path)
        return None if self.spacing is None else Geometry(self.spacing)


@contextmanager
def failing(entry: Entry) -> Iterator[None]:
    """Whatever is wrong with one file, the others go on."""
    try:
        yield
    except RunError:
        raise
    except Exception as error:
        entry.failure = Failure.of(error)


def is_resumed(entry: Entry, context: Context) -> bool:
    return context.sink is not None and context.sink.resumes(entry, context.base)
