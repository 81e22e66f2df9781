"""The one source: images and volumes, as masks, label maps, greys or plain values.

Ordinary PNG files are decoded in batches, and any other file alone. Images of one size and kind
then go to the operation together.
"""

import math
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal, Self, TypeAlias

import numpy as np

from gpucurve.batch.entries import Entry, Folder
from gpucurve.batch.items import Items
from gpucurve.batch.job import Context, Load, Ready, Size, Source
from gpucurve.core.bits import pack, unpack
from gpucurve.core.errors import ImageError, RunError
from gpucurve.formats.geometry import Geometry
from gpucurve.formats.items import open_item
from gpucurve.formats.opening import DEFAULT_MAX_PIXELS
from gpucurve.formats.picture import Picture
from gpucurve.formats.volume import Selection, Volume
from gpucurve.reading import questions, rules
from gpucurve.reading.folder import FolderReading, digest_of
from gpucurve.sources.channels import open_side
from gpucurve.sources.pictures import Wanted, read_image
from gpucurve.sources.png_files import png_pieces
from gpucurve.sources.volume_reader import HELD_BYTES, SLAB_BYTES, VolumeReader

# Entries, and their items on the host or their files for the GPU.
Piece: TypeAlias = tuple[list[Entry], Items | Load[Items]]
# Images wait for company of their size up to this many bytes: a cache's worth on a CPU, and enough
# to hide the launches on a GPU.
CPU_BATCH_BYTES, GPU_BATCH_BYTES = 2**21, 2**24
# Decoding takes about this many times a file's pixel bytes, and this much for each row.
DECODING_FACTOR, ROW_BYTES = 3, 80
# Bytes for each voxel: of a mask and its copies at one bit, and of an output's numbers.
PACKED, NUMBERED = 1 / 2, 5
_FOR_BOTH_SIDES = ("--foreground", "--label")
ONE_SLICE = "only one slice deep: {count} ({files}); for a stack of images, give their folder"


class ItemSource(Source[Items]):
    """What `FileSource` and `Paired` share: their pieces, joined into batches."""

    @abstractmethod
    def pieces(self, entries: list[Entry], context: Context) -> Iterator[Piece]:
        """In no particular order. A large item keeps its share of the budget until the next."""

    @abstractmethod
    def example_items(self) -> Items: ...

    def example(self, context: Context) -> Ready:
        spacing = self.files.spacing
        geometry = spacing if isinstance(spacing, Geometry) else Geometry()
        return Ready(replace(self.example_items(), geometry=geometry))

    def loads(
        self, entries: list[Entry], context: Context
    ) -> Iterator[tuple[list[Entry], Load[Items]]]:
        for some, items in self.batches(entries, context):
            yield some, Ready(items) if isinstance(items, Items) else items

    def batches(self, entries: list[Entry], context: Context) -> Iterator[Piece]:
        waiting: dict[object, tuple[list[Entry], list[Items]]] = defaultdict(lambda: ([], []))
        size, most = 0, GPU_BATCH_BYTES if context.on_gpu else CPU_BATCH_BYTES
        for some, items in self.pieces(entries, context):
            # A volume is measured alone, and what is large gains nothing from company.
            if not isinstance(items, Items) or self.files.ndim == 3 or 2 * items.nbytes > most:
                yield some, items
                del items
                continue
            key = items.pixels.shape[1:], items.kind, items.geometry, items.png_bits
            waiting[key][0].extend(some)
            waiting[key][1].append(items)
            size += items.nbytes
            if 2 * size > most:
                yield from _emptied(waiting)
                size = 0
        yield from _emptied(waiting)

    @property
    @abstractmethod
    def files(self) -> "FileSource":
        """The source of the items themselves, without their partners."""


