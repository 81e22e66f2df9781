"""Images as masks. Ordinary PNG files are decoded in batches, and any other file alone."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import TypeAlias

import numpy as np

from gpucurve.backends.png.codec import PngBatch
from gpucurve.batch.budget import SMALL_BYTES
from gpucurve.batch.items import Entry, Folder
from gpucurve.batch.job import Context, Load, kept
from gpucurve.core.bits import pack
from gpucurve.core.errors import ImageError
from gpucurve.core.pixels import Rule
from gpucurve.formats import png_format
from gpucurve.formats.opening import FIRST_READ, read_start
from gpucurve.formats.picture import Picture
from gpucurve.reading.folder import FolderReading, choose_reading, digest_of
from gpucurve.reading.masks import mask_of, read_alone
from gpucurve.reading.tones import BLACK_AND_WHITE, MERGING, Tones
from gpucurve.sources.data import Masks, Ready
from gpucurve.sources.images import DECODING_FACTOR, ImageSource, failing, is_resumed
from gpucurve.sources.png_load import PngLoad

# Masks wait for company of their size up to this many pixels: a cache's worth on a CPU, and
# enough to hide the launches on a GPU.
CPU_BATCH_PIXELS, GPU_BATCH_PIXELS = 2**24, 2**27
# The memory for decoding a batch.
CPU_DECODING_BYTES, GPU_DECODING_BYTES = 2**24, 2**31
# A GPU takes as long for one file as for hundreds, and longer than the CPU takes for these few.
FEWEST_GPU_FILES = 24
# Files are read ahead up to this size in all. A larger one is decoded alone.
READ_AHEAD_BYTES = 2**24

# Entries, and their masks on the host or their files for the GPU.
Piece: TypeAlias = tuple[list[Entry], Masks | PngLoad]


@dataclass(frozen=True)
class MaskSource(ImageSource[Masks]):
    # Whether to learn each mask's own values, and refuse to merge labels unasked.
    keeps_values: bool = False
    reads_folders = True

    def choose(self, folder: Folder, side: int, context: Context) -> FolderReading:
        paths, needed = folder.paths(context.base), 0
        if paths:
            with failing(Entry("", "", "", ())):
                needed = DECODING_FACTOR * self.size_of(paths[len(paths) // 2]).decoded_bytes
        with context.budget.hold(needed):
            return choose_reading(paths, self.options, self.max_pixels, context.use_numba)

    def example(self, context: Context) -> Ready[Masks]:
        from gpucurve.formats.png_batch import warm_up

        warm_up(writes=context.sink is not None)
        ring = np.pad(np.zeros((1, 1, 1), bool), ((0, 0), (1, 1), (1, 1)), constant_values=True)
        geometry = None if self.spacing == "file" else self.geometry_of("")
        return Ready(Masks(pack(ring), geometry=geometry, tones=[BLACK_AND_WHITE]))

    def loads(
        self, entries: list[Entry], context: Context
    ) -> Iterator[tuple[list[Entry], Load[Masks]]]:
        for some, masks in self.batches(entries, context):
            yield some, Ready(masks) if isinstance(masks, Masks) else masks

    def batches(self, entries: list[Entry], context: Context) -> Iterator[Piece]:
        """The pieces of one size, joined."""
        most = GPU_BATCH_PIXELS if context.on_gpu else CPU_BATCH_PIXELS
        most = min(most, _fitting_pixels(context))
        waiting: dict[object, tuple[list[Entry], list[Masks]]] = defaultdict(lambda: ([], []))
        pixels = 0
        for some, masks in self.pieces(entries, context):
            if isinstance(masks, PngLoad):
                yield some, masks
                continue
            together, parts = waiting[masks.bits.shape[1:], masks.geometry]
            together += some
            parts.append(masks)
            pixels += len(some) * masks.bits.height * masks.bits.width
            # At half, as the next piece may be as large again.
            if 2 * pixels > most:
                del masks, parts
                yield from _emptied(waiting)
                pixels = 0
        yield from _emptied(waiting)

    def pieces(self, entries: list[Entry], context: Context) -> Iterator[Piece]:
        """In no particular order. A large image keeps its share of the budget until the next."""
        for _, group in groupby(entries, lambda entry: id(entry.folders[0])):
            alike = list(group)
            reading = alike[0].folders[0]
            if isinstance(reading, Folder) and len(reading.names) == 1:
                yield from self._one_by_one(alike, None, context)
                continue
            if isinstance(reading, Folder):
                reading = self.choose(reading, 0, context)
            if context.sink:
                digest = digest_of(reading)
                for entry in alike:
                    entry.folder_digest = digest
            # No PNG file has a calibration.
            if context.use_numba and self.spacing != "file":
                for some, files in _read_ahead(alike, context):
                    yield from self._together(some, files, reading, context)
                alike = [entry for entry in alike if not entry.reading and not entry.failure]
            yield from self._one_by_one(alike, reading, context)

    def _together(
        self, entries: list[Entry], files: list[bytes], reading: FolderReading, context: Context
    ) -> Iterator[Piece]:
        from gpucurve.formats.png_batch import gather

        for batch in gather(files, self.max_pixels)[0]:
            members = [entries[index] for index in batch.indices.tolist()]
            for entry in members:
                entry.width, entry.height = batch.width, batch.height
            load = PngLoad(batch, reading, self.keeps_values, self.geometry_of(""))
            gpu_files = _files_that_fit(batch, GPU_DECODING_BYTES // 2, context)
            if context.on_gpu and min(gpu_files, batch.files) >= FEWEST_GPU_FILES:
                for part in _even_parts(batch.files, gpu_files):
                    yield members[part], load.part(part)
                continue
            for part in _even_parts(
                batch.files, _files_that_fit(batch, CPU_DECODING_BYTES, context)
            ):
                yield from _decode_here(members[part], load.part(part), context)

    def _one_by_one(
        self, entries: list[Entry], reading: FolderReading | None, context: Context
    ) -> Iterator[Piece]:
        """With no `reading`, each is a folder of one."""
        for entry in entries:
            with failing(entry), self.opened(entry, context) as file:
                if reading is None and context.sink:
                    entry.folder_digest = READ_ALONE
                if is_resumed(entry, context):
                    continue
                geometry, picture = self.geometry_of(entry.location), file.picture()
                mask = mask_of(picture, reading) if reading else read_alone(picture, self.options)
                tones = [own_tones(picture, mask.rule)] if self.keeps_values else []
                del picture
                entry.reading = mask.rule.name
                yield [entry], Masks(mask.bits, mask.void, geometry, tones=tones)


# In place of the digest of a folder's reading. Such a file's reading depends on nothing else.
READ_ALONE = 0


def own_tones(picture: Picture, rule: Rule) -> Tones:
    tones = Tones.of_picture(picture, rule)
    if tones is None and rule.name in MERGING:
        raise ImageError(
            "it is a label map, whose labels would be lost",
            "pass --per-label to keep them, or --label or --foreground nonzero for one mask",
            "--per-label",
        )
    return tones or BLACK_AND_WHITE


def _emptied(waiting: dict[object, tuple[list[Entry], list[Masks]]]) -> Iterator[Piece]:
    while waiting:
        entries, parts = waiting.popitem()[1]
        yield entries, Masks.joined(parts)


def _read_ahead(
    entries: list[Entry], context: Context
) -> Iterator[tuple[list[Entry], list[bytes]]]:
    """The bytes of the PNG files. Any other file, or fault, is left for the reader of one."""
    some: list[Entry] = []
    files: list[bytes] = []
    size = 0
    for entry in entries:
        try:
            data = read_start(entry.location)
            if not data.startswith(png_format.SIGNATURE):
                continue
            if len(data) == FIRST_READ:
                if os.path.getsize(entry.location) > READ_AHEAD_BYTES:
                    continue
                with open(entry.location, "rb", buffering=0) as file:
                    data = file.read()
            if context.sink:
                entry.digest = hashlib.sha256(data).hexdigest()
                if context.sink.resume and is_resumed(entry, context):
                    entry.width, entry.height, *_ = png_format.read_header(data)
                    continue
        except OSError:
            continue
        some.append(entry)
        files.append(data)
        size += len(data)
        if size > READ_AHEAD_BYTES:
            yield some, files
            some, files, size = [], [], 0
    if some:
        yield some, files


def _decode_here(entries: list[Entry], load: PngLoad, context: Context) -> Iterator[Piece]:
    batch = load.batch
    each = (
        context.cpu.codec.bytes_needed(batch) + context.working_bytes * batch.width * batch.height
    )
    with context.budget.hold(batch.files * each):
        try:
            masks, names = load.read(context.cpu)
        except MemoryError:  # The reader of one will say so, or manage.
            return
        if masks is not None:
            yield kept(entries, names), masks


def _fitting_pixels(context: Context) -> int:
    """How many pixels the operation can take at once. A GPU's memory is not the workers'."""
    room = 16 * SMALL_BYTES if context.on_gpu else SMALL_BYTES
    return int(room / max(context.working_bytes, 1 / 2))


def _files_that_fit(batch: PngBatch, room: int, context: Context) -> int:
    pixels = batch.width * batch.height
    return max(min(room // batch.layout.inflated_bytes, _fitting_pixels(context) // pixels), 1)


def _even_parts(count: int, most: int) -> Iterator[slice]:
    size = -(-count // -(-count // most))
    return (slice(start, start + size) for start in range(0, count, size))
