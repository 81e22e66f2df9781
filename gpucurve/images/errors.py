"""Why a file cannot be read, in words for its row."""

from collections.abc import Iterator
from contextlib import contextmanager


class ImageError(ValueError):
    """A file that cannot be read as a mask. The text gives the cause and the way out."""


def damaged(detail: object) -> ImageError:
    return ImageError(f"the file is damaged ({detail})")


def describe(error: Exception) -> str:
    """One line for a row's `error`. The row already names the file."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    if isinstance(error, MemoryError):
        return "not enough memory"
    text = " ".join(str(error).split())
    return text if isinstance(error, ImageError) else f"{type(error).__name__}: {text}"


@contextmanager
def library_errors() -> Iterator[None]:
    """Decoders raise errors of every kind on bad bytes."""
    try:
        yield
    except Exception as error:
        from_system = isinstance(error, OSError) and error.errno is not None
        if from_system or isinstance(error, ImageError | MemoryError):
            raise
        raise damaged(error) from error
