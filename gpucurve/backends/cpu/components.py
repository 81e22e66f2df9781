"""The twin of kernels/components.cu: list runs, join them, paint them. This loads Numba."""

import numpy as np

from gpucurve.backends.cpu.forest import ONE, TOP, ZERO, U, find, popcount, trailing_zeros, unite
from gpucurve.core.arrays import Array, as_unsigned
from gpucurve.core.backend import Joined
from gpucurve.core.bits import WORD, Bits, words_in_row
from gpucurve.core.compiling import inline, jit
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.runs import Grid, Runs, require_numberable

# As `Grid.layout` gives it.
Layout = tuple[int, ...]
# Pixels painted at once, so that short runs take no branch.
STAMP = 8


@inline
def coordinates(position: int, layout: Layout) -> tuple[int, int, int]:
    _, _, _, volume, layer, row = layout
    z, y = (position & ((1 << volume) - 1)) >> layer, (position & ((1 << layer) - 1)) >> row
    return z, y, position & ((1 << row) - 1)


@inline
def row_and_column(position: int, layout: Layout) -> tuple[int, int]:
    """The row counts through the whole batch."""
    z, y, x = coordinates(position, layout)
    return ((position >> layout[3]) * layout[0] + z) * layout[1] + y, x


def list_runs(bits: Bits, grid: Grid) -> Runs:
    words = bits.words.reshape(-1)
    bounds = np.empty(2 * require_numberable(_most_runs(words)), np.int64)
    used = _list_bounds(words, grid.images, grid.layout, bounds)
    return Runs(grid, bounds[:used].reshape(-1, 2))


@jit(allocates=False)
def _most_runs(words: Array) -> int:
    """Counts a run again in each word that it enters, which keeps the loop in vectors."""
    count = ZERO
    for index in range(len(words)):
        count += popcount(words[index] & ~(words[index] << ONE))
    return int(count)


@jit(allocates=False)
def _list_bounds(words: Array, images: int, layout: Layout, bounds: Array) -> int:
    depth, height, width, volume, layer, row = layout
    stride = (width + 63) >> 6
    at = used = ZERO
    for image in range(images):
        for z in range(depth):
            for y in range(height):
                origin, carry = (image << volume) + (z << layer) + (y << row), ZERO
                for x in range(stride):
                    word = words[at]
                    at += ONE
                    changes, carry = word ^ (word << ONE | carry), word >> TOP
                    while changes:
                        bounds[used] = origin + 64 * x + trailing_zeros(changes)
                        used += ONE
                        changes &= changes - ONE
                if carry:
                    bounds[used] = origin + width
                    used += ONE
    return int(used)


def join_runs(runs: Runs, conn: Connectivity, keys: Array | None) -> Joined:
    grid, parent = runs.grid, np.empty(len(runs), np.uint32)
    corners, volume = conn.corners_of_each(np, grid.images), grid.shifts[0]
    # Tuples and None are types, so each case compiles to a loop of its own.
    steps, cursors = tuple(grid.steps(conn.rows)), np.zeros(conn.rows, U)
    count = _join(runs.bounds, keys, steps, cursors, corners, volume, parent)
    heads, ranks = np.empty(count + 1, np.int32), np.empty(count, np.int32)
    firsts = np.empty(grid.images + 1, np.int64)
    _number(runs.bounds, volume, parent, heads, ranks, firsts)
    return Joined(parent.view(np.int32), heads[:count], ranks, firsts)


@jit(allocates=False)
def _join(
    bounds: Array,
    keys: Array | None,
    steps: tuple[int, ...],
    cursors: Array,
    corners: Array,
    volume: int,
    parent: Array,
) -> int:
    """Unite each run with those that it touches in earlier rows. Returns the number of roots."""
    roots = len(bounds)
    for index in range(len(bounds)):
        run = root = U(index)
        start, end = bounds[run, 0], bounds[run, 1]
        slack = 1 if corners[U(start >> volume)] else 0
        parent[run] = run
        for side in range(len(steps)):
            low, high = start - steps[side] - slack, end - steps[side] + slack
            # No cursor passes `run` itself, which ends both loops.
            other = first_ending_after(bounds, cursors[side], low)
            cursors[side] = other
            while bounds[other, 0] < high:
                if keys is None or keys[other] == keys[run]:
                    found = find(parent, other)
                    roots -= 1 if found != root else 0
                    parent[max(found, root)] = min(found, root)
                    root = min(found, root)
                    parent[other] = root
                other += ONE
        parent[run] = root
    return roots


