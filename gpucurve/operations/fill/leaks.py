"""Signs that an image is not the closed outlines that its user takes it for.

They are asked of every image, so they are counts over packed words, and load no Numba.
"""

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.backend import Backend
from gpucurve.core.bits import Bits, right_of
from gpucurve.operations.morphology import grow_square

# Lines cover at most this share of a drawing. Membranes between cells cover a quarter.
MOST_INK = 1 / 3
# Wider shapes are solid. A brush of 12 pixels measures 8.5 to 12, by its slant.
WIDEST_STROKE = 13
# For strokes under each width, how far from an inside they still belong to its outline. This
# passes over junctions, and the overshoot where a pen closes a loop.
REACHES = ((2, 3), (4, 7), (8, 15), (WIDEST_STROKE, 24))
# A piece is a stroke from this many widths and pixels long. A disc measures five widths, and an
# ellipse of three to one seven.
STROKE_WIDTHS, STROKE_PIXELS = 8, 10
# A hairline is one already if it could go round a pixel, but for a gap.
HAIRLINE, HAIRLINE_PIXELS = 1.25, 7


def has_leaks(backend: Backend, curves: Bits, filled: Bits, area: Array) -> Array:
    """For each image, whether it is made of strokes, and some that lie beside no inside are open.

    A stroke that runs off the edge is open only if it is the image's one outline. `area` is the
    curves', or 0 for an image that is known to be sound. The result is on the backend's device.

    >>> import numpy as np
    >>> from gpucurve.backends.cpu import CpuBackend
    >>> line = CpuBackend.pack(np.eye(30)[None])
    >>> has_leaks(CpuBackend(), line, line, np.array([30])).tolist()
    [True]
    """
    xp = namespace(area)
    leaks: Array = xp.zeros(len(curves), bool)
    drawn = xp.flatnonzero((area > 0) & (area <= MOST_INK * curves.height * curves.width))
    if not len(drawn):
        return leaks
    widths, narrowest = area[drawn] / _length(backend, _some(curves, drawn), area[drawn]), 0
    for widest, reach in REACHES:
        alike = xp.flatnonzero((narrowest < widths) & (widths <= widest))
        narrowest, chosen = widest, drawn[alike]
        if len(chosen):
            images = _some(curves, chosen), _some(filled, chosen)
            leaks[chosen] = _are_open(backend, *images, widths[alike], reach)
    return leaks


def has_only_dark_lines(backend: Backend, curves: Bits, area: Array) -> Array:
    """Whether each image is white, but for narrow, long lines. `area` is the white's."""
    xp, pixels = namespace(area), curves.height * curves.width
    doubtful: Array = (area < pixels) & (pixels - area < MOST_INK * pixels)
    if doubtful.any():
        which = xp.flatnonzero(doubtful)
        lines, ink = ~curves[which], pixels - area[which]
        length = _length(backend, lines, ink)
        widths, pieces = ink / length, xp.maximum(backend.euler_number(lines, 8), 1)
        are_long = length > pieces * (STROKE_WIDTHS * widths + STROKE_PIXELS)
        doubtful[which] = are_long & (widths <= WIDEST_STROKE)
    return doubtful


def are_thin(backend: Backend, shapes: Bits, width: int = 5) -> Array:
    """Whether each image is made of strokes that are on average narrower than `width`."""
    area = backend.area(shapes)
    thin: Array = area < width * _length(backend, shapes, area)
    return thin


def _some(bits: Bits, images: Array) -> Bits:
    return bits if len(images) == len(bits) else bits[images]


def _length(backend: Backend, shapes: Bits, area: Array) -> Array:
    """Half the outline: the pixels that are not the top left of a full 2×2 block."""
    if shapes.height == 1:
        return area
    blocks = shapes.words[:, 1:] & shapes.words[:, :-1]
    blocks &= right_of(blocks)
    length: Array = area - backend.area(Bits(blocks, shapes.width))
    return length


def _are_open(backend: Backend, curves: Bits, filled: Bits, widths: Array, reach: int) -> Array:
    """A sound stroke is held at both ends: by the frame, or by an outline that has an inside."""
    xp, inside = namespace(widths), filled ^ curves
    loose = Bits(curves.words & ~grow_square(inside, reach).words, curves.width)
    has_loose: Array = xp.any(loose.words, axis=(1, 2))
    if not has_loose.any():
        return has_loose
    length, pieces = _length(backend, loose, backend.area(loose)), backend.euler_number(loose, 8)
    least = xp.where(widths < HAIRLINE, HAIRLINE_PIXELS, STROKE_WIDTHS * widths + STROKE_PIXELS)
    are_long: Array = length >= xp.maximum(pieces, 1) * least
    if not are_long.any():
        return are_long

    frame = (~(curves[:1] ^ curves[:1])).on_border()
    holders = (curves ^ loose) | frame
    # A piece adds 1 to the Euler number, less 1 for each place where it is held.
    added = backend.euler_number(holders | loose, 8) - backend.euler_number(holders, 8)
    free_ends = pieces + added
    is_cut = (pieces == 1) & (free_ends == 0) & (backend.area(inside) == 0)
    are_open: Array = are_long & ((free_ends > 0) | is_cut)
    return are_open
