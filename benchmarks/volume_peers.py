"""What one would write with cc3d, for one bool or uint8 volume in either order of memory."""

import cc3d
import numpy as np

MIN_SIZE = 50


def label(volume):
    """cc3d picks the narrowest type that holds the labels."""
    return cc3d.connected_components(volume, connectivity=26, binary_image=True)


def clean(volume):
    return cc3d.dust(volume, MIN_SIZE, connectivity=26, binary_image=True)


def betti(volume):
    """Objects and cavities, which is less than we give."""
    background = np.pad(volume == 0, 1, constant_values=True)
    objects, parts = (
        cc3d.connected_components(each, connectivity=conn, binary_image=True, return_N=True)[1]
        for each, conn in ((volume, 26), (background, 6))
    )
    return objects, parts - 1
