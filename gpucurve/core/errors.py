"""Errors that keep their cause and their way out as fields, so that no one parses their text."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from string import Formatter
from typing import Any, NamedTuple


class ImageError(ValueError):
    """A file that cannot be read or written as asked. The text gives the cause and the way out.

    Attributes
    ----------
    cause
        What is wrong, such as "has 3 pages".
    remedy
        What to do about it, or "".
    option
        The command's option that settles it, such as "--threshold", or "".
    kind
        The cause without the `particulars` of one file, such as "has {count} pages". Those are
        given as keywords, and fill its braces.
    size
        The image's (width, height), if that was known by then.

    >>> str(ImageError("has {count} pages", "save each as a file", count=3))
    'has 3 pages; save each as a file'
    """

    size: tuple[int, int] | None = None

    def __init__(self, kind: str, remedy: str = "", option: str = "", **particulars: object):
        super().__init__(kind)
        self.kind, self.remedy, self.option = kind, remedy, option
        self.cause = kind.format(**particulars) if particulars else kind

    def __str__(self) -> str:
        return f"{self.cause}; {self.remedy}" if self.remedy else self.cause

    def spell_as_keywords(self) -> None:
        """For the caller of a function: `--foreground dark` becomes `foreground='dark'`."""
        self.cause, self.remedy = (
            _FLAG.sub(_as_keyword, each) for each in (self.cause, self.remedy)
        )


# A flag, perhaps with a number, a colour or a choice.
_FLAG = re.compile(
    r"(?<!\S)--([a-z0-9-]+)(?: ([\d.]+\b|'#\w+'|(?:light|dark|alpha|nonzero|none)\b))?"
)
# What a function does in place of a flag that is no keyword of it.
_IN_PLACE_OF = {"3d": "it to read_volume", "merge-labels": "foreground='nonzero'"}


def _as_keyword(match: re.Match[str]) -> str:
    flag, value = match.groups()
    keyword = _IN_PLACE_OF.get(flag, flag.replace("-", "_"))
    if value is None:
        return keyword
    return f"{keyword}={value!r}" if value.isalpha() else f"{keyword}={value}"


class OptionError(ValueError):
    """Options that are wrong, or do not go together.

    The template names each option in braces, so that it can be spelt as a function's keyword or as
    a command's flag. Names in braces that are given as `values` are replaced by those.

    >>> error = OptionError("{max_hole} cannot be {value}", value=-1)
    >>> str(error), error.with_flags()
    ('max_hole cannot be -1', '--max-hole cannot be -1')
    """

    def __init__(self, template: str, **values: Any) -> None:
        super().__init__(template)
        self.template, self.values = template, values
        names = (name for _, name, _, _ in Formatter().parse(template))
        self.options = [name for name in names if name and name not in values]

    def __str__(self) -> str:
        return self._spelt(lambda keyword: keyword)

    def with_flags(self) -> str:
        return self._spelt(lambda keyword: "--" + keyword.replace("_", "-"))

    def _spelt(self, spell: Callable[[str], str]) -> str:
        return self.template.format(**{name: spell(name) for name in self.options}, **self.values)


class RunError(RuntimeError):
    """What ends a run, as it is not one file's fault: a failed device or cluster, or no inputs."""


class Failure(NamedTuple):
    """Why one file failed, for its row. The row already names the file."""

    cause: str
    # The same for all files that fail for one reason, so that the summary can count them.
    kind: str
    remedy: str = ""
    option: str = ""

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        if isinstance(error, ImageError):
            return cls(" ".join(error.cause.split()), error.kind, error.remedy, error.option)
        cause = describe(error)
        return cls(cause, cause if isinstance(error, OSError) else type(error).__name__)

    @property
    def text(self) -> str:
        return f"{self.cause}; {self.remedy}" if self.remedy else self.cause


def damaged(detail: object) -> ImageError:
    return ImageError("the file is damaged ({detail})", detail=detail)


def describe(error: Exception) -> str:
    """One line for a row's `error`."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    if isinstance(error, MemoryError):
        return "not enough memory"
    text = " ".join(str(error).split())
    if isinstance(error, ImageError):
        return text
    return f"{type(error).__name__}: {text}"


@contextmanager
def library_errors(cause: str = "its header cannot be read") -> Iterator[None]:
    """Decoders raise errors of every kind on bad bytes, in words that only their authors know."""
    try:
        yield
    except Exception as error:
        from_system = isinstance(error, OSError) and error.errno is not None
        if from_system or isinstance(error, ImageError | MemoryError):
            raise
        raise damaged("cut short" if isinstance(error, EOFError) else cause) from error
