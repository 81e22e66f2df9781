from dataclasses import dataclass

from gpucurve.arrays import Array
from gpucurve.batch.devices import Device
from gpucurve.batch.job import Operation
from gpucurve.batch.results import Results
from gpucurve.jobs.columns import Shown, results_for
from gpucurve.jobs.outputs import Numbers, Preview
from gpucurve.operations.label import number_objects
from gpucurve.operations.preview import INSTANCE_COLOURS, instance_indices
from gpucurve.sources.data import LabelMap, Masks


@dataclass(frozen=True)
class Label(Operation[Masks | LabelMap]):
    conn: int
    min_size: int
    per_label: bool
    in_3d: bool
    previews: bool

    @property
    def columns(self) -> tuple[str, ...]:
        return Shown(depth=self.in_3d).around(["objects"])

    @property
    def working_bytes(self) -> float:
        if self.per_label:
            return 100
        return 24 if self.min_size > 1 else 17

    def compute(self, device: Device, data: Masks | LabelMap) -> Results:
        numbers, counts = number_objects(
            device.backend, data.pixels, self.conn, self.min_size, narrow=self.in_3d
        )
        results = results_for(device, data, conn=self.conn, objects=counts)
        results.outputs = numbered_outputs(device, data, numbers, counts)
        if self.previews:
            results.previews = Preview.each(
                device, data.items, instance_indices, [numbers], INSTANCE_COLOURS
            )
        return results


def numbered_outputs(
    device: Device, data: Masks | LabelMap, numbers: Array, counts: Array
) -> list[Numbers]:
    on_host = device.backend.download(numbers).reshape(data.items, -1, *numbers.shape[1:])
    totals = device.backend.download(counts).tolist()
    return [Numbers(*each, data.layout) for each in zip(on_host, totals, strict=True)]
