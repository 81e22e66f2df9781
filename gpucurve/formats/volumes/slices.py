"""Volumes whose slices are decoded one by one: the pages of a file, or a folder's images."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.compiling import repays_numba
from gpucurve.core.errors import ImageError, describe
from gpucurve.formats.geometry import Geometry
from gpucurve.formats.opening import open_image
from gpucurve.formats.picture import Picture
from gpucurve.formats.slice_names import in_sequence
from gpucurve.formats.volume import ImageFile, Layout, Volume

BYTES_AHEAD = 2**27
SAMPLED_SLICES = 12
# About what our PNG loops save over Pillow's.
SECONDS_SAVED_PER_BYTE = 2.5e-9


class Slices(Volume):
    """All slices have the first one's form, so one reading means the same in each.

    `decode` takes a slice's index, and `names` are what errors call the slices.
    """

    def __init__(
        self, layout: Layout, decode: Callable[[int], Picture], names: list[str], decoded_bytes: int
    ) -> None:
        self.layout, self.decoded_bytes = layout, decoded_bytes
        self._decode, self._names = decode, names
        self._learn_form()

    def _learn_form(self) -> None:
        """Programs that optimise files give each its own palette, and alpha only where needed."""
        with _naming(self._names[0]):
            self._first = first = self._decode(0)
        self._as_colours, self._has_alpha = False, first.alpha is not None
        depth, least_step = self.shape[0], 8 if first.palette is None else 1
        for index in range(depth - 1, 0, -max(depth // SAMPLED_SLICES, least_step)):
            with _naming(self._names[index]):
                picture = self._decode(index)
            self._as_colours |= first.palette is not None and not self._shares_palette(picture)
            self._has_alpha |= picture.alpha is not None
        if self._as_colours:
            self.decoded_bytes *= 3

    def slice_at(self, index: int) -> Picture:
        first = self._first
        with _naming(self._names[index]):
            picture = first if index == 0 else self._decode(index)
            if _described(picture) != _described(first):
                raise ImageError(
                    "it is {form}, but the first slice is {first}",
                    form=_described(picture),
                    first=_described(first),
                )
            if self._as_colours:
                picture = picture.without_palette()
            elif not self._shares_palette(picture):
                picture = self._in_first_palette(picture)
            alpha = self._alpha_of(picture)
        return replace(
            first,
            samples=picture.samples,
            alpha=alpha,
            palette=picture.palette,
            opacity=picture.opacity,
        )

    def slabs(self, thickness: int, threads: int = 1) -> Iterator[Picture]:
        slices = self._decoded_ahead(threads)
        while slab := list(islice(slices, thickness)):
            yield slab[0] if len(slab) == 1 else Picture.stack(slab)

    def _decoded_ahead(self, threads: int) -> Iterator[Picture]:
        indices = range(self.shape[0])
        if threads == 1:
            yield from map(self.slice_at, indices)
            return
        ahead = min(max(BYTES_AHEAD // self.decoded_bytes, 1), 8 * threads)
        flying: deque[Future[Picture]] = deque()
        executor = ThreadPoolExecutor(threads)
        try:
            for index in indices:
                flying.append(executor.submit(self.slice_at, index))
                if len(flying) > ahead:
                    yield flying.popleft().result()
            while flying:
                yield flying.popleft().result()
        finally:
            executor.shutdown(cancel_futures=True)

    def _alpha_of(self, picture: Picture) -> Array | None:
        if picture.alpha is None:
            if not self._has_alpha:
                return None
            opaque = 255 if picture.samples.itemsize == 1 else picture.white or 1
            return np.full(picture.samples.shape[:2], opaque, picture.samples.dtype)
        if not self._has_alpha and picture.alpha.min() < (picture.white or 1):
            raise ImageError("it has transparency, which other slices lack", "save all alike")
        return picture.alpha if self._has_alpha else None

    def _shares_palette(self, picture: Picture) -> bool:
        own, first = picture.form, self._first.form
        return (own.palette, own.opacity) == (first.palette, first.opacity)

    def _in_first_palette(self, picture: Picture) -> Picture:
        first, own, known = self._first, picture.form.entries(), self._first.form.entries()
        indices = np.zeros(len(own), picture.samples.dtype)
        for index in np.unique(picture.samples):
            matches = (known == own[index]).all(axis=1)
            if not matches.any():
                raise ImageError(
                    "its palette has colours that the first slice's lacks",
                    "save all slices as grey, or with one palette",
                )
            indices[index] = matches.argmax()
        samples = indices.take(picture.samples)
        return replace(picture, samples=samples, palette=first.palette, opacity=first.opacity)


def pages_of(file: ImageFile, layout: Layout, pages: Sequence[int]) -> Volume:
    """It takes over the open file."""
    names = [f"page {page + 1}" for page in pages]
    volume = Slices(layout, lambda index: file.picture(pages[index]), names, file.decoded_bytes)
    volume.file, volume.mark = file, file.mark
    return volume


def open_slices(
    folder: str,
    images: list[str],
    use_numba: bool | None,
    open_slice: Callable[[str, bool], Volume],
) -> Volume:
    """`open_slice` takes a path and `use_numba`, and gives the chosen channel of that image."""
    names, odd = in_sequence(images)
    with _naming(f"slice {names[0]}"), open_image(os.path.join(folder, names[0])) as first:
        geometry = first.header.geometry(3) if first.header else Geometry()
    if use_numba is None:
        use_numba = repays_numba(len(names) * first.decoded_bytes * SECONDS_SAVED_PER_BYTE)

    counts = [1, 1]

    def decode(index: int) -> Picture:
        try:
            with open_slice(os.path.join(folder, names[index]), use_numba) as image:
                counts[:] = image.channels, image.times
                return image.slice_at(0)
        except ImageError as error:
            if error.option == "--3d":
                error.remedy, error.option = "move it away from the slices", ""
            raise

    shape = (len(names), first.height, first.width)
    layout = Layout("slices", shape, geometry, first.header, slices=tuple(names))
    volume = Slices(layout, decode, [f"slice {name}" for name in names], first.decoded_bytes)
    volume.channels, volume.times = counts
    volume.notes = (f"{odd} is not named like the slices, and is left out",) if odd else ()
    return volume


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except ImageError as error:
        error.cause = f"{name}: {error.cause}"
        raise
    except OSError as error:
        raise ImageError("{name}: {cause}", name=name, cause=describe(error)) from error


def _described(picture: Picture) -> str:
    height, width = picture.samples.shape[:2]
    depth = f"{int(picture.white).bit_length()}-bit" if picture.white else picture.samples.dtype
    kind = "colour" if picture.is_colour else "grey" if picture.palette is None else "palette"
    return f"{width}×{height} {depth} {kind}"
