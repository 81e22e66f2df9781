"""The file of a `--plot`."""

import io
import os
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import click

from gpucurve.batch.rows import printable
from gpucurve.commands.shared.options import Common
from gpucurve.commands.shared.running import CannotRun
from gpucurve.core.errors import describe
from gpucurve.files.atomic import new_run_id, write_whole
from gpucurve.files.finding import Group
from gpucurve.files.targets import InputFiles

# The key under which each format records the program that made it.
_MAKER_KEYS = {".png": "Software", ".svg": "Creator", ".pdf": "Creator"}


class PlotFile:
    """Whatever would stop it from being saved is said before any work.

    Without --overwrite, it replaces only a plot of the same command.
    """

    def __init__(self, path: str, command: str, inputs: Sequence[Group], common: Common) -> None:
        self._path, self._ending = os.path.realpath(path), os.path.splitext(path)[1].lower()
        self._maker = f"gpucurve {command}"
        if self._path == os.path.realpath(common.report_file or "-"):
            raise click.UsageError("--plot needs a file other than that of the rows; see -o")
        if find_spec("matplotlib") is None:
            raise click.UsageError(
                '--plot needs Matplotlib: in gpucurve\'s folder, run pip install ".[plot]"'
            )
        if self._ending not in _MAKER_KEYS:
            raise click.UsageError("--plot takes a name that ends in .png, .svg or .pdf")
        if self._path in InputFiles(inputs):
            raise click.UsageError(f"--plot {printable(path)} is an input, which is never replaced")
        folder = os.path.dirname(self._path)
        if not os.path.isdir(folder) or not os.access(folder, os.W_OK):
            raise click.UsageError(f"cannot write {printable(path)}: it needs a writable folder")
        if os.path.exists(path) and not common.overwrite:
            with open(path, "rb") as file:
                if self._maker.encode() not in file.read():
                    raise click.UsageError(
                        f"{printable(path)} exists, and is not a plot of `{command}`; "
                        "pass --overwrite"
                    )

    def figure(self) -> Any:
        """A blank Matplotlib figure to draw on."""
        from matplotlib.figure import Figure

        return Figure(figsize=(8, 6), layout="constrained")

    def save(self, figure: Any) -> None:
        file = io.BytesIO()
        metadata = {_MAKER_KEYS[self._ending]: self._maker}
        figure.savefig(file, format=self._ending[1:], dpi=150, metadata=metadata)
        try:
            write_whole(self._path, file.getvalue(), new_run_id())
        except OSError as error:
            raise CannotRun(f"cannot write {printable(self._path)}: {describe(error)}") from error
