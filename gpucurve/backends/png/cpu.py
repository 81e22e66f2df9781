"""The PNG codec on the CPU: libdeflate, ISA-L and compiled loops. Importing this loads Numba."""

import weakref
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from imagecodecs import DeflateError, deflate_decode

from gpucurve.backends.png import census, chunks, deflate, rule
from gpucurve.backends.png.codec import Decoded, PngBatch, PngLayout, compress_rows
from gpucurve.backends.png.tables import FACTS, PLACE, read_facts, rule_table
from gpucurve.backends.png.unfilter import unfilter
from gpucurve.backends.png.vectors import SLACK
from gpucurve.core.arrays import Array
from gpucurve.core.bits import WORD, Bits, last_word_mask, words_in_row
from gpucurve.core.pixels import Rule

# Files go through all their steps in groups of this size, which stay in the processor's cache.
GROUP_BYTES = 2**18
LARGEST_KEPT_BYTES = 2**28


class _Buffers:
    """Fresh memory costs more than inflating into it, so dropped buffers come back."""

    def __init__(self) -> None:
        self._spare: list[Array] = []

    def borrow(self, size: int) -> Array:
        """Bytes that are the caller's while it holds this very array. A view is not enough."""
        if size > LARGEST_KEPT_BYTES:
            return np.empty(size, np.uint8)
        buffer = self._spare.pop() if self._spare else None
        if buffer is None or len(buffer) < size:
            buffer = np.empty(size, np.uint8)
        lent = buffer[:size]
        weakref.finalize(lent, self._spare.append, buffer)
        return lent


class CpuPngCodec:
    """See `PngCodec`. A file of two levels is packed at once, and the next one reuses its rows."""

    def __init__(self) -> None:
        self._rows, self._others = _Buffers(), _Buffers()

    def decode(self, batch: PngBatch) -> Decoded:
        layout, files = batch.layout, batch.files
        size, sizes = layout.inflated_bytes, tuple(layout)
        rows = self._rows.borrow(files * size + SLACK)
        others = self._others.borrow(files * _mask_bytes(layout))
        words, blank = _as_words(others, layout), np.zeros(layout.row_bytes, np.uint8)
        facts, histograms = np.zeros((files, FACTS), np.int64), np.zeros((files, 256), np.int64)
        sound, step = np.ones(files, bool), max(layout.depth * layout.channels // 8, 1)

        streams, target, offsets = batch.streams.data, rows.data, batch.offsets.tolist()
        needed, group_size = 0, max(GROUP_BYTES // size, 1)
        for first in range(0, files, group_size):
            group, at = slice(first, first + group_size), needed
            for file in range(files)[group]:
                stream = streams[offsets[file] : offsets[file + 1]]
                try:
                    whole = len(deflate_decode(stream, out=target[at : at + size])) == size
                except DeflateError:
                    whole = False
                if not whole:
                    sound[file] = False
                at += size
            unfilter(rows[needed:], layout.height, layout.row_bytes, step, blank, sound[group])
            start = needed
            needed = census.survey(rows, start, sizes, sound[group], facts[group], words[group])
            if needed > start:
                census.count(rows, sizes, facts[group], histograms[group])
        kept = rows if needed else np.empty(0, np.uint8)
        return Decoded(layout, *read_facts(facts, histograms, layout), facts, kept, others)

    def apply(
        self, decoded: Decoded, rules: Sequence[Rule], which: Array
    ) -> tuple[Bits, Bits | None]:
        layout = decoded.layout
        others, has_void = _as_words(decoded.others, layout), any(each.void for each in rules)
        on = np.empty_like(others)
        void = np.empty_like(on) if has_void else on[:0]
        table = rule_table(rules, which, decoded.sound, layout)
        rule.apply_to_tones(others, tuple(layout), decoded.facts, table, on, void)
        if len(decoded.rows):
            rule.apply_to_rows(decoded.rows, tuple(layout), decoded.facts, table, on, void)
        if layout.width % 64:
            on[..., -1] &= last_word_mask(layout.width)
            void[..., -1] &= last_word_mask(layout.width)
        return Bits(on, layout.width), Bits(void, layout.width) if has_void else None

    def rows(self, decoded: Decoded, files: Array) -> Array:
        layout = decoded.layout
        size, step = layout.inflated_bytes, 1 + layout.row_bytes
        # Every place at which a file's rows could start, each without the byte of its filter.
        shape = (len(decoded.rows) - size + 1, layout.height, layout.row_bytes)
        places = np.lib.stride_tricks.as_strided(decoded.rows[1:], shape, (1, step, 1))
        rows: Array = places[decoded.facts[files, PLACE]]
        return np.ascontiguousarray(rows)

    def deflate(self, masks: Bits, depth: int) -> list[bytes | memoryview]:
        layout = PngLayout(masks.width, masks.height, depth, 1)
        size = layout.inflated_bytes
        group_size = max(GROUP_BYTES // size, 1)
        filtered = self._rows.borrow(group_size * size + SLACK)
        source = filtered.data
        streams: list[bytes | memoryview] = []
        for first in range(0, len(masks), group_size):
            words = np.ascontiguousarray(masks.words[first : first + group_size])
            deflate.filter_up(words, layout.row_bytes, depth, filtered)
            starts = range(0, len(words) * size, size)
            streams += [compress_rows(source[at : at + size]) for at in starts]
        return streams

    def bytes_needed(self, batch: PngBatch) -> int:
        return batch.layout.inflated_bytes + 3 * _mask_bytes(batch.layout) + 8 * (FACTS + 256)


def first_calls(writes: bool) -> list[Callable[[], object]]:
    """A call, on no files, of each loop that plain masks need. Cores can share their compiling."""
    raw, sound, numbers = np.zeros(0, np.uint8), np.zeros(0, bool), np.zeros(0, np.int64)
    table, words, sizes = np.zeros((0, 0), np.int64), np.zeros((0, 0, 0), WORD), (1, 1, 8, 1)
    fixed = np.frombuffer(b"", np.uint8)
    calls: list[Callable[[], object]] = [
        partial(unfilter, raw, 1, 1, 1, raw, sound),
        partial(census.survey, raw, 0, sizes, sound, table, words),
        partial(chunks.walk, fixed, numbers, fixed, raw, table),
        partial(rule.apply_to_tones, words, sizes, table, numbers, words, words),
    ]
    return [*calls, partial(deflate.filter_up, words, 1, 1, raw)] if writes else calls


def _mask_bytes(layout: PngLayout) -> int:
    return layout.height * words_in_row(layout.width) * WORD.itemsize


def _as_words(others: Array, layout: PngLayout) -> Array:
    return others.view(WORD).reshape(-1, layout.height, words_in_row(layout.width))
