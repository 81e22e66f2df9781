"""What the commands that write an output for each input share."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields
from functools import wraps
from itertools import islice
from typing import Any

import click

from gpucurve.batch.job import Data, Job, Operation, Source
from gpucurve.batch.rows import printable
from gpucurve.batch.sink import Sink, top_of
from gpucurve.batch.summary import Summary
from gpucurve.commands.shared.inputs import Inputs
from gpucurve.commands.shared.options import Command
from gpucurve.commands.shared.running import run_job
from gpucurve.core.errors import describe
from gpucurve.files.atomic import clear_temporaries, new_run_id
from gpucurve.files.existing import inspect
from gpucurve.files.finding import as_text, identity
from gpucurve.files.naming import Naming
from gpucurve.files.targets import refusals, with_endings_kept
from gpucurve.formats.names import EXTENSIONS, is_volume_name, name_of

_FOLDER = click.Path(file_okay=False, readable=False)
_PREVIEW = click.option(
    "--preview", type=_FOLDER, help="Also write pictures to look at into this folder."
)
# How many of the files in a default output folder are asked where they came from.
SAMPLED_OUTPUTS = 8


@dataclass(frozen=True)
class Destination:
    command: str
    # What the outputs are, as their marks and the messages say it.
    kind: str
    # Of the default folder's name.
    ending: str
    output: str | None
    preview: str | None
    resume: bool
    # As `Naming.ending`.
    file_ending: str = ""
    # The name of one file for all items. Each one's part of it is kept, hidden, for --resume.
    joined_into: str | None = None

    def run(
        self,
        inputs: Inputs,
        source: Source[Data],
        operation: Operation[Data],
        options: dict[str, Any],
        may_need_tiff: bool = True,
    ) -> Summary:
        """`options` are those of the operation that differ from their defaults."""
        folders = self.folders(inputs)
        found = inputs.walk(skip=folders)
        groups = [group for group in found if group.names]
        read = inputs.with_partners(groups)
        naming = Naming(inputs.in_3d, may_need_tiff, self.file_ending)
        renamed = {} if inputs.in_3d else with_endings_kept(groups)
        tops = {top_of(group.folder, group.relative) for group in groups}
        is_default = self.output is None and not inputs.common.overwrite
        into = os.path.join(folders[0], ".parts", "") if self.joined_into else folders[0]
        read_from = {identity(group.folder) for group in (*found, *read)}
        sink = Sink(
            folder=into,
            preview_folder=folders[1] if len(folders) > 1 else None,
            naming=naming,
            kind=self.kind,
            command=self.command,
            options=_as_text(options | _reading_options(inputs)),
            renamed=renamed,
            origins={top: _origin(top, folders[0]) for top in tops},
            keeps_to_origin=is_default,
            columns=operation.columns,
            notes=operation.notes,
            overwrite=inputs.common.overwrite,
            among_inputs=tuple(each for each in folders if lies_in(each, read_from)),
            resume=self.resume,
            run_id=new_run_id(),
            joined_into=self.joined_into and folders[0] + self.joined_into,
        )
        if self.resume:
            for stale in {top + group.relative for top in (into, *folders) for group in groups}:
                clear_temporaries(stale)
        longest = max(len(group.relative) + max(map(len, group.names)) for group in groups)
        with made(folders):
            refused = refusals(groups, [into], naming.outputs, renamed, read)
            if self.preview:
                refused = refusals(groups, folders[1:], naming.previews, renamed, read) | refused
            series = inputs.series(groups, refused)
            widths = {"output": len(folders[0]) + longest}
            job = Job(source, operation, sink)
            return run_job(job, inputs.common, read, series, widths=widths)

    def folders(self, inputs: Inputs) -> list[str]:
        """That of the outputs, and that of any previews. Both end in a separator."""
        output, name = self.output, name_of(inputs.paths[0])
        if output is None:
            stem = name if os.path.isdir(inputs.paths[0]) else inputs.stem_of(name)
            output = f"{stem}_{self.ending}"
        named = [each for each in (output, self.preview) if each is not None]
        for each in named:
            is_files_name = each.lower().endswith(EXTENSIONS) or is_volume_name(each)
            if not each or (is_files_name and not os.path.isdir(each)):
                raise click.UsageError(f"-o and --preview take a folder, not {each!r}")
        if len(named) > len(set(map(os.path.realpath, named))):
            raise click.UsageError("--preview needs a folder other than that of the outputs")
        folders = [os.path.join(as_text(each), "") for each in named]
        if self.output is None and not inputs.common.overwrite:
            self._require_own_folder(folders[0], inputs.paths)
        return folders

    def _require_own_folder(self, folder: str, paths: Sequence[str]) -> None:
        """Two input folders of one name have the same default."""
        # A PATH's own folder is its origin if it is a file, or one of several.
        tops = {top for path in paths for top in (path, os.path.dirname(path.rstrip(os.sep)))}
        # The marks of the first release name none.
        own = {None, *(_origin(top, folder) for top in tops)}
        for path in islice(_files_under(folder), SAMPLED_OUTPUTS):
            if inspect(path, self.kind).facts.get("origin") not in own:
                raise click.UsageError(
                    f"{printable(folder)} holds the outputs of other inputs; "
                    "name a folder for these with -o"
                )


def writes(
    command_name: str, kind: str, ending: str, previews: bool = True
) -> Callable[[Command], Command]:
    """Add -o, --preview and --resume, and pass them to the command as `destination`."""

    def decorate(command: Command) -> Command:
        @click.option(
            "-o",
            "--output",
            type=_FOLDER,
            help=f"Folder for the outputs. [default: NAME_{ending}, after the first PATH]",
        )
        @click.option(
            "--resume", is_flag=True, help="Keep what was made from the same input and options."
        )
        @wraps(command)
        def gathering(
            output: str | None, resume: bool, preview: str | None = None, **more: Any
        ) -> Any:
            destination = Destination(command_name, kind, ending, output, preview, resume)
            return command(destination=destination, **more)

        decorated: Command = _PREVIEW(gathering) if previews else gathering
        return decorated

    return decorate


def changed(options: Any) -> dict[str, Any]:
    """The fields of a dataclass that differ from their defaults."""
    values = {each.name: (getattr(options, each.name), each.default) for each in fields(options)}
    return {name: value for name, (value, default) in values.items() if value != default}


def changed_conn(inputs: Inputs, conn: int) -> dict[str, Any]:
    return {} if conn == inputs.conn(None) else {"conn": conn}


def _reading_options(inputs: Inputs) -> dict[str, Any]:
    common = inputs.common
    options = changed(common.reading())
    options["label"] = "+".join(map(str, options.pop("labels", ()))) or None
    options["ignore"] = "+".join(map(str, common.ignore)) or None
    options |= {"merge_labels": common.merge_labels or None, "within": bool(common.within) or None}
    options |= {"channel": common.channel, "time": common.time, "dataset": common.dataset}
    options |= {"ignore_geometry": common.ignore_geometry or None}
    if inputs.in_3d:
        options["ndim"] = 3
    return {name: value for name, value in options.items() if value is not None}


def _as_text(options: dict[str, Any]) -> str:
    """Defaults are left out, so that options which come later keep old marks valid."""
    return " ".join(f"{name}={options[name]}" for name in sorted(options))


def _origin(path: str, folder: str) -> str:
    """From the way between the two, so that they can be moved together."""
    path, folder = os.path.realpath(path), os.path.realpath(folder)
    with suppress(ValueError):  # No way leads to another drive.
        path = os.path.relpath(path, folder)
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:12]


def _files_under(folder: str) -> Iterator[str]:
    """`os.walk` recurses, and so ends at a thousand levels."""
    pending = [folder]
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
                else:
                    yield entry.path


def lies_in(folder: str, others: set[Any]) -> bool:
    return (own := identity(folder)) is not None and own in others


@contextmanager
def made(folders: Sequence[str]) -> Iterator[None]:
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
