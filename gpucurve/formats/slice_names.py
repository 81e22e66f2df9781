"""The order of a folder's slices, from the numbers in their names."""

import re
from collections import Counter
from decimal import Decimal
from itertools import pairwise

from gpucurve.core.errors import ImageError
from gpucurve.formats.names import natural_key, stem_of

_DECIMAL = re.compile(r"([0-9]+(?:\.[0-9]+)?)")
_WHOLE = re.compile(r"([0-9]+)")

Numbers = dict[str, list[Decimal]]


def are_numbered(names: list[str]) -> bool:
    """Whether two names or more differ only in their numbers."""
    return len(named_alike(names)) > 1


def named_alike(names: list[str]) -> list[str]:
    """The largest set of names that differ only in their numbers."""
    templates = [tuple(_DECIMAL.split(stem_of(name).casefold())[::2]) for name in names]
    commonest = [template for template, _ in Counter(templates).most_common(1)]
    return [name for name, template in zip(names, templates, strict=True) if template in commonest]


def in_sequence(names: list[str]) -> tuple[list[str], str | None]:
    """The slices in the order of their evenly spaced numbers, and the one odd name, if any.

    >>> in_sequence(["s10.png", "s9.png", "s8.png", "preview.png"])
    (['s8.png', 's9.png', 's10.png'], 'preview.png')
    """
    names = sorted(names, key=natural_key)
    slices = named_alike(names)
    if len(slices) == 1:
        return names, None
    odd = sorted(set(names) - set(slices), key=natural_key)
    if len(odd) > 1:
        raise ImageError(
            "{one} and {other} are not named like the other slices",
            "move them away",
            one=odd[0],
            other=odd[1],
        )
    try:
        slices = _evenly_spaced(_numbers(slices, _DECIMAL))
    except ImageError:
        # In scan_2024.1 to scan_2024.12, the dot is no decimal point.
        whole = _numbers(slices, _WHOLE)
        if not _one_number_varies(whole):
            raise
        slices = _evenly_spaced(whole)
    return slices, odd[0] if odd else None


def _numbers(names: list[str], pattern: re.Pattern[str]) -> Numbers:
    return {name: list(map(Decimal, pattern.findall(stem_of(name)))) for name in names}


def _one_number_varies(numbers: Numbers) -> bool:
    if len(set(map(len, numbers.values()))) > 1:
        return False
    varying = [column for column in zip(*numbers.values(), strict=True) if len(set(column)) > 1]
    return len(varying) == 1


def _evenly_spaced(numbers: Numbers) -> list[str]:
    names = sorted(numbers, key=numbers.__getitem__)
    # A name may also hold a date or a position, so any one evenly spaced number will do.
    spacings = [
        [after - before for before, after in pairwise(column)]
        for column in zip(*map(numbers.__getitem__, names), strict=True)
    ]
    if any(len(set(steps)) == 1 and steps[0] for steps in spacings):
        return names
    counts = [len(set(column)) for column in zip(*numbers.values(), strict=True)]
    varying = [count for count in counts if count > 1]
    if len(varying) > 1 and max(varying) < len(names):
        raise ImageError(
            "several numbers vary from {one} to {other}, as for channels or time points",
            "put the slices of each channel or time point in a folder of their own",
            one=names[0],
            other=names[-1],
        )
    steps = max(
        spacings, key=lambda steps: len(steps) - steps.count(Decimal(0)), default=[Decimal(0)]
    )
    if not all(steps):
        at, kind = steps.index(Decimal(0)), "{one} and {other} have the same slice number"
    else:
        at = next(index for index, step in enumerate(steps) if step != min(steps))
        kind = "the slice numbers have a gap between {one} and {other}"
    raise ImageError(kind, one=names[at], other=names[at + 1])
