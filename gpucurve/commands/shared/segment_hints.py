"""Signs that `segment` was not given what the user meant, and what the summary says of them."""

from gpucurve.backends.cpu import CpuBackend
from gpucurve.core.arrays import Array, namespace
from gpucurve.core.backend import Backend
from gpucurve.core.bits import Bits
from gpucurve.operations.fill.leaks import are_strokes
from gpucurve.reading.drawings import are_paper, shares
from gpucurve.sources.data import LabelMap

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


def is_on_white(data: LabelMap) -> bool:
    """Paper would be one more label, and would fill the ink."""
    picture, backend = data.stored.picture, CpuBackend()
    if picture.own or data.layout or not picture.white:
        return False
    is_white = (picture.brightness == picture.white) & (data.stored.values != 0)
    if not are_paper(*shares(backend, backend.pack(is_white[None])))[0]:
        return False
    # 255 round a grey map is the usual mark for pixels to ignore, unless there is only ink.
    ink = picture.brightness[~is_white]
    return picture.is_colour or bool(len(ink) and ink.min() == ink.max())
