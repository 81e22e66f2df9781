"""PNG files beside their truths or their masks for --within, which a GPU decodes side by side."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from gpucurve.batch.devices import Device
from gpucurve.batch.items import Items
from gpucurve.batch.job import Loaded
from gpucurve.sources.label_matching import Values, namesakes
from gpucurve.sources.pair_doubts import fit_as_they_are, may_be_mask_for, may_hide_the_truth
from gpucurve.sources.png_load import PngFiles, PngLoad


@dataclass(frozen=True)
class PngPairs(PngFiles):
    """Files of one size, in the same order. A pair is handed back if either of its files is."""

    ours: PngLoad
    theirs: PngLoad
    # As in `Paired`.
    sought: Values = ()

    @property
    def kind(self) -> Hashable:
        return self.ours.kind, self.theirs.kind

    def part(self, items: slice) -> PngPairs:
        return PngPairs(self.ours.part(items), self.theirs.part(items), self.sought)

    def read(self, device: Device) -> Loaded[Items] | None:
        ours, theirs = self.ours.read(device), self.theirs.read(device)
        if not ours or not theirs:
            return None
        originals = [dict(zip(each.which, each.originals, strict=True)) for each in (ours, theirs)]
        named = self.ours.wanted.named
        if named and ours.data.void is not None:
            # Their foreground may have been taken for void.
            for place in np.flatnonzero(device.download(ours.data.have_only_void())).tolist():
                del originals[0][ours.which[place]]
        kept = [
            file
            for file, own in originals[0].items()
            if (truths := originals[1].get(file))
            and fit_as_they_are(own, truths, self.sought)
            and not may_be_mask_for(own, self.sought)
            and not may_hide_the_truth(truths, self.sought, self.theirs.wanted.options)
            and (not named or namesakes(own, truths, named) == named)
        ]
        if not kept:
            return None
        predicted, truth = _only(device, ours, kept), _only(device, theirs, kept)
        pairs = [originals[0][file].beside_truth(originals[1][file]) for file in kept]
        return Loaded(kept, replace(predicted, beside={"truth": truth}), pairs)


@dataclass(frozen=True)
class PngsWithin(PngFiles):
    ours: PngFiles
    # A mask for each, or one for all, which the host has read.
    masks: PngLoad | Items
    keeps_whole: bool

    @property
    def kind(self) -> Hashable:
        return self.ours.kind, self.masks.kind

    def part(self, items: slice) -> PngsWithin:
        masks = self.masks if isinstance(self.masks, Items) else self.masks.part(items)
        return PngsWithin(self.ours.part(items), masks, self.keeps_whole)

    def read(self, device: Device) -> Loaded[Items] | None:
        if not (ours := self.ours.read(device)):
            return None
        masks: Loaded[Items] | None
        if isinstance(self.masks, Items):
            firsts = device.upload(np.zeros(len(ours.which), int))
            masks = Loaded(ours.which, self.masks.moved_to(device).picked(firsts))
        else:
            masks = self.masks.read(device)
        if not masks or not (kept := sorted({*ours.which} & {*masks.which})):
            return None
        inside = _only(device, masks, kept).masks
        items = _only(device, ours, kept).within(inside, self.keeps_whole, device.backend.unpack)
        originals = dict(zip(ours.which, ours.originals, strict=True))
        return Loaded(kept, items, [originals[file] for file in kept])


def _only(device: Device, loaded: Loaded[Items], files: list[int]) -> Items:
    if len(files) == loaded.data.count:
        return loaded.data
    return loaded.data.picked(device.upload(np.searchsorted(loaded.which, files)))
