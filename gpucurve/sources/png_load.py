"""PNG files that a device decodes and reads in one go."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gpucurve.backends.png.codec import PngBatch
from gpucurve.batch.devices import Device
from gpucurve.batch.job import Load, Loaded
from gpucurve.batch.self_check import CHECKED_FILES
from gpucurve.core.pixels import Census, Rule
from gpucurve.formats.geometry import Geometry
from gpucurve.formats.picture import Form
from gpucurve.formats.png import form_of
from gpucurve.formats.png_format import Header
from gpucurve.reading.folder import FolderReading
from gpucurve.reading.masks import needs_closer_look, rules_for
from gpucurve.reading.tones import BLACK_AND_WHITE, MERGING, Tones
from gpucurve.sources.data import Masks


@dataclass(frozen=True)
class PngLoad(Load[Masks]):
    """A file that is damaged, ambiguous or unlike its folder is handed back, for a closer look."""

    batch: PngBatch
    reading: FolderReading
    keeps_values: bool = False
    geometry: Geometry | None = None

    @property
    def decodes(self) -> str:
        return f"{self.batch.depth}-bit PNG of colour type {self.batch.colour_type}"

    def part(self, items: slice) -> PngLoad:
        return replace(self, batch=self.batch.part(items))

    def onto(self, device: Device) -> Loaded[Masks]:
        masks, names = self.read(device)
        if masks is None:
            return Loaded(None, names)
        checked = sum(name is not None for name in names[:CHECKED_FILES])
        return Loaded(masks, names, device.download(masks.bits[:checked]).words.tobytes())

    def read(self, device: Device) -> tuple[Masks | None, list[str | None]]:
        """The masks of the files that were kept, and each file's reading, or None."""
        backend, batch = device.backend, self.batch
        decoded = device.codec.decode(batch)
        header = Header(batch.width, batch.height, batch.depth, batch.colour_type)
        groups = [
            (
                form_of(header, *batch.forms[index]),
                np.flatnonzero((batch.form_of == index) & decoded.sound),
            )
            for index in set(batch.form_of.tolist())
        ]
        chosen: list[Rule | None] = [None] * batch.files
        tones: list[Tones] = [BLACK_AND_WHITE] * batch.files
        for form, files in groups:
            if not len(files):
                continue
            census = decoded.census if len(files) == batch.files else decoded.census.of(files)
            rules = rules_for(self.reading, form, census)
            if self.keeps_values:
                for index, own in enumerate(_tones(form, census, rules)):
                    if own is None:
                        rules[index] = None
                    else:
                        tones[files[index]] = own
            for file, rule in zip(files.tolist(), rules, strict=True):
                chosen[file] = rule

        # Files share their rules, and an object's address is quicker to hash than its boxes.
        different = {id(rule): rule for rule in chosen if rule is not None}
        places = {key: place for place, key in enumerate(different)}
        which = np.array([places.get(id(rule), -1) for rule in chosen])
        if not different:
            return None, [None] * batch.files
        bits, void = device.codec.apply(decoded, list(different.values()), which)
        del decoded

        for form, files in groups:
            files = files[which[files] >= 0]
            if len(files):
                some = bits if len(files) == batch.files else bits[backend.upload(files)]
                which[files[needs_closer_look(backend, some, self.reading, form)]] = -1
        names = [
            rule.name if rule and place >= 0 else None
            for rule, place in zip(chosen, which.tolist(), strict=True)
        ]
        kept = np.flatnonzero(which >= 0)
        if not len(kept):
            return None, names
        if len(kept) < batch.files:
            on_device = backend.upload(kept)
            bits, void = bits[on_device], None if void is None else void[on_device]
        own_tones = [tones[file] for file in kept.tolist()] if self.keeps_values else []
        return Masks(bits, void, self.geometry, tones=own_tones), names


def _tones(form: Form, census: Census, rules: list[Rule | None]) -> Iterator[Tones | None]:
    """None for a file whose pixels must be seen to tell."""
    known: dict[tuple[int, bytes], Tones | None] = {}
    for levels, pair, rule in zip(census.levels.tolist(), census.tones, rules, strict=True):
        if rule is None or (levels > 2 and (rule.void or rule.name in MERGING)):
            yield None
        elif levels > 2:
            yield BLACK_AND_WHITE
        else:
            key = id(rule), pair.tobytes()
            if key not in known:
                known[key] = Tones.of(form, pair, rule)
            yield known[key]
