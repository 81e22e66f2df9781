"""The Coloring Network: a recurrence that spreads the outside from the border (section 4.2)."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from gpucurve.core.arrays import Array, namespace
from gpucurve.networks.layers import AND, NOT, Convolution, as_activations

# By the curve's connectivity. The outside passes a corner only where the curve cannot.
UNTOUCHED = {
    4: Convolution(((-1.0, -1.0, -1.0), (-1.0, -1.0, -1.0), (-1.0, -1.0, -1.0)), 1.0, (1, 1)),
    8: Convolution(((0.0, -1.0, 0.0), (-1.0, -1.0, -1.0), (0.0, -1.0, 0.0)), 1.0, (1, 1)),
}
# Looking for the fixed point makes the host wait for a GPU, so do it seldom.
STEPS_PER_CHECK = 16


class ColoringActivations(NamedTuple):
    """The layers at one step, each float32 (N, H, W) and either 0 or 1.

    `untouched` (the paper's P) is 1 where the outside has not come within a step, and `touched`
    (Q) where it has. `background` is NOT(X), and `outside` (H) is touched background.

    Examples
    --------
    >>> import numpy as np
    >>> first = next(ColoringNetwork().activations(np.zeros((1, 3, 3))))
    >>> first.untouched[0, 1].tolist(), first.outside[0, 1].tolist()
    ([0.0, 1.0, 0.0], [1.0, 0.0, 1.0])
    """

    untouched: Array
    touched: Array
    background: Array
    outside: Array


@dataclass(frozen=True)
class ColoringNetwork:
    """The network's weights, and its layers step by step.

    Parameters
    ----------
    conn
        The curves' connectivity: 4, as in the paper, or 8.

    Examples
    --------
    >>> ColoringNetwork(conn=4).neurons(height=10, width=10)
    400
    """

    conn: int = 4

    def __post_init__(self) -> None:
        if self.conn not in UNTOUCHED:
            raise ValueError(f"conn must be 4 or 8, not {self.conn!r}")

    @property
    def untouched(self) -> Convolution:
        """The layer P. The other three are the gates NOT, NOT and AND."""
        return UNTOUCHED[self.conn]

    def neurons(self, height: int, width: int) -> int:
        """Those of the four layers together, which every step reuses (Theorem 2)."""
        return len(ColoringActivations._fields) * height * width

    def activations(self, curves: Array) -> Iterator[ColoringActivations]:
        """The layers at steps 0, 1, 2 and so on without end. Step 0 touches the border."""
        background = NOT(as_activations(curves))
        untouched = namespace(curves).zeros_like(background)
        untouched[:, 1:-1, 1:-1] = 1
        while True:
            touched = NOT(untouched)
            outside = AND(touched, background)
            yield ColoringActivations(untouched, touched, background, outside)
            untouched = self.untouched(outside)


def coloring_outside(curves: Array, conn: int = 4, steps: int | None = None) -> Array:
    """Run the Coloring Network. Returns the outside as bool (N, H, W), without the curves.

    Parameters
    ----------
    curves
        Shape (N, H, W). Non-zero is curve.
    conn
        The curves' connectivity: 4, as in the paper, or 8.
    steps
        Stop after this many steps, each of which spreads the outside by one pixel. The default runs
        until nothing changes.

    Examples
    --------
    >>> import numpy as np
    >>> blank = np.zeros((1, 5, 5))
    >>> [int(coloring_outside(blank, steps=steps).sum()) for steps in (0, 1, None)]
    [16, 24, 25]
    """
    if steps is not None and steps < 0:
        raise ValueError(f"steps must not be negative, but is {steps}")
    states = (layers.outside for layers in ColoringNetwork(conn).activations(curves))
    outside = next(states)
    _, height, width = curves.shape
    # Past the fixed point a step changes nothing, so stopping there is exact for any `steps`.
    limit = height * width if steps is None else min(steps, height * width)
    for step, following in enumerate(islice(states, limit), start=1):
        if step % STEPS_PER_CHECK == 0 and bool((following == outside).all()):
            break
        outside = following
    return outside > 0
