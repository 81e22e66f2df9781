"""What functions.py times: one function of ours, and its peers, on one input."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import gpucurve

Work = Callable[[Any], Any]


def are_same(ours: Any, theirs: Any) -> bool:
    theirs = np.asarray(theirs)
    if theirs.dtype == float:
        return np.shape(ours) == theirs.shape and np.allclose(ours, theirs, 1e-9)
    return np.array_equal(ours, theirs)


class Case(NamedTuple):
    name: str
    # Makes the input, and only if the case is chosen.
    make: Callable[[], Any]
    # None where this checkout lacks the function.
    ours: Work | None
    peers: dict[str, Work]
    # Takes our result and a peer's. It is not timed.
    agree: Callable[[Any, Any], bool] = are_same
    # Times are divided by this.
    images: int = 1


def our(name: str, **options: Any) -> Work | None:
    function = getattr(gpucurve, name, None)
    if function is None or not options.keys() <= inspect.signature(function).parameters.keys():
        return None
    return lambda data: function(data, **options)


def each(function: Work) -> Work:
    """A loop over a batch of bools, which OpenCV takes as bytes."""
    return lambda images: list(map(function, images.view(np.uint8)))


def fields(*names: str) -> Callable[[Any, Any], bool]:
    """Agreement of these fields of ours with a peer's rows."""
    return lambda ours, rows: are_same(np.transpose([getattr(ours, name) for name in names]), rows)