@dataclass(frozen=True)
class FileSource(ItemSource):
    wanted: Wanted
    ndim: int = 2
    max_pixels: int = DEFAULT_MAX_PIXELS
    # The size of a pixel, or the file's own. A volume's is used unasked.
    spacing: Geometry | Literal["file"] | None = None
    selection: Selection = Selection()  # noqa: RUF009
    # One side of a pair need not have the spacing or the channels that the other has.
    role: Literal["", "prediction", "partner"] = ""
    # For finding the range of deeper files: those of 8 bits a sample are not decoded.
    skips_bytes: bool = False
    # No one asked for 3-D, in which all of a single slice would be border.
    refuses_flat: bool = False

    @property
    def files(self) -> "FileSource":
        return self

    @property
    def reads_folders(self) -> bool:
        return self.ndim == 2 and self.wanted.kind == "shapes"

    @property
    def noun(self) -> str:
        return "volume" if self.ndim == 3 else "image"

    @property
    def label_column(self) -> bool | None:
        options = self.wanted.options
        if self.ndim == 3 or options.per_label:
            return True
        is_one_mask = options.name_the_values or options.threshold is not None
        return False if is_one_mask or self.wanted.label_maps != "each" else None

    @property
    def picking_option(self) -> str:
        options = self.wanted.options
        if options.labels:
            return "--label"
        return "" if options.threshold in (None, "otsu") else "--threshold"

    def size_of(self, path: str) -> Size:
        with self.open(path, use_numba=False) as volume:
            depth, height, width = volume.shape
            return Size(width, depth * height, depth * volume.decoded_bytes)

    def values_in(self, paths: Sequence[str]) -> str:
        def pictures() -> Iterator[Picture]:
            for path in paths[: 1 if self.ndim == 3 else None]:
                with suppress(ImageError, OSError), self.open(path, use_numba=False) as volume:
                    yield from volume.slabs(max(SLAB_BYTES // volume.decoded_bytes, 1))

        return rules.listed(pictures())

    def choose(self, folder: Folder, side: int, context: Context) -> FolderReading:
        paths, needed = folder.paths(context.base) if self.reads_folders else [], 0
        if paths:
            with suppress(Exception):  # Its row will say why.
                needed = DECODING_FACTOR * self.size_of(paths[len(paths) // 2]).decoded_bytes

        def read(path: str) -> Picture:
            with self.open(path, context.use_numba) as image:
                return image.slice_at(0)

        with context.budget.hold(needed):
            return self.wanted.folder_reading(paths, read)

    def example_items(self) -> Items:
        """A ring, or a hollow cube."""
        shell = np.pad(np.zeros((1,) * self.ndim, np.uint8), 1, constant_values=1)
        shell = np.pad(shell, 1).reshape(-1, 5, 5)
        if self.wanted.kind != "shapes":
            return Items(
                shell if self.wanted.kind == "greys" else shell[..., None], stored_as="uint8"
            )
        are_labels = self.wanted.options.per_label
        return Items(shell if are_labels else pack(shell), png_bits=8 if self.ndim == 2 else 0)

    def open(self, path: str, use_numba: bool | None = None) -> Volume:
        def opened(selection: Selection, ndim: int = self.ndim) -> Volume:
            return open_item(path, ndim, selection, self.max_pixels, use_numba, not self.role)

        if not self.role:
            return opened(self.selection)
        as_values, is_cut = self.wanted.kind == "values", self.wanted.options.threshold is not None
        return open_side(opened, self.selection, self.ndim, as_values, is_cut)

    def as_partner(self, role: str, dataset: str | None, shares_dataset: bool = False) -> Self:
        """`dataset` is what the role's own option names, such as --truth-dataset."""
        selection = self.selection._replace(
            dataset=dataset, dataset_option=f"--{role}-dataset", shares_dataset=shares_dataset
        )
        return replace(self, role="partner", selection=selection)

    @contextmanager
    def opened(self, entry: Entry, context: Context) -> Iterator[Volume]:
        """Open the entry's file, and give the entry its size, notes and digest."""
        try:
            volume = self.open(entry.location, context.use_numba)
        except ImageError as error:
            entry.width, entry.height = error.size or (None, None)
            raise
        with volume:
            depth, entry.height, entry.width = volume.shape
            entry.notes += self._notes_on(volume)
            # Either of these two may be cropped from its partner's grid.
            is_part = self.role == "prediction" or (self.role and volume.layout.segments)
            if self.refuses_flat and 1 in volume.shape and not is_part:
                remedy = "run it apart from them, or pass --3d to take it as a volume"
                raise ImageError("is a single slice among volumes", remedy, "--3d")
            if depth == 1 and self.ndim == 3:
                entry.notes += (ONE_SLICE,)
            if context.sink:
                entry.digest = volume.digest()
            yield volume

    def geometry_of(self, volume: Volume) -> Geometry | None:
        if isinstance(self.spacing, Geometry):
            return self.spacing
        if self.spacing == "file" and not self.role:
            return volume.stated_geometry()
        return volume.geometry if self.spacing or self.ndim == 3 or volume.layout.stored else None

    def pieces(self, entries: list[Entry], context: Context) -> Iterator[Piece]:
        wanted = self.wanted
        if context.expects_masks and wanted.label_maps == "each":
            wanted = replace(wanted, label_maps=questions.UNFORESEEN_LABELS)
        for _, group in groupby(entries, lambda entry: id(entry.folders and entry.folders[0])):
            alike = list(group)
            folder = self.reading_of(alike[0].folders[0] if alike[0].folders else None, context)
            if alike[0].folders and alike[0].folders[0] is not folder:
                # Matching with a truth asks for it again.
                for entry in alike:
                    entry.folders = folder, *entry.folders[1:]
            if context.sink:
                digest = digest_of(folder)
                for entry in alike:
                    entry.folder_digest = digest
            # A PNG has no pixel size, channels or times, and only the slower route says so.
            needs_header = not self.role and (
                self.spacing == "file" or self.selection != Selection()
            )
            is_settled = bool(folder.conventions) or wanted.options.name_the_values
            if context.use_numba and self.reads_folders and is_settled and not needs_header:
                geometry = Geometry() if self.spacing == "file" else self.spacing
                yield from png_pieces(alike, folder, wanted, geometry, self.max_pixels, context)
                alike = [entry for entry in alike if not entry.reading and not entry.failure]
            for entry in alike:
                with failing(entry), self.opened(entry, context) as volume:
                    if not self.passes_over(entry, volume, context):
                        yield from self._alone(entry, volume, folder, wanted, context)
                failure = entry.failure
                if self.role == "prediction" and failure and failure.option in _FOR_BOTH_SIDES:
                    remedy = f"{failure.remedy}; if the truths differ, add --truth-foreground auto"
                    entry.failure = failure._replace(remedy=remedy)

    def passes_over(self, entry: Entry, volume: Volume, context: Context) -> bool:
        if self.skips_bytes:
            return volume.decoded_bytes // math.prod(volume.shape[1:]) in (1, 3)
        return context.sink is not None and context.sink.resumes(entry)

    def reading_of(self, folder: Folder | FolderReading | None, context: Context) -> FolderReading:
        """A folder of one file gets no conventions, so that its file is decoded only once."""
        if isinstance(folder, FolderReading):
            return folder
        if folder is None or len(folder.names) == 1:
            return FolderReading(self.wanted.options, {})
        return self.choose(folder, 0, context)

    def _alone(
        self, entry: Entry, volume: Volume, folder: FolderReading, wanted: Wanted, context: Context
    ) -> Iterator[Piece]:
        geometry, (depth, height, _) = self.geometry_of(volume), volume.shape
        pixels, stored = math.prod(volume.shape), depth * volume.decoded_bytes
        if pixels > self.max_pixels:
            raise ImageError(
                "its {voxels} voxels must be held at once, and are over the limit of {limit}",
                "raise --max-pixels to read it",
                "--max-pixels",
                voxels=pixels,
                limit=self.max_pixels,
            )
        outside = None
        if context.outside and wanted.options.threshold == "otsu":
            outside = context.outside(entry)
        # Each row takes whole words, which a narrow image does not fill.
        decoding: float = DECODING_FACTOR * stored + ROW_BYTES * height
        if self.ndim == 3:
            decoding = PACKED * pixels + stored + min(stored, HELD_BYTES)
        with context.budget.hold(decoding):
            if self.ndim == 3:
                reader = VolumeReader(volume, wanted, context.threads, outside)
                items, original = reader.whole(), reader.original
            else:
                mask = None if outside is None else unpack(outside)[0]
                items, original = read_image(volume.slice_at(0), folder, wanted, mask)
        original = original._replace(layout=volume.layout)
        entry.was_read_as(original)
        items = replace(items, geometry=geometry, png_bits=original.png_bits)
        needed = items.bytes_for(context.working_bytes(items.has_labels)) + ROW_BYTES * height
        needed += DECODING_FACTOR * max(items.nbytes, 0 if self.ndim == 3 else stored)
        if context.sink and self.ndim == 3:
            needed += NUMBERED * pixels + 2 * stored
        with context.budget.hold(needed):
            yield [entry], items

    def _notes_on(self, volume: Volume) -> tuple[str, ...]:
        notes, geometry = list(volume.notes), volume.geometry
        if self.spacing is None and geometry.lacks_depth:
            notes.append(
                "its header gives a voxel's width and height, but no depth, so none is used; "
                "--spacing Z,Y,X gives all three"
            )
        if not isinstance(self.spacing, Geometry) and geometry.sform_spacing:
            notes.append("its sform and its pixdim give different voxel sizes, and pixdim is used")
        # The summary fills in what is in braces.
        return tuple(note.replace("{", "{{").replace("}", "}}") + " ({files})" for note in notes)


@contextmanager
def failing(entry: Entry) -> Iterator[None]:
    """Whatever is wrong with one file, the others go on."""
    try:
        yield
    except RunError:
        raise
    except Exception as error:
        entry.fail(error)


def _emptied(waiting: dict[object, tuple[list[Entry], list[Items]]]) -> Iterator[Piece]:
    while waiting:
        entries, parts = waiting.popitem()[1]
        yield entries, Items.joined(parts)
