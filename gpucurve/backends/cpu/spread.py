"""The twin of kernels/spread.cu. Importing this loads Numba."""

import numpy as np

from gpucurve.backends.cpu.forest import U
from gpucurve.core.arrays import Array
from gpucurve.core.backend import KEY_STEP
from gpucurve.core.compiling import jit


def spread(slots: Array, pixels: Array, keys: Array) -> None:
    """Sweep forwards from the earlier neighbours, and back from the later, until no key falls."""
    # For each row, the last sweep in which a key fell there. The first two visit every row.
    fell_in, sweep = np.ones(slots.size // slots.shape[-1], np.int32), 1
    while _sweep(slots.reshape(-1), slots.shape[1:], pixels, keys, fell_in, sweep) or sweep == 1:
        sweep += 1


@jit(allocates=False)
def _sweep(
    slots: Array, sides: tuple[int, ...], pixels: Array, keys: Array, fell_in: Array, sweep: int
) -> bool:
    def least_of_three(pixel: int, left: int, right: int) -> int:
        beside = min(keys[U(slots[U(pixel + left)])], keys[U(slots[U(pixel + right)])])
        least: int = min(beside, keys[U(slots[U(pixel)])])
        return least

    (depth, height, width), way, any_fell = sides, 1 if sweep % 2 else -1, False
    index = 0 if way > 0 else len(pixels) - 1
    while 0 <= index < len(pixels):
        row = pixels[index] // width
        start, y, z = row * width, row % height, row // height % depth
        # The steps to neighbours, which are 0 at an edge.
        up, down = -int(y > 0), int(y + 1 < height)
        behind, layer = up if way > 0 else down, -way * height * (0 <= z - way < depth)
        latest = max(fell_in[row], fell_in[row + behind], fell_in[row + layer])
        latest = max(latest, fell_in[row + layer + up], fell_in[row + layer + down])
        fell = False
        while 0 <= index < len(pixels) and start <= pixels[U(index)] < start + width:
            pixel, index = pixels[U(index)], index + way
            if latest < sweep - 1:
                continue
            left, right = -int(pixel > start), int(pixel + 1 < start + width)
            least = least_of_three(pixel + behind * width, left, right)
            if layer:
                for rows in (layer + up, layer, layer + down):
                    least = min(least, least_of_three(pixel + rows * width, left, right))
            offer = min(least, keys[U(slots[U(pixel + (left if way > 0 else right))])]) + KEY_STEP
            own = U(slots[U(pixel)])
            fell |= offer < keys[own]
            keys[own] = min(keys[own], offer)
        if fell:
            fell_in[row], any_fell = sweep, True
    return any_fell
