import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import click

from gpucurve.batch.job import Item
from gpucurve.batch.rows import printable
from gpucurve.cli import options
from gpucurve.cli.options import Common
from gpucurve.cli.running import exit_with, images_under, run_job
from gpucurve.errors import describe
from gpucurve.files.atomic import clear_temporaries, new_run_id
from gpucurve.files.finding import EXTENSIONS, as_text, name_of, stem_of
from gpucurve.files.targets import output_name, refusals
from gpucurve.jobs.segment import SegmentJob
from gpucurve.operations.enclosing import METHODS, Enclosure
from gpucurve.operations.segment import REGIONS, parse_walls

_FOLDER = click.Path(file_okay=False, readable=False)


@click.command()
@options.paths
@click.option(
    "-o",
    "--output",
    type=_FOLDER,
    help="Folder for the masks. [default: NAME_segmented, after the first PATH]",
)
@click.option(
    "--method",
    type=click.Choice(METHODS),
    default="fill",
    help="fill and coloring agree on any image. ray is even-odd, and takes only digital Jordan "
    "curves. The nets are the same as ReLU networks.",
)
@click.option(
    "--conn",
    type=click.Choice(["auto", 4, 8]),
    default="auto",
    help="The curve's connectivity. auto is 4 for digital Jordan curves, else 8.",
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
@click.option("--max-hole", type=int, metavar="N", help="Fill only holes of at most N pixels.")
@options.per_label
@click.option(
    "--bits", type=click.Choice([1, 8]), help="Write 1-bit files, or 0/255 grey. [default: 1]"
)
@click.option("--preview", type=_FOLDER, help="Also write pictures to look at into this folder.")
@click.option("--resume", is_flag=True, help="Keep masks made from the same input and options.")
@options.reads_images()
def segment(
    common: Common,
    paths: tuple[str, ...],
    output: str | None,
    region: str,
    walls: tuple[str, ...],
    bits: int | None,
    preview: str | None,
    resume: bool,
    **enclosure: Any,
) -> None:
    """Fill closed curves, and write a mask for each image.

    \b
      gpucurve segment imgs/
      gpucurve segment outlines/ -o masks/ --close-gaps 3 --preview look/
    """
    with options.usage_errors():
        how = Enclosure(walls=parse_walls(",".join(walls)), **enclosure)
    clashes = {
        f"--method {how.method}": how.method != "fill",
        "--bits": bits,
        "--region outside": region == "outside",
    }
    for option in filter(clashes.get, clashes) if common.per_label else ():
        raise click.UsageError(f"--per-label cannot go with {option}")
    if output is None:
        name = name_of(paths[0])
        output = f"{name if os.path.isdir(paths[0]) else stem_of(name)}_segmented"
    folders = [os.path.join(as_text(each), "") for each in (output, preview) if each is not None]
    _require_folders(folders)

    job = SegmentJob(
        how=how,
        region=region,
        bits=bits or 1,
        folder=folders[0],
        preview_folder=folders[1] if len(folders) > 1 else None,
        overwrite=common.overwrite,
        resume=resume,
        run_id=new_run_id(),
        **common.request(repairs=Enclosure(close_gaps=how.close_gaps, walls=how.walls)),
    )
    groups = images_under(paths, skip=folders)
    refused = refusals(groups, folders)
    if resume:
        for stale in {folder + group.relative for folder in folders for group in groups}:
            clear_temporaries(stale)

    def items() -> Iterator[Item]:
        for folder, relative, names, _, error in groups:
            for name in names:
                yield (
                    folder + name,
                    relative + output_name(name),
                    error or refused.get(folder + name),
                )

    longest = max(len(group.relative) + max(map(len, group.names)) for group in groups)
    with _made(folders):
        widths = {"output": len(folders[0]) + longest}
        summary = run_job(job, common, groups, items, widths=widths, output_folders=folders)
    exit_with(summary)


def _require_folders(folders: list[str]) -> None:
    for folder in folders:
        if not folder or (folder[:-1].lower().endswith(EXTENSIONS) and not os.path.isdir(folder)):
            raise click.UsageError(f"-o and --preview take a folder, not {folder[:-1]!r}")
    real = [os.path.realpath(folder) for folder in folders]
    if len(real) > len(set(real)):
        raise click.UsageError("--preview needs a folder other than that of the masks")


@contextmanager
def _made(folders: list[str]) -> Iterator[None]:
    """A folder that cannot be made is one error, not one a file. An unused one goes again."""
    new = [folder for folder in folders if not os.path.isdir(folder)]
    try:
        for folder in new:
            try:
                os.makedirs(folder, exist_ok=True)
            except OSError as error:
                raise click.UsageError(
                    f"cannot make {printable(folder)}: {describe(error)}"
                ) from error
        yield
    finally:
        for folder in new:
            with suppress(OSError):
                os.rmdir(folder)
