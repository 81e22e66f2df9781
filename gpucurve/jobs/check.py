from collections.abc import Mapping

from gpucurve.batch.devices import Device
from gpucurve.batch.job import Operation
from gpucurve.batch.results import Results
from gpucurve.jobs.columns import results_for
from gpucurve.operations.jordan import NOWHERE, JordanCheck, check_bits
from gpucurve.sources.data import Masks

NOT_JORDAN = "not one Jordan curve: {count} ({files})"


class Check(Operation[Masks]):
    @property
    def columns(self) -> tuple[str, ...]:
        return JordanCheck._fields

    @property
    def notes(self) -> Mapping[str, str]:
        return {"not_jordan": NOT_JORDAN}

    @property
    def working_bytes(self) -> float:
        return 2

    def compute(self, device: Device, data: Masks) -> Results:
        found = check_bits(device.backend, data.bits)
        problems = [problem or None for problem in found.problem.tolist()]
        columns = found._asdict() | {"problem": problems, "not_jordan": ~found.jordan}
        results = results_for(device, data, **columns)
        for axis in ("row", "column"):
            places = results.columns[axis].tolist()
            results.columns[axis] = [None if at == NOWHERE else at for at in places]
        return results
