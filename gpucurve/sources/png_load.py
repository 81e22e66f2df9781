"""PNG files that a device decodes and reads in one go."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpucurve.backends.png.codec import Decoded, PngBatch
from gpucurve.batch.devices import Device
from gpucurve.batch.items import Items
from gpucurve.batch.job import Load, Loaded, Operation, parts_for
from gpucurve.batch.original import Original
from gpucurve.core.arrays import Array, namespace
from gpucurve.core.bits import Bits
from gpucurve.formats.geometry import Geometry
from gpucurve.formats.picture import Form
from gpucurve.formats.png import form_of
from gpucurve.formats.png_format import Header
from gpucurve.reading.folder import FolderReading
from gpucurve.reading.images import Reading, readings_for
from gpucurve.reading.kinds import have_cliffs
from gpucurve.reading.outliers import are_faint, of_other_side
from gpucurve.reading.rules import other_than
from gpucurve.sources.originals import keeps_every_value
from gpucurve.sources.pictures import Wanted


class PngFiles(Load[Items]):
    """A file that is damaged, ambiguous or unlike its folder is handed back, for a closer look."""

    @abstractmethod
    def read(self, device: Device) -> Loaded[Items] | None:
        """The files that need no closer look, if any."""

    @abstractmethod
    def part(self, items: slice) -> PngFiles: ...

    def onto(self, device: Device, operation: Operation[Any]) -> Iterator[Loaded[Items]]:
        """All are decoded at once, however few the operation can take."""
        if loaded := self.read(device):
            for part in parts_for(operation, loaded.data, device):
                items = loaded.data.part(part)
                yield Loaded(loaded.which[part], items, loaded.originals[part], items.content)


@dataclass(frozen=True)
class PngLoad(PngFiles):
    batch: PngBatch
    folder: FolderReading
    wanted: Wanted
    geometry: Geometry | None = None

    @property
    def kind(self) -> Hashable:
        batch = self.batch
        return batch.depth, batch.colour_type, (batch.width * batch.height).bit_length() // 4

    def part(self, items: slice) -> PngLoad:
        return replace(self, batch=self.batch.part(items))

    def read(self, device: Device) -> Loaded[Items] | None:
        backend, batch = device.backend, self.batch
        decoded = device.codec.decode(batch)
        groups = self._by_form(decoded.sound)
        readings, originals, which = self._readings(decoded, groups)
        if not readings:
            return None
        on, void = device.codec.apply(decoded, [each.rule for each in readings], which)
        for form, files in groups:
            files = files[which[files] >= 0]
            if len(files):
                some = on if len(files) == batch.files else on[backend.upload(files)]
                how = self.folder.convention(form), self.folder.options
                which[files[of_other_side(backend, some, *how)]] = -1
                if len(faint := files[are_faint(*how, decoded.census)[files]]):
                    values = _samples(device.codec.rows(decoded, faint), decoded)[..., 0]
                    which[faint[backend.download(have_cliffs(values))]] = -1
        kept = np.flatnonzero(which >= 0)
        if not len(kept):
            return None
        if len(kept) < batch.files:
            on_device = backend.upload(kept)
            on, void = on[on_device], None if void is None else void[on_device]
        if void is not None and not void.words.any():
            void = None
        pixels: Bits | Array = on
        if self.wanted.takes_labels(readings[0]):
            pixels = _labels(device, decoded, kept, on, readings, which[kept])
        own = [originals[place] for place in which[kept].tolist()]
        if self.wanted.keeps_values and void is not None:
            own = _with_void(own, device.download(void))
        depths = {each.png_bits for each in (originals if void is None else own)}
        png_bits = depths.pop() if len(depths) == 1 else 0
        items = Items(
            pixels, len(kept), void, self.geometry, png_bits, as_colours=own[0].as_colours
        )
        return Loaded(kept.tolist(), items, own)

    def _by_form(self, sound: Array) -> list[tuple[Form, Array]]:
        batch = self.batch
        header = Header(batch.width, batch.height, batch.depth, batch.colour_type)
        return [
            (form_of(header, *batch.forms[index]), np.flatnonzero((batch.form_of == index) & sound))
            for index in sorted(set(batch.form_of.tolist()))
        ]

    def _readings(
        self, decoded: Decoded, groups: list[tuple[Form, Array]]
    ) -> tuple[list[Reading], list[Original], Array]:
        """The different readings, all of masks or all of labels; and each file's index, or -1."""
        readings: list[Reading] = []
        originals: list[Original] = []
        which = np.full(self.batch.files, -1)
        for form, files in groups:
            if not len(files):
                continue
            census = decoded.census if len(files) == len(which) else decoded.census.of(files)
            chosen, places = readings_for(self.folder, form, census), {id(None): -1}
            # Files share their readings, and an object's address is quicker to hash than its rule.
            for key, reading in {id(each): each for each in chosen if each}.items():
                original = self.wanted.original(reading, form)
                places[key] = -1
                if self._needs_no_pixels(reading, original, readings):
                    places[key] = len(readings)
                    readings.append(reading)
                    originals.append(original)
            which[files] = [places[id(each)] for each in chosen]
        return readings, originals, which

    def _needs_no_pixels(self, reading: Reading, original: Original, others: list[Reading]) -> bool:
        wanted, form = self.wanted, original.form
        as_labels = wanted.takes_labels(reading)
        if wanted.question_for(reading) or (others and as_labels != wanted.takes_labels(others[0])):
            return False
        if as_labels and (original.background or (form.is_colour and form.dtype != "uint8")):
            return False
        if wanted.keeps_values and reading.rule.void:
            return original.void is not None and bool(as_labels or reading.tones)
        return True


