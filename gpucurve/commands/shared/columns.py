"""Columns that several operations give in the same way."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from gpucurve.batch.devices import Device
from gpucurve.batch.items import Items
from gpucurve.batch.results import Results


class Shown(NamedTuple):
    """Which of the columns that depend on options a command has."""

    label: bool = False
    depth: bool = False
    unit: bool = False

    def around(self, own: Iterable[str]) -> tuple[str, ...]:
        """`label`, `depth`, `conn` and `unit`, and then an operation's own columns."""
        present = {"label": self.label, "depth": self.depth, "conn": True, "unit": self.unit}
        first = tuple(name for name in present if present[name])
        return first + tuple(name for name in own if name not in (*present, "image"))


def results_for(device: Device, items: Items, **columns: Any) -> Results:
    """From arrays on the device. With an `image` column, an item may have any number of rows."""
    shared = {"depth": items.depth, "unit": items.geometry.unit if items.geometry else None}
    results = Results.of(device.backend, items.count, shared | columns)
    if "image" in columns:
        results.owners = np.asarray(results.columns["image"])
    return results
