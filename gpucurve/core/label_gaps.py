"""The holes or cavities of every label at once, at a cost that follows the runs alone.

A hole of a label lies in the *gaps* between that label's runs within rows. Any other pixel that is
not the label reaches the outside along its row, and a gap that touches one *leaks*. So a hole is a
component of gaps that neither leaks nor reaches a face.
"""

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.backend import LEAKING_GAP, Backend
from gpucurve.core.components import Components
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.runs import Runs


def gaps_of(backend: Backend, runs: Runs, conn: Connectivity) -> tuple[Runs, Array]:
    """The gaps, and whether each leaks within the slab. `conn` is the gaps' own."""
    kinds = backend.find_gaps(runs, conn)
    before = namespace(kinds).flatnonzero(kinds)
    between = Runs(runs.grid, runs.bounds.reshape(-1)[1:-1].reshape(-1, 2))
    return between[before], kinds.take(before) == LEAKING_GAP


def joined_gaps(backend: Backend, runs: Runs, conn: Connectivity) -> tuple[Components, Array]:
    """The components of the gaps, and whether each is a hole. `conn` is that of the runs."""
    gaps, leaks = gaps_of(backend, runs, conn.background)
    parts, xp = Components.of_runs(backend, gaps, conn.background), namespace(leaks)
    # Gaps that do not leak write to a spare entry, which spares a GPU the wait to leave them out.
    is_hole = xp.ones(len(parts) + 1, bool)
    is_hole[xp.where(leaks, parts.joined.owners, len(parts))] = False
    return parts, is_hole[:-1] if conn.ndim == 2 else is_hole[:-1] & ~parts.touches_border()
