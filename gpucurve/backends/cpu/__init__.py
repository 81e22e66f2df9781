"""The primitives on the CPU. Each module is the twin of a file in kernels/.

The papers' three are NumPy on 64-bit words. The rest are Numba loops, imported on first use.
"""

from dataclasses import dataclass
from types import ModuleType

import numpy as np

from gpucurve.backends.cpu import bit_quads, coloring, ray
from gpucurve.core.arrays import Array
from gpucurve.core.backend import Joined
from gpucurve.core.bits import Bits, pack, unpack
from gpucurve.core.compiling import numba_is_loaded, numba_works
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.errors import RunError
from gpucurve.core.runs import Grid, Runs

# About a tenth of the time that loading Numba takes, in words advanced by one step.
TRIAL_WORD_STEPS = 2**24


@dataclass(frozen=True)
class CpuBackend:
    """Without `use_numba`, as for a small job, fill tries the recurrence before it loads Numba."""

    use_numba: bool = True

    name = "cpu"
    pack = staticmethod(pack)
    unpack = staticmethod(unpack)
    first_fault = staticmethod(ray.first_fault)
    has_fault = staticmethod(ray.has_fault)
    ray = staticmethod(ray.ray)

    def upload(self, array: Array) -> Array:
        return array

    def download(self, array: Array) -> Array:
        return array

    def sum_products(self, images: Bits | Array) -> Array:
        return bit_quads.sum_products(_packed(images))

    def euler_number(self, images: Bits | Array, conn: int) -> Array:
        euler: Array = self._counts.euler_number(_packed(images), conn)
        return euler

    def area(self, bits: Bits) -> Array:
        areas: Array = self._counts.area(bits)
        return areas

    @property
    def _counts(self) -> ModuleType:
        """NumPy needs several passes, but no loading or compiling."""
        if not (self.use_numba and numba_is_loaded()):
            return bit_quads
        from gpucurve.backends.cpu import bit_counts

        return bit_counts

    def color(self, background: Bits, conn: Connectivity, steps: int) -> Bits:
        return coloring.color(background, conn, steps)[0]

    def fill(self, curves: Bits, conn: Connectivity) -> Bits:
        if not (self.use_numba or numba_is_loaded()):
            # Small arrays cost as much in calls as a few thousand words do.
            steps = TRIAL_WORD_STEPS // max(curves.words.size, 2**13)
            outside, settled = coloring.color(~curves, conn.background, steps)
            if settled:
                return ~outside
        if not numba_works():
            return ~self.color(~curves, conn.background, curves.height * curves.width)
        import gpucurve.backends.cpu.fill as loops

        return loops.fill(curves, conn)

    def count_holes(self, curves: Bits, conn: Connectivity) -> Array:
        _require_numba()
        import gpucurve.backends.cpu.fill as loops

        return loops.count_holes(curves, conn)

    def levels_of(self, values: Array, cuts: Array) -> Array:
        _require_numba()
        import gpucurve.backends.cpu.euler_curve as loops

        return loops.levels_of(values, cuts)

    def sum_levels(self, levels: Array, count: int, conn: Connectivity) -> Array:
        _require_numba()
        import gpucurve.backends.cpu.euler_curve as loops

        return loops.sum_levels(levels, count, conn)

    def count_pairs(self, levels: Array, count: int, steps: Array) -> Array:
        import gpucurve.backends.cpu.euler_curve as loops

        return loops.count_pairs(levels, count, steps)

    def spread(self, slots: Array, pixels: Array, keys: Array) -> None:
        import gpucurve.backends.cpu.spread as loops

        loops.spread(slots, pixels, keys)

    def list_runs(self, bits: Bits, grid: Grid, wait: bool) -> Runs:
        _require_numba()
        import gpucurve.backends.cpu.components as loops

        return loops.list_runs(bits, grid)

    def list_labels(self, maps: Array, grid: Grid) -> tuple[Runs, Array]:
        _require_numba()
        import gpucurve.backends.cpu.labels as loops

        return loops.list_labels(maps, grid)

    def find_gaps(self, runs: Runs, conn: Connectivity) -> Array:
        import gpucurve.backends.cpu.labels as loops

        return loops.find_gaps(runs, conn)

    def join_runs(self, runs: Runs, conn: Connectivity, keys: Array | None) -> Joined:
        _require_numba()
        import gpucurve.backends.cpu.components as loops

        return loops.join_runs(runs, conn, keys)

    def join_pairs(self, nodes: int, first: Array, second: Array) -> Array:
        _require_numba()
        import gpucurve.backends.cpu.components as loops

        parent = np.arange(nodes, dtype=np.uint32)
        loops.join_pairs(first.astype(np.int64), second.astype(np.int64), parent)
        return parent.astype(np.int64)

    def tally(
        self, name: str, runs: Runs, owners: Array, totals: Array, *extra: Array | int
    ) -> None:
        import gpucurve.backends.cpu.tallies as loops

        getattr(loops, name)(runs.bounds, owners, runs.grid.layout, totals, *extra)

    def largest(self, sizes: Array, firsts: Array, count: int) -> Array:
        import gpucurve.backends.cpu.components as loops

        chosen = np.empty(len(sizes), bool)
        loops.largest(sizes, firsts, count, chosen)
        return chosen

    def paint_bits(self, runs: Runs, owners: Array, chosen: Array) -> Bits:
        import gpucurve.backends.cpu.components as loops

        return loops.paint_bits(runs, owners, chosen)

    def paint_values(self, runs: Runs, owners: Array, values: Array) -> Array:
        _require_numba()
        import gpucurve.backends.cpu.components as loops

        return loops.paint_values(runs, owners, values)

    def claim(self, runs: Runs, owners: Array, ranks: Array, values: Array, pixels: Array) -> Array:
        import gpucurve.backends.cpu.labels as loops

        return loops.claim(runs, owners, ranks, values, pixels)


def _packed(images: Bits | Array) -> Bits:
    return images if isinstance(images, Bits) else pack(images)


def _require_numba() -> None:
    if not numba_works():
        raise RunError(
            "finding objects and holes on the CPU needs Numba, which cannot be imported; "
            "reinstall it with `pip install --force-reinstall numba`"
        )
