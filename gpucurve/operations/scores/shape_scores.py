"""clDice and HD95, on the host, each within the box that holds both masks of a pair."""

import math
from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.runs import Runs
from gpucurve.operations.scores.sides import Sides

# The module and the package that each score needs.
_LIBRARIES = {"cldice": ("skimage", "scikit-image"), "hd95": ("scipy", "SciPy")}


def require_libraries(scores: tuple[str, ...]) -> None:
    """Raise ImportError for a score whose library is not installed. Nothing is imported."""
    for score, (module, package) in _LIBRARIES.items():
        if score in scores and find_spec(module) is None:
            raise ImportError(
                f"{score} needs {package}; install it with `pip install 'gpucurve[scores]'`"
            )


def cldice(predicted: Array, truth: Array) -> float:
    """The harmonic mean of the share of each mask's skeleton that lies in the other mask."""
    if not (predicted & truth).any():
        return 0.0 if predicted.any() or truth.any() else 1.0
    precision, sensitivity = _covered_share(predicted, truth), _covered_share(truth, predicted)
    if precision + sensitivity == 0:
        return 0.0
    return 2 * precision * sensitivity / (precision + sensitivity)


def hd95(predicted: Array, truth: Array, spacing: tuple[float, ...] | None) -> float:
    """The larger of the two 95th percentiles of the distances from one boundary to the other.

    Both masks have a margin of background.
    """
    from scipy.spatial import KDTree  # type: ignore[import-untyped]

    edges = [_boundary(predicted), _boundary(truth)]
    pixels = [np.flatnonzero(edge) for edge in edges]
    if not (len(pixels[0]) and len(pixels[1])):
        return math.nan if len(pixels[0]) or len(pixels[1]) else 0.0
    points = [np.column_stack(np.unravel_index(each, truth.shape)) for each in pixels]
    points = [each * np.array(spacing or 1.0) for each in points]
    percentiles = []
    for own, other in ((0, 1), (1, 0)):
        # In a good prediction, most of the boundary lies on the other and needs no search.
        distances, apart = np.zeros(len(pixels[own])), ~edges[other].take(pixels[own])
        tree = KDTree(points[other], balanced_tree=False, compact_nodes=False)
        distances[apart] = tree.query(points[own][apart])[0]
        percentiles.append(np.percentile(distances, 95))
    return float(max(percentiles))


def cropped_pairs(sides: Sides) -> Iterator[tuple[Array, Array]]:
    """Each pair as NumPy bools, in its box with a margin of one pixel."""
    grid, ndim = sides.grid, sides.conn.ndim
    on_host = [Runs(grid, sides.backend.download(runs.bounds)) for runs in sides.runs]
    firsts = [np.searchsorted(runs.images, np.arange(grid.images + 1)) for runs in on_host]
    for pair in range(grid.images):
        ours, theirs = (
            runs.bounds[first[pair] : first[pair + 1]]
            for runs, first in zip(on_host, firsts, strict=True)
        )
        # For each axis, the coordinate of each run's start and end.
        places = np.stack(grid.coordinates(np.concatenate([ours, theirs]).ravel())[-ndim:])
        if places.size:
            places -= places.min(axis=1, keepdims=True) - 1
        shape = tuple(places.max(axis=1, initial=0) + 2)
        cuts = np.ravel_multi_index(tuple(places), shape)
        yield _painted(cuts[: ours.size], shape), _painted(cuts[ours.size :], shape)


def _painted(cuts: Array, shape: tuple[int, ...]) -> Array:
    """Starting with background, the value changes at each of these flat indices."""
    lengths = np.diff(cuts, prepend=0, append=math.prod(shape))
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(shape)


def _covered_share(mask: Array, other: Array) -> float:
    from skimage.morphology import skeletonize

    skeleton = skeletonize(mask).astype(bool, copy=False)  # type: ignore[no-untyped-call]
    # Thinning in 3-D erases some shapes of even width, such as a cube of 2×2×2.
    if not skeleton.any():
        skeleton = mask
    return float(other[skeleton].mean())


def _boundary(mask: Array) -> Array:
    """The mask without its erosion by a cross. The margin keeps rows apart in the flat array."""
    flat = mask.reshape(-1)
    inner = flat.copy()
    for step in mask.strides:
        inner[step:] &= flat[:-step]
        inner[:-step] &= flat[step:]
    inner ^= flat
    return inner
