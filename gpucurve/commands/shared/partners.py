"""Which file goes with each item: its truth, its raw image, or its mask to stay within."""

import filecmp
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from gpucurve.batch.entries import Folder, Series, folders_of, series_of
from gpucurve.core.errors import Failure, ImageError
from gpucurve.files.finding import Identity, identity
from gpucurve.files.pairing import File, Match, Side, pair_by_name

NO_FOLDER = Folder("", [])


class Partner(NamedTuple):
    """The file that goes with an item, or why there is none."""

    path: str | None
    folder: Folder
    failure: Failure | None = None


def is_one_item(path: str, side: Side) -> bool:
    """A file, or a folder of slices."""
    first = side.groups[0]
    return not os.path.isdir(path) or identity(first.folder + first.names[0]) == identity(path)


def with_partners_of(
    option: str, path: str, series: list[Series], ours: Side, theirs: Side, are_masks: bool
) -> list[Series]:
    """`theirs` are the files under the option's `path`. Ours `are_masks`, or else cut from greys.

    Either name may add a suffix, as a_mask does to a. Spare partners do no harm.
    """
    partner_for = _partner_maker(theirs)
    if is_one_item(path, theirs) and (option == "--within" or len(ours.keys) == 1):
        only = partner_for(next(iter(theirs.keys)), None)
        return _with_partners(series, lambda item: only)
    files = _beside_masks(ours, theirs) if are_masks else _by_name(ours, theirs)
    found = {_path(ours, item): partner_for(file, None) for item, file in files.items()}
    remedy = "name them alike"
    if option != "--like":
        remedy += f", or give what their names end in as {option}-suffix"
    error = ImageError(f"no one file of {option} has its name", remedy, option)
    missing = Partner(None, NO_FOLDER, Failure.of(error))
    return _with_partners(series, lambda item: found.get(item, missing))


def _by_name(ours: Side, theirs: Side) -> dict[File, File]:
    pairs = [(match.truth, match.predicted, match.failure) for match in pair_by_name(theirs, ours)]
    pairs += pair_by_name(ours, theirs)
    return {item: partner for item, partner, failure in pairs if item and partner and not failure}


def _beside_masks(ours: Side, theirs: Side) -> dict[File, File]:
    """Cellpose leaves a_cp_masks.png beside a.tif. A mask is no partner where there are others."""
    own = set(_places(ours).values())
    others = {file for file, place in _places(theirs).items() if place not in own}
    files = _by_name(ours, _only(theirs, others) if others else theirs)
    # The masks may have been copied from there.
    spare = _by_name(ours, _only(theirs, others.difference(files.values())))
    if any(_is_copy(ours, item, theirs, files.get(item)) for item in spare):
        copies = {file for item, file in files.items() if _is_copy(ours, item, theirs, file)}
        return _by_name(ours, _only(theirs, others - copies))
    return files


def _places(side: Side) -> dict[File, tuple[Identity | None, str]]:
    folders = [identity(group.folder) for group in side.groups]
    return {file: (folders[file.group], file.name) for file in side.keys}


def _only(side: Side, files: set[File]) -> Side:
    return side._replace(keys={file: key for file, key in side.keys.items() if file in files})


def _is_copy(ours: Side, item: File, theirs: Side, file: File | None) -> bool:
    if file is None or file.name != item.name:
        return False
    with suppress(OSError):
        return filecmp.cmp(_path(ours, item), _path(theirs, file), shallow=False)
    return False


def series_of_pairs(
    matches: Sequence[Match], predicted: Side, truth: Side, refused: Mapping[str, Failure]
) -> list[Series]:
    """Truths with no partner come last, and stand in the prediction's place too."""
    partner_for = _partner_maker(truth)
    found = {
        _path(predicted, match.predicted): partner_for(match.truth, match.failure)
        for match in matches
        if match.predicted
    }
    series = _with_partners(series_of(predicted.groups, refused), found.__getitem__)
    for match in matches:
        if match.truth and not match.predicted:
            partner, name = partner_for(match.truth, match.failure), match.truth.name
            assert partner.failure is not None
            group, failures = truth.groups[match.truth.group], {name: partner.failure}
            paths = ([partner.path],)
            series.append(Series(group.folder, group.relative, [name], (), paths, failures))
    return series


def _with_partners(series: list[Series], partner_of: Callable[[str], Partner]) -> list[Series]:
    """With one more partner for each item, by its path. A series' partners share a folder."""
    joined = []
    for each in series:
        start, partners = 0, [partner_of(each.path + name) for name in each.names]
        for folder, group in groupby(partners, lambda partner: partner.folder):
            alike = list(group)
            part = each[start : (start := start + len(alike))]
            named = zip(part.names, alike, strict=True)
            failures = {name: partner.failure for name, partner in named if partner.failure}
            joined.append(
                replace(
                    part,
                    folders=(*part.folders, folder),
                    partners=(*part.partners, [partner.path for partner in alike]),
                    failures={**failures, **part.failures},
                )
            )
    return joined


def _partner_maker(side: Side) -> Callable[[File | None, Failure | None], Partner]:
    folders = list(folders_of(side.groups))

    def partner_for(file: File | None, failure: Failure | None) -> Partner:
        if file is None:
            return Partner(None, NO_FOLDER, failure)
        error = side.groups[file.group].error
        unread = Failure(error, error) if error else None
        return Partner(_path(side, file), folders[file.group], unread or failure)

    return partner_for


def _path(side: Side, file: File) -> str:
    return side.groups[file.group].folder + file.name
