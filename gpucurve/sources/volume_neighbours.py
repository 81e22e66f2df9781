"""The other volumes of a folder, which are looked at only for a volume that is in doubt."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from gpucurve.batch.items import Folder
from gpucurve.core.errors import ImageError
from gpucurve.formats.picture import Form
from gpucurve.formats.volumes import Volume
from gpucurve.reading.evidence import Evidence
from gpucurve.reading.kinds import Kind
from gpucurve.reading.options import ReadingOptions
from gpucurve.reading.volumes import look_at_slices
from gpucurve.sources.volume_reading import telling_slices

# Each takes a pass over its file.
SAMPLED_VOLUMES = 8
# By path and by the form that was asked for. None is for one that is faulty or stored otherwise.
Seen = dict[tuple[str, Form], Evidence | None]


def sample_of(folder: Folder) -> Folder:
    """An evenly spaced few, whatever their order. The sample of a sample is the same."""
    names = sorted(set(folder.names))
    count = min(len(names), SAMPLED_VOLUMES)
    places = ((2 * part + 1) * len(names) // (2 * count) for part in range(count))
    return Folder(folder.path, [names[place] for place in places])


@dataclass
class Neighbours:
    """Of the volume at `location`."""

    location: str
    folder: Folder
    base: str
    open: Callable[[str], Volume]
    options: ReadingOptions
    # A worker looks at each only once.
    seen: Seen
    showed_soft: bool = False

    def stored_as(self, form: Form) -> Iterator[Evidence]:
        for path in sample_of(self.folder).paths(self.base):
            if os.path.abspath(path) == os.path.abspath(self.location):
                continue
            if (path, form) not in self.seen:
                self.seen[path, form] = self._look_at(path, form)
            if evidence := self.seen[path, form]:
                self.showed_soft |= evidence.kind in (Kind.SOFT, Kind.FAINT)
                yield evidence

    def _look_at(self, path: str, form: Form) -> Evidence | None:
        with suppress(ImageError, OSError), self.open(path) as volume:
            if volume.slice_at(0).form == form:
                return look_at_slices(telling_slices(volume), self.options)
        return None
