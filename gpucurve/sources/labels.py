"""Images as label maps, for --per-label."""

from collections.abc import Iterator
from dataclasses import dataclass

from gpucurve.batch.items import Entry
from gpucurve.batch.job import Context, Load
from gpucurve.formats.geometry import Geometry
from gpucurve.formats.picture import Picture
from gpucurve.reading.labels import labels_of
from gpucurve.sources.data import LabelMap, Ready
from gpucurve.sources.images import ImageSource, failing, is_resumed


@dataclass(frozen=True)
class LabelSource(ImageSource[LabelMap]):
    def loads(
        self, entries: list[Entry], context: Context
    ) -> Iterator[tuple[list[Entry], Load[LabelMap]]]:
        for entry in entries:
            with failing(entry), self.opened(entry, context) as file:
                if not is_resumed(entry, context):
                    geometry, entry.reading = self.geometry_of(entry.location), "labels"
                    yield [entry], Ready(self.label_map(file.picture(), geometry))

    def label_map(
        self, picture: Picture, geometry: Geometry | None, as_colours: bool = False
    ) -> LabelMap:
        labels = labels_of(picture, self.options, as_colours)
        return LabelMap(labels.values[None], labels, as_colours or picture.is_colour, geometry)
