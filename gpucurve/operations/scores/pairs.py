"""Predictions beside their truths, and what several scores need of them, each found once.

The two sides are one batch, with all the predictions and then all the truths, so that each step is
one call. `by_side` parts a result again.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from gpucurve.core.arrays import Array, as_unsigned, namespace, stable_order
from gpucurve.core.backend import Backend
from gpucurve.core.bits import Bits
from gpucurve.core.components import NO_PIXEL, Components
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.label_gaps import joined_gaps
from gpucurve.core.label_planes import group_labels, union
from gpucurve.core.label_runs import label_runs
from gpucurve.core.runs import Grid, Runs, sum_by


class Pairs:
    """Pairs of masks, as runs. Nothing is painted, so the cost follows the runs, and not the pairs.

    `grid` has an image or volume for each pair, and that of `runs` has two.
    """

    def __init__(self, backend: Backend, conn: Connectivity, runs: Runs) -> None:
        self.backend, self.conn, self.runs = backend, conn, runs
        self.grid = runs.grid._replace(images=runs.grid.images // 2)

    @cached_property
    def either(self) -> Runs:
        """The union of each pair's two masks."""
        return union(self.grid, within_pairs(self.runs.grid, self.runs.bounds))

    @cached_property
    def holes(self) -> tuple[Components, Array]:
        """Parts of the background, and whether each is a hole or a cavity."""
        return joined_gaps(self.backend, self.runs, self.conn)

    def last_free_pixels(self) -> Array:
        """For each part of `holes`: its last pixel that is in neither mask, or `NO_PIXEL`."""
        holes, xp = self.holes[0], namespace(self.runs.bounds)
        starts, ends = within_pairs(self.runs.grid, holes.runs.bounds).T
        # The wall on a run's right is in `either`, which may reach back into the run or through it.
        free = self.either.starts[run_before(self.either, ends.copy())] - 1
        last: Array = xp.full(len(holes), NO_PIXEL, np.int64)
        xp.maximum.at(last, holes.joined.owners, xp.where(free >= starts, free, NO_PIXEL))
        return last

    @cached_property
    def objects(self) -> Components:
        return Components.of_runs(self.backend, self.runs, self.conn)

    @cached_property
    def euler(self) -> Array:
        return sum_by(self.objects.images(), 2 * self.grid.images, self.objects.outlines()[0])

    @cached_property
    def counts(self) -> tuple[Array, Array]:
        """Each mask's objects, and its holes or cavities."""
        objects = self.objects.counts()
        if self.conn.ndim == 2:
            return objects, objects - self.euler
        parts, is_hole = self.holes
        return objects, parts.count(is_hole)

    @cached_property
    def areas(self) -> tuple[Array, Array, Array]:
        """For each pair: the pixels of the prediction, of the truth, and of both."""
        runs, xp = self.runs, namespace(self.runs.bounds)
        laid = within_pairs(runs.grid, runs.bounds)
        # With the starts and the ends of both sides each in order, both cover what lies from a
        # start to the end before it. Each side is in order already, so a stable sort only merges.
        starts, ends = (xp.sort(each, kind="stable") for each in laid.T)
        shared = Runs.between(self.grid, starts[1:], xp.maximum(starts[1:], ends[:-1]))
        own = sizes_of(self.backend, runs, runs.images, runs.grid.images)
        return *by_side(own), sizes_of(self.backend, shared, shared.images, self.grid.images)


