"""Which file goes with each item: its truth, its raw image, or its mask to stay within."""

import os
from collections.abc import Callable, Mapping, Sequence

from gpucurve.batch.entries import Folder, Partner, Series, folders_of, series_of, with_partners
from gpucurve.core.errors import Failure, ImageError
from gpucurve.files.finding import identity
from gpucurve.files.pairing import File, Match, Side, pair_by_name

NO_FOLDER = Folder("", [])


def is_one_item(path: str, side: Side) -> bool:
    """A file, or a folder of slices."""
    first = side.groups[0]
    return not os.path.isdir(path) or identity(first.folder + first.names[0]) == identity(path)


def partners_by_name(
    ours: Side, theirs: Side, option: str, serves_all: bool
) -> Callable[[str], Partner]:
    """Either name may add a suffix, as a_mask does to a. Spare partners do no harm."""
    partner_for = _partner_maker(theirs)
    if serves_all:
        only = partner_for(next(iter(theirs.keys)), None)
        return lambda path: only
    pairs = [(match.truth, match.predicted, match.failure) for match in pair_by_name(theirs, ours)]
    pairs += pair_by_name(ours, theirs)
    found = {
        _path(ours, item): partner_for(partner, None)
        for item, partner, failure in pairs
        if item and partner and not failure
    }
    error = ImageError(f"no one file of {option} has its name", "name them alike", option)
    missing = Partner(None, NO_FOLDER, Failure.of(error))
    return lambda path: found.get(path, missing)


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
    series = with_partners(series_of(predicted.groups, refused), found.__getitem__)
    for match in matches:
        if match.truth and not match.predicted:
            partner, name = partner_for(match.truth, match.failure), match.truth.name
            assert partner.failure is not None
            group, failures = truth.groups[match.truth.group], {name: partner.failure}
            paths = ([partner.path],)
            series.append(Series(group.folder, group.relative, [name], (), paths, failures))
    return series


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
