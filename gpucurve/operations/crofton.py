"""Perimeter and surface by Crofton's formula, from how often lines cross the boundary.

Lines run in the directions of `components.DIRECTIONS`. Each direction stands for all that are
nearer to it than to any other, once the spacing has stretched the grid (Legland, Kiêu and Devaux,
2007).
"""

import math
from functools import lru_cache

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.components import DIRECTIONS

# Round each direction on the sphere. This many give its share to seven digits.
BEARINGS = 4096
# The unit vector along each axis of a skewed grid, or None for a square one.
Axes = tuple[tuple[float, ...], ...] | None


def voxel_volume(spacing: tuple[float, ...], axes: Axes = None) -> float:
    return math.prod(spacing) * (abs(float(np.linalg.det(axes))) if axes else 1)


def boundary_size(crossings: Array, spacing: tuple[float, ...], axes: Axes = None) -> Array:
    """The perimeter from crossings of shape (..., 4), or the surface from (..., 13).

    `spacing` is a pixel's (height, width) or a voxel's (depth, height, width), and gives the unit.

    >>> round(float(boundary_size(np.array([2, 2, 2, 2]), (1.0, 1.0))), 3)
    2.682
    """
    # Term by term, so that every device rounds alike.
    first, *others = crofton_weights(spacing, axes)
    total: Array = crossings[..., 0] * first
    for direction, weight in enumerate(others, 1):
        total += crossings[..., direction] * weight
    return total


@lru_cache(maxsize=64)
def crofton_weights(spacing: tuple[float, ...], axes: Axes = None) -> tuple[float, ...]:
    """What one crossing in each direction adds to the perimeter or the surface."""
    ndim = len(spacing)
    steps = np.array(DIRECTIONS[: 4 if ndim == 2 else 13])[:, -ndim:] * spacing
    if axes:
        steps = steps @ np.array(axes)
    lengths = np.sqrt((steps**2).sum(axis=1))
    if ndim == 2:
        shares, factor = _shares_of_circle(steps), math.pi / 2
    else:
        shares, factor = _shares_of_sphere(steps / lengths[:, None]), 2
    # Parallel lines through all pixels lie a pixel's size over their step apart.
    return tuple((factor * shares * voxel_volume(spacing, axes) / lengths).tolist())


def _shares_of_circle(steps: Array) -> Array:
    angles = np.arctan2(steps[:, 0], steps[:, 1])
    apart = (angles[:, None] - angles) % np.pi + np.diag([np.inf] * len(angles))
    shares: Array = (apart.min(axis=0) + apart.min(axis=1)) / (2 * np.pi)
    return shares


def _shares_of_sphere(units: Array) -> Array:
    """The area of each direction's Voronoi cell, summed in thin wedges about the direction."""
    bearings = np.linspace(0, 2 * np.pi, BEARINGS, endpoint=False)[:, None]
    shares = []
    for index, pole in enumerate(units):
        rivals = np.delete(units, index, axis=0)
        rivals = np.concatenate([rivals, -rivals])
        east = np.cross(pole, rivals[0])
        east /= np.linalg.norm(east)
        towards = np.cos(bearings) * (rivals @ east)
        towards += np.sin(bearings) * (rivals @ np.cross(pole, east))
        # The angle from the pole at which the first rival becomes as near.
        reach = np.arctan2(1 - rivals @ pole, towards).min(axis=1)
        shares.append(np.mean(1 - np.cos(reach)))
    return np.array(shares)
