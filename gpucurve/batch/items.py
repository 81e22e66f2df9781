"""What a run works through: series of files, cut into chunks, and each file's progress."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, TypeAlias

from gpucurve.core.errors import Failure, ImageError
from gpucurve.files.finding import Group
from gpucurve.files.pairing import Match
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
    names: Sequence[str]
    # The items' folder and then their truths', each replaced by its reading once that is known.
    folders: tuple[Folder | FolderReading, ...] = ()
    # For pairs, the path of each item's truth.
    truths: Sequence[str | None] = ()
    # Why an item fails unread, by its name.
    failures: Mapping[str, Failure] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, part: slice) -> Series:
        names = self.names[part]
        failures = {}
        if self.failures:
            failures = {name: self.failures[name] for name in names if name in self.failures}
        return replace(self, names=names, truths=self.truths[part], failures=failures)

    def entries(self, base: str) -> list[Entry]:
        location = os.path.join(base, self.path)
        path, folders = self.path, self.folders
        entries = [Entry(name, path + name, location + name, folders) for name in self.names]
        for entry, truth in zip(entries, self.truths, strict=False):
            entry.truth = truth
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
    truth: str | None = None
    width: int | None = None
    height: int | None = None
    # What rows and the summary call the choice of foreground.
    reading: str | None = None
    reading_truth: str | None = None
    # For outputs' marks: checksums of the file, and of its folder's reading.
    digest: str | None = None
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

    def fail(self, error: ImageError | MemoryError) -> None:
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
            names, earlier_failures = series[-1].names, series[-1].failures
            assert isinstance(names, list)
            assert isinstance(earlier_failures, dict)
            names += group.names
            earlier_failures |= failures
        else:
            series.append(
                Series(group.folder, group.relative, list(group.names), (folder,), (), failures)
            )
        last_folder = folder
    return series


def series_of_pairs(
    matches: Sequence[Match], predicted: Sequence[Group], truth: Sequence[Group]
) -> list[Series]:
    """A truth with no partner stands in the prediction's place too."""
    our_folders, their_folders = list(folders_of(predicted)), list(folders_of(truth))
    series = []

    def groups_of(match: Match) -> tuple[int | None, int | None]:
        return (
            match.predicted.group if match.predicted else None,
            match.truth.group if match.truth else None,
        )

    for (ours, theirs), each in groupby(matches, groups_of):
        alike = list(each)
        groups = [predicted[ours]] if ours is not None else []
        groups += [truth[theirs]] if theirs is not None else []
        names = [file.name for match in alike if (file := match.predicted or match.truth)]
        truths = [groups[-1].folder + match.truth.name if match.truth else None for match in alike]
        unread = next((Failure(group.error, group.error) for group in groups if group.error), None)
        failures = {
            name: failure
            for name, match in zip(names, alike, strict=True)
            if (failure := unread or match.failure)
        }
        folders: tuple[Folder, ...] = ()
        if ours is not None and theirs is not None:
            folders = our_folders[ours], their_folders[theirs]
        series.append(Series(groups[0].folder, "", names, folders, truths, failures))
    return series
