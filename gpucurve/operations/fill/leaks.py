"""Whether an outline leaks: a long stroke lies beside no inside, and ends in the open."""

import numpy as np

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.backend import Backend
from gpucurve.core.bits import Bits, right_of
from gpucurve.operations.fill.open_ends import open_ends
from gpucurve.operations.morphology import grow_square

# Wider shapes are solid. A brush of 12 pixels measures 8.5 to 12, by its slant.
WIDEST_STROKE = 13
HAIRLINE = 1.25
# For strokes under each width, how far from an inside they still belong to its outline. This
# passes over junctions, and the overshoot where a pen closes a loop.
REACHES = ((2, 3), (4, 7), (8, 15), (WIDEST_STROKE, 24))
# A loose piece is a stroke from this many widths and pixels long. A disc measures five widths,
# and an ellipse of three to one seven.
STROKE_WIDTHS, STROKE_PIXELS = 8, 10
# A hairline round one pixel, but for a gap.
LEAST_OUTLINE = 7
# Ends are sought in bands of about this size, which bounds the memory. They share this many rows.
BAND_PIXELS, BAND_OVERLAP = 2**18, 64


def has_leaks(backend: Backend, curves: Bits, filled: Bits, area: Array) -> Array:
    """For each image, whether it is made of strokes, and one that lies beside no inside is open.

    A stroke that runs off the edge is open only if it is the image's one outline.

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

    length = backend.download(_length(backend, loose, backend.area(loose)))
    pieces = np.maximum(backend.download(backend.euler_number(loose, 8)), 1)
    leaks: Array = length > pieces * (STROKE_WIDTHS * widths + STROKE_PIXELS)
    meets_edge_twice = backend.euler_number(curves.on_border(), 8) == 2
    is_cut = backend.download(meets_edge_twice & (backend.area(inside) == 0))
    # Among hairlines, a short stroke or one among specks is still told by its ends.
    doubtful = np.flatnonzero(np.where(leaks, ~is_cut, (length > 0) & (widths < HAIRLINE)))
    are_tiny_outlines = ~leaks & (length >= pieces * LEAST_OUTLINE)
    for image in doubtful.tolist():
        which, dots = slice(image, image + 1), bool(are_tiny_outlines[image])
        leaks[image] = _has_loose_end(backend, curves[which], loose[which], reach, dots)
    return leaks


def _has_loose_end(backend: Backend, curves: Bits, loose: Bits, reach: int, dots: bool) -> bool:
    """Of one image. Only loose strokes are thinned, with enough round them to add no loose end."""
    strokes = curves & grow_square(loose, reach)
    rows = max(BAND_PIXELS // curves.width - BAND_OVERLAP, BAND_OVERLAP)
    for top in range(0, max(curves.height - BAND_OVERLAP, 1), rows):
        band, is_loose = (
            backend.unpack(Bits(each.words[:, top : top + rows + BAND_OVERLAP], each.width))
            for each in (strokes, loose)
        )
        ends = open_ends(band, dots)
        if (is_loose[ends[:3]] & ~ends.is_on_edge).any():
            return True
    return False
