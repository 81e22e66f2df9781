"""The file of a `--plot`, and the picture of `sweep`'s curves."""

import io
import os
from collections import defaultdict
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import click

from gpucurve.batch.entries import Row
from gpucurve.batch.rows import printable
from gpucurve.commands.shared.options import Common
from gpucurve.commands.shared.running import CannotRun
from gpucurve.core.errors import describe
from gpucurve.files.atomic import new_run_id, write_whole
from gpucurve.files.finding import Group
from gpucurve.files.targets import InputFiles

# The key under which each format records the program that made it.
_MAKER_KEYS = {".png": "Software", ".svg": "Creator", ".pdf": "Creator"}
# More curves than these are drawn thin and without names, and then not at all.
MOST_NAMED, MOST_DRAWN = 10, 1000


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


class Plot:
    def __init__(self, file: PlotFile) -> None:
        self._file = file
        self._curves: dict[str, list[tuple[float, int, int]]] = defaultdict(list)
        self._size_name, self._is_cut = "area", False

    def add(self, columns: Sequence[str], rows: list[Row]) -> None:
        self._size_name = "area" if "area" in columns else "voxels"
        threshold, size, euler = map(columns.index, ("threshold", self._size_name, "euler"))
        for row in rows:
            if len(self._curves) == MOST_DRAWN and row[0] not in self._curves:
                self._is_cut = True
            elif row[threshold] is not None:
                self._curves[row[0]].append((row[threshold], row[size], row[euler]))

    def save(self) -> None:
        if not self._curves:
            return
        figure = self._file.figure()
        top, bottom = figure.subplots(2, sharex=True, height_ratios=[2, 1])
        are_named = len(self._curves) <= MOST_NAMED
        style = {} if are_named else {"color": "C0", "linewidth": 0.5, "alpha": 0.4}
        top.axhline(0, color="grey", linewidth=0.5)
        lines = []
        for points in self._curves.values():
            thresholds, sizes, eulers = zip(*points, strict=True)
            lines += top.plot(thresholds, eulers, **style)
            bottom.plot(thresholds, sizes, **style)
        top.set_ylabel("Euler number")
        bottom.set(xlabel="threshold", ylabel=f"{self._size_name} above it")
        if are_named:
            # Matplotlib would take what lies between dollars for a formula.
            names = [printable(path).replace("$", r"\$") for path in self._curves]
            top.legend(lines, names, fontsize="small")
        if self._is_cut:
            top.set_title(f"The first {MOST_DRAWN:,} files")
        self._file.save(figure)
