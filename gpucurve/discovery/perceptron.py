"""Algorithm 1: a linear perceptron trained by RMSprop, one sample a step."""

import numpy as np
from numpy.typing import NDArray

from gpucurve.core.arrays import Array

EPOCHS = 250
LEARNING_RATE = 0.001
# The paper gives neither; these are the defaults of Keras.
DECAY = 0.9
EPSILON = 1e-7


def with_bias(features: Array) -> NDArray[np.float64]:
    """Append the constant input that the last weight multiplies."""
    return np.concatenate([features, np.ones((*features.shape[:-1], 1))], axis=-1)


def train_perceptrons(
    features: Array, targets: Array, rng: np.random.Generator, epochs: int = EPOCHS
) -> NDArray[np.float64]:
    """Train independent runs side by side, each on its own samples, to lower the squared error.

    Parameters
    ----------
    features
        Shape (runs, samples, inputs).
    targets
        Shape (runs, samples).
    rng
        Draws the first weights.
    epochs
        How many times each run passes over its samples.

    Returns
    -------
    The weights, as (runs, inputs + 1), with the bias last.

    Examples
    --------
    >>> x = np.tile([-1.0, 0.0, 1.0], (1, 10))
    >>> train_perceptrons(x[..., None], 2 * x + 1, np.random.default_rng(0)).round(1).tolist()
    [[2.0, 1.0]]
    """
    runs, _, inputs = features.shape
    # Runs lie along the last axis, so each step is a few operations on contiguous rows.
    samples = np.ascontiguousarray(with_bias(features).transpose(1, 2, 0))
    answers = np.ascontiguousarray(targets.T, dtype=float)
    weights = np.zeros((inputs + 1, runs))
    weights[:-1] = rng.normal(0, np.sqrt(2 / (inputs + 1)), (inputs, runs))  # Xavier normal
    mean_square = np.zeros_like(weights)
    for _ in range(epochs):
        for sample, answer in zip(samples, answers, strict=True):
            gradient = 2 * (np.einsum("ir,ir->r", weights, sample) - answer) * sample
            mean_square *= DECAY
            mean_square += (1 - DECAY) * gradient**2
            weights -= LEARNING_RATE * gradient / (np.sqrt(mean_square) + EPSILON)
    return weights.T
