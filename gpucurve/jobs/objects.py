from dataclasses import dataclass

from gpucurve.batch.devices import Device
from gpucurve.batch.job import Operation
from gpucurve.batch.results import Results
from gpucurve.jobs.columns import Shown, results_for, spacing_of
from gpucurve.operations.object_tables import Objects, VolumeObjects
from gpucurve.operations.objects import list_objects
from gpucurve.sources.data import LabelMap, Masks


@dataclass(frozen=True)
class ListObjects(Operation[Masks | LabelMap]):
    conn: int
    holes: bool
    min_size: int
    shown: Shown

    @property
    def columns(self) -> tuple[str, ...]:
        _, number, *measures = (VolumeObjects if self.shown.depth else Objects)._fields
        return (number, *self.shown.around(measures))

    @property
    def working_bytes(self) -> float:
        return 300 if self.shown.label else 80

    def compute(self, device: Device, data: Masks | LabelMap) -> Results:
        table = list_objects(
            device.backend, data.pixels, self.conn, self.holes, self.min_size, spacing_of(data)
        )
        return results_for(device, data, conn=self.conn, **table._asdict())
