from collections.abc import Mapping

import click

from gpucurve.batch.devices import Device
from gpucurve.batch.items import Items
from gpucurve.batch.job import Job, Operation
from gpucurve.batch.results import Results
from gpucurve.commands.shared import options
from gpucurve.commands.shared.inputs import Inputs, reads_images
from gpucurve.commands.shared.running import run
from gpucurve.operations.fill.jordan import COLUMNS, NOWHERE, check_bits

NOT_JORDAN = "not one Jordan curve: {count} ({files})"


class Check(Operation[Items]):
    columns = COLUMNS

    @property
    def notes(self) -> Mapping[str, str]:
        return {"not_jordan": NOT_JORDAN}

    def working_bytes(self, has_labels: bool) -> float:
        return 2

    def compute(self, device: Device, data: Items) -> Results:
        found = check_bits(device.backend, data.masks)
        problems = [problem or None for problem in found.problem.tolist()]
        columns = found._asdict() | {"problem": problems, "not_jordan": ~found.jordan}
        results = Results.of(device, data, **columns)
        for axis in ("row", "column"):
            places = results.columns[axis].tolist()
            results.columns[axis] = [None if at == NOWHERE else at for at in places]
        return results


@click.command()
@options.paths
@options.report_file
@reads_images
def check(inputs: Inputs) -> int:
    """Tell whether each image is one digital Jordan curve.

    If it is not, `problem` says why, and `row` and `column` where to look, counted from 0. The
    exit status is then 1.

    \b
      gpucurve check curves/
    """
    summary = run(inputs, Job(inputs.source(inputs.files(label_maps="merged")), Check()))
    return 1 if NOT_JORDAN in summary.notes else summary.status
