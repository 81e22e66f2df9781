"""Topology of binary images in bulk.

Functions take arrays of shape (..., height, width), where non-zero is foreground and leading axes
are a batch. A NumPy array is computed on the CPU. A CuPy array or a CUDA tensor is computed on its
GPU, and the result stays there.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.3.0"

if TYPE_CHECKING:
    from gpucurve.api import *  # noqa: F403
else:
    # The functions load on first use, so that a command imports only what it runs.
    def __getattr__(name):
        if name == "networks":
            return import_module("gpucurve.networks")
        if name == "__all__":
            return [each for each in dir(import_module("gpucurve.api")) if each[0] != "_"]
        if name[0] == "_" or name not in __getattr__("__all__"):
            raise AttributeError(f"module 'gpucurve' has no attribute {name!r}")
        globals()[name] = getattr(import_module("gpucurve.api"), name)
        return globals()[name]

    def __dir__():
        return [*__getattr__("__all__"), "networks"]
