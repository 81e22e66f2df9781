"""Fill every label of a map as if it were alone. Where claims meet, the innermost wins."""

import numpy as np

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.backend import Backend
from gpucurve.core.components import Components
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.errors import OptionError
from gpucurve.core.label_planes import Planes, fill_holes, grown, holes_of, moved, union, without
from gpucurve.core.label_runs import plain_labels
from gpucurve.core.runs import Runs
from gpucurve.operations.fill.enclosing import Enclosure, connectivity_of, wall_margins


def fill_labels(
    backend: Backend, labels: Array, how: Enclosure, depth: int | None = None
) -> tuple[Array, Connectivity]:
    """`segment_labels` of (slices, height, width): the filled maps, and the connectivity used.

    With `how.ndim` 3, each `depth` slices are a volume, or by default all.
    """
    if how.method != "fill" or how.even_odd:
        raise OptionError("{per_label} needs {method} fill, and cannot go with {even_odd}")
    if how.conn == "auto" and how.ndim == 2:
        conn = connectivity_of(backend, backend.pack(labels), how)
    else:
        conn = how.fixed_conn
    planes = Planes.of(backend, labels, how.ndim, depth)
    if not len(planes.runs):
        return namespace(labels).zeros(labels.shape, labels.dtype), conn

    plane_conn = conn.of_images(planes.image)
    strokes = _with_walls(planes.runs, how)
    inside = _inside(backend, strokes, plane_conn, how.close_gaps)
    if how.walls:
        top, _, left, _ = wall_margins(how.walls)
        inside = moved(inside, planes.runs.grid, -top, -left)
    holes = planes.placed(Components.of_runs(backend, inside, plane_conn.background))
    filled, sizes = plain_labels(labels).copy(order="C"), holes.sizes()
    limit = labels.size if how.max_hole is None else min(how.max_hole, labels.size)
    fill_holes(filled, holes, sizes <= limit, sizes)
    return filled, conn


def _inside(backend: Backend, strokes: Runs, conn: Connectivity, close_gaps: int) -> Runs:
    """The steps of `enclosing.enclose`, on runs."""
    if not close_gaps:
        return holes_of(backend, strokes, conn)
    cores = holes_of(backend, grown(strokes, close_gaps), conn)
    repaired = union(strokes.grid, strokes.bounds, grown(cores, close_gaps).bounds)
    filled = union(strokes.grid, repaired.bounds, holes_of(backend, repaired, conn).bounds)
    return without(filled, strokes)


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
