"""Make the labels of a prediction mean what its truth's do, or say why they cannot."""

from dataclasses import replace
from enum import Enum, auto
from functools import lru_cache
from itertools import count
from typing import NamedTuple

import numpy as np

from gpucurve.batch.original import Original, swapped
from gpucurve.core.arrays import Array
from gpucurve.core.bits import Bits
from gpucurve.core.errors import ImageError
from gpucurve.formats.picture import GREY, Form
from gpucurve.reading.census import SMALL
from gpucurve.reading.folder import Colouring
from gpucurve.sources.fitting import Member

_COLOURS_AND_NUMBERS = "one map's labels are colours and the other's numbers, so none match"
# As --label and --ignore give them.
Values = tuple[float | str, ...]


class Names(Enum):
    """How the options name labels, and so how a pair of palettes must."""

    EITHER = auto()
    NUMBERS = auto()
    COLOURS = auto()
    # Instances match by their overlap.
    NONE = auto()


Indices = frozenset[tuple[bytes, int]]


class Sorted(NamedTuple):
    """Where a colour's index differs, because writers have sorted or packed their palettes."""

    among_ours: bool
    among_theirs: bool
    between: bool


@lru_cache
def find_sorted(ours: Indices, theirs: Indices) -> Sorted:
    """From the colours that two folders show. Two sets of colours may share one by chance."""
    own, wanted = dict(ours).keys(), dict(theirs).keys()
    are_one_set = own <= wanted or wanted <= own
    between = are_one_set and len(ours | theirs) > len(own | wanted)
    return Sorted(len(ours) > len(own), len(theirs) > len(wanted), between)


def matched(
    ours: Member,
    theirs: Member,
    names: Names,
    by_colour: bool,
    folders: tuple[Colouring, Colouring],
) -> tuple[Member, Member]:
    """A prediction and its truth, with the same value for the same index, segment or colour.

    All pairs of a run name their labels alike, whichever way each has turned out to match.
    """
    if not _are_labels(ours) or not _are_labels(theirs):
        return ours, theirs
    one, other = ours.original.form, theirs.original.form
    if names is Names.NONE:
        return _by_index(ours, theirs) if one.palette == other.palette else ours, theirs
    own, wanted = folders
    are_sorted = find_sorted(own.indices, wanted.indices)
    if names is Names.NUMBERS:
        theirs = _greys_as_numbers(theirs)
        if theirs.original.form.is_colour or (other.palette and are_sorted.among_theirs):
            raise ImageError("--group has numbers, but the labels are colours", "give it '#rrggbb'")
    if one.palette and other.palette:
        by_colour |= any(are_sorted) or names is Names.COLOURS
    by_colour = by_colour or are_matched_by_colour(ours, theirs)

    has_colour_names = names is Names.COLOURS or theirs.original.form.is_colour
    if other.palette and names is Names.EITHER:
        has_colour_names = one.is_colour or (
            by_colour and bool(one.palette or are_sorted.among_theirs)
        )
    if not by_colour:
        _require_meaningful_indices(ours, theirs, are_sorted.among_ours)
        _require_meaningful_indices(theirs, ours, are_sorted.among_theirs)
        ours = _by_name(_by_index(_greys_as_numbers(ours), theirs), theirs)
        # An empty GIF has only black, and so no colours to name anything by.
        if has_colour_names and set(other.palette) != {0}:
            return _in_colours(ours, like=theirs.original), _in_colours(theirs)
        return ours, theirs
    # Among maps with hues, a tile may well show only a grey class.
    if own.has_hues is None or own.has_hues != wanted.has_hues:
        _require_hues_on_both_or_neither(ours, theirs)
    if has_colour_names:
        return _in_colours(ours), _in_colours(theirs)
    if other.palette:
        return _by_colour(ours, theirs), theirs
    return _greys_as_numbers(_in_colours(ours)), theirs


