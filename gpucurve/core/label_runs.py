"""Label maps as runs."""

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.backend import Backend
from gpucurve.core.runs import Grid, Runs


def label_runs(backend: Backend, labels: Array, grid: Grid) -> tuple[Runs, Array]:
    """The longest runs of one non-zero value in (slices, height, width), and their values."""
    return backend.list_labels(plain_labels(labels), grid)


def plain_labels(labels: Array) -> Array:
    """With one pattern of bits for each value, since backends compare those."""
    if labels.dtype == bool:
        # A true bool may be any byte but 0.
        labels = labels.view(np.uint8) != 0
    elif labels.dtype.kind not in "iu":
        # This makes -0.0 zero.
        labels = labels + 0
    return labels.astype(labels.dtype.newbyteorder("="), copy=False)
