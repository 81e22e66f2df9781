"""Predictions beside their truths, and what the scores need to know of them, each found once.

Whatever comes as a list of two has the predictions first.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.backend import Backend
from gpucurve.core.bits import Bits
from gpucurve.core.components import NO_PIXEL, Components
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.label_planes import Planes, group_labels, holes_of, union
from gpucurve.core.runs import Grid, Runs, sum_by


class Holes(NamedTuple):
    """Components of the background, and whether each is a hole or a cavity."""

    parts: Components
    enclosed: Array


class Sides(ABC):
    """Pairs of masks. Each image or volume of `grid` is one pair."""

    def __init__(self, backend: Backend, conn: Connectivity, grid: Grid) -> None:
        self.backend, self.conn, self.grid = backend, conn, grid

    @property
    @abstractmethod
    def runs(self) -> list[Runs]: ...

    @property
    @abstractmethod
    def either(self) -> Runs:
        """The union of the two sides."""

    @property
    @abstractmethod
    def holes(self) -> list[Holes]: ...

    @abstractmethod
    def last_shared_pixels(self) -> list[Array]:
        """For each part of `holes`: its last pixel that both sides leave off, or `NO_PIXEL`."""

    @abstractmethod
    def areas(self) -> tuple[Array, Array]:
        """For each pair: the pixels that both sides have, and the sum of the two areas."""

    @cached_property
    def objects(self) -> list[Components]:
        return [Components.of_runs(self.backend, runs, self.conn) for runs in self.runs]

    @cached_property
    def counts(self) -> list[tuple[Array, ...]]:
        """How many `objects`, and how many `holes`, each pair has."""
        return [
            (objects.counts(), holes.parts.count(holes.enclosed))
            for objects, holes in zip(self.objects, self.holes, strict=True)
        ]

    def betti_numbers(self) -> list[tuple[Array, ...]]:
        """The objects and holes of each pair, or its objects, tunnels and cavities."""
        numbers: list[tuple[Array, ...]] = []
        for side, parts in enumerate(self.objects):
            objects = parts.counts()
            euler = sum_by(parts.images(), self.grid.images, parts.outlines()[0])
            if self.conn.ndim == 2:
                numbers.append((objects, objects - euler))
            else:
                cavities = self.counts[side][1]
                numbers.append((objects, objects + cavities - euler, cavities))
        return numbers


class MaskSides(Sides):
    def __init__(
        self, backend: Backend, predicted: Bits, truth: Bits, conn: int, depth: int | None
    ) -> None:
        neighbours = Connectivity.of(conn)
        super().__init__(backend, neighbours, Grid.of(truth.shape, neighbours.ndim, depth))
        self.masks = [predicted, truth]

    @cached_property
    def runs(self) -> list[Runs]:
        return [self.backend.list_runs(mask, self.grid, True) for mask in self.masks]

    @cached_property
    def either(self) -> Runs:
        return self.backend.list_runs(self._union, self.grid, True)

    @cached_property
    def holes(self) -> list[Holes]:
        conn, depth = self.conn.background, self.grid.depth
        sides = [Components.of(self.backend, ~mask, conn, depth) for mask in self.masks]
        return [Holes(parts, ~parts.touches_border()) for parts in sides]

    def last_shared_pixels(self) -> list[Array]:
        neither = ~self._union
        return [holes.parts.last_pixels(neither) for holes in self.holes]

    def areas(self) -> tuple[Array, Array]:
        predicted, truth = self.masks
        total = self.backend.area(predicted) + self.backend.area(truth)
        return self._by_pair(self.backend.area(predicted & truth)), self._by_pair(total)

    def betti_numbers(self) -> list[tuple[Array, ...]]:
        if self.conn.ndim == 3:
            return super().betti_numbers()
        # Images need no runs for this, so a GPU is not waited for.
        numbers: list[tuple[Array, ...]] = []
        for mask in self.masks:
            holes = self.backend.count_holes(mask, self.conn)
            numbers.append((self.backend.euler_number(mask, int(self.conn.number)) + holes, holes))
        return numbers

    @cached_property
    def _union(self) -> Bits:
        return self.masks[0] | self.masks[1]

    def _by_pair(self, of_slices: Array) -> Array:
        if self.grid.depth == 1:
            return of_slices
        sums: Array = of_slices.reshape(-1, self.grid.depth).sum(axis=1)
        return sums


class LabelSides(Sides):
    """A pair for each label of each pair of maps, in ascending order of `image` and `label`.

    Nothing is painted, so the cost follows the number of runs and not that of labels.
    """

    def __init__(
        self, backend: Backend, predicted: Array, truth: Array, conn: int, depth: int | None
    ) -> None:
        xp, neighbours = namespace(truth), Connectivity.of(conn)
        self.maps = [predicted, truth]
        self._planes = [Planes.of(backend, maps, neighbours.ndim, depth) for maps in self.maps]
        pairs, self.image, self.label = group_labels(
            xp.concatenate([planes.image for planes in self._planes]),
            xp.concatenate([planes.label for planes in self._planes]),
        )
        self._pairs = xp.split(pairs, [len(self._planes[0].label)])
        # A blank pair stands in where there is no label.
        grid = self._planes[0].grid._replace(images=max(len(self.label), 1))
        super().__init__(backend, neighbours, grid)

    @cached_property
    def runs(self) -> list[Runs]:
        sides = []
        for planes, pairs in zip(self._planes, self._pairs, strict=True):
            own = planes.runs.images
            moves = (pairs[own] - own) << self.grid.shifts[0]
            runs = Runs.between(self.grid, planes.runs.starts + moves, planes.runs.ends + moves)
            # Planes are ordered by label first, and pairs by map.
            if planes.grid.images > 1:
                runs = runs[namespace(own).argsort(runs.starts, kind="stable")]
            sides.append(runs)
        return sides

    @cached_property
    def either(self) -> Runs:
        return union(self.grid, *(runs.bounds for runs in self.runs))

    @cached_property
    def holes(self) -> list[Holes]:
        xp, backend, conn = namespace(self.label), self.backend, self.conn
        enclosed = (holes_of(backend, runs, conn) for runs in self.runs)
        sides = [Components.of_runs(backend, runs, conn.background) for runs in enclosed]
        return [Holes(parts, xp.ones(len(parts), bool)) for parts in sides]

    def last_shared_pixels(self) -> list[Array]:
        return [_last_outside(holes.parts, self.either) for holes in self.holes]

    def areas(self) -> tuple[Array, Array]:
        ours, theirs, either = (
            sum_by(runs.images, self.grid.images, runs.ends - runs.starts)
            for runs in (*self.runs, self.either)
        )
        return ours + theirs - either, ours + theirs


def run_before(runs: Runs, positions: Array) -> Array:
    """The index of the last run that starts at or before each position."""
    xp = namespace(positions)
    index: Array = xp.searchsorted(xp.ascontiguousarray(runs.starts), positions, side="right") - 1
    return index


def _last_outside(holes: Components, cover: Runs) -> Array:
    """Each hole's last position that `cover` leaves free. It covers the holes' walls."""
    xp, runs = namespace(cover.bounds), holes.runs
    # The wall on a run's right may reach back into it, or through it.
    free = cover.starts[run_before(cover, runs.ends.copy())] - 1
    last: Array = xp.full(len(holes), NO_PIXEL, np.int64)
    shown = xp.flatnonzero(free >= runs.starts)
    # Of the runs that have a free pixel, each hole's last.
    owners, backwards = xp.unique(holes.joined.owners[shown][::-1], return_index=True)
    last[owners] = free[shown][::-1][backwards]
    return last
