"""Find the images under files and folders, in natural order."""

import os
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple, TypeAlias

from gpucurve.core.errors import describe
from gpucurve.formats.names import EXTENSIONS, name_of, natural_key

_ZEROED = str.maketrans("123456789", "0" * 9)
ARRAYS = (".npy", ".npz")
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
    # The one name is a folder, whose images are the slices of a volume.
    is_slices: bool = False


def as_text(path: str) -> str:
    """The same path, in a form that a spreadsheet does not take for a formula."""
    return os.path.join(os.curdir, path) if path.startswith(_FORMULA_STARTS) else path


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


def walk(
    paths: Sequence[str],
    skip: Sequence[str] = (),
    endings: tuple[str, ...] = (*EXTENSIONS, *ARRAYS),
) -> Iterator[Group]:
    """Hidden files do not count. A folder in `skip` is a group of no names, unless it is a path."""
    for path in map(as_text, paths):
        if os.path.isdir(path):
            yield from walk_folder(path, len(paths) > 1, skip, endings, _in_images)
        else:
            name = os.path.basename(path)
            links = [name] if os.path.islink(path) else []
            yield Group(path.removesuffix(name), "", [name], links, is_named=True)


class Subfolder(NamedTuple):
    path: str
    relative: str
    ancestors: tuple[Identity | None, ...]


class FolderContents(NamedTuple):
    """A folder's subfolders and wanted files."""

    # Of both, in natural order.
    names: list[str]
    folders: set[str]
    # The files that are symbolic links.
    links: set[str]


Contents: TypeAlias = list[Group | Subfolder]


def walk_folder(
    path: str,
    is_one_of_several: bool,
    skip: Sequence[str],
    endings: tuple[str, ...],
    arrange: Callable[[Subfolder, FolderContents], Contents],
) -> Iterator[Group]:
    """`arrange` says which items a folder has, and which of its subfolders to enter."""
    skipped = set(map(identity, skip)) - {None}
    relative = os.path.join(name_of(path), "") if is_one_of_several else ""
    # A stack in place of recursion, which would end at a thousand levels.
    pending: Contents = [Subfolder(path, relative, ())]
    while pending:
        place = pending.pop()
        if isinstance(place, Group):
            yield place
            continue
        own = identity(place.path)
        if place.ancestors and own in skipped:
            yield Group(os.path.join(place.path, ""), place.relative, [])
            continue
        try:
            if own is not None and own in place.ancestors:
                raise OSError(0, "the link loops back to a folder that holds it")
            listing = _list(place.path, endings)
        except OSError as error:
            yield Group(place.path, place.relative, [""], error=describe(error))
            continue
        pending += reversed(arrange(place._replace(ancestors=(*place.ancestors, own)), listing))


def _list(path: str, endings: tuple[str, ...]) -> FolderContents:
    names, folders, links = [], set(), set()
    with os.scandir(path) as entries:
        for entry in entries:
            name = entry.name
            if name[0] == ".":
                continue
            is_link = entry.is_symlink()
            if os.path.isdir(entry.path) if is_link else entry.is_dir():
                folders.add(name)
            elif not name.lower().endswith(endings):
                continue
            elif is_link:
                links.add(name)
            names.append(name)
    # Names that differ only in zero-padded numbers are in natural order when in plain order.
    is_padded = len(set("\0".join(names).translate(_ZEROED).split("\0"))) == 1
    names.sort(key=None if is_padded else natural_key)
    return FolderContents(names, folders, links)


def _in_images(place: Subfolder, listing: FolderContents) -> Contents:
    """An array is an image, unless it lies beside images, as Cellpose's sidecars do."""
    files = [name for name in listing.names if name not in listing.folders]
    arrays = {name for name in files if name[-4:].lower() in ARRAYS}
    if arrays:
        from gpucurve.formats.volumes.numpy_files import is_image_array

        # Archives count only where there is nothing else.
        items = [name for name in files if name[-4:].lower() != ".npz"] or files
        if arrays.issuperset(items) and is_image_array(os.path.join(place.path, items[0])):
            arrays.difference_update(items)
        listing = listing._replace(names=[name for name in listing.names if name not in arrays])
    return in_groups(place, listing)


def in_groups(place: Subfolder, listing: FolderContents) -> Contents:
    """Each file is an item, and each subfolder is entered."""
    folder, relative = os.path.join(place.path, ""), place.relative
    contents: Contents = []
    for is_folder, alike in groupby(listing.names, listing.folders.__contains__):
        if is_folder:
            contents += (
                Subfolder(folder + name, relative + name + os.sep, place.ancestors)
                for name in alike
            )
        else:
            files = list(alike)
            links = list(filter(listing.links.__contains__, files))
            contents.append(Group(folder, relative, files, links))
    return contents
