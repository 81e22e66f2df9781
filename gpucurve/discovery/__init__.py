"""Learning Euler-number formulas from random images (Arce et al., 2022) and volumes."""

from gpucurve.discovery.patterns import PADDINGS, count_patterns
from gpucurve.discovery.perceptron import train_perceptrons
from gpucurve.discovery.search import Discovery, discover

__all__ = ["PADDINGS", "Discovery", "count_patterns", "discover", "train_perceptrons"]
