from dataclasses import dataclass

import click

from gpucurve.batch.devices import Device
from gpucurve.batch.items import Items
from gpucurve.batch.job import Job, Operation, Size
from gpucurve.batch.results import Results, Shown
from gpucurve.commands.shared import options
from gpucurve.commands.shared.inputs import Inputs, reads_images
from gpucurve.commands.shared.running import run
from gpucurve.core.bits import Bits
from gpucurve.core.errors import OptionError
from gpucurve.operations.objects.euler import count_euler, count_quads, euler_of_labels
from gpucurve.operations.objects.formulas import FORMULA_NAMES
from gpucurve.reading import questions

QUADS = tuple(f"q{pattern:04b}" for pattern in range(16))


@dataclass(frozen=True)
class Euler(Operation[Items]):
    conn: int
    formula: str | None = None
    quads: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        own = ("euler", *QUADS) if self.quads else ("euler",)
        return Shown(label=True, depth=self.conn in (6, 26)).around(own)

    def working_bytes(self, has_labels: bool) -> float:
        return 100 if has_labels else 0

    def compute(self, device: Device, data: Items) -> Results:
        backend, masks = device.backend, data.pixels
        if not isinstance(masks, Bits):
            table = euler_of_labels(backend, masks, self.conn, data.depth)
            return Results.of(device, data, conn=self.conn, **table._asdict())
        if self.conn in (6, 26):
            from gpucurve.operations.volumes.euler import euler_of_volumes

            euler = euler_of_volumes(backend, masks, self.conn, data.depth)
        else:
            euler = count_euler(backend, masks, self.conn, self.formula)
        results = Results.of(device, data, conn=self.conn, euler=euler)
        if self.quads:
            counts = backend.download(count_quads(backend, masks))
            results.columns.update(zip(QUADS, counts.T, strict=True))
        return results

    def seconds_without_numba(self, size: Size) -> float:
        return 0


@click.command()
@options.paths
@options.any_conn
@click.option(
    "--formula",
    type=click.Choice(FORMULA_NAMES),
    help="Weigh the bit-quads by this formula. All agree.",
)
@click.option("--quads", is_flag=True, help="Add the 16 bit-quad counts, q0000 to q1111.")
@options.label_maps
@options.also_volumes
@options.report_file
@reads_images
def euler(inputs: Inputs, conn: int | None, formula: str | None, quads: bool) -> int:
    """Count objects minus holes in each image, volume or label.

    \b
      gpucurve euler --conn 8 imgs/
    """
    counts_quads = quads or formula is not None
    if counts_quads and (inputs.per_label or inputs.in_3d):
        raise OptionError("{quads} and {formula} need one mask of an image")
    files = inputs.files(label_maps=questions.NEEDS_ONE_MASK if counts_quads else "each")
    return run(inputs, Job(inputs.source(files), Euler(inputs.conn(conn), formula, quads))).status
