"""The file that takes a table of rows, and the format that its name asks for."""

import os
import re
import shutil
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any

import click

from gpucurve.batch.rows import Formatter
from gpucurve.core.errors import describe
from gpucurve.files.atomic import new_run_id, replacing
from gpucurve.files.finding import Group
from gpucurve.files.targets import InputFiles
from gpucurve.formats.input_files import read_start
from gpucurve.formats.names import EXTENSIONS

_FORMAT_BY_ENDING = {".tsv": "tsv", ".tab": "tsv", ".jsonl": "jsonl", ".json": "jsonl"}
_FORMAT_BY_ENDING |= {".ndjson": "jsonl"}
# Names that promise a format in which rows are not written.
_NOT_TEXT = (
    *(".xlsx", ".xls", ".ods", ".parquet", ".feather", ".h5", ".hdf5", ".pkl", ".mat", ".pdf"),
    *(".gz", ".bz2", ".xz", ".zst", ".zip", ".npy", ".npz", ".nii", ".nrrd", ".mrc"),
)
_OF_SHAPES = (".geojson", ".geojsonl", ".topojson", ".shp", ".gpkg", ".kml", ".fgb", ".wkt")
_NOT_A_TABLE = "would hold text, which its name does not say; end it in .csv, .tsv or .jsonl"
_DESCRIPTOR = re.compile(r"/dev/std(out|err)|/dev/fd/[0-9]+|/proc/self/fd/[0-9]+")


def formatter_for(
    file: IO[Any],
    path: str | None,
    name: str | None,
    columns: tuple[str, ...],
    widths: dict[str, int],
) -> Formatter:
    """`name` is that of --format, which has the last word."""
    by_ending = _FORMAT_BY_ENDING.get(os.path.splitext(path or "")[1].lower())
    if not file.isatty():
        return Formatter(name or by_ending or "csv", columns, widths)
    return Formatter(name or "table", columns, widths, shutil.get_terminal_size().columns)


@contextmanager
def open_table(
    path: str | None, inputs: Sequence[Group], overwrite: bool, option: str = "-o"
) -> Iterator[IO[bytes]]:
    """A file appears only when the block ends. Streams and devices are appended to."""
    if path in (None, "-"):
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    if not path:
        raise click.UsageError(f"{option} needs a file's name")
    # /dev/stdout leads to a log that the shell has opened, whose lines must stay.
    is_stream = _DESCRIPTOR.fullmatch(os.path.abspath(path)) is not None
    if is_stream or (os.path.exists(path) and not os.path.isfile(path)):
        with open(path, "ab") as device:
            yield device
        return

    target = os.path.realpath(path)
    if objection := _objection(path, target, inputs, overwrite):
        raise click.UsageError(f"{option} {path} {objection}")
    with ExitStack() as closing:
        try:
            file = closing.enter_context(replacing(target, new_run_id()))
        except OSError as error:
            raise click.UsageError(f"cannot write {path}: {describe(error)}") from error
        # There may be no earlier file, and some shares refuse to change a mode.
        with suppress(OSError):
            shutil.copymode(target, file.name)
        yield file


def _objection(path: str, target: str, inputs: Sequence[Group], overwrite: bool) -> str | None:
    if target in InputFiles(inputs):
        return "is an input, which is never replaced"
    if path.lower().endswith(_OF_SHAPES):
        return "would hold rows, not shapes; `gpucurve outline` writes each object's polygon"
    if path.lower().endswith(_NOT_TEXT):
        return _NOT_A_TABLE
    if not os.path.exists(target):
        # The run itself may yet write a picture of that name.
        is_picture = path.lower().endswith((*EXTENSIONS, ".svg"))
        return _NOT_A_TABLE if is_picture and not overwrite else None
    if not os.access(target, os.W_OK) or not os.stat(target).st_mode & stat.S_IWUSR:
        return "is read-only"
    is_data = path.lower().endswith(EXTENSIONS) or b"\0" in read_start(target)
    if is_data and not overwrite:
        return "is an image or other data, not a table; pass --overwrite to replace it"
    return None
