"""Algorithm 1 finds the formulas by training, and least squares finds those for volumes."""

import numpy as np
import pytest
from skimage.measure import euler_number

import gpucurve
from gpucurve.discovery import count_patterns, discover, search, train_perceptrons
from gpucurve.discovery.text import formula_text
from gpucurve.operations.objects.formulas import FORMULAS


@pytest.mark.parametrize(
    ("conn", "formula"),
    [(4, "top-right"), (8, "top-right"), (4, "bottom-left"), (8, "bottom-right")],
)
def test_the_padding_decides_which_formula_is_learned(conn, formula):
    found = discover(conn, formula, runs=3)
    assert found.rounded.tolist() == [*FORMULAS[formula, conn], 0]
    assert (found.checked, found.wrong) == (1000, 0)


def test_the_default_reproduces_table_5():
    found = discover()
    assert found.formula == "E = #1000 - #1110 - #0110"
    assert found.patterns == (*(f"{index:04b}" for index in range(16)), "bias")
    assert 0 < np.abs(found.weights - found.rounded)[:-1].max() < 0.05
    assert found.wrong == 0


def test_with_all_sides_padded_the_mean_of_the_runs_is_grays_formula():
    found = discover(4, "gray")
    assert found.rounded.tolist() == [*FORMULAS["gray", 4], 0]
    assert found.wrong == 0


def test_a_bias_that_an_offset_cancels_is_no_part_of_the_formula(monkeypatch):
    def shifted(features, targets, rng):
        windows = features[0, 0].sum()
        return train_perceptrons(features, targets, rng) + np.append(np.full(16, -1 / windows), 1)

    monkeypatch.setattr(search, "train_perceptrons", shifted)
    found = discover(4, runs=2)
    assert found.weights[-1] > 0.5
    assert (found.formula, found.wrong) == ("E = #1000 + #1001 - #1110", 0)


def test_untrained_weights_fail_the_verification(monkeypatch):
    monkeypatch.setattr(
        search, "train_perceptrons", lambda *data: train_perceptrons(*data, epochs=0)
    )
    found = discover(runs=1)
    assert found.wrong > found.checked / 2


def test_each_run_learns_its_own_samples():
    rng = np.random.default_rng(0)
    features, weights = rng.normal(size=(2, 50, 3)), np.array([[1, -2, 0.5], [0, 1, -1]])
    targets = np.einsum("rsi,ri->rs", features, weights) + np.array([[0.75], [-0.25]])
    expected = [[1, -2, 0.5, 0.75], [0, 1, -1, -0.25]]
    np.testing.assert_allclose(train_perceptrons(features, targets, rng), expected, atol=0.01)


@pytest.mark.parametrize(
    ("conn", "formula"), [(6, "top-left"), (26, "top-left"), (6, "gray"), (26, "bottom-left")]
)
def test_bit_octo_weights_agree_with_scikit_image(conn, formula):
    found = discover(conn, formula)
    assert len(found.patterns) == 257
    assert found.wrong == 0
    np.testing.assert_allclose(found.weights, found.rounded, atol=1e-6)
    if formula != "gray":
        assert np.count_nonzero(found.rounded) == 49
    volumes = np.random.default_rng(1).random((10, 7, 12, 9)) < 0.4
    expected = [euler_number(volume, 1 if conn == 6 else 3) for volume in volumes]
    assert (count_patterns(volumes) @ found.rounded[:-1]).tolist() == expected


def test_a_seed_fixes_the_result():
    first, again, other = (discover(6, seed=seed).weights for seed in (3, 3, 4))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_fully_padded_counts_are_the_bit_quads():
    images = np.random.default_rng(0).random((5, 9, 70)) < 0.5
    np.testing.assert_array_equal(count_patterns(images), gpucurve.bit_quads(images))


@pytest.mark.parametrize(
    ("formula", "pattern"),
    [
        ("top-left", 0b1000),
        ("top-right", 0b0100),
        ("bottom-left", 0b0010),
        ("bottom-right", 0b0001),
    ],
)
def test_a_padding_shows_a_lone_pixel_in_its_corner_only(formula, pattern):
    assert np.flatnonzero(count_patterns(np.ones((1, 1, 1), bool), formula)).tolist() == [pattern]


@pytest.mark.parametrize(
    ("numerators", "denominator", "text"),
    [
        ((1, -2, 0), 4, "E = (#01 - 2 #10) / 4"),
        ((1, 1, -1), 1, "E = #01 + #10 - 1"),
        ((0, 0, 0), 1, "E = 0"),
    ],
)
def test_formula_text(numerators, denominator, text):
    assert formula_text(("01", "10", "bias"), numerators, denominator) == text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"conn": 18}, "conn must be one of 4, 8, 6, 26"),
        ({"formula": "middle"}, "formula must be one of gray, top-left"),
        ({"runs": 0}, "runs must be a whole number of at least 1"),
        ({"seed": -1}, "seed must be a whole number of at least 0"),
    ],
)
def test_bad_arguments_name_their_cause(options, cause):
    with pytest.raises(ValueError, match=cause):
        discover(**options)