@inline
def first_ending_after(bounds: Array, run: np.uint64, position: int) -> np.uint64:
    # It is seldom more than two runs on. Those are looked at side by side, and with no branch.
    following = min(run + ONE, U(len(bounds) - 1))
    run += U(bounds[run, 1] <= position) + U(bounds[following, 1] <= position)
    while bounds[run, 1] <= position:
        run += ONE
    return run


@jit(allocates=False)
def _number(
    bounds: Array, volume: int, parent: Array, heads: Array, ranks: Array, firsts: Array
) -> None:
    """Replace each parent by the index of its component. A parent comes before its child."""
    count = ZERO
    for run in range(len(parent)):
        up = parent[run]
        parent[run] = count
        parent[run] = parent[up]
        heads[count] = run
        count += ONE if up == run else ZERO

    part = 0
    for image in range(len(firsts)):
        firsts[image] = first = part
        while part < len(ranks) and bounds[U(heads[part]), 0] >> volume == image:
            ranks[part] = part - first + 1
            part += 1


@jit(allocates=False)
def join_pairs(first: Array, second: Array, parent: Array) -> None:
    for pair in range(len(first)):
        unite(parent, U(first[pair]), U(second[pair]))
    for node in range(len(parent)):
        parent[node] = parent[parent[node]]


@jit(allocates=False)
def largest(sizes: Array, firsts: Array, count: int, chosen: Array) -> None:
    for image in range(len(firsts) - 1):
        own, kept = sizes[firsts[image] : firsts[image + 1]], chosen[firsts[image] :]
        # Bisect for the greatest size that `count` of them reach.
        least, beyond = 1, 2
        for part in range(len(own)):
            beyond = max(beyond, own[part] + 1)
        while least + 1 < beyond:
            middle = (least + beyond) // 2
            if _count_from(own, middle) >= count:
                least = middle
            else:
                beyond = middle
        ties = count - _count_from(own, least + 1)
        for part in range(len(own)):
            kept[part] = own[part] > least or (own[part] == least and ties > 0)
            if own[part] == least:
                ties -= 1


@inline
def _count_from(sizes: Array, least: int) -> int:
    count = 0
    for part in range(len(sizes)):
        count += 1 if sizes[part] >= least else 0
    return count


def paint_bits(runs: Runs, owners: Array, chosen: Array) -> Bits:
    slices, height, width = runs.grid.shape
    words = np.zeros((slices, height, words_in_row(width)), WORD)
    _paint_bits(runs.bounds, owners, runs.grid.layout, chosen, words.reshape(-1))
    return Bits(words, width)


@jit(allocates=False)
def _paint_bits(bounds: Array, owners: Array, layout: Layout, chosen: Array, words: Array) -> None:
    stride = (layout[2] + 63) >> 6
    for run in range(len(bounds)):
        ink = ~ZERO if chosen[U(owners[run])] else ZERO
        row, x = row_and_column(bounds[run, 0], layout)
        last = x + bounds[run, 1] - bounds[run, 0] - 1
        at, last_at = U(row * stride + (x >> 6)), U(row * stride + (last >> 6))
        pixels = ink << U(x & 63)
        # A short run is painted even with no ink, as a branch would be a coin toss.
        if at < last_at and not ink:
            continue
        while at < last_at:
            words[at] |= pixels
            at, pixels = at + ONE, ink
        words[at] |= pixels & (~ZERO >> U(63 - (last & 63)))


def paint_values(runs: Runs, owners: Array, values: Array) -> Array:
    pixels = np.zeros(runs.grid.shape, values.dtype)
    flat = as_unsigned(pixels).reshape(-1)
    _paint_values(runs.bounds, owners, runs.grid.layout, as_unsigned(values), flat)
    return pixels


@jit(allocates=False)
def _paint_values(
    bounds: Array, owners: Array, layout: Layout, values: Array, pixels: Array
) -> None:
    for run in range(len(bounds)):
        value, length = values[U(owners[run])], bounds[run, 1] - bounds[run, 0]
        row, x = row_and_column(bounds[run, 0], layout)
        first = row * layout[2] + x
        if length <= 8 * STAMP and first + length + STAMP <= len(pixels):
            for stamp in range(first, first + length, STAMP):
                for offset in range(STAMP):
                    pixels[U(stamp + offset)] = value
            # A last stamp wipes the surplus, and later runs paint over that.
            for offset in range(STAMP):
                pixels[U(first + length + offset)] = 0
        elif value:
            for offset in range(length):
                pixels[U(first + offset)] = value
