"""Read many PNG files ahead, and have a device decode those with one header together."""

import hashlib
import os
from collections.abc import Iterator

from gpucurve.batch.entries import Entry
from gpucurve.batch.items import Items, even_parts
from gpucurve.batch.job import CPU_ROOM, Context
from gpucurve.formats import png_format
from gpucurve.formats.geometry import Geometry
from gpucurve.formats.input_files import FIRST_READ, read_start
from gpucurve.reading.folder import FolderReading
from gpucurve.sources.pictures import Wanted
from gpucurve.sources.png_load import PngLoad

# The inflated bytes of a batch. Label maps are copied from them, and should stay in the cache.
CPU_MASK_BYTES, CPU_LABEL_BYTES, GPU_BYTES = 2**24, 2**22, 2**30
# A GPU takes as long for one file as for hundreds, and longer than the CPU takes for these few.
FEWEST_GPU_FILES = 24
# Files are read ahead up to this size in all. A larger one is decoded alone.
CPU_READ_AHEAD, GPU_READ_AHEAD = 2**24, 2**26


def png_pieces(
    entries: list[Entry],
    folder: FolderReading,
    wanted: Wanted,
    geometry: Geometry | None,
    max_pixels: int,
    context: Context,
) -> Iterator[tuple[list[Entry], Items | PngLoad]]:
    """Items on the host, or loads for the GPU. Entries that get no `reading` are still to do."""
    from gpucurve.formats.png_batch import gather

    has_labels = wanted.options.per_label or (
        wanted.label_maps == "each" and folder.holds_label_maps
    )
    for some, files in _read_ahead(entries, context):
        for batch in gather(files, max_pixels)[0]:
            members = [some[index] for index in batch.indices.tolist()]
            for entry in members:
                entry.width, entry.height = batch.width, batch.height
            load, size = PngLoad(batch, folder, wanted, geometry), batch.layout.inflated_bytes
            if context.on_gpu and min(GPU_BYTES // size, batch.files) >= FEWEST_GPU_FILES:
                for part in even_parts(batch.files, GPU_BYTES // size):
                    yield members[part], load.part(part)
                continue
            room = CPU_LABEL_BYTES if has_labels else CPU_MASK_BYTES
            for part in even_parts(batch.files, max(room // size, 1)):
                yield from _decode_here(members[part], load.part(part), has_labels, context)


def _decode_here(
    entries: list[Entry], load: PngLoad, has_labels: bool, context: Context
) -> Iterator[tuple[list[Entry], Items]]:
    batch = load.batch
    working = context.working_bytes(has_labels) * batch.width * batch.height
    decoding = context.cpu.codec.bytes_needed(batch) * (3 if has_labels else 1)
    needed = batch.files * decoding + min(batch.files * working, max(working, CPU_ROOM))
    with context.budget.hold(needed):
        try:
            loaded = load.read(context.cpu)
        except MemoryError:  # The reader of one will say so, or manage.
            return
        if loaded:
            kept = [entries[place] for place in loaded.which]
            for entry, original in zip(kept, loaded.originals, strict=True):
                entry.was_read_as(original)
            yield kept, loaded.data


def _read_ahead(
    entries: list[Entry], context: Context
) -> Iterator[tuple[list[Entry], list[bytes]]]:
    """The bytes of the PNG files. Any other file, or fault, is left for the reader of one."""
    some: list[Entry] = []
    files: list[bytes] = []
    size, most = 0, GPU_READ_AHEAD if context.on_gpu else CPU_READ_AHEAD
    for entry in entries:
        try:
            data = read_start(entry.location)
            if not data.startswith(png_format.SIGNATURE):
                continue
            if len(data) == FIRST_READ:
                if os.path.getsize(entry.location) > CPU_READ_AHEAD:
                    continue
                with open(entry.location, "rb", buffering=0) as file:
                    data = file.read()
            if context.sink:
                entry.digest = hashlib.sha256(data).hexdigest()
                if context.sink.resume and context.sink.resumes(entry):
                    entry.width, entry.height, *_ = png_format.read_header(data)
                    continue
        except OSError:
            continue
        some.append(entry)
        files.append(data)
        size += len(data)
        if size > most:
            yield some, files
            some, files, size = [], [], 0
    if some:
        yield some, files
