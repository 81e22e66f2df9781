"""Options that several commands share."""

import os
import re
from collections.abc import Callable
from typing import Any, TypeAlias

import click

from gpucurve.batch.rows import FORMATS
from gpucurve.formats.geometry import UNKNOWN, Geometry, unit_named
from gpucurve.formats.opening import DEFAULT_MAX_PIXELS
from gpucurve.reading.options import FOREGROUNDS

Command: TypeAlias = Callable[..., Any]


def together(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """As if they were written one below the other."""

    def decorate(command: Command) -> Command:
        for each in reversed(decorators):
            command = each(command)
        return command

    return decorate


def _parse_value(text: str) -> float | str:
    if text.startswith("#"):
        return text
    try:
        return int(text) if text.lstrip("-").isdigit() else float(text)
    except ValueError as error:
        raise click.BadParameter("must be a number, or a colour as '#rrggbb'") from error


def _parse_ignore(ctx: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> Any:
    return tuple(text if text == "none" else _parse_value(text) for text in dict.fromkeys(texts))


def _parse_threshold(text: str) -> float | str:
    try:
        return text if text == "otsu" else float(text)
    except ValueError as error:
        raise click.BadParameter("must be a number, or otsu") from error


def _parse_spacing(text: str) -> Geometry | str:
    if text == "file":
        return text
    sizes = [re.split(r"([^\W\d]*)$", part.strip())[:2] for part in text.split(",")]
    try:
        (unit,) = {unit_named(unit) for _, unit in sizes if unit} or {UNKNOWN}
        return Geometry(tuple(float(size) for size, _ in sizes), unit)
    except ValueError as error:
        raise click.BadParameter(
            "must be a size, or sizes with commas between them, in one unit as in 0.65um; or file"
        ) from error


def parse_max_hole(text: str) -> int | str:
    if text == "all":
        return text
    if not text.isdecimal():
        raise click.BadParameter("must be a number of pixels, or all")
    return int(text)


class _PresentPath(click.Path):
    """A dangling link or a file without permission is present, and gets an error row."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not os.path.lexists(value):
            raise click.UsageError(f"{value} does not exist")
        return value


def dataset_of(role: str, whose: str) -> Callable[[Command], Command]:
    return click.option(f"--{role}-dataset", metavar="NAME", help=f"The array to read of {whose}.")


def suffix_of(role: str) -> Callable[[Command], Command]:
    text = f"Take only the files of --{role} whose names end in this, and pair by the rest."
    return click.option(f"--{role}-suffix", metavar="TEXT", default="", help=text)


INPUT = _PresentPath()
OUTPUT_FILE = click.Path(dir_okay=False, readable=False)
OUTPUT_FOLDER = click.Path(file_okay=False, readable=False)

paths = click.argument("paths", nargs=-1, required=True, metavar="PATH...", type=INPUT)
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
    type=_parse_spacing,
    help="A pixel's size: one number, Y,X or Z,Y,X, with any unit as in 0.65um. Or file, for the "
    "header's.",
)
also_volumes = click.option(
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
    "-o", "--output", "report_file", type=OUTPUT_FILE, help="Write the rows to this file."
)
per_label = click.option(
    "--per-label",
    is_flag=True,
    help="Take any file as a label map: each non-zero value, palette index or colour alone.",
)
_merge_labels = click.option(
    "--merge-labels", is_flag=True, help="Take all labels of a label map as one mask."
)
label_maps = together(per_label, _merge_labels)
foreground = together(
    click.option(
        "--foreground", type=click.Choice(FOREGROUNDS), default="auto", help="Which pixels are on."
    ),
    click.option(
        "--threshold",
        metavar="T",
        type=_parse_threshold,
        help="On is above T in the file's own units, or with --foreground dark at or below it. "
        "otsu finds each file's own level.",
    ),
    click.option(
        "--label",
        "labels",
        metavar="V",
        multiple=True,
        type=_parse_value,
        help="On is this value, palette index or '#rrggbb'. May be repeated.",
    ),
    click.option(
        "--tolerance",
        type=click.IntRange(0, 255),
        metavar="D",
        help="With a colour as --label, each channel may differ by this much.",
    ),
)
void = together(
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
        type=INPUT,
        help="All outside this mask is void. A folder of masks is paired by name.",
    ),
)
parts = together(
    click.option(
        "--channel", type=click.IntRange(0), metavar="N", help="Read this channel, from 0."
    ),
    click.option(
        "--time", type=click.IntRange(0), metavar="N", help="Read this time point, from 0."
    ),
    click.option("--dataset", metavar="NAME", help="Read this array of a file that has several."),
    dataset_of("within", "the file of --within"),
    suffix_of("within"),
    click.option(
        "--ignore-geometry",
        is_flag=True,
        help="Pair two volumes voxel by voxel, wherever their headers place them.",
    ),
)
device = click.option(
    "--device",
    type=click.Choice(["auto", "cuda", "cpu"]),
    default="auto",
    help="auto takes a GPU that works and repays starting it.",
)
running = together(
    click.option(
        "--max-pixels",
        type=click.IntRange(1),
        metavar="N",
        default=DEFAULT_MAX_PIXELS,
        help="Refuse larger images.",
    ),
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
