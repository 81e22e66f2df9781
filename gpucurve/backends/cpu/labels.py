"""The twin of kernels/labels.cu, which defines each step. Importing this loads Numba."""

from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.extending import intrinsic

from gpucurve.backends.cpu.components import Layout, coordinates, row_and_column
from gpucurve.backends.cpu.forest import ONE, ZERO, U, popcount, trailing_zeros
from gpucurve.core.arrays import Array, as_unsigned, stable_order
from gpucurve.core.bits import pack
from gpucurve.core.compiling import inline, jit
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.runs import Grid, Runs, require_numberable

# Room is first made for a run in so many pixels. Pages that are never written cost nothing.
PIXELS_A_RUN = 16


def list_labels(labels: Array, grid: Grid) -> tuple[Runs, Array]:
    pixels, changes = as_unsigned(labels), None
    if pixels.flags.c_contiguous:
        flat = pixels.reshape(-1)
    else:
        # In the memory order of the labels, so that only bits are ever transposed.
        differs = np.empty_like(pixels, bool)
        np.not_equal(pixels[..., 1:], pixels[..., :-1], out=differs[..., 1:])
        changes, flat = pack(differs).words, np.empty(0, pixels.dtype)
    rows, row, count = len(pixels) * grid.height, 0, 0
    bounds, values = np.empty((0, 2), np.int64), np.empty(0, pixels.dtype)
    columns = np.empty(grid.width + 64, np.uint64)
    while row < rows:
        # If that was too little, the rows so far tell how much all will take.
        room = count * rows // row * 9 // 8 if row else pixels.size // PIXELS_A_RUN
        room += grid.width + 1
        bounds, values = (_with_room(each[:count], room) for each in (bounds, values))
        row, count = _list(pixels, flat, changes, grid.layout, row, count, columns, bounds, values)
    return Runs(grid, bounds[: require_numberable(count)]), values[:count].view(labels.dtype)


def _with_room(found: Array, room: int) -> Array:
    larger = np.empty((room, *found.shape[1:]), found.dtype)
    larger[: len(found)] = found
    return larger


