"""Put an item and its partner on one grid, or say why not."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from gpucurve.batch.entries import Entry
from gpucurve.batch.items import Items
from gpucurve.batch.original import PLAIN, Original
from gpucurve.core.arrays import Array
from gpucurve.core.bits import Bits, pack, unpack
from gpucurve.core.errors import ImageError
from gpucurve.formats.geometry import UNKNOWN, Geometry
from gpucurve.formats.volume import Layout
from gpucurve.formats.volumes.alignment import Move, alignment, require_same_place, states_geometry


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
    return ours._replace(geometry=_shared_geometry(ours, theirs, spacing)), theirs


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


def _size(side: Member) -> str:
    depth, height, width = side.shape
    return f"{width}×{height}" if side.layout.ndim == 2 else f"{depth}×{height}×{width}"


def _shared_geometry(
    ours: Member, theirs: Member, spacing: Geometry | Literal["file"] | None
) -> Geometry | None:
    """The truth's, in its unit, unless only the prediction states a spacing."""
    sides = theirs, ours
    stating = [each.geometry for each in sides if each.geometry and each.geometry.spacing]
    if not stating and spacing == "file":
        raise ImageError("neither header gives a pixel size", "pass it as --spacing", "--spacing")
    return stating[0] if stating else theirs.geometry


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
