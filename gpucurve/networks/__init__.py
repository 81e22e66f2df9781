"""The Ray Network and the Coloring Network (Villalobos et al., 2020) as ReLU layers.

They take NumPy or CuPy arrays of shape (N, H, W), and compute where the array lives.
"""

from gpucurve.networks.coloring import ColoringActivations, ColoringNetwork, coloring_outside
from gpucurve.networks.layers import AND, NOT, Convolution, Gate
from gpucurve.networks.ray import RayActivations, RayNetwork, ray_inside

__all__ = [
    "AND",
    "NOT",
    "ColoringActivations",
    "ColoringNetwork",
    "Convolution",
    "Gate",
    "RayActivations",
    "RayNetwork",
    "coloring_outside",
    "ray_inside",
]
