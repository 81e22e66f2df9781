from dataclasses import dataclass
from itertools import chain

import numpy as np

from gpucurve.batch.devices import Device
from gpucurve.batch.job import Operation, Size
from gpucurve.batch.results import Results
from gpucurve.operations.euler_curve import (
    CurveCounter,
    count_curves,
    default_thresholds,
    finite_range,
)
from gpucurve.sources.greys import GreyImage
from gpucurve.sources.streams import VolumeStream


@dataclass(frozen=True)
class Sweep(Operation[GreyImage | VolumeStream]):
    conn: int
    # Without thresholds: the range over which types of more than 8 bits are cut.
    thresholds: tuple[float, ...] | None
    ends: tuple[float, float] | None

    @property
    def columns(self) -> tuple[str, ...]:
        if self.conn in (4, 8):
            return ("threshold", "conn", "area", "euler")
        return ("threshold", "depth", "conn", "voxels", "euler")

    @property
    def working_bytes(self) -> float:
        return 16

    def compute(self, device: Device, data: GreyImage | VolumeStream) -> Results:
        backend, slabs = device.backend, data.greys()
        first, stored = next(slabs)
        # An array is compared exactly with the values, as --threshold is.
        thresholds = np.array(self.thresholds or default_thresholds(np.dtype(stored), self.ends))
        if isinstance(data, GreyImage):
            areas, eulers = count_curves(backend, backend.upload(first), thresholds, self.conn)
            area, euler = areas[0], eulers[0]
        else:
            counter = CurveCounter(backend, thresholds, self.conn)
            for slab in chain([first], (values for values, _ in slabs)):
                counter.add(backend.upload(slab))
            area, euler = counter.area, counter.euler
        columns = {"threshold": thresholds.tolist(), "depth": data.shape[0], "conn": self.conn}
        results = Results.of(backend, 1, columns | {"area": area, "voxels": area, "euler": euler})
        results.owners, results.readings = np.zeros(len(thresholds), int), {0: "light"}
        return results


class FindRange(Operation[GreyImage | VolumeStream]):
    """The least and the greatest value of each file that has more than 8 bits."""

    @property
    def columns(self) -> tuple[str, ...]:
        return ("least", "greatest")

    def seconds_without_numba(self, size: Size) -> float:
        return 0

    def compute(self, device: Device, data: GreyImage | VolumeStream) -> Results:
        ends: list[float] = []
        for values, stored in data.greys():
            if np.dtype(stored).itemsize == 1:
                break
            if extremes := finite_range(values):
                ends += extremes
        return Results(1, {"least": min(ends, default=None), "greatest": max(ends, default=None)})
