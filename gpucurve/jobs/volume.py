"""Stream one volume, under one reading, with threads that decode ahead."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from gpucurve.backends.protocol import Backend
from gpucurve.batch.job import Entry, Request, Row, stack_masks, uploaded
from gpucurve.bits import Bits
from gpucurve.errors import ImageError
from gpucurve.formats.picture import Picture, TwoTone
from gpucurve.formats.stacks import Stack
from gpucurve.jobs.counts import named
from gpucurve.operations.volume import LabelVolumeCounter, VolumeCounter
from gpucurve.reading.api import labels_of
from gpucurve.reading.foreground import choose
from gpucurve.reading.rules import Extent, Rule, extent, is_partly_transparent

ONE_SLICE = "only one slice deep: {count} ({files}); for a stack of files, give their folder"
SAMPLED_SLICES, SAMPLED_PIXELS = 12, 2**22
SLAB_PIXELS, PIXELS_AHEAD = 2**21, 2**25
Slice = TypeVar("Slice")


@dataclass(frozen=True)
class Helpers:
    backend: Backend
    executor: Executor
    workers: int
    # Told the slices done, and how many there are.
    progress: Callable[[int, int], None]


class _Witnesses:
    """The few slices that show every kind of value in the volume."""

    def __init__(self) -> None:
        self._levels: dict[float, int] = {}
        self._firsts: dict[str, int] = {}
        self._lowest = self._highest = (0.0, -1)

    def add(self, index: int, seen: Extent, is_transparent: bool) -> None:
        if index == 0 or seen.low < self._lowest[0]:
            self._lowest = seen.low, index
        if index == 0 or seen.high > self._highest[0]:
            self._highest = seen.high, index
        for level in (seen.low, seen.high):
            if len(self._levels) < 3:
                self._levels.setdefault(level, index)
        kinds = {"many": seen.levels > 2, "clear": is_transparent, "nan": seen.low != seen.low}
        for kind in filter(kinds.__getitem__, kinds):
            self._firsts.setdefault(kind, index)

    def indices(self) -> set[int]:
        return {self._lowest[1], self._highest[1], *self._levels.values(), *self._firsts.values()}


@dataclass(frozen=True, kw_only=True)
class VolumeJob(Request):
    conn: int

    @property
    def result_columns(self) -> tuple[str, ...]:
        return ("label",) * self.per_label + ("depth", "conn", "euler", "voxels")

    def count(self, entry: Entry, helpers: Helpers) -> None:
        with ExitStack() as closing:
            stack = Stack(entry.path, self.max_pixels, closing)
            entry.width, entry.height = stack.width, stack.height
            entry.notes = (ONE_SLICE,) * (stack.depth == 1)
            if self.per_label:
                entry.reading, entry.results = "labels", self._count_labels(stack, helpers)
            else:
                entry.reading, counter = self._count_mask(stack, helpers)
                entry.results = [(stack.depth, self.conn, int(counter.euler), int(counter.voxels))]

    def _count_mask(self, stack: Stack, helpers: Helpers) -> tuple[str, VolumeCounter]:
        """Guess the rule from a sample. Count again only if the whole volume disagrees."""
        wanted = min(max(SAMPLED_PIXELS // (stack.width * stack.height), 3), SAMPLED_SLICES)
        sample = {(2 * part + 1) * stack.depth // (2 * wanted) for part in range(wanted)}
        try:
            guess = self._rule(stack, sample)
        except ImageError:
            guess = None
        counter, witnesses = self._pass(stack, helpers, guess)
        rule = guess if guess and witnesses <= sample else self._rule(stack, sample | witnesses)
        if guess is None or rule[1:] != guess[1:]:
            counter, _ = self._pass(stack, helpers, rule)
        return rule.reading, counter

    def _rule(self, stack: Stack, indices: set[int]) -> Rule:
        return choose(Picture.stack(list(map(stack.picture, sorted(indices)))), self.reading)[0]

    def _pass(
        self, stack: Stack, helpers: Helpers, rule: Rule | None
    ) -> tuple[VolumeCounter, set[int]]:
        def read(index: int) -> tuple[int, Extent, bool, Bits | None]:
            image = stack.read(index, packed=True)
            picture = image.tones if isinstance(image, TwoTone) else image
            mask = rule.mask(image) if rule else None
            return index, extent(picture, "brightness"), is_partly_transparent(picture), mask

        counter, witnesses = VolumeCounter(helpers.backend, self.conn), _Witnesses()
        for slab in _slabs(stack, helpers, read):
            for index, seen, is_transparent, _ in slab:
                witnesses.add(index, seen, is_transparent)
            if masks := [mask for *_, mask in slab if mask is not None]:
                counter.add(uploaded(helpers.backend, stack_masks(masks)))
        return counter, witnesses.indices()

    def _count_labels(self, stack: Stack, helpers: Helpers) -> list[Row]:
        counter, first = LabelVolumeCounter(self.conn), stack.picture(0)
        for slab in _slabs(stack, helpers, lambda index: labels_of(stack.picture(index))):
            for values, picture in slab:
                if not _same_palette(picture, first):
                    raise ImageError("its slices have different palettes, so labels do not match")
                counter.add(helpers.backend.upload(values))
        rows = [
            (label, stack.depth, self.conn, euler, counter.voxels[label])
            for label, euler in counter.euler.items()
        ]
        return named(rows, first.is_colour)


def _same_palette(one: Picture, other: Picture) -> bool:
    return (
        one.palette is None or other.palette is None or np.array_equal(one.palette, other.palette)
    )


def _slabs(stack: Stack, helpers: Helpers, read: Callable[[int], Slice]) -> Iterator[list[Slice]]:
    pixels = stack.width * stack.height
    thickness = min(max(SLAB_PIXELS // pixels, 1), 64)
    ahead = min(max(PIXELS_AHEAD // (thickness * pixels), 1), 2 * helpers.workers)
    starts = deque(range(0, stack.depth, thickness))
    flying: deque[Future[list[Slice]]] = deque()
    done = 0
    while starts or flying:
        while starts and len(flying) < ahead:
            indices = range(start := starts.popleft(), min(start + thickness, stack.depth))
            flying.append(helpers.executor.submit(list, map(read, indices)))
        yield (slab := flying.popleft().result())
        helpers.progress(done := done + len(slab), stack.depth)
