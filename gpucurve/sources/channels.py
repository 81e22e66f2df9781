"""All channels of a file at once: as plain values, or as the class that scores highest."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from gpucurve.core.errors import ImageError
from gpucurve.formats.picture import Picture
from gpucurve.formats.volume import Volume

# Half floats hold three digits.
SUM_TOLERANCE = 0.02


class AllChannels(Volume):
    """Its pictures have the channels as a last axis. It closes the volumes that it is given."""

    def __init__(self, channels: Sequence[Volume]) -> None:
        self._channels, first = channels, channels[0]
        self.layout, self.path, self.notes = first.layout, first.path, first.notes
        self.decoded_bytes = len(channels) * first.decoded_bytes
        self.random_access = first.random_access

    def slabs(self, thickness: int, threads: int = 1) -> Iterator[Picture]:
        slabs = [each.slabs(thickness) for each in self._channels]
        return map(self._joined, zip(*slabs, strict=True))

    def slice_at(self, index: int) -> Picture:
        return self._joined([each.slice_at(index) for each in self._channels])

    def close(self) -> None:
        for each in self._channels:
            each.close()

    def _joined(self, pictures: Sequence[Picture]) -> Picture:
        samples = np.dstack([each.samples for each in pictures])
        return replace(pictures[0], samples=samples, palette=None)


class LikeliestClass(AllChannels):
    def _joined(self, pictures: Sequence[Picture]) -> Picture:
        count, scores = len(pictures), super()._joined(pictures).samples
        is_float = scores.dtype.kind == "f"
        if (
            not is_float
            or not (abs(scores.sum(axis=-1, dtype=np.float32) - 1) < SUM_TOLERANCE).all()
        ):
            remedy = f"choose one with --channel, from 0 to {count - 1}"
            cause = "has {count} channels, which are not probabilities that sum to 1"
            raise ImageError(cause, remedy, "--channel", count=count)
        classes = scores.argmax(axis=-1).astype(np.min_scalar_type(count))
        return Picture(classes, np.iinfo(classes.dtype).max, own=True, says_labels=True)
