from dataclasses import dataclass

from gpucurve.batch.devices import Device
from gpucurve.batch.job import Operation
from gpucurve.batch.results import Results
from gpucurve.jobs.columns import Shown, results_for, spacing_of
from gpucurve.operations.measure import Measures, measure_bits, measure_label_maps
from gpucurve.sources.data import LabelMap, Masks


@dataclass(frozen=True)
class Measure(Operation[Masks | LabelMap]):
    conn: int
    shown: Shown = Shown()  # noqa: RUF009

    @property
    def columns(self) -> tuple[str, ...]:
        return self.shown.around(Measures._fields)

    @property
    def working_bytes(self) -> float:
        return 160 if self.shown.label else 2

    def compute(self, device: Device, data: Masks | LabelMap) -> Results:
        backend, spacing = device.backend, spacing_of(data)
        if isinstance(data, LabelMap):
            columns = measure_label_maps(backend, data.pixels, self.conn, spacing)._asdict()
        else:
            columns = measure_bits(backend, data.bits, self.conn, spacing)._asdict()
        return results_for(device, data, conn=self.conn, **columns)
