"""Label maps as runs, in array operations that NumPy and CuPy share."""

import numpy as np

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.backend import Backend
from gpucurve.core.runs import Grid, Runs


def label_runs(backend: Backend, labels: Array, grid: Grid) -> tuple[Runs, Array]:
    """The longest runs of one non-zero value in (slices, height, width), and their values."""
    xp, (_, height, width) = namespace(labels), labels.shape
    if labels.dtype == bool:
        # A true bool may be any byte but 0, and CuPy would compare the bytes.
        labels = labels.view(np.uint8) != 0
    # In the memory order of the labels. Only bits are ever transposed.
    changes = xp.empty_like(labels, dtype=bool)
    xp.not_equal(labels[..., 1:], labels[..., :-1], out=changes[..., 1:])
    changes[..., 0] = True
    if not changes.flags.c_contiguous:
        changes = backend.unpack(backend.pack(changes))
    cuts = xp.concatenate([xp.flatnonzero(changes), xp.full(1, labels.size)])
    if labels.flags.c_contiguous:
        values = labels.take(cuts[:-1])
    else:
        values = labels[xp.unravel_index(cuts[:-1], labels.shape)]
    kept = xp.flatnonzero(values != 0)
    first = cuts[kept]
    row = first // width
    layer = row // height
    image = layer // grid.depth
    starts = grid.position(
        image, layer - image * grid.depth, row - layer * height, first - row * width
    )
    return Runs.between(grid, starts, starts + cuts[kept + 1] - first), values[kept]
