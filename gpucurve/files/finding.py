"""Find the images under files and folders, in natural order."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple, TypeAlias

from gpucurve.errors import describe

EXTENSIONS = (".png", ".tif", ".tiff", ".bmp", ".gif", ".jpg", ".jpeg")
_NUMBER = re.compile(r"0*([0-9]+)")
_ZEROED = str.maketrans("123456789", "0" * 9)
_FORMULA_STARTS = tuple("=+-@\t\r")

Identity: TypeAlias = tuple[int, int] | str


class Group(NamedTuple):
    """Consecutive images of one folder. Bare names keep a million files small."""

    # Both end in a separator, or are empty.
    folder: str
    # Where the folder lies below its PATH, with that PATH's name if there are several.
    relative: str
    names: list[str]
    # The names that are symbolic links.
    links: Sequence[str] = ()
    # Why the one name, a folder, could not be walked.
    error: str | None = None
    # The one name was given as a PATH, and not found in a folder.
    is_named: bool = False


def natural_key(name: str) -> str:
    """`2` sorts before `10`, as each number is led by its length. One string keeps it lean."""
    parts = _NUMBER.split(name.casefold())
    for index in range(1, len(parts), 2):
        parts[index] = f"0{chr(len(parts[index]))}{parts[index]}"
    return "".join(parts) + "\0" + name


def as_text(path: str) -> str:
    """The same path, in a form that a spreadsheet does not take for a formula."""
    return os.path.join(os.curdir, path) if path.startswith(_FORMULA_STARTS) else path


def name_of(path: str) -> str:
    return os.path.basename(os.path.abspath(path))


def stem_of(name: str) -> str:
    return name.rpartition(".")[0] or name


def identity(path: str) -> Identity | None:
    """The same for every way to reach one file or folder. None if there is none."""
    try:
        status = os.stat(path or os.curdir)
    except OSError:
        return None
    # Some network and cloud drives number nothing.
    if status.st_ino == 0:
        return os.path.normcase(os.path.realpath(path))
    return status.st_dev, status.st_ino


def find_images(paths: Sequence[str], skip: Sequence[str] = ()) -> list[Group]:
    """Hidden files do not count, nor do the folders in `skip` unless they are given as a path."""
    return [group for group in walk(paths, skip) if group.names]


def walk(paths: Sequence[str], skip: Sequence[str] = ()) -> Iterator[Group]:
    """As `find_images`, with a group of no names wherever a folder was skipped."""
    skipped = {each for each in map(identity, skip) if each}
    for path in map(as_text, paths):
        if os.path.isdir(path):
            relative = os.path.join(name_of(path), "") if len(paths) > 1 else ""
            yield from _walk_folder(_Subfolder(path, relative, ()), skipped)
        else:
            name = os.path.basename(path)
            links = [name] if os.path.islink(path) else []
            yield Group(path.removesuffix(name), "", [name], links, is_named=True)


class _Subfolder(NamedTuple):
    path: str
    relative: str
    ancestors: tuple[Identity | None, ...]


def _walk_folder(top: _Subfolder, skipped: set[Identity]) -> Iterator[Group]:
    # A stack in place of recursion, which would end at a thousand levels.
    pending: list[Group | _Subfolder] = [top]
    while pending:
        entry = pending.pop()
        if isinstance(entry, Group):
            yield entry
        else:
            pending += reversed(_contents(entry, skipped))


def _contents(place: _Subfolder, skipped: set[Identity]) -> list[Group | _Subfolder]:
    path, relative, ancestors = place
    own, folder = identity(path), os.path.join(path, "")
    if ancestors and own in skipped:
        return [Group(folder, relative, [])]
    names, folders, links = [], set(), set()
    try:
        if own is not None and own in ancestors:
            raise OSError(0, "the link loops back to a folder that holds it")
        with os.scandir(path) as entries:
            for entry in entries:
                name = entry.name
                if name[0] == ".":
                    continue
                is_link = entry.is_symlink()
                if os.path.isdir(entry.path) if is_link else entry.is_dir():
                    folders.add(name)
                elif not name.lower().endswith(EXTENSIONS):
                    continue
                elif is_link:
                    links.add(name)
                names.append(name)
    except OSError as error:
        return [Group(path, relative, [""], error=describe(error))]

    # Names that differ only in zero-padded numbers are in natural order when in plain order.
    is_padded = len(set("\0".join(names).translate(_ZEROED).split("\0"))) == 1
    names.sort(key=None if is_padded else natural_key)
    contents: list[Group | _Subfolder] = []
    for is_folder, alike in groupby(names, folders.__contains__):
        if is_folder:
            inside = (*ancestors, own)
            contents += (
                _Subfolder(folder + name, relative + name + os.sep, inside) for name in alike
            )
        else:
            files = list(alike)
            contents.append(Group(folder, relative, files, list(filter(links.__contains__, files))))
    return contents
