"""The functions on one volume, beside cc3d and fill_voids, and in Fortran order beside C order."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import fill_voids
import nibabel
import nrrd
import numpy as np
import tifffile
import volume_peers
from cases import Case, are_same, fields, our
from runs import in_first_pixels_order
from scipy import ndimage
from skimage.measure import euler_number


def read(path: Path) -> np.ndarray:
    """The file's non-zero voxels, in C order."""
    if path.suffix == ".nrrd":
        voxels = nrrd.read(str(path))[0].T
    elif path.suffix in (".tif", ".tiff"):
        voxels = tifffile.imread(path)
    else:
        voxels = np.asarray(nibabel.load(path).dataobj).T
    return np.ascontiguousarray(voxels != 0)


def same_results(one: Any, other: Any) -> bool:
    return all(map(are_same, one, other)) if isinstance(one, tuple) else are_same(one, other)


def volume_cases(name: str, make: Callable[[], np.ndarray]) -> Iterator[Case]:
    cases = [
        Case(
            "label",
            make,
            our("label", ndim=3),
            {"cc3d": volume_peers.label},
            lambda ours, theirs: are_same(ours.labels, in_first_pixels_order(theirs)),
        ),
        Case(
            "clean",
            make,
            our("clean", min_size=volume_peers.MIN_SIZE, ndim=3),
            {"cc3d.dust": volume_peers.clean},
        ),
        Case("segment", make, our("segment", ndim=3), {"fill_voids": fill_voids.fill}),
        Case(
            "measure_volume",
            make,
            our("measure_volume"),
            {"two cc3d labellings": volume_peers.betti},
            fields("objects", "cavities"),
        ),
        Case(
            "volume_euler_number", make, our("volume_euler_number"), {"scikit-image": euler_number}
        ),
    ]
    for case in cases:
        yield case._replace(name=f"{case.name}, {name}")
    yield Case(
        f"euler_curve with the surface, {name}",
        lambda: ndimage.uniform_filter(make() * np.uint8(255), 5),
        our("euler_curve", ndim=3, columns=["surface"]),
        {"ours without": our("euler_curve", ndim=3)},
        lambda ours, without: are_same(ours.euler, without.euler),
    )
    for case in cases:
        if work := case.ours:
            yield Case(
                f"{case.name} in Fortran order, {name}",
                lambda: (np.asfortranarray(make()), make()),
                lambda both, work=work: work(both[0]),
                {"ours in C order": lambda both, work=work: work(both[1])},
                same_results,
            )