def _require_meaningful_indices(side: Member, other: Member, is_sorted: bool) -> None:
    """A palette's indices are about to be matched with numbers, which a writer may have undone."""
    form = side.original.form
    if not form.palette or not side.alone.values.any():
        return
    if not is_sorted and not other.original.form.palette and other.alone.values.any():
        # One file shows it too, if its black has left index 0 and lies where the other has 0.
        is_moved_black = form.entries()[:, :3].max(axis=1) == 0
        is_moved_black[0] = False
        if is_moved_black[_used(side)].any():
            black = is_moved_black[swapped(side.alone.values, side.original.background)]
            zero = other.alone.values == 0
            is_sorted = bool(2 * np.count_nonzero(black & zero) > np.count_nonzero(black | zero))
    if is_sorted:
        raise ImageError(_COLOURS_AND_NUMBERS)


def _require_hues_on_both_or_neither(ours: Member, theirs: Member) -> None:
    """Greys that are stored as colours never equal the other side's hues, so all would score 0."""
    sides = ours, theirs
    if not all(side.original.as_colours or side.original.form.palette for side in sides):
        return
    own, wanted = (set(_used_colours(side).tolist()) - {0} for side in sides)
    share_none = own and wanted and own.isdisjoint(wanted)
    if share_none and _has_hues(ours) != _has_hues(theirs):
        raise ImageError("one map's labels are colours and the other's greys, so none match")


def _greys_as_numbers(side: Member) -> Member:
    """OpenCV saves grey labels in three channels. A map with hues stays as it is."""
    if not side.original.as_colours or _has_hues(side):
        return side
    side = side.changed(lambda colours: (colours & 255).astype(np.uint8), also_void=False)
    original = side.original._replace(form=Form("uint8", 255), as_colours=False)
    return side._replace(items=replace(side.items, as_colours=False), original=original)


def _has_hues(side: Member) -> bool:
    has_colours = side.original.as_colours or side.original.form.palette
    return bool(has_colours and (_used_colours(side) % GREY).any())


def _by_index(ours: Member, theirs: Member) -> Member:
    """Black is a palette's background only in a folder that shows it, so the truth's counts."""
    own, wanted = ours.original.background, theirs.original.background
    if own == wanted or not (_is_on_black(ours.original) and _is_on_black(theirs.original)):
        return ours
    void = ours.alone.void
    ours = ours.changed(lambda labels: swapped(swapped(labels, own), wanted), also_void=False)
    if void is not None:
        ours = ours._replace(items=ours.items.without(void))
    return ours._replace(original=ours.original._replace(background=wanted))


def _is_on_black(original: Original) -> bool:
    """Or on index 0. Otherwise options or transparency have made the background."""
    return not original.background or not original.form.entries()[original.background, :3].any()


def _by_name(ours: Member, theirs: Member) -> Member:
    own, wanted = dict(ours.layout.segments), dict(theirs.layout.segments)
    shared = {value: wanted[name] for name, value in own.items() if name in wanted}
    return _renumbered(ours, shared, max(wanted.values())) if shared else ours


def _by_colour(ours: Member, theirs: Member) -> Member:
    """Of a palette's entries with one colour, those in use count, and else the first."""
    colours = _colours_of(theirs.original).tolist()
    indices = [*reversed(range(len(colours))), *_labels_in(theirs).tolist()]
    shared = {colours[index]: index for index in indices if index}
    return _renumbered(_in_colours(ours), shared, max(indices))


def _renumbered(side: Member, shared: dict[int, int], highest: int) -> Member:
    """Each label takes the truth's value for it, or else one above the truth's `highest`."""
    values, unused, shared = _labels_in(side), count(highest + 1), shared | {0: 0}
    table = np.array([shared[each] if each in shared else next(unused) for each in values.tolist()])
    table = table.astype(np.min_scalar_type(table.max()))
    return side.changed(lambda labels: table[np.searchsorted(values, labels)], also_void=False)


