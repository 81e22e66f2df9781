"""The columns of `volume`, and the sums for each label that they come from."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.components import DIRECTIONS
from gpucurve.core.table import Columns, column
from gpucurve.operations.crofton import Axes, boundary_size, voxel_volume


class Totals:
    """Whole numbers for each label, by name. They are kept on the host."""

    def __init__(self) -> None:
        self.sums: defaultdict[str, Counter[float]] = defaultdict(Counter)

    def add(self, name: str, labels: Array, amounts: Array | None = None) -> None:
        """Each entry adds its amount, which is a number or a row of them, or else 1."""
        if not len(labels):
            return
        if amounts is None:
            amounts = np.ones(len(labels), np.int64)
        if (labels[1:] < labels[:-1]).any():
            order = np.argsort(labels, kind="stable")
            labels, amounts = labels[order], amounts[order]
        firsts = np.flatnonzero(np.append(True, labels[1:] != labels[:-1]))
        sums = np.add.reduceat(amounts, firsts)
        self.sums[name].update(dict(zip(labels[firsts].tolist(), sums, strict=True)))


@dataclass
class VolumeColumns(Columns):
    """`measure_volume` defines them."""

    totals: Totals
    labels: Array
    # The voxels that are not void.
    specimen: int
    spacing: tuple[float, ...]
    axes: Axes

    @property
    def voxel_volume(self) -> float:
        return voxel_volume(self.spacing, self.axes)

    @column
    def label(self) -> Array:
        return self.labels

    @column
    def euler(self) -> Array:
        return self._rows("outlines")[:, 0].copy()

    @column
    def voxels(self) -> Array:
        return self._total("voxels")

    @column
    def objects(self) -> Array:
        return self._total("objects")

    @column
    def tunnels(self) -> Any:
        # A pocket with void in it is no cavity, but counts in the Euler number as one does.
        return self.objects + self._total("pockets") - self.euler

    @column
    def cavities(self) -> Array:
        return self._total("cavities")

    @column
    def fraction(self) -> Array:
        return self._per_voxel(self.voxels)

    @column
    def isolated(self) -> Array:
        return self._per_voxel(self._total("isolated"))

    @column
    def spanning(self) -> Array:
        return self._per_voxel(self._total("spanning"))

    @column
    def volume(self) -> Any:
        return self.voxels * self.voxel_volume

    @column
    def surface(self) -> Array:
        return boundary_size(self._rows("outlines")[:, 1:], self.spacing, self.axes)

    @column
    def connectivity_density(self) -> Array:
        inner_euler = self.euler - self._rows("rim")[:, 0] / 8
        return self._per_voxel((1 - inner_euler) / self.voxel_volume)

    @column
    def interface(self) -> Array:
        return boundary_size(
            (self._rows("outlines") - self._rows("rim"))[:, 1:], self.spacing, self.axes
        )

    @column
    def specific_surface(self) -> Array:
        return self._per_voxel(self.interface / self.voxel_volume)

    def _per_voxel(self, amounts: Array) -> Array:
        return amounts / (self.specimen or math.nan)

    def _total(self, name: str) -> Array:
        return np.array([self.totals.sums[name][each] for each in self.labels.tolist()], np.int64)

    def _rows(self, name: str) -> Array:
        """For each label: an Euler number, and the crossings in each direction."""
        rows = np.zeros((len(self.labels), 1 + len(DIRECTIONS)), np.int64)
        for row, label in zip(rows, self.labels.tolist(), strict=True):
            row[:] = self.totals.sums[name][label]
        return rows
