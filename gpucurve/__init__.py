"""Topology of binary images in bulk.

Functions take arrays of shape (..., height, width), where non-zero is foreground and leading axes
are a batch. A NumPy array is computed on the CPU. A CuPy array or a CUDA tensor is computed on its
GPU, and the result stays there.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from gpucurve.curves import generate as generate
    from gpucurve.discovery import discover as discover
    from gpucurve.images.errors import ImageError as ImageError
    from gpucurve.images.reading import read_labels as read_labels
    from gpucurve.images.reading import read_mask as read_mask
    from gpucurve.images.writing import write_mask as write_mask
    from gpucurve.operations.compare import compare as compare
    from gpucurve.operations.compare import compare_labels as compare_labels
    from gpucurve.operations.euler import bit_quads as bit_quads
    from gpucurve.operations.euler import euler_number as euler_number
    from gpucurve.operations.jordan import check as check
    from gpucurve.operations.measure import measure as measure
    from gpucurve.operations.measure import measure_labels as measure_labels
    from gpucurve.operations.preview import preview as preview
    from gpucurve.operations.segment import segment as segment
    from gpucurve.operations.segment import segment_labels as segment_labels
    from gpucurve.operations.volume import volume_euler_number as volume_euler_number
    from gpucurve.operations.volume import (
        volume_label_euler_numbers as volume_label_euler_numbers,
    )
else:
    # Names load on first use, so that a command imports only what it runs.
    _EXPORTS = {
        "curves": ["generate"],
        "discovery": ["discover"],
        "images.errors": ["ImageError"],
        "images.reading": ["read_labels", "read_mask"],
        "images.writing": ["write_mask"],
        "operations.compare": ["compare", "compare_labels"],
        "operations.euler": ["bit_quads", "euler_number"],
        "operations.jordan": ["check"],
        "operations.measure": ["measure", "measure_labels"],
        "operations.preview": ["preview"],
        "operations.segment": ["segment", "segment_labels"],
        "operations.volume": ["volume_euler_number", "volume_label_euler_numbers"],
    }
    _MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name):
        if name == "networks":
            return import_module("gpucurve.networks")
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'gpucurve' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"gpucurve.{_MODULE_OF[name]}"), name)
        return globals()[name]

    def __dir__():
        return [*__all__, "networks"]
