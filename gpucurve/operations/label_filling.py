"""Fill every label of a map, by filling batches of crops round the labels that have holes."""

from collections.abc import Iterator
from dataclasses import replace

from gpucurve.arrays import Array, namespace
from gpucurve.backends.protocol import Backend
from gpucurve.old_runs import Runs, expand_ranges, sum_by
from gpucurve.operations.arguments import Connectivity
from gpucurve.operations.enclosing import Enclosure, connectivity_of, enclose

CROP_PIXELS_PER_BATCH = 2**24


def fill_labels(backend: Backend, labels: Array, how: Enclosure) -> tuple[Array, int]:
    """The filled map, and the connectivity that was used."""
    xp = namespace(labels)
    four = not connectivity_of(backend, backend.pack(labels[None]), how.conn).corners
    conn: Connectivity = 4 if four else 8
    how = replace(how, conn=conn)
    runs, counts = _runs_by_owner(Runs.of(labels[None]), how)
    if not len(counts):
        return labels.copy(), conn
    claims = [_claims(backend, *crops) for crops in _crops(runs, counts, how)]
    filled = _innermost(labels.size, *map(xp.concatenate, zip(*claims, strict=True)))
    filled = filled.reshape(labels.shape)
    # Several times as fast as a masked copy.
    filled *= labels == 0
    filled += labels
    return filled, conn


def _innermost(size: int, starts: Array, ends: Array, values: Array, hole_sizes: Array) -> Array:
    """The flat map of the claims. Of rivals, the smallest hole wins, then the least label."""
    xp = namespace(starts)
    by_label = xp.argsort(values, kind="stable")
    ranked = by_label[xp.argsort(hole_sizes[by_label], kind="stable")]
    rank = xp.empty(len(ranked), "int32")
    rank[ranked] = xp.arange(len(ranked))
    # Between two cuts, every pixel has the same claims.
    cuts = xp.sort(xp.concatenate([starts, ends, xp.asarray([0, size])]))
    firsts = xp.searchsorted(cuts, starts)
    claim, piece = expand_ranges(firsts, xp.searchsorted(cuts, ends) - firsts)
    winner = xp.full(len(cuts) - 1, len(ranked), "int32")
    xp.minimum.at(winner, piece, rank[claim])
    choices = xp.concatenate([values[ranked], xp.zeros(1, values.dtype)])
    flat: Array = xp.repeat(choices[winner], xp.diff(cuts))
    return flat


def _runs_by_owner(runs: Runs, how: Enclosure) -> tuple[Runs, Array]:
    """The runs that may enclose something, sorted by owner, and how many each owner has.

    An owner is a component with a hole, or a whole label if repairs may join its pieces.
    """
    xp, count = namespace(runs.rows), len(runs.rows)
    if not count:
        return runs, runs.rows
    if how.close_gaps or how.walls:
        owner, kept = xp.unique(runs.values, return_inverse=True)[1], xp.arange(count)
    else:
        owner = runs.roots(how.conn == 8)
        upper, _ = runs.joins(how.conn == 8)
        # A tree has one join fewer than runs, and each further join closes a hole.
        has_hole = sum_by(owner[upper], count) >= sum_by(owner, count)
        kept = xp.flatnonzero(has_hole[owner])
    kept = kept[xp.argsort(owner[kept], kind="stable")]
    counts = sum_by(owner[kept], count)
    return runs[kept], counts[counts > 0]


def _crops(
    runs: Runs, counts: Array, how: Enclosure
) -> Iterator[tuple[Runs, Array, Array, int, Enclosure]]:
    """Batches of equal crops with one owner each, their labels and origins in the flat map."""
    xp, (_, height, width) = namespace(counts), runs.shape
    firsts = xp.cumsum(counts) - counts
    owner = expand_ranges(firsts, counts)[0]
    left, right = xp.full(len(counts), width, "int32"), xp.zeros(len(counts), "int32")
    xp.minimum.at(left, owner, runs.starts.astype("int32"))
    xp.maximum.at(right, owner, runs.ends.astype("int32"))
    box = {"top": runs.rows[firsts], "bottom": runs.rows[firsts + counts - 1] + 1}
    box |= {"left": left.astype("int64"), "right": right.astype("int64")}

    edge = {"top": 0, "bottom": height, "left": 0, "right": width}
    walled = xp.zeros(len(counts), bool)
    for side in how.walls:
        walled |= abs(box[side] - edge[side]) <= 2 * how.close_gaps + 1
    for side in how.walls:
        box[side][walled] = edge[side]
    margin = min(how.close_gaps, height + width)
    tops, heights = _span(box["top"] - margin, box["bottom"] + margin, height)
    lefts, widths = _span(box["left"] - margin, box["right"] + margin, width)

    kinds = (heights * (width + 1) + widths) * 2 + walled
    for kind in xp.unique(kinds).tolist():
        crop_height, crop_width = divmod(kind // 2, width + 1)
        alike = xp.flatnonzero(kinds == kind)
        step = max(CROP_PIXELS_PER_BATCH // (crop_height * crop_width), 1)
        for start in range(0, len(alike), step):
            chosen = alike[start : start + step]
            crop, members = expand_ranges(firsts[chosen], counts[chosen])
            own, top, shift = runs[members], tops[chosen][crop], lefts[chosen][crop]
            shape, rows = (
                (len(chosen), crop_height, crop_width),
                crop * crop_height + own.rows - top,
            )
            yield (
                Runs(shape, rows, own.starts - shift, own.ends - shift, own.values),
                runs.values[firsts[chosen]],
                tops[chosen] * width + lefts[chosen],
                width,
                how if kind % 2 else replace(how, walls=()),
            )


def _span(start: Array, stop: Array, limit: int) -> tuple[Array, Array]:
    """Stretch each range to a power of two, inside the image, so that few sizes remain."""
    xp = namespace(start)
    sizes = 2 ** xp.arange(4, 40)
    size = xp.minimum(sizes[xp.searchsorted(sizes, stop - start)], limit)
    return xp.minimum(xp.maximum(start, 0), limit - size), size


def _claims(
    backend: Backend, crops: Runs, values: Array, origins: Array, map_width: int, how: Enclosure
) -> tuple[Array, Array, Array, Array]:
    """Each enclosed run of the crops: its start and end in the flat map, label and hole's size."""
    xp = namespace(values)
    curves = backend.pack(crops.painted(xp.ones(len(crops.rows), bool)))
    holes = Runs.of(backend.unpack(enclose(backend, curves, how).filled ^ curves))
    roots, crop = holes.roots(how.conn == 4), holes.images
    sizes = sum_by(roots, len(roots), holes.lengths)[roots]
    starts = origins[crop] + (holes.rows - crop * curves.height) * map_width + holes.starts
    return starts, starts + holes.lengths, values[crop], sizes
