"""What a run works through: series of files, cut into chunks, and each file's progress."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from gpucurve.batch.original import Original
from gpucurve.core.errors import Failure
from gpucurve.files.finding import Group
from gpucurve.reading.folder import FolderReading

Row: TypeAlias = tuple[Any, ...]


@dataclass(eq=False)
class Folder:
    """The files that are read one way: those of one folder, or those of it that were named."""

    path: str
    names: list[str]

    def paths(self, base: str) -> list[str]:
        folder = os.path.join(base, self.path)
        return [folder + name for name in dict.fromkeys(self.names)]


@dataclass(frozen=True)
class Series:
    """Consecutive items of one folder. Bare names keep a million files small."""

    # Both end in a separator, or are empty.
    path: str
    relative: str
    names: list[str]
    # The items' folder and then their partners', each replaced by its reading once that is known.
    folders: tuple[Folder | FolderReading, ...] = ()
    # For each kind of partner, such as a truth: each item's path.
    partners: tuple[Sequence[str | None], ...] = ()
    # Why an item fails unread, by its name.
    failures: dict[str, Failure] = field(default_factory=dict)
    # What has been read of each item already, as where one file holds them all.
    contents: Sequence[Any] = ()

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, part: slice) -> Series:
        names = self.names[part]
        failures = {}
        if self.failures:
            failures = {name: self.failures[name] for name in names if name in self.failures}
        partners = tuple(paths[part] for paths in self.partners)
        contents = self.contents[part]
        return replace(self, names=names, partners=partners, failures=failures, contents=contents)

    def entries(self, base: str) -> list[Entry]:
        location = os.path.join(base, self.path)
        path, folders = self.path, self.folders
        entries = [Entry(name, path + name, location + name, folders) for name in self.names]
        for entry, partners in zip(entries, zip(*self.partners, strict=True), strict=False):
            entry.partners = partners
        for entry, content in zip(entries, self.contents, strict=False):
            entry.content = content
        if self.failures:
            for entry in entries:
                entry.failure = self.failures.get(entry.name)
        if self.relative:
            for entry in entries:
                entry.relative = self.relative
        return entries


# What one task is given.
Chunk: TypeAlias = list[Series]


class Entry:
    """One item on its way through a worker. It is done once it has rows or a failure."""

    relative = ""
    partners: tuple[str | None, ...] = ()
    content: Any = None
    width: int | None = None
    height: int | None = None
    # What rows and the summary call the choice of foreground.
    reading: str | None = None
    reading_truth: str | None = None
    original: Original | None = None
    # For outputs' marks: checksums of the file, of the mask of --within, and of its reading.
    digest: str | None = None
    within_digest: str | None = None
    folder_digest: int | None = None
    # The operation's own columns.
    rows: Iterable[Row] | None = None
    output: str | None = None
    failure: Failure | None = None
    # What the summary should count, with places for {count} and {files}.
    notes: tuple[str, ...] = ()

    def __init__(
        self, name: str, path: str, location: str, folders: tuple[Folder | FolderReading, ...]
    ) -> None:
        # Rows show `path`. On a cluster, `location` is absolute.
        self.name, self.path, self.location, self.folders = name, path, location, folders

    @property
    def truth(self) -> str | None:
        return self.partners[0] if self.partners else None

    def was_read_as(self, original: Original) -> None:
        self.original = original
        self.reading, self.reading_truth = original.reading, original.reading_truth

    def fail(self, error: Exception) -> None:
        self.failure, self.rows, self.notes = Failure.of(error), None, ()


def folders_of(groups: Sequence[Group]) -> Iterator[Folder]:
    """Each group's folder. Subfolders split a folder into several groups, as do several PATHs."""
    folders: dict[tuple[str, bool], Folder] = {}
    places = {folder: os.path.abspath(folder) for folder in {group.folder for group in groups}}
    keys = [(places[group.folder], group.is_named) for group in groups]
    for key, group in zip(keys, groups, strict=True):
        folders.setdefault(key, Folder(group.folder, [])).names += group.names
    return (folders[key] for key in keys)


def series_of(groups: Sequence[Group], refused: Mapping[str, Failure]) -> list[Series]:
    """`refused` says, by path, which items fail unread."""
    series: list[Series] = []
    last_folder = None
    for group, folder in zip(groups, folders_of(groups), strict=True):
        failures = {}
        if group.error:
            failures = {group.names[0]: Failure(group.error, group.error)}
        elif refused:
            paths = {name: group.folder + name for name in group.names}
            failures = {name: refused[path] for name, path in paths.items() if path in refused}
        if group.is_named and folder is last_folder and group.folder == series[-1].path:
            # A shell's glob names thousands of neighbours, which then travel together.
            series[-1].names.extend(group.names)
            series[-1].failures.update(failures)
        else:
            series.append(
                Series(group.folder, group.relative, list(group.names), (folder,), (), failures)
            )
        last_folder = folder
    return series
