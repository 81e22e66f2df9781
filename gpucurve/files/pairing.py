"""Pair predictions with their truths."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from gpucurve.core.errors import Failure, ImageError, OptionError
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


class Side(NamedTuple):
    """The predictions, or the truths."""

    groups: list[Group]
    # What each file pairs by: its relative path without the extension and the suffix.
    keys: dict[File, str]

    @classmethod
    def of(
        cls, found: Sequence[Group], stem_of: Callable[[str], str], suffix: str, option: str
    ) -> "Side":
        """The files whose stems end in `suffix`, which `option` gave. It may have an extension."""
        groups: list[Group] = []
        keys = {}
        for group in found:
            names = []
            for name in group.names:
                stem = stem_of(name)
                key = stem if stem.endswith(suffix) else name
                if key.endswith(suffix) or group.error:
                    if suffix:
                        key = key.removesuffix(suffix).rstrip(_SEPARATORS)
                    keys[File(len(groups), name)] = group.relative + key
                    names.append(name)
            if names:
                groups.append(group._replace(names=names))
        if not groups:
            raise OptionError("no name ends in the {" + option + "} {text!r}", text=suffix)
        return cls(groups, keys)


def pair_in_order(predicted: Side, truth: Side) -> list[Match]:
    if len(predicted.keys) != len(truth.keys):
        raise OptionError(
            "{pair} order needs equal counts, not {ours} and {theirs}",
            ours=len(predicted.keys),
            theirs=len(truth.keys),
        )
    return list(map(Match, predicted.keys, truth.keys))


def pair_by_name(predicted: Side, truth: Side) -> list[Match]:
    """A truth's name may add a suffix. Truths that nothing predicts come last."""
    uses = Counter(predicted.keys.values())
    theirs: dict[str, list[File]] = defaultdict(list)
    for file, key in truth.keys.items():
        theirs[key].append(file)
    longer = _with_suffixes(uses, theirs)
    usual = _usual_suffixes(longer)

    matches: list[Match] = []
    taken: set[File] = set()
    for file, key in predicted.keys.items():
        partners, suffixes, error = theirs.get(key, []), longer.get(key, set()), None
        # If most images have two truths, such as _lung and _heart, the one truth of this image
        # may be the wrong kind, so the user must choose here too.
        choices = suffixes | usual
        if len(suffixes) > 1 or (suffixes & usual and len(usual) > 1):
            taken.update(each for suffix in suffixes for each in theirs[key + suffix])
            error = ImageError(
                "its truth could end in any of {suffixes}",
                "choose one with --truth-suffix",
                "--truth-suffix",
                suffixes=", ".join(sorted(choices)),
            )
        elif suffixes & usual:
            partners = theirs[key + min(suffixes)]
        if not partners and not error:
            error = ImageError(
                "it has no partner among the truths",
                "see --predicted-suffix, --truth-suffix and --pair order",
            )
        elif len(partners) > 1 or uses[key] > 1:
            error = ImageError(
                "several files share its name without the extension",
                "give the one to use as --predicted-suffix or --truth-suffix",
            )
        taken.update(partners)
        partner = partners[0] if len(partners) == 1 else None
        matches.append(Match(file, partner, Failure.of(error) if error else None))
    alone = Failure.of(ImageError("this truth has no partner among the predictions"))
    return matches + [Match(None, file, alone) for file in truth.keys if file not in taken]


def _with_suffixes(ours: Counter[str], theirs: dict[str, list[File]]) -> dict[str, set[str]]:
    """For each prediction with no truth of its own name, the suffixes that truths add to it.

    A suffix must have a letter, since a_1 is more likely another image than the truth of a.
    """
    found: dict[str, set[str]] = defaultdict(set)
    for key in theirs.keys() - ours.keys():
        cuts = [at for at, letter in enumerate(key) if letter in _SEPARATORS and key[:at] in ours]
        if cuts and key[: cuts[-1]] not in theirs:
            stem, suffix = key[: cuts[-1]], key[cuts[-1] :]
            if os.sep not in suffix and any(map(str.isalpha, suffix)):
                found[stem].add(suffix)
    return found


def _usual_suffixes(found: dict[str, set[str]]) -> set[str]:
    """Those that most have. Among names in _mask, a_2_mask is the truth of a_2 and not of a."""
    uses = Counter(suffix for suffixes in found.values() for suffix in suffixes)
    return {suffix for suffix in uses if 2 * uses[suffix] > len(found)}
