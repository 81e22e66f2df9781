from typing import Any

import click

from gpucurve.cli import options
from gpucurve.cli.inputs import Inputs
from gpucurve.cli.options import Common
from gpucurve.cli.running import exit_with
from gpucurve.cli.writing import Destination, changed, writes
from gpucurve.jobs.segment import Segment
from gpucurve.operations.arguments import checked_max_hole
from gpucurve.operations.enclosing import METHODS, Enclosure
from gpucurve.operations.segment import REGIONS, parse_walls


@click.command()
@options.paths
@click.option(
    "--method",
    type=click.Choice(METHODS),
    default="fill",
    help="fill and coloring agree on any image. ray is even-odd, and takes only digital Jordan "
    "curves. The nets are the same as ReLU networks.",
)
@click.option(
    "--conn",
    type=click.Choice(["auto", 4, 8, 6, 26]),
    default="auto",
    help="The curve's connectivity. auto is 4 for digital Jordan curves, else 8, and in 3-D 26.",
)
@click.option(
    "--region",
    type=click.Choice(REGIONS),
    default="filled",
    help="What is white. inside leaves the curve out.",
)
@click.option("--steps", type=int, metavar="K", help="Stop the coloring after exactly K steps.")
@click.option(
    "--close-gaps", type=int, metavar="R", default=0, help="Bridge gaps of up to 2R pixels."
)
@click.option(
    "--walls",
    metavar="SIDES",
    multiple=True,
    help="Image edges that count as curve, as in top,left.",
)
@click.option(
    "--max-hole",
    metavar="N",
    default="all",
    callback=options.parse_max_hole,
    help="Fill only holes of at most N pixels.",
)
@click.option("--instances", is_flag=True, help="Give each enclosed region its own number.")
@click.option(
    "--even-odd", is_flag=True, help="Leave an outline within an outline empty, as a ring."
)
@options.per_label
@click.option(
    "--bits", type=click.Choice([1, 8]), help="Write 1-bit files, or 0/255 grey. [default: 1]"
)
@options.also_volumes
@writes("segment", kind="mask", ending="segmented")
@options.reads_images
def segment(
    common: Common,
    paths: tuple[str, ...],
    destination: Destination,
    region: str,
    walls: tuple[str, ...],
    bits: int | None,
    instances: bool,
    **enclosure: Any,
) -> None:
    """Fill closed curves, and write a mask for each image.

    \b
      gpucurve segment imgs/
      gpucurve segment outlines/ -o masks/ --close-gaps 3 --preview look/
      gpucurve segment membranes/ --foreground dark --instances
    """
    inputs = Inputs.of(common, paths)
    if enclosure["conn"] != "auto":
        inputs.conn(enclosure["conn"])
    enclosure["max_hole"] = checked_max_hole(enclosure["max_hole"])
    how = Enclosure(walls=parse_walls(",".join(walls)), ndim=inputs.ndim, **enclosure)
    of_masks = {
        f"--method {how.method}": how.method != "fill",
        "--bits": bits is not None,
        "--region outside": region == "outside",
    }
    if common.per_label:
        _refuse("--per-label", of_masks | {"--instances": instances, "--even-odd": how.even_odd})
    if instances:
        _refuse("--instances", of_masks)

    operation = Segment(
        how=how,
        region=region,
        bits=bits,
        instances=instances,
        per_label=common.per_label,
        previews=bool(destination.preview),
        doubts_side=common.reading().automatic and not common.per_label,
    )
    chosen = changed(how)
    if region != "filled":
        chosen["region"] = region
    if bits == 8:
        chosen["bits"] = bits
    if instances:
        chosen["instances"] = True
    repairs = Enclosure(close_gaps=how.close_gaps, walls=how.walls)
    source = inputs.masks_or_labels(repairs=repairs, for_segment=True)
    writes_numbers = instances or common.per_label
    exit_with(destination.run(inputs, source, operation, chosen, may_need_tiff=writes_numbers))


def _refuse(option: str, others: dict[str, bool]) -> None:
    for other, is_given in others.items():
        if is_given:
            raise click.UsageError(f"{option} cannot go with {other}")
