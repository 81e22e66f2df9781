"""Look at 64 stored pixels at once, in compiled loops. Importing this loads Numba.

Numba has no vectors, so these are written in LLVM's, which suit any processor. `data` is an array
of bytes, and `at` the byte where the pixels start. A pixel has `size` bits. Bit i of each result
speaks of pixel i. All 64 are read, so arrays end in `SLACK` spare bytes, and callers mask off the
pixels past a row's end.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from gpucurve.core.arrays import Array
from gpucurve.core.compiling import inline

SLACK = 512
TILE = 16
_PIXEL_SIZES = (2, 4, 8, 16, 24, 32, 48, 64)
_BYTE, _INDEX, _WORD = ir.IntType(8), ir.IntType(32), ir.IntType(64)


class _Code:
    """Emits the instructions of one call, whose first two arguments are `data` and `at`."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.context, self.builder = context, builder
        self.data = context.make_array(signature.args[0])(context, builder, arguments[0])
        self.at = arguments[1]

    def address(self, kind: Any, length: int, at: Any = None) -> Any:
        builder, at = self.builder, self.at if at is None else at
        if self.context.enable_boundscheck:
            for byte in (at, builder.add(at, _WORD(length - 1))):
                cgutils.do_boundscheck(self.context, builder, byte, self.data.nitems)
        return builder.bitcast(builder.gep(self.data.data, [at]), kind.as_pointer())

    def shuffle(self, first: Any, second: Any, order: list[int]) -> Any:
        return self.builder.shuffle_vector(first, second, ir.VectorType(_INDEX, len(order))(order))

    def spread(self, word: Any, like: Any) -> Any:
        """A vector of the type of `like`, with `word` in every lane."""
        value = self.builder.trunc(word, like.type.element)
        lane = self.builder.insert_element(like.type(None), value, _INDEX(0))
        return self.shuffle(lane, lane, [0] * like.type.count)

    def pixels(self, size: int, big_endian: bool = False) -> Any:
        """A lane for each pixel, which holds its bytes with the first one lowest."""
        builder, length = self.builder, 8 * size
        vector = builder.load(self.address(ir.VectorType(_BYTE, length), length), align=1)
        held = 8
        while held > size:
            held, count = held // 2, vector.type.count
            left = builder.lshr(vector, vector.type([held] * count))
            right = builder.and_(vector, vector.type([2**held - 1] * count))
            vector = self.shuffle(left, right, [i + j for i in range(count) for j in (0, count)])
        if size <= 8:
            return vector
        step = size // 8
        lane_bytes = 1 << (step - 1).bit_length()
        places = range(lane_bytes)[::-1] if big_endian else range(lane_bytes)
        order = [step * x + byte if byte < step else length for x in range(64) for byte in places]
        vector = self.shuffle(vector, vector.type(None), order)
        return builder.bitcast(vector, ir.VectorType(ir.IntType(8 * lane_bytes), 64))

    def for_size(self, size: Any, sizes: tuple[int, ...], test: Callable[[int], Any]) -> Any:
        """Branch on `size` to a copy of `test` for each of `sizes`, and pack its 64 answers."""
        builder = self.builder
        cases = [builder.append_basic_block() for _ in sizes]
        switch, end = builder.switch(size, cases[-1]), builder.append_basic_block()
        with builder.goto_block(end):
            result = builder.phi(_WORD)
        for each, case in zip(sizes, cases, strict=True):
            switch.add_case(_WORD(each), case)
            builder.position_at_end(case)
            # The empty assembly keeps the packing here. LLVM would move it past the branches, and
            # carry the 64 answers there one by one.
            packed = builder.bitcast(test(each), _WORD)
            packed = builder.asm(ir.FunctionType(_WORD, [_WORD]), "", "=r,0", [packed], False)
            result.add_incoming(packed, builder.block)
            builder.branch(end)
        builder.position_at_end(end)
        return result


