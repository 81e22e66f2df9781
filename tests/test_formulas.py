"""Which bit-quad formulas exist, and what leaves their value unchanged."""

from itertools import combinations

import numpy as np
import pytest
from scipy import ndimage

import gpucurve
from gpucurve.operations.objects.formulas import FORMULAS

CORNERS = ("top-left", "top-right", "bottom-left", "bottom-right")

TRANSFORMS = {
    "shift": lambda images: np.pad(images, [(0, 0), (3, 0), (61, 2)]),
    "flip": lambda images: images[:, ::-1],
    "mirror": lambda images: images[:, :, ::-1],
    "quarter turn": lambda images: np.rot90(images, axes=(1, 2)),
    "enlargement": lambda images: images.repeat(2, axis=1).repeat(3, axis=2),
}


def objects_minus_holes(image, conn):
    edges, corners = (ndimage.generate_binary_structure(2, rank) for rank in (1, 2))
    foreground, background = (edges, corners) if conn == 4 else (corners, edges)
    holes = ndimage.label(~np.pad(image, 1), background)[1] - 1
    return ndimage.label(image, foreground)[1] - holes


@pytest.fixture(scope="module")
def images():
    densities = np.linspace(0.05, 0.95, 200)[:, None, None]
    return np.random.default_rng(0).random((200, 11, 13)) < densities


@pytest.mark.parametrize("conn", [4, 8])
def test_exactly_four_formulas_have_three_patterns_and_none_has_fewer(images, conn):
    # Least squares tries all real weights at once: a set that cannot fit these images fits none.
    counts = gpucurve.bit_quads(images)
    truth = [objects_minus_holes(image, conn) for image in images]
    found = []
    for length in (1, 2, 3):
        for patterns in map(list, combinations(range(16), length)):
            weights = np.zeros(16)
            weights[patterns] = np.linalg.lstsq(counts[:, patterns], truth)[0]
            if np.allclose(counts @ weights, truth):
                found.append(tuple(weights.round(6)))
    assert sorted(found) == sorted(FORMULAS[corner, conn] for corner in CORNERS)
    assert [np.count_nonzero(weights) for weights in found] == [3, 3, 3, 3]


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize(("formula", "conn"), FORMULAS)
def test_proposition_1_holds_for_exact_transforms(images, formula, conn, transform):
    moved = TRANSFORMS[transform](images)
    expected = [objects_minus_holes(image, conn) for image in images]
    assert gpucurve.euler_number(moved, conn=conn, formula=formula).tolist() == expected


@pytest.mark.parametrize("conn", [4, 8])
def test_proposition_1_fails_when_resampling_drops_a_hole(conn):
    ring = np.ones((3, 3), bool)
    ring[1, 1] = False
    assert gpucurve.euler_number(ring, conn=conn) == 0
    assert gpucurve.euler_number(ring[::2, ::2], conn=conn) == 1
