"""Where a GeoTIFF's pixels lie on its map."""

from typing import NamedTuple

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.formats.volume import Layout

# GeoTIFF's tags, its keys, and some of their values.
_SCALE, _TIE_POINT, _MATRIX, _KEYS = 33550, 33922, 34264, 34735
_MODEL, _RASTER, _GEOGRAPHIC_SYSTEM, _PROJECTED_SYSTEM = 1024, 1025, 2048, 3072
_GEOGRAPHIC, _PIXEL_IS_POINT, _USER_DEFINED = 2, 2, 32767


class Canvas(NamedTuple):
    """The image that shapes lie on."""

    height: int
    width: int
    # A 2×3 matrix from (x, y, 1) in pixels to map coordinates, and the code of their system.
    to_map: Array | None = None
    epsg: int | None = None

    @classmethod
    def of(cls, height: int, width: int, layout: Layout) -> "Canvas":
        tags = {code: value for code, _, _, value in getattr(layout.header, "geo_tags", ())}
        if _MATRIX in tags:
            to_map = np.reshape(tags[_MATRIX], (4, 4))[:2, [0, 1, 3]]
        elif _SCALE in tags and _TIE_POINT in tags:
            (wide, tall, *_), (column, row, _, x, y, *_) = tags[_SCALE], tags[_TIE_POINT]
            to_map = np.array([[wide, 0, x - column * wide], [0, -tall, y + row * tall]])
        else:
            return cls(height, width)
        entries = tags.get(_KEYS, ())
        keys = dict(zip(entries[4::4], entries[7::4], strict=False))
        if keys.get(_RASTER) == _PIXEL_IS_POINT:
            to_map[:, 2] -= to_map[:, :2].sum(axis=1) / 2
        epsg = keys.get(
            _GEOGRAPHIC_SYSTEM if keys.get(_MODEL) == _GEOGRAPHIC else _PROJECTED_SYSTEM
        )
        return cls(height, width, to_map, None if epsg == _USER_DEFINED else epsg)