def namesakes(ours: Original, theirs: Original, values: Values) -> Values:
    """What a prediction calls these values of its truth, if segments or colours say so."""
    own, wanted = dict(ours.layout.segments), dict(theirs.layout.segments)
    table: dict[float | str, float | str] = {}
    if own.keys() & wanted.keys():
        unused = count(max(own.values()) + 1)
        table = {value: next(unused) for value in own.values()}
        table |= {value: own.get(name) or next(unused) for name, value in wanted.items()}
    elif theirs.form.palette and (ours.form.palette or ours.form.is_colour):
        for index in (int(each) for each in values if not isinstance(each, str)):
            entry = slice(3 * index, 3 * index + 3)
            if (colour := theirs.form.palette[entry]) and colour != ours.form.palette[entry]:
                table[index] = "#" + colour.hex()
    return tuple(table.get(each, each) for each in values)


def _are_labels(side: Member) -> bool:
    return not isinstance(side.items.pixels, Bits)


def are_matched_by_colour(ours: Member, theirs: Member) -> bool:
    """Else by value. Palettes that differ match by index, unless a writer has sorted one."""
    one, other = ours.original.form, theirs.original.form
    if not one.palette and not other.palette:
        are_unlike = one.is_colour != other.is_colour and (_has_hues(ours) or _has_hues(theirs))
        if are_unlike and ours.alone.values.any():
            raise ImageError(_COLOURS_AND_NUMBERS)
        return other.is_colour
    if not one.palette:
        # An empty prediction is black, wherever a palette keeps that.
        return not ours.alone.values.any() or _shows_colours_of(ours, theirs)
    if not other.palette:
        return _shows_colours_of(theirs, ours) and (other.is_colour or not _has_hues(ours))
    if one.palette == other.palette:
        return False
    # A colour that both use under different indices shows that the indices mean nothing.
    ours_at, theirs_at = (
        {form.palette[3 * index : 3 * index + 3]: index for index in _used(side).tolist()}
        for side, form in ((ours, one), (theirs, other))
    )
    return any(theirs_at.get(colour, index) != index for colour, index in ours_at.items())


def _shows_colours_of(plain: Member, indexed: Member) -> bool:
    """Rather than its indices. Greys may be either, so the way that shares more labels counts."""
    if _has_hues(plain):
        return True
    greys = set(_used(_greys_as_numbers(plain)).tolist()) - {0}
    indices, colours = _used(indexed), _used_colours(indexed)
    as_indices = len(greys.intersection(indices.tolist()))
    as_colours = len({grey * GREY for grey in greys}.intersection(colours.tolist()))
    if as_indices or as_colours:
        return as_colours >= as_indices
    return plain.original.form.is_colour and not 0 < max(greys, default=0) < SMALL


def _used(side: Member) -> Array:
    """The values that the file stores."""
    return swapped(_labels_in(side), side.original.background)


def _used_colours(side: Member) -> Array:
    labels = _labels_in(side)
    return labels if side.original.as_colours else _colours_of(side.original)[labels]


def _labels_in(side: Member) -> Array:
    # One pixel of each run shows all that there is.
    values = side.alone.values.ravel()
    return np.unique(np.append(values[1:][values[1:] != values[:-1]], values[0]))


def _colours_of(original: Original) -> Array:
    """0xRRGGBB for each label of a palette."""
    entries = original.form.entries()[:, :3].astype(np.uint32)
    table: Array = entries @ np.array([2**16, 2**8, 1], np.uint32)
    table[original.background], table[0] = table[0], 0
    return table


def _in_colours(side: Member, like: Original | None = None) -> Member:
    """By its own palette or greys, or by those of the file that it is numbered `like`."""
    original, form = side.original, (like or side.original).form
    if original.as_colours:
        return side
    if not 0 <= side.alone.values.min() <= side.alone.values.max() <= 255:
        raise ImageError(_COLOURS_AND_NUMBERS)
    # Greys of 1, 2 or 4 bits reach white.
    step = max(255 // int(form.white or 255), 1)
    table = np.arange(256, dtype=np.uint32) * np.uint32(GREY * step)
    if form.palette:
        colours = _colours_of(like or original)
        # A number for which another file's palette has no colour must not become background.
        table = np.where(colours == 0, table, colours) if like else colours
    side = side.changed(table.take, also_void=False)
    return side._replace(original=original._replace(as_colours=True, background=0))
