"""Table 9 of Arce et al. (2022): four learners predict the Euler number from bit-quad counts.

    pip install ".[papers]"
    python benchmarks/table9.py

Hyperparameters are tuned over the paper's grids on a separate set of images, so that the ten
folds never influence them. Errors are in units of the Euler number.
"""

import argparse
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.metrics import make_scorer, mean_absolute_error, mean_squared_error
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit, cross_validate
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVR

import gpucurve
from gpucurve.discovery import train_perceptrons
from gpucurve.discovery.perceptron import with_bias

SIDES = (10, 15, 20, 25)
IMAGES_PER_SIDE = 100
FOLDS = 10
# The paper does not say how it trains the MLP and the CNN, or give the SVR's tube.
ADAM_STEPS, BATCH, PEAK_RATE = 6000, 32, 0.01
SVR_EPSILON = 0.001

MEASURES = {
    "MSE": mean_squared_error,
    "MAE": mean_absolute_error,
    "PCC": lambda truth, predicted: np.corrcoef(truth, predicted)[0, 1],
    "D": lambda truth, predicted: np.mean(np.rint(predicted) != truth),
}


class Perceptron(RegressorMixin, BaseEstimator):
    """Algorithm 1, as `gpucurve discover` runs it."""

    def __init__(self, seed=0):
        self.seed = seed

    def fit(self, features, targets):
        rng = np.random.default_rng(self.seed)
        (self.weights_,) = train_perceptrons(features[None], targets[None], rng)
        return self

    def predict(self, features):
        return with_bias(features) @ self.weights_


class Network(RegressorMixin, BaseEstimator):
    """A ReLU hidden layer and a linear output; with `filters`, after a tanh convolution."""

    def __init__(self, hidden=16, filters=0, kernel=1, seed=0):
        self.hidden, self.filters, self.kernel, self.seed = hidden, filters, kernel, seed

    def fit(self, features, targets):
        rng = np.random.default_rng(self.seed)
        inputs = features.shape[1]
        shapes = [(inputs, self.hidden), (self.hidden, 1)]
        if self.filters:
            convolved = (inputs - self.kernel + 1) * self.filters
            shapes = [(self.kernel, self.filters), (convolved, self.hidden), shapes[-1]]
        layers = [
            (rng.normal(0, np.sqrt(2 / sum(shape)), shape), np.zeros(shape[1])) for shape in shapes
        ]
        batches = rng.integers(len(targets), size=(ADAM_STEPS, BATCH))
        self.layers_ = train(layers, features[batches], targets[batches])
        return self

    def predict(self, features):
        return np.asarray(forward(self.layers_, features), float)


def forward(layers, features):
    *convolutions, (hidden, hidden_bias), (output, output_bias) = layers
    for filters, bias in convolutions:
        windows = np.lib.stride_tricks.sliding_window_view(range(features.shape[1]), len(filters))
        features = jnp.tanh(features[:, windows] @ filters + bias).reshape(len(features), -1)
    return (jax.nn.relu(features @ hidden + hidden_bias) @ output + output_bias)[:, 0]


def loss(layers, features, targets):
    return optax.squared_error(forward(layers, features), targets).mean()


@jax.jit
def train(layers, features, targets):
    adam = optax.adam(optax.cosine_decay_schedule(PEAK_RATE, ADAM_STEPS))

    def step(carried, batch):
        layers, state = carried
        updates, state = adam.update(jax.grad(loss)(layers, *batch), state)
        return (optax.apply_updates(layers, updates), state), None

    (trained, _), _ = jax.lax.scan(step, (layers, adam.init(layers)), (features, targets))
    return trained


def learners(seed):
    """Each learner with the scaler of its inputs and targets, and the paper's search grid."""
    sizes = [8, 16, 32]
    return {
        "Perceptron": (Perceptron(seed), StandardScaler, {}),
        "MLP": (Network(seed=seed), StandardScaler, {"hidden": [2, 16, 32]}),
        "1-D CNN": (
            Network(seed=seed),
            StandardScaler,
            {"filters": sizes, "kernel": [1, 2, 3, 4], "hidden": sizes},
        ),
        "SVR": (
            SVR(epsilon=SVR_EPSILON),
            MinMaxScaler,
            {"C": [2**n for n in range(5, 10)], "gamma": [2.0**n for n in range(-4, 5)]},
        ),
    }


def draw_samples(rng, conn):
    batches = [rng.random((IMAGES_PER_SIDE, side, side)) < 0.5 for side in SIDES]
    return [
        np.concatenate([count(images) for images in batches]).astype(float)
        for count in (gpucurve.bit_quads, partial(gpucurve.euler_number, conn=conn))
    ]


def evaluate(learner, scaler, grid, tuning, samples, seed):
    """The mean of each measure over the folds, and the hyperparameters that were chosen."""
    pipeline = Pipeline([("scale", scaler()), ("learn", learner)])
    search = GridSearchCV(
        TransformedTargetRegressor(pipeline, transformer=scaler()),
        {f"regressor__learn__{name}": values for name, values in grid.items()},
        scoring="neg_mean_squared_error",
        cv=ShuffleSplit(1, test_size=0.25, random_state=seed),
        error_score="raise",
    ).fit(*tuning)
    scores = cross_validate(
        search.best_estimator_,
        *samples,
        scoring={name: make_scorer(measure) for name, measure in MEASURES.items()},
        cv=KFold(FOLDS, shuffle=True, random_state=seed),
        error_score="raise",
    )
    chosen = {name.rpartition("__")[2]: value for name, value in search.best_params_.items()}
    return [scores[f"test_{name}"].mean() for name in MEASURES], chosen


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    rng = np.random.default_rng(seed)
    print(f"| Learner | conn | {' | '.join(MEASURES)} | Chosen |")
    print("|---" * (len(MEASURES) + 3) + "|")
    for conn in (4, 8):
        tuning, samples = draw_samples(rng, conn), draw_samples(rng, conn)
        for name, learner in learners(seed).items():
            means, chosen = evaluate(*learner, tuning, samples, seed)
            figures = " | ".join(f"{mean:.4f}" for mean in means)
            settings = ", ".join(f"{key} {value}" for key, value in chosen.items())
            print(f"| {name} | {conn} | {figures} | {settings} |", flush=True)


if __name__ == "__main__":
    main()
