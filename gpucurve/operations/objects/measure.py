"""Objects, holes, Euler number, area and perimeter, of whole images and of each label."""

import math
from typing import NamedTuple

from gpucurve.core.arrays import Array
from gpucurve.core.backend import PRODUCTS, Backend
from gpucurve.core.bits import Bits
from gpucurve.core.components import Components
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.label_planes import group_labels
from gpucurve.core.runs import sum_by
from gpucurve.operations.arguments import (
    Conn,
    Images,
    Spacing,
    as_batch,
    checked_spacing,
    require_choice,
)
from gpucurve.operations.crofton import boundary_size
from gpucurve.operations.objects.formulas import FORMULAS, bins_from_products, weigh

# The products of two pixels, in the order of `components.DIRECTIONS`.
_PAIRS = [PRODUCTS.index(pair) for pair in (0b0011, 0b0110, 0b0101, 0b1001)]


class Measures(NamedTuple):
    """Each field has one entry for each image."""

    objects: Array
    holes: Array
    euler: Array
    area: Array
    perimeter: Array


class LabelMeasures(NamedTuple):
    """Each field has one entry for each label of a map."""

    label: Array
    objects: Array
    holes: Array
    euler: Array
    area: Array
    perimeter: Array


class BatchLabelMeasures(NamedTuple):
    """Each field has one entry for each label of each map."""

    image: Array
    label: Array
    objects: Array
    holes: Array
    euler: Array
    area: Array
    perimeter: Array


def measure(images: Images, conn: Conn = 8, *, spacing: Spacing = None) -> Measures:
    """Count and measure the foreground of each image.

    Parameters
    ----------
    images
        Shape (..., height, width). Non-zero is foreground.
    conn
        The objects' connectivity, 4 or 8. Holes have the other one.
    spacing
        A pixel's size, or its (height, width). `area` and `perimeter` are then floats in its unit.

    Returns
    -------
    Named fields in the shape of the leading axes: int64 `objects`, `holes`, `euler` and `area`, and
    Crofton's `perimeter` over four directions.

    >>> int(measure([[1, 0, 1], [0, 1, 0], [1, 0, 1]], conn=4).objects)
    5
    """
    require_choice("conn", conn, (4, 8))
    sizes = checked_spacing(spacing, 2)
    with as_batch(images) as batch:
        return Measures(
            *map(batch.shaped, measure_bits(batch.backend, batch.packed(), conn, sizes))
        )


def measure_labels(
    labels: Images, conn: Conn = 8, *, spacing: Spacing = None
) -> LabelMeasures | BatchLabelMeasures:
    """`measure` each non-zero value as if it were alone, in ascending order.

    Parameters
    ----------
    labels
        Shape (..., height, width). Each non-zero value is a label.
    conn, spacing
        As for `measure`. Without `spacing`, areas and perimeters are in pixels.

    Returns
    -------
    `label` and the fields of `measure`, with an entry for each label. A batch's table starts with
    `image`, which indexes the flattened leading axes.

    >>> measure_labels([[1, 1, 7], [1, 0, 7]]).area.tolist()
    [3, 2]
    """
    require_choice("conn", conn, (4, 8))
    sizes = checked_spacing(spacing, 2)
    with as_batch(labels) as batch:
        table = measure_label_maps(batch.backend, batch.label_maps(), conn, sizes)
        return table if batch.leading else LabelMeasures(*table[1:])


def measure_bits(
    backend: Backend, bits: Bits, conn: int, spacing: tuple[float, ...] | None = None
) -> Measures:
    """`measure` of packed images."""
    sums = backend.sum_products(bits)
    # Only the empty pattern depends on the image's size, and no measure counts that.
    euler = weigh(bins_from_products(sums, 0, 0), FORMULAS["gray", conn])
    holes = backend.count_holes(bits, Connectivity.of(conn))
    # A line enters and leaves the foreground once for each pixel that follows no other.
    crossings = 2 * (sums[:, :1] - sums.take(_PAIRS, axis=1))
    return Measures(euler + holes, holes, euler, *_in_units(sums[:, 0].copy(), crossings, spacing))


def measure_label_maps(
    backend: Backend, labels: Array, conn: int, spacing: tuple[float, ...] | None = None
) -> BatchLabelMeasures:
    """`measure_labels` of (images, height, width)."""
    parts = Components.of(backend, labels, Connectivity.of(conn))
    groups, image, label = group_labels(parts.images(), parts.labels())
    objects, whole = sum_by(groups, len(label)), parts.grouped(groups, len(label))
    euler, crossings = whole.outlines()
    sizes = _in_units(whole.sizes(), crossings, spacing)
    return BatchLabelMeasures(image, label, objects, objects - euler, euler.copy(), *sizes)


def _in_units(
    area: Array, crossings: Array, spacing: tuple[float, ...] | None
) -> tuple[Array, Array]:
    if spacing is None:
        return area, boundary_size(crossings, (1.0, 1.0))
    return area * math.prod(spacing), boundary_size(crossings, spacing)
