"""scikit-image's skeletons, on the host, but with no object left without one."""

from collections.abc import Iterator

import numpy as np

from gpucurve.backends.cpu import CpuBackend
from gpucurve.core.arrays import Array
from gpucurve.core.bits import unpack
from gpucurve.core.components import Components
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.runs import Grid, Runs
from gpucurve.operations.scores.pairs import painted, run_before

# A call to thin a box costs about as much as this many more pixels in it.
PIXELS_A_CALL = 5_000


def skeleton_pixels(runs: Runs, ndim: int) -> Array:
    """The positions of every mask's skeleton."""
    # Thinning joins pixels at their corners, and thins each such object as if it were alone.
    objects = Components.of_runs(CpuBackend(), runs, Connectivity(ndim, True))
    owners, found = objects.joined.owners, [np.zeros(0, np.int64)]
    for some in _grouped(runs, _boxes_to_thin(objects)[owners]):
        mask, corner = _painted(some, ndim)
        found.append(corner + _positions(some, _thinned(mask)))
    if ndim == 2:
        return np.concatenate(found)

    # Only the thinning of volumes erases objects.
    is_lost = np.ones(len(objects), bool)
    is_lost[owners[run_before(runs, np.concatenate(found))]] = False
    lost = np.flatnonzero(is_lost[owners])
    for some in _grouped(runs[lost], owners[lost]):
        mask, corner = _painted(some, ndim)
        found.append(corner + _positions(some, _thinned_finely(mask)))
    return np.concatenate(found)


def _boxes_to_thin(objects: Components) -> Array:
    """A number for each object: its mask's, or its own where the mask's box is mostly empty."""
    images, masks = objects.images(), objects.runs.grid.images
    low, high = objects.boxes()
    apart = np.bincount(images, (high - low).prod(axis=1) + PIXELS_A_CALL, masks)
    low, high = objects.grouped(images, masks).boxes()
    is_scattered = (high - low).prod(axis=1) > apart
    return np.where(is_scattered[images], masks + np.arange(len(objects)), images)


def _grouped(runs: Runs, numbers: Array) -> Iterator[Runs]:
    order = np.argsort(numbers, kind="stable")
    for some in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
        if len(some):
            yield runs[some]


def _painted(runs: Runs, ndim: int) -> tuple[Array, Array]:
    """One mask's runs as bools in their box with a margin, and the position of its corner."""
    places, lengths = np.stack(runs.grid.coordinates(runs.starts)), runs.ends - runs.starts
    margin = np.array([ndim - 2, 1, 1])
    corner = places.min(axis=1) - margin
    z, y, x = places - corner[:, None]
    box = Grid(1, *(np.array([z.max() + 1, y.max() + 1, (x + lengths).max()]) + margin).tolist())
    starts = box.position(0, z, y, x)
    mask = unpack(painted(CpuBackend(), Runs.between(box, starts, starts + lengths)))
    return mask.reshape(box[-ndim:]), runs.grid.position(runs.images[0], *corner)


def _positions(runs: Runs, places: tuple[Array, ...]) -> Array:
    return runs.grid.position(0, places[0] if len(places) == 3 else 0, *places[-2:])


def _thinned(mask: Array) -> tuple[Array, ...]:
    """The coordinates of the skeleton."""
    from skimage.morphology import skeletonize

    skeleton = skeletonize(mask)  # type: ignore[no-untyped-call]
    # `unravel_index` and `nonzero` take several times as long.
    places = [np.flatnonzero(skeleton)]
    for side in mask.shape[:0:-1]:
        before = places[0] // side
        places[:1] = before, places[0] - before * side
    return tuple(places)


def _thinned_finely(mask: Array) -> tuple[Array, ...]:
    """For an object that thinning erases, as in 3-D it does a bar of even width.

    With its voxels' faces, edges and corners as voxels too, every width is odd. Should that be
    erased as well, the voxel nearest to its middle is left.
    """
    from scipy.ndimage import maximum_filter  # type: ignore[import-untyped]

    voxels = np.argwhere(mask)
    numbers = np.zeros([2 * side for side in mask.shape], np.min_scalar_type(len(voxels)))
    numbers[tuple(2 * voxels.T)] = np.arange(1, len(voxels) + 1)
    numbers = maximum_filter(numbers, 3)
    kept = np.unique(numbers[_thinned(numbers > 0)]) - 1
    if not len(kept):
        kept = np.linalg.norm(voxels - voxels.mean(axis=0), axis=1).argmin(keepdims=True)
    return tuple(voxels[kept].T)
