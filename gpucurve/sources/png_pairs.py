"""Predictions and their truths as PNG files, which a GPU decodes side by side."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpucurve.batch.devices import Device
from gpucurve.batch.items import Items
from gpucurve.batch.job import Load, Loaded, Operation
from gpucurve.sources.fitting import Values, fit_as_they_are, may_be_mask_for, namesakes
from gpucurve.sources.png_load import PngLoad, in_parts


@dataclass(frozen=True)
class PngPairs(Load[Items]):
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

    def onto(self, device: Device, operation: Operation[Any]) -> Iterator[Loaded[Items]]:
        ours, theirs = self.ours.read(device), self.theirs.read(device)
        if not ours or not theirs:
            return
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
            and fit_as_they_are(own, truths)
            and not may_be_mask_for(own, self.sought)
            and (not named or namesakes(own, truths, named) == named)
        ]
        if not kept:
            return
        predicted, truth = (
            each.data.picked(device.upload(np.searchsorted(each.which, kept)))
            if len(kept) < each.data.count
            else each.data
            for each in (ours, theirs)
        )
        pairs = [originals[0][file].beside_truth(originals[1][file]) for file in kept]
        loaded = Loaded(kept, replace(predicted, beside={"truth": truth}), pairs)
        yield from in_parts(loaded, device, operation)
