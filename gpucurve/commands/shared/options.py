"""Options that several commands share."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from typing import Any, Literal, TypeAlias

import click

from gpucurve.batch.rows import FORMATS, printable
from gpucurve.core.errors import OptionError
from gpucurve.formats.geometry import UNKNOWN, Geometry, unit_named
from gpucurve.formats.opening import DEFAULT_MAX_PIXELS
from gpucurve.reading.options import FOREGROUNDS, ReadingOptions

Command: TypeAlias = Callable[..., Any]


@dataclass(frozen=True)
class Common:
    workers: int | None
    format_name: str | None
    quiet: bool
    overwrite: bool
    device: str = "cpu"
    max_pixels: int = DEFAULT_MAX_PIXELS
    memory: int | None = None
    cluster: str | None = None
    report_file: str | None = None
    foreground: str = "auto"
    threshold: float | Literal["otsu"] | None = None
    labels: tuple[float | str, ...] = ()
    ignore: tuple[float | str, ...] = ()
    tolerance: int | None = None
    within: str | None = None
    per_label: bool = False
    merge_labels: bool = False
    spacing: Geometry | Literal["file"] | None = None
    in_3d: bool = False
    channel: int | None = None
    time: int | None = None
    dataset: str | None = None
    ignore_geometry: bool = False

    def reading(self, **more: Any) -> ReadingOptions:
        if self.per_label and self.merge_labels:
            raise OptionError("{per_label} cannot go with {merge_labels}")
        names = ("foreground", "threshold", "labels", "ignore", "tolerance", "per_label")
        return ReadingOptions(**{name: getattr(self, name) for name in names} | more)


def _parse_value(text: str) -> float | str:
    if text.startswith("#"):
        return text
    try:
        return int(text) if text.lstrip("-").isdigit() else float(text)
    except ValueError as error:
        raise click.BadParameter("must be a number, or a colour as '#rrggbb'") from error


def _parse_labels(ctx: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> Any:
    return tuple(map(_parse_value, texts))


def _parse_ignore(ctx: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> Any:
    return tuple(text if text == "none" else _parse_value(text) for text in dict.fromkeys(texts))


def _parse_threshold(ctx: click.Context, option: click.Parameter, text: str | None) -> Any:
    if text in (None, "otsu"):
        return text
    try:
        return float(text)
    except ValueError as error:
        raise click.BadParameter("must be a number, or otsu") from error


def _parse_spacing(ctx: click.Context, option: click.Parameter, text: str | None) -> Any:
    if text in (None, "file"):
        return text
    parts = [re.split(r"([^\W\d]*)$", part.strip())[:2] for part in text.split(",")]
    try:
        (unit,) = {unit_named(unit) for _, unit in parts if unit} or {UNKNOWN}
        return Geometry(tuple(float(size) for size, _ in parts), unit)
    except ValueError as error:
        raise click.BadParameter(
            "must be a size, or sizes with commas between them, in one unit as in 0.65um; or file"
        ) from error


def parse_max_hole(ctx: click.Context, option: click.Parameter, text: str) -> int | str:
    if text == "all":
        return text
    if not text.isdecimal():
        raise click.BadParameter("must be a number of pixels, or all")
    return int(text)


def require_present(ctx: click.Context, argument: click.Parameter, value: Any) -> Any:
    """A dangling link or a file without permission is present, and gets an error row."""
    for path in [value] if isinstance(value, str) else value or ():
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
any_conn = click.option(
    "--conn",
    type=click.Choice([4, 8, 6, 26]),
    help="The foreground's connectivity. The background has the other. [default: 8, in 3-D 26]",
)
min_size = click.option(
    "--min-size",
    type=click.IntRange(0),
    metavar="N",
    default=0,
    help="Leave out objects of fewer than N pixels.",
)
spacing = click.option(
    "--spacing",
    metavar="SIZE",
    callback=_parse_spacing,
    help="A pixel's size: one number, Y,X or Z,Y,X, with any unit as in 0.65um. Or file, for the "
    "header's.",
)
_THREE_D = click.option(
    "--3d",
    "in_3d",
    is_flag=True,
    help="Each item is a volume: a file, or a folder of numbered slices.",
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
    help="Take any file as a label map: each non-zero value, palette index or colour alone.",
)
_MERGE_LABELS = click.option(
    "--merge-labels", is_flag=True, help="Take all labels of a label map as one mask."
)
_FOREGROUND = (
    click.option(
        "--foreground", type=click.Choice(FOREGROUNDS), default="auto", help="Which pixels are on."
    ),
    click.option(
        "--threshold",
        metavar="T",
        callback=_parse_threshold,
        help="On is above T in the file's own units, or with --foreground dark at or below it. "
        "otsu finds each file's own level.",
    ),
    click.option(
        "--label",
        "labels",
        metavar="V",
        multiple=True,
        callback=_parse_labels,
        help="On is this value, palette index or '#rrggbb'. May be repeated.",
    ),
    click.option(
        "--tolerance",
        type=click.IntRange(0, 255),
        metavar="D",
        help="With a colour as --label, each channel may differ by this much.",
    ),
)
_VOID = (
    click.option(
        "--ignore",
        metavar="V",
        multiple=True,
        callback=_parse_ignore,
        help="This value, palette index or '#rrggbb' is void. May be repeated. none makes "
        "nothing void.",
    ),
    click.option(
        "--within",
        type=click.Path(readable=False),
        callback=require_present,
        help="All outside this mask is void. A folder of masks is paired by name.",
    ),
)
_PARTS = (
    click.option(
        "--channel", type=click.IntRange(0), metavar="N", help="Read this channel, from 0."
    ),
    click.option(
        "--time", type=click.IntRange(0), metavar="N", help="Read this time point, from 0."
    ),
    click.option("--dataset", metavar="NAME", help="Read this array of a file that has several."),
    click.option(
        "--ignore-geometry",
        is_flag=True,
        help="Pair two volumes voxel by voxel, wherever their headers place them.",
    ),
)
_DEVICE = click.option(
    "--device",
    type=click.Choice(["auto", "cuda", "cpu"]),
    default="auto",
    help="auto takes a GPU that works and repays starting it.",
)
_RUNNING = (
    click.option(
        "--max-pixels",
        type=click.IntRange(1),
        metavar="N",
        default=DEFAULT_MAX_PIXELS,
        help="Refuse larger images.",
    ),
    _DEVICE,
    click.option(
        "--workers", type=click.IntRange(1), metavar="N", help="[default: the usable cores]"
    ),
    format_name,
    overwrite,
    quiet,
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


def also_volumes(command: Command) -> Command:
    decorated: Command = _THREE_D(command)
    return decorated


def label_maps(command: Command) -> Command:
    """For a command that takes each label of a label map alone."""
    decorated: Command = per_label(_MERGE_LABELS(command))
    return decorated


def reads_images(command: Command) -> Command:
    """Add the shared options, and pass them to the command as `common`."""
    return _gathered(command, (*_FOREGROUND, *_VOID, *_PARTS, *_RUNNING))


def reads_greys(command: Command) -> Command:
    """The same, without the options that choose a foreground."""
    return _gathered(command, (*_VOID, *_PARTS, *_RUNNING))


def runs(command: Command) -> Command:
    """The same, on the CPU and without any option about pixels."""
    return _gathered(command, tuple(each for each in _RUNNING if each is not _DEVICE))


def _gathered(command: Command, shared: tuple[Command, ...]) -> Command:
    @wraps(command)
    def gathering(**options: Any) -> Any:
        names = [each.name for each in fields(Common) if each.name in options]
        try:
            return command(Common(**{name: options.pop(name) for name in names}), **options)
        except OptionError as error:
            raise click.UsageError(error.with_flags()) from error

    decorated: Command = gathering
    for option in reversed(shared):
        decorated = option(decorated)
    return decorated
