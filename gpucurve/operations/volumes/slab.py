"""One slab's objects and background.

The device finds them and reduces each to a few numbers. The host takes those in one download.
"""

from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from gpucurve.backends.choice import host_backend
from gpucurve.core.arrays import Array, namespace
from gpucurve.core.backend import Backend, Joined
from gpucurve.core.bits import Bits, left_of, right_of
from gpucurve.core.components import DIRECTIONS, NO_PIXEL, Components
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.label_gaps import gaps_of
from gpucurve.core.label_planes import Planes
from gpucurve.core.runs import Runs
from gpucurve.operations.volumes.euler import euler_of_volumes
from gpucurve.operations.volumes.frontier import Extents, runs_in_slice

# A mask, or labels of shape (slices, height, width).
Slab: TypeAlias = Bits | Array

# A run's outline costs the CPU about as much as that of four words.
WORDS_PER_RUN = 4


class Surveyed(NamedTuple):
    """On the host. In the components, each of `labels` has a volume of its own."""

    slab: Slab
    void: Bits | None
    labels: Array
    # For each label: its Euler number, and its crossings in each direction.
    outlines: Array
    objects: tuple[Components, Extents]
    background: tuple[Components, Extents]

    def outlines_of_first_slice(self) -> Array:
        parts = self.objects[0]
        first = Components.of_runs(
            host_backend, parts.runs[runs_in_slice(parts.runs, 0)], parts.conn
        )
        return _outlines(first, self.slab[:1])[: len(self.labels)]


def survey(
    backend: Backend, slab: Slab, void: Bits | None, conn: Connectivity, label: float
) -> Surveyed:
    """A mask counts as `label`."""
    if isinstance(slab, Bits):
        objects = Components.of(backend, slab, conn)
        rest = Components.of(backend, ~slab, conn.background)
        found = {"slab": slab.words}
    else:
        planes = Planes.of(backend, slab, 3, None)
        objects = Components.of_runs(backend, planes.runs, conn)
        gaps, leaks = gaps_of(backend, planes.runs, conn.background)
        rest = Components.of_runs(backend, gaps, conn.background)
        found = {"slab": slab, "labels": planes.label, "leaks": leaks}
    found |= {"outlines": _outlines(objects, slab), "voxels": objects.sizes()}
    if void is not None:
        found["void"] = void.words
    own, others, arrays = _download(backend, _arrays_of(objects), _arrays_of(rest), found)

    slab = replace(slab, words=arrays["slab"]) if isinstance(slab, Bits) else arrays["slab"]
    void = None if void is None else replace(void, words=arrays["void"])
    labels = arrays.get("labels", np.array([label]))
    objects, extents = _on_host(objects, own, labels)
    rest, rest_extents = _on_host(rest, others, labels)
    extents.voxels[:] = arrays["voxels"]
    if "leaks" in arrays:
        rest_extents.leaks[rest.joined.owners[arrays["leaks"]]] = True
    if void is not None:
        extents.meets_void[:] = _overlap(objects, void.grown(len(void), bool(conn.corners)))
        rest_extents.meets_void[:] = _overlap(rest, void)
    outlines = arrays["outlines"][: len(labels)]
    return Surveyed(slab, void, labels, outlines, (objects, extents), (rest, rest_extents))


def _arrays_of(parts: Components) -> dict[str, Array]:
    low, high = (corner.astype(np.int32) for corner in parts.boxes())
    return {"bounds": parts.runs.bounds, "low": low, "high": high, **parts.joined._asdict()}


def _download(backend: Backend, *groups: dict[str, Array]) -> list[dict[str, Array]]:
    """All the arrays, for one wait."""
    arrays = [array for group in groups for array in group.values()]
    xp = namespace(arrays[0])
    if xp is np:
        return list(groups)
    # The widest first, so that each begins at a multiple of its own size.
    arrays.sort(key=lambda array: -array.itemsize)
    joined = backend.download(xp.concatenate([array.ravel().view("u1") for array in arrays]))
    pieces = np.split(joined, np.cumsum([array.nbytes for array in arrays[:-1]]))
    on_host = {
        id(array): piece.view(array.dtype).reshape(array.shape)
        for array, piece in zip(arrays, pieces, strict=True)
    }
    return [{name: on_host[id(array)] for name, array in group.items()} for group in groups]


def _on_host(
    parts: Components, arrays: dict[str, Array], labels: Array
) -> tuple[Components, Extents]:
    joined = Joined(*(arrays[name] for name in Joined._fields))
    parts = Components(host_backend, parts.conn, Runs(parts.runs.grid, arrays["bounds"]), joined)
    owned = np.repeat(labels, parts.counts()[: len(labels)])
    voxels, flags = np.zeros(len(parts), np.int64), np.zeros((2, len(parts)), bool)
    return parts, Extents(owned, voxels, arrays["low"], arrays["high"], *flags)


def _overlap(parts: Components, mask: Bits) -> Array:
    """Whether each component, in whichever label's volume, has a voxel in the mask."""
    grid = parts.runs.grid._replace(images=1)
    runs = Runs(grid, parts.runs.bounds & ((1 << grid.shifts[0]) - 1))
    overlaps: Array = replace(parts, runs=runs).last_pixels(mask) != NO_PIXEL
    return overlaps


def _outlines(objects: Components, slab: Slab) -> Array:
    """For each volume: its Euler number, and its crossings in each direction."""
    on_cpu = objects.backend.name == "cpu"
    if on_cpu and isinstance(slab, Bits) and len(objects.runs) * WORDS_PER_RUN > slab.words.size:
        return _outlines_of_words(slab, objects.conn)
    euler, crossings = objects.grouped(objects.images(), objects.runs.grid.images).outlines()
    outlines: Array = namespace(euler).concatenate([euler[:, None], crossings], axis=1)
    return outlines


def _outlines_of_words(slab: Bits, conn: Connectivity) -> Array:
    """The same for one mask. Lines cross twice for each voxel that has no neighbour that way."""
    words, area = slab.words, host_backend.area
    moved = {0: words, 1: left_of(words), -1: right_of(words)}
    later = {0: slice(None), 1: slice(1, None), -1: slice(-1)}
    voxels = area(slab).sum()
    outlines = [euler_of_volumes(host_backend, slab, int(conn.number), len(slab))[0]]
    for z, y, x in DIRECTIONS:
        pairs = words[later[z], later[y]] & moved[x][later[-z], later[-y]]
        joined = area(replace(slab, words=pairs)).sum() if pairs.size else 0
        outlines.append(2 * (voxels - joined))
    return np.array([outlines])
