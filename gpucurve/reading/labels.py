"""A file's values as labels."""

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.bits import Bits, unpack
from gpucurve.core.errors import ImageError
from gpucurve.core.pixels import Rule
from gpucurve.formats.picture import Form, Picture
from gpucurve.reading import rules
from gpucurve.reading.convention import palette_style


def labels_of(picture: Picture, rule: Rule) -> tuple[Array, Bits | None]:
    """Grey values, palette indices or 0xRRGGBB colours, with 0 where the rule is off; and void.

    A palette's index 0 changes places with `background_of` it.
    """
    values, void = swapped(picture.values, background_of(picture.form, rule)), None
    if not keeps_every_value(rule) or values.dtype.kind == "f":
        on, void = rules.apply(rule, picture)
        values = np.where(unpack(on)[0], values, 0)
    if values.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            whole = values.astype(np.int32 if abs(values).max() < 2**31 else np.int64)
        if not np.array_equal(whole, values):
            raise needs_labels("its values are not whole numbers")
        values = whole
    return np.ascontiguousarray(values), void


def keeps_every_value(rule: Rule) -> bool:
    return rule == rules.nonzero(rule.name)


def background_of(form: Form, rule: Rule) -> int:
    """The palette index that stands for 0, which is the first that is neither on nor void."""
    if not form.palette or keeps_every_value(rule):
        return 0
    on, void = rule.apply(np.arange(256, dtype=np.uint8)[None])
    return int((on if void is None else on | void).argmin())


def black_indices(form: Form) -> list[int]:
    """Those that may be a label map's background. Pillow and GIF writers move black from 0."""
    if not form.palette or form.opacity.startswith(b"\0") or palette_style(form):
        return [0]
    entries = form.entries()
    clear, black = entries[:, 3] == 0, ~entries[:, :3].any(axis=1)
    found: list[int] = [*np.flatnonzero(clear).tolist(), *np.flatnonzero(black).tolist()]
    return [0] if found[:1] == [0] else found


def black_index(picture: Picture) -> int:
    """The first of `black_indices` that the picture uses, or 0."""
    candidates = black_indices(picture.form)
    if candidates == [0]:
        return 0
    used = np.zeros(2**16, bool)
    used[picture.samples] = True
    return next((index for index in candidates if used[index]), 0)


def swapped(values: Array, index: int) -> Array:
    if not index:
        return values
    changed = values.copy()
    changed[values == index], changed[values == 0] = 0, index
    return changed


def needs_labels(cause: str) -> ImageError:
    return ImageError(
        cause + ", and --per-label needs labels", "read it without --per-label", "--per-label"
    )
