"""ReLU layers with fixed weights.

Weights are Python numbers and sums are element-wise, so the same code runs on either device
and CuPy needs no cuBLAS.
"""

from typing import NamedTuple

import numpy as np

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.denormals import is_nonzero


def as_activations(images: Array) -> Array:
    """A batch (N, H, W) as the input layer: 1.0 where it is not zero."""
    if images.ndim != 3:
        raise ValueError(f"the networks take a batch of shape (N, H, W), not {images.shape}")
    activations: Array = is_nonzero(images).astype(np.float32)
    return activations


def relu(sums: Array) -> Array:
    """Rectify in place: the callers pass sums that they have just made."""
    namespace(sums).maximum(sums, 0, out=sums)
    return sums


class Gate(NamedTuple):
    """One neuron a pixel, fed by that pixel of each input (appendix C). `NOT` and `AND` are gates.

    Call it with one float array for each weight, all of one shape. The result has that shape.

    Parameters
    ----------
    weights
        One for each input.
    bias
        Added to the weighted sum, before the ReLU.

    Examples
    --------
    >>> import numpy as np
    >>> first, second = np.array([0.0, 1.0, 1.0]), np.array([0.0, 0.0, 1.0])
    >>> AND(first, NOT(second)).tolist()
    [0.0, 1.0, 0.0]
    """

    weights: tuple[float, ...]
    bias: float

    def __call__(self, *inputs: Array) -> Array:
        terms = (weight * layer for weight, layer in zip(self.weights, inputs, strict=True))
        sums = next(terms)
        for term in terms:
            sums += term
        sums += self.bias
        return relu(sums)


NOT = Gate(weights=(-1.0,), bias=1.0)
AND = Gate(weights=(1.0, 1.0), bias=-1.0)


class Convolution(NamedTuple):
    """One neuron a pixel, fed by a window round it. Beyond the image the input is zero.

    Call it with a float array (N, H, W). The result has the same shape.

    Parameters
    ----------
    weights
        The window, as rows of numbers. It is not flipped.
    bias
        Added to the weighted sum, before the ReLU.
    origin
        The row and column of `weights` that lie on the neuron's own pixel.

    Examples
    --------
    >>> import numpy as np
    >>> with_right_neighbour = Convolution(weights=((1.0, 1.0),), bias=-1.0, origin=(0, 0))
    >>> with_right_neighbour(np.ones((1, 1, 3))).tolist()
    [[[1.0, 1.0, 0.0]]]
    """

    weights: tuple[tuple[float, ...], ...]
    bias: float
    origin: tuple[int, int]

    def __call__(self, layer: Array) -> Array:
        xp = namespace(layer)
        count, height, width = layer.shape
        rows, columns = len(self.weights), len(self.weights[0])
        top, left = self.origin
        padded = xp.zeros((count, height + rows - 1, width + columns - 1), layer.dtype)
        padded[:, top : top + height, left : left + width] = layer
        sums = xp.full(layer.shape, self.bias, layer.dtype)
        for row, weights in enumerate(self.weights):
            for column, weight in enumerate(weights):
                if weight:
                    sums += weight * padded[:, row : row + height, column : column + width]
        return relu(sums)
