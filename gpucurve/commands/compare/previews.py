"""Where `compare --preview` writes. Its pictures are the job's outputs, so a sink guards them."""

import os
from collections.abc import Sequence

import click

from gpucurve.batch.sink import PREVIEW, Sink
from gpucurve.commands.shared.inputs import Inputs
from gpucurve.commands.shared.writing import lies_in
from gpucurve.files.atomic import new_run_id
from gpucurve.files.finding import Group, as_text, identity
from gpucurve.files.naming import Naming
from gpucurve.formats.names import EXTENSIONS, is_volume_name


def preview_sink(folder: str, inputs: Inputs, walked: Sequence[Group], conn: int) -> Sink:
    """`walked` has the groups of both sides, with those of no names."""
    is_files_name = folder.lower().endswith(EXTENSIONS) or is_volume_name(folder)
    if not folder or (is_files_name and not os.path.isdir(folder)):
        raise click.UsageError(f"--preview takes a folder, not {folder!r}")
    if identity(folder) in map(identity, inputs.paths):
        raise click.UsageError("--preview needs a folder other than PREDICTED and TRUTH")
    folder = os.path.join(as_text(folder), "")
    read_from = {identity(group.folder) for group in walked}
    return Sink(
        folder=folder,
        preview_folder=None,
        naming=Naming(inputs.in_3d, may_need_tiff=False, ending=".png"),
        kind=PREVIEW,
        command="compare",
        options=f"conn={conn}",
        columns=("conn",),
        notes={},
        overwrite=inputs.common.overwrite,
        among_inputs=(folder,) if lies_in(folder, read_from) else (),
        resume=False,
        run_id=new_run_id(),
    )
