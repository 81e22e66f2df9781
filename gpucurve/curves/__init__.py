"""Seeded digital Jordan curves whose inside is known from their construction."""

from gpucurve.curves.stream import KINDS, MIN_SIZE, Curves, generate, iter_curves

__all__ = ["KINDS", "MIN_SIZE", "Curves", "generate", "iter_curves"]
