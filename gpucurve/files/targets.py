"""Which outputs must not be written: those that would replace an input, or one another."""

import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import filterfalse

from gpucurve.core.errors import Failure, ImageError
from gpucurve.files.atomic import discard, new_run_id, temporary_for
from gpucurve.files.finding import Group, Identity, identity
from gpucurve.formats.input_files import dicom_among, input_files
from gpucurve.formats.names import is_image_name, stem_of

# Linux follows no more than this many links in a row.
LONGEST_CHAIN = 40


class InputFiles:
    """Tells whether writing a path would replace a file that is read, or a link to one."""

    def __init__(self, groups: Sequence[Group]) -> None:
        self._names: dict[Identity | None, list[list[str]]] = defaultdict(list)
        self._folded: dict[Identity | None, set[str]] = {}
        identity_of = cache(identity)
        for group in groups:
            self._names[identity_of(group.folder)].append(group.names)
            for path in _further_files(group):
                for folder, name in map(os.path.split, (path, *_chain_from(path))):
                    self._names[identity_of(folder)].append([name])

    def names_in(self, folder: str) -> set[str]:
        """Without case, as some file systems ignore it."""
        key = identity(folder)
        if key is None or key not in self._names:
            return set()
        if key not in self._folded:
            self._folded[key] = {_fold(name) for names in self._names[key] for name in names}
        return self._folded[key]

    def lie_in(self, folder: str) -> bool:
        return bool(self.names_in(folder))

    def __contains__(self, path: str) -> bool:
        # An output that is a folder of slices replaces files within it.
        if os.path.isdir(path) and self.lie_in(path):
            return True
        folder, name = os.path.split(path)
        return _fold(name) in self.names_in(folder) and os.path.lexists(path)


def refusals(
    groups: Sequence[Group],
    roots: Sequence[str],
    output_names: Callable[[str], Sequence[str]],
    renamed: Mapping[str, str],
    read: Sequence[Group] = (),
) -> dict[str, Failure]:
    """Why an input must be left out, by its path, if it is to have an output under each root.

    `output_names` gives the usual name of an input's output, and then any others that it may get.
    `renamed` is from `with_endings_kept`. `read` has the inputs with their partners, if any.
    """
    inputs = InputFiles(read or groups)
    ignores_case = any(map(_ignores_case, roots))
    by_folder: dict[str, list[Group]] = defaultdict(list)
    for group in groups:
        if not group.error:
            by_folder[_fold(group.relative) if ignores_case else group.relative].append(group)

    refused: dict[str, ImageError] = {}
    for members in by_folder.values():
        relative = members[0].relative
        sources = [name for group in members for name in group.names]
        if renamed:
            sources = [renamed.get(path, name) for path, name in _paths_and_names(members)]
        names = [output_names(name)[0] for name in sources]
        has_slices = any(group.is_slices for group in members)
        if has_slices:
            series = {group.folder + group.names[0] for group in members if _is_dicom(group)}
            names = [
                output_names(source)[-1] if path in series else name
                for (path, source), name in zip(_paths_and_names(members), names, strict=True)
            ]
        keys = list(map(_fold, names)) if ignores_case else names
        folders = [
            root + relative for root in roots if has_slices or inputs.lie_in(root + relative)
        ]
        if not folders and len(set(keys)) == len(keys):
            continue
        uses = Counter(keys)
        paths = (path for path, _ in _paths_and_names(members))
        for path, source, name, key in zip(paths, sources, names, keys, strict=True):
            if uses[key] > 1:
                refused[path] = ImageError("another input also maps to {at}", at=relative + name)
            for target in (folder + each for folder in folders for each in output_names(source)):
                if target in inputs:
                    refused[path] = replaces_an_input(target)
    return {path: Failure.of(error) for path, error in refused.items()}


def with_endings_kept(groups: Sequence[Group]) -> dict[str, str]:
    """By path, the name to go by for an image with a namesake: beside a.png, a.tif is a.tif.png."""
    by_folder: dict[str, list[Group]] = defaultdict(list)
    for group in groups:
        by_folder[group.folder].append(group)
    renamed = {}
    for folder, members in by_folder.items():
        names = {name for group in members for name in group.names}
        others = [name for name in names if not name.endswith(".png")]
        uses = Counter(map(stem_of, others))
        for name in others:
            if uses[stem_of(name)] > 1 or stem_of(name) + ".png" in names:
                renamed[folder + name] = name + ".png"
    return renamed


def _paths_and_names(groups: Sequence[Group]) -> Iterator[tuple[str, str]]:
    return ((group.folder + name, name) for group in groups for name in group.names)


def replaces_an_input(target: str) -> ImageError:
    return ImageError(
        "its output would replace the input {target}",
        "name another folder with -o",
        "-o",
        target=target,
    )


def _further_files(group: Group) -> Iterator[str]:
    """Its links, and what else its inputs are read from: a header's data, or a folder's files."""
    yield from (group.folder + link for link in group.links)
    for name in group.names if group.is_slices else filterfalse(is_image_name, group.names):
        with suppress(OSError):  # Its row will say why.
            yield from input_files(group.folder + name)


def _is_dicom(group: Group) -> bool:
    """Such a folder's output is one file, where that of other slices is a folder."""
    with suppress(OSError):
        names = os.listdir(folder := group.folder + group.names[0]) if group.is_slices else []
        return bool(names and dicom_among(folder, names)) and sum(map(is_image_name, names)) < 2
    return False


def _chain_from(link: str) -> Iterator[str]:
    """Each link that this one leads through, and the file at the end."""
    for _ in range(LONGEST_CHAIN):
        try:
            link = os.path.join(os.path.dirname(link), os.readlink(link))
        except OSError:
            return
        yield link


def _fold(name: str) -> str:
    """The same for names that a disk of macOS or Windows takes for one."""
    return unicodedata.normalize("NFC", name).casefold()


def _ignores_case(folder: str) -> bool:
    probe = temporary_for(os.path.join(folder, "case"), new_run_id())
    try:
        open(probe, "xb").close()
        return os.path.exists(os.path.join(folder, os.path.basename(probe).upper()))
    except OSError:  # Each output will say why it cannot be written.
        return False
    finally:
        discard(probe)
