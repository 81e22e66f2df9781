"""Put an item and its partner on one grid, with labels that mean the same, or say why not."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from enum import Enum, auto
from itertools import count
from typing import Literal, NamedTuple

import numpy as np

from gpucurve.batch.entries import Entry
from gpucurve.batch.items import Items
from gpucurve.batch.original import PLAIN, Original, swapped
from gpucurve.core.arrays import Array
from gpucurve.core.bits import Bits, pack, unpack
from gpucurve.core.errors import ImageError
from gpucurve.formats.geometry import UNKNOWN, Geometry
from gpucurve.formats.volume import Layout
from gpucurve.formats.volumes.alignment import Move, alignment, require_same_place, states_geometry
from gpucurve.reading.census import SMALL
from gpucurve.reading.options import ReadingOptions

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


class Member(NamedTuple):
    """One item of a batch."""

    items: Items
    place: int
    original: Original
    geometry: Geometry | None = None

    @classmethod
    def of(cls, items: Items, place: int, entry: Entry) -> Member:
        return cls(items, place, entry.original or PLAIN, items.geometry)

    @property
    def layout(self) -> Layout:
        return self.original.layout

    @property
    def shape(self) -> tuple[int, ...]:
        return self.items.depth, *self.items.pixels.shape[1:3]

    @property
    def alone(self) -> Items:
        return self.items.part(slice(self.place, self.place + 1))

    def changed(self, change: Callable[[Array], Array], also_void: bool = True) -> Member:
        """With a function of a (depth, height, width) array applied to its pixels."""
        return self._replace(items=_changed(self.alone, change, also_void), place=0)


def fitted(
    ours: Member,
    theirs: Member,
    role: str,
    ignores_geometry: bool,
    spacing: Geometry | Literal["file"] | None,
) -> tuple[Member, Member]:
    """The first carries the pair's geometry. Raises `ImageError`."""
    if not ignores_geometry:
        require_same_place(ours.layout.header, theirs.layout.header)
    if role == "within" and theirs.shape == (1, *ours.shape[1:]) != ours.shape:
        # One disc serves all the slices of a core.
        return ours, theirs.changed(lambda disc: np.broadcast_to(disc, ours.shape))
    if ours.layout.ndim == 3 or (ours.layout.stored and theirs.layout.stored):
        # Slicer crops a segmentation to what it holds, and beyond a region's mask all is outside.
        may_pad = role == "within" or bool(theirs.layout.segments)
        move = alignment(ours.layout, theirs.layout, ignores_geometry, may_pad)
        if role == "truth":
            ours, theirs = _on_one_grid(ours, theirs, move, ignores_geometry, spacing)
        elif move != Move():
            theirs = theirs.changed(move)
    elif spacing == "file" and ours.shape == theirs.shape:
        one, other = (each.layout._replace(shape=(1, 1, 1)) for each in (ours, theirs))
        alignment(one, other, ignores_geometry)
    if ours.shape != theirs.shape:
        nouns = {"truth": "the truth's", "intensity": "the raw image's"}
        kind = f"its size is {{ours}}, but {nouns.get(role, 'that of --within')} is {{theirs}}"
        raise ImageError(kind, ours=_size(ours), theirs=_size(theirs))
    if role != "truth":
        return ours, theirs
    return ours._replace(geometry=_shared_geometry(ours, theirs, ignores_geometry, spacing)), theirs


def require_same_side(ours: Original, theirs: Original) -> None:
    # A mark leaves no doubt that its side is dark.
    is_marked = any(each.reading == "dark" and each.form.read_as for each in (ours, theirs))
    if _are_opposite(ours.reading, theirs.reading) and not is_marked:
        side = "dark" if theirs.reading.startswith("dark") else "light"
        raise ImageError(
            "it reads as {ours}, but its truth as {theirs}",
            f"pass --truth-foreground {side} if that is right, or --foreground light or "
            "--foreground dark to read both one way",
            "--foreground",
            ours=ours.reading,
            theirs=theirs.reading,
        )


