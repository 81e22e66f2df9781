"""Predicted volumes beside their truths, as masks or as label maps."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

from gpucurve.batch.items import Entry
from gpucurve.batch.job import Context, Given, Load
from gpucurve.formats.geometry import Geometry
from gpucurve.formats.volumes import Volume, require_aligned
from gpucurve.sources.data import LabelMap, Masks, Pair, Ready
from gpucurve.sources.images import failing
from gpucurve.sources.pairs import (
    about_the_truth,
    are_matched_by_colour,
    for_truths,
    require_match,
    truth_of,
)
from gpucurve.sources.volumes import VolumeSource, all_slices


class _VolumePairs(VolumeSource[Given]):
    noun = "pair"
    columns = ("truth", "reading_truth")

    @contextmanager
    def both(
        self, entry: Entry, context: Context, copies: int
    ) -> Iterator[tuple[Volume, Entry, Volume]]:
        truth = truth_of(entry, context, *entry.folders[1:])
        with self.held(entry, context, copies) as ours:
            with about_the_truth(entry):
                theirs = self.open(truth.location, context.use_numba)
            with theirs:
                require_aligned(ours, theirs)
                entry.notes += tuple(f"of a truth: {note}" for note in self.notes_on(theirs))
                truth.width, truth.height = entry.width, entry.height
                yield ours, truth, theirs

    def shared_geometry(self, ours: Volume, theirs: Volume) -> Geometry:
        """A model's .npy states no spacing, where its truth may."""
        if ours.geometry.spacing or (ours.geometry.lacks_depth and not theirs.geometry.spacing):
            return self.geometry_of(ours)
        return self.geometry_of(theirs)


class VolumeMaskPairs(_VolumePairs[Pair[Masks]]):
    @cached_property
    def _sides(self) -> tuple["VolumeMaskPairs", "VolumeMaskPairs"]:
        """They outlast a chunk, so that each remembers the neighbours that it has seen."""
        ours = replace(self, spacing=None)
        return ours, replace(ours, options=for_truths(self.options))

    def loads(
        self, entries: list[Entry], context: Context
    ) -> Iterator[tuple[list[Entry], Load[Pair[Masks]]]]:
        of_ours, of_truth = self._sides
        for entry in entries:
            with failing(entry), self.both(entry, context, copies=0) as (ours, truth, theirs):
                geometry = self.shared_geometry(ours, theirs)
                predicted = of_ours.masks_of(ours, entry, context)
                with about_the_truth(entry):
                    true = of_truth.masks_of(theirs, truth, context)
                require_match(entry, truth)
                yield [entry], Ready(Pair(replace(predicted, geometry=geometry), true))


class VolumeLabelPairs(_VolumePairs[Pair[LabelMap]]):
    def loads(
        self, entries: list[Entry], context: Context
    ) -> Iterator[tuple[list[Entry], Load[Pair[LabelMap]]]]:
        plain = replace(self, spacing=None)
        for entry in entries:
            with failing(entry), self.both(entry, context, copies=5) as (ours, _, theirs):
                geometry, picture = (
                    self.shared_geometry(ours, theirs),
                    all_slices(ours, context.threads),
                )
                with about_the_truth(entry):
                    their_picture = all_slices(theirs, context.threads)
                as_colours = are_matched_by_colour(picture, their_picture)
                predicted = plain.label_map(ours, picture, as_colours)
                with about_the_truth(entry):
                    true = plain.label_map(theirs, their_picture, as_colours)
                entry.reading = entry.reading_truth = "labels"
                yield [entry], Ready(Pair(replace(predicted, geometry=geometry), true))
