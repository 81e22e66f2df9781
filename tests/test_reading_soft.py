"""Soft masks that resemble photographs, and photographs that resemble soft masks."""

import numpy as np
import pytest
import skimage.data
import tifffile
from scipy import ndimage, special

import gpucurve
from tests.mask_files import save

pytestmark = pytest.mark.usefixtures("here")


def field(side, sigma):
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(side, side)), sigma)
    return (noise - noise.mean()) / noise.std()


def assert_cut_at_a_half(soft):
    tifffile.imwrite("a.tif", soft.astype(np.float32))
    assert np.array_equal(gpucurve.read_mask("a.tif"), soft > 0.5)


@pytest.mark.parametrize("sigma", [0.5, 0.6, 0.7, 0.8, 1, 2])
@pytest.mark.parametrize("margin", [22, 100])
def test_a_blurred_square(sigma, margin):
    assert_cut_at_a_half(ndimage.gaussian_filter(np.pad(np.ones((20, 20)), margin), sigma))


@pytest.mark.parametrize("side", [64, 128])
def test_dense_maps(side):
    for steepness in (1.5, 4):
        assert_cut_at_a_half(special.expit(steepness * field(side, 3)))


@pytest.mark.parametrize("side", [32, 64, 128])
def test_small_blurred_blobs(side):
    for sigma in (1, 2):
        assert_cut_at_a_half(ndimage.gaussian_filter(np.float32(field(side, 2) > 0), sigma))


@pytest.mark.parametrize("name", ["camera", "astronaut", "coins", "coffee"])
@pytest.mark.parametrize("sigma", [1, 4])
def test_a_smooth_photograph_gets_the_message(name, sigma):
    photo = ndimage.gaussian_filter(getattr(skimage.data, name)(), sigma, axes=(0, 1))
    with pytest.raises(ValueError, match="threshold"):
        gpucurve.read_mask(save("a.png", photo))


def test_an_unsure_tile_among_probabilities():
    sure = np.float32(special.expit(8 * field(32, 4)))
    unsure = np.float32(special.expit(field(32, 1) + field(32, 0)))
    names = [f"{index}.tif" for index in range(5)]
    for name, tile in zip(names, [unsure, *[sure] * 4], strict=True):
        tifffile.imwrite(name, tile)
    with pytest.raises(ValueError, match="not clearly masks"):
        gpucurve.read_mask(names[0])
    assert np.array_equal(gpucurve.read_masks(names)[0], unsure > 0.5)
