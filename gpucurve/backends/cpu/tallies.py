"""The twin of kernels/tallies.cu, which defines each tally. Importing this loads Numba."""

import numpy as np

from gpucurve.backends.cpu.components import Layout, coordinates, first_ending_after, row_and_column
from gpucurve.backends.cpu.forest import ONE, ZERO, U, popcount
from gpucurve.core.arrays import Array
from gpucurve.core.compiling import inline, jit

# A run of an earlier row, and the step that brings that row alongside.
Cursor = tuple[np.uint64, int]


@jit(allocates=False)
def sizes(bounds: Array, owners: Array, layout: Layout, totals: Array) -> None:
    for run in range(len(bounds)):
        totals[U(owners[run]), 0] += bounds[run, 1] - bounds[run, 0]


@jit(allocates=False)
def faces(bounds: Array, owners: Array, layout: Layout, totals: Array) -> None:
    depth, height, width = layout[:3]
    for run in range(len(bounds)):
        z, y, x = coordinates(bounds[run, 0], layout)
        end = x + bounds[run, 1] - bounds[run, 0]
        flags = (1 if z == 0 else 0) | (2 if z == depth - 1 else 0)
        flags |= (4 if y == 0 else 0) | (8 if y == height - 1 else 0)
        flags |= (16 if x == 0 else 0) | (32 if end == width else 0)
        totals[U(owners[run]), 0] |= flags


@jit(allocates=False)
def boxes(bounds: Array, owners: Array, layout: Layout, totals: Array) -> None:
    depth, height, width = layout[:3]
    for run in range(len(bounds)):
        z, y, x = coordinates(bounds[run, 0], layout)
        end, part = x + bounds[run, 1] - bounds[run, 0], U(owners[run])
        reach = (depth - z, height - y, width - x, z + 1, y + 1, end)
        for field in range(6):
            totals[part, field] = max(totals[part, field], reach[field])


@jit(allocates=False)
def moments(bounds: Array, owners: Array, layout: Layout, totals: Array, origins: Array) -> None:
    for run in range(len(bounds)):
        part, length = U(owners[run]), float(bounds[run, 1] - bounds[run, 0])
        z, y, x = coordinates(bounds[run, 0], layout)
        first_z, first_y, first_x = coordinates(origins[part], layout)
        down, middle = float(y - first_y), x - first_x + (length - 1) / 2
        totals[part, 0] += length * (z - first_z)
        totals[part, 1] += length * down
        totals[part, 2] += length * middle
        totals[part, 3] += length * down * down
        totals[part, 4] += length * down * middle
        totals[part, 5] += length * middle * middle + length * (length * length - 1) / 12


@jit(allocates=False)
def last_pixels(bounds: Array, owners: Array, layout: Layout, totals: Array, masks: Array) -> None:
    words, stride = masks.reshape(-1), masks.shape[2]
    for run in range(len(bounds) - 1, -1, -1):
        part = U(owners[run])
        if totals[part, 0]:
            continue
        row, x = row_and_column(bounds[run, 0], layout)
        last = x + bounds[run, 1] - bounds[run, 0] - 1
        within = ~ZERO >> U(63 - (last & 63))
        for word in range(last >> 6, (x >> 6) - 1, -1):
            if word == x >> 6:
                within &= ~ZERO << U(x & 63)
            found, within = words[U(row * stride + word)] & within, ~ZERO
            if found:
                totals[part, 0] = row * layout[2] + 64 * word + _bit_length(found)
                break


@inline
def _bit_length(word: np.uint64) -> np.int64:
    for distance in (1, 2, 4, 8, 16, 32):
        word |= word >> U(distance)
    return np.int64(popcount(word))


def outlines(
    bounds: Array, owners: Array, layout: Layout, totals: Array, corners: Array, rows: int
) -> None:
    # Numba leaves out a branch that None rules out, so images do not compile the part for volumes.
    _outlines(bounds, owners, layout, totals, corners, None if rows == 1 else True)


@jit(allocates=False)
def _outlines(
    bounds: Array, owners: Array, layout: Layout, totals: Array, corners: Array, in_3d: bool | None
) -> None:
    volume, layer, row = layout[3], 1 << layout[4], 1 << layout[5]
    a, b, c, d = (ZERO, row), (ZERO, layer), (ZERO, layer + row), (ZERO, layer - row)
    for index in range(len(bounds)):
        run, part = U(index), U(owners[index])
        slack = 1 if corners[U(bounds[run, 0] >> volume)] else 0
        totals[part, 1] += 2
        a, touching = _cross(bounds, owners, run, a, slack, totals, 2)
        euler = 1 - touching
        if in_3d is not None:
            b, behind = _cross(bounds, owners, run, b, slack, totals, 5)
            c, behind_above = _cross(bounds, owners, run, c, slack, totals, 8)
            d, behind_below = _cross(bounds, owners, run, d, slack, totals, 11)
            in_all = _common(bounds, owners, run, slack, a, b, c)
            if slack:
                euler -= behind + behind_above + behind_below + in_all
                for first, second in ((a, b), (a, c), (b, c), (b, d)):
                    euler += _common(bounds, owners, run, slack, first, second, second)
            else:
                euler += in_all - behind
        totals[part, 0] += euler


@inline
def _cross(
    bounds: Array,
    owners: Array,
    run: np.uint64,
    cursor: Cursor,
    slack: int,
    totals: Array,
    field: int,
) -> tuple[Cursor, int]:
    """Add the crossings towards one row. Returns the moved cursor, and the runs touched there."""
    start, end = bounds[run, 0] - cursor[1], bounds[run, 1] - cursor[1]
    other = first = first_ending_after(bounds, cursor[0], start - 1)
    touching = right = straight = left = 0
    while bounds[other, 0] <= end:
        if owners[other] == owners[run]:
            low, high = bounds[other, 0], bounds[other, 1]
            overlap = min(end, high) - max(start, low)
            touching += 1 if overlap + slack > 0 else 0
            right += max(min(end + 1, high) - max(start + 1, low), 0)
            straight += overlap
            left += max(min(end - 1, high) - max(start - 1, low), 0)
        other += ONE
    part = U(owners[run])
    totals[part, field] += 2 * (end - start - right)
    totals[part, field + 1] += 2 * (end - start - straight)
    totals[part, field + 2] += 2 * (end - start - left)
    return (first, cursor[1]), touching


@jit(allocates=False)
def _common(
    bounds: Array,
    owners: Array,
    run: np.uint64,
    slack: int,
    first: Cursor,
    second: Cursor,
    third: Cursor,
) -> int:
    """The stretches of a run where its component is in three other rows too."""
    (a, step_a), (b, step_b), (c, step_c) = first, second, third
    start, end, part, count = bounds[run, 0], bounds[run, 1], owners[run], 0
    while True:
        low = max(start, bounds[a, 0] + step_a, bounds[b, 0] + step_b, bounds[c, 0] + step_c)
        if low >= end + slack:
            return count
        if owners[a] != part:
            a += ONE
        elif owners[b] != part:
            b += ONE
        elif owners[c] != part:
            c += ONE
        else:
            end_a, end_b = bounds[a, 1] + step_a, bounds[b, 1] + step_b
            high = min(end_a, end_b, bounds[c, 1] + step_c)
            if low < high + slack:
                count += 1
            if end_a == high:
                a += ONE
            elif end_b == high:
                b += ONE
            else:
                c += ONE
