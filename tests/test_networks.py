"""Theorems 1 and 2 of the insideness paper, and the cases where its text misleads."""

import tracemalloc
from itertools import islice

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage

from gpucurve.curves import KINDS, generate
from gpucurve.networks import (
    AND,
    NOT,
    ColoringNetwork,
    RayNetwork,
    coloring_outside,
    ray,
    ray_inside,
)


def grid(text):
    """A batch of one image: `/` ends a row and `#` is on."""
    return np.array([[[pixel == "#" for pixel in row] for row in text.split("/")]])


def coloring_inside(curves, conn=4):
    return ~coloring_outside(curves, conn) & ~curves


BOX = grid("......./..###../..#.#../..###../.......")
ON_THE_BORDER = grid("####./#..#./#..#./####./.....")
TOUCHING_ITSELF = grid(
    "............./.########..../.#......#..../.#.######..../.#.#.....###./"
    ".#.#.....#.#./.#.#######.#./.#.........#./.###########./............."
)
NESTED = grid(
    "........./.#######./.#.....#./.#.###.#./.#.#.#.#./.#.###.#./.#.....#./.#######./........."
)


@pytest.mark.parametrize("network", [ray_inside, coloring_inside])
@pytest.mark.parametrize("kind", KINDS)
def test_theorems_1_and_2_hold_on_ten_thousand_curves(kind, network):
    curves, inside = generate(kind, 10_000 // len(KINDS), 32 if kind == "polar" else 42)
    found = [network(batch) for batch in np.split(curves, 50)]
    np.testing.assert_array_equal(np.concatenate(found), inside)


def test_the_ray_network_has_neurons_in_proportion_to_its_bound_and_the_pixels():
    curves, inside = generate("maze", 1, 42)
    bound = (curves[0, :-1] & curves[0, 1:]).sum(axis=1).max()
    network = RayNetwork.for_curves(curves)
    layers = network.activations(curves)
    assert network.bound == bound
    assert layers.hinges.shape == (3 * (bound // 2 + 1), 1, 42, 42)
    assert sum(layer.size for layer in layers) == network.neurons(42, 42)
    assert network.neurons(42, 42) <= (1.5 * bound + 5) * 42 * 42
    np.testing.assert_array_equal(layers.output[~curves], inside[~curves])


def test_the_coloring_network_has_four_neurons_a_pixel():
    layers = next(ColoringNetwork().activations(BOX))
    assert sum(layer.size for layer in layers) == ColoringNetwork().neurons(5, 7) == 4 * 5 * 7


def test_the_weights_are_the_papers():
    network = RayNetwork(bound=3)
    assert network.edges[:2] == (((1,), (1,)), -1)
    assert network.hinge_biases().tolist() == [0.5, 0, -0.5, -1.5, -2, -2.5]
    assert network.output_weights().tolist() == [-2, 4, -2] * 2
    assert network.output_bias == 1
    np.testing.assert_array_equal(ColoringNetwork().untouched.weights, -np.ones((3, 3)))
    assert ColoringNetwork().untouched.bias == 1


def test_the_gates_follow_their_truth_tables():
    first, second = np.array([[0.0, 0, 1, 1], [0, 1, 0, 1]])
    assert NOT(first).tolist() == [1, 1, 0, 0]
    assert AND(first, second).tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("curves", "by_ray", "by_coloring"),
    [(BOX, 1, 1), (ON_THE_BORDER, 4, 4), (TOUCHING_ITSELF, 21, 21), (NESTED, 16, 17)],
)
def test_small_grids(curves, by_ray, by_coloring):
    assert ray_inside(curves).sum() == by_ray
    assert coloring_inside(curves).sum() == by_coloring


def test_only_the_cross_fills_an_outline_with_diagonal_steps():
    image = Image.new("L", (32, 32))
    ImageDraw.Draw(image).ellipse((4, 4, 27, 27), outline=255)
    curves = np.asarray(image)[None] > 0
    inside = ndimage.binary_fill_holes(curves[0]) & ~curves
    np.testing.assert_array_equal(coloring_inside(curves, conn=8), inside)
    assert not coloring_inside(curves, conn=4).any()
    assert (ray_inside(curves) != inside).any()


def test_the_cross_cannot_enter_a_pocket_by_its_corner():
    assert coloring_inside(TOUCHING_ITSELF, conn=8).sum() == 31


def test_the_bound_counts_edges_and_not_crossings():
    assert RayNetwork.for_curves(BOX).bound == 2
    with pytest.raises(ValueError, match="a ray meets 2 edges, more than the bound of 1"):
        RayNetwork(bound=1).activations(BOX)


@pytest.mark.parametrize("conn", [4, 8])
@pytest.mark.parametrize("steps", [0, 1, 2, 15, 16, 17, 40, None, 10**12])
def test_each_step_is_one_masked_dilation(conn, steps):
    curves = np.random.default_rng(0).random((4, 50, 61)) < (0.55 if conn == 4 else 0.38)
    expected = ~curves
    expected[:, 1:-1, 1:-1] = False
    structure = ndimage.generate_binary_structure(2, 2 if conn == 4 else 1)[None]
    if steps != 0:
        iterations = steps if steps and steps < curves.size else -1
        expected = ndimage.binary_dilation(expected, structure, iterations, mask=~curves)
    np.testing.assert_array_equal(coloring_outside(curves, conn, steps), expected)


def test_coloring_activations_are_the_papers_layers():
    before, after = islice(ColoringNetwork().activations(TOUCHING_ITSELF), 1, 3)
    touched = ndimage.binary_dilation(before.outside, np.ones((1, 3, 3)))
    np.testing.assert_array_equal(after.untouched, ~touched)
    np.testing.assert_array_equal(after.touched, touched)
    np.testing.assert_array_equal(after.background, ~TOUCHING_ITSELF)
    np.testing.assert_array_equal(after.outside, touched & ~TOUCHING_ITSELF)


def test_ten_thousand_crossings_are_exact_and_take_bounded_memory():
    bars = np.zeros((1, 2, 20_000), bool)
    bars[:, :, 1::2] = True
    expected = np.zeros_like(bars)
    expected[0, 0, 2::4] = True
    tracemalloc.start()
    inside = ray_inside(bars)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    np.testing.assert_array_equal(inside, expected)
    assert peak < 8 * ray.PIECE_NEURONS * np.dtype(float).itemsize


@pytest.mark.parametrize(
    "shape", [(0, 5, 5), (2, 0, 5), (2, 5, 0), (1, 1, 1), (2, 1, 9), (2, 9, 2)]
)
def test_blank_images_of_any_shape_are_all_outside(shape):
    blank = np.zeros(shape, bool)
    np.testing.assert_array_equal(ray_inside(blank), blank, strict=True)
    np.testing.assert_array_equal(coloring_outside(blank), ~blank, strict=True)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ray_inside(BOX[0]), r"shape \(N, H, W\)"),
        (lambda: coloring_outside(BOX[0]), r"shape \(N, H, W\)"),
        (lambda: coloring_outside(BOX, conn=6), "conn must be 4 or 8"),
        (lambda: coloring_outside(BOX, steps=-1), "steps must not be negative"),
        (lambda: RayNetwork(-1), "bound must not be negative"),
    ],
)
def test_bad_arguments_name_their_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
