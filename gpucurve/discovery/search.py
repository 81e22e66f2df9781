"""Learn a formula's weights from random samples, round them, and verify them on fresh ones."""

from typing import NamedTuple

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.discovery.patterns import PADDINGS, count_patterns, pattern_names
from gpucurve.discovery.perceptron import train_perceptrons, with_bias
from gpucurve.discovery.text import formula_text
from gpucurve.operations.arguments import AnyConn, Conn, require_choice, require_count
from gpucurve.operations.objects.euler import euler_number
from gpucurve.operations.objects.measure import measure
from gpucurve.operations.volumes.euler import volume_euler_number

AXES = {4: 2, 8: 2, 6: 3, 26: 3}
TRAINING_SIDE = 4
TRAINING_IMAGES = 400
TRAINING_VOLUMES = 4000
# Larger than the training samples, and of every density. The first axis counts them.
FRESH_SHAPES = {2: (1000, 24, 32), 3: (200, 8, 9, 10)}


class Discovery(NamedTuple):
    """One weight for each of `patterns`, the bias last, and how their formula fared.

    `weights` is the mean over the runs, with shape (17,), or (257,) for volumes. `formula` spells
    out `rounded`, which gave a wrong Euler number on `wrong` of `checked` fresh samples.

    Examples
    --------
    >>> found = discover(conn=26)
    >>> found.weights.shape, found.patterns[-1]
    ((257,), 'bias')
    """

    patterns: tuple[str, ...]
    weights: Array
    rounded: Array
    formula: str
    checked: int
    wrong: int


def discover(
    conn: AnyConn = 8, formula: str = "top-left", runs: int = 100, seed: int = 0
) -> Discovery:
    """Learn a formula for the Euler number from random samples. Returns a `Discovery`.

    Parameters
    ----------
    conn
        4 or 8 learns the weights of bit-quads (2×2 pixels), and 6 or 26 of bit-octos (2×2×2).
    formula
        "gray", "top-left", "top-right", "bottom-left" or "bottom-right". It only chooses which
        sides of the samples are padded. Volumes have that corner in the first slice.
    runs
        How many perceptrons to train and average. Bit-octos ignore it, as they are fitted once by
        least squares.
    seed
        For the samples and the first weights.

    Examples
    --------
    >>> found = discover(conn=6)
    >>> found.checked, found.wrong
    (200, 0)
    """
    require_choice("conn", conn, tuple(AXES))
    require_choice("formula", formula, tuple(PADDINGS))
    require_count("runs", runs, least=1)
    require_count("seed", seed, least=0)

    axes, rng = AXES[conn], np.random.default_rng(seed)
    weights = _train(conn, formula, runs, rng) if conn in (4, 8) else _fit(conn, formula, rng)
    # With all sides padded, the 4 or 8 windows that hold a pixel share its weight.
    denominator = 2**axes if formula == "gray" else 1
    numerators = np.rint(_without_offset(weights, axes, formula) * denominator).astype(int)
    rounded = numerators / denominator
    patterns = (*pattern_names(axes), "bias")
    text = formula_text(patterns, numerators.tolist(), denominator)
    return Discovery(patterns, weights, rounded, text, *_verify(rounded, conn, rng))


def _train(conn: Conn, formula: str, runs: int, rng: np.random.Generator) -> Array:
    images = rng.random((runs * TRAINING_IMAGES, TRAINING_SIDE, TRAINING_SIDE)) < 0.5
    features = count_patterns(images, formula).reshape(runs, TRAINING_IMAGES, -1)
    targets = euler_number(images, conn=conn, formula="gray").reshape(runs, -1)
    mean: Array = train_perceptrons(features, targets, rng).mean(axis=0)
    return mean


def _fit(conn: AnyConn, formula: str, rng: np.random.Generator) -> Array:
    volumes = rng.random((TRAINING_VOLUMES, *[TRAINING_SIDE] * 3)) < 0.5
    features = with_bias(count_patterns(volumes, formula))
    # The empty pattern stays at zero, for the reason given in `_without_offset`.
    weights, *_ = np.linalg.lstsq(features[:, 1:], _true_euler_numbers(volumes, conn))
    return np.append(0, weights)


def _without_offset(weights: Array, axes: int, formula: str) -> Array:
    """The weights that predict the same in training and give the empty pattern nothing.

    All training samples have equally many windows, so the bias can trade against an offset in
    every weight. Only a formula with no such offset holds at other sizes.
    """
    windows = count_patterns(np.zeros((1, *[TRAINING_SIDE] * axes), bool), formula).sum()
    offset = weights[0]
    return np.append(weights[:-1] - offset, weights[-1] + windows * offset)


def _verify(weights: Array, conn: AnyConn, rng: np.random.Generator) -> tuple[int, int]:
    """How many fresh samples were checked, and how many of them the weights get wrong."""
    shape = FRESH_SHAPES[AXES[conn]]
    densities = np.linspace(0.05, 0.95, shape[0]).reshape(-1, *[1] * AXES[conn])
    samples = rng.random(shape) < densities
    predicted = with_bias(count_patterns(samples)) @ weights
    return len(samples), int((predicted != _true_euler_numbers(samples, conn)).sum())


def _true_euler_numbers(samples: Array, conn: AnyConn) -> Array:
    """Images have their objects and holes counted by union-find, with no bit-quad involved."""
    if conn in (6, 26):
        return np.array([volume_euler_number(volume, conn=conn) for volume in samples])
    # Each object is a hole in the framed complement, whose connectivity is the other one.
    complement = ~np.pad(samples, [(0, 0), (1, 1), (1, 1)])
    objects = measure(complement, conn=4 if conn == 8 else 8).holes
    euler: Array = objects - measure(samples, conn=conn).holes
    return euler
