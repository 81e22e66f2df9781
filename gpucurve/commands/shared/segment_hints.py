"""Signs that `segment` was not given what the user meant, and what the summary says of them."""

from gpucurve.core.arrays import Array, namespace
from gpucurve.core.backend import Backend
from gpucurve.core.bits import Bits
from gpucurve.operations.fill.leaks import are_strokes

OPEN_STROKES = "thin strokes enclose nothing in {count} ({files}); try --close-gaps or --walls"
DARK_LINES = (
    "only thin dark lines were filled in {count} ({files}); "
    "if those lines are the outlines, pass --foreground dark"
)
# Membranes between cells leave at least this share white.
MOSTLY_WHITE = 2 / 3


def has_only_dark_lines(backend: Backend, curves: Bits, area: Array) -> Array:
    """Whether each image is mostly white, with thin dark lines. `area` is the curves'."""
    pixels = curves.height * curves.width
    doubtful: Array = (area > MOSTLY_WHITE * pixels) & (area < pixels)
    if doubtful.any():
        which = namespace(area).flatnonzero(doubtful)
        doubtful[which] = are_strokes(backend, ~curves[which])
    return doubtful
