"""The primitives on 64-bit words in NumPy. Each module is the twin of a file in kernels/."""

import numpy as np

from gpucurve.arrays import Array
from gpucurve.backends.cpu import bit_quads, coloring, ray
from gpucurve.bits import Bits, last_word_mask, pack, unpack
from gpucurve.compiling import numba_works
from gpucurve.runs import Runs

# About a tenth of the time that loading Numba takes, in words advanced by one step.
BRIEF_WORD_STEPS = 2**24


class CpuBackend:
    """With `brief`, as for a small job, fill tries the recurrence before it loads Numba."""

    name = "cpu"
    pack = staticmethod(pack)
    unpack = staticmethod(unpack)
    area = staticmethod(bit_quads.area)
    first_fault = staticmethod(ray.first_fault)
    is_jordan = staticmethod(ray.is_jordan)
    ray = staticmethod(ray.ray)

    def __init__(self, brief: bool = False) -> None:
        self.brief = brief

    def upload(self, array: Array) -> Array:
        return array

    def download(self, array: Array) -> Array:
        return array

    def sum_products(self, images: Bits | Array) -> Array:
        return bit_quads.sum_products(_packed(images))

    def euler_number(self, images: Bits | Array, conn: int) -> Array:
        return bit_quads.euler_number(_packed(images), conn)

    def color(self, background: Bits, diagonal: Array, steps: int) -> Bits:
        return coloring.color(background, diagonal, steps)[0]

    def fill(self, curves: Bits, diagonal: Array, max_hole: int | None = None) -> Bits:
        filled = self._fill_without_numba(curves, diagonal)
        if filled is None:
            filled = Bits(np.empty_like(curves.words), curves.width)
            _union_find(curves, diagonal, max_hole, filled.words)
        elif max_hole is not None:
            runs, roots = _components(filled ^ curves, diagonal)
            small = np.bincount(roots, runs.lengths)[roots] <= max_hole
            filled = curves | pack(runs.painted(small))
        return filled

    def count_holes(self, curves: Bits, diagonal: Array) -> Array:
        filled = self._fill_without_numba(curves, diagonal)
        if filled is None:
            return _union_find(curves, diagonal, None, curves.words[:0])
        runs, roots = _components(filled ^ curves, diagonal)
        return np.bincount(runs.images[roots == np.arange(len(roots))], minlength=len(curves))

    def _fill_without_numba(self, curves: Bits, diagonal: Array) -> Bits | None:
        if self.brief:
            # Small arrays cost as much in calls as a few thousand words do.
            steps = BRIEF_WORD_STEPS // max(curves.words.size, 2**13)
            outside, settled = coloring.color(~curves, diagonal, steps)
            if settled:
                return ~outside
            self.brief = False
        if numba_works():
            return None
        return ~self.color(~curves, diagonal, curves.height * curves.width)


def _packed(images: Bits | Array) -> Bits:
    return images if isinstance(images, Bits) else pack(images)


def _components(holes: Bits, diagonal: Array) -> tuple[Runs, Array]:
    runs = Runs.of(unpack(holes))
    return runs, runs.roots(diagonal[runs.images])


def _union_find(curves: Bits, diagonal: Array, max_hole: int | None, filled: Array) -> Array:
    from gpucurve.backends.cpu import components

    limit = components.NO_LIMIT if max_hole is None else max_hole
    return components.fill(curves.words, last_word_mask(curves.width), diagonal, limit, filled)
