from dataclasses import dataclass

from gpucurve.batch.devices import Device
from gpucurve.batch.job import Operation
from gpucurve.batch.results import Results
from gpucurve.jobs.columns import Shown, results_for, spacing_of
from gpucurve.operations.object_tables import Objects, VolumeObjects
from gpucurve.operations.objects import list_objects
from gpucurve.sources.data import LabelMap, Masks

# An object's measures, and its row as JSON with a path of about 80 characters.
ROW_BYTES = 600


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
        if self.shown.label:
            return ROW_BYTES
        # Where corners join, as they do for conn 8 and the holes of conn 4, dots are the most.
        corners_join = self.conn == (4 if self.holes else 8)
        return ROW_BYTES / 4 if corners_join else ROW_BYTES / 2

    def compute(self, device: Device, data: Masks | LabelMap) -> Results:
        table = list_objects(
            device.backend, data.pixels, self.conn, self.holes, self.min_size, spacing_of(data)
        )
        return results_for(device, data, conn=self.conn, **table._asdict())
