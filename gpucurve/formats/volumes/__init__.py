"""Volumes, one file a format. Each format's library is imported only when a file needs it."""

from gpucurve.formats.volumes.alignment import require_aligned
from gpucurve.formats.volumes.opening import open_volume
from gpucurve.formats.volumes.volume import Layout, Volume
from gpucurve.formats.volumes.writing import encode_image_tiff, encode_volume, read_mark

__all__ = [
    "Layout",
    "Volume",
    "encode_image_tiff",
    "encode_volume",
    "open_volume",
    "read_mark",
    "require_aligned",
]