def _labels(
    device: Device, decoded: Decoded, files: Array, on: Bits, readings: list[Reading], which: Array
) -> Array:
    """The values of these files, and 0 where they are not `on`."""
    backend, census = device.backend, decoded.census.of(files)
    is_flat = census.levels < 3
    varied = np.flatnonzero(~is_flat)
    if len(varied):
        values = _values(_samples(device.codec.rows(decoded, files[varied]), decoded))
        if not all(keeps_every_value(readings[each].rule) for each in set(which[varied].tolist())):
            values *= backend.unpack(on[backend.upload(varied)])
        if not is_flat.any():
            return values
    # A codec keeps no rows of a file of one or two tones. A rule tells the two apart.
    flat, xp = np.flatnonzero(is_flat), namespace(on.words)
    tones = census.tones[flat].astype(np.uint16 if decoded.layout.depth == 16 else np.uint8)
    firsts, places = np.unique(tones[:, 0], axis=0, return_inverse=True)
    rule_of_file = np.full(len(decoded.sound), -1)
    rule_of_file[files[flat]] = places.ravel()
    others = [other_than(tuple(tone[: 3 if len(tone) > 2 else 1]), "") for tone in firsts.tolist()]
    is_other = device.codec.apply(decoded, others, rule_of_file)[0][backend.upload(files[flat])]
    first, other = backend.upload(_values(tones).T.copy())[..., None, None]
    on_device = backend.upload(flat)
    labels: Array = xp.empty(on.shape, first.dtype)
    labels[on_device] = xp.where(backend.unpack(is_other), other, first)
    labels[on_device] *= backend.unpack(on[on_device])
    if len(varied):
        labels[backend.upload(varied)] = values
    return labels


def _samples(rows: Array, decoded: Decoded) -> Array:
    """Rows of stored bytes as (files, height, width, channels)."""
    width, height, depth, _ = decoded.layout
    if depth == 16 and isinstance(rows, np.ndarray):
        rows = rows.view(">u2").astype(np.uint16)
    elif depth == 16:
        # CuPy has no other byte order than the device's.
        pairs = rows.view(np.uint16)
        rows = pairs << 8 | pairs >> 8
    elif depth < 8:
        shifts = range(8 - depth, -1, -depth)
        rows = namespace(rows).stack([rows >> shift & 2**depth - 1 for shift in shifts], axis=-1)
        rows = rows.reshape(len(rows), height, -1)[..., :width]
    return rows.reshape(len(rows), height, width, -1)


def _values(samples: Array) -> Array:
    """Greys or indices, or colours as 0xRRGGBB, from a last axis of channels."""
    xp = namespace(samples)
    if samples.shape[-1] < 3:
        values: Array = xp.ascontiguousarray(samples[..., 0])
        return values
    values = samples[..., 0].astype(np.uint32)
    for channel in (1, 2):
        values <<= 8
        values |= samples[..., channel]
    return values


def _with_void(originals: list[Original], void: Bits) -> list[Original]:
    has_void = np.any(void.words, axis=(1, 2)).tolist()
    return [
        each._replace(void_at=void[index : index + 1]) if has_void[index] else each
        for index, each in enumerate(originals)
    ]
