from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpucurve.batch.devices import Device
from gpucurve.batch.job import Operation
from gpucurve.batch.results import Results
from gpucurve.bits import Bits
from gpucurve.operations.volume_counters import LabelCounter, MaskCounter
from gpucurve.operations.volume_totals import VolumeMeasures
from gpucurve.sources.streams import VolumeStream


@dataclass(frozen=True)
class MeasureVolume(Operation[VolumeStream]):
    conn: int
    per_label: bool

    @property
    def columns(self) -> tuple[str, ...]:
        fields = VolumeMeasures._fields
        in_units = fields.index("volume")
        own = ("depth", "conn", *fields[:in_units], "unit", *fields[in_units:])
        return ("label", *own) if self.per_label else own

    @property
    def working_bytes(self) -> float:
        return 120 if self.per_label else 60

    def compute(self, device: Device, data: VolumeStream) -> Results:
        shared = {"depth": data.shape[0], "conn": self.conn, "unit": data.geometry.unit}
        if self.per_label:
            return self._each_label(device, data, shared)

        def count(slabs: Iterator[Bits]) -> VolumeMeasures:
            counter = MaskCounter(device.backend, self.conn)
            for slab in slabs:
                counter.add(device.upload(slab))
            return counter.measures(data.geometry.spacing)

        thickness = MaskCounter(device.backend, self.conn).thickness(*data.shape[1:])
        measures, reading = data.masks(thickness, count)
        columns = {name: value.item() for name, value in measures._asdict().items()}
        return Results(1, shared | columns, readings={0: reading})

    def _each_label(self, device: Device, data: VolumeStream, shared: dict[str, Any]) -> Results:
        counter = LabelCounter(device.backend, self.conn)
        thickness = counter.thickness(*data.shape[1:])
        names = data.labels(thickness, lambda slab: counter.add(device.backend.upload(slab)))
        labels, measures = counter.measures(data.geometry.spacing)
        columns = shared | measures._asdict() | {"label": names(labels)}
        return Results(1, columns, np.zeros(len(labels), int), readings={0: "labels"})
