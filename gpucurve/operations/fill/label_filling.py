"""Fill every label of a map as if it were alone. Where claims meet, the innermost wins."""

import numpy as np

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.backend import Backend
from gpucurve.core.components import Components
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.label_planes import Planes, fill_holes, holes_of, moved, union, without
from gpucurve.core.label_runs import plain_labels
from gpucurve.core.runs import Grid, Runs
from gpucurve.operations.fill.enclosing import Enclosure, bridges_of, connectivity_of, wall_margins
from gpucurve.operations.fill.gaps import Bridges
from gpucurve.operations.fill.thinning import NEIGHBOURS


def fill_labels(
    backend: Backend, labels: Array, how: Enclosure, depth: int | None = None
) -> tuple[Array, Connectivity]:
    """`segment_labels` of (slices, height, width): the filled maps, and the connectivity used.

    With `how.ndim` 3, each `depth` slices are a volume, or by default all.
    """
    if how.conn == "auto" and how.ndim == 2:
        conn = connectivity_of(backend, backend.pack(labels), how)
    else:
        conn = how.fixed_conn
    planes = Planes.of(backend, labels, how.ndim, depth)
    if not len(planes.runs):
        return namespace(labels).zeros(labels.shape, labels.dtype), conn

    plane_conn = conn.of_images(planes.image)
    strokes = _with_walls(planes.runs, how)
    found = bridges_of(backend, plain_labels(labels), how) if how.close_gaps else ()
    if bridges := [_in_planes(each, planes, strokes.grid, how) for each in found]:
        positions = namespace(labels).concatenate(bridges)
        inside = _repaired_holes(backend, strokes, positions, plane_conn)
    else:
        inside = holes_of(backend, strokes, plane_conn)
    if how.walls:
        top, _, left, _ = wall_margins(how.walls)
        inside = moved(inside, planes.runs.grid, -top, -left)
    holes = planes.placed(Components.of_runs(backend, inside, plane_conn.background))
    filled, sizes = plain_labels(labels).copy(order="C"), holes.sizes()
    limit = labels.size if how.max_hole is None else min(how.max_hole, labels.size)
    fill_holes(filled, holes, sizes <= limit, sizes)
    return filled, conn


def _in_planes(bridges: Bridges, planes: Planes, grid: Grid, how: Enclosure) -> Array:
    """The position of each pixel in its own label's plane. `grid` has room for the walls."""
    xp, (top, _, left, _) = namespace(planes.image), wall_margins(how.walls)
    keys, wanted = (
        xp.searchsorted(planes.label, each.label) * planes.grid.images + each.image
        for each in (planes, bridges)
    )
    plane = xp.searchsorted(keys, wanted)
    return grid.position(plane, 0, bridges.row + top, bridges.column + left)


def _repaired_holes(backend: Backend, strokes: Runs, bridges: Array, conn: Connectivity) -> Runs:
    """As `enclose` does it: the holes, with those pixels of `bridges` that lie beside one."""
    xp, grid = namespace(bridges), strokes.grid
    bounds = xp.stack([bridges, bridges + 1], axis=1)
    holes = holes_of(backend, union(grid, strokes.bounds, bounds), conn)
    if not len(holes):
        return holes
    edges, is_beside = holes.bounds.ravel(), xp.zeros(len(bridges), bool)
    for step in NEIGHBOURS:
        # Within a run, an odd number of edges have been passed.
        is_beside |= xp.searchsorted(edges, bridges + grid.position(0, 0, *step), "right") % 2 == 1
    closed = union(grid, strokes.bounds, bounds[is_beside], holes.bounds)
    return without(union(grid, closed.bounds, holes_of(backend, closed, conn).bounds), strokes)


def _with_walls(runs: Runs, how: Enclosure) -> Runs:
    """In a grid with room for the walls. Only the planes that come near one get them."""
    if not how.walls:
        return runs
    xp, (top, bottom, left, right) = namespace(runs.bounds), wall_margins(how.walls)
    height, width = runs.grid.height + top + bottom, runs.grid.width + left + right
    grid = runs.grid._replace(height=height, width=width)
    runs = moved(runs, grid, top, left)

    _, y, x = grid.coordinates(runs.starts)
    end, rows = x + runs.ends - runs.starts, np.arange(height)
    # For each side: every run's distance from it, and its rows, first column and end.
    sides = {
        "top": (y, rows[:1], 0, width),
        "bottom": (height - 1 - y, rows[-1:], 0, width),
        "left": (x, rows, 0, 1),
        "right": (width - end, rows, width - 1, width),
    }
    is_near, walls = xp.zeros(len(runs), bool), []
    for distance, own_rows, *columns in (sides[side] for side in how.walls):
        is_near |= distance <= 2 * min(int(how.close_gaps), height + width) + 1
        walls.append(grid.position(0, 0, own_rows[:, None], np.array(columns)))
    origins = xp.unique(runs.images[is_near]) << grid.shifts[0]
    copies = origins[:, None, None] + xp.asarray(np.concatenate(walls))
    return union(grid, runs.bounds, copies.reshape(-1, 2))
