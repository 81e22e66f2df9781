"""Find the volumes under files and folders. A folder of slices is one name."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from gpucurve.errors import ImageError, describe
from gpucurve.files.finding import (
    EXTENSIONS,
    Group,
    Identity,
    as_text,
    identity,
    name_of,
    natural_key,
)
from gpucurve.files.slice_names import are_numbered
from gpucurve.formats.opening import open_image

# These formats are for volumes alone. A longer ending comes before one that it ends in.
_ONLY_VOLUMES = (
    *(".nii.gz", ".nii"),
    *(".seg.nrrd", ".seg.nhdr", ".nrrd", ".nhdr"),
    *(".mrc.gz", ".map.gz", ".mrc", ".mrcs", ".map", ".rec"),
)
_VOLUME_FILES = (*_ONLY_VOLUMES, ".npy", ".npz")
_TIFF = (".ome.tif", ".ome.tiff", ".tif", ".tiff")


def is_volume_name(name: str) -> bool:
    """Whether it names a NIfTI, NRRD, MRC or NumPy file. A TIFF's name does not tell.

    >>> is_volume_name("liver.nii.gz"), is_volume_name("stack.tif")
    (True, False)
    """
    return _ends_in(name, _VOLUME_FILES)


def is_image_name(name: str) -> bool:
    return _ends_in(name, EXTENSIONS)


def _ends_in(name: str, endings: tuple[str, ...]) -> bool:
    return name.lower().endswith(endings) and not name.startswith(".")


def volume_stem(name: str) -> str:
    """The name without its format's ending.

    >>> [volume_stem(name) for name in ("a.1.nii.gz", "b.seg.nrrd", "c.ome.tif", "scan.v2/")]
    ['a.1', 'b', 'c', 'scan.v2']
    """
    name = name_of(name)
    for ending in (*_VOLUME_FILES, *_TIFF, *EXTENSIONS):
        if _ends_in(name, (ending,)):
            return name[: -len(ending)]
    return name


def holds_only_volumes(paths: Sequence[str]) -> bool:
    """Whether there are NIfTI, NRRD or MRC files and no other inputs. The first image ends it."""
    found = False
    for name in _file_names(paths):
        if not name.lower().endswith(_ONLY_VOLUMES):
            return False
        found = True
    return found


def _file_names(paths: Sequence[str]) -> Iterator[str]:
    yield from (path for path in paths if not os.path.isdir(path))
    pending, seen = [path for path in paths if os.path.isdir(path)], set()
    while pending:
        folder = pending.pop()
        if identity(folder) in seen:
            continue
        seen.add(identity(folder))
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if is_image_name(entry.name) or is_volume_name(entry.name):
                    yield entry.name
                elif not entry.name.startswith(".") and os.path.isdir(entry):
                    pending.append(entry.path)


def find_volumes(paths: Sequence[str], skip: Sequence[str] = ()) -> list[Group]:
    """Volume files, TIFF stacks and folders of numbered slices, in natural order.

    Hidden files do not count, nor do the folders in `skip` unless they are given as a path. A given
    folder with none of these is itself the one name, so that opening it says what is wrong.
    """
    return [group for group in walk_volumes(paths, skip) if group.names]


def walk_volumes(paths: Sequence[str], skip: Sequence[str] = ()) -> Iterator[Group]:
    """As `find_volumes`, with a group of no names wherever a folder was skipped."""
    skipped = {each for each in map(identity, skip) if each}
    for path in map(_as_name, paths):
        groups = []
        if os.path.isdir(path):
            relative = os.path.join(name_of(path), "") if len(paths) > 1 else ""
            groups = list(_walk(_Folder(path, relative, _alone(path, ""), ()), skipped))
        yield from groups
        if not any(group.names for group in groups):
            yield _alone(path, "")


def _as_name(path: str) -> str:
    """A folder called 007 or 1-2 must not become a number or a date in a spreadsheet."""
    has_letters = any(map(str.isalpha, path.lower().replace("e", "")))
    if path[:1].isdigit() and not has_letters and os.path.isdir(path):
        return os.path.join(os.curdir, path)
    return as_text(path)


def _alone(path: str, relative: str) -> Group:
    bare = path.rstrip(os.sep)
    name = path[len(bare) - len(os.path.basename(bare)) :]
    return Group(path.removesuffix(name), relative, [name], [name] if os.path.islink(bare) else [])


class _Folder(NamedTuple):
    path: str
    relative: str
    # How it is listed if it is a folder of slices.
    as_volume: Group
    ancestors: tuple[Identity | None, ...]


def _walk(top: _Folder, skipped: set[Identity]) -> Iterator[Group]:
    pending: list[Group | _Folder] = [top]
    while pending:
        entry = pending.pop()
        if isinstance(entry, Group):
            yield entry
        elif entry.ancestors and identity(entry.path) in skipped:
            yield Group(os.path.join(entry.path, ""), entry.relative, [])
        else:
            try:
                pending += reversed(_contents(entry))
            except OSError as error:
                yield Group(entry.path, entry.relative, [""], error=describe(error))


def _contents(place: _Folder) -> list[Group | _Folder]:
    own, folder = identity(place.path), os.path.join(place.path, "")
    if own is not None and own in place.ancestors:
        raise OSError(0, "the link loops back to a folder that holds it")
    with os.scandir(place.path) as entries:
        is_folder = {each.name: os.path.isdir(each) for each in entries if each.name[0] != "."}
    names = sorted(is_folder, key=natural_key)
    files = [name for name in names if not is_folder[name]]
    volumes = set(filter(is_volume_name, files))
    tiffs = [name for name in files if _ends_in(name, _TIFF)]
    if _are_stacks([folder + name for name in tiffs]):
        volumes.update(tiffs)
    # An image named like a volume is its preview.
    stems = set(map(volume_stem, volumes))
    images = [name for name in files if is_image_name(name) and volume_stem(name) not in stems]

    contents: list[Group | _Folder] = []
    if are_numbered(images):
        contents.append(place.as_volume)
        # Folders within a folder of slices hold what was made from them.
        if not volumes:
            return contents
    inside = (*place.ancestors, own)
    for name in names:
        group = _alone(folder + name, place.relative)
        if name in volumes or name.endswith(".zarr"):
            contents.append(group)
        elif is_folder[name]:
            contents.append(_Folder(folder + name, place.relative + name + os.sep, group, inside))
    return contents


def _are_stacks(paths: list[str]) -> bool:
    """Whether most of these TIFF files have several pages, going by a sample."""
    votes = []
    for path in {*paths[:1], *paths[len(paths) // 2 :][:1], *paths[-1:]}:
        with suppress(ImageError, OSError), open_image(path) as file:
            votes.append(file.pages > 1)
    return votes.count(True) >= max(votes.count(False), 1)
