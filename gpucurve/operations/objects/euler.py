"""Bit-quads and the Euler number."""

from gpucurve.core.arrays import Array
from gpucurve.core.backend import Backend
from gpucurve.core.bits import Bits
from gpucurve.core.components import Components
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.label_planes import group_labels
from gpucurve.core.runs import sum_by
from gpucurve.core.table import Table
from gpucurve.operations.arguments import Conn, Images, as_batch, require_choice
from gpucurve.operations.objects.formulas import FORMULA_NAMES, FORMULAS, bins_from_products, weigh


def bit_quads(images: Images) -> Array:
    """Count the 16 patterns of 2×2 pixels in each zero-padded image, as int64 (..., 16).

    `images` has shape (..., height, width), and non-zero is on. A pattern's index is its top-left,
    top-right, bottom-left and bottom-right pixel, read as a binary number.

    >>> bit_quads([[1]]).nonzero()[0].tolist()
    [1, 2, 4, 8]
    """
    with as_batch(images) as batch:
        return batch.shaped(count_quads(batch.backend, batch.masks()))


def euler_number(images: Images, conn: Conn = 8, *, formula: str | None = None) -> Array:
    """Objects minus holes in each image, as int64 in the shape of the leading axes.

    For each label of a map, use `measure_labels(labels).euler`.

    Parameters
    ----------
    images
        Shape (..., height, width). Non-zero is foreground.
    conn
        The objects' connectivity, 4 or 8. Holes have the other one.
    formula
        "gray", "top-left", "top-right", "bottom-left" or "bottom-right". All give the same number,
        but naming one counts all 16 bit-quads.

    >>> [int(euler_number([[1, 0], [0, 1]], conn)) for conn in (4, 8)]
    [2, 1]
    """
    require_choice("conn", conn, (4, 8))
    if formula is not None:
        require_choice("formula", formula, FORMULA_NAMES)
    with as_batch(images, either_way=True) as batch:
        return batch.shaped(count_euler(batch.backend, batch.masks(), conn, formula))


def count_quads(backend: Backend, images: Bits | Array) -> Array:
    """`bit_quads` of (images, height, width), packed or not."""
    _, height, width = images.shape
    return bins_from_products(backend.sum_products(images), height, width)


def count_euler(backend: Backend, images: Bits | Array, conn: int, formula: str | None) -> Array:
    """`euler_number` of (images, height, width), packed or not."""
    if formula is None:
        return backend.euler_number(images, conn)
    return weigh(count_quads(backend, images), FORMULAS[formula, conn])


def euler_of_labels(backend: Backend, labels: Array, conn: int, depth: int | None = None) -> Table:
    """`image`, `label` and `euler` for each label of (slices, height, width), as if it were alone.

    With `conn` 6 or 26, each `depth` slices are a volume, or by default all.
    """
    parts = Components.of(backend, labels, Connectivity.of(conn), depth)
    groups, image, label = group_labels(parts.images(), parts.labels())
    euler = sum_by(groups, len(label), parts.outlines()[0])
    return Table({"image": image, "label": label, "euler": euler})
