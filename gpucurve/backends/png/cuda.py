"""The PNG codec on a GPU. Launches inflate, unfilter, census, rule and deflate of kernels/."""

from collections.abc import Sequence

import numpy as np

from gpucurve.backends.cuda.device import Launcher
from gpucurve.backends.cuda.grids import BLOCK
from gpucurve.backends.png.codec import Decoded, PngBatch, PngLayout
from gpucurve.backends.png.tables import FACTS, LEVELS, read_facts, rule_table
from gpucurve.core.arrays import Array, ceil_div
from gpucurve.core.bits import WORD, Bits, words_in_row
from gpucurve.core.pixels import Rule

WARP = 32
# The kernels count a file's bytes, and a stream's bits, in 32 bits. Larger files are handed back,
# and larger masks are deflated on the CPU. One warp would be slower on them anyway.
MOST_DECODED_BYTES, MOST_ENCODED_BYTES = 2**30, 2**28
# No match reaches from one thread's strip into the next, so shorter strips would cost space.
LEAST_STRIP_BYTES = 512
HALF_WORDS_A_THREAD = 8


class CudaPngCodec:
    """See `PngCodec`. `decode` and `deflate` wait for the device, and `apply` does not.

    Its streams are about the size of ISA-L's, or smaller. The exception is a periodic texture, such
    as fine stripes, since the kernel finds only runs and repeated rows.
    """

    def __init__(self, device: Launcher) -> None:
        self.device = device

    def decode(self, batch: PngBatch) -> Decoded:
        device, layout, files = self.device, batch.layout, batch.files
        nothing, histograms = device.empty(0, np.uint8), np.zeros((files, 256), np.int64)
        if max(layout.inflated_bytes, _padded_bytes(layout)) > MOST_DECODED_BYTES:
            unsound = read_facts(np.zeros((files, FACTS), np.int64), histograms, layout)
            return Decoded(layout, *unsound, nothing, nothing, nothing)

        facts, counted = (
            device.empty((files, FACTS), np.int64),
            device.empty((files, 256), np.int64),
        )
        rows = self.unfilter(self.inflate(batch, facts), layout, facts)
        self.count(rows, layout, facts, counted)
        on_host = device.download(facts)
        if (on_host[:, LEVELS] == 3).any():
            histograms = device.download(counted)
        return Decoded(layout, *read_facts(on_host, histograms, layout), facts, rows, nothing)

    def inflate(self, batch: PngBatch, facts: Array) -> Array:
        """The first stage of `decode`, which also sets `facts` up."""
        device, size, slot = self.device, batch.layout.inflated_bytes, _slot(batch.layout)
        streams, offsets = device.upload(batch.streams), device.upload(batch.offsets)
        inflated = device.empty((batch.files, slot), np.uint8)
        arguments = (streams, offsets, size, slot, inflated, facts)
        device.launch("inflate", "inflate", batch.files, WARP, *arguments)
        return inflated

    def unfilter(self, inflated: Array, layout: PngLayout, facts: Array) -> Array:
        """The second stage."""
        files, slot = inflated.shape
        rows = self.device.empty((files, _padded_bytes(layout)), np.uint8)
        sizes = (slot, layout.height, layout.row_bytes, layout.depth * layout.channels)
        self.device.launch("unfilter", "unfilter", files, WARP, inflated, *sizes, rows, facts)
        return rows

    def count(self, rows: Array, layout: PngLayout, facts: Array, histograms: Array) -> None:
        """The third stage."""
        threads = _block(ceil_div(_half_words(layout), HALF_WORDS_A_THREAD))
        self.device.launch("census", "census", len(rows), threads, rows, *layout, facts, histograms)

    def apply(
        self, decoded: Decoded, rules: Sequence[Rule], which: Array
    ) -> tuple[Bits, Bits | None]:
        device, layout, files = self.device, decoded.layout, len(decoded.sound)
        shape = (files, layout.height, words_in_row(layout.width))
        has_void = any(rule.void for rule in rules)
        on = device.empty(shape, WORD)
        void = device.empty(shape, WORD) if has_void else on
        if decoded.sound.any():
            table = device.upload(rule_table(rules, which, decoded.sound, layout))
            threads_each = ceil_div(_half_words(layout), HALF_WORDS_A_THREAD)
            threads, blocks_each = _block(threads_each), ceil_div(threads_each, BLOCK)
            arguments = (decoded.rows, *layout, table, blocks_each, int(has_void), on, void)
            device.launch("rule", "apply_rules", files * blocks_each, threads, *arguments)
        else:
            on.fill(0)
            void.fill(0)
        return Bits(on, layout.width), Bits(void, layout.width) if has_void else None

    def rows(self, decoded: Decoded, files: Array) -> Array:
        padded = decoded.rows.reshape(len(decoded.rows), decoded.layout.height, -1)
        rows: Array = padded[..., : decoded.layout.row_bytes][self.device.upload(files)]
        return rows

    def deflate(self, masks: Bits, depth: int) -> list[bytes | memoryview]:
        device, (count, height, width) = self.device, masks.shape
        layout = PngLayout(width, height, depth, 1)
        if layout.inflated_bytes > MOST_ENCODED_BYTES:
            from gpucurve.backends.png.cpu import CpuPngCodec

            return CpuPngCodec().deflate(Bits(device.download(masks.words), width), depth)

        strip = max(ceil_div(height, BLOCK), ceil_div(LEAST_STRIP_BYTES, 1 + layout.row_bytes))
        streams = device.empty(count * (ceil_div(9 * layout.inflated_bytes, 32) + 4), np.uint32)
        places = device.xp.zeros(1 + 2 * count, np.uint64)
        words = device.xp.ascontiguousarray(masks.words)
        arguments = (words, width, height, depth, strip, streams, places)
        device.launch("deflate", "deflate", count, _block(ceil_div(height, strip)), *arguments)
        used, *spans = device.download(places).tolist()
        joined = device.download(streams[:used]).view(np.uint8).data
        return [joined[at : at + size] for at, size in zip(spans[::2], spans[1::2], strict=True)]

    def bytes_needed(self, batch: PngBatch) -> int:
        layout, stream = batch.layout, ceil_div(len(batch.streams), batch.files)
        masks, tables = 2 * 4 * _half_words(layout), 8 * (FACTS + 256 + 2)
        return stream + _slot(layout) + _padded_bytes(layout) + masks + tables


def _slot(layout: PngLayout) -> int:
    """The room for an inflated stream, which is read in aligned vectors up to 32 bytes beyond."""
    return 16 * ceil_div(layout.inflated_bytes, 16) + 32


def _padded_bytes(layout: PngLayout) -> int:
    return layout.height * 16 * ceil_div(layout.row_bytes, 16)


def _half_words(layout: PngLayout) -> int:
    return layout.height * 2 * words_in_row(layout.width)


def _block(threads: int) -> int:
    return min(WARP * ceil_div(threads, WARP), BLOCK)