def matched(ours: Member, theirs: Member, names: Names, by_colour: bool) -> tuple[Member, Member]:
    """A prediction and its truth, with the same value for the same segment or colour."""
    if names is Names.NONE or not _are_labels(ours) or not _are_labels(theirs):
        return ours, theirs
    form = theirs.original.form
    by_colour |= names is Names.COLOURS and bool(form.palette and ours.original.form.palette)
    if not by_colour and not are_matched_by_colour(ours, theirs):
        own, wanted = dict(ours.layout.segments), dict(theirs.layout.segments)
        shared = {value: wanted[name] for name, value in own.items() if name in wanted}
        return _renumbered(ours, shared, max(wanted.values())) if shared else ours, theirs
    if names is not Names.NUMBERS or not form.palette:
        return _in_colours(ours), _in_colours(theirs)
    # Of entries with one colour, those in use count, and else the first.
    colours = _colours_of(theirs.original).tolist()
    indices = [*reversed(range(len(form.palette) // 3)), *np.unique(theirs.alone.values).tolist()]
    shared = {colours[index]: index for index in indices if index}
    return _renumbered(_in_colours(ours), shared, max(indices)), theirs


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


def _on_one_grid(
    ours: Member, theirs: Member, move: Move, ignores_geometry: bool, spacing: object
) -> tuple[Member, Member]:
    """The truth's, unless that is cropped, so that no score depends on a prediction's axes."""
    if move.pads:
        grid, other, theirs = ours.layout, theirs.layout, theirs.changed(move)
    else:
        grid, other = theirs.layout, ours.layout
        ours = ours if move == Move() else ours.changed(move.undone())
    if grid.geometry.spacing is None or (states_geometry(other) and not states_geometry(grid)):
        grid, other = other, grid
    # A mask of --within is then laid on this grid.
    original = theirs.original._replace(layout=grid._replace(segments=theirs.layout.segments))
    theirs, geometry = theirs._replace(original=original), grid.geometry
    if isinstance(spacing, Geometry):
        return ours, theirs
    if geometry.unit == UNKNOWN and states_geometry(other) and not ignores_geometry:
        geometry = geometry._replace(unit=other.geometry.unit)
    return ours._replace(geometry=geometry), theirs._replace(geometry=geometry)


def _renumbered(side: Member, shared: dict[int, int], highest: int) -> Member:
    """Each label takes the truth's value for it, or else one above the truth's `highest`."""
    values, unused, shared = np.unique(side.alone.values), count(highest + 1), shared | {0: 0}
    table = np.array([shared[each] if each in shared else next(unused) for each in values.tolist()])
    table = table.astype(np.min_scalar_type(table.max()))
    return side.changed(lambda labels: table[np.searchsorted(values, labels)], also_void=False)


def _size(side: Member) -> str:
    depth, height, width = side.shape
    return f"{width}×{height}" if side.layout.ndim == 2 else f"{depth}×{height}×{width}"


def _shared_geometry(
    ours: Member, theirs: Member, prefers_theirs: bool, spacing: Geometry | Literal["file"] | None
) -> Geometry | None:
    """A model's PNG or .npy states no spacing, where its truth may."""
    sides = (theirs, ours) if prefers_theirs else (ours, theirs)
    stating = [each.geometry for each in sides if each.geometry and each.geometry.spacing]
    if not stating and spacing == "file":
        raise ImageError("neither header gives a pixel size", "pass it as --spacing", "--spacing")
    return stating[0] if stating else theirs.geometry


def may_be_mask_for(prediction: Original, sought: Values, is_channel: bool = False) -> bool:
    """Whether it looks like a mask whose foreground is none of the labels that are sought.

    Small labels beside white, or the reverse, are far likelier a mask than a class that was missed.
    """
    numbers = [each for each in sought if not isinstance(each, str)]
    if not numbers or len(numbers) < len(sought) or prediction.form.palette:
        return False
    white, values = prediction.form.white or 255, {max(tone[:3]) for tone in prediction.few_values}
    if max(numbers) < min(SMALL, white):
        is_soft = prediction.may_be_soft or any(value % 1 for value in values)
        is_one_hot = is_channel and values == {0, 1} and 1 not in numbers
        return is_soft or is_one_hot or values - {0} in ({255}, {white})
    return numbers == [255] and values - {0} == {1}


def may_hide_the_truth(truth: Original, sought: Values, options: ReadingOptions) -> bool:
    """Whether it has just black and white, and no --ignore says that its white is no foreground."""
    values = {max(tone[:3]) for tone in truth.few_values} - {0}
    if options.ignore or values not in ({255}, {truth.form.white or 255}):
        return False
    return may_be_mask_for(truth, sought if options.per_label else options.labels)


def fit_as_they_are(ours: Original, theirs: Original) -> bool:
    """Whether two plain images of one size would be neither refused nor changed."""
    one, other = ours.form, theirs.form
    are_stored_alike = (one.is_colour, one.palette) == (other.is_colour, other.palette)
    are_masks = not {ours.reading, theirs.reading} & {"labels", "index"}
    return (are_stored_alike or are_masks) and not _are_opposite(ours.reading, theirs.reading)


def _are_opposite(*readings: str) -> bool:
    return all(any(each.startswith(side) for each in readings) for side in ("light", "dark"))


def _are_labels(side: Member) -> bool:
    return not isinstance(side.items.pixels, Bits)


def are_matched_by_colour(ours: Member, theirs: Member) -> bool:
    """Else by value. Palettes that differ match by index, unless a writer has sorted one."""
    one, other = ours.original.form, theirs.original.form
    if one.is_colour != other.is_colour:
        coloured, plain = (ours, other) if one.is_colour else (theirs, one)
        colours = _used(coloured)
        if not plain.palette and (colours != (colours & 255) * 0x010101).any():
            raise ImageError(_COLOURS_AND_NUMBERS)
        return True
    if not one.palette or not other.palette or one.palette == other.palette:
        return False
    # A colour that both use under different indices shows that the indices mean nothing.
    ours_at, theirs_at = (
        {form.palette[3 * index : 3 * index + 3]: index for index in _used(side).tolist()}
        for side, form in ((ours, one), (theirs, other))
    )
    return any(theirs_at.get(colour, index) != index for colour, index in ours_at.items())


def _used(side: Member) -> Array:
    """The values that the file stores."""
    return swapped(np.unique(side.alone.values), side.original.background)


def _colours_of(original: Original) -> Array:
    """0xRRGGBB for each label of a palette."""
    entries = original.form.entries()[:, :3].astype(np.uint32)
    table: Array = entries @ np.array([2**16, 2**8, 1], np.uint32)
    table[original.background], table[0] = table[0], 0
    return table


def _in_colours(side: Member) -> Member:
    original, form = side.original, side.original.form
    if form.is_colour:
        return side
    if form.palette:
        table = _colours_of(original)
    elif form.dtype == "uint8":
        table = np.arange(256, dtype=np.uint32) * np.uint32(
            0x010101 * (255 // int(form.white or 255))
        )
    else:
        raise ImageError(_COLOURS_AND_NUMBERS)
    side = side.changed(table.take, also_void=False)
    return side._replace(original=original._replace(as_colours=True, background=0))


def _changed(items: Items, change: Callable[[Array], Array], also_void: bool) -> Items:
    def apply(pixels: Bits | Array) -> Bits | Array:
        if isinstance(pixels, Bits):
            return pack(change(unpack(pixels)))
        return np.ascontiguousarray(change(pixels))

    void = items.void
    if void is not None and also_void:
        void = pack(change(unpack(void)))
    beside = {role: _changed(each, change, also_void) for role, each in items.beside.items()}
    return replace(items, pixels=apply(items.pixels), void=void, beside=beside)