class PackedPairs(Pairs):
    """Masks as bits. Images need no runs for their counts and areas, so a GPU is not waited for."""

    def __init__(self, backend: Backend, conn: Connectivity, grid: Grid, masks: Bits) -> None:
        self.backend, self.conn, self.grid, self.masks = backend, conn, grid, masks
        self._ours, self._theirs = masks[: len(masks) // 2], masks[len(masks) // 2 :]

    @cached_property
    def runs(self) -> Runs:  # type: ignore[override]
        return self.backend.list_runs(self.masks, twice(self.grid), True)

    @cached_property
    def either(self) -> Runs:
        return self.backend.list_runs(self._ours | self._theirs, self.grid, True)

    @cached_property
    def holes(self) -> tuple[Components, Array]:
        parts = Components.of(self.backend, ~self.masks, self.conn.background, self.grid.depth)
        return parts, ~parts.touches_border()

    def last_free_pixels(self) -> Array:
        neither = ~(self._ours | self._theirs)
        pixels = self.holes[0].last_pixels(stacked(neither, neither))
        one_side = int(np.prod(self.grid))
        last: Array = pixels - one_side * (pixels >= one_side)
        return last

    @cached_property
    def euler(self) -> Array:
        return super().euler if self.conn.ndim == 3 else self.counts[0] - self.counts[1]

    @cached_property
    def counts(self) -> tuple[Array, Array]:
        # Components are slower to find than to count, unless matching has found them already.
        if self.conn.ndim == 3 or "holes" in vars(self):
            return self.objects.counts(), self.holes[0].count(self.holes[1])
        holes = self.backend.count_holes(self.masks, self.conn)
        return self.backend.euler_number(self.masks, int(self.conn.number)) + holes, holes

    @cached_property
    def areas(self) -> tuple[Array, Array, Array]:
        return *by_side(self._area(self.masks)), self._area(self._ours & self._theirs)

    def _area(self, masks: Bits) -> Array:
        areas = self.backend.area(masks)
        return areas if self.grid.depth == 1 else areas.reshape(-1, self.grid.depth).sum(axis=1)


def runs_of_both(
    backend: Backend, grid: Grid, predicted: Bits | Array, truth: Bits | Array
) -> tuple[Runs, Array]:
    """The runs of two batches of label maps or masks, as one batch, and each run's value."""
    bounds, values = [], []
    for side in (predicted, truth):
        if isinstance(side, Bits):
            runs = backend.list_runs(side, grid, True)
            own = namespace(side.words).ones(len(runs), np.uint8)
        else:
            runs, own = label_runs(backend, side, grid)
        bounds.append(runs.bounds)
        values.append(own)
    xp = namespace(values[0])
    both = xp.concatenate(bounds)
    truths = both[len(values[0]) :]
    truths += grid.images << grid.shifts[0]
    return Runs(twice(grid), both), xp.concatenate(_in_one_type(values))


def _in_one_type(sides: list[Array]) -> list[Array]:
    """NumPy would join uint64 and int64 as floats, which merge the labels above 2**53."""
    wide = [each for each in sides if each.dtype.kind in "iu" and each.itemsize == 8 and len(each)]
    if not wide or np.result_type(*(each.dtype for each in sides)).kind != "f":
        return sides
    highest = max(int(each.max()) for each in wide)
    if highest < 2**53 and any(each.dtype.kind == "f" for each in sides):
        return sides
    return [each.astype(np.uint64 if highest >= 2**63 else np.int64) for each in sides]


def by_label(runs: Runs, values: Array) -> tuple[Runs, Array, Array]:
    """A pair for each label of either map: their runs, and each pair's item and label."""
    pairs, item, label = group_runs(items_of(runs), runs.grid.images // 2, values)
    return regrouped(runs, pairs, len(label)), item, label


def by_group(
    runs: Runs, values: Array, groups: Mapping[str, Sequence[float]], also_by_label: bool
) -> tuple[Runs, Array, Array]:
    """As `by_label`, with a pair for each item's union of labels. Their names are on the host."""
    xp, items = namespace(values), runs.grid.images // 2
    bounds, pairs, item, names = [], [], [], []
    if also_by_label:
        own, its_item, label = group_runs(items_of(runs), items, values)
        bounds, pairs, item, names = [runs.bounds], [own], its_item.tolist(), label.tolist()
    for name, labels in groups.items():
        group = union(runs.grid, runs[xp.flatnonzero(xp.isin(values, xp.asarray(labels)))].bounds)
        bounds.append(group.bounds)
        pairs.append(len(item) + items_of(group))
        item += range(items)
        names += [name] * items
    order = np.argsort(item, kind="stable")
    places = xp.asarray(np.argsort(order)).take(xp.concatenate(pairs))
    runs = regrouped(Runs(runs.grid, xp.concatenate(bounds)), places, len(order))
    return runs, xp.asarray(sorted(item)), np.array(names, object if also_by_label else str)[order]


def group_runs(images: Array, count: int, values: Array) -> tuple[Array, Array, Array]:
    """`group_labels` for `count` images. A table of small values is quicker than sorting them."""
    if values.dtype.kind not in "iu" or not len(values):
        return group_labels(images, values)
    # A negative value counts as a large one.
    xp, most = namespace(values), int(as_unsigned(values).max())
    room = most + 1
    if most > np.iinfo(values.dtype).max or count * room > 4 * len(values):
        return group_labels(images, values)
    keys, is_used = images * room, xp.zeros(count * room + 1, bool)
    xp.add(keys, values, out=keys, casting="unsafe", dtype=np.int64)
    # One place on, so that the running sum counts the groups before each key.
    is_used[1:][keys] = True
    image, label = xp.divmod(xp.flatnonzero(is_used[1:]), room)
    return xp.cumsum(is_used, dtype=np.int32).take(keys), image, label.astype(values.dtype)


def regrouped(runs: Runs, pairs: Array, count: int) -> Runs:
    """Each run on its own side of one of `count` new pairs. If that is 0, a blank one stands in."""
    old = runs.images
    new = pairs + count * (old >= runs.grid.images // 2)
    order = stable_order(new)
    bounds, moves = runs[order].bounds, ((new - old) << runs.grid.shifts[0]).take(order)
    # NumPy would add a column to both, two numbers at a time.
    for end in bounds.T:
        end += moves
    return Runs(runs.grid._replace(images=2 * max(count, 1)), bounds)


def items_of(runs: Runs) -> Array:
    """The pair that each run of either side is in."""
    return runs.grid.image_of(within_pairs(runs.grid, runs.starts))


def on_host(backend: Backend, runs: Runs) -> Runs:
    return Runs(runs.grid, backend.download(runs.bounds))


def twice(grid: Grid) -> Grid:
    """For both sides."""
    return grid._replace(images=2 * grid.images)


def by_side(values: Array) -> tuple[Array, Array]:
    """Of an entry for each mask: the predictions', and the truths'."""
    return values[: len(values) // 2], values[len(values) // 2 :]


def within_pairs(grid: Grid, positions: Array) -> Array:
    """Positions in the `grid` of both sides, with each truth laid on its prediction."""
    truths = grid.images // 2 << grid.shifts[0]
    laid: Array = positions - truths * (positions >= truths)
    return laid


def run_before(runs: Runs, positions: Array) -> Array:
    """The index of the last run that starts at or before each position."""
    xp = namespace(positions)
    index: Array = xp.searchsorted(xp.ascontiguousarray(runs.starts), positions, side="right") - 1
    return index


def sizes_of(backend: Backend, runs: Runs, owners: Array, count: int) -> Array:
    """The pixels of each of `count` owners."""
    totals: Array = namespace(owners).zeros((count, 1), np.int64)
    backend.tally("sizes", runs, owners.astype(np.int32, copy=False), totals)
    return totals[:, 0]


def painted(backend: Backend, runs: Runs) -> Bits:
    xp = namespace(runs.bounds)
    return backend.paint_bits(runs, xp.zeros(len(runs), np.int32), xp.ones(1, bool))


def stacked(first: Bits, second: Bits) -> Bits:
    return Bits(namespace(first.words).concatenate([first.words, second.words]), first.width)
