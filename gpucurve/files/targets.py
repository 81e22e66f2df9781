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
from gpucurve.formats.input_files import input_files, is_dicom_series
from gpucurve.formats.names import ONLY_VOLUMES, ends_in, is_image_name, stem_of

# Linux follows no more than this many links in a row.
LONGEST_CHAIN = 40

# From an input's name to the usual name of its output, and then any others that it may get.
OutputNames = Callable[[str], Sequence[str]]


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

    def __contains__(self, path: str) -> bool:
        # An output that is a folder of slices replaces files within it.
        if os.path.isdir(path) and self.names_in(path):
            return True
        folder, name = os.path.split(path)
        return _fold(name) in self.names_in(folder) and os.path.lexists(path)


def refusals(
    groups: Sequence[Group],
    roots: Sequence[str],
    output_names: OutputNames,
    renamed: Mapping[str, str],
    read: Sequence[Group] = (),
) -> dict[str, Failure]:
    """Why an input must be left out, by its path, if it is to have an output under each root.

    `renamed` is from `with_endings_kept`. `read` has the inputs with their partners, if any.
    """
    inputs = InputFiles(read or groups)
    key_of = _fold if any(map(_ignores_case, roots)) else str
    by_folder: dict[str, list[Group]] = defaultdict(list)
    for group in groups:
        if not group.error:
            by_folder[key_of(group.relative)].append(group)

    refused: dict[str, ImageError] = {}
    for members in by_folder.values():
        relative, has_slices = members[0].relative, any(group.is_slices for group in members)
        usual = [name for _, name, _ in _outputs(members, output_names, renamed)]
        uses = Counter(map(key_of, usual))
        folders = [root + relative for root in roots]
        folders = [each for each in folders if has_slices or inputs.names_in(each)]
        if not folders and len(uses) == len(usual):
            continue
        for path, name, possible in _outputs(members, output_names, renamed):
            if uses[key_of(name)] > 1:
                refused[path] = ImageError("another input also maps to {at}", at=relative + name)
            for target in (folder + each for folder in folders for each in possible):
                if target in inputs:
                    refused[path] = replaces_an_input(target)
    return {path: Failure.of(error) for path, error in refused.items()}


def _outputs(
    groups: Sequence[Group], output_names: OutputNames, renamed: Mapping[str, str]
) -> Iterator[tuple[str, str, Sequence[str]]]:
    """Each input's path, the likely name of its output, and all the names that it may get."""
    for group in groups:
        # A DICOM series gives one file, where other folders of slices give a folder.
        likely = -1 if group.is_slices and _is_dicom(group.folder + group.names[0]) else 0
        for name in group.names:
            path = group.folder + name
            names = output_names(renamed.get(path, name))
            yield path, names[likely], names


def with_endings_kept(groups: Sequence[Group]) -> dict[str, str]:
    """New names, by path, for images that share a stem: beside a.png, a.tif gives a.tif.png."""
    by_folder: dict[str, list[Group]] = defaultdict(list)
    for group in groups:
        by_folder[group.folder].append(group)
    renamed = {}
    for folder, members in by_folder.items():
        names = {name for group in members for name in group.names}
        others = [name for name in names if not name.endswith(".png")]
        # These keep their own formats.
        others = [name for name in others if not ends_in(name, ONLY_VOLUMES)]
        uses = Counter(map(stem_of, others))
        for name in others:
            if uses[stem_of(name)] > 1 or stem_of(name) + ".png" in names:
                renamed[folder + name] = name + ".png"
    return renamed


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


def _is_dicom(folder: str) -> bool:
    with suppress(OSError):
        return is_dicom_series(folder, os.listdir(folder))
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
