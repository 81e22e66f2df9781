"""The twin of kernels/rule.cu: which stored pixels are on or void. Importing this loads Numba."""

import numpy as np

from gpucurve.backends.png.census import Sizes
from gpucurve.backends.png.tables import (
    BOX_SIZE,
    BOXES,
    FIRST,
    INVERTED,
    LEVELS,
    ON_BOXES,
    OTHER,
    PLACE,
    VOID_BOXES,
    WEIGHTED,
    WEIGHTS,
)
from gpucurve.backends.png.vectors import (
    first_bit,
    low_bits,
    pixel_at,
    run_starts,
    sample_of,
    within,
)
from gpucurve.core.arrays import Array
from gpucurve.core.compiling import inline, jit, shared

U = np.uint64
NONE, ALL = U(0), ~U(0)


@jit(allocates=False)
def apply_to_tones(
    others: Array, layout: Sizes, facts: Array, table: Array, on: Array, void: Array
) -> None:
    """For files of one or two levels: fill the words `on`, and `void` unless it is empty.

    `table` is from `rule_table`. Bits past the width may be set.
    """
    _, _, depth, channels = layout
    for file in range(len(facts)):
        known, rule = facts[file], table[table[file] :]
        if known[LEVELS] < 3:
            first_on, first_void = _judge(U(known[FIRST]), depth, channels, rule)
            other_on, other_void = _judge(U(known[OTHER]), depth, channels, rule)
            _choose(others[file], first_on, other_on, on[file])
            if len(void):
                _choose(others[file], first_void, other_void, void[file])


@jit(allocates=False)
def apply_to_rows(
    raw: Array, layout: Sizes, facts: Array, table: Array, on: Array, void: Array
) -> None:
    """The same for the other files."""
    channels = layout[3]
    for file in range(len(facts)):
        known, rule = facts[file], table[table[file] :]
        voids = void[file] if len(void) else on[file][:0]
        if known[LEVELS] == 3 and channels == 1:
            _read_values(raw, known[PLACE], layout, rule, on[file], voids)
        elif known[LEVELS] == 3:
            _read_runs(raw, known[PLACE], layout, rule, on[file], voids)


@shared
def _choose(others: Array, first: np.uint64, other: np.uint64, words: Array) -> None:
    source, target = others.reshape(-1), words.reshape(-1)
    for word in range(U(len(target))):
        target[word] = first ^ source[word] & (first ^ other)


@inline
def _read_values(
    raw: Array, start: int, layout: Sizes, rule: Array, on: Array, void: Array
) -> None:
    """With one channel a box is a range, which takes one comparison for 64 pixels."""
    width, height, depth, _ = layout
    stride = 1 + ((width * depth + 7) >> 3)
    ons, voids = on.reshape(-1), void.reshape(-1)
    ons[:] = 0
    voids[:] = 0
    for number in range(rule[ON_BOXES] + rule[VOID_BOXES]):
        low, high = rule[BOXES + BOX_SIZE * number], rule[BOXES + BOX_SIZE * number + 1]
        words = on if number < rule[ON_BOXES] else void
        for y in range(height):
            row, at = words[y], start + y * stride + 1
            for word in range(len(row)):
                row[U(word)] |= within(raw, at + 8 * word * depth, depth, low, high)
    if rule[INVERTED]:
        for word in range(U(len(ons))):
            ons[word] = ~ons[word]
    for word in range(U(len(voids))):
        ons[word] &= ~voids[word]


@inline
def _read_runs(raw: Array, start: int, layout: Sizes, rule: Array, on: Array, void: Array) -> None:
    """Each run of equal pixels is judged once, and paints up to the end of its word."""
    width, height, depth, channels = layout
    size = depth * channels
    stride = 1 + ((width * size + 7) >> 3)
    pixel = pixel_at(raw, start + 1, size, 0)
    pixel_on, pixel_void = _judge(pixel, depth, channels, rule)
    for y in range(height):
        for word in range(on.shape[1]):
            at = start + y * stride + 1 + 8 * word * size
            word_on, word_void = pixel_on, pixel_void
            starts = run_starts(raw, at, size) & low_bits(width - 64 * word)
            if pixel_at(raw, at, size, 0) == pixel:
                starts -= U(1)
            while starts:
                x = first_bit(starts)
                starts &= starts - U(1)
                pixel = pixel_at(raw, at, size, x)
                next_on, next_void = _judge(pixel, depth, channels, rule)
                word_on ^= (pixel_on ^ next_on) << U(x)
                word_void ^= (pixel_void ^ next_void) << U(x)
                pixel_on, pixel_void = next_on, next_void
            on[U(y), U(word)] = word_on
            if len(void):
                void[U(y), U(word)] = word_void


@jit(allocates=False)
def _judge(pixel: np.uint64, depth: int, channels: int, rule: Array) -> tuple[np.uint64, np.uint64]:
    """Whether it is on, and whether it is void, each as ALL or NONE."""
    # Channels that the file lacks are 0, which all their ranges hold.
    samples = (
        sample_of(pixel, depth, 0),
        sample_of(pixel, depth, 1),
        sample_of(pixel, depth, 2),
        sample_of(pixel, depth, 3),
    )
    weighted = 0
    for channel in range(3):
        weighted += samples[channel] * rule[WEIGHTS + channel]
    on = void = False
    for number in range(rule[ON_BOXES] + rule[VOID_BOXES]):
        box = BOXES + BOX_SIZE * number
        inside = (rule[U(box + WEIGHTED)] <= weighted) & (weighted <= rule[U(box + WEIGHTED + 1)])
        for channel in range(4):
            low, high = rule[U(box + 2 * channel)], rule[U(box + 2 * channel + 1)]
            inside &= (low <= samples[channel]) & (samples[channel] <= high)
        if number < rule[ON_BOXES]:
            on |= inside
        else:
            void |= inside
    if void:
        return NONE, ALL
    return ALL if on != bool(rule[INVERTED]) else NONE, NONE
