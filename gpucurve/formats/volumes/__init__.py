"""Volumes, one file a format. Each format's library is imported only when a file needs it."""

from gpucurve.formats.volumes.opening import open_volume
from gpucurve.formats.volumes.volume import Layout, Volume

__all__ = ["Layout", "Volume", "open_volume"]
