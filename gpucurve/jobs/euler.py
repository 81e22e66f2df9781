from dataclasses import dataclass

from gpucurve.batch.devices import Device
from gpucurve.batch.job import Operation, Size
from gpucurve.batch.results import Results
from gpucurve.jobs.columns import results_for
from gpucurve.operations.euler import count_euler, count_quads
from gpucurve.sources.data import Masks

QUADS = tuple(f"q{pattern:04b}" for pattern in range(16))


@dataclass(frozen=True)
class Euler(Operation[Masks]):
    conn: int
    formula: str | None = None
    quads: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        return ("conn", "euler", *QUADS) if self.quads else ("conn", "euler")

    def compute(self, device: Device, data: Masks) -> Results:
        euler = count_euler(device.backend, data.bits, self.conn, self.formula)
        results = results_for(device, data, conn=self.conn, euler=euler)
        if self.quads:
            counts = device.backend.download(count_quads(device.backend, data.bits))
            results.columns.update(zip(QUADS, counts.T, strict=True))
        return results

    def seconds_without_numba(self, size: Size) -> float:
        return 0
