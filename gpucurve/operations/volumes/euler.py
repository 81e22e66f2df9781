"""The Euler number of a volume, from the 2-D Euler numbers χ of its slices S, two at a time.

 6-connected:  Σ χ4(S[z]) − Σ χ4(S[z] AND S[z+1])
26-connected:  Σ χ8(S[z] OR S[z+1]) − Σ χ8(S[z]), with an empty slice beyond each end
"""

from typing import Literal

from gpucurve.core.arrays import Array
from gpucurve.core.backend import Backend
from gpucurve.core.bits import Bits
from gpucurve.operations.arguments import Images, as_batch, require_choice
from gpucurve.operations.objects.euler import euler_of_labels


def volume_euler_number(volume: Images, conn: Literal[6, 26] = 26) -> Array:
    """Objects minus tunnels plus cavities in each volume, as int64 of shape (...).

    Parameters
    ----------
    volume
        Shape (..., depth, height, width). Non-zero is foreground.
    conn
        The foreground's connectivity.

    >>> int(volume_euler_number([[[1, 0]], [[0, 1]]], conn=6))
    2
    """
    require_choice("conn", conn, (6, 26))
    with as_batch(volume, item_axes=3, either_way=True) as batch:
        masks = batch.packed("volume")
        return batch.shaped(euler_of_volumes(batch.backend, masks, conn, batch.size[0]))


def volume_label_euler_numbers(volume: Images, conn: Literal[6, 26] = 26) -> dict[float, int]:
    """`volume_euler_number` for each non-zero value, as if it were alone.

    Parameters
    ----------
    volume
        Labels of shape (depth, height, width).
    conn
        Each label's connectivity.

    >>> volume_label_euler_numbers([[[1, 0, 1]], [[2, 2, 2]]])
    {1: 2, 2: 1}
    """
    require_choice("conn", conn, (6, 26))
    with as_batch(volume, ndim=3, item_axes=3, either_way=True) as batch:
        _, labels, euler = euler_of_labels(batch.backend, batch.label_maps("volume"), conn)
        return dict(zip(labels.tolist(), euler.tolist(), strict=True))


def euler_of_volumes(backend: Backend, slices: Bits, conn: int, depth: int) -> Array:
    """Each `depth` slices are a volume."""
    words = slices.words.reshape(-1, depth, *slices.words.shape[1:])
    pairs = words.copy()
    if conn == 6:
        pairs[:, :-1] &= words[:, 1:]
        pairs[:, -1] = 0
    else:
        pairs[:, :-1] |= words[:, 1:]
    alone, paired = (
        backend.euler_number(each, 4 if conn == 6 else 8).reshape(-1, depth)
        for each in (slices, Bits(pairs.reshape(slices.words.shape), slices.width))
    )
    # The first slice with the empty one before it is that slice again.
    euler: Array = (alone - paired).sum(1) if conn == 6 else (paired - alone).sum(1) + alone[:, 0]
    return euler
