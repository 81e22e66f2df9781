"""The holes or cavities of every label at once, at a cost that follows the runs alone.

A cavity of a label lies in the *gaps* between that label's runs within rows. All else that is not
the label reaches the outside along its row. So a cavity is a component of gaps that touches neither
a face nor any of that.
"""

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.connectivity import EARLIER_ROWS, Connectivity
from gpucurve.core.runs import Runs


def gaps_of(runs: Runs, conn: Connectivity) -> tuple[Runs, Array]:
    """The gaps, and whether each touches the outside within the slab. `conn` is the gaps' own."""
    xp, grid = namespace(runs.bounds), runs.grid
    rows = runs.starts >> grid.shifts[2]
    ends_row = xp.ones(len(runs), bool)
    ends_row[:-1] = rows[1:] != rows[:-1]
    before = xp.flatnonzero(~ends_row)
    gaps = Runs.between(grid, runs.ends[before], runs.starts[before + 1])
    leaks = xp.zeros(len(gaps), bool)
    if not len(gaps):
        return gaps, leaks

    # Each row's span, from its first run to its last.
    span_starts, span_ends = runs.starts[xp.roll(ends_row, 1)], runs.ends[ends_row]
    slack = xp.where(conn.corners_of_each(xp, grid.images)[gaps.images], 1, 0)
    z = grid.coordinates(gaps.starts)[0]
    for (slices, _), step in zip(EARLIER_ROWS, grid.steps(conn.rows), strict=False):
        for way in (-1, 1):
            start, end = gaps.starts + way * step - slack, gaps.ends + way * step + slack
            span = xp.searchsorted(span_starts, start, side="right") - 1
            is_covered = (span >= 0) & (span_ends[xp.maximum(span, 0)] >= end)
            in_slab = (z + way * slices >= 0) & (z + way * slices < grid.depth)
            leaks |= in_slab & ~is_covered
    return gaps, leaks
