"""Put a changed mask back into the values of the file that it was read from."""

from dataclasses import replace

import numpy as np

from gpucurve.arrays import Array
from gpucurve.bits import Bits, unpack
from gpucurve.formats.picture import Picture
from gpucurve.reading.masks import Mask


def picture_of(changed: Bits, mask: Mask, picture: Picture) -> Picture:
    """One image on the host in its file's own off, on and void values, and palette.

    `mask` is what `picture` was read as. Soft and lossy files give 0 and 255, as do labels that
    were merged. If those have void, it stays, and they take the first value that is on.
    """
    is_on, was_on = unpack(changed)[0], unpack(mask.bits)[0]
    has_two_values = mask.values == "two values"
    if picture.lossy or mask.values == "soft" or not (has_two_values or mask.void):
        return Picture(is_on * np.uint8(255), 255)

    is_known = np.ones_like(is_on) if mask.void is None else ~unpack(mask.void)[0]
    was_off = is_known & ~was_on

    def painted(plane: Array, blank: float) -> Array:
        result = plane.copy()
        result[is_known & ~is_on] = (
            _first(plane, was_off) if has_two_values and was_off.any() else blank
        )
        # A file of two values may have had both of them on, and then keeps both.
        result[is_known & is_on & (was_off if has_two_values else True)] = _first(plane, was_on)
        return result

    is_on_white = mask.rule.name.startswith("dark") and picture.palette is None
    samples = painted(picture.samples, (picture.white or 1) if is_on_white else 0)
    if picture.opacity:
        return Picture.indexed(samples, picture.form.palette, picture.opacity)
    alpha = None
    if picture.alpha is not None:
        alpha = painted(picture.alpha, 0 if mask.rule.name == "alpha" else picture.alpha.max())
    return replace(picture, samples=samples, alpha=alpha)


def _first(plane: Array, chosen: Array) -> Array:
    pixel: Array = plane[np.unravel_index(chosen.argmax(), chosen.shape)]
    return pixel
