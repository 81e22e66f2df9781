"""Volumes whose slices are decoded one by one, as images."""

from abc import abstractmethod
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.errors import ImageError, describe
from gpucurve.formats.opening import ImageFile
from gpucurve.formats.picture import Picture
from gpucurve.formats.volumes.volume import Layout, Volume

BYTES_AHEAD = 2**27
SAMPLED_SLICES = 12


class Slices(Volume):
    """All slices have the first one's form, so one reading means the same in each."""

    @abstractmethod
    def _decode(self, index: int) -> Picture: ...

    @abstractmethod
    def _name(self, index: int) -> str:
        """What an error calls the slice."""

    def _learn_form(self) -> None:
        """Programs that optimise files give each its own palette, and alpha only where needed."""
        with self._naming(0):
            self._first = first = self._decode(0)
        self._as_colours, self._has_alpha = False, first.alpha is not None
        depth, least_step = self.shape[0], 8 if first.palette is None else 1
        for index in range(depth - 1, 0, -max(depth // SAMPLED_SLICES, least_step)):
            with self._naming(index):
                picture = self._decode(index)
            self._as_colours |= first.palette is not None and not self._shares_palette(picture)
            self._has_alpha |= picture.alpha is not None
        if self._as_colours:
            self.decoded_bytes *= 3

    def slice_at(self, index: int) -> Picture:
        first = self._first
        with self._naming(index):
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

    @contextmanager
    def _naming(self, index: int) -> Iterator[None]:
        try:
            yield
        except ImageError as error:
            error.cause = f"{self._name(index)}: {error.cause}"
            raise
        except OSError as error:
            cause = describe(error)
            raise ImageError("{name}: {cause}", name=self._name(index), cause=cause) from error


class Pages(Slices):
    """Some pages of one open file, which it closes."""

    def __init__(self, file: ImageFile, layout: Layout, pages: list[int], mark: str = "") -> None:
        self._file, self._pages = file, pages
        self.layout, self.paths, self.mark = layout, [file.path], mark
        self.decoded_bytes = file.decoded_bytes
        self._learn_form()

    def _decode(self, index: int) -> Picture:
        return self._file.picture(self._pages[index])

    def _name(self, index: int) -> str:
        return f"page {self._pages[index] + 1}"

    def close(self) -> None:
        self._file.close()


def _described(picture: Picture) -> str:
    height, width = picture.samples.shape[:2]
    depth = f"{int(picture.white).bit_length()}-bit" if picture.white else picture.samples.dtype
    kind = "colour" if picture.is_colour else "grey" if picture.palette is None else "palette"
    return f"{width}×{height} {depth} {kind}"
