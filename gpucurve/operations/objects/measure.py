"""Objects, holes, Euler number, area and perimeter, of whole images and of each label."""

import math

from gpucurve.core.arrays import Array
from gpucurve.core.backend import PRODUCTS, Backend
from gpucurve.core.bits import Bits
from gpucurve.core.components import Components
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.label_planes import group_labels
from gpucurve.core.runs import sum_by
from gpucurve.core.table import Table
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
COLUMNS = ("objects", "holes", "euler", "area", "perimeter")


def measure(images: Images, conn: Conn = 8, *, spacing: Spacing = None, ndim: int = 2) -> Table:
    """Count and measure the foreground of each image.

    Parameters
    ----------
    images
        Shape (..., height, width). Non-zero is foreground.
    conn
        The objects' connectivity, 4 or 8. Holes have the other one.
    spacing
        A pixel's size, or its (height, width). `area` and `perimeter` are then floats in its unit.
    ndim
        Must be 2. Volumes have measures of their own, which `measure_volume` gives.

    Returns
    -------
    Named fields in the shape of the leading axes: int64 `objects`, `holes`, `euler` and `area`, and
    Crofton's `perimeter` over four directions.

    >>> int(measure([[1, 0, 1], [0, 1, 0], [1, 0, 1]], conn=4).objects)
    5
    """
    _require_images(ndim, conn, "measure_volume(volume)")
    sizes = checked_spacing(spacing, 2)
    with as_batch(images) as batch:
        return measure_bits(batch.backend, batch.packed(), conn, sizes).map(batch.shaped)


def measure_labels(
    labels: Images, conn: Conn = 8, *, spacing: Spacing = None, ndim: int = 2
) -> Table:
    """`measure` each non-zero value as if it were alone, in ascending order.

    Parameters
    ----------
    labels
        Shape (..., height, width). Each non-zero value is a label.
    conn, spacing, ndim
        As for `measure`. Without `spacing`, areas and perimeters are in pixels.

    Returns
    -------
    `label` and the fields of `measure`, with an entry for each label. A batch's table starts with
    `image`, which indexes the flattened leading axes.

    >>> measure_labels([[1, 1, 7], [1, 0, 7]]).area.tolist()
    [3, 2]
    """
    _require_images(ndim, conn, "measure_volume_labels(labels)")
    sizes = checked_spacing(spacing, 2)
    with as_batch(labels) as batch:
        table = measure_label_maps(batch.backend, batch.label_maps(), conn, sizes)
        return table if batch.leading else Table(dict(list(table._asdict().items())[1:]))


def _require_images(ndim: int, conn: int, instead: str) -> None:
    if ndim == 3:
        raise ValueError(f"volumes have other measures than images; call `{instead}`")
    require_choice("ndim", ndim, (2,))
    require_choice("conn", conn, (4, 8))


def measure_bits(
    backend: Backend, bits: Bits, conn: int, spacing: tuple[float, ...] | None = None
) -> Table:
    """`measure` of packed images."""
    sums = backend.sum_products(bits)
    # Only the empty pattern depends on the image's size, and no measure counts that.
    euler = weigh(bins_from_products(sums, 0, 0), FORMULAS["gray", conn])
    holes = backend.count_holes(bits, Connectivity.of(conn))
    # A line enters and leaves the foreground once for each pixel that follows no other.
    crossings = 2 * (sums[:, :1] - sums.take(_PAIRS, axis=1))
    return Table(_measures(euler + holes, euler, sums[:, 0].copy(), crossings, spacing))


def measure_label_maps(
    backend: Backend, labels: Array, conn: int, spacing: tuple[float, ...] | None = None
) -> Table:
    """`measure_labels` of (images, height, width)."""
    parts = Components.of(backend, labels, Connectivity.of(conn))
    groups, image, label = group_labels(parts.images(), parts.labels())
    objects, whole = sum_by(groups, len(label)), parts.grouped(groups, len(label))
    euler, crossings = whole.outlines()
    measures = _measures(objects, euler.copy(), whole.sizes(), crossings, spacing)
    return Table({"image": image, "label": label} | measures)


def _measures(
    objects: Array, euler: Array, pixels: Array, crossings: Array, spacing: tuple[float, ...] | None
) -> dict[str, Array]:
    area = pixels * math.prod(spacing) if spacing else pixels
    perimeter = boundary_size(crossings, spacing or (1.0, 1.0))
    return dict(zip(COLUMNS, (objects, objects - euler, euler, area, perimeter), strict=True))
