import gc
import os
from itertools import islice

import click

from gpucurve.bits import pack
from gpucurve.cli import options
from gpucurve.cli.output import progress_bar
from gpucurve.curves import KINDS, MIN_SIZE, iter_curves
from gpucurve.files import marks
from gpucurve.files.atomic import new_run_id, write_whole
from gpucurve.formats.writing import encode_mask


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
    gc.enable()

    def paths(index: int) -> list[str]:
        return [
            os.path.join(folder, part, f"{kind}_{index:06}.png") for part in ("curves", "inside")
        ]

    for path in () if overwrite else (path for index in range(count) for path in paths(index)):
        if os.path.lexists(path) and not marks.is_replaceable(path, "generated"):
            raise click.UsageError(
                f"{path} exists, and `generate` did not write it; pass --overwrite"
            )

    run_id, bar = new_run_id(), progress_bar(count, "curve", quiet)
    try:
        for index, pair in enumerate(islice(iter_curves(kind, size, seed), count)):
            for path, mask in zip(paths(index), pair, strict=True):
                write_whole(path, encode_mask(pack(mask[None]), 1, {"kind": "generated"}), run_id)
            if bar is not None:
                bar.update()
    except (ValueError, MemoryError) as error:
        raise click.UsageError(str(error)) from error
    finally:
        if bar is not None:
            bar.close()
    if not quiet:
        click.echo(f"{count:,} {kind} curves of {size}×{size} in {folder}", err=True)
