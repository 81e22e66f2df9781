"""What the commands that write an output for each input share."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields, replace
from functools import wraps
from itertools import islice
from typing import Any

import click

from gpucurve.batch.job import Data, Job, Operation, Source
from gpucurve.batch.sink import Sink, top_of
from gpucurve.batch.summary import Summary
from gpucurve.commands.shared.inputs import Inputs
from gpucurve.commands.shared.options import OUTPUT_FOLDER, Command
from gpucurve.commands.shared.running import run
from gpucurve.core.errors import describe
from gpucurve.files.atomic import clear_temporaries
from gpucurve.files.existing import inspect
from gpucurve.files.finding import Group, as_text, identity
from gpucurve.files.naming import Naming
from gpucurve.files.targets import refusals, with_endings_kept
from gpucurve.formats.names import EXTENSIONS, is_volume_name, name_of

_PREVIEW = click.option(
    "--preview", type=OUTPUT_FOLDER, help="Also write pictures to look at into this folder."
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
        inputs = replace(inputs, skip=folders)
        groups, read = inputs.groups, inputs.read
        naming = Naming(inputs.finds_volumes, may_need_tiff, self.file_ending)
        renamed = {} if inputs.finds_volumes else with_endings_kept(groups)
        tops = {top_of(group.folder, group.relative) for group in groups}
        into = os.path.join(folders[0], ".parts", "") if self.joined_into else folders[0]
        sink = Sink(
            folder=into,
            preview_folder=folders[1] if len(folders) > 1 else None,
            naming=naming,
            kind=self.kind,
            command=self.command,
            options=_as_text(options | _reading_options(inputs)),
            renamed=renamed,
            origins={top: _origin(top, folders[0]) for top in tops},
            keeps_to_origin=self.output is None and not inputs.overwrite,
            columns=operation.columns,
            notes=operation.notes,
            overwrite=inputs.overwrite,
            among_inputs=among_inputs(folders, [*inputs.walked, *read]),
            resume=self.resume,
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
            widths = {"output": len(folders[0]) + longest}
            return run(inputs, Job(source, operation, sink), inputs.series(refused), widths=widths)

    def folders(self, inputs: Inputs) -> list[str]:
        """That of the outputs, and that of any previews. Both end in a separator."""
        output, name = self.output, name_of(inputs.paths[0])
        if output is None:
            stem = name if os.path.isdir(inputs.paths[0]) else inputs.stem_of(name)
            output = f"{stem}_{self.ending}"
        named = [each for each in (output, self.preview) if each is not None]
        folders = [as_folder(each, "-o and --preview take") for each in named]
        if len(named) > len(set(map(os.path.realpath, named))):
            raise click.UsageError("--preview needs a folder other than that of the outputs")
        if self.output is None and not inputs.overwrite:
            self._require_own_folder(folders[0], inputs.paths)
        return folders

    def _require_own_folder(self, folder: str, paths: Sequence[str]) -> None:
        """Two input folders of one name have the same default."""
        # Outputs come from a PATH, or from its parent if it is a file or one of several.
        tops = {top for path in paths for top in (path, os.path.dirname(path.rstrip(os.sep)))}
        # The marks of the first release name none.
        own = {None, *(_origin(top, folder) for top in tops)}
        for path in islice(_files_under(folder), SAMPLED_OUTPUTS):
            if inspect(path, self.kind).facts.get("origin") not in own:
                raise click.UsageError(
                    f"{folder} holds the outputs of other inputs; name a folder for these with -o"
                )


def writes(kind: str, ending: str, previews: bool = True) -> Callable[[Command], Command]:
    """Add -o, --preview and --resume, and pass them to the command as `destination`."""

    def decorate(command: Command) -> Command:
        @click.option(
            "-o",
            "--output",
            type=OUTPUT_FOLDER,
            help=f"Folder for the outputs. [default: NAME_{ending}, after the first PATH]",
        )
        @click.option(
            "--resume", is_flag=True, help="Keep what was made from the same input and options."
        )
        @wraps(command)
        def gathering(
            output: str | None, resume: bool, preview: str | None = None, **more: Any
        ) -> Any:
            destination = Destination(command.__name__, kind, ending, output, preview, resume)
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
    options = changed(inputs.reading())
    options["label"] = "+".join(map(str, options.pop("labels", ()))) or None
    options["ignore"] = "+".join(map(str, inputs.ignore)) or None
    options |= {"merge_labels": inputs.merge_labels or None, "within": bool(inputs.within) or None}
    options |= {"channel": inputs.channel, "time": inputs.time, "dataset": inputs.dataset}
    options |= {"ignore_geometry": inputs.ignore_geometry or None}
    options |= {"within_dataset": inputs.within_dataset}
    if inputs.in_3d:
        options["ndim"] = 3
    return {name: value for name, value in options.items() if value is not None}


def _as_text(options: dict[str, Any]) -> str:
    """Defaults are left out, so that options which come later keep old marks valid."""
    return " ".join(f"{name}={options[name]}" for name in sorted(options))


def _origin(path: str, folder: str) -> str:
    """A hash of the relative path between the two, so that they can be moved together."""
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


def as_folder(path: str, options_take: str) -> str:
    """Ending in a separator. A name such as out.png is surely a mistake."""
    is_files_name = path.lower().endswith(EXTENSIONS) or is_volume_name(path)
    if not path or (is_files_name and not os.path.isdir(path)):
        raise click.UsageError(f"{options_take} a folder, not {path!r}")
    return os.path.join(as_text(path), "")


def among_inputs(folders: Sequence[str], walked: Sequence[Group]) -> tuple[str, ...]:
    """Those of the folders that the search for inputs came to, even if it skipped them."""
    met = set(map(identity, {group.folder for group in walked})) - {None}
    return tuple(folder for folder in folders if identity(folder) in met)


@contextmanager
def made(folders: Sequence[str]) -> Iterator[None]:
    """A folder that cannot be made is one error, not one a file. An unused one goes again."""
    new = [folder for folder in folders if not os.path.isdir(folder)]
    try:
        for folder in new:
            try:
                os.makedirs(folder, exist_ok=True)
            except OSError as error:
                raise click.UsageError(f"cannot make {folder}: {describe(error)}") from error
        yield
    finally:
        for folder in new:
            with suppress(OSError):
                os.rmdir(folder)
