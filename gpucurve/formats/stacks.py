"""The slices of a volume: a folder of images, or the pages of one file."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from decimal import Decimal
from itertools import pairwise

from gpucurve.compiling import numba_works
from gpucurve.errors import ImageError, describe
from gpucurve.files.finding import find_images, stem_of
from gpucurve.formats.opening import ImageFile, open_image, require_one_image, require_size
from gpucurve.formats.picture import Picture, TwoTone
from gpucurve.reading.api import BYTES_BEFORE_NUMBA

_NUMBER = re.compile(r"([0-9]+(?:\.[0-9]+)?)")


class Stack:
    """Slices can be read in any order, from several threads. Errors name the slice."""

    def __init__(self, path: str, max_pixels: int, closing: ExitStack) -> None:
        self._max_pixels, self._compiled = max_pixels, False
        self._folder = os.path.join(path, "")
        self._pages: ImageFile | None = None
        self._names = _slice_names(path) if os.path.isdir(path) else []
        if len(self._names) > 1:
            with self._naming(0), open_image(self._folder + self._names[0]) as first:
                require_one_image(first, max_pixels)
            self.depth = len(self._names)
            self._compiled = first.decoded_bytes * self.depth > BYTES_BEFORE_NUMBA and numba_works()
        else:
            only = self._folder + self._names.pop() if self._names else path
            self._pages = first = closing.enter_context(open_image(only))
            require_size(first, max_pixels)
            first.require_slices()
            self.depth = first.pages
        self.width, self.height = first.width, first.height
        with self._naming(0):
            self._form = _form(self._decode(0, packed=False))

    def read(self, index: int, packed: bool = False) -> Picture | TwoTone:
        with self._naming(index):
            image = self._decode(index, packed)
            form = _form(image)
            if form != self._form:
                raise ImageError(f"it is {form}, but the first slice is {self._form}")
            return image

    def picture(self, index: int) -> Picture:
        picture = self.read(index)
        assert isinstance(picture, Picture)
        return picture

    def _decode(self, index: int, packed: bool) -> Picture | TwoTone:
        if self._pages:
            return self._pages.picture(index)
        with open_image(self._folder + self._names[index], self._compiled) as file:
            require_one_image(file, self._max_pixels)
            return file.packed_if_possible() if packed else file.picture()

    @contextmanager
    def _naming(self, index: int) -> Iterator[None]:
        try:
            yield
        except (ImageError, OSError) as error:
            name = f"slice {self._names[index]}" if self._names else f"page {index + 1}"
            raise ImageError(f"{name}: {describe(error)}") from error


def _form(image: Picture | TwoTone) -> str:
    """What all slices must share for one reading to mean the same in each."""
    picture = image.tones if isinstance(image, TwoTone) else image
    height, width = (
        image.others.shape[1:] if isinstance(image, TwoTone) else picture.samples.shape[:2]
    )
    depth = f"{int(picture.white).bit_length()}-bit" if picture.white else picture.samples.dtype
    kind = "colour" if picture.is_colour else "grey" if picture.palette is None else "palette"
    return f"{width}×{height} {depth} {kind}"


def _slice_names(folder: str) -> list[str]:
    groups = [group for group in find_images([folder]) if not group.relative]
    for group in groups:
        if group.error:
            raise ImageError(group.error)
    names = [name for group in groups for name in group.names]
    if not names:
        raise ImageError("no images lie directly in this folder; give each stack as its own PATH")
    return _in_sequence(names)


def _in_sequence(names: list[str]) -> list[str]:
    """The names in the order of their slice numbers, which must be evenly spaced."""
    parts = {name: _NUMBER.split(stem_of(name).casefold()) for name in names}
    template, count = Counter(tuple(each[::2]) for each in parts.values()).most_common(1)[0]
    if count == 1:
        return names
    for name in names:
        if tuple(parts[name][::2]) != template:
            raise ImageError(f"{name} is not named like the other slices; move it away")

    numbers = {name: [Decimal(part) for part in parts[name][1::2]] for name in names}
    names = sorted(names, key=numbers.__getitem__)
    # A name may also hold a date or a position, so any one evenly spaced number will do.
    spacings = [
        [after - before for before, after in pairwise(column)]
        for column in zip(*map(numbers.__getitem__, names), strict=True)
    ]
    if any(len(set(steps)) == 1 and steps[0] for steps in spacings):
        return names
    steps = max(spacings, key=lambda steps: sum(map(bool, steps)), default=[Decimal(0)])
    if not all(steps):
        at = steps.index(Decimal(0))
        raise ImageError(f"{names[at]} and {names[at + 1]} have the same slice number")
    at = next(index for index, step in enumerate(steps) if step != min(steps))
    raise ImageError(f"the slice numbers have a gap between {names[at]} and {names[at + 1]}")
