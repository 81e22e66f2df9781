import sys
from typing import Any

import click

import gpucurve.core.process as process
import gpucurve.discovery as discovery
from gpucurve.batch.machine import usable_memory
from gpucurve.commands.shared import options
from gpucurve.commands.shared.tables import formatter_for
from gpucurve.operations.objects.formulas import FORMULA_NAMES

# All runs train side by side, each on its own samples.
BYTES_A_RUN = 400_000


@click.command()
@click.option(
    "--conn",
    type=click.Choice([4, 8, 6, 26]),
    default=8,
    help="6 and 26 learn the 256 bit-octos of volumes.",
)
@click.option(
    "--formula",
    type=click.Choice(FORMULA_NAMES),
    default="top-left",
    help="Pad the samples as leads to this formula.",
)
@click.option(
    "--runs", type=click.IntRange(1), default=100, help="Perceptrons to train and average."
)
@click.option(
    "--seed", type=click.IntRange(0), default=0, help="For the samples and the first weights."
)
@options.format_name
def discover(format_name: str | None, **choices: Any) -> None:
    """Learn a formula for the Euler number from random images.

    Prints each pattern's mean and rounded weight, then the formula and how it fared on fresh
    samples. The exit status is 1 if it got any wrong.

    \b
      gpucurve discover --conn 4 --formula top-right
    """
    process.start_working()
    if choices["conn"] in (4, 8) and choices["runs"] * BYTES_A_RUN > usable_memory():
        most = usable_memory() // BYTES_A_RUN
        raise click.UsageError(f"--runs can be at most {most} in this machine's memory")
    found = discovery.discover(**choices)
    rounded = [int(each) if each.is_integer() else each for each in found.rounded.tolist()]
    columns = ("pattern", "weight", "rounded")
    formatter = formatter_for(sys.stdout, None, format_name, columns, {"pattern": 8})
    rows = list(zip(found.patterns, found.weights.tolist(), rounded, strict=True))
    click.echo(formatter.heading() + formatter.lines(rows), nl=False)
    samples = "images" if choices["conn"] in (4, 8) else "volumes"
    verdict = f"right on {found.checked - found.wrong:,} of {found.checked:,} fresh {samples}"
    if found.wrong:
        verdict += "; try more --runs"
    click.echo(f"{found.formula}\n{verdict}", err=True)
    click.get_current_context().exit(1 if found.wrong else 0)
