"""Objects as polygons, holes included."""

from collections import defaultdict
from numbers import Real
from typing import Any

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.backend import Backend
from gpucurve.core.bits import Bits
from gpucurve.core.components import Components
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.errors import OptionError
from gpucurve.core.table import Table
from gpucurve.operations.arguments import Conn, Images, as_batch, checked_conn, require_count
from gpucurve.operations.polygons.rings import Rings, require_libraries


def outlines(images: Images, conn: Conn = 8, *, min_size: int = 0, simplify: float = 0) -> Table:
    """Trace each object of `objects` along the edges of its pixels. The results are on the host.

    Parameters
    ----------
    images, conn, min_size
        As for `objects`.
    simplify
        Drop vertices, moving no edge by more than this many pixels. It needs shapely.

    Returns
    -------
    For each object, its `image`, `object` and `area`, and its `polygons` as the coordinates of a
    valid MultiPolygon: a list of polygons, each a list of a rim and its holes, each a closed array
    of (x, y). Only pixels that meet at a corner make several polygons.

    >>> outlines([[0, 1, 1]]).polygons[0][0][0].tolist()
    [[1, 0], [3, 0], [3, 1], [1, 1], [1, 0]]
    """
    with as_batch(images) as batch:
        return _table(batch.backend, batch.packed(), conn, min_size, simplify)


def outlines_labels(
    labels: Images, conn: Conn = 8, *, min_size: int = 0, simplify: float = 0
) -> Table:
    """`outlines` for the `labels` of `objects_labels`, with `conn`, `min_size` and `simplify`.

    >>> outlines_labels([[7, 7, 3]]).label.tolist()
    [7, 3]
    """
    with as_batch(labels) as batch:
        return _table(batch.backend, batch.label_maps(), conn, min_size, simplify)


def _table(
    backend: Backend, source: Bits | Array, conn: int, min_size: int, simplify: float
) -> Table:
    require_count("min_size", min_size, 0)
    require_distance(simplify)
    objects = find_objects(backend, source, checked_conn(conn, 2), min_size)
    columns = {"image": objects.images(), "object": objects.numbers()}
    if not isinstance(source, Bits):
        columns["label"] = objects.labels()
    on_host = Table(columns | {"area": objects.sizes()}).map(backend.download)
    rings = simplified(valid_rings(objects), simplify)
    return on_host._replace(polygons=rings.polygons(len(objects)))


def require_distance(simplify: float) -> None:
    if not isinstance(simplify, Real) or not 0 <= simplify < np.inf:
        raise OptionError("{simplify} must be a distance in pixels, not {value!r}", value=simplify)
    if simplify:
        require_libraries("simplifying", "shapely")


def find_objects(backend: Backend, source: Bits | Array, conn: int, min_size: int) -> Components:
    objects = Components.of(backend, source, Connectivity.of(conn))
    return objects.only(objects.at_least(min_size)) if min_size > 1 else objects


def valid_rings(objects: Components) -> Rings:
    """A valid polygon may not narrow to a point, so each 4-connected part is one of its own."""
    owners = objects.joined.owners
    parts = Components.of_runs(objects.backend, objects.runs, Connectivity.of(4), owners)
    # The parts are numbered anew, in the order of their objects.
    numbers = objects.backend.download(owners[parts.joined.heads]).argsort(kind="stable").argsort()
    return _trace(objects, numbers[objects.backend.download(parts.joined.owners)])[0]


def single_rings(objects: Components, simplify: float) -> Rings:
    """One ring for each object. A level cut of no width leads to each hole and back."""
    rings, anchors = _trace(objects, objects.backend.download(objects.joined.owners))
    if simplify:
        kept = _needed_vertices(rings, simplify)
        rings, anchors = rings.keeping(kept), np.cumsum(kept)[anchors] - 1
    vertices, starts, holes = rings.vertices, rings.starts, np.flatnonzero(rings.is_hole)
    below, edges = vertices[anchors], vertices[anchors + 1] - vertices[anchors]
    climbs = vertices[starts[holes], 1] - below[:, 1]
    shares = np.clip(climbs / np.where(edges[:, 1], edges[:, 1], np.inf), 0, 1)
    feet = (below + shares[:, None] * edges).round(2)

    cuts_from, parents = defaultdict(list), np.searchsorted(starts, anchors, "right") - 1
    for cut in np.lexsort((shares, anchors)):
        cuts_from[parents[cut]].append((anchors[cut] + 1, feet[cut : cut + 1], holes[cut]))
    joined = []
    for rim in np.flatnonzero(~rings.is_hole):
        # A stack of rings and of vertices. Holes may hang from one another by the thousand.
        pending: list[Any] = [rim]
        pieces = []
        while pending:
            step = pending.pop()
            if step.ndim:
                pieces.append(step)
                continue
            steps, start = [], starts[step]
            for stop, foot, hole in cuts_from.get(step, ()):
                steps += [vertices[start:stop], foot, hole, foot]
                start = stop
            pending += reversed([*steps, vertices[start : starts[step + 1]]])
        joined.append([[np.concatenate(pieces)[:-1]]])
    return Rings.of(joined)


def _trace(objects: Components, parts: Array) -> tuple[Rings, Array]:
    from gpucurve.operations.polygons.tracing import trace

    download = objects.backend.download
    # NumPy sorts numbers of 16 bits in linear time.
    order = parts.astype(np.min_scalar_type(parts.max(initial=0))).argsort(kind="stable")
    starts, ends = download(objects.runs.bounds).take(order, axis=0).T
    _, rows, left = objects.runs.grid.coordinates(starts)
    rings, anchors = trace(rows, left, left + ends - starts, parts[order])
    return rings._replace(owners=download(objects.joined.owners)[order[rings.owners]]), anchors


def simplified(rings: Rings, distance: float) -> Rings:
    return rings.keeping(_needed_vertices(rings, distance)) if distance else rings


def _needed_vertices(rings: Rings, distance: float) -> Array:
    """Bools: those that keep every edge within `distance`, and every object's topology."""
    import shapely

    kept, ring_of = np.zeros(len(rings.vertices), bool), rings.ring_of_vertices()
    if not len(kept):
        return kept
    # As lines, since GEOS may drop a ring's first vertex and so exceed the distance. Each vertex
    # carries its index as its height.
    numbered = np.column_stack([rings.vertices, np.arange(len(kept))])
    lines = shapely.linestrings(numbered, indices=ring_of)
    simpler = shapely.simplify(shapely.multilinestrings(lines, indices=rings.owners), distance)
    kept[shapely.get_coordinates(simpler, include_z=True)[:, 2].astype(np.int64)] = True
    # A ring that would lose half of its area stays whole, as the rest might hold no pixel.
    kept |= (rings.keeping(kept).areas() / rings.areas() <= 0.5)[ring_of]
    is_spoilt = _are_valid(rings) & ~_are_valid(rings.keeping(kept))
    kept |= is_spoilt[rings.owners][ring_of]
    return kept


def _are_valid(rings: Rings) -> Any:
    import shapely

    closed = shapely.linearrings(rings.vertices, indices=rings.ring_of_vertices())
    polygons = shapely.polygons(closed, indices=np.cumsum(~rings.is_hole) - 1)
    return shapely.is_valid(shapely.multipolygons(polygons, indices=rings.owners[~rings.is_hole]))
