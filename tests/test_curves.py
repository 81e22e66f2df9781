"""The generators, judged by SciPy."""

from itertools import islice

import numpy as np
import pytest
from scipy import ndimage

from gpucurve.curves import KINDS, generate, iter_curves, stream

EDGE_NEIGHBOURS = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]])
SQUARE = np.ones((3, 3), bool)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("size", "count"), [(16, 300), (17, 50), (20, 50), (29, 50), (42, 300), (131, 20), (600, 2)]
)
def test_each_image_is_one_jordan_curve_with_its_true_inside(kind, size, count):
    curves, insides = generate(kind, count, size, seed=size)
    assert curves.shape == insides.shape == (count, size, size)
    assert curves.dtype == insides.dtype == bool
    assert curves.sum() == curves[:, 1:-1, 1:-1].sum()
    assert not (
        curves[:, 1:, 1:] & curves[:, :-1, 1:] & curves[:, 1:, :-1] & curves[:, :-1, :-1]
    ).any()
    for curve, inside in zip(curves, insides, strict=True):
        assert (ndimage.convolve(curve.astype(int), EDGE_NEIGHBOURS)[curve] == 2).all()
        assert ndimage.label(curve)[1] == 1
        np.testing.assert_array_equal(inside, ndimage.binary_fill_holes(curve, SQUARE) & ~curve)


@pytest.mark.parametrize("kind", KINDS)
def test_the_smallest_size_has_thousands_of_distinct_curves(kind):
    curves = generate(kind, 3000, 16).curves
    assert len({curve.tobytes() for curve in curves}) == 3000


@pytest.mark.parametrize("kind", KINDS)
def test_a_seed_fixes_the_stream_whatever_the_count(kind):
    many = generate(kind, 400, 42, seed=7)
    np.testing.assert_array_equal(generate(kind, 5, 42, seed=7).curves, many.curves[:5])
    curves, insides = zip(*islice(iter_curves(kind, 42, seed=7), 400), strict=True)
    np.testing.assert_array_equal(curves, many.curves)
    np.testing.assert_array_equal(insides, many.inside)
    assert not np.array_equal(generate(kind, 5, 42, seed=8).curves, many.curves[:5])


def test_some_digs_have_a_pocket_that_only_a_corner_joins_to_the_outside():
    curves, insides = generate("digs", 300, 42)
    pockets = [
        (ndimage.binary_fill_holes(curve) != curve | inside).any()
        for curve, inside in zip(curves, insides, strict=True)
    ]
    assert 0.1 < np.mean(pockets) < 0.4


@pytest.mark.parametrize("size", [16, 20, 42, 257])
def test_a_maze_fills_the_image_with_corridors_under_four_pixels(size):
    for curve in generate("maze", 5, size).curves:
        assert ndimage.find_objects(curve.astype(int)) == [(slice(1, size - 1),) * 2]
        assert not ndimage.binary_erosion(~curve, np.ones((4, 4))).any()


def test_a_family_that_runs_out_says_so(monkeypatch):
    insides = generate("maze", 3, 16).inside
    monkeypatch.setitem(stream.FAMILIES, "maze", lambda rng, count, size: insides)
    with pytest.raises(ValueError, match="only 3 distinct maze curves of size 16"):
        generate("maze", 4, 16)


def test_a_count_of_zero_gives_empty_arrays():
    assert generate("polar", 0, 16).curves.shape == (0, 16, 16)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("square", 1, 42), "kind must be one of polar, spiral, digs, maze"),
        (("maze", -1, 42), "count must be a whole number of at least 0"),
        (("maze", 1, 15), "size must be a whole number of at least 16"),
        (("maze", 1, 42.5), "size must be a whole number"),
        (("maze", 1, 42, -1), "seed must be a whole number of at least 0"),
    ],
)
def test_bad_arguments_name_their_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        generate(*arguments)
