"""Streams of distinct curves from one of the families."""

from collections.abc import Callable, Iterator
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from gpucurve.curves.digs import digs_insides
from gpucurve.curves.maze import maze_insides
from gpucurve.curves.outline import Masks, outline
from gpucurve.curves.polar import polar_insides
from gpucurve.curves.spiral import spiral_insides
from gpucurve.operations.arguments import require_choice, require_count

# A family draws `count` insides of a size, and returns those that have a Jordan outline.
Family = Callable[[np.random.Generator, int, int], Masks]

FAMILIES: dict[str, Family] = {
    "polar": polar_insides,
    "spiral": spiral_insides,
    "digs": digs_insides,
    "maze": maze_insides,
}
KINDS = tuple(FAMILIES)
MIN_SIZE = 16
# Batches depend on the size alone, so a longer stream starts with the same curves.
BATCH_PIXELS = 1 << 18
# A family counts as used up after this many draws in a row give nothing new.
PATIENCE = 2000


class Curves(NamedTuple):
    """`curves` and what they enclose, as bool (count, size, size). `inside` excludes the curve.

    Examples
    --------
    >>> curves, inside = generate("polar", 2, 32)
    >>> bool(inside.any()), bool((curves & inside).any())
    (True, False)
    """

    curves: Masks
    inside: Masks


def iter_curves(kind: str, size: int, seed: int = 0) -> Iterator[tuple[Masks, Masks]]:
    """Yield `(curve, inside)` pairs of bool (size, size), with no curve twice.

    Each curve is one digital Jordan curve that stays off the border. The stream never stops
    quietly: it raises ValueError when a small size has no new curve left.

    Parameters
    ----------
    kind
        "polar", "spiral", "digs" or "maze", as `KINDS` lists them.
    size
        Each image's height and width in pixels, at least `MIN_SIZE`, which is 16.
    seed
        The same seed gives the same curves.

    Examples
    --------
    >>> curve, inside = next(iter_curves("digs", 32))
    >>> curve.shape
    (32, 32)
    """
    require_choice("kind", kind, KINDS)
    require_count("size", size, least=MIN_SIZE)
    require_count("seed", seed, least=0)
    return _distinct_curves(kind, int(size), np.random.default_rng(seed))


def generate(kind: str, count: int, size: int, seed: int = 0) -> Curves:
    """Draw distinct digital Jordan curves, with their insides: the first of `iter_curves`.

    Parameters
    ----------
    kind
        "polar", "spiral", "digs" or "maze", as `KINDS` lists them.
    count
        How many. A larger count starts with the same curves.
    size
        Each image's height and width in pixels, at least `MIN_SIZE`, which is 16.
    seed
        The same seed gives the same curves.

    Returns
    -------
    Named fields `curves` and `inside`, both bool (count, size, size).

    Examples
    --------
    >>> generate("spiral", 3, 42).curves.shape
    (3, 42, 42)
    """
    require_count("count", count, least=0)
    stream = iter_curves(kind, size, seed)
    curves, inside = (np.empty((count, size, size), bool) for _ in range(2))
    for index in range(count):
        curves[index], inside[index] = next(stream)
    return Curves(curves, inside)


def _distinct_curves(
    kind: str, size: int, rng: np.random.Generator
) -> Iterator[tuple[Masks, Masks]]:
    batch = max(1, BATCH_PIXELS // size**2)
    seen: set[bytes] = set()
    fruitless_draws = 0
    while fruitless_draws < PATIENCE:
        insides = FAMILIES[kind](rng, batch, size)
        fruitless_draws += batch
        for curve, inside in zip(outline(insides), insides, strict=True):
            digest = blake2b(np.packbits(curve).tobytes(), digest_size=16).digest()
            if digest not in seen:
                seen.add(digest)
                fruitless_draws = 0
                yield curve, inside
    raise ValueError(
        f"found only {len(seen)} distinct {kind} curves of size {size}; "
        "ask for fewer, or for a larger size"
    )
