"""Tests for a drawing in dark ink on white paper. Each gives one answer for each image."""

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.backend import Backend
from gpucurve.core.bits import Bits
from gpucurve.operations.fill.enclosing import Enclosure, enclose
from gpucurve.operations.fill.leaks import are_thin

WHITE_BORDER, WHITE_OVERALL = 0.95, 0.9
# Tracings enclose 1.5 to 10 times what they cover, but a disc in a thick black frame 1.5 times too.
ENCLOSED_BY_THICK_STROKES = 3


def shares(backend: Backend, masks: Bits) -> tuple[Array, Array]:
    """The share of all pixels that is on, and of the border's, on the host."""
    height, width = masks.height, masks.width
    border = height * width - max(height - 2, 0) * max(width - 2, 0)
    overall = backend.download(backend.area(masks)) / (height * width)
    return overall, backend.download(backend.area(masks.on_border())) / border


def are_paper(overall: Array | float, on_border: Array | float) -> Array:
    """Whether white has the border or nearly everything, without being all that there is."""
    return np.asarray(((overall >= WHITE_OVERALL) | (on_border >= WHITE_BORDER)) & (overall < 1))


def enclosed(backend: Backend, strokes: Bits, repairs: Enclosure) -> Array:
    """The number of pixels that the strokes enclose, without their own."""
    return backend.area(enclose(backend, strokes, repairs).filled ^ strokes)


def are_outlines(backend: Backend, strokes: Bits, repairs: Enclosure) -> Array:
    """Whether the strokes enclose more than they cover: three times as much, unless thin."""
    inside, covered = enclosed(backend, strokes, repairs), backend.area(strokes)
    are_wide = inside > ENCLOSED_BY_THICK_STROKES * covered
    are: Array = are_wide | ((inside > covered) & are_thin(backend, strokes))
    return are