@jit(allocates=False)
def _list(
    pixels: Array,
    flat: Array,
    changes: Array | None,
    layout: Layout,
    first_row: int,
    count: int,
    columns: Array,
    bounds: Array,
    values: Array,
) -> tuple[int, int]:
    """Go on from a row of the batch while there is room. Returns the next row, and the count."""
    depth, height, width, volume, layer, row = layout
    used, (index, y) = U(count), divmod(first_row, height)
    corner = (index // depth << volume) + (index % depth << layer)
    while index < len(pixels) and used + U(width) < U(len(values)):
        origin, line, found, step = corner + (y << row), pixels[index, y], ZERO, ZERO
        first, last, start = (index * height + y) * width, (width - 1) & -64, ONE
        for x in range(0, width, 64):
            if changes is not None:
                word = changes[index, y, x >> 6]
            elif 0 < first + x <= len(flat) - 64:
                word = _differ(flat, first + x)
            else:
                word = _differ_at_an_end(line, x)
            word, start = word | start, ZERO
            if x == last:
                word &= ~ZERO >> U(last + 64 - width)
            found = _list_columns(word, x, columns, found)
        for at in range(found):
            # A run of zeros is written too, and then written over, which takes no branch.
            position, value = origin + np.int64(columns[at]), line[columns[at]]
            bounds[used, 1] = position
            used += step
            bounds[used, 0], values[used] = position, value
            step = ONE if value else ZERO
        bounds[used, 1] = origin + width
        used, y = used + step, y + 1
        if y == height:
            index, y = index + 1, 0
            corner = (index // depth << volume) + (index % depth << layer)
    return index * height + y, int(used)


@inline
def _list_columns(word: np.uint64, x: int, columns: Array, found: np.uint64) -> np.uint64:
    """Four at a time, whether or not the word has as many, as a branch would be a coin toss."""
    end: np.uint64 = found + popcount(word)
    while True:
        for at in range(4):
            columns[found + U(at)] = x + trailing_zeros(word)
            word &= word - ONE
        found += U(4)
        if not word:
            return end


@inline
def _differ_at_an_end(line: Array, x: int) -> np.uint64:
    """`_differ`, where it would read outside the array."""
    word = ZERO
    for at in range(max(x, 1), min(x + 64, len(line))):
        word |= U(line[at] != line[at - 1]) << U(at - x)
    return word


@intrinsic  # type: ignore[untyped-decorator]
def _differ(typing: Any, flat: Any, start: Any) -> Any:
    """A bit for each of 64 pixels that differs from the one before it, by LLVM's vectors."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(flat)(context, builder, arguments[0]).data
        vectors = ir.VectorType(ir.IntType(flat.dtype.bitwidth), 64).as_pointer()
        first = builder.gep(data, [arguments[1]])
        places = first, builder.gep(first, [ir.IntType(64)(-1)])
        here, before = (builder.load(builder.bitcast(at, vectors), align=1) for at in places)
        return builder.bitcast(builder.icmp_unsigned("!=", here, before), ir.IntType(64))

    return types.uint64(flat, types.int64), build


def find_gaps(runs: Runs, conn: Connectivity) -> Array:
    grid, kinds = runs.grid, np.zeros(len(runs), np.uint8)
    corners = conn.corners_of_each(np, grid.images)
    for side, step in enumerate(grid.steps(conn.rows)):
        for way in (-1, 1):
            _find_gaps(runs.bounds, grid.layout, corners, way * step, way if side else 0, kinds)
    return kinds


@jit(allocates=False)
def _find_gaps(
    bounds: Array, layout: Layout, corners: Array, step: int, slices: int, kinds: Array
) -> None:
    """Look at one neighbouring row, which lies `step` positions and that many slices on."""
    first = last = ZERO
    for run in range(len(bounds) - 1):
        start, end = bounds[run, 1], bounds[run + 1, 0]
        if start >> layout[5] != end >> layout[5]:
            continue
        z, _, x = coordinates(start, layout)
        origin, slack = start - x + step, 1 if corners[U(start >> layout[3])] else 0
        first = _ending_after(bounds, first, origin)
        last = _ending_after(bounds, max(first, last), end + slack + step - 1)
        is_covered = bounds[first, 0] <= start - slack + step
        is_covered &= end + slack + step <= bounds[last, 1] <= origin + layout[2]
        leaks = not is_covered and 0 <= z + slices < layout[0]
        kinds[run] = max(kinds[run], 2 if leaks else 1)


@inline
def _ending_after(bounds: Array, run: np.uint64, position: int) -> np.uint64:
    """Or the last run, if none does."""
    while bounds[run, 1] <= position and run + ONE < U(len(bounds)):
        run += ONE
    return run


def claim(runs: Runs, owners: Array, ranks: Array, values: Array, pixels: Array) -> Array:
    claims, won = np.flatnonzero(values.take(owners)), np.zeros(len(values), bool)
    claims = claims[stable_order(ranks.take(owners[claims]))]
    flat = as_unsigned(pixels).reshape(-1)
    _claim(runs.bounds, owners, runs.grid.layout, claims, as_unsigned(values), flat, won)
    return won


@jit(allocates=False)
def _claim(
    bounds: Array,
    owners: Array,
    layout: Layout,
    claims: Array,
    values: Array,
    pixels: Array,
    won: Array,
) -> None:
    for run in claims:
        row, x = row_and_column(bounds[run, 0], layout)
        first, value, gains = row * layout[2] + x, values[owners[run]], False
        for offset in range(bounds[run, 1] - bounds[run, 0]):
            held = pixels[U(first + offset)]
            gains |= held == 0
            pixels[U(first + offset)] = held if held else value
        won[owners[run]] |= gains
