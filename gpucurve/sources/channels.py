"""One side of a pair with all its channels: as plain values, or as the class that scores highest.

Programs store channels as whatever comes to hand: as colours, as pages, or as time points.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace

import numpy as np

from gpucurve.core.errors import ImageError
from gpucurve.formats.picture import Picture
from gpucurve.formats.volume import PLAIN_IMAGE, Selection, Volume

# Half floats hold three digits.
SUM_TOLERANCE = 0.02
# Of time points or pages that are tried as classes.
MOST_CLASSES = 256
# Opens a part of one file, with this many axes.
Opener = Callable[[Selection, int], Volume]


def open_side(
    opened: Opener, chosen: Selection, ndim: int, as_values: bool, is_cut: bool
) -> Volume:
    """It may lack the channels or times that were chosen for the other side.

    `is_cut` says that it is read by a threshold.
    """
    if as_values:
        # --channel picks the mask's plane, and leaves the raw image all of its own.
        chosen = chosen._replace(channel=None, plain=True)
    try:
        parts, noun = _parts(opened, chosen, ndim)
    except ImageError as error:
        if error.option != "--3d" or not (stack := _as_channels(opened, chosen, as_values)):
            raise
        parts, noun = [stack], "page"
    return AllChannels(parts) if as_values else LikeliestClass(parts, noun, chosen.channel, is_cut)


def _parts(opened: Opener, chosen: Selection, ndim: int) -> tuple[list[Volume], str]:
    """The chosen part, or else each channel or time point, and which of those they are."""
    try:
        return [opened(chosen, ndim)], "channel"
    except ImageError as error:
        if error.option not in ("--channel", "--time"):
            raise
    with opened(chosen._replace(channel=0, time=0), ndim) as first:
        channels, times = first.channels, first.times
    chosen = chosen._replace(
        channel=chosen.channel if channels > 1 else None, time=chosen.time if times > 1 else None
    )
    wanted, noun = [chosen], "channel"
    if channels > 1 and chosen.channel is None:
        wanted = [chosen._replace(channel=at) for at in range(channels)]
    elif channels == 1 < times <= MOST_CLASSES and chosen.time is None:
        wanted, noun = [chosen._replace(time=at) for at in range(times)], "time point"
    with ExitStack() as on_error:
        parts = [on_error.enter_context(opened(each, ndim)) for each in wanted]
        on_error.pop_all()
    return parts, noun


def _as_channels(opened: Opener, chosen: Selection, as_values: bool) -> Volume | None:
    """A stack where an image is wanted. None if it cannot be channels, and so lacks --3d."""
    with suppress(ImageError), ExitStack() as unless_kept:
        stack = unless_kept.enter_context(opened(chosen._replace(channel=None, time=None), 3))
        image, first = _StackAsImage(stack), stack.slice_at(0).planes()
        may_be_channels = first.shape[-1] == 1 and (as_values or first.dtype.kind == "f")
        # A TIFF that gives its pages a depth is a stack.
        may_be_channels &= not (stack.layout.format == "TIFF" and stack.geometry.spacing)
        if may_be_channels and image.channels <= MOST_CLASSES:
            unless_kept.pop_all()
            return image
    return None


class _StackAsImage(Volume):
    """Its channels are the shorter of the stack's first and last axes."""

    def __init__(self, stack: Volume) -> None:
        depth, height, width = stack.shape
        self._axis, self.channels = (2, width) if width < depth else (0, depth)
        shape = (1, depth, height) if self._axis else (1, height, width)
        self.file, self.path, self.layout = stack, stack.path, PLAIN_IMAGE._replace(shape=shape)
        self.decoded_bytes = depth * stack.decoded_bytes

    def slabs(self, thickness: int, threads: int = 1) -> Iterator[Picture]:
        yield self.slice_at(0)

    def slice_at(self, index: int) -> Picture:
        (whole,) = self.file.slabs(self.file.shape[0])
        return Picture(np.moveaxis(whole.planes().reshape(self.file.shape), self._axis, 2), None)


class AllChannels(Volume):
    """Its pictures have the channels as a last axis. It closes the volumes that it is given."""

    def __init__(self, parts: Sequence[Volume]) -> None:
        self._parts, first = parts, parts[0]
        self.layout, self.path, self.notes = first.layout, first.path, first.notes
        self.decoded_bytes = len(parts) * first.decoded_bytes
        self.random_access, self.mark = first.random_access, first.mark

    def slabs(self, thickness: int, threads: int = 1) -> Iterator[Picture]:
        slabs = [each.slabs(thickness, max(threads // len(self._parts), 1)) for each in self._parts]
        return map(self._joined, zip(*slabs, strict=True))

    def slice_at(self, index: int) -> Picture:
        return self._joined([each.slice_at(index) for each in self._parts])

    def digest(self) -> str:
        return self._parts[0].digest()

    def close(self) -> None:
        for each in self._parts:
            each.close()

    def _joined(self, pictures: Sequence[Picture]) -> Picture:
        if len(pictures) == 1:
            return pictures[0]
        return Picture(
            np.dstack([each.samples for each in pictures]), None, nodata=pictures[0].nodata
        )


class LikeliestClass(AllChannels):
    """A file of one channel, or of colours in whole numbers, stays as it is."""

    def __init__(
        self, parts: Sequence[Volume], noun: str, channel: int | None, is_cut: bool
    ) -> None:
        super().__init__(parts)
        self._noun, self._channel, self._is_cut = noun, channel, is_cut

    def _joined(self, pictures: Sequence[Picture]) -> Picture:
        picture = super()._joined(pictures)
        is_float = picture.samples.dtype.kind == "f"
        if len(pictures) == 1 and not (is_float and picture.form.channels > 1):
            return picture
        scores = picture.planes()
        count = scores.shape[-1]
        if len(pictures) == 1 and self._channel is not None:
            plane = scores[..., Selection(self._channel).indices({"C": count})["C"]]
            return replace(picture, samples=np.ascontiguousarray(plane), alpha=None)
        sums, nodata = scores.sum(-1, np.float64), pictures[0].nodata
        is_void = np.isnan(sums)
        if nodata is not None:
            is_void |= (scores == nodata).all(axis=-1)
        are_shares = is_float and ((abs(sums - 1) < SUM_TOLERANCE) | is_void).all()
        if self._is_cut or not are_shares:
            option = "--time" if self._noun == "time point" else "--channel"
            remedy = f"choose one with {option}, from 0 to {count - 1}"
            remedy += ", or for a volume pass --3d" * (self._noun == "page")
            cause = "which are not probabilities that sum to 1"
            if are_shares:
                cause = "and --threshold cuts only one"
            raise ImageError(f"has {{count}} {self._noun}s, {cause}", remedy, option, count=count)
        classes = scores.argmax(axis=-1).astype(np.min_scalar_type(count))
        classes[is_void] = most = np.iinfo(classes.dtype).max
        return Picture(classes, most, own=True, nodata=most, says_labels=True)
