"""What `volume` reports, and the sums for each label that it comes from."""

import math
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.components import DIRECTIONS
from gpucurve.operations.crofton import boundary_size
from gpucurve.operations.volumes.euler import by_label
from gpucurve.operations.volumes.frontier import Parts


class VolumeMeasures(NamedTuple):
    euler: Array
    voxels: Array
    objects: Array
    tunnels: Array
    cavities: Array
    fraction: Array
    isolated: Array
    spanning: Array
    volume: Array
    surface: Array
    connectivity_density: Array


class Totals:
    """Whole numbers for each label, by name. They are kept on the host."""

    def __init__(self) -> None:
        # The crossings go by the index of their direction.
        self._sums: defaultdict[str | int, Counter[float]] = defaultdict(Counter)

    def copy(self) -> "Totals":
        totals = Totals()
        totals._sums.update({name: sums.copy() for name, sums in self._sums.items()})
        return totals

    def add(self, name: str | int, amounts: dict[float, int], weight: int = 1) -> None:
        self._sums[name].update({label: weight * amount for label, amount in amounts.items()})

    def add_outlines(self, labels: list[float], outlines: Array, weight: int) -> None:
        """A row for each label: its Euler number, and its crossings in each direction."""
        names: list[str | int] = ["euler", *range(len(DIRECTIONS))]
        for name, column in zip(names, outlines.T.tolist(), strict=True):
            self.add(name, dict(zip(labels, column, strict=True)), weight)

    def add_objects(self, parts: Parts) -> None:
        xp = namespace(parts.sizes)
        is_isolated = ~parts.faces.any(axis=(1, 2))
        spans = (parts.faces[..., 0] & parts.faces[..., 1]).any(axis=1)
        self.add("objects", by_label(parts.labels))
        self.add("voxels", by_label(parts.labels, parts.sizes))
        self.add("isolated", by_label(parts.labels, xp.where(is_isolated, parts.sizes, 0)))
        self.add("spanning", by_label(parts.labels, xp.where(spans, parts.sizes, 0)))

    def add_background(self, parts: Parts) -> None:
        self.add("cavities", by_label(parts.labels[~parts.faces.any(axis=(1, 2))]))

    def labels(self) -> list[float]:
        return sorted(self._sums["voxels"])

    def measures(
        self, labels: list[float], scan: int, spacing: tuple[float, ...]
    ) -> VolumeMeasures:
        """NumPy arrays with an entry for each label. `scan` counts all voxels."""

        def total(name: str | int) -> Array:
            return np.array([self._sums[name][label] for label in labels], np.int64)

        euler, voxels, objects, cavities = map(total, ("euler", "voxels", "objects", "cavities"))
        crossings = np.stack([total(index) for index in range(len(DIRECTIONS))], axis=-1)
        # What the scan adds to the Euler number of the larger sample that it was cut from.
        within = euler - total("faces") / 2 + total("edges") / 4 - total("corners") / 8
        return VolumeMeasures(
            euler=euler,
            voxels=voxels,
            objects=objects,
            tunnels=objects + cavities - euler,
            cavities=cavities,
            fraction=voxels / scan,
            isolated=total("isolated") / scan,
            spanning=total("spanning") / scan,
            volume=voxels * math.prod(spacing),
            surface=boundary_size(crossings, spacing),
            connectivity_density=(1 - within) / (scan * math.prod(spacing)),
        )
