"""A picture of a prediction on its truth, with a mark on each unmatched object and hole."""

from typing import NamedTuple

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.bits import Bits, pack, unpack
from gpucurve.core.components import Components
from gpucurve.core.runs import Runs
from gpucurve.operations.morphology import grow, grow_square
from gpucurve.operations.scores.matching import unmatched_holes, unmatched_objects
from gpucurve.operations.scores.sides import LabelSides, Sides

NEITHER, PREDICTED, TRUTH, BOTH, OTHER_LABEL, PREDICTED_MARK, TRUTH_MARK, DIVIDER = range(8)
# Orange and blue, which colour-blind eyes tell apart. Marks are darker than any mask.
PAIR_COLOURS = np.array(
    [
        *((255, 255, 255), (245, 175, 70), (110, 190, 240), (175, 175, 175), (204, 121, 167)),
        *((190, 40, 0), (0, 50, 190), (0, 0, 0)),
    ],
    np.uint8,
)
MARK_RADIUS = 4


class Marks(NamedTuple):
    """The unmatched objects or holes of one side, on the host, in ascending order of `item`."""

    item: Array
    row: Array
    column: Array

    def of_item(self, index: int) -> "Marks":
        start, stop = np.searchsorted(self.item, [index, index + 1])
        return Marks(*(field[start:stop] for field in self))


def marks_of(sides: Sides) -> list[Marks]:
    """Of the predictions' objects, the truths' objects, and then the holes of each."""
    parts = [*sides.objects, *(holes.parts for holes in sides.holes)]
    unmatched = [*unmatched_objects(sides), *unmatched_holes(sides)]
    marks = list(map(_marks, parts, unmatched))
    if isinstance(sides, LabelSides):
        images = sides.backend.download(sides.image)
        return [each._replace(item=images[each.item]) for each in marks]
    return marks


def pair_indices(predicted: Bits, truth: Bits, differing: Bits | None, marks: list[Marks]) -> Array:
    """One image, or a volume's projection, as uint8 (height, width) indices into `PAIR_COLOURS`.

    `differing` is where two label maps disagree. Objects get rings, and holes get squares.
    """
    indices = overlap_indices(predicted, truth, differing)
    colours, shapes = [PREDICTED_MARK, TRUTH_MARK] * 2, [grow] * 2 + [grow_square] * 2
    for each, colour, grown in zip(marks, colours, shapes, strict=True):
        centres = np.zeros((1, *indices.shape), bool)
        centres[0, each.row, each.column] = True
        # The two sides' marks differ in size, so that neither hides the other.
        radius = MARK_RADIUS if colour == PREDICTED_MARK else MARK_RADIUS + 2
        spots = pack(centres)
        indices[unpack(grown(spots, radius) ^ grown(spots, radius - 1))[0]] = colour
    return indices


def overlap_indices(predicted: Bits, truth: Bits, differing: Bits | None) -> Array:
    """`pair_indices` without marks."""
    indices = np.full(truth.shape[1:], NEITHER, np.uint8)
    layers = {PREDICTED: predicted, TRUTH: truth, BOTH: predicted & truth}
    if differing is not None:
        layers[OTHER_LABEL] = predicted & truth & differing
    for colour, layer in layers.items():
        indices[unpack(layer)[0]] = colour
    return indices


def _marks(parts: Components, chosen: Array) -> Marks:
    """The middle of each one's longest run, which unlike its centroid lies on it."""
    download, kept = parts.backend.download, parts.only(chosen)
    runs, owners = Runs(kept.runs.grid, download(kept.runs.bounds)), download(kept.joined.owners)
    by_length = np.argsort(runs.starts - runs.ends, kind="stable")
    longest = runs[by_length[np.unique(owners[by_length], return_index=True)[1]]]
    _, row, column = runs.grid.coordinates((longest.starts + longest.ends - 1) // 2)
    return Marks(longest.images, row, column)
