"""The columns of `compare`, for packed masks and for label maps."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.runs import sum_by
from gpucurve.operations.arguments import require_choice
from gpucurve.operations.scores.matching import matching_errors
from gpucurve.operations.scores.shape_scores import cldice, cropped_pairs, hd95, require_libraries
from gpucurve.operations.scores.sides import LabelSides, MaskSides, Sides
from gpucurve.operations.scores.tiles import count_tiles, in_tiles

SCORES = ("matching", "cldice", "hd95")
# The Betti numbers of images and of volumes.
FEATURES = {2: ("objects", "holes"), 3: ("objects", "tunnels", "cavities")}

Columns: TypeAlias = dict[str, Array]


def checked_scores(scores: str | Iterable[str]) -> tuple[str, ...]:
    """Names of `SCORES`, or one text with commas. Raises ImportError if a library is missing."""
    names = (
        [name.strip().lower() for name in scores.split(",")]
        if isinstance(scores, str)
        else list(scores)
    )
    for name in names:
        require_choice("scores", name, SCORES)
    chosen = tuple(name for name in SCORES if name in names)
    require_libraries(chosen)
    return chosen


@dataclass(frozen=True)
class Scoring:
    """Options that have been checked."""

    conn: int
    ndim: int
    tile: int | None = None
    scores: tuple[str, ...] = ()

    @property
    def counts(self) -> tuple[str, ...]:
        return tuple(name + side for name in FEATURES[self.ndim] for side in ("", "_truth"))

    @property
    def errors(self) -> tuple[str, ...]:
        return tuple(f"{name}_error" for name in (*FEATURES[self.ndim], "euler"))

    @property
    def matching_errors(self) -> tuple[str, ...]:
        if "matching" not in self.scores:
            return ()
        return "objects_matching_error", f"{FEATURES[self.ndim][-1]}_matching_error"

    @property
    def averaged(self) -> tuple[str, ...]:
        """The columns that say how good a prediction is."""
        of_shapes = (name for name in self.scores if name != "matching")
        return (*self.errors, "dice", *self.matching_errors, *of_shapes)

    def of_masks(self, sides: MaskSides, spacing: tuple[float, ...] | None) -> Columns:
        """Each has an entry for each pair."""
        if self.tile is None:
            return self._topology(sides) | self._overlap(sides, spacing)
        backend = sides.backend
        sums = self._zeros(sides.masks[0].words, sides.grid.images)
        pixels = [backend.unpack(mask) for mask in sides.masks]
        for items, ours, theirs, depth in self._tiles(sides, *pixels):
            tiles = MaskSides(backend, backend.pack(ours), backend.pack(theirs), self.conn, depth)
            for name, found in self._topology(tiles).items():
                sums[name][items] += found.reshape(items.stop - items.start, -1).sum(axis=1)
        return self._means(sums, sides) | self._overlap(sides, spacing)

    def of_labels(self, sides: LabelSides, spacing: tuple[float, ...] | None) -> Columns:
        """Each has an entry for each label of each pair of maps."""
        topology = self._topology(sides) if self.tile is None else self._of_label_tiles(sides)
        columns = topology | self._overlap(sides, spacing)
        return {name: column[: len(sides.label)] for name, column in columns.items()}

    def _of_label_tiles(self, sides: LabelSides) -> Columns:
        xp = namespace(sides.label)
        values, sums = xp.unique(sides.label), self._zeros(sides.label, len(sides.label))
        keys = sides.image * len(values) + xp.searchsorted(values, sides.label)
        for items, ours, theirs, depth in self._tiles(sides, *sides.maps):
            tiles = LabelSides(sides.backend, ours, theirs, self.conn, depth)
            tiles_each = len(ours) // (depth or 1) // (items.stop - items.start)
            image = items.start + tiles.image // tiles_each
            pairs = xp.searchsorted(
                keys, image * len(values) + xp.searchsorted(values, tiles.label)
            )
            for name, found in self._topology(tiles).items():
                sums[name] += sum_by(pairs, len(keys), found[: len(pairs)])
        return self._means(sums, sides)

    def _topology(self, sides: Sides) -> Columns:
        # Matching finds an image's objects and holes anyway.
        is_counted = self.ndim == 2 and "matching" in self.scores
        ours, theirs = sides.counts if is_counted else sides.betti_numbers()
        counts = [count for both in zip(ours, theirs, strict=True) for count in both]
        more = [one - other for one, other in zip(ours, theirs, strict=True)]
        # The Euler number is objects minus holes, or objects minus tunnels plus cavities.
        more.append(sum(more[::2]) - more[1])
        columns = dict(zip(self.counts + self.errors, [*counts, *map(abs, more)], strict=True))
        if self.matching_errors:
            columns |= zip(self.matching_errors, matching_errors(sides), strict=True)
        return columns

    def _overlap(self, sides: Sides, spacing: tuple[float, ...] | None) -> Columns:
        shared, total = sides.areas()
        xp = namespace(total)
        columns = {"dice": xp.where(total == 0, 1.0, 2 * shared / xp.maximum(total, 1))}
        found: dict[str, list[float]] = {name: [] for name in self.scores if name != "matching"}
        for predicted, truth in cropped_pairs(sides) if found else ():
            if "cldice" in found:
                found["cldice"].append(cldice(predicted, truth))
            if "hd95" in found:
                found["hd95"].append(hd95(predicted, truth, spacing))
        return columns | {name: sides.backend.upload(np.array(found[name])) for name in found}

    def _tiles(
        self, sides: Sides, predicted: Array, truth: Array
    ) -> Iterator[tuple[slice, Array, Array, int | None]]:
        """Of (slices, height, width), in that form again, with the depth of a volume's tile."""
        assert self.tile
        shape = (-1, *sides.grid[-self.ndim :])
        for items, *tiles in in_tiles(predicted.reshape(shape), truth.reshape(shape), self.tile):
            ours, theirs = (each.reshape(-1, *each.shape[-2:]) for each in tiles)
            yield items, ours, theirs, tiles[0].shape[1] if self.ndim == 3 else None

    def _zeros(self, like: Array, pairs: int) -> Columns:
        names = self.counts + self.errors + self.matching_errors
        return {name: namespace(like).zeros(pairs, np.int64) for name in names}

    def _means(self, sums: Columns, sides: Sides) -> Columns:
        assert self.tile
        tiles = count_tiles(sides.grid[-self.ndim :], self.tile)
        return {name: total / tiles for name, total in sums.items()}
