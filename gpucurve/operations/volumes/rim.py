"""What the cut at a specimen's rim adds to the Euler number and the surface of what lies in it.

The Euler number is a sum over windows of 2×2×2 voxels. Those that lie wholly in the specimen give
its share of the larger sample that it was cut from. For a box, that is BoneJ's edge correction.

`at_faces` and `at_void` work on the host. They give labels, with a row for each: the eighths of the
Euler number that come from the other windows, and the crossings to the outside in each direction.
"""

from collections.abc import Iterator
from functools import cache
from itertools import combinations, product
from typing import TypeAlias

import numpy as np

from gpucurve.backends.choice import host_backend
from gpucurve.core.arrays import Array
from gpucurve.core.bits import Bits, pack, unpack
from gpucurve.core.components import DIRECTIONS, Components
from gpucurve.core.connectivity import Connectivity

# An image of a face, an edge or a corner, and the weights of its Euler number and its area.
Layer: TypeAlias = tuple[Array, Array]

# Each takes about 400 bytes while its neighbours are gathered.
VOXELS_AT_ONCE = 2**14
_STEPS = np.array(DIRECTIONS)
_SPECIMEN, _VOID, _BEYOND = 0, 1, 2


def layers_of(slab: Bits | Array, end: int = 0, weight: int = 1) -> Iterator[Layer]:
    """The four faces and four edges that run through the depth.

    With `end` −1 or 1 the slab is the first or last slice: that face, its edges and its corners.
    """
    if isinstance(slab, Bits):
        words, last_bit = slab.words, np.uint64(1 << (slab.width - 1) % 64)
        rows = unpack(Bits(words[:, [0, -1]].copy(), slab.width))
        columns = np.stack([words[..., 0] & np.uint64(1), words[..., -1] & last_bit], 2) != 0
    else:
        rows, columns = slab[:, [0, -1]], slab[..., [0, -1]]
    if end:
        face = (unpack(slab) if isinstance(slab, Bits) else slab)[0]
        yield face if len(face) <= face.shape[1] else face.T, _weights(end, 0, 0)
    for index, way in enumerate((-1, 1)):
        yield rows[:, index], weight * _weights(end, way, 0)
        yield columns[..., index], weight * _weights(end, 0, way)
        yield rows[:, index, :1], weight * _weights(end, way, -1)
        yield rows[:, index, -1:], weight * _weights(end, way, 1)


@cache
def _weights(*outwards: int) -> Array:
    """Of the layer that lies that way. By inclusion and exclusion, edges count against faces."""
    axes = np.flatnonzero(outwards)
    # Whether a step either way along each direction leaves through all of the layer's faces.
    leaves = abs(_STEPS @ outwards) == len(axes)
    weights = np.append(8 // 2 ** len(axes), leaves)
    return -weights if len(axes) == 2 else weights


def at_faces(layers: list[Layer], conn: Connectivity, label: float) -> tuple[Array, Array]:
    """Bools are `label`."""
    # All are counted as one image, with a blank row under each.
    images, weights = zip(*layers, strict=True)
    bottoms = np.cumsum([len(image) + 1 for image in images])
    sheet = np.zeros((1, bottoms[-1], max(image.shape[1] for image in images)), images[0].dtype)
    for image, bottom in zip(images, bottoms.tolist(), strict=True):
        sheet[0, bottom - 1 - len(image) : bottom - 1, : image.shape[1]] = image
    is_mask = sheet.dtype == bool
    parts = Components.of(host_backend, pack(sheet) if is_mask else sheet, conn)
    tops = parts.runs.grid.coordinates(parts.first_pixels())[1]
    rows = np.array(weights).take(np.searchsorted(bottoms, tops, side="right"), axis=0)
    rows[:, 0] *= parts.outlines()[0]
    rows[:, 1:] *= parts.sizes()[:, None]
    return np.full(len(parts), label) if is_mask else parts.labels(), rows


def at_void(
    slab: Bits | Array, void: Bits, conn: Connectivity, label: float, shared: int
) -> Iterator[tuple[Array, Array]]:
    """The slab's first `shared` slices have been counted before. Bits are `label`."""
    on, values = (slab, unpack(slab)) if isinstance(slab, Bits) else (pack(slab), slab)
    values, places = np.pad(values, 1), np.pad(unpack(void).view("u1"), 1, constant_values=_BEYOND)
    rim = np.flatnonzero(unpack(on & void.grown(len(void), corners=True)))
    offsets = np.ravel_multi_index(tuple(np.indices((3, 3, 3))), values.shape)[..., None]
    eighths = _eighths(conn)
    for first in range(0, len(rim), VOXELS_AT_ONCE):
        z, y, x = np.unravel_index(rim[first : first + VOXELS_AT_ONCE], on.shape)
        # These have shape (3, 3, 3, voxels), with each voxel in the middle.
        around = offsets + np.ravel_multi_index((z, y, x), values.shape)
        neighbours, place = values.take(around), places.take(around)
        is_same, rows = neighbours == neighbours[1, 1, 1], np.zeros((14, len(z)), np.int64)
        for index, window in enumerate(product((slice(1, 3), slice(2)), repeat=3)):
            pattern = (is_same[window].reshape(8, -1) << np.arange(8, dtype="u1")[:, None]).sum(0)
            # The voxel is bit `index`. A window counts for the first that has the label.
            is_earliest = pattern & (2**index - 1) == 0
            counts = is_earliest & (place[window].max(axis=(0, 1, 2)) == _VOID)
            rows[0] += eighths.take(pattern) * counts
        place[1][..., z < shared] = _SPECIMEN
        for way in (-1, 1):
            rows[1:] += place[tuple(1 + way * _STEPS.T)] == _VOID
        yield np.full(len(z), label) if on is slab else neighbours[1, 1, 1], rows.T


def _eighths(conn: Connectivity) -> Array:
    """What each of the 256 patterns of a window adds to the Euler number."""
    windows = (np.arange(256)[:, None] >> np.arange(8) & 1).reshape(256, 2, 2, 2) == 1
    eighths = np.zeros(256, np.int64)
    # At 6: an eighth for a voxel, less a quarter for a pair, plus a half for a square, less 1.
    for count in range(4):
        for axes in combinations((1, 2, 3), count):
            eighths += (-2) ** count * windows.all(axis=axes).reshape(256, -1).sum(axis=1)
    # At 26, a window adds what its complement does at 6.
    return eighths[::-1] if conn.corners else eighths
