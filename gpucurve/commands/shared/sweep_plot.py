"""The picture of `sweep`'s curves."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gpucurve.batch.entries import Row
from gpucurve.batch.rows import printable
from gpucurve.commands.shared.plot import PlotFile

# More curves than these are drawn thin and without names, and then not at all.
MOST_NAMED, MOST_DRAWN = 10, 1000


class SweepPlot:
    def __init__(self, columns: Sequence[str], otsu_levels: Mapping[str, float]) -> None:
        names = ("euler", "area", "voxels", "perimeter", "surface")
        self._panels = [name for name in names if name in columns]
        self._places = [columns.index(name) for name in ("threshold", *self._panels)]
        self._curves: dict[str, list[list[float]]] = defaultdict(list)
        self._levels, self._is_cut = otsu_levels, False

    def add(self, rows: list[Row]) -> None:
        for row in rows:
            if len(self._curves) == MOST_DRAWN and row[0] not in self._curves:
                self._is_cut = True
            elif row[self._places[0]] is not None:
                self._curves[row[0]].append([row[place] for place in self._places])

    def save(self, file: PlotFile) -> None:
        if not self._curves:
            return
        figure, count = file.figure(), len(self._panels)
        panels = figure.subplots(count, sharex=True, height_ratios=[2] + [1] * (count - 1))
        are_named = len(self._curves) <= MOST_NAMED
        lines, names, plateau = [], [], 10.0
        for index, (path, points) in enumerate(self._curves.items()):
            thresholds, *curves = np.array(points, float).T
            style = (
                {"color": f"C{index}"} if are_named else {"color": "C0", "lw": 0.5, "alpha": 0.4}
            )
            # Matplotlib would take what lies between dollars for a formula.
            name, level = printable(path).replace("$", r"\$"), self._levels.get(path)
            for panel, curve in zip(panels, curves, strict=True):
                lines += panel.plot(thresholds, curve, **style)
                if level is not None:
                    panel.axvline(level, linestyle=":", **style)
            if level is not None:
                name += f"   (dotted: Otsu, {level:.5g})"
                # Otsu's level may lie on a peak, and so may most levels, but seldom both.
                heights = abs(curves[0])
                at_level = np.interp(level, thresholds, heights)
                plateau = max(plateau, min(at_level, np.median(heights)))
            names.append(name)
        _show_plateau(panels[0], plateau)
        for panel, name in zip(panels, ["Euler number", *self._panels[1:]], strict=True):
            panel.set_ylabel(name)
        panels[-1].set_xlabel("threshold")
        if are_named:
            figure.legend(lines[::count], names, loc="outside upper left", fontsize="small")
        if self._is_cut:
            panels[0].set_title(f"The first {MOST_DRAWN:,} files")
        file.save(figure)


def _show_plateau(panel: Any, height: float) -> None:
    """Peaks of noise dwarf the plateau between them, so beyond it the scale is logarithmic."""
    linear = 10 ** np.ceil(np.log10(height))
    panel.set_yscale("symlog", linthresh=linear, linscale=2)
    panel.axhline(0, color="grey", linewidth=0.5)
    panel.autoscale_view()
    low, high = panel.get_ylim()
    steps = linear * np.array([0.5, *10.0 ** np.arange(9)])
    ticks = [tick for tick in (*-steps, 0, *steps) if low <= tick <= high]
    panel.minorticks_off()
    panel.set_yticks(ticks, [f"{tick:,.0f}" for tick in ticks])
