"""Digital Jordan curves: whether an image is one, and if not, why."""

import numpy as np

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.backend import NO_FAULT, Backend
from gpucurve.core.bits import Bits
from gpucurve.core.components import Components
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.table import Table
from gpucurve.operations.arguments import Images, as_batch

NOWHERE = -1
COLUMNS = ("jordan", "curves", "problem", "row", "column")


def check(images: Images) -> Table:
    """Tell whether each image is exactly one digital Jordan curve.

    That is one closed loop whose pixels have exactly two edge neighbours each, and no full 2×2
    block. `images` has shape (..., height, width), and non-zero is curve.

    Returns named fields in the shape of the leading axes: the bool `jordan`, the number of separate
    `curves`, and the first `problem` with its `row` and `column`, which count from 0 and are -1
    where there is nothing to look at. `problem` is a NumPy array of text on any device.

    >>> str(check([[0, 0, 0], [1, 1, 1]]).problem)
    'open end'
    """
    with as_batch(images) as batch:
        return check_bits(batch.backend, batch.packed()).map(batch.shaped)


def check_bits(backend: Backend, bits: Bits) -> Table:
    """`check` of packed images."""
    xp = namespace(bits.words)
    place = backend.first_fault(bits)
    problem = name_faults(backend, bits, place)
    faultless = place == NO_FAULT
    # A closed curve is one object with one hole, so its Euler number is 0.
    holes = backend.count_holes(bits, Connectivity(2, ~faultless))
    curves = xp.where(faultless, holes, holes + backend.euler_number(bits, 8))

    problem[backend.download(curves == 0)] = "empty"
    several = xp.flatnonzero(faultless & (curves > 1))
    if len(several):
        problem[backend.download(several)] = "several curves"
        place[several] = _start_of_second_curve(backend, bits[several])

    row = xp.where(place == NO_FAULT, NOWHERE, place // bits.width)
    column = xp.where(place == NO_FAULT, NOWHERE, place % bits.width)
    values = (faultless & (curves == 1), curves, problem, row, column)
    return Table(dict(zip(COLUMNS, values, strict=True)))


def _start_of_second_curve(backend: Backend, bits: Bits) -> Array:
    parts = Components.of(backend, bits, Connectivity.of(4))
    _, row, column = parts.runs.grid.coordinates(parts.first_pixels()[parts.numbers() == 2])
    start: Array = row * bits.width + column
    return start


def name_faults(backend: Backend, bits: Bits, faults: Array) -> Array:
    """What is wrong at each image's first fault, from the eight pixels round it."""
    xp = namespace(faults)
    images = xp.arange(len(bits))[:, None]
    # Clockwise from above, so that edge neighbours and corners alternate.
    y = faults[:, None] // bits.width + xp.asarray([-1, -1, 0, 1, 1, 1, 0, -1])
    x = faults[:, None] % bits.width + xp.asarray([0, 1, 1, 1, 0, -1, -1, -1])
    within = (y >= 0) & (y < bits.height) & (x >= 0) & (x < bits.width)
    y, x = xp.where(within, y, 0), xp.where(within, x, 0)
    words = bits.words[images, y, x // 64]
    ring = backend.download(within & ((words >> (x % 64).astype(np.uint64)) & 1).astype(bool))

    edges, corners = ring[:, ::2], ring[:, 1::2]
    next_edges = np.roll(edges, -1, axis=1)
    causes = {
        "": backend.download(faults) == NO_FAULT,
        "thick": (edges & corners & next_edges).any(axis=1),
        "branch": edges.sum(axis=1) > 2,
        "diagonal step": (corners & ~edges & ~next_edges).any(axis=1),
    }
    return np.select(list(causes.values()), list(causes), "open end").astype("U14")


def explain_faults(backend: Backend, bits: Bits, faults: Array) -> dict[int, str]:
    """Why the ray method cannot take an image, by the image's index."""
    places = backend.download(faults)
    failed = np.flatnonzero(places != NO_FAULT).tolist()
    problems = name_faults(backend, bits, faults) if failed else ()
    return {
        index: f"not a digital Jordan curve ({problems[index]} at row "
        f"{places[index] // bits.width}, column {places[index] % bits.width}), "
        "which the ray method needs"
        for index in failed
    }
