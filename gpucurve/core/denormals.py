"""Comparisons that give the CPU's answer on a GPU.

CuPy's arithmetic takes a float32 below 1.2e-38, a denormal, for zero. So these read the bits.
"""

import numpy as np

from gpucurve.core.arrays import Array, namespace

LEAST_NORMAL, LEAST_DENORMAL = 2.0**-126, 2.0**-149


def is_flushed(values: Array) -> bool:
    """Whether arithmetic on this array takes its denormals for zero."""
    return namespace(values) is not np and values.dtype.name in ("float32", "bfloat16", "complex64")


def is_nonzero(values: Array) -> Array:
    """`values != 0`, in one pass and with no wait."""
    if not is_flushed(values):
        on: Array = values != 0
    elif values.dtype.kind == "c":
        on = is_nonzero(values.real) | is_nonzero(values.imag)
    else:
        xp, bits = namespace(values), values.view(f"i{values.itemsize}")
        all_but_sign, on = np.iinfo(bits.dtype).max, xp.empty_like(values, dtype=bool)
        xp.bitwise_and(bits, all_but_sign, out=on, casting="unsafe")
    return on


def is_lost(values: Array) -> Array:
    """Where arithmetic sees a zero that is not there."""
    lost: Array = is_nonzero(values) & (values == 0)
    return lost


def as_float64(values: Array) -> Array:
    """Of float32 or bfloat16. A plain cast would flush too."""
    xp, singles = namespace(values), values.astype(np.float32, copy=False)
    bits = singles.view(np.int32)
    # A denormal's bits count the steps from zero.
    steps = bits & 0x7FFFFFFF
    denormals = xp.where(bits < 0, -steps, steps) * LEAST_DENORMAL
    doubles: Array = xp.where(steps < 2**23, denormals, singles)
    return doubles


def extremes(values: Array) -> tuple[float, float]:
    """The least and the greatest real number. Both are NaN if any is."""
    if not is_flushed(values):
        return float(values.min()), float(values.max())
    # Floats of one sign have the order of their bits, so both are among these.
    signed, unsigned = (values.view(f"{kind}{values.itemsize}") for kind in "iu")
    ends = [signed.min(), signed.max(), unsigned.max().view(signed.dtype)]
    candidates = namespace(values).stack(ends).get().view(values.dtype)
    return float(candidates.min()), float(candidates.max())
