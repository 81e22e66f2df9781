"""Pair predictions with their truths, and score each pair."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gpucurve.backends.protocol import Backend
from gpucurve.batch.job import (
    Entry,
    Item,
    Job,
    Row,
    Setting,
    located,
    rows_of,
    stack_masks,
    uploaded,
)
from gpucurve.errors import ImageError, describe
from gpucurve.files.finding import Group, stem_of
from gpucurve.formats.opening import ImageFile, open_image, require_one_image
from gpucurve.jobs.counts import named
from gpucurve.operations.compare import Comparison, compare_bits, compare_label_maps
from gpucurve.reading.api import labels_of
from gpucurve.reading.foreground import choose
from gpucurve.reading.options import Reading


@dataclass(frozen=True, kw_only=True)
class CompareJob(Job):
    conn: int
    tile: int | None

    @property
    def result_columns(self) -> tuple[str, ...]:
        label = ("label",) * self.per_label
        return ("truth", "reading_truth", *label, "conn", "tile", *Comparison._fields)

    @property
    def fills(self) -> bool:
        return not self.per_label

    @property
    def working_bytes(self) -> int:
        return super().working_bytes + 3 * bool(self.tile)

    def empty_results(self, entry: Entry) -> Row:
        return (entry.partner, *super().empty_results(entry)[1:])

    def open(self, entry: Entry, setting: Setting, files: list[ImageFile]) -> None:
        super().open(entry, setting, files)
        assert entry.partner is not None
        try:
            files.append(truth := open_image(located(entry.partner, setting), setting.compiled))
            require_one_image(truth, self.max_pixels)
        except (ImageError, OSError) as error:
            raise _of_truth(entry, error) from error
        if (truth.width, truth.height) != (entry.width, entry.height):
            raise ImageError(
                f"its size is {entry.width}×{entry.height}, "
                f"but the truth's is {truth.width}×{truth.height}"
            )

    def load(self, entry: Entry, setting: Setting, files: list[ImageFile]) -> None:
        super().load(entry, setting, files)
        ours = entry.data
        try:
            if self.per_label:
                theirs, reading = labels_of(files[1].picture()), "labels"
            else:
                rule, mask = choose(files[1].packed_if_possible(), self._truth_reading)
                entry.data = ours, mask, rule.reading
                return
        except (ImageError, OSError) as error:
            raise _of_truth(entry, error) from error
        if ours.picture.is_colour != theirs.picture.is_colour:
            coloured, plain = (ours, theirs) if ours.picture.is_colour else (theirs, ours)
            if plain.picture.palette is None and np.ptp(coloured.picture.samples, axis=-1).any():
                raise ImageError(
                    "one map's labels are colours and the other's numbers, so none match"
                )
            ours, theirs = (labels_of(each.picture, as_colours=True) for each in (ours, theirs))
        entry.data = ours, theirs, reading

    @cached_property
    def _truth_reading(self) -> Reading:
        return replace(self.reading, threshold=None)

    def gather(self, entries: list[Entry]) -> Any:
        ours, theirs, _ = map(list, zip(*(entry.data for entry in entries), strict=True))
        if self.per_label:
            return [(one.values, other.values) for one, other in zip(ours, theirs, strict=True)]
        return stack_masks(ours), stack_masks(theirs)

    def compute(self, backend: Backend, batch: Any) -> list[Any]:
        if not self.per_label:
            ours, theirs = (uploaded(backend, masks) for masks in batch)
            scores = compare_bits(backend, ours, theirs, self.conn, self.tile)
            return rows_of(backend, self.conn, self.tile, *scores)
        results = []
        for pair in batch:
            predicted, truth = (backend.upload(values[None]) for values in pair)
            labels, scores = compare_label_maps(predicted, truth, self.conn, self.tile)
            results.append(rows_of(backend, labels, self.conn, self.tile, *scores))
        return results

    def finish(self, entry: Entry, result: Any, setting: Setting) -> None:
        ours, theirs, reading = entry.data
        as_colours = self.per_label and (ours.picture.is_colour or theirs.picture.is_colour)
        rows = named(result, as_colours) if self.per_label else [result]
        entry.results = [(entry.partner, reading, *row) for row in rows]


def _of_truth(entry: Entry, error: Exception) -> ImageError:
    cause = describe(error)
    # --threshold is for the prediction, so it is no way out here.
    if "pass --threshold" in cause:
        cause = cause.partition("pass --threshold")[0] + "save it as a mask, or pass --label"
    return ImageError(f"its truth {entry.partner}: {cause}")


def pair_in_order(predicted: Sequence[Group], truth: Sequence[Group]) -> list[Item]:
    ours, theirs = list(_files(predicted)), list(_files(truth))
    if len(ours) != len(theirs):
        raise ValueError(f"--pair order needs equal counts, not {len(ours)} and {len(theirs)}")
    return [
        (path, partner, error or their_error)
        for (_, path, error), (_, partner, their_error) in zip(ours, theirs, strict=True)
    ]


def pair_by_name(predicted: Sequence[Group], truth: Sequence[Group]) -> list[Item]:
    """Truths that nothing predicts come last."""
    ours: dict[str, list[str]] = defaultdict(list)
    theirs: dict[str, list[str]] = defaultdict(list)
    for paths, groups in ((ours, predicted), (theirs, truth)):
        for key, path, _ in _files(groups):
            paths[key].append(path)

    items: list[Item] = []
    for key, path, error in _files(predicted):
        partners = theirs.get(key, [])
        if not partners:
            error = error or "it has no partner among the truths; see --pair order"
        elif len(partners) > 1 or len(ours[key]) > 1:
            error = error or "several files share its name without the extension"
        items.append((path, partners[0] if len(partners) == 1 else None, error))
    for key, path, error in _files(truth):
        if key not in ours:
            items.append((path, path, error or "this truth has no partner among the predictions"))
    return items


def _files(groups: Sequence[Group]) -> Iterator[tuple[str, str, str | None]]:
    for group in groups:
        for name in group.names:
            yield group.relative + stem_of(name), group.folder + name, group.error
