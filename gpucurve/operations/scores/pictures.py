"""Pictures of predictions on their truths, with a mark on each topological error."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.bits import Bits, pack, unpack
from gpucurve.core.runs import Runs
from gpucurve.operations.morphology import grow, grow_square
from gpucurve.operations.scores.betti import unmatched_holes, unmatched_objects
from gpucurve.operations.scores.comparison import Comparison
from gpucurve.operations.scores.instance_matching import NO_PARTNER
from gpucurve.operations.scores.pairs import on_host

NEITHER, PREDICTED, TRUTH, BOTH, OTHER_LABEL, PREDICTED_MARK, TRUTH_MARK, DIVIDER = range(8)
# Orange and blue, which colour-blind eyes tell apart. Marks are darker than any mask.
PAIR_COLOURS = np.array(
    [
        *((255, 255, 255), (245, 175, 70), (110, 190, 240), (175, 175, 175), (204, 121, 167)),
        *((190, 40, 0), (0, 50, 190), (0, 0, 0)),
    ],
    np.uint8,
)
# The two sides' marks differ in size, so that neither hides the other.
MARK_RADII = {PREDICTED_MARK: 4, TRUTH_MARK: 6}


@dataclass(frozen=True)
class PairPicture:
    """One image or volume, on the host."""

    # What to paint in each colour, in order.
    layers: dict[int, Bits]
    # The rings, and the squares: each one's colour, row and column.
    marks: list[Array]

    def indices(self) -> Array:
        """Into `PAIR_COLOURS`. A volume is its middle slice, and its projection with the marks."""
        depth = len(self.layers[TRUTH])
        middle = {colour: layer[depth // 2 :][:1] for colour, layer in self.layers.items()}
        if depth == 1:
            return self._marked(_painted(middle))
        projection = {
            colour: Bits(np.bitwise_or.reduce(layer.words, keepdims=True), layer.width)
            for colour, layer in self.layers.items()
            if colour in (PREDICTED, TRUTH)
        }
        divider = np.full((middle[TRUTH].height, 1), DIVIDER, np.uint8)
        return np.hstack([_painted(middle), divider, self._marked(_painted(projection))])

    def _marked(self, indices: Array) -> Array:
        for marks, grown in zip(self.marks, (grow, grow_square), strict=True):
            for colour, radius in MARK_RADII.items():
                centres, (_, rows, columns) = np.zeros_like(indices), marks[marks[:, 0] == colour].T
                centres[rows, columns] = 1
                spots = pack(centres)
                indices[unpack(grown(spots, radius) ^ grown(spots, radius - 1))[0]] = colour
        return indices


def pictures_of(
    comparison: Comparison, predicted: Bits | Array, truth: Bits | Array
) -> Iterator[PairPicture]:
    """For each item. Unmatched objects get rings, and unmatched holes get squares.

    Of instances, the squares are on those that are split or merge others.
    """
    pairs, how, backend = comparison.pairs, comparison.how, comparison.pairs.backend
    masks, download = {PREDICTED: predicted, TRUTH: truth}, backend.download
    marked: list[tuple[Runs, Array, Array]]
    if how.iou is None:
        unmatched = (pairs.objects, unmatched_objects), (pairs.holes[0], unmatched_holes)
        marked = [
            (on_host(backend, parts.runs), download(parts.joined.owners), download(of(pairs)))
            for parts, of in unmatched
        ]
    else:
        found = comparison.instances
        chosen = found.partners == NO_PARTNER, found.held > 1
        marked = [(found.runs, found.owners, each) for each in chosen]
    if how.has_labels:
        if not isinstance(predicted, Bits) and not isinstance(truth, Bits):
            masks[OTHER_LABEL] = _differ(predicted, truth)
    elif how.iou is not None:
        for colour, side in ((TRUTH_MARK, truth), (PREDICTED_MARK, predicted)):
            if not isinstance(side, Bits):
                masks[colour] = _where_labels_meet(side)

    layers = {}
    for colour, mask in masks.items():
        bits = mask if isinstance(mask, Bits) else backend.pack(mask)
        layers[colour] = Bits(download(bits.words), bits.width)
    marks = [_marks(download(comparison.item), *each) for each in marked]
    depth = pairs.grid.depth
    for item in range(truth.shape[0] // depth):
        own = slice(item * depth, (item + 1) * depth)
        yield PairPicture(
            {colour: layer[own] for colour, layer in layers.items()},
            [each[slice(*np.searchsorted(items, [item, item + 1]))] for items, each in marks],
        )


def _painted(layers: dict[int, Bits]) -> Array:
    indices = np.full(layers[TRUTH].shape[1:], NEITHER, np.uint8)
    first = {PREDICTED: layers[PREDICTED], TRUTH: layers[TRUTH]}
    for colour, layer in (first | {BOTH: layers[PREDICTED] & layers[TRUTH]} | layers).items():
        indices[unpack(layer)[0]] = colour
    return indices


def _differ(one: Array, other: Array) -> Array:
    differ: Array = (one != other) & (one != 0) & (other != 0)
    return differ


def _where_labels_meet(labels: Array) -> Array:
    meet: Array = namespace(labels).zeros(labels.shape, bool)
    meet[:, 1:] = _differ(labels[:, 1:], labels[:, :-1])
    meet[..., 1:] |= _differ(labels[..., 1:], labels[..., :-1])
    return meet


def _marks(items: Array, runs: Runs, owners: Array, chosen: Array) -> tuple[Array, Array]:
    """In order of their items: those, and each chosen part's colour, row and column.

    A mark is at the middle of the longest run, which unlike the centroid lies on the part.
    """
    grid, kept = runs.grid, np.flatnonzero(chosen[owners])
    starts, ends = runs.bounds[kept].T
    by_length = np.argsort(starts - ends, kind="stable")
    longest = by_length[np.unique(owners[kept][by_length], return_index=True)[1]]
    middles = (starts[longest] + ends[longest] - 1) // 2
    is_truth, pair = np.divmod(grid.image_of(middles), grid.images // 2)
    colours = np.where(is_truth, TRUTH_MARK, PREDICTED_MARK)
    order = np.argsort(pair, kind="stable")
    return items[pair[order]], np.column_stack([colours, *grid.coordinates(middles)[1:]])[order]
