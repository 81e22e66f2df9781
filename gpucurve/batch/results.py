"""What an operation gives for a load: named columns, and perhaps files to write."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, repeat
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from gpucurve.batch.devices import Device
from gpucurve.batch.entries import Row
from gpucurve.batch.items import Items
from gpucurve.batch.original import Original
from gpucurve.core.arrays import Array
from gpucurve.core.errors import Failure

# Python's numbers take ten times the memory of NumPy's, so long tables are turned in parts.
ROWS_AT_A_TIME = 10_000
Files: TypeAlias = Sequence[tuple[str, bytes]]


class Output(Protocol):
    """An image or a volume that is yet to be encoded, which the worker does and not the GPU."""

    def encode(self, original: Original, facts: dict[str, Any]) -> Files:
        """Each file, with what follows the input's stem in its name. `facts` go into the marks."""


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


@dataclass
class Results:
    items: int
    # By name: an array or a list with an entry for each row, or one value that all rows share.
    columns: dict[str, Any]
    # For each row, in ascending order, the item that it belongs to. None if each has one row.
    owners: Array | None = None
    failures: dict[int, Failure] = field(default_factory=dict)
    # One for each item, or none.
    outputs: Sequence[Output] = ()
    previews: Sequence[Output] = ()

    @classmethod
    def of(cls, device: Device, items: Items, **columns: Any) -> Results:
        """From arrays on the device. With an `image` column, an item has any number of rows."""
        on_host = {
            name: device.download(column) if getattr(column, "ndim", 0) else column
            for name, column in columns.items()
        }
        unit = items.geometry.unit_of_figures if items.geometry else None
        shared = {"depth": items.depth, "unit": unit}
        return cls(items.count, shared | on_host, on_host.get("image"))

    def one_row_each(self, names: Sequence[str]) -> Iterator[Row]:
        return self._rows(names, 0, self.items)

    def rows_by_item(self, names: Sequence[str]) -> Iterator[Iterable[Row]]:
        if self.owners is None:
            return zip(self.one_row_each(names))
        bounds = np.searchsorted(self.owners, np.arange(self.items + 1)).tolist()
        return (self._rows_in_parts(names, start, stop) for start, stop in pairwise(bounds))

    def rows_of(self, item: int, names: Sequence[str]) -> Iterator[Row]:
        if self.owners is None:
            return self._rows(names, item, item + 1)
        return self._rows_in_parts(names, *np.searchsorted(self.owners, [item, item + 1]).tolist())

    def name_labels(self, originals: Sequence[Original]) -> None:
        """Make the `label` column the files' own values. Names that an operation gave stay."""
        labels = self.columns.get("label")
        if labels is None:
            own = [each.label for each in originals]
            if self.owners is not None:
                own = [own[item] for item in self.owners.tolist()]
            self.columns["label"] = own
        elif isinstance(labels, np.ndarray) and any(each.renames_labels for each in originals):
            assert self.owners is not None
            parts = np.split(labels, np.searchsorted(self.owners, np.arange(1, self.items)))
            named = zip(originals, parts, strict=True)
            self.columns["label"] = [name for each, part in named for name in each.names(part)]

    def _rows_in_parts(self, names: Sequence[str], start: int, stop: int) -> Iterator[Row]:
        for first in range(start, stop, ROWS_AT_A_TIME):
            yield from self._rows(names, first, min(first + ROWS_AT_A_TIME, stop))

    def _rows(self, names: Sequence[str], start: int, stop: int) -> Iterator[Row]:
        cells = []
        for column in map(self.columns.__getitem__, names):
            if isinstance(column, np.ndarray):
                cells.append(column[start:stop].tolist())
            elif isinstance(column, list):
                cells.append(column[start:stop])
            else:
                cells.append(repeat(column, stop - start))
        return zip(*cells, strict=True)
