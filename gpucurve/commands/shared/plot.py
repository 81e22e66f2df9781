"""The file of a `--plot`."""

import io
import os
from importlib.util import find_spec
from typing import Any

import click

from gpucurve.commands.shared.inputs import Inputs
from gpucurve.core.errors import RunError, describe
from gpucurve.files.atomic import new_run_id, write_whole
from gpucurve.files.targets import InputFiles

# The key under which each format records the program that made it.
_MAKER_KEYS = {".png": "Software", ".svg": "Creator", ".pdf": "Creator"}


class PlotFile:
    """Whatever would stop it from being saved is said before any work.

    Without --overwrite, it replaces only a plot of the same command.
    """

    def __init__(self, path: str, command: str, inputs: Inputs) -> None:
        self._path, self._ending = os.path.realpath(path), os.path.splitext(path)[1].lower()
        self._maker = f"gpucurve {command}"
        if self._path == os.path.realpath(inputs.report_file or "-"):
            raise click.UsageError("--plot needs a file other than that of the rows; see -o")
        if find_spec("matplotlib") is None:
            raise click.UsageError(
                '--plot needs Matplotlib: in gpucurve\'s folder, run pip install ".[plot]"'
            )
        if self._ending not in _MAKER_KEYS:
            raise click.UsageError("--plot takes a name that ends in .png, .svg or .pdf")
        if self._path in InputFiles(inputs.read):
            raise click.UsageError(f"--plot {path} is an input, which is never replaced")
        folder = os.path.dirname(self._path)
        if not os.path.isdir(folder) or not os.access(folder, os.W_OK):
            raise click.UsageError(f"cannot write {path}: it needs a writable folder")
        if os.path.exists(path) and not inputs.overwrite:
            with open(path, "rb") as file:
                if self._maker.encode() not in file.read():
                    raise click.UsageError(
                        f"{path} exists, and is not a plot of `{command}`; pass --overwrite"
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
            raise RunError(f"cannot write {self._path}: {describe(error)}") from error
