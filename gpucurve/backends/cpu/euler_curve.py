"""The twin of kernels/euler_curve.cu, which defines a pixel's change. Importing this loads Numba.

A row's changes come from comparisons alone, which run in vectors. Only the histogram is serial.
"""

from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.extending import intrinsic

from gpucurve.backends.cpu.forest import ONE, U
from gpucurve.core.arrays import Array
from gpucurve.core.compiling import inline, jit
from gpucurve.core.connectivity import Connectivity

# Neighbours add to separate histograms, so that a flat stretch does not wait on one counter.
LANES = 4
# A counter holds the area in its low half and the change in its high half, for this many pixels.
PIXELS_BETWEEN_FLUSHES = 2**24
# Pairs are counted in 16 bits, and a pixel adds up to 2 to its lane's. A block stays in the cache.
PAIR_BLOCK, BLOCKS_BETWEEN_PAIR_FLUSHES = 2**12, 31

# A pixel's eight neighbours in one slice, in reading order: whether it leads each.
Ring = tuple[bool, bool, bool, bool, bool, bool, bool, bool]


def levels_of(values: Array, cuts: Array) -> Array:
    levels = np.empty(values.shape, np.min_scalar_type(len(cuts)))
    _find_levels(values.reshape(-1), cuts, levels.reshape(-1))
    return levels


@jit(allocates=False)
def _find_levels(values: Array, cuts: Array, levels: Array) -> None:
    last, lowest = len(cuts) - 1, np.float64(cuts[0])
    per_value = last / (np.float64(cuts[last]) - lowest)
    for index in range(len(values)):
        value = values[index]
        if not value > cuts[0]:
            levels[index] = 0
        elif value > cuts[last]:
            levels[index] = last + 1
        else:
            # Cuts are mostly evenly spaced, so a guess spares the search.
            guess = (np.float64(value) - lowest) * per_value
            below = U(guess) if guess < last - 1 else U(last - 1)
            if cuts[below] < value <= cuts[below + ONE]:
                levels[index] = below + ONE
            else:
                levels[index] = np.searchsorted(cuts, value)


def sum_levels(levels: Array, count: int, conn: Connectivity) -> Array:
    images, _, height, width = levels.shape
    # Where the lowest pixel leads, all bits are flipped, and those of the outside too.
    flip = levels.dtype.type(0 if conn.corners else np.iinfo(levels.dtype).max)
    padded = np.full((3 if conn.ndim == 3 else 1, height + 2, width + 2), flip)
    changes, counters = np.empty(width, np.int8), np.zeros(count * LANES, np.int64)
    sums = np.zeros((images, count, 2), np.int64)
    _sum_levels(levels, flip, padded, changes, counters, sums)
    if conn.ndim == 3 and conn.corners:
        sums[..., 1] *= -1
    return sums


@jit(allocates=False)
def _sum_levels(
    levels: Array, flip: np.uint8, padded: Array, changes: Array, counters: Array, sums: Array
) -> None:
    """`padded` holds one slice of an image, or the last three of a volume in rotation."""
    images, depth, height, width = levels.shape
    for image in range(images):
        pending = 0
        _load(levels[image], 0, flip, padded[0])
        if len(padded) == 3:
            _load(levels[image], depth, flip, padded[2])
        for z in range(depth):
            if len(padded) == 3:
                _load(levels[image], z + 1, flip, padded[(z + 1) % 3])
            for y in range(height):
                if len(padded) == 3:
                    before, after = padded[(z + 2) % 3], padded[(z + 1) % 3]
                    _changes_in_volume(before, padded[z % 3], after, U(y), changes)
                else:
                    _changes_in_image(padded[0], U(y), changes)
                for left in range(0, width, PIXELS_BETWEEN_FLUSHES):
                    right = min(left + PIXELS_BETWEEN_FLUSHES, width)
                    _count(levels[image, z, y, left:right], changes[left:right], counters)
                    pending += right - left
                    if pending >= PIXELS_BETWEEN_FLUSHES:
                        _flush(counters, sums[image])
                        pending = 0
        _flush(counters, sums[image])


@jit(allocates=False)
def _load(levels: Array, z: int, flip: np.uint8, padded: Array) -> None:
    """Slice z within its border. Past the last slice lies the outside."""
    depth, height, width = levels.shape
    for y in range(height):
        row = padded[y + 1, 1:]
        if z < depth:
            source = levels[z, y]
            for x in range(width):
                row[x] = source[x] ^ flip
        else:
            row[:width] = flip


@jit(allocates=False)
def _changes_in_image(plane: Array, y: np.uint64, changes: Array) -> None:
    for x in range(len(changes)):
        centre = plane[y + ONE, U(x + 1)]
        changes[x] = _change(_own_ring(plane, y, U(x), centre))


@jit(allocates=False)
def _changes_in_volume(
    before: Array, plane: Array, after: Array, y: np.uint64, changes: Array
) -> None:
    for x in range(len(changes)):
        centre = plane[y + ONE, U(x + 1)]
        own = _own_ring(plane, y, U(x), centre)
        earlier = _change(_both(own, _above(centre, _ring(before, y, U(x)))))
        later = _change(_both(own, _not_below(centre, _ring(after, y, U(x)))))
        earlier = earlier if centre > before[y + ONE, U(x + 1)] else np.int8(0)
        later = later if centre >= after[y + ONE, U(x + 1)] else np.int8(0)
        changes[x] = _change(own) - earlier - later


@inline
def _ring(plane: Array, y: np.uint64, x: np.uint64) -> tuple[int, ...]:
    """The eight values round the middle of the 3×3 window whose first pixel is (y, x)."""
    middle, bottom, centre, right = y + ONE, y + U(2), x + ONE, x + U(2)
    return (
        plane[y, x], plane[y, centre], plane[y, right],
        plane[middle, x], plane[middle, right],
        plane[bottom, x], plane[bottom, centre], plane[bottom, right],
    )  # fmt: skip


