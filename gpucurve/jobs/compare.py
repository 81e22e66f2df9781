import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpucurve.arrays import Array
from gpucurve.batch.devices import Device
from gpucurve.batch.job import Operation
from gpucurve.batch.results import Files, Results
from gpucurve.bits import Bits
from gpucurve.files.naming import Naming
from gpucurve.formats.writing import encode_labels
from gpucurve.jobs.columns import Shown, results_for, spacing_of
from gpucurve.operations import pair_preview
from gpucurve.operations.scoring import Scoring
from gpucurve.operations.sides import LabelSides, MaskSides
from gpucurve.sources.data import LabelMap, Masks, Pair


@dataclass(frozen=True)
class Compare(Operation[Pair[Masks] | Pair[LabelMap]]):
    """Its outputs, if any, are the previews."""

    how: Scoring
    shown: Shown
    previews: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        return self.shown.around(["tile", *self.how.counts, *self.how.averaged])

    @property
    def working_bytes(self) -> float:
        if self.shown.label:
            return 300
        if self.how.scores or self.previews:
            return 60
        return 20 if self.how.tile or self.how.ndim == 3 else 2

    def compute(self, device: Device, data: Pair[Masks] | Pair[LabelMap]) -> Results:
        backend, how, ours, theirs = device.backend, self.how, data.predicted, data.truth
        sides: MaskSides | LabelSides
        if isinstance(ours, LabelMap):
            assert isinstance(theirs, LabelMap)
            predicted = ours.pixels
            if theirs.stored.void is not None:
                predicted = predicted * backend.upload(~theirs.stored.void.reshape(predicted.shape))
            sides = LabelSides(backend, predicted, theirs.pixels, how.conn, None)
            columns = how.of_labels(sides, spacing_of(ours))
            columns |= {"image": sides.image, "label": sides.label}
        else:
            assert isinstance(theirs, Masks)
            bits = ours.bits if theirs.void is None else ours.bits & ~theirs.void
            sides = MaskSides(backend, bits, theirs.bits, how.conn, None)
            columns = how.of_masks(sides, spacing_of(ours))
        # The truth names the labels, and the prediction carries the pair's spacing.
        named = replace(theirs, geometry=ours.geometry)
        results = results_for(device, named, conn=how.conn, tile=how.tile, **columns)
        if "hd95" in columns:
            distances = results.columns["hd95"].tolist()
            results.columns["hd95"] = [None if math.isnan(each) else each for each in distances]
        if self.previews:
            results.outputs = _previews(device, sides, ours.items)
        return results


class PreviewNaming(Naming):
    """A volume's preview is a picture too."""

    def outputs(self, name: str) -> list[str]:
        return [self.stem(name) + ".png"]


@dataclass(frozen=True)
class PairPreview:
    """An image. For a volume, its middle slice beside its projection, which has the marks."""

    # The prediction, the truth, and where their labels differ, on the host.
    predicted: Bits
    truth: Bits
    differing: Bits | None
    marks: list[pair_preview.Marks]

    def encode(self, facts: dict[str, Any]) -> Files:
        return [(".png", encode_labels(self._indices(), pair_preview.PAIR_COLOURS, False, facts))]

    def _indices(self) -> Array:
        if len(self.truth) == 1:
            return pair_preview.pair_indices(self.predicted, self.truth, self.differing, self.marks)
        middle = slice(len(self.truth) // 2, len(self.truth) // 2 + 1)
        differing = None if self.differing is None else self.differing[middle]
        cut = pair_preview.overlap_indices(self.predicted[middle], self.truth[middle], differing)
        ours, theirs = (
            Bits(np.bitwise_or.reduce(side.words, keepdims=True), side.width)
            for side in (self.predicted, self.truth)
        )
        divider = np.full((len(cut), 1), pair_preview.DIVIDER, np.uint8)
        return np.hstack([cut, divider, pair_preview.pair_indices(ours, theirs, None, self.marks)])


def _previews(device: Device, sides: MaskSides | LabelSides, items: int) -> list[PairPreview]:
    marks = pair_preview.marks_of(sides)
    if isinstance(sides, LabelSides):
        ours, theirs = sides.maps
        layers = [
            device.download(device.backend.pack(each)) for each in (ours, theirs, ours != theirs)
        ]
        return [PairPreview(layers[0], layers[1], layers[2], marks)]
    predicted, truth = map(device.download, sides.masks)
    previews, depth = [], sides.grid.depth
    for item in range(items):
        own, own_marks = (
            slice(item * depth, (item + 1) * depth),
            [each.of_item(item) for each in marks],
        )
        previews.append(PairPreview(predicted[own], truth[own], None, own_marks))
    return previews
