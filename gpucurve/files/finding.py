"""Find the images under files and folders, in natural order."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import NamedTuple, TypeAlias

from gpucurve.core.arrays import ceil_div
from gpucurve.core.errors import ImageError, describe
from gpucurve.formats.input_files import input_files, is_zarr
from gpucurve.formats.items import open_item
from gpucurve.formats.names import (
    DICOM_ENDINGS,
    EXTENSIONS,
    UNREAD_FILES,
    VOLUME_FILES,
    ends_in,
    name_of,
    natural_key,
)
from gpucurve.formats.volume import Selection
from gpucurve.formats.volumes.arrays import MOST_UNNAMED_CHANNELS

_ZEROED = str.maketrans("123456789", "0" * 9)
ARRAYS = (".npy", ".npz")
SAMPLED_HEADERS = 8
_NO_IMAGES = (*VOLUME_FILES, *UNREAD_FILES)
_STORES = ("HDF5", "Zarr")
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
    # Some are images in formats for volumes, whose pixel sizes are used unasked.
    has_headers: bool = False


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
    endings: tuple[str, ...] = (*EXTENSIONS, *_NO_IMAGES),
    dataset: str | None = None,
    leave_out: Callable[[list[str]], object] = lambda paths: None,
    has_channels: bool = False,
    has_series: bool = True,
) -> Iterator[Group]:
    """Hidden files do not count. A folder in `skip` is a group of no names, unless it is a path.

    `leave_out` is told of the files that are passed over as volumes. With `has_channels`, an array
    of three axes is an image too. Without `has_series`, so is each of a folder's DICOM files.
    """
    arrange = partial(_in_images, endings, dataset, leave_out, has_channels, has_series)
    for path in map(as_text, paths):
        if os.path.isdir(path):
            yield from walk_folder(path, len(paths) > 1, skip, endings, arrange)
        else:
            name = os.path.basename(path)
            links = [name] if os.path.islink(path) else []
            yield Group(path.removesuffix(name), "", [name], links, is_named=True)


def are_flat(
    paths: list[str], dataset: str | None, channel_kinds: str = "", has_channel: bool = False
) -> Iterator[bool]:
    """Whether each readable file of a sample is one voxel thick.

    HDF5 and Zarr do not say that an axis is a depth, so a short one may be channels, if the values
    are of one of NumPy's `channel_kinds`. `has_channel` says that the user has chosen one.
    """
    selection = Selection(0, 0, dataset, shares_dataset=True, of_image=has_channel)
    for path in paths[:: ceil_div(len(paths), SAMPLED_HEADERS) or 1]:
        if os.path.isdir(path) and not is_zarr(path):
            yield False
            continue
        with suppress(ImageError, OSError), open_item(path, 3, selection) as volume:
            is_short = min(volume.shape[::2]) <= MOST_UNNAMED_CHANNELS
            may_be_channels = channel_kinds and is_short and volume.layout.format in _STORES
            yield 1 in volume.shape or bool(
                may_be_channels and volume.slice_at(0).samples.dtype.kind in channel_kinds
            )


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


def _in_images(
    endings: tuple[str, ...],
    dataset: str | None,
    leave_out: Callable[[list[str]], object],
    has_channels: bool,
    has_series: bool,
    place: Subfolder,
    listing: FolderContents,
) -> Contents:
    """An array is an image, unless it lies beside images, as Cellpose's sidecars do.

    Files in formats for volumes all count if some are flat, but several of DICOM are a series.
    """
    folder = os.path.join(place.path, "")
    folders = {
        name for name in listing.folders if not (ends_in(name, endings) and is_zarr(folder + name))
    }
    files = [name for name in listing.names if name not in folders]
    others = [name for name in files if name[-4:] != ".png" and ends_in(name, _NO_IMAGES)]
    if not others:
        return in_groups(place, listing)
    from gpucurve.formats.volumes.numpy_files import is_image_array, is_volume_array

    arrays = [name for name in others if ends_in(name, ARRAYS)]
    dicom = [name for name in others if has_series and ends_in(name, DICOM_ENDINGS)]
    unread = [name for name in others if ends_in(name, UNREAD_FILES)]
    apart = {*arrays, *unread, *(dicom if len(dicom) > 1 else ())}
    headed = [name for name in others if name not in apart]
    has_headers = any(are_flat([folder + name for name in headed], dataset))
    unwanted = set(others).difference(headed if has_headers else ())
    # Archives count only where there is no other array.
    items = [name for name in arrays if name[-4:].lower() != ".npz"] or arrays
    if len(others) < len(files):
        items = items if items and is_volume_array(folder + items[0]) else []
    elif items and (has_headers or has_channels or is_image_array(folder + items[0])):
        unwanted.difference_update(arrays if has_headers else items)
    volumes = unwanted.difference(set(arrays).difference(items))
    if unread:
        data = (path for name in headed for path in input_files(folder + name)[1:])
        volumes.difference_update(map(os.path.basename, data))
    leave_out([folder + name for name in others if name in volumes])
    names = [name for name in listing.names if name not in unwanted]
    return [
        each._replace(has_headers=has_headers) if isinstance(each, Group) else each
        for each in in_groups(place, FolderContents(names, folders, listing.links))
    ]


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