@inline
def _own_ring(plane: Array, y: np.uint64, x: np.uint64, level: int) -> Ring:
    ring = _ring(plane, y, x)
    return _above(level, ring)[:4] + _not_below(level, ring)[4:]


@inline
def _above(level: int, ring: tuple[int, ...]) -> Ring:
    a, b, c, d, e, f, g, h = ring
    return level > a, level > b, level > c, level > d, level > e, level > f, level > g, level > h


@inline
def _not_below(level: int, ring: tuple[int, ...]) -> Ring:
    a, b, c, d, e, f, g, h = ring
    return (
        a <= level,
        b <= level,
        c <= level,
        d <= level,
        e <= level,
        f <= level,
        g <= level,
        h <= level,
    )


@inline
def _both(one: Ring, other: Ring) -> Ring:
    a, b, c, d, e, f, g, h = one
    i, j, k, m, n, p, q, r = other
    return a & i, b & j, c & k, d & m, e & n, f & p, g & q, h & r


@inline
def _change(leads: Ring) -> np.int8:
    up_left, up, up_right, left, right, down_left, down, down_right = leads
    sides = np.int8(up) + np.int8(left) + np.int8(right) + np.int8(down)
    corners = np.int8(up & left & up_left) + np.int8(up & right & up_right)
    corners += np.int8(down & left & down_left) + np.int8(down & right & down_right)
    return np.int8(1 - sides + corners)


@jit(allocates=False)
def _count(levels: Array, changes: Array, counters: Array) -> None:
    whole = len(levels) // LANES * LANES
    for first in range(0, whole, LANES):
        for lane in range(LANES):
            x = U(first + lane)
            counters[U(levels[x]) * U(LANES) + U(lane)] += (np.int64(changes[x]) << 32) + 1
    for rest in range(whole, len(levels)):
        counters[U(levels[rest]) * U(LANES)] += (np.int64(changes[rest]) << 32) + 1


@jit(allocates=False)
def _flush(counters: Array, sums: Array) -> None:
    for level in range(len(sums)):
        both = 0
        for lane in range(LANES):
            both += counters[level * LANES + lane]
            counters[level * LANES + lane] = 0
        sums[level, 0] += both & 0xFFFFFFFF
        sums[level, 1] += both >> 32


def count_pairs(levels: Array, count: int, steps: Array) -> Array:
    pairs = np.zeros((len(levels), count, len(steps)), np.int64)
    codes, words = np.zeros((4, PAIR_BLOCK), np.uint8), np.empty(PAIR_BLOCK, np.uint32)
    # One counter must not straddle two lines of the cache.
    room = np.zeros(16 * (count * LANES + 1), np.uint16)
    counters = room[-room.ctypes.data % 32 // 2 :]
    _count_pairs(levels, steps, steps.max(), codes, words, counters, pairs)
    return pairs


@jit(allocates=False)
def _count_pairs(
    levels: Array,
    steps: Array,
    margin: int,
    codes: Array,
    words: Array,
    counters: Array,
    pairs: Array,
) -> None:
    """Each pixel counts the pairs in which it is the lower. The earlier wins a tie."""
    for image in range(len(levels)):
        pixels, end = levels[image], levels.shape[1] - margin
        for block, first in enumerate(range(margin, end, PAIR_BLOCK)):
            own = pixels[first : min(first + PAIR_BLOCK, end)]
            # A word has two bits for each step.
            for index in range(len(steps) - 1, -1, -1):
                before, after = pixels[first - steps[index] :], pixels[first + steps[index] :]
                code = codes[index // 4]
                for x in range(len(own)):
                    is_lower = np.uint8(own[x] < before[x]) + np.uint8(own[x] <= after[x])
                    code[x] = 4 * code[x] + is_lower
            for x in range(len(own)):
                words[x] = codes[0, x] | codes[1, x] << 8 | codes[2, x] << 16 | codes[3, x] << 24
            for group in range(len(own) // LANES):
                for lane in range(LANES):
                    at = U(group * LANES + lane)
                    _add_fields(counters, U(own[at]) * U(LANES) + U(lane), words[at])
            for x in range(len(own) // LANES * LANES, len(own)):
                _add_fields(counters, U(own[x]) * U(LANES), words[x])
            if (block + 1) % BLOCKS_BETWEEN_PAIR_FLUSHES == 0 or first + PAIR_BLOCK >= end:
                for row in range(pairs.shape[1] * LANES):
                    for index in range(len(steps)):
                        field = 16 * row + index % 8 * 2 + index // 8
                        pairs[image, row // LANES, index] += counters[U(field)]
                counters[:] = 0


@intrinsic  # type: ignore[untyped-decorator]
def _add_fields(typing: Any, counters: Any, row: Any, word: Any) -> Any:
    """Add a word's 16 fields of two bits to a row of 16 counters, in the order 0, 8, 1, 9..."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.IntType(32), 8)
        data = context.make_array(counters)(context, builder, arguments[0]).data
        place = builder.gep(builder.bitcast(data, vector.as_pointer()), [arguments[1]])
        one = builder.insert_element(vector(None), arguments[2], ir.IntType(32)(0))
        shifted = builder.lshr(
            builder.shuffle_vector(one, one, vector(None)), vector([*range(0, 16, 2)])
        )
        fields = builder.and_(shifted, vector([0x00030003] * 8))
        builder.store(builder.add(builder.load(place, align=2), fields), place, align=2)

    return types.void(counters, row, word), build
