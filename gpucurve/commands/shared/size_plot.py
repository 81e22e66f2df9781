"""The picture of `objects`: the distribution of diameters."""

from array import array
from collections import defaultdict
from collections.abc import Sequence

import click
import numpy as np

from gpucurve.batch.entries import Row
from gpucurve.commands.shared.plot import PlotFile
from gpucurve.formats.geometry import METRES, UNKNOWN, converted

PERCENTILES = (10, 50, 90)
MOST_BINS = 100


class SizePlot:
    """Known units are converted to the first. Any other gets a panel of its own."""

    def __init__(self, file: PlotFile, columns: Sequence[str]) -> None:
        self._file, self._diameter = file, columns.index("diameter")
        self._unit = columns.index("unit") if "unit" in columns else None
        self._by_unit: dict[str, array[float]] = defaultdict(lambda: array("d"))
        self._first_known = ""

    def add(self, rows: list[Row]) -> None:
        for row in rows:
            size, unit = row[self._diameter], (self._unit and row[self._unit]) or "pixels"
            if size is None:
                continue
            if unit in METRES:
                self._first_known = self._first_known or unit
                size, unit = converted(size, unit, self._first_known), self._first_known
            self._by_unit[unit].append(size)

    def save(self, noun: str) -> None:
        if not self._by_unit:
            click.echo(f"there are no {noun}, so nothing is plotted", err=True)
            return
        figure = self._file.figure()
        panels = figure.subplots(len(self._by_unit), squeeze=False)[:, 0]
        for panel, (unit, values) in zip(panels, self._by_unit.items(), strict=True):
            # Sizes that differ by a rounding error leave no room for bins.
            sizes = np.array(values, np.float32).astype(float)
            bins = min(int(len(sizes) ** 0.5) + 1, MOST_BINS)
            panel.hist(sizes, bins, color="silver", edgecolor="white")
            for colour, share in enumerate(PERCENTILES):
                size = np.percentile(sizes, share)
                panel.axvline(size, color=f"C{colour}", label=f"D{share} = {size:.4g}")
            in_unit = "" if unit == UNKNOWN else f" ({unit})"
            panel.set(xlabel=f"equivalent diameter{in_unit}", ylabel=noun)
            panel.legend(title=f"{len(sizes):,} {noun}, by number")
        self._file.save(figure)
