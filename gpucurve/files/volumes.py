"""Find the volumes under files and folders. A folder of slices is one name."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from gpucurve.core.errors import ImageError
from gpucurve.files.finding import (
    Contents,
    FolderContents,
    Group,
    Subfolder,
    are_flat,
    as_text,
    identity,
    in_groups,
    walk_folder,
)
from gpucurve.formats.input_files import dicom_among, input_files, is_zarr
from gpucurve.formats.names import (
    ONLY_VOLUMES,
    TIFF_ENDINGS,
    UNREAD_FILES,
    ends_in,
    is_image_name,
    is_volume_name,
    name_of,
    volume_stem,
)
from gpucurve.formats.opening import open_image
from gpucurve.formats.slice_names import are_numbered
from gpucurve.formats.volume import Selection


def stated_ndim(
    paths: Sequence[str],
    dataset: str | None = None,
    channel_kinds: str = "",
    has_channel: bool = False,
) -> int | None:
    """None unless all inputs are in formats for volumes. Then 2 if a sample of them is flat."""
    found = False
    for name in file_names(paths):
        if not name.lower().endswith(ONLY_VOLUMES):
            return None
        found = True
    if not found:
        return None
    items = [group.folder + name for group in walk_volumes(paths) for name in group.names]
    sample = are_flat(items, dataset, channel_kinds, has_channel)
    return 2 if next(sample, False) and all(sample) else 3


def holds_volume(path: str, has_channels: bool = False) -> bool:
    """Going by its name and its shape. A TIFF's name does not tell."""
    if not path.lower().endswith((".npy", ".npz")):
        return is_volume_name(os.path.basename(path)) and not any(are_flat([path], None))
    from gpucurve.formats.volumes.numpy_files import is_image_array

    return not (has_channels or is_image_array(path))


def file_names(paths: Sequence[str]) -> Iterator[str]:
    """Of images and volumes, in any order. The first comes at once, however large its folder."""
    yield from (path for path in paths if not os.path.isdir(path))
    pending, seen = [path for path in paths if os.path.isdir(path)], set()
    while pending:
        folder = pending.pop()
        if identity(folder) in seen:
            continue
        seen.add(identity(folder))
        if is_zarr(folder):
            yield name_of(folder).removesuffix(".zarr") + ".zarr"
            continue
        others = []
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if is_image_name(entry.name) or is_volume_name(entry.name):
                    yield entry.name
                elif not entry.name.startswith(".") and os.path.isdir(entry):
                    pending.append(entry.path)
                else:
                    others.append(entry.name)
        yield from (f"{name}.dcm" for name in dicom_among(folder, others)[:1])


def walk_volumes(
    paths: Sequence[str],
    skip: Sequence[str] = (),
    leave_out: Callable[[list[str]], object] = lambda paths: None,
) -> Iterator[Group]:
    """Volume files, TIFF stacks and folders of numbered slices, in natural order.

    See `walk` for `skip`. A given folder with none of these is itself the one name, so that opening
    it says what is wrong. `leave_out` is told of images that are passed over as previews, but might
    be slices.
    """
    arrange = partial(_in_volumes, leave_out)
    for path in map(_as_name, paths):
        groups, is_folder = [], os.path.isdir(path)
        if is_folder:
            groups = list(walk_folder(path, len(paths) > 1, skip, ("",), arrange))
        yield from groups
        if not any(group.names for group in groups):
            yield _alone(path, "")._replace(is_named=not is_folder, is_slices=is_folder)


def _as_name(path: str) -> str:
    """A folder called 007 or 1-2 must not become a number or a date in a spreadsheet."""
    has_letters = any(map(str.isalpha, path.lower().replace("e", "")))
    if path[:1].isdigit() and not has_letters and os.path.isdir(path):
        return os.path.join(os.curdir, path)
    return as_text(path)


def _alone(path: str, relative: str) -> Group:
    """A group whose one name is the last part of `path`, with any separator at its end."""
    bare = path.rstrip(os.sep)
    name = path[len(bare) - len(os.path.basename(bare)) :]
    return Group(path.removesuffix(name), relative, [name], [name] if os.path.islink(bare) else [])


def _in_volumes(
    leave_out: Callable[[list[str]], object], place: Subfolder, listing: FolderContents
) -> Contents:
    folder = os.path.join(place.path, "")
    own = _alone(place.path, os.path.join(os.path.dirname(place.relative.rstrip(os.sep)), ""))
    links = [os.path.join(own.names[0], name) for name in listing.links]
    own = own._replace(links=[*own.links, *links], is_slices=True)
    if is_zarr(folder) or name_of(folder).endswith(".zarr"):
        return [own]
    files = [name for name in listing.names if name not in listing.folders]
    dicom = set(dicom_among(folder, files))
    volumes = set(filter(is_volume_name, files)) - dicom
    tiffs = [name for name in files if ends_in(name, TIFF_ENDINGS)]
    if _are_stacks([folder + name for name in tiffs]):
        volumes.update(tiffs)
    # Any other file that is named like a volume is its preview, or what it was converted from.
    stems = set(map(volume_stem, volumes))
    others = [name for name in files if not stems or volume_stem(name) not in stems]
    if unread := {name for name in others if ends_in(name, UNREAD_FILES)}:
        data = {os.path.normpath(each) for name in volumes for each in input_files(folder + name)}
        volumes.update(name for name in unread if os.path.normpath(folder + name) not in data)

    has_slices = are_numbered(list(filter(is_image_name, others)))
    images = [name for name in files if is_image_name(name) and name not in volumes]
    if not has_slices and are_numbered(images):
        leave_out([folder + name for name in images])
    # Folders within a folder of slices hold what was made from them.
    if has_slices and not volumes:
        return [own]
    if not has_slices:
        # A damaged stack must get its row, and so must one among single images.
        volumes.update(name for name in tiffs if name in volumes or _pages(folder + name) != 1)
    if len(dicom) == 1:
        volumes |= dicom
    names = [name for name in listing.names if name in volumes or name in listing.folders]
    contents = in_groups(place, listing._replace(names=names))
    return [own, *contents] if has_slices or len(dicom) > 1 else contents


def _are_stacks(paths: list[str]) -> bool:
    """Whether most of these TIFF files have several pages, going by a sample."""
    sample = {*paths[:1], *paths[len(paths) // 2 :][:1], *paths[-1:]}
    votes = [pages > 1 for pages in map(_pages, sample) if pages is not None]
    return votes.count(True) >= max(votes.count(False), 1)


def _pages(path: str) -> int | None:
    """An image's channels count as one. None if the file cannot be read."""
    from gpucurve.formats.volumes.tiff import has_planes

    with suppress(ImageError, OSError), open_image(path) as file:
        return 1 if file.header is not None and has_planes(file, Selection()) else file.pages
    return None
