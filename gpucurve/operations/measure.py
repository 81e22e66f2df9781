"""Objects, holes, Euler number, area and perimeter, of whole images and of each label."""

from typing import NamedTuple

from gpucurve.arrays import Array, namespace
from gpucurve.backends.protocol import PRODUCTS, Backend
from gpucurve.bits import Bits
from gpucurve.old_runs import Runs, sum_by
from gpucurve.operations.arguments import Connectivity, Images, as_batch, require_choice
from gpucurve.operations.enclosing import connectivity_of
from gpucurve.operations.formulas import FORMULAS, bins_from_products, crofton_perimeter, weigh


class Measures(NamedTuple):
    objects: Array
    holes: Array
    euler: Array
    area: Array
    perimeter: Array


class LabelMeasures(NamedTuple):
    label: Array
    objects: Array
    holes: Array
    euler: Array
    area: Array
    perimeter: Array


def measure(images: Images, conn: Connectivity = 8) -> Measures:
    """Measure each image of shape (..., height, width). Non-zero is foreground.

    Counts are int64. `perimeter` is Crofton's, over four directions.

    >>> int(measure([[1, 0, 1], [0, 1, 0], [1, 0, 1]], conn=4).objects)
    5
    """
    require_choice("conn", conn, (4, 8))
    with as_batch(images) as batch:
        return Measures(*map(batch.shaped, measure_bits(batch.backend, batch.packed(), conn)))


def measure_labels(labels: Images, conn: Connectivity = 8) -> LabelMeasures:
    """Measure each non-zero value of one label map as if it were alone, in ascending order.

    >>> measure_labels([[1, 1, 7], [1, 0, 7]]).area.tolist()
    [3, 2]
    """
    require_choice("conn", conn, (4, 8))
    with as_batch(labels, ndim=2) as batch:
        return measure_label_runs(Runs.of(batch.pixels), conn)


def measure_bits(backend: Backend, bits: Bits, conn: int) -> Measures:
    area, euler, perimeter = _from_products(backend.sum_products(bits), conn)
    holes = count_holes(backend, bits, conn)
    return Measures(euler + holes, holes, euler, area, perimeter)


def count_holes(backend: Backend, bits: Bits, conn: int) -> Array:
    return backend.count_holes(bits, connectivity_of(backend, bits, conn))


def measure_label_runs(runs: Runs, conn: int) -> LabelMeasures:
    label, group = namespace(runs.values).unique(runs.values, return_inverse=True)
    area, euler, perimeter = _from_products(_sum_products(runs, group, len(label)), conn)
    objects = objects_by_group(runs, group, len(label), conn)
    return LabelMeasures(label, objects, objects - euler, euler, area, perimeter)


def objects_by_group(runs: Runs, group: Array, groups: int, conn: int) -> Array:
    roots = runs.roots(bool(conn == 8))
    return sum_by(group[roots == namespace(roots).arange(len(roots))], groups)


def euler_by_group(runs: Runs, group: Array, groups: int, conn: int) -> Array:
    """Vertices less edges, in the graph of runs."""
    upper, _ = runs.joins(bool(conn == 8))
    euler: Array = sum_by(group, groups) - sum_by(group[upper], groups)
    return euler


def _from_products(sums: Array, conn: int) -> tuple[Array, Array, Array]:
    # Only the empty pattern depends on the image's size, and no measure counts that.
    bins = bins_from_products(sums, 0, 0)
    return sums[:, 0].copy(), weigh(bins, FORMULAS["gray", conn]), crofton_perimeter(bins)


def _sum_products(runs: Runs, group: Array, groups: int) -> Array:
    """`Backend.sum_products` for each group, from how far its runs overlap."""
    xp = namespace(group)
    upper, lower = (runs[side] for side in runs.contacts)
    contact_group = group[runs.contacts[0]]

    def windows(row: Runs, pixels: int) -> tuple[Array, Array]:
        """The columns where the run has the window's left (2) and right (1) pixel, as asked."""
        return row.starts + (pixels >> 1), row.ends + (pixels == 0b10)

    sums = []
    for top, bottom in (divmod(product, 4) for product in PRODUCTS):
        start, stop = windows(lower if top else runs, bottom)
        if top:
            top_start, top_stop = windows(upper, top)
            start, stop = xp.maximum(start, top_start), xp.minimum(stop, top_stop)
        sums.append(sum_by(contact_group if top else group, groups, xp.maximum(stop - start, 0)))
    stacked: Array = xp.stack(sums, axis=1)
    return stacked
