from dataclasses import dataclass

import click

from gpucurve.batch.devices import Device
from gpucurve.batch.job import Job, Operation, Size
from gpucurve.batch.results import Results
from gpucurve.commands.shared import options
from gpucurve.commands.shared.columns import results_for
from gpucurve.commands.shared.inputs import Inputs
from gpucurve.commands.shared.options import Common
from gpucurve.commands.shared.running import exit_with, run_job
from gpucurve.operations.objects.euler import count_euler, count_quads
from gpucurve.operations.objects.formulas import FORMULA_NAMES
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


@click.command()
@options.paths
@options.conn
@click.option(
    "--formula",
    type=click.Choice(FORMULA_NAMES),
    help="Weigh the bit-quads by this formula. All agree.",
)
@click.option("--quads", is_flag=True, help="Add the 16 bit-quad counts, q0000 to q1111.")
@options.report_file
@options.reads_images
def euler(
    common: Common, paths: tuple[str, ...], conn: int, formula: str | None, quads: bool
) -> None:
    """Count objects minus holes in each image.

    \b
      gpucurve euler --conn 8 imgs/
    """
    inputs = Inputs(common, paths)
    exit_with(run_job(Job(inputs.masks(), Euler(conn, formula, quads)), common, inputs.find()))
