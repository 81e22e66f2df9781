"""Volumes whose slices are decoded one by one, as images."""

from abc import abstractmethod
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice

import numpy as np

from gpucurve.errors import ImageError, describe
from gpucurve.formats.opening import ImageFile
from gpucurve.formats.picture import Picture
from gpucurve.formats.volumes.volume import Layout, Volume, require_slice_size

BYTES_AHEAD = 2**27
SAMPLED_PALETTES = 12


class Slices(Volume):
    """All slices have the first one's form, so one reading means the same in each."""

    @abstractmethod
    def _decode(self, index: int) -> Picture: ...

    @abstractmethod
    def _name(self, index: int) -> str:
        """What an error calls the slice."""

    def _learn_form(self) -> None:
        with self._naming(0):
            first = self._decode(0)
        self._form, self._palette, self._as_colours = _form(first), first.palette, False
        # Programs that optimise files give each slice a palette of its own.
        if first.palette is not None:
            depth = self.shape[0]
            for index in range(depth - 1, 0, -max(depth // SAMPLED_PALETTES, 1)):
                with self._naming(index):
                    self._as_colours |= not self._shares_palette(self._decode(index))
        if self._as_colours:
            self.decoded_bytes *= 3

    def slice_at(self, index: int) -> Picture:
        with self._naming(index):
            picture = self._decode(index)
            if _form(picture) != self._form:
                raise ImageError(
                    "it is {form}, but the first slice is {first}",
                    form=_form(picture),
                    first=self._form,
                )
            if self._as_colours:
                picture = replace(picture, samples=picture.rgb(), palette=None)
            elif not self._shares_palette(picture):
                picture = self._in_first_palette(picture)
        return replace(picture, own=True) if self.mark else picture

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

    def _shares_palette(self, picture: Picture) -> bool:
        if picture.palette is None or self._palette is None:
            return True
        return np.array_equal(picture.palette, self._palette)

    def _in_first_palette(self, picture: Picture) -> Picture:
        assert picture.palette is not None
        assert self._palette is not None
        indices = np.zeros(len(picture.palette), picture.samples.dtype)
        for index in np.unique(picture.samples):
            matches = (self._palette == picture.palette[index]).all(axis=1)
            if not matches.any():
                raise ImageError(
                    "its palette has colours that the first slice's lacks",
                    "save all slices as grey, or with one palette",
                )
            indices[index] = matches.argmax()
        return replace(picture, samples=indices.take(picture.samples), palette=self._palette)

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

    def __init__(
        self, file: ImageFile, layout: Layout, pages: list[int], max_pixels: int, mark: str = ""
    ) -> None:
        require_slice_size(file.height, file.width, max_pixels)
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


def _form(picture: Picture) -> str:
    height, width = picture.samples.shape[:2]
    depth = f"{int(picture.white).bit_length()}-bit" if picture.white else picture.samples.dtype
    kind = "colour" if picture.is_colour else "grey" if picture.palette is None else "palette"
    return f"{width}×{height} {depth} {kind}"
