"""Read a volume once, slab by slab, although only all of it can show how it is to be read.

Slabs are held back until the volume ends or they fill `HELD_BYTES`. A larger volume goes on by what
those show, and its end must bear that out. Only a mask can turn into a label map on the way.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gpucurve.batch.items import Items, blank_like
from gpucurve.batch.original import Original
from gpucurve.core.arrays import Array
from gpucurve.core.bits import Bits, unpack
from gpucurve.core.errors import ImageError
from gpucurve.formats.picture import Picture
from gpucurve.formats.volume import Volume
from gpucurve.operations.volumes.otsu import otsu_of
from gpucurve.reading import questions, rules
from gpucurve.reading.census import full_scale
from gpucurve.reading.images import Reading, cut_values
from gpucurve.reading.volumes import reading_of_volume
from gpucurve.sources.originals import void_samples
from gpucurve.sources.pictures import Wanted, shapes_of
from gpucurve.sources.witnesses import Witnesses

# A slab of this size stays in the processor's cache while it is looked at and packed.
SLAB_BYTES = 2**21
HELD_BYTES = 2**26
CHANGES_ON_THE_WAY = questions.SOFT_OR_LABELS._replace(
    cause="its first slices and its later ones look like different kinds of mask ({values})"
)


class VolumeReader:
    # Known once all slabs have been taken.
    original: Original

    def __init__(
        self, volume: Volume, wanted: Wanted, threads: int = 1, outside: Bits | None = None
    ) -> None:
        """Otsu's level leaves out the voxels `outside`."""
        self._volume, self._wanted, self._threads, self._outside = volume, wanted, threads, outside
        self._witnesses = Witnesses(volume.shape)
        # If a mask turns out to be a label map, its earlier slabs hold this label.
        self.mask_label, self._has_masks = 1, False
        # For each slab with void: its number of voxels, and their samples.
        self._void: list[tuple[int, Array]] = []

    def slabs(self) -> Iterator[Items]:
        """On the host. Raises `ImageError` for an open question, perhaps only at the end."""
        if self._wanted.kind == "shapes":
            yield from self._shapes()
            return
        for _, picture in self._pictures():
            slab, original = self._wanted.as_they_are(picture, self._depth_of(picture))
            self.original = original._replace(layout=self._volume.layout)
            yield slab

    def whole(self) -> Items:
        slabs: list[Items] = []
        array, front = None, 0
        for slab in self.slabs():
            if not isinstance(slab.pixels, Bits):
                # Filling one array takes half the memory of joining the slabs.
                if array is None:
                    array = np.empty(
                        (self._volume.shape[0], *slab.pixels.shape[1:]), slab.pixels.dtype
                    )
                    if slabs:
                        array[:front] = unpack(Items.joined(slabs).masks)
                        array[:front] *= self.mask_label
                array = array.astype(np.result_type(array, slab.pixels), copy=False)
                array[front : front + slab.depth] = slab.pixels
                slab = replace(slab, pixels=blank_like(slab.pixels))
            slabs.append(slab)
            front += slab.depth
        items = Items.joined(slabs)
        if self._void and self.original.keeps_void:
            self.original = self.original._replace(void=self._void_samples(), void_at=items.void)
        return replace(items, pixels=items.pixels if array is None else array, count=1)

    def _shapes(self) -> Iterator[Items]:
        if self._wanted.options.threshold == "otsu":
            options = replace(self._wanted.options, threshold=otsu_of(self._values_inside))
            self._wanted = replace(self._wanted, options=options)
        options, witnesses = self._wanted.options, self._witnesses
        # Options that say which values are on leave nothing to wait for.
        room = 0 if options.name_the_values or options.threshold is not None else HELD_BYTES
        held: list[Picture] = []
        # Each reading that was applied before the end, with the values seen by then.
        used: dict[Reading, tuple[float, ...]] = {}
        reading, levels, size = None, 0, 0
        for front, picture in self._pictures():
            is_blank = witnesses.add(front, picture)
            if room and witnesses.levels != levels:
                reading = None
            if is_blank and reading is None:
                # A scan may begin with hundreds of blank slices, which need take no room.
                one = picture.samples[:1, :1].copy()
                picture = replace(picture, samples=np.broadcast_to(one, picture.samples.shape))
            held.append(picture)
            size += 0 if is_blank and room else picture.samples.nbytes
            is_last = front + self._depth_of(picture) >= self._volume.shape[0]
            if reading is None and size > room and not is_last:
                reading, size = self._reading_so_far(is_sampled=bool(room)), 0
            levels = witnesses.levels
            if reading:
                used[reading], size = witnesses.seen(), 0
                yield from self._released(held, reading)
        slices = witnesses.slices()
        final = self._wanted.volume_reading(slices)
        original = self._wanted.original_shown_by(final, Picture.stack(slices), ndim=3)
        self.original = original._replace(layout=self._volume.layout)
        if not all(self._bears_out(final, *each) for each in used.items()):
            raise CHANGES_ON_THE_WAY.about("", rules.listed(slices)).error()
        yield from self._released(held, final)

    def _reading_so_far(self, is_sampled: bool) -> Reading:
        """The best guess when no more slabs can wait. `_bears_out` checks it at the end."""
        volume, witnesses, options = self._volume, self._witnesses, self._wanted.options
        if is_sampled and volume.random_access:
            for index in sorted(witnesses.sample):
                witnesses.add(index, volume.slice_at(index))
        slices = witnesses.slices()
        try:
            return self._wanted.volume_reading(slices)
        except ImageError as error:
            if (
                error.kind in (questions.NOT_A_MASK.cause, questions.NOT_LABELS.cause)
                or not is_sampled
            ):
                raise
        # What is faint or white so far may not stay so. The end will tell.
        form = slices[0].form
        if options.per_label:
            return Reading(
                rules.nonzero("labels")._replace(void=rules.void_of(form, options)), True
            )
        low, high, *more = witnesses.seen()
        if not more:
            return Reading(rules.other_than((low,) * 3, "light"), tones=((low,), (high,)))
        scale = full_scale(form, low, high)
        return Reading(rules.cut(form, scale / 2 if scale == 1 else scale // 2, is_dark=False))

    def _bears_out(self, final: Reading, earlier: Reading, seen: tuple[float, ...]) -> bool:
        are_labels = [self._wanted.takes_labels(each) for each in (earlier, final)]
        if are_labels[0] != are_labels[1]:
            had_one_label = len(seen) == 2 and not self.original.renames_labels
            if are_labels[0] or not had_one_label:
                return False
        return self._witnesses.are_read_alike(earlier.rule, final.rule, seen)

    def _released(self, held: list[Picture], reading: Reading) -> Iterator[Items]:
        as_labels = self._wanted.takes_labels(reading)
        if not self._has_masks and not as_labels and held:
            values = [tone[0] for tone in reading.tones if tone[0] and tone[0] % 1 == 0]
            self.mask_label, self._has_masks = int(values[-1]) if values else 1, True
        while held:
            picture = held.pop(0)
            slab = shapes_of(picture, reading.rule, as_labels, self._depth_of(picture))
            if self._wanted.keeps_values and slab.void is not None:
                count = int(np.bitwise_count(slab.void.words).sum())
                self._void.append((count, void_samples(picture, slab.void)))
            yield slab

    def _void_samples(self) -> Array:
        if len({samples.tobytes() for _, samples in self._void}) == 1 == len(self._void[0][1]):
            return self._void[0][1]
        shaped = [np.broadcast_to(each, (count, each.shape[1])) for count, each in self._void]
        return np.concatenate(shaped)

    def _values_inside(self) -> Iterator[Array]:
        options, side = self._wanted.options, ""
        for front, picture in self._pictures():
            if not side:
                # Any level shows what is cut: "light>0", or an alpha or index in place of "light".
                name = reading_of_volume([picture], replace(options, threshold=0)).rule.name
                side = name.partition(">")[0]
            outside = None
            if self._outside is not None:
                slices = slice(front, front + self._depth_of(picture))
                outside = unpack(self._outside[slices]).reshape(picture.samples.shape[:2])
            yield cut_values(picture, options, side, outside)

    def _pictures(self) -> Iterator[tuple[int, Picture]]:
        """Each slab, with the index of its first slice."""
        front, thickness = 0, max(SLAB_BYTES // self._volume.decoded_bytes, 1)
        for picture in self._volume.slabs(thickness, self._threads):
            yield front, picture
            front += self._depth_of(picture)

    def _depth_of(self, picture: Picture) -> int:
        return len(picture.samples) // self._volume.shape[1]
