"""Pair predictions with their truths."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from gpucurve.errors import Failure, ImageError, OptionError
from gpucurve.files.finding import Group

# A suffix starts with one of these, so that x_01 is not taken for the start of x_012.
_SEPARATORS = "_-. "


class File(NamedTuple):
    # Its group's index.
    group: int
    name: str


class Match(NamedTuple):
    """One of the two is None for a file with no partner."""

    predicted: File | None
    truth: File | None
    failure: Failure | None = None


def pair_in_order(predicted: Sequence[Group], truth: Sequence[Group]) -> list[Match]:
    ours, theirs = list(_files(predicted)), list(_files(truth))
    if len(ours) != len(theirs):
        raise OptionError(
            "{pair} order needs equal counts, not {ours} and {theirs}",
            ours=len(ours),
            theirs=len(theirs),
        )
    return list(map(Match, ours, theirs))


def pair_by_name(
    predicted: Sequence[Group], truth: Sequence[Group], stem_of: Callable[[str], str]
) -> list[Match]:
    """By relative path without the extension. Truths that nothing predicts come last."""
    keys = {file: predicted[file.group].relative + stem_of(file.name) for file in _files(predicted)}
    uses = Counter(keys.values())
    theirs: dict[str, list[File]] = defaultdict(list)
    for file in _files(truth):
        theirs[truth[file.group].relative + stem_of(file.name)].append(file)
    with_suffix = _with_suffix(uses, theirs)

    matches, taken = [], set()
    for file, key in keys.items():
        partners = theirs.get(key) or with_suffix.get(key, [])
        taken.update(partners)
        error = None
        if not partners:
            error = ImageError("it has no partner among the truths", "see --pair order")
        elif len(partners) > 1 and key not in theirs:
            names = " and ".join(partner.name for partner in partners[:2])
            remedy = "keep one kind of truth in the folder"
            error = ImageError("its truth could be either of {names}", remedy, names=names)
        elif len(partners) > 1 or uses[key] > 1:
            error = ImageError("several files share its name without the extension")
        partner = partners[0] if len(partners) == 1 else None
        matches.append(Match(file, partner, Failure.of(error) if error else None))
    alone = Failure.of(ImageError("this truth has no partner among the predictions"))
    return matches + [Match(None, file, alone) for file in _files(truth) if file not in taken]


def _with_suffix(ours: Counter[str], theirs: dict[str, list[File]]) -> dict[str, list[File]]:
    """For each prediction with no truth of its own name, the truths that add a suffix to it.

    A suffix must have a letter and be the one that most truths share, since a_1 and a_mask_2 are
    more likely other images than the truth of a.
    """
    found: dict[str, list[tuple[str, File]]] = defaultdict(list)
    for key in theirs.keys() - ours.keys():
        cuts = [at for at, letter in enumerate(key) if letter in _SEPARATORS and key[:at] in ours]
        if cuts and key[: cuts[-1]] not in theirs:
            stem, suffix = key[: cuts[-1]], key[cuts[-1] :]
            if os.sep not in suffix and any(map(str.isalpha, suffix)):
                found[stem] += [(suffix, file) for file in theirs[key]]
    uses = Counter(suffix for each in found.values() for suffix, _ in each)
    common = {suffix for suffix in uses if 2 * uses[suffix] > len(found)}
    return {
        stem: sorted(file for suffix, file in each if suffix in common)
        for stem, each in found.items()
    }


def _files(groups: Sequence[Group]) -> Iterator[File]:
    return (File(index, name) for index, group in enumerate(groups) for name in group.names)
