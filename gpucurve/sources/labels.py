"""A file's values as labels."""

import numpy as np

from gpucurve.batch.original import swapped
from gpucurve.core.arrays import Array
from gpucurve.core.bits import Bits, unpack
from gpucurve.core.pixels import Rule
from gpucurve.formats.picture import Form, Picture
from gpucurve.reading import questions, rules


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
            raise questions.FRACTIONS.error()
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
