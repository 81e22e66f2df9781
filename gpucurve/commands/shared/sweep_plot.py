"""The picture of `sweep`'s curves."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gpucurve.batch.entries import Row
from gpucurve.batch.rows import printable
from gpucurve.commands.shared.plot import PlotFile
from gpucurve.formats.geometry import METRES, converted

# More curves than these are drawn thin and without names, and then not at all.
MOST_NAMED, MOST_DRAWN = 10, 1000
# The columns that are drawn, with the power of a length that each is.
POWERS = {"euler": 0, "area": 2, "voxels": 0, "perimeter": 1, "surface": 2}


class SweepPlot:
    def __init__(self, columns: Sequence[str], otsu_levels: Mapping[str, float]) -> None:
        self._panels = [name for name in POWERS if name in columns]
        self._places = [columns.index(name) for name in ("threshold", *self._panels)]
        self._curves: dict[str, list[list[float]]] = defaultdict(list)
        self._levels, self._is_cut = otsu_levels, False
        self._unit_at = columns.index("unit") if "unit" in columns else None
        self._units: dict[str, str] = {}

    def add(self, rows: list[Row]) -> None:
        for row in rows:
            if len(self._curves) == MOST_DRAWN and row[0] not in self._curves:
                self._is_cut = True
            elif row[self._places[0]] is not None:
                self._curves[row[0]].append([row[place] for place in self._places])
                self._units[row[0]] = "" if self._unit_at is None else row[self._unit_at]

    def save(self, file: PlotFile) -> None:
        if not self._curves:
            return
        figure, count = file.figure(), len(self._panels)
        panels = figure.subplots(count, sharex=True, height_ratios=[2] + [1] * (count - 1))
        are_named = len(self._curves) <= MOST_NAMED
        lines, names, plateau = [], [], 10.0
        # Known units are converted to the first.
        unit = next((each for each in self._units.values() if each in METRES), "")
        for index, (path, points) in enumerate(self._curves.items()):
            thresholds, *curves = np.array(points, float).T
            style = (
                {"color": f"C{index}"} if are_named else {"color": "C0", "lw": 0.5, "alpha": 0.4}
            )
            # Matplotlib would take what lies between dollars for a formula.
            name, level = printable(path).replace("$", r"\$"), self._levels.get(path)
            own = self._units[path]
            factor = converted(1, own, unit) if own in METRES else 1
            if unit and own not in METRES:
                name += "   (in no known unit)"
            for panel, curve, column in zip(panels, curves, self._panels, strict=True):
                lines += panel.plot(thresholds, curve * factor ** POWERS[column], **style)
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
        panels[0].set_ylabel("Euler number")
        for panel, name in zip(panels[1:], self._panels[1:], strict=True):
            in_unit = f" ({unit}{'²' * (POWERS[name] - 1)})" if unit and POWERS[name] else ""
            panel.set_ylabel(name + in_unit)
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