def _instruction(emit: Callable[..., Any]) -> Callable[..., np.uint64]:
    """Make `emit(code, *integers)` callable in compiled loops, as `(data, at, *integers)`."""

    def typed(_: Any, data: Any, integers: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            given = zip(cgutils.unpack_tuple(builder, arguments[1]), integers, strict=True)
            at, *others = (context.cast(builder, *each, types.int64) for each in given)
            return emit(_Code(context, builder, signature, (arguments[0], at)), *others)

        return types.uint64(data, integers), generate

    def with_any_count(typing: Any, data: Any, *integers: Any) -> Any:
        return typed(typing, data, types.StarArgTuple.from_types(integers))

    return cast(Callable[..., np.uint64], intrinsic(with_any_count))


@_instruction
def word_at(code: _Code) -> Any:
    """`word_at(data, at)`: eight bytes, the first one lowest."""
    return code.builder.load(code.address(_WORD, 8), align=1)


@_instruction
def put_word(code: _Code, word: Any) -> Any:
    """`put_word(data, at, word)`: the reverse."""
    code.builder.store(word, code.address(_WORD, 8), align=1)
    return word


@_instruction
def equal_to(code: _Code, size: Any, pixel: Any) -> Any:
    """`equal_to(data, at, size, pixel)`: which pixels are this one."""

    def test(size: int) -> Any:
        pixels = code.pixels(size)
        return code.builder.icmp_unsigned("==", pixels, code.spread(pixel, pixels))

    return code.for_size(size, _PIXEL_SIZES, test)


@_instruction
def run_starts(code: _Code, size: Any) -> Any:
    """`run_starts(data, at, size)`: the first pixel, and each that differs from the one before."""

    def test(size: int) -> Any:
        pixels = code.pixels(size)
        return code.builder.icmp_unsigned(
            "!=", pixels, code.shuffle(pixels, pixels, [0, *range(63)])
        )

    return code.builder.or_(code.for_size(size, _PIXEL_SIZES, test), _WORD(1))


@_instruction
def within(code: _Code, size: Any, low: Any, high: Any) -> Any:
    """`within(data, at, size, low, high)`: which pixels of one channel lie in this range."""
    span = code.builder.sub(high, low)

    def test(size: int) -> Any:
        values = code.pixels(size, big_endian=True)
        above_low = code.builder.sub(values, code.spread(low, values))
        return code.builder.icmp_unsigned("<=", above_low, code.spread(span, values))

    return code.for_size(size, (2, 4, 8, 16), test)


@_instruction
def transpose_tile(code: _Code, pitch: Any, to: Any, its_pitch: Any) -> Any:
    """`transpose_tile(data, at, pitch, to, its_pitch)`: copy a square of `TILE` bytes, mirrored."""
    builder, half = code.builder, TILE // 2

    def row(first: Any, apart: Any, index: int) -> Any:
        at = builder.add(first, builder.mul(apart, _WORD(index)))
        return code.address(ir.VectorType(_BYTE, TILE), TILE, at)

    rows = [builder.load(row(code.at, pitch, index), align=1) for index in range(TILE)]
    # Interleaving the upper rows with the lower, four times over, transposes them.
    orders = [[x + side for x in range(at, at + half) for side in (0, TILE)] for at in (0, half)]
    for _ in range(4):
        pairs = zip(rows[:half], rows[half:], strict=True)
        rows = [code.shuffle(upper, lower, order) for upper, lower in pairs for order in orders]
    for index, each in enumerate(rows):
        builder.store(each, row(to, its_pitch, index), align=1)
    return to


def _mirror_bytes(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bswap(builder.bitreverse(arguments[0]))

    return types.uint64(types.uint64), generate


# Between our words and PNG's bytes, which keep their first column in the top bit.
mirror_bytes = cast(Callable[[np.uint64], np.uint64], intrinsic(_mirror_bytes))


@inline
def low_bits(count: int) -> np.uint64:
    """Bits 0 to count - 1, for any count from 1."""
    return ~np.uint64(0) >> np.uint64(64 - min(count, 64))


@inline
def first_bit(word: np.uint64) -> int:
    return int(np.int64(trailing_zeros(word)))


@inline
def pixel_at(data: Array, at: int, size: int, x: int) -> np.uint64:
    """Pixel `x` of those that start at byte `at`. Small pixels fill a byte from its top."""
    return word_at(data, at + (x * size >> 3)) >> np.uint64(-(x + 1) * size & 7) & low_bits(size)


@inline
def sample_of(pixel: np.uint64, depth: int, channel: int) -> int:
    stored = pixel >> np.uint64(depth * channel)
    if depth == 16:
        return int(np.int64(stored & np.uint64(255)) << 8 | np.int64(stored) >> 8 & 255)
    return int(np.int64(stored & np.uint64(255)))
