"""Options that several commands share."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import wraps
from typing import Any, TypeAlias

import click

from gpucurve.batch.rows import FORMATS, printable
from gpucurve.formats.opening import DEFAULT_MAX_PIXELS
from gpucurve.reading.options import FOREGROUNDS, Reading

Command: TypeAlias = Callable[..., Any]
Decorator: TypeAlias = Callable[[Command], Command]


@dataclass(frozen=True)
class Common:
    device: str
    workers: int | None
    format_name: str | None
    quiet: bool
    overwrite: bool
    foreground: str
    threshold: float | None
    label: float | str | None
    max_pixels: int
    memory: int | None = None
    cluster: str | None = None
    report_file: str | None = None
    per_label: bool = False

    def request(self, **reading: Any) -> dict[str, Any]:
        """The arguments that every kind of `Request` takes."""
        with usage_errors():
            chosen = Reading(self.foreground, self.threshold, self.label, **reading)
            if self.per_label and not chosen.automatic:
                raise ValueError("per_label cannot go with foreground, threshold or label")
        return {"reading": chosen, "max_pixels": self.max_pixels, "per_label": self.per_label}


_KEYWORDS = re.compile(
    r"\b(?:the )?(method|conn|steps|max_hole|close_gaps|walls|per_label|label|threshold|foreground"
    r"|runs|seed|formula)\b(?=[ ,]|$)"
)


@contextmanager
def usage_errors() -> Iterator[None]:
    """The library names its keywords, which here are options."""
    try:
        yield
    except ValueError as error:
        text = _KEYWORDS.sub(lambda match: "--" + match[1].replace("_", "-"), str(error))
        raise click.UsageError(text) from error


def _parse_label(ctx: click.Context, option: click.Parameter, text: str | None) -> Any:
    if text is None or text.startswith("#"):
        return text
    try:
        return int(text) if text.lstrip("-").isdigit() else float(text)
    except ValueError as error:
        raise click.BadParameter("must be a number, or a colour as '#rrggbb'") from error


def require_present(ctx: click.Context, argument: click.Parameter, value: Any) -> Any:
    """A dangling link or a file without permission is present, and gets an error row."""
    for path in [value] if isinstance(value, str) else value:
        if not os.path.lexists(path):
            raise click.UsageError(f"{printable(path)} does not exist")
    return value


paths = click.argument(
    "paths",
    nargs=-1,
    required=True,
    metavar="PATH...",
    type=click.Path(readable=False),
    callback=require_present,
)
conn = click.option(
    "--conn",
    type=click.Choice([4, 8]),
    default=8,
    help="The foreground's connectivity. The background has the other.",
)
format_name = click.option(
    "--format",
    "format_name",
    type=click.Choice(FORMATS),
    help="[default: table on a terminal, else csv]",
)
quiet = click.option("-q", "--quiet", is_flag=True, help="No progress bar and no summary.")
overwrite = click.option(
    "--overwrite", is_flag=True, help="Replace images that gpucurve did not write. Never an input."
)
report_file = click.option(
    "-o",
    "--output",
    "report_file",
    type=click.Path(dir_okay=False, readable=False),
    help="Write the rows to this file.",
)
per_label = click.option(
    "--per-label",
    is_flag=True,
    help="Treat each non-zero value, palette index or colour on its own.",
)
_EVERYWHERE = (
    click.option(
        "--foreground", type=click.Choice(FOREGROUNDS), default="auto", help="Which pixels are on."
    ),
    click.option(
        "--threshold",
        type=float,
        metavar="T",
        help="On is above T in the file's own units, or with --foreground dark at or below it.",
    ),
    click.option(
        "--label",
        metavar="V",
        callback=_parse_label,
        help="On is this value, palette index or '#rrggbb'.",
    ),
    click.option(
        "--max-pixels",
        type=click.IntRange(1),
        metavar="N",
        default=DEFAULT_MAX_PIXELS,
        help="Refuse larger images.",
    ),
    click.option(
        "--device",
        type=click.Choice(["auto", "cuda", "cpu"]),
        default="auto",
        help="auto takes a GPU that works and repays starting it.",
    ),
    click.option(
        "--workers", type=click.IntRange(1), metavar="N", help="[default: the usable cores]"
    ),
    format_name,
    overwrite,
    quiet,
)
_IN_BATCHES = (
    click.option(
        "--memory",
        type=click.IntRange(1),
        metavar="MIB",
        help="Large images take turns to stay within this. [default: half of RAM, up to 4096]",
    ),
    click.option(
        "--cluster",
        metavar="ADDRESS",
        help="Run on this Dask scheduler: an address or a scheduler file.",
    ),
)


def reads_images(batches: bool = True) -> Decorator:
    """Add the shared options, and pass them to the command as `common`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def gathering(**options: Any) -> Any:
            names = [each.name for each in fields(Common) if each.name in options]
            return command(Common(**{name: options.pop(name) for name in names}), **options)

        decorated: Command = gathering
        for option in reversed(_EVERYWHERE + _IN_BATCHES * batches):
            decorated = option(decorated)
        return decorated

    return decorate
