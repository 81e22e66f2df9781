"""The Ray Network: three layers that find the parity of a ray's crossings (section 3.2)."""

from dataclasses import dataclass
from types import ModuleType
from typing import NamedTuple

import numpy as np

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.denormals import is_nonzero
from gpucurve.networks.layers import Convolution, as_activations, relu

# Layer 1 fires where a pixel and the one below it are both on (equation 6).
EDGES = Convolution(weights=((1.0,), (1.0,)), bias=-1.0, origin=(0, 0))
# Three hinges round each even number 2u add up to -1 at 2u and to 0 at every other whole number
# (equations 11, 12 and 15).
HINGE_OFFSETS = (0.5, 0.0, -0.5)
HINGE_WEIGHTS = (-2.0, 4.0, -2.0)
OUTPUT_BIAS = 1.0

# `ray_inside` holds this many neurons of layer 2 at once.
PIECE_NEURONS = 1 << 20


class RayActivations(NamedTuple):
    """Each layer's output, as floats.

    `edges` (N, H, W) is 1 where a pixel and the one below it are both curve. `hinges` is
    (channels, N, H, W). `output` (N, H, W) is 1 where an odd number of edges lie to the right.

    Examples
    --------
    >>> import numpy as np
    >>> ring = np.ones((1, 3, 3), bool)
    >>> ring[0, 1, 1] = False
    >>> layers = RayNetwork(bound=2).activations(ring)
    >>> layers.hinges.shape, float(layers.output[0, 1, 1])
    ((6, 1, 3, 3), 1.0)
    """

    edges: Array
    hinges: Array
    output: Array


@dataclass(frozen=True)
class RayNetwork:
    """The network's weights, and its layers for a batch.

    Parameters
    ----------
    bound
        The most edges that a ray may meet: the paper's C. `for_curves` finds it for a batch.

    Examples
    --------
    >>> RayNetwork(bound=2).hinge_biases().tolist()
    [0.5, 0.0, -0.5, -1.5, -2.0, -2.5]
    """

    bound: int

    edges = EDGES
    output_bias = OUTPUT_BIAS

    def __post_init__(self) -> None:
        if self.bound < 0:
            raise ValueError(f"bound must not be negative, but is {self.bound}")

    @classmethod
    def for_curves(cls, curves: Array) -> "RayNetwork":
        """The smallest network that is exact on this batch."""
        return cls(_largest(_along_rays(EDGES(as_activations(curves)))))

    @property
    def channels(self) -> int:
        return len(HINGE_OFFSETS) * (self.bound // 2 + 1)

    def hinge_biases(self, xp: ModuleType = np) -> Array:
        """Layer 2's bias for each channel. Its weights are 1 on the whole ray."""
        evens = xp.arange(0, self.bound + 1, 2)
        biases: Array = (xp.asarray(HINGE_OFFSETS) - evens[:, None]).ravel()
        return biases

    def output_weights(self, xp: ModuleType = np) -> Array:
        """Layer 3's weight for each channel of layer 2."""
        weights: Array = xp.tile(xp.asarray(HINGE_WEIGHTS), self.bound // 2 + 1)
        return weights

    def neurons(self, height: int, width: int) -> int:
        """Those of the three layers together (Theorem 1)."""
        return (1 + self.channels + 1) * height * width

    def activations(self, curves: Array) -> RayActivations:
        """Run the network whole. `output` is 1 inside and 0 outside, and arbitrary on the curve."""
        xp = namespace(curves)
        edges = self.edges(as_activations(curves))
        sums = _along_rays(edges)
        if (needed := _largest(sums)) > self.bound:
            raise ValueError(f"a ray meets {needed} edges, more than the bound of {self.bound}")
        hinges, output = _parity_layers(
            sums.ravel(), self.hinge_biases(xp), self.output_weights(xp)
        )
        return RayActivations(
            edges, hinges.reshape(self.channels, *sums.shape), output.reshape(sums.shape)
        )


def ray_inside(curves: Array) -> Array:
    """Run the Ray Network. Returns the inside as bool (N, H, W), without the curves.

    Parameters
    ----------
    curves
        Shape (N, H, W). Non-zero is curve. Each image must be made of digital Jordan curves. That
        is not checked here, as it is by `gpucurve.segment`.

    Examples
    --------
    >>> import numpy as np
    >>> ring = np.ones((1, 3, 3), bool)
    >>> ring[0, 1, 1] = False
    >>> np.argwhere(ray_inside(ring)).tolist()
    [[0, 1, 1]]
    """
    xp = namespace(curves)
    sums = _along_rays(EDGES(as_activations(curves))).ravel()
    network = RayNetwork(_largest(sums))
    biases, weights = network.hinge_biases(xp), network.output_weights(xp)
    odd = xp.empty(sums.size, bool)
    step = max(1, PIECE_NEURONS // network.channels)
    for start in range(0, sums.size, step):
        piece = slice(start, start + step)
        odd[piece] = _parity_layers(sums[piece], biases, weights)[1] > 0
    inside: Array = odd.reshape(curves.shape) & ~is_nonzero(curves)
    return inside


def _along_rays(edges: Array) -> Array:
    """Layer 2's weighted input: a kernel of ones over all that lies right of the pixel.

    From here on the network is in float64. Hinges are multiples of a half and layer 3's partial
    sums are of the order of C², which float32 would round once C is in the thousands.
    """
    so_far = edges.cumsum(axis=2, dtype=np.float64)
    sums: Array = so_far[:, :, -1:] - so_far
    return sums


def _largest(sums: Array) -> int:
    return int(sums.max()) if sums.size else 0


def _parity_layers(sums: Array, biases: Array, weights: Array) -> tuple[Array, Array]:
    """Layers 2 and 3 for a flat run of pixels (equations 8 and 9)."""
    hinges = relu(sums + biases[:, None])
    return hinges, relu((weights[:, None] * hinges).sum(axis=0) + OUTPUT_BIAS)
