import os
import re
from collections.abc import Iterator
from itertools import islice

import click

import gpucurve.core.process as process
from gpucurve.batch.rows import printable
from gpucurve.commands.shared import options
from gpucurve.commands.shared.report import progress_bar
from gpucurve.core.bits import pack
from gpucurve.curves import KINDS, MIN_SIZE, iter_curves
from gpucurve.files.atomic import discard, new_run_id, write_whole
from gpucurve.files.existing import inspect
from gpucurve.formats.writing import encode_mask

PARTS = ("curves", "inside")


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False))
@click.option("--kind", type=click.Choice(KINDS), default="polar", help="The family of curves.")
@click.option("--count", type=click.IntRange(1), default=100, help="How many, all different.")
@click.option("--size", type=click.IntRange(MIN_SIZE), default=42, help="Width and height.")
@click.option(
    "--seed", type=click.IntRange(0), default=0, help="The same seed gives the same curves."
)
@options.overwrite
@options.quiet
def generate(
    folder: str, kind: str, count: int, size: int, seed: int, overwrite: bool, quiet: bool
) -> None:
    """Draw digital Jordan curves, with their true insides.

    The same names go into DIR/curves/ and DIR/inside/. The inside leaves the curve out.

    \b
      gpucurve generate data/ --kind spiral --count 1000
    """
    process.start_working()
    surplus = []
    for index, path in _earlier_files(folder, kind):
        is_ours = inspect(path, "generated").replaceable
        if index >= count and is_ours:
            surplus.append(path)
        elif index < count and not is_ours and not overwrite:
            raise click.UsageError(
                f"{path} exists, and `generate` did not write it; pass --overwrite"
            )

    run_id, mark = new_run_id(), {"kind": "generated"}
    try:
        with progress_bar(count, "curve", quiet) as bar:
            for index, pair in enumerate(islice(iter_curves(kind, size, seed), count)):
                for part, mask in zip(PARTS, pair, strict=True):
                    path = os.path.join(folder, part, f"{kind}_{index:06}.png")
                    write_whole(path, encode_mask(pack(mask[None]), 1, mark), run_id)
                if bar is not None:
                    bar.update()
    except (ValueError, MemoryError) as error:
        raise click.UsageError(str(error)) from error
    for path in surplus:
        discard(path)
    if not quiet:
        click.echo(f"{count:,} {kind} curves of {size}×{size} in {printable(folder)}", err=True)
        if others := [each for each in KINDS if each != kind and any(_earlier_files(folder, each))]:
            click.echo(f"it also holds earlier {' and '.join(others)} curves", err=True)
        if surplus:
            click.echo(f"removed {len(surplus):,} files of an earlier, larger run", err=True)


def _earlier_files(folder: str, kind: str) -> Iterator[tuple[int, str]]:
    for part in (os.path.join(folder, part) for part in PARTS):
        for name in os.listdir(part) if os.path.isdir(part) else ():
            if match := re.fullmatch(rf"{kind}_([0-9]{{6,}})\.png", name):
                yield int(match[1]), os.path.join(part, name)
