"""What an operation gives for a load: named columns, and perhaps files to write."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, Protocol, TypeAlias

import numpy as np

from gpucurve.batch.entries import Row
from gpucurve.batch.original import Original
from gpucurve.core.arrays import Array
from gpucurve.core.backend import Backend
from gpucurve.core.errors import Failure

# Python's numbers take ten times the memory of NumPy's, so long tables are turned in parts.
ROWS_AT_A_TIME = 10_000
Files: TypeAlias = Sequence[tuple[str, bytes]]


class Output(Protocol):
    """An image or a volume that is yet to be encoded, which the worker does and not the GPU."""

    def encode(self, original: Original, facts: dict[str, Any]) -> Files:
        """Each file, with what follows the input's stem in its name. `facts` go into the marks."""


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
    def of(cls, backend: Backend, items: int, columns: Mapping[str, Any]) -> Results:
        """From arrays on the device."""
        on_host = {
            name: backend.download(column) if getattr(column, "ndim", 0) else column
            for name, column in columns.items()
        }
        return cls(items, on_host)

    def one_row_each(self, names: Sequence[str]) -> Iterator[Row]:
        return self._rows(names, 0, self.items)

    def rows_by_item(self, names: Sequence[str]) -> Iterator[Iterator[Row]]:
        assert self.owners is not None
        bounds = np.searchsorted(self.owners, np.arange(self.items + 1)).tolist()
        for item in range(self.items):
            yield self._rows_in_parts(names, bounds[item], bounds[item + 1])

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
