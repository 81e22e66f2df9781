"""Whether a drawing has strokes that enclose nothing, as a gap in an outline leaves them."""

import numpy as np

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.backend import Backend
from gpucurve.core.bits import Bits, right_of
from gpucurve.operations.morphology import grow_square

# Wider shapes are solid. A brush of 12 pixels measures 8.5 to 12, by its slant.
WIDEST_STROKE = 13
HAIRLINE = 2
# For strokes under each width, how far from an inside they still belong to its outline. This
# passes over junctions, and the overshoot where a pen closes a loop.
REACHES = ((HAIRLINE, 3), (4, 7), (8, 15), (WIDEST_STROKE, 24))
# A loose piece is a stroke from this many widths and pixels long. A disc measures five widths,
# and an ellipse of three to one seven.
STROKE_WIDTHS, STROKE_PIXELS = 8, 10


def has_leaks(backend: Backend, curves: Bits, filled: Bits, area: Array) -> Array:
    """For each image, whether it is made of strokes, and long ones lie beside no inside.

    Both have shape (images, height, width), and `area` is the curves'. The result is bools on the
    backend's device. Solid masks cost one count of their outline, and nothing loads Numba.

    >>> from gpucurve.backends.cpu import CpuBackend
    >>> line = CpuBackend.pack(np.eye(30)[None])
    >>> has_leaks(CpuBackend(), line, line, np.array([30])).tolist()
    [True]
    """
    length = backend.download(_length(backend, curves, area))
    widths = backend.download(area) / np.maximum(length, 1)
    leaks, narrowest = np.zeros(len(curves), bool), 0
    for widest, reach in REACHES:
        alike = np.flatnonzero((narrowest < widths) & (widths <= widest))
        narrowest = widest
        if len(alike):
            chosen = slice(None) if len(alike) == len(curves) else backend.upload(alike)
            leaks[alike] = _are_loose(backend, curves[chosen], filled[chosen], widths[alike], reach)
    return backend.upload(leaks)


def are_strokes(backend: Backend, shapes: Bits) -> Array:
    """For each image, whether its shapes are narrow and long, and so neither solid nor specks."""
    xp, area = namespace(shapes.words), backend.area(shapes)
    length, pieces = _length(backend, shapes, area), xp.maximum(backend.euler_number(shapes, 8), 1)
    widths = area / xp.maximum(length, 1)
    are_long = length > pieces * (STROKE_WIDTHS * widths + STROKE_PIXELS)
    strokes: Array = are_long & (widths <= WIDEST_STROKE)
    return strokes


def _length(backend: Backend, shapes: Bits, area: Array) -> Array:
    """Half the outline: the pixels that are not the top left of a full 2×2 block."""
    if shapes.height == 1:
        return area
    columns = Bits(shapes.words[:, 1:] & shapes.words[:, :-1], shapes.width)
    length: Array = area - backend.area(columns & Bits(right_of(columns.words), shapes.width))
    return length


def _are_loose(backend: Backend, curves: Bits, filled: Bits, widths: Array, reach: int) -> Array:
    inside = filled ^ curves
    near = grow_square(inside, reach)
    loose = Bits(curves.words & ~near.words, curves.width)
    if not namespace(loose.words).any(loose.words):
        return np.zeros(len(curves), bool)

    def count(bits: Bits, conn: int) -> Array:
        return backend.download(backend.euler_number(bits, conn))

    length = backend.download(_length(backend, loose, backend.area(loose)))
    are_long = length > np.maximum(count(loose, 8), 1) * (STROKE_WIDTHS * widths + STROKE_PIXELS)
    # A hairline is a stroke however short it is, so there a shape with no inside is enough.
    has_bare_shape = (length > 0) & (count(filled, 8) > count(inside, 4))
    leaks: Array = are_long | (has_bare_shape & (widths < HAIRLINE))
    return leaks
