"""Write each item's output without losing anything, and keep what an earlier run made."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from gpucurve.batch.entries import Entry
from gpucurve.batch.keeping import confirm, confirmed, holds
from gpucurve.batch.original import PLAIN
from gpucurve.batch.results import Files, Output
from gpucurve.core.errors import ImageError, describe
from gpucurve.files.atomic import discard, new_run_id, temporary_for, write_whole
from gpucurve.files.existing import inspect
from gpucurve.files.naming import Naming
from gpucurve.files.slice_folders import stale_slices, write_slices
from gpucurve.files.targets import replaces_an_input
from gpucurve.formats.marks import MARK_ENDING, mark_beside

RESUMED = "kept from an earlier run: {count}"
STALE = "an earlier run's output remains for {count} that failed now ({files})"
PREVIEW = "preview"


@dataclass(frozen=True, kw_only=True)
class Sink:
    # Both end in a separator.
    folder: str
    preview_folder: str | None = None
    naming: Naming
    # What the marks call these outputs. One kind never replaces another.
    kind: str
    command: str
    # All the options that shape an output, as text.
    options: str
    # By an input's path, the name that its output goes by, where that is not its own.
    renamed: Mapping[str, str] = field(default_factory=dict)
    # Tell one input folder's outputs from another's. The keys are as `top_of` gives them.
    origins: Mapping[str, str] = field(default_factory=dict)
    # Whether to leave those of other input folders alone, as in a folder that no one named.
    keeps_to_origin: bool = False
    # The operation's columns and notes, which each mark records.
    columns: tuple[str, ...]
    notes: Mapping[str, str] = field(default_factory=dict)
    overwrite: bool
    # The folders that lie inside an input folder, where a file that is not ours may be an input.
    among_inputs: tuple[str, ...]
    resume: bool = False
    run_id: str = field(default_factory=new_run_id)
    # The one file that rows name, if the outputs are parts which the command then joins.
    joined_into: str | None = None
    # What relative paths start from, where a worker's own folder may differ.
    base: str = ""

    def resumes(self, entry: Entry) -> bool:
        """Finish the entry from its output's mark, if that shows it to be still right."""
        if not self.resume:
            return False
        wanted = {"source": entry.digest, "options": self.options, "folder": entry.folder_digest}
        if entry.within_digest:
            wanted["within"] = entry.within_digest
        for target in self._targets(entry):
            facts = self._facts_with(wanted, target, self.kind)
            if facts and self._has_preview(entry, wanted):
                entry.reading, entry.output = facts["reading"], target
                entry.rows = [tuple(facts[name] for name in self.columns)]
                notes = (text for key, text in self.notes.items() if facts.get(key))
                entry.notes += (RESUMED, *notes)
                return True
        return False

    def facts_of(self, entry: Entry, row: dict[str, Any]) -> dict[str, Any]:
        """For the entry's marks. `row` has the operation's columns and notes."""
        top = top_of(entry.path.removesuffix(entry.name), entry.relative)
        return {
            "kind": self.kind,
            "source": entry.digest,
            "options": self.options,
            "reading": entry.reading,
            **row,
            "origin": self.origins.get(top, ""),
            "folder": entry.folder_digest,
            **({"within": entry.within_digest} if entry.within_digest else {}),
        }

    def write(
        self, entry: Entry, facts: dict[str, Any], files: Files, preview: Output | None
    ) -> None:
        """Raises ImageError."""
        stem = entry.relative + self.naming.stem(self._name_of(entry))
        # A folder of slices is one output.
        entry.output = self.folder + stem + files[0][0].partition(os.sep)[0]
        # The output goes last, so a row with an error has none.
        is_new = False
        if preview and self.preview_folder:
            marked = facts | {"kind": PREVIEW}
            picture = preview.encode(entry.original or PLAIN, marked)
            is_new = self._put(self.preview_folder, self._preview_target(entry), picture, marked)
        is_new |= self._put(self.folder, entry.output, files, facts)
        if not is_new:
            entry.notes += (RESUMED,)
        self._remove_other_formats(entry, facts)

    def mention_stale_output(self, entry: Entry) -> None:
        """For an entry that failed. Its old output is not deleted, as it may be the only copy."""
        entry.output = None
        for target in self._targets(entry):
            if entry.failure and inspect(self._located(target), self.kind).facts:
                remedies = (entry.failure.remedy, f"{target} is from an earlier run")
                entry.failure = entry.failure._replace(remedy="; ".join(filter(None, remedies)))
                entry.notes = (STALE,)

    def abandon(self, entry: Entry) -> None:
        """Clear what a stopped worker may have left of this item."""
        for target in self._targets(entry):
            discard(temporary_for(target, self.run_id))
        if self.preview_folder:
            discard(temporary_for(self._preview_target(entry), self.run_id))

    def _name_of(self, entry: Entry) -> str:
        # A folder of slices may be given as ".", which on a cluster is not the worker's own.
        return entry.location if self.naming.in_3d else self.renamed.get(entry.path, entry.name)

    def _located(self, target: str) -> str:
        return os.path.join(self.base, target) if self.base else target

    def _targets(self, entry: Entry) -> list[str]:
        names = self.naming.outputs(self._name_of(entry))
        return [self.folder + entry.relative + name for name in names]

    def _preview_target(self, entry: Entry) -> str:
        return f"{self.preview_folder}{entry.relative}{self.naming.stem(self._name_of(entry))}.png"

    def _has_preview(self, entry: Entry, wanted: dict[str, Any]) -> bool:
        if not self.preview_folder:
            return True
        return bool(self._facts_with(wanted, self._preview_target(entry), PREVIEW))

    def _facts_with(self, wanted: dict[str, Any], target: str, kind: str) -> dict[str, Any]:
        """Those of an output that is whole and has the wanted ones. Otherwise none."""
        facts = inspect(path := self._located(target), kind).facts
        if not wanted.items() <= facts.items():
            facts = confirmed(path, facts)
        return facts if wanted.items() <= facts.items() else {}

    def _put(self, folder: str, target: str, files: Files, facts: dict[str, Any]) -> bool:
        """Write an output or a preview. False if --resume keeps the one that is there."""
        location, (ending, data) = self._located(target), files[0]
        if self.resume and self._keeps(location, facts, files):
            return False

        def permit(path: str) -> None:
            shown = target if path == location else os.path.join(target, os.path.basename(path))
            self._permit(folder, shown, path, facts)

        try:
            if ending.startswith(os.sep):
                slices = {name[1:]: each for name, each in files}
                write_slices(location, slices, self.kind, self.run_id, permit)
                return True
            if files[-1][0] == MARK_ENDING:
                # Wherever a run is killed, no output stands beside another's mark.
                if os.path.lexists(location):
                    permit(location)
                    os.unlink(location)
                write_whole(mark_beside(location), files[-1][1], self.run_id)
            write_whole(location, data, self.run_id, permit)
        except OSError as error:
            raise ImageError("cannot write {target}: " + describe(error), target=target) from error
        return True

    def _keeps(self, location: str, facts: dict[str, Any], files: Files) -> bool:
        """For --resume: whether an output is still right, although its mark did not show it."""
        if not os.path.exists(location):
            return False
        kind, (ending, data) = facts["kind"], files[0]
        if not ending.startswith(os.sep):
            ndim = 3 if self.naming.in_3d and kind != PREVIEW else 2
            is_right = len(files) == 1 and self._is_right(location, data, facts, ndim)
        else:
            is_right = all(self._is_right(location + name, data, facts, 2) for name, data in files)
            is_right = is_right and not stale_slices(location, {n[1:] for n, _ in files}, kind)
        if is_right:
            confirm(location, inspect(location, kind).facts, facts)
        return is_right

    def _is_right(self, path: str, data: bytes, facts: dict[str, Any], ndim: int) -> bool:
        old = inspect(path, facts["kind"]).facts
        # It may stay only if the mark's checksum of the reading is what has changed.
        if old.get("options") != self.options or old.get("folder") == facts["folder"]:
            return False
        return holds(path, data, ndim, self.run_id)

    def _permit(self, folder: str, target: str, location: str, facts: dict[str, Any]) -> None:
        if self.overwrite and folder not in self.among_inputs:
            return
        existing = inspect(location, kind := facts["kind"])
        is_of_others = existing.facts.get("origin") not in (None, facts["origin"])
        if self.keeps_to_origin and is_of_others and folder == self.folder:
            remedy = "name a folder for these with -o"
            raise ImageError("{target} was made from other inputs", remedy, "-o", target=target)
        if existing.replaceable:
            return
        if folder in self.among_inputs:
            error = replaces_an_input(target)
            if kind == PREVIEW:
                error.remedy, error.option = "name another folder with --preview", "--preview"
            raise error
        raise ImageError(
            "{target} exists, and is not a {what} as `{command}` wrote it",
            "pass --overwrite",
            "--overwrite",
            target=target,
            what=kind,
            command=self.command,
        )

    def _remove_other_formats(self, entry: Entry, facts: dict[str, Any]) -> None:
        """An earlier run may have needed TIFF where this one did not, or the other way round."""
        for target in self._targets(entry):
            if target != entry.output and os.path.isfile(location := self._located(target)):
                old = inspect(location, self.kind).facts
                # Beside a folder v, a file v.nrrd is another input.
                is_own = not self.naming.in_3d or old.get("source") == entry.digest
                if is_own and old.get("origin") == facts["origin"]:
                    with suppress(OSError):
                        os.unlink(location)


def top_of(folder: str, relative: str) -> str:
    """The input folder that the output folder stands for, from one of its subfolders."""
    return folder.removesuffix(relative)
