"""Polar curves: polygons with vertices at jittered angles and random radii round a centre."""

import numpy as np
from numpy.typing import NDArray

from gpucurve.curves.outline import MARGIN, Masks, grow, outline

Points = NDArray[np.intp]

MIN_VERTICES, MAX_VERTICES = 3, 25
# In angular steps. Under a quarter, even a triangle contains its centre.
JITTER = 0.24
SHORTEST_RADIUS = 0.3


def polar_insides(rng: np.random.Generator, count: int, size: int) -> Masks:
    """Star-shaped insides, less the few whose outline pinches in a sharp notch."""
    centres, vertices = _draw_stars(rng, count, size)
    insides = _rasterise(vertices, size)
    _draw_spokes(insides, centres, vertices)
    # Close the ends of notches that are too narrow for the curve to turn in.
    insides = ~grow(~grow(insides))
    return insides[_has_no_hole(insides) & _is_thin(outline(insides))]


def _draw_stars(rng: np.random.Generator, count: int, size: int) -> tuple[Points, Points]:
    """Centres (N, 1, 2) and vertices (N, MAX_VERTICES, 2); spare ones repeat the last vertex."""
    corners = rng.integers(MIN_VERTICES, MAX_VERTICES, (count, 1), endpoint=True)
    shape = (count, MAX_VERTICES)
    steps = np.arange(MAX_VERTICES) + rng.uniform(-JITTER, JITTER, shape)
    angles = 2 * np.pi * (steps / corners + rng.random((count, 1)))
    reach = (size - 1) / 2 - MARGIN
    radii = reach * rng.uniform(SHORTEST_RADIUS, 1, shape)
    offsets = np.stack([radii * np.sin(angles), radii * np.cos(angles)], axis=2)
    used = np.minimum(np.arange(MAX_VERTICES), corners - 1)
    offsets = np.take_along_axis(offsets, used[:, :, None], axis=1)
    lowest = MARGIN - offsets.min(axis=1, keepdims=True)
    highest = size - 1 - MARGIN - offsets.max(axis=1, keepdims=True)
    centres = rng.uniform(lowest, highest)
    return np.rint(centres).astype(np.intp), np.rint(centres + offsets).astype(np.intp)


def _rasterise(vertices: Points, size: int) -> Masks:
    """The pixels whose centres lie in each polygon."""
    following = np.roll(vertices, -1, axis=1)
    rows = np.arange(size)
    image, edge, row = np.nonzero((vertices[..., :1] <= rows) != (following[..., :1] <= rows))
    (y0, x0), (y1, x1) = vertices[image, edge].T, following[image, edge].T
    column = np.ceil(x0 + (row - y0) * (x1 - x0) / (y1 - y0)).astype(np.intp)
    crossings = np.zeros((len(vertices), size, size), np.uint8)
    np.add.at(crossings, (image, row, column), 1)
    polygons: Masks = (crossings.cumsum(axis=2, dtype=np.uint8) & 1).view(bool)
    return polygons


def _draw_spokes(insides: Masks, centres: Points, vertices: Points) -> None:
    """Join each vertex to the centre, so that no sharp tip breaks off as an island."""
    along = np.linspace(0, 1, insides.shape[1]).reshape(-1, 1, 1, 1)
    points = np.rint(centres + along * (vertices - centres)).astype(np.intp)
    insides[np.arange(len(insides))[:, None], points[..., 0], points[..., 1]] = True


def _windows(masks: Masks) -> tuple[Masks, Masks, Masks, Masks]:
    return masks[:, :-1, :-1], masks[:, :-1, 1:], masks[:, 1:, :-1], masks[:, 1:, 1:]


def _has_no_hole(insides: Masks) -> Masks:
    """An inside is in one piece, so it has no hole when its Euler number is 1."""
    top_left, top_right, bottom_left, bottom_right = _windows(insides)
    convex = top_left & ~(top_right | bottom_left | bottom_right)
    concave = top_right & bottom_left & ~bottom_right
    no_hole: Masks = convex.sum(axis=(1, 2)) - concave.sum(axis=(1, 2)) == 1
    return no_hole


def _is_thin(curves: Masks) -> Masks:
    """Whether each pixel has two edge neighbours. A full 2×2 block would have to stand alone."""
    on = curves.view(np.uint8)
    neighbours = on[:, :-2, 1:-1] + on[:, 2:, 1:-1] + on[:, 1:-1, :-2] + on[:, 1:-1, 2:]
    thin: Masks = ~(curves[:, 1:-1, 1:-1] & (neighbours != 2)).any(axis=(1, 2))
    return thin
